// What the reader can do from several places, and the rules that keep the place in step with the filters.

const NO_PLACE = { segment: null, zoom: null, time: null };
const LIST_FILTERS = ["label", "outcome", "trueLabel", "search"];

// After a change of filter, a video or a segment that the filter leaves out gives way.
function settlePlace(choices) {
  const isFiltered = LIST_FILTERS.some((key) => key in choices);
  if (state.video === null || (isFiltered && !listedVideos().includes(state.video))) {
    const video = listedCases()[0]?.video ?? listedVideos()[0] ?? state.video ?? videosByName[0] ?? null;
    if (video !== state.video && state.video !== null) Object.assign(state, NO_PLACE);
    state.video = video;
  }
  const { segment } = state;
  if (segment && (!isShown(segment) || (isFiltered && !isWanted(segment)))) state.segment = null;
}

function chooseVideo(video, entry) {
  if (video !== state.video) change({ ...NO_PLACE, video }, entry);
}

// Chooses a segment, brings it into view and plays it.
function goTo(segment, entry) {
  if (!segment) return;
  change({ video: segment.video, segment, zoom: zoomShowing(segment), time: null }, entry);
  playSegment();
}

// From a cell of a table: lists what the cell counts, and plays the first.
function showCases({ label, outcome = "all", trueLabel = null }) {
  change({ ...NO_PLACE, label, outcome, trueLabel, search: "" });
  goTo(listedCases()[0], "same");
  byId("cases").focus({ preventScroll: true });
  byId("review").scrollIntoView();
}
