// Which seconds of the video the timeline shows.

const SHORTEST_VIEW = 0.2;
const lengthOf = ({ start, end }) => end - start;
const middleOf = ({ start, end }) => (start + end) / 2;

// From 0 to the video's end, and wide enough for every segment.
function rangeOfVideo(video) {
  const { duration, fileDuration } = videos[video];
  videos[video].extent ??= extentOfSegments(video);
  const { start, end } = videos[video].extent;
  return { start, end: Math.max(end, duration ?? 0, fileDuration ?? 0) };
}

function extentOfSegments(video) {
  let [start, end] = [0, SHORTEST_VIEW];
  for (const table of tables) {
    for (const row of rowsOf(table, video)) {
      start = Math.min(start, table.start[row], table.end[row]);
      end = Math.max(end, table.start[row], table.end[row]);
    }
  }
  return { start, end };
}

const wholeRange = () => rangeOfVideo(state.video);

// A range of `length` seconds from `start`, moved and cut to lie in the video.
function fitted(start, length, limits = wholeRange()) {
  length = clamp(length, SHORTEST_VIEW, lengthOf(limits));
  start = clamp(start, limits.start, limits.end - length);
  return { start, end: start + length };
}

const viewRange = () => (state.zoom ? fitted(state.zoom.start, lengthOf(state.zoom)) : wholeRange());

function showRange(start, length) {
  change({ zoom: length < lengthOf(wholeRange()) ? fitted(start, length) : null }, "same");
}

const showWhole = () => change({ zoom: null }, "same");

function zoomBy(factor, anchor) {
  const view = viewRange();
  const isChosenInView = state.segment && tiou(state.segment, view) > 0;
  anchor ??= clamp(middleOf(isChosenInView ? state.segment : view), view.start, view.end);
  const scale = Math.max(factor, SHORTEST_VIEW / lengthOf(view));
  showRange(anchor + (view.start - anchor) * scale, lengthOf(view) * scale);
}

function panBy(fraction) {
  const view = viewRange();
  showRange(view.start + fraction * lengthOf(view), lengthOf(view));
}

// The zoom that shows all of a segment, at a size that can be seen. It keeps the reader's scale where it can.
function zoomShowing(segment) {
  const zoom = segment.video === state.video ? state.zoom : null;
  const size = Math.max(lengthOf(segment), SHORTEST_VIEW);
  const limits = rangeOfVideo(segment.video);
  const around = (length) => fitted(middleOf(segment) - length / 2, length, limits);
  if (size < lengthOf(zoom ?? limits) / 200) return around(20 * size);
  if (!zoom || (zoom.start <= segment.start && segment.end <= zoom.end)) return zoom;
  return around(Math.max(lengthOf(zoom), 1.25 * size));
}

// A zoomed view turns the page when the playhead runs out of it, but not when the reader has panned away.
let wasPlayheadInView = false;

function followPlayhead() {
  const [view, time] = [viewRange(), player.currentTime];
  const ranOut = wasPlayheadInView && time > view.end && !player.paused;
  if (ranOut && state.zoom) showRange(time - lengthOf(view) / 10, lengthOf(view));
  drawPlayhead();
}

function drawPlayhead() {
  const view = viewRange();
  const fraction = (player.currentTime - view.start) / lengthOf(view);
  wasPlayheadInView = canSeek && fraction >= 0 && fraction <= 1;
  byId("playhead").hidden = !wasPlayheadInView;
  byId("playhead").style.left = `${100 * fraction}%`;
}
