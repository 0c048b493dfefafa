// The table of classes, which sorts by any column.

const countsOf = (label) => tally().byClass[label];

// Each has the value that it sorts by, and its cell.
function classColumns() {
  const share = (key, title, value) => ({
    key,
    title: [title],
    value,
    cell: (label) => html("td", {}, percent(value(label))),
  });
  const count = (key, title, outcome) => {
    const value = (label) => countsOf(label)[key];
    return { key, title, value, cell: (label) => countCell(value(label), { label, outcome }) };
  };
  const name = { key: "name", title: ["Class"], cell: classHeading };
  if (!scored) return [name, count("detection", [state.ranking === events ? "Events" : "Detections"], "all")];
  const actions = (label) => truthCounts[label];
  return [
    name,
    share("ap", "AP", (label) => levels[state.level].ap[label] ?? NaN),
    share("precision", "Precision", (label) => precisionOf(countsOf(label))),
    share("recall", "Recall", (label) => recallOf(countsOf(label))),
    {
      key: "actions",
      title: ["Actions"],
      value: actions,
      cell: (label) => html("td", {}, whole(actions(label))),
    },
    ...outcomes.map((outcome) => count(outcome, [swatch(outcome), OUTCOMES[outcome].title], outcome)),
  ];
}

// Classes that have no value come last, in either direction.
function sortedClasses({ value }, sign) {
  const byName = [...classes.keys()].sort((a, b) => alphabetically(classes[a], classes[b]));
  if (!value) return sign > 0 ? byName : byName.reverse();
  return byName.sort(
    (a, b) => Number.isNaN(value(a)) - Number.isNaN(value(b)) || sign * (value(a) - value(b)) || 0,
  );
}

const drawClasses = cached(
  () => [tally(), state.classOrder],
  () => {
    const columns = classColumns();
    const sorting = columns.find(({ key }) => key === state.classOrder.replace(/^-/, "")) ?? columns[0];
    const descends = state.classOrder.startsWith("-");

    function heading(column) {
      const descendsNext = column === sorting ? !descends : column.key !== "name";
      const sort = () => change({ classOrder: `${descendsNext ? "-" : ""}${column.key}` });
      const direction = column === sorting ? { "aria-sort": descends ? "descending" : "ascending" } : {};
      return html("th", { scope: "col", ...direction }, button(sort, ...column.title));
    }
    const row = (label) =>
      html("tr", { "aria-current": label === state.label }, ...columns.map(({ cell }) => cell(label)));
    fillTable(byId("classes"), columns.map(heading), sortedClasses(sorting, descends ? -1 : 1).map(row));
  },
);
