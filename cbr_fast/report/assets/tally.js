// What is shown at the chosen score and tIoU, and its counts.

// A ranking is stored best first, so the rows that are shown are its first ones.
const shownCount = cached(
  () => [state.ranking, state.score],
  () => {
    const { score } = state.ranking;
    const firstBelow = state.ranking === events ? -1 : score.findIndex((value) => value < state.score);
    return firstBelow < 0 ? score.length : firstBelow;
  },
);
const shownNoun = () => (state.ranking === events ? "event" : "detection");
const isShown = ({ table, row }) => table === truths || (table === state.ranking && row < shownCount());
const isChosenClass = (label) => state.label === null || label === state.label;

// One of `outcomes`; or "found" for a true action that is not missed, or "detection" without annotations.
function outcomeOf({ table, row }) {
  if (table === truths) return state.ranking.finders[state.level][row] < shownCount() ? "found" : "missed";
  return scored ? content.outcomeNames[table.outcomes[state.level][row]] : "detection";
}

// The shown detections and the missed actions, of all classes.
const allCases = cached(
  () => [state.ranking, shownCount(), state.level],
  () => {
    const detections = Array.from({ length: shownCount() }, (_, row) => segmentAt(state.ranking, row));
    const actions = Array.from(truths.video, (_, row) => segmentAt(truths, row));
    return detections.concat(actions.filter((action) => outcomeOf(action) === "missed"));
  },
);

const NO_COUNTS = Object.fromEntries([...Object.keys(OUTCOMES), "detection"].map((outcome) => [outcome, 0]));

// Counts by outcome. Those of the total and of the videos are for the chosen class.
const tally = cached(
  () => [allCases(), state.label],
  () => {
    const zeros = () => ({ ...NO_COUNTS });
    const [total, byVideo, byClass] = [zeros(), videos.map(zeros), classes.map(zeros)];
    for (const segment of allCases()) {
      const outcome = outcomeOf(segment);
      byClass[segment.label][outcome]++;
      if (!isChosenClass(segment.label)) continue;
      byVideo[segment.video][outcome]++;
      total[outcome]++;
    }
    return { total, byVideo, byClass };
  },
);

const falseCount = (counts) =>
  counts["wrong-class"] + counts["badly-placed"] + counts.duplicate + counts.background;
const errorCount = (counts) => falseCount(counts) + counts.missed;
const precisionOf = (counts) => counts.correct / (counts.correct + falseCount(counts));
const recallOf = (counts) => counts.correct / (counts.correct + counts.missed);

function outcomeBar(counts) {
  const part = (outcome) => html("i", { style: `flex: ${counts[outcome]}; background: var(--${outcome})` });
  return html("span", { class: "bar" }, ...outcomes.filter((outcome) => counts[outcome]).map(part));
}
