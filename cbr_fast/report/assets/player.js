// The video beside the timeline: a linked file, or one that the reader opens.

const player = byId("player");

function loadVideo() {
  const { source } = videos[state.video];
  player.hidden = !source;
  byId("player-error").hidden = true;
  if (source) player.src = source;
  else player.removeAttribute("src");
  player.load();
}

function seek(seconds) {
  if (!player.hidden) player.currentTime = Math.max(seconds, 0);
}

function placePlayhead() {
  const fraction = (player.currentTime - view.start) / (view.end - view.start);
  byId("playhead").hidden = player.hidden || fraction < 0 || fraction > 1;
  byId("playhead").style.left = `${fraction * axis.clientWidth}px`;
}

function listenToPlayer() {
  function follow() {
    placePlayhead();
    if (!player.paused) requestAnimationFrame(follow);
  }
  player.onplay = follow;
  player.onseeking = placePlayhead;
  player.onloadedmetadata = () => {
    if (videos[state.video].duration || !Number.isFinite(player.duration)) return;
    videos[state.video].duration = player.duration;
    fitTimeline();
  };
  player.onerror = () => {
    player.hidden = true;
    byId("player-error").hidden = false;
    placePlayhead();
  };
  byId("open-video").onclick = () => byId("video-file").click();
  byId("video-file").onchange = ({ target }) => {
    videos[state.video].source = URL.createObjectURL(target.files[0]);
    target.value = "";
    loadVideo();
  };
}
