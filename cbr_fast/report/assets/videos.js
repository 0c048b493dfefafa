// The list of videos.

const LISTED_AT_MOST = 500; // the search reaches the rest
const collator = new Intl.Collator("en", { numeric: true });
const videosByName = [...videos.keys()].sort((a, b) => collator.compare(videos[a].name, videos[b].name));
const buttons = new Map(); // video -> its button; reusing them keeps the score slider quick

function videoButton(video, counts) {
  if (!buttons.has(video)) {
    const summary = html("span", { class: "muted", title: scored ? "True actions found" : "Detections" });
    const bar = html("span", { class: "bar scored" });
    buttons.set(video, html("button", { value: video }, nameTag(videos[video].name), summary, bar));
  }
  const button = buttons.get(video);
  const signature = Object.values(counts).join();
  if (button.dataset.counts !== signature) {
    button.dataset.counts = signature;
    const [, summary, bar] = button.children;
    summary.textContent = scored
      ? `${counts.correct} of ${counts.correct + counts.missed}`
      : whole(counts.shown);
    if (scored) bar.replaceWith(outcomeBar(counts));
  }
  return button;
}

function listVideos(byVideo) {
  const wanted = byId("search").value.toLowerCase();
  const found = videosByName.filter(
    (video) =>
      videos[video].name.toLowerCase().includes(wanted) &&
      (state.label < 0 || byVideo[video].shown + byVideo[video].missed > 0),
  );
  if (byId("order").value === "errors") found.sort((a, b) => errorsOf(byVideo[b]) - errorsOf(byVideo[a]));
  const items = found.slice(0, LISTED_AT_MOST).map((video) => videoButton(video, byVideo[video]));
  const rest = found.length - items.length;
  if (rest) items.push(html("p", { class: "muted" }, `${whole(rest)} more: search by name.`));
  const listed = [...byId("videos").children];
  if (listed.length !== items.length || listed.some((item, index) => item !== items[index])) {
    byId("videos").replaceChildren(...items);
  }
}

function chooseVideo(video) {
  buttons.get(state.video)?.removeAttribute("aria-current");
  buttons.get(video)?.setAttribute("aria-current", true);
  state.video = video;
  byId("video-name").textContent = videos[video].name;
  loadVideo();
  fitTimeline();
  buildLanes();
}
