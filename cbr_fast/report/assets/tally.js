// The content, the reader's choices, and the counts that follow from them.

const content = JSON.parse(byId("content").textContent);
const { videos, classes, candidates, events, truths, ambiguous, levels } = content;
const scored = levels.length > 0;

const state = {
  ranking: candidates, // or the events; either is stored best first
  kept: 0, // how many of its rows are shown
  level: levels.findIndex(({ tiou }) => tiou === 0.5),
  label: -1, // all classes
  video: -1,
};

const KINDS = {
  correct: ["Correct", "Matches a true action"],
  "wrong-class": ["Wrong class", "Lies on an action of another class"],
  "badly-placed": ["Badly placed", "Overlaps an action of its class, but too little"],
  duplicate: ["Duplicate", "Its action was matched by another detection"],
  background: ["Background", "Overlaps no action"],
  ignored: ["Ignored", "Touches an ambiguous stretch, so it counts neither way"],
  missed: ["Missed", "A true action that no shown detection matches"],
};
const kinds = Object.keys(KINDS).filter((kind) => kind !== "ignored" || content.protocol === "thumos14");

const outcomeOf = (row) => (scored ? content.outcomeNames[state.ranking.outcomes[state.level][row]] : "detection");
const isMissed = (row) => state.ranking.finders[state.level][row] >= state.kept;
const shownNoun = () => (state.ranking === events ? "event" : "detection");
const isChosen = (label) => state.label < 0 || label === state.label;

function rowsBy(column, groups) {
  const rows = groups.map(() => []);
  column.forEach((group, row) => rows[group].push(row));
  return rows;
}

function show(ranking, lowestScore = -Infinity) {
  const firstBelow = ranking.score.findIndex((score) => score < lowestScore);
  state.ranking = ranking;
  state.kept = firstBelow < 0 ? ranking.score.length : firstBelow;
}

// The candidates' threshold of highest F1, or with no truth the one that keeps everything.
function startingScore() {
  const { score } = candidates;
  let [best, chosen, hits, judged] = [0, score.at(-1) ?? 0, 0, 0];
  for (let row = 0; scored && row < score.length; row++) {
    hits += outcomeOf(row) === "correct";
    judged += outcomeOf(row) !== "ignored";
    const f1 = (2 * hits) / (judged + truths.label.length);
    if (f1 > best && score[row + 1] !== score[row]) [best, chosen] = [f1, score[row]];
  }
  const next = score.find((value) => value < chosen) ?? -Infinity;
  const shorter = [100, 1e3, 1e4].map((scale) => Math.floor(chosen * scale) / scale);
  return shorter.find((value) => next < value && value <= chosen) ?? chosen;
}

function tally() {
  const zeros = () => Object.fromEntries([...Object.keys(KINDS), "shown"].map((kind) => [kind, 0]));
  const [total, byVideo, byClass] = [zeros(), videos.map(zeros), classes.map(zeros)];
  function add(table, row, kind) {
    byClass[table.label[row]][kind]++;
    if (!isChosen(table.label[row])) return;
    byVideo[table.video[row]][kind]++;
    total[kind]++;
  }
  for (let row = 0; row < state.kept; row++) {
    add(state.ranking, row, "shown");
    if (scored) add(state.ranking, row, outcomeOf(row));
  }
  truths.label.forEach((_, row) => isMissed(row) && add(truths, row, "missed"));
  return { total, byVideo, byClass };
}

const precisionOf = (counts) => counts.correct / (counts.shown - counts.ignored);
const recallOf = (counts) => counts.correct / (counts.correct + counts.missed);
const errorsOf = (counts) => counts.shown - counts.ignored - counts.correct + counts.missed;

const swatch = (kind) => html("i", { class: "swatch", style: `background: var(--${kind})` });

function outcomeBar(counts) {
  const part = (kind) => html("i", { style: `flex: ${counts[kind]}; background: var(--${kind})` });
  return html("span", { class: "bar" }, ...kinds.filter((kind) => counts[kind]).map(part));
}
