// What Python wrote into the page. A table holds columns, and a ranking is a table of detections, best first.

const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, int32: Int32Array, float64: Float64Array };

function decodeBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text); // many times as quick, in browsers since 2025
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
}

// A column, or one for each tIoU threshold.
const unpacked = (packed) =>
  Array.isArray(packed)
    ? packed.map(unpacked)
    : new ARRAY_TYPES[packed.type](decodeBase64(packed.base64).buffer);

const inSeconds = (milliseconds) => new Float64Array(milliseconds).map((value) => value / 1000);

const content = JSON.parse(byId("content").textContent);
const { videos, classes, candidates, events, truths, ambiguous, levels } = content;
const tables = [candidates, events, truths, ambiguous].filter(Boolean);
for (const table of tables) {
  for (const [name, packed] of Object.entries(table)) table[name] = unpacked(packed);
  [table.start, table.end] = [table.start, table.end].map(inSeconds);
}
const scored = levels.length > 0;

const OUTCOMES = {
  correct: { title: "Correct", meaning: "Matches a true action" },
  "wrong-class": { title: "Wrong class", meaning: "Lies on an action of another class" },
  "badly-placed": { title: "Badly placed", meaning: "Overlaps an action of its class, but too little" },
  duplicate: { title: "Duplicate", meaning: "Its action was matched by another detection" },
  background: { title: "Background", meaning: "Overlaps no action" },
  ignored: { title: "Ignored", meaning: "Touches an ambiguous stretch, so it counts neither way" },
  missed: { title: "Missed", meaning: "A true action that no shown detection matches" },
};
const outcomes = Object.keys(OUTCOMES).filter(
  (name) => name !== "ignored" || content.protocol === "thumos14",
);
const isError = (outcome) => outcome !== "correct" && outcome !== "ignored";

// Scores need not be probabilities, so their scale is widened to hold them all.
const lowestHeld = candidates.score.at(-1) ?? 0;
const holdsAll = candidates.score.length === content.candidateCount;
const scoreScale = { low: Math.min(0, lowestHeld), high: Math.max(1, candidates.score[0] ?? 1) };
const scoreFraction = (score) => clamp((score - scoreScale.low) / (scoreScale.high - scoreScale.low), 0, 1);

function rowsBy(column, groups) {
  const rows = groups.map(() => []);
  for (let row = 0; row < column.length; row++) rows[column[row]].push(row);
  return rows;
}

const rowsOf = (table, video) => (table.rowsByVideo ??= rowsBy(table.video, videos))[video] ?? [];
const truthCounts = rowsBy(truths.label, classes).map((rows) => rows.length);

// One row as an object, made once so that segments compare by identity. A true action has no score.
function segmentAt(table, row) {
  table.segments ??= new Array(table.video.length);
  return (table.segments[row] ??= {
    table,
    row,
    video: table.video[row],
    label: table.label[row],
    start: Math.min(table.start[row], table.end[row]),
    end: Math.max(table.start[row], table.end[row]),
    score: table.score?.[row],
  });
}

const segmentsOf = (table, video) => rowsOf(table, video).map((row) => segmentAt(table, row));

function tiou(a, b) {
  const shared = Math.min(a.end, b.end) - Math.max(a.start, b.start);
  return shared > 0 ? shared / (Math.max(a.end, b.end) - Math.min(a.start, b.start)) : 0;
}

// The true action that a detection overlaps most, among those of one class if a label is given.
function closestAction(detection, label = null) {
  let [closest, most] = [null, 0];
  for (const row of rowsOf(truths, detection.video)) {
    if (label !== null && truths.label[row] !== label) continue;
    if (truths.end[row] < detection.start || truths.start[row] > detection.end) continue;
    const overlap = tiou(detection, segmentAt(truths, row));
    if (overlap > most) [closest, most] = [segmentAt(truths, row), overlap];
  }
  return closest;
}

// The class that a detection of the wrong class lies on.
const trueLabelOf = (detection) => (detection.trueLabel ??= closestAction(detection)?.label ?? null);
