// Getting the chosen video's file into the player, in a form that can seek.

let download = null; // {controller, url} of the copy that stands in for a file that cannot seek
let canSeek = false;

function showNote(note) {
  byId("player-note").textContent = note;
}

function showFailure() {
  canSeek = false;
  player.hidden = true;
  showNote("The file is missing, or this browser cannot play it. MP4 with H.264 and WebM are safe formats.");
  drawPlayhead();
}

// The browser takes the first of the files that it can play.
function load(urls) {
  const sources = urls.map((src) => html("source", { src }));
  if (sources.length) sources.at(-1).onerror = ({ target }) => target.isConnected && showFailure();
  canSeek = false;
  player.hidden = !sources.length;
  player.replaceChildren(...sources);
  player.load();
  showNote(sources.length ? "" : "This video has no file. Choose one with “Open video…”.");
}

// A server that ignores ranges, such as Python's http.server, sends files that cannot seek. A copy in memory can.
async function loadWhole() {
  const own = (download = { controller: new AbortController() });
  showNote("This server cannot send parts of a file, so the whole video is loading…");
  try {
    const response = await fetch(player.currentSrc, { signal: own.controller.signal });
    own.url = URL.createObjectURL(await response.blob());
    load([own.url]);
  } catch {
    if (own === download) showNote("The video did not load. Open this page from the disk instead.");
  }
}

function onMetadata() {
  const { seekable, duration, currentSrc, videoWidth } = player;
  const seeksAnywhere = seekable.length > 0 && seekable.end(seekable.length - 1) >= duration - NEAR;
  if (!seeksAnywhere && currentSrc.startsWith("http")) return void loadWhole();
  canSeek = true;
  if (Number.isFinite(duration)) videos[state.video].fileDuration = duration;
  draw();
  serveRequest();
  if (!videoWidth) showNote("This browser can play the file's sound, but no picture from it.");
}

const drawSource = cached(
  () => [state.video, videos[state.video].sources],
  () => {
    download?.controller.abort();
    URL.revokeObjectURL(download?.url);
    download = null;
    byId("video-name").textContent = videos[state.video].name;
    load(videos[state.video].sources ?? []);
    cue();
  },
);

// One file goes to the chosen video, and several go to the videos of their names.
function openFiles(files) {
  const byName = new Map(videos.map((video) => [video.name, video]));
  const namesake = ({ name }) => byName.get(name) ?? byName.get(name.replace(/\.[^.]*$/, ""));
  const owners = files.length === 1 ? [videos[state.video]] : files.map(namesake);
  owners.forEach((video, index) => video && (video.sources = [URL.createObjectURL(files[index])]));
  byId("screen").hidden &&= !files.length;
  draw();
  if (files.length && !owners.includes(videos[state.video])) {
    const others = counted(owners.filter(Boolean).length, "other video");
    showNote(`${others} got a file, but none is named as this one.`);
  }
}

function setUpSources() {
  byId("screen").hidden = !videos.some(({ sources }) => sources?.length);
  player.onloadedmetadata = onMetadata;
  player.onerror = showFailure;
  byId("open-video").onclick = () => byId("video-file").click();
  byId("video-file").onchange = ({ target }) => {
    openFiles([...target.files]);
    target.value = "";
  };
}
