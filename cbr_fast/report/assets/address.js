// The state as the part of the address after "#". It holds names and times, not positions, so that a link
// still leads to its place in a page that was written again.

const ADDRESS_INTERVAL = 200; // ms between amendments, as browsers refuse a flood of them

// Each `read` gives undefined for text that means nothing in this page, which leaves the default.
const anyText = { write: String, read: String };
const anyNumber = { write: String, read: (given) => (given && Number.isFinite(+given) ? +given : undefined) };
const oneOf = (words) => ({ write: String, read: (given) => words.find((word) => word === given) });
const indexInto = (names) => ({
  write: (index) => names[index],
  read: (given) => (names.includes(given) ? names.indexOf(given) : undefined),
});

function segmentKey({ start, end, score, label }) {
  return [start, end, score === undefined ? "true" : Number(score.toPrecision(4)), classes[label]].join("_");
}

function readSegment(key, { ranking = DEFAULTS.ranking, video }) {
  const segments = [...segmentsOf(ranking, video), ...segmentsOf(truths, video)];
  const start = parseFloat(key);
  return segments.find((segment) => segment.start === start && segmentKey(segment) === key);
}

function readScore(given) {
  const score = anyNumber.read(given);
  return holdsAll || score === undefined ? score : Math.max(score, lowestHeld);
}

function readZoom(given) {
  const [start, end] = given.split("_").map(anyNumber.read);
  return start < end ? { start, end } : undefined;
}

// [name in the address, key in the state, how it is written and read]
const FIELDS = [
  [
    "show",
    "ranking",
    { write: () => "candidates", read: (given) => (given === "candidates" ? candidates : undefined) },
  ],
  ["score", "score", { write: String, read: readScore }],
  ["tiou", "level", indexInto(levels.map((level) => String(level.tiou)))],
  ["class", "label", indexInto(classes)],
  ["outcome", "outcome", oneOf(scored ? ["errors", ...outcomes] : [])],
  ["on", "trueLabel", indexInto(scored ? classes : [])],
  ["search", "search", anyText],
  ["videos", "videoOrder", oneOf([scored ? "errors" : "count"])],
  ["order", "caseOrder", oneOf(["highest", "lowest"])],
  ["classes", "classOrder", anyText],
  ["video", "video", indexInto(videos.map(({ name }) => name))],
  ["segment", "segment", { write: segmentKey, read: readSegment }],
  ["zoom", "zoom", { write: ({ start, end }) => `${rounded(start, 3)}_${rounded(end, 3)}`, read: readZoom }],
  ["t", "time", anyNumber],
];

let addressTimer = null; // runs after each write
let waitingAddress = null; // an amendment that came while the timer ran
let lastEntry = null; // while its gesture lasts

function readAddress() {
  waitingAddress = lastEntry = null; // they belong to the entry that the reader has just left
  const given = new URLSearchParams(location.hash.slice(1));
  const choices = {};
  for (const [name, key, { read }] of FIELDS) {
    const value = given.has(name) ? read(given.get(name), choices) : undefined;
    if (value !== undefined) choices[key] = value;
  }
  return choices;
}

function addressOfState() {
  const chosen = FIELDS.filter(([, key]) => state[key] !== DEFAULTS[key]);
  return `#${new URLSearchParams(chosen.map(([name, key, { write }]) => [name, write(state[key])]))}`;
}

function flushAddress() {
  clearTimeout(addressTimer);
  addressTimer = waitingAddress && setTimeout(flushAddress, ADDRESS_INTERVAL);
  if (waitingAddress) history.replaceState(null, "", waitingAddress);
  waitingAddress = null;
}

function writeAddress(entry) {
  const address = addressOfState();
  const goesOn = entry !== "new" && entry === lastEntry;
  if (entry !== "same") lastEntry = entry;
  if (entry === "same" || goesOn) {
    waitingAddress = address;
    if (!addressTimer) flushAddress();
  } else {
    flushAddress();
    if (address !== location.hash) history.pushState(null, "", address);
  }
}

async function copyAddress() {
  const link = new URL(addressOfState(), location.href).href;
  try {
    await navigator.clipboard.writeText(link);
    byId("copy").textContent = "Copied";
    setTimeout(() => (byId("copy").textContent = "Copy link"), 1500);
  } catch {
    prompt("Copy this link:", link); // there is no clipboard under plain HTTP
  }
}

function setUpAddress() {
  addEventListener("popstate", restore);
  for (const type of ["click", "keyup", "change"]) addEventListener(type, flushAddress);
  for (const type of ["pointerdown", "focusout"]) addEventListener(type, () => (lastEntry = null));
}
