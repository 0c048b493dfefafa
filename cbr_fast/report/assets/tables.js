// Tables whose cells lead to cases. Each is one tab stop, in which the arrow keys move.

// `cases` are the filters that list what the cell counts.
function countCell(count, cases, attributes = {}) {
  return count
    ? html(
        "td",
        attributes,
        button(() => showCases(cases), whole(count)),
      )
    : html("td", { class: "zero" }, "0");
}

const buttonAt = (table, row, column) => table.rows[row]?.cells[column]?.querySelector("button");
const placeOf = (cell) => [cell.parentElement.rowIndex, cell.cellIndex];

function setTabStop(table, stop) {
  table.querySelector("button[tabindex='0']")?.setAttribute("tabindex", -1);
  stop?.setAttribute("tabindex", 0);
}

function moveInTable(event) {
  const table = event.currentTarget;
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const cell = event.target.closest("th, td");
  if (!move || !cell || event.altKey || event.metaKey) return;
  event.preventDefault();
  let [row, column] = placeOf(cell);
  do [row, column] = [row + move[0], column + move[1]];
  while (table.rows[row]?.cells[column] && !buttonAt(table, row, column));
  buttonAt(table, row, column)?.focus();
}

function fillTable(table, headings, rows) {
  const focused = table.contains(document.activeElement) && document.activeElement.closest("th, td");
  const place = focused && placeOf(focused);
  table.replaceChildren(html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows));
  for (const each of table.querySelectorAll("button")) each.tabIndex = -1;
  setTabStop(table, table.querySelector("button"));
  table.onkeydown = moveInTable;
  table.addEventListener("focusin", followFocus);
  if (place) buttonAt(table, ...place)?.focus({ preventScroll: true });
}

function followFocus({ currentTarget, target }) {
  setTabStop(currentTarget, target);
}

// A row's heading, which lists all the cases of its class.
const classHeading = (label) =>
  html(
    "th",
    { scope: "row" },
    button(() => showCases({ label }), nameTag(classes[label])),
  );
