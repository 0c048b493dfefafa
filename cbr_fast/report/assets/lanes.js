// The timeline's lanes: one for each class, with the true actions as blocks and the detections as bars over them.

const LANE_PADDING = 8;

// Gives each bar, best first, the highest tier that is free, so that none hides another.
function stacked(bars) {
  const tiers = []; // each in order of time
  for (const bar of bars) {
    const placeIn = (tier) => firstIndexWhere(tier, ({ end }) => end > bar.start);
    const free = tiers.find((tier) => (tier[placeIn(tier)]?.start ?? Infinity) >= bar.end);
    if (free) free.splice(placeIn(free), 0, bar);
    else tiers.push([bar]);
  }
  return tiers;
}

function newLane(label, segments) {
  const blocks = segments.filter(({ table }) => table === truths);
  const tiers = stacked(segments.filter(({ table }) => table !== truths));
  const pitch = tiers.length <= 6 ? 18 : tiers.length <= 20 ? 10 : 6;
  const height = Math.max(tiers.length, 1) * pitch + 2 * LANE_PADDING;
  const track = html("div", { class: "track", style: `min-height: ${height}px` });
  const onset = blocks.reduce((least, { start }) => Math.min(least, start), Number.MAX_VALUE);
  return { label, blocks, tiers, pitch, height, track, onset };
}

const lanes = cached(
  () => [state.video, state.ranking, shownCount(), state.label, state.trueLabel],
  () => {
    const rows = rowsOf(state.ranking, state.video);
    const shown = rows.slice(
      0,
      firstIndexWhere(rows, (row) => row >= shownCount()),
    );
    const detections = shown.map((row) => segmentAt(state.ranking, row));
    const byLabel = new Map();
    for (const segment of [...segmentsOf(truths, state.video), ...detections]) {
      const { label } = segment;
      if (!isChosenClass(label) && label !== state.trueLabel) continue;
      if (!byLabel.has(label)) byLabel.set(label, []);
      byLabel.get(label).push(segment);
    }
    // Classes that occur come first, in order of appearance; those only detected follow, best first.
    return [...byLabel]
      .map(([label, segments]) => newLane(label, segments))
      .sort((a, b) => a.onset - b.onset);
  },
);

// The top and the height of a bar, and of a block, in pixels from the top of the first lane.
const barBox = ({ track, pitch }, tier) => [track.offsetTop + LANE_PADDING + tier * pitch + 1, pitch - 2];
const blockBox = ({ track, height }) => [track.offsetTop + 2, height - 4];

const drawLanes = cached(
  () => [lanes()],
  () => {
    const row = ({ label, track }) => html("div", { class: "lane" }, nameTag(classes[label]), track);
    const ofClass = state.label === null ? "" : " of this class";
    const absence = html(
      "p",
      { class: "absence muted" },
      `This video has no ${shownNoun()}s${ofClass} to show.`,
    );
    byId("lanes").replaceChildren(...(lanes().length ? lanes().map(row) : [absence]));
    byId("ambiguous-key").hidden = !rowsOf(ambiguous, state.video).length;
  },
);

const scrollToChosen = cached(
  () => [state.video, state.segment],
  () => {
    const lane = lanes().find(({ label }) => label === state.segment?.label);
    if (!lane) return void (byId("lanes").scrollTop = 0);
    const tier = lane.tiers.findIndex((bars) => bars.includes(state.segment));
    const [top, height] = barBox(lane, Math.max(tier, 0));
    scrollWithin(byId("lanes"), top - 3 * LANE_PADDING, height + 6 * LANE_PADDING);
  },
);
