// Which class was taken for which: a grid for a few classes, and a list of pairs for many.

const GRID_AT_MOST = 24;
const PAIRS_AT_MOST = 50; // of all classes; a chosen class shows all of its own

// One {trueLabel, label, count} for each pair of classes that is confused, under `pairKey`.
const pairKey = (trueLabel, label) => trueLabel * classes.length + label;
const confusions = cached(
  () => [allCases()],
  () => {
    const pairs = new Map();
    for (const segment of allCases()) {
      const trueLabel = outcomeOf(segment) === "wrong-class" ? trueLabelOf(segment) : null;
      if (trueLabel === null) continue;
      const key = pairKey(trueLabel, segment.label);
      if (!pairs.has(key)) pairs.set(key, { trueLabel, label: segment.label, count: 0 });
      pairs.get(key).count++;
    }
    return pairs;
  },
);

const columnHeading = (...title) => html("th", { scope: "col" }, ...title);

function drawGrid() {
  const labels = sortedClasses({}, 1);
  const most = Math.max(...[...confusions().values()].map(({ count }) => count));

  function cell(count, cases, title, strength = 0.3) {
    const style = `--tint: var(--${cases.outcome}); --strength: ${Math.round(60 * strength)}%`;
    return countCell(count, cases, { class: "tinted", style, title });
  }
  function pairCell(trueLabel, label) {
    const title = `${classes[trueLabel]}, detected as ${classes[label]}`;
    if (label === trueLabel) return cell(countsOf(label).correct, { label, outcome: "correct" }, title);
    const count = confusions().get(pairKey(trueLabel, label))?.count;
    return cell(count, { label, trueLabel, outcome: "wrong-class" }, title, 0.2 + (0.8 * count) / most);
  }
  const outcomeCell = (label, outcome) =>
    cell(countsOf(label)[outcome], { label, outcome }, `${classes[label]}: ${OUTCOMES[outcome].title}`);
  const classRow = (trueLabel) =>
    html(
      "tr",
      { "aria-current": trueLabel === state.label },
      classHeading(trueLabel),
      ...labels.map((label) => pairCell(trueLabel, label)),
      outcomeCell(trueLabel, "missed"),
    );
  const outcomeRow = (outcome) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", class: "muted" }, OUTCOMES[outcome].title),
      ...labels.map((label) => outcomeCell(label, outcome)),
      html("td"),
    );
  const titles = [...labels.map((label) => classes[label]), "Missed"].map((name) =>
    columnHeading(nameTag(name)),
  );
  const rows = [...labels.map(classRow), outcomeRow("background")];
  fillTable(byId("confusion"), [columnHeading("True ↓ Detected →"), ...titles], rows);
  byId("confusion").className = classes.length > 6 ? "grid upright" : "grid";
}

function drawPairs() {
  const all = [...confusions().values()].sort((a, b) => b.count - a.count);
  const own = all.filter(({ trueLabel, label }) => isChosenClass(trueLabel) || isChosenClass(label));
  const listed = state.label === null ? own.slice(0, PAIRS_AT_MOST) : own;
  const row = ({ trueLabel, label, count }) =>
    html(
      "tr",
      {},
      ...[trueLabel, label].map((each) => html("th", { scope: "row" }, nameTag(classes[each]))),
      countCell(count, { label, trueLabel, outcome: "wrong-class" }),
    );
  fillTable(
    byId("confusion"),
    ["True class", "Detected as", "Count"].map((title) => columnHeading(title)),
    listed.map(row),
  );
  byId("confusion").className = "pairs";
  const cut = `These are the ${listed.length} commonest of ${whole(own.length)} pairs. Choose a class to see all of its own.`;
  byId("confusion-note").textContent = !own.length
    ? "No class is taken for another."
    : listed.length < own.length
      ? cut
      : "";
}

const drawConfusion = cached(
  () => [tally()],
  () => {
    byId("confusion-section").hidden = classes.length < 2;
    if (classes.length > GRID_AT_MOST) drawPairs();
    else drawGrid();
  },
);
