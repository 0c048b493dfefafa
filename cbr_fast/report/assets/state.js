// The reader's choices. Everything on the page is drawn from `state`, and only `change` and `restore` alter it.

const DEFAULT_LEVEL = levels.findIndex((level) => level.tiou === 0.5);

// The candidates' threshold of highest F1, or with no truth the one that keeps everything.
function startingScore() {
  const { score } = candidates;
  let [best, chosen, hits, judged] = [0, lowestHeld, 0, 0];
  for (let row = 0; scored && row < score.length; row++) {
    const outcome = content.outcomeNames[candidates.outcomes[DEFAULT_LEVEL][row]];
    hits += outcome === "correct";
    judged += outcome !== "ignored";
    const f1 = (2 * hits) / (judged + truths.label.length);
    if (f1 > best && score[row + 1] !== score[row]) [best, chosen] = [f1, score[row]];
  }
  const next = score.find((value) => value < chosen) ?? -Infinity;
  const shorter = [100, 1e3, 1e4].map((scale) => Math.floor(chosen * scale) / scale);
  return shorter.find((value) => next < value && value <= chosen) ?? chosen;
}

const DEFAULTS = Object.freeze({
  // What is counted.
  ranking: events ?? candidates,
  score: startingScore(), // the lowest that is shown of the candidates
  level: DEFAULT_LEVEL, // into `levels`
  label: null, // into `classes`; null for all
  // What is listed.
  outcome: "all", // or "errors", or one of `outcomes`
  trueLabel: null, // the class that detections of the wrong class lie on
  search: "",
  videoOrder: "name",
  caseOrder: "time",
  classOrder: "", // a column of the table of classes, after a minus if it descends
  // The place.
  video: null, // into `videos`
  segment: null,
  zoom: null, // {start, end} in seconds; null for the whole video
  time: null, // where the reader paused, if not at a bound of the segment
});
const state = { ...DEFAULTS };

// `entry` is "new" for a step that Back undoes, and "same" for one that only amends the present step. Any other
// word names a gesture, such as dragging the score, whose changes are one step.
function change(choices, entry = "new") {
  Object.assign(state, choices);
  settlePlace(choices);
  draw();
  writeAddress(entry);
}

function restore() {
  Object.assign(state, DEFAULTS, readAddress());
  settlePlace({});
  draw();
  cue();
}

// Wraps `work` so that it runs again only when one of `inputs()` differs, and otherwise gives its last result.
function cached(inputs, work) {
  let before, result;
  return () => {
    const now = inputs();
    if (!before || now.some((value, index) => value !== before[index])) [result, before] = [work(), now];
    return result;
  };
}
