// The list of videos.

function videoRow(video) {
  const counts = tally().byVideo[video];
  const name = nameTag(videos[video].name);
  if (!scored) return [html("div", { class: "spread" }, name, muted(whole(counts.detection)))];
  const found = muted(`${whole(counts.correct)} of ${whole(counts.correct + counts.missed)} found`);
  const errors = muted(counted(errorCount(counts), "error"));
  return [name, html("div", { class: "spread" }, found, errors), outcomeBar(counts)];
}

const videoPosition = () => listedVideos().indexOf(state.video);

const videoList = pagedList("videos", {
  row: videoRow,
  choose: chooseVideo,
  step: (direction) => listedVideos()[videoPosition() + direction],
});

function drawVideos() {
  const named = state.search.trim() ? ` with “${state.search.trim()}” in its name` : "";
  byId("videos-title").textContent = counted(listedVideos().length, "video");
  videoList({
    items: listedVideos(),
    position: videoPosition(),
    chosen: state.video,
    version: tally(),
    absence: `There is no video${named}${isNarrowed() ? " that fits the filters" : ""}.`,
  });
}
