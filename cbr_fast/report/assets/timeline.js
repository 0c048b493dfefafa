// One video's timeline: a lane for each class, with detections as bars over the true actions.

const MAX_TIERS = 5; // further overlapping detections share the last tier
const SHORTEST_VIEW = 0.2;
const TICK_STEPS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

const rowsOfVideo = new Map(
  [candidates, events, truths, ambiguous].filter(Boolean).map((table) => [table, rowsBy(table.video, videos)]),
);
const timeline = byId("timeline");
const axis = byId("axis");
const view = { start: 0, end: 1, first: 0, last: 1 }; // the seconds in view, and those of the whole video
let lanes = [];

function segmentsOf(table) {
  return rowsOfVideo.get(table)[state.video].map((row) => {
    const ends = [table.start[row], table.end[row]];
    return { table, row, label: table.label[row], start: Math.min(...ends), end: Math.max(...ends) };
  });
}

function fitTimeline() {
  [view.first, view.last] = [0, Math.max(videos[state.video].duration ?? 0, SHORTEST_VIEW)];
  for (const { start, end } of [candidates, events, truths].filter(Boolean).flatMap(segmentsOf)) {
    [view.first, view.last] = [Math.min(view.first, start), Math.max(view.last, end)];
  }
  showRange(view.first, view.last);
}

function showRange(start, end) {
  const span = clamp(end - start, SHORTEST_VIEW, view.last - view.first);
  view.start = clamp(start, view.first, view.last - span);
  view.end = view.start + span;
  paintTimeline();
}

function zoom(factor, anchor = (view.start + view.end) / 2) {
  const scale = Math.max(factor, SHORTEST_VIEW / (view.end - view.start));
  showRange(anchor + (view.start - anchor) * scale, anchor + (view.end - anchor) * scale);
}

function pan(fraction) {
  const shift = fraction * (view.end - view.start);
  showRange(view.start + shift, view.end + shift);
}

// Gives each bar, best first, the highest tier that is free. Returns how many tiers are in use.
function stack(bars) {
  const tiers = Array.from({ length: MAX_TIERS - 1 }, () => []);
  let used = 1;
  for (const bar of bars) {
    const free = tiers.findIndex((tier) =>
      tier.every(({ start, end }) => end <= bar.start || bar.end <= start),
    );
    tiers[free]?.push(bar);
    bar.tier = free < 0 ? MAX_TIERS - 1 : free;
    used = Math.max(used, bar.tier + 1);
  }
  return used;
}

function buildLanes() {
  const byLabel = new Map();
  const shown = [...segmentsOf(truths), ...segmentsOf(state.ranking).filter(({ row }) => row < state.kept)];
  for (const segment of shown.filter(({ label }) => isChosen(label))) {
    if (!byLabel.has(segment.label))
      byLabel.set(segment.label, { label: segment.label, blocks: [], bars: [] });
    byLabel.get(segment.label)[segment.table === truths ? "blocks" : "bars"].push(segment);
  }
  // Classes that occur come first, in order of appearance; those only detected follow, best first.
  const onset = ({ blocks }) => blocks.reduce((least, { start }) => Math.min(least, start), Number.MAX_VALUE);
  lanes = [...byLabel.values()].sort((a, b) => onset(a) - onset(b));
  const [thickness, margin] = lanes.length > 8 ? [8, 7] : [12, 13];
  const rows = lanes.map((lane) => {
    const height = stack(lane.bars) * (thickness + 2) - 2 + 2 * margin;
    for (const bar of lane.bars) [bar.top, bar.height] = [margin + bar.tier * (thickness + 2), thickness];
    for (const block of lane.blocks) [block.top, block.height] = [2, height - 4];
    lane.canvas = html("canvas", { style: `height: ${height}px` });
    return html("div", { class: "lane" }, nameTag(classes[lane.label]), lane.canvas);
  });
  const absence = state.ranking === events ? "No events in this video." : "Nothing in this video at this score.";
  const nothing = html("p", { class: "muted" }, absence);
  byId("lanes").replaceChildren(...(rows.length ? rows : [nothing]));
  paintTimeline();
}

function paintTimeline() {
  const width = axis.clientWidth;
  const style = getComputedStyle(timeline);
  const colours = Object.fromEntries(
    [...kinds, "detection", "truth", "line", "muted"].map((name) => [
      name,
      style.getPropertyValue(`--${name}`),
    ]),
  );
  const x = (seconds) => ((seconds - view.start) / (view.end - view.start)) * width;
  const closest = ((view.end - view.start) * 80) / Math.max(width, 80);
  const step = TICK_STEPS.find((seconds) => seconds >= closest) ?? 3600 * Math.ceil(closest / 3600);
  const ticks = Array.from(
    { length: Math.floor((view.end - view.start) / step) + 1 },
    (_, index) => (Math.ceil(view.start / step) + index) * step,
  );

  function blank(canvas) {
    const height = parseFloat(canvas.style.height) || canvas.clientHeight;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = colours.line;
    for (const tick of ticks) context.fillRect(Math.round(x(tick)), 0, 1, height);
    return context;
  }

  function draw(context, { start, end, top, height }, colour, opacity, outlined = false) {
    if (end < view.start || start > view.end) return;
    const left = Math.max(x(start), -4);
    context.beginPath();
    context.roundRect(left, top, Math.max(Math.min(x(end), width + 4) - left, 2), height, 3);
    context.fillStyle = context.strokeStyle = colours[colour];
    context.globalAlpha = opacity;
    context.fill();
    context.globalAlpha = 1;
    if (outlined) context.stroke();
  }

  const labels = blank(axis);
  [labels.fillStyle, labels.font] = [colours.muted, `11px ${style.fontFamily}`];
  const decimals = step < 0.1 ? 2 : step < 1 ? 1 : 0;
  for (const tick of ticks.filter((tick) => x(tick) < width - 36))
    labels.fillText(clock(tick, decimals), x(tick) + 5, 16);
  byId("range").textContent = `${clock(view.start, 1)} – ${clock(view.end, 1)}`;

  const unclear = segmentsOf(ambiguous);
  for (const { canvas, blocks, bars } of lanes) {
    const context = blank(canvas);
    for (const stretch of unclear) draw(context, { ...stretch, top: -4, height: 999 }, "muted", 0.08);
    for (const block of blocks) {
      if (isMissed(block.row)) draw(context, block, "missed", 0.16, true);
      else draw(context, block, "truth", 1);
    }
    for (const bar of bars.toReversed()) draw(context, bar, outcomeOf(bar.row), 1);
  }
  placePlayhead();
}

function secondsAt(event) {
  const { left, width } = axis.getBoundingClientRect();
  return view.start + ((event.clientX - left) / width) * (view.end - view.start);
}

function segmentAt(event) {
  const lane = lanes.find(({ canvas }) => canvas === event.target);
  if (!lane) return undefined;
  const [seconds, slack] = [secondsAt(event), (2 * (view.end - view.start)) / axis.clientWidth];
  const under = ({ start, end, top, height }) =>
    start - slack <= seconds &&
    seconds <= end + slack &&
    top <= event.offsetY &&
    event.offsetY <= top + height;
  return lane.bars.find(under) ?? lane.blocks.find(under);
}

function describe({ table, row, label }) {
  const facts =
    table === truths
      ? ["True action", isMissed(row) ? "Missed" : "Found"]
      : [`Score ${table.score[row].toPrecision(3)}`, ...(scored ? [KINDS[outcomeOf(row)][0]] : [])];
  const times = `${clock(table.start[row], 2)} – ${clock(table.end[row], 2)}`;
  const reversed = table.end[row] < table.start[row] ? " (ends before it starts)" : "";
  return [
    html("b", {}, classes[label]),
    html("div", {}, times + reversed),
    html("div", {}, facts.join(" · ")),
  ];
}

function showTooltip(event) {
  const [tooltip, segment] = [byId("tooltip"), segmentAt(event)];
  tooltip.hidden = !segment;
  if (!segment) return;
  tooltip.replaceChildren(...describe(segment));
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 8)}px`;
}

function listenToTimeline() {
  let press; // where the pointer was last seen while held, and whether it has dragged
  const onTrack = (handler) => (event) => event.target instanceof HTMLCanvasElement && handler(event);
  timeline.onpointerdown = (event) => {
    press = event.target instanceof HTMLCanvasElement ? { x: event.clientX, dragged: false } : undefined;
    if (press) event.target.setPointerCapture(event.pointerId);
  };
  timeline.onpointermove = (event) => {
    if (press && event.buttons && (press.dragged || Math.abs(event.clientX - press.x) > 3)) {
      pan((press.x - event.clientX) / axis.clientWidth);
      press = { x: event.clientX, dragged: true };
    }
    showTooltip(event);
  };
  timeline.onpointerleave = () => void (byId("tooltip").hidden = true);
  timeline.addEventListener(
    "click",
    onTrack((event) => press?.dragged || seek(segmentAt(event)?.start ?? secondsAt(event))),
  );
  timeline.addEventListener(
    "dblclick",
    onTrack((event) => {
      const segment = segmentAt(event);
      if (segment) showRange(2 * segment.start - segment.end, 2 * segment.end - segment.start);
      else zoom(0.5, secondsAt(event));
    }),
  );
  timeline.addEventListener(
    "wheel",
    onTrack((event) => {
      if (event.ctrlKey || event.metaKey)
        zoom(Math.exp(clamp(event.deltaY, -30, 30) / 100), secondsAt(event));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / axis.clientWidth);
      else return; // an ordinary scroll moves the page
      event.preventDefault();
    }),
    { passive: false },
  );
  const keys = {
    ArrowLeft: () => pan(-0.2),
    ArrowRight: () => pan(0.2),
    "+": () => zoom(0.5),
    "-": () => zoom(2),
  };
  timeline.onkeydown = (event) => void keys[event.key]?.();
  byId("zoom-in").onclick = keys["+"];
  byId("zoom-out").onclick = keys["-"];
  byId("zoom-fit").onclick = fitTimeline;
  new ResizeObserver(paintTimeline).observe(axis);
  matchMedia("(prefers-color-scheme: dark)").onchange = paintTimeline;
}
