// Paints the axis and the lanes in view. One canvas lies behind them, so hundreds of lanes cost no more than a few.

const TICK_STEPS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const COLOURS = [...outcomes, "detection", "found", "ambiguous", "line", "muted", "text", "card"];

const [canvas, axis, lanePane] = [byId("canvas"), byId("axis"), byId("lanes")];

// A cleared canvas, with what is needed to paint on it.
function newBrush() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const [context, style, view] = [canvas.getContext("2d"), getComputedStyle(canvas), viewRange()];
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${style.fontFamily}`;
  context.textBaseline = "middle";
  const colours = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const x = (seconds) => ((seconds - view.start) / lengthOf(view)) * width;
  return { context, colours, view, width, height, x };
}

function paintAxis({ context, colours, view, width, height, x }) {
  const closest = (lengthOf(view) * 70) / Math.max(width, 70);
  const step = TICK_STEPS.find((seconds) => seconds >= closest) ?? 3600 * Math.ceil(closest / 3600);
  const decimals = step < 0.1 ? 2 : step < 1 ? 1 : 0;
  for (let index = 0; index <= lengthOf(view) / step; index++) {
    const tick = (Math.ceil(view.start / step) + index) * step;
    const [left, time] = [Math.round(x(tick)), clock(tick, decimals)];
    context.fillStyle = colours.line;
    context.fillRect(left, 0, 1, height);
    context.fillStyle = colours.muted;
    if (left + 5 + context.measureText(time).width < width) context.fillText(time, left + 5, 13);
  }
}

function paintSegment({ context, colours, view, width, x }, segment, [top, height]) {
  if (segment.end < view.start || segment.start > view.end) return;
  const left = Math.max(x(segment.start), -4);
  const length = Math.max(Math.min(x(segment.end), width + 4) - left - 1, 2);
  const outcome = segment.table === ambiguous ? "ambiguous" : outcomeOf(segment);
  const opacity =
    outcome === "detection" ? 0.2 + 0.8 * scoreFraction(segment.score) : outcome === "missed" ? 0.16 : 1;
  context.fillStyle = context.strokeStyle = colours[outcome];
  context.globalAlpha = opacity;
  if (length < 4) {
    context.fillRect(left, top, length, height);
  } else {
    context.beginPath();
    context.roundRect(left, top, length, height, 3);
    context.fill();
  }
  context.globalAlpha = 1;
  if (outcome === "missed") context.strokeRect(left, top, length, height);
  if (segment.score !== undefined && height > 12 && length > 44) {
    context.fillStyle = scored ? "#000" : colours[opacity > 0.8 ? "card" : "text"];
    context.fillText(scoreText(segment.score), Math.max(left, 0) + 5, top + height / 2 + 0.5);
  }
}

function paintRing({ context, colours, width, x }, [top, height]) {
  const [left, right] = [state.segment.start, state.segment.end].map((time) => clamp(x(time), -9, width + 9));
  [context.strokeStyle, context.lineWidth] = [colours.text, 2];
  context.beginPath();
  context.roundRect(left - 1, top - 1, Math.max(right - left + 1, 4), height + 2, 4);
  context.stroke();
  context.lineWidth = 1;
}

function paintLanes(brush) {
  const { context, width, height } = brush;
  const [top, bottom] = [lanePane.scrollTop, lanePane.scrollTop + lanePane.clientHeight];
  context.beginPath();
  context.rect(0, axis.offsetHeight, width, height);
  context.clip();
  context.translate(0, axis.offsetHeight - top);
  for (const stretch of segmentsOf(ambiguous, state.video))
    paintSegment(brush, stretch, [top - 4, height + 8]);
  let chosenBox;
  function paintRow(segments, box) {
    if (box[0] > bottom || box[0] + box[1] < top) return;
    for (const segment of segments) paintSegment(brush, segment, box);
    if (segments.includes(state.segment)) chosenBox = box;
  }
  for (const lane of lanes()) {
    paintRow(lane.blocks, blockBox(lane));
    lane.tiers.forEach((bars, tier) => paintRow(bars, barBox(lane, tier)));
  }
  if (chosenBox) paintRing(brush, chosenBox);
}

function paintTimeline() {
  byId("plot").style.width = `${axis.clientWidth}px`; // the lanes' scroll bar takes some of it
  const brush = newBrush();
  paintAxis(brush);
  paintLanes(brush);
  byId("range").textContent = rangeText(brush.view, 1);
  byId("tooltip").hidden = true; // it spoke of what lay under the pointer before
  drawPlayhead();
}

function drawTimeline() {
  drawLanes();
  scrollToChosen();
  paintTimeline();
}

function setUpTimeline() {
  byId("zoom-in").onclick = () => zoomBy(0.5);
  byId("zoom-out").onclick = () => zoomBy(2);
  byId("zoom-fit").onclick = showWhole;
  lanePane.onscroll = paintTimeline;
  new ResizeObserver(paintTimeline).observe(byId("timeline"));
  matchMedia("(prefers-color-scheme: dark)").onchange = paintTimeline;
}
