// A list box that is one tab stop and shows one page of its items, so that its cost does not grow with them.

const PAGE_SIZE = 50;

// `row(item)` gives the content of an item's row, and `choose(item, entry)` is called when the reader picks it.
// `step(direction)` gives the item that an arrow key leads to. Returns the function that draws the list.
function pagedList(id, { row, choose, step }) {
  const [box, pager] = [byId(id), byId(`${id}-pager`)];
  const [earlier, place, later] = pager.children;
  let shown = {};

  box.onclick = ({ target }) => {
    const option = target.closest("[role=option]");
    if (!option) return;
    choose(shown.items[option.dataset.index]);
    // In a narrow window the list lies under the viewer, which may be out of sight.
    const viewer = byId("viewer").getBoundingClientRect();
    if (viewer.top < 0 && viewer.bottom < box.getBoundingClientRect().top) byId("viewer").scrollIntoView();
  };
  box.onkeydown = (event) => {
    const { items, position } = shown;
    const targets = {
      ArrowUp: step(-1),
      ArrowDown: step(1),
      PageUp: items[Math.max(position - 10, 0)],
      PageDown: items[Math.min(position + 10, items.length - 1)],
      Home: items[0],
      End: items.at(-1),
      Enter: items[position],
    };
    if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (targets[event.key] !== undefined) choose(targets[event.key], event.repeat ? "same" : "new");
  };
  earlier.onclick = () => choose(shown.items[shown.first - 1]);
  later.onclick = () => choose(shown.items[shown.first + PAGE_SIZE]);

  function fill(items, first, absence) {
    const option = (item, index) =>
      html(
        "div",
        { id: `${id}-${first + index}`, role: "option", "data-index": first + index },
        ...row(item),
      );
    const options = items.slice(first, first + PAGE_SIZE).map(option);
    box.replaceChildren(...(items.length ? options : [html("p", { class: "absence muted" }, absence)]));
    pager.hidden = items.length <= PAGE_SIZE;
    place.textContent = `${whole(first + 1)}–${whole(first + options.length)} of ${whole(items.length)}`;
    earlier.disabled = first === 0;
    later.disabled = first + PAGE_SIZE >= items.length;
  }

  // The list shows the item at `position`, and marks it if it is `chosen`. `version` changes when the rows do.
  return ({ items, position, chosen, version, absence }) => {
    position = clamp(position, 0, Math.max(items.length - 1, 0));
    const first = position - (position % PAGE_SIZE);
    const isNew = items !== shown.items || first !== shown.first || version !== shown.version;
    if (!isNew && position === shown.position && chosen === shown.chosen) return;
    if (isNew) fill(items, first, absence);
    shown = { items, position, chosen, version, first };

    const option = box.children[position - first];
    const isChosen = items[position] === chosen;
    box.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    if (isChosen) option.setAttribute("aria-selected", true);
    box.setAttribute("aria-activedescendant", isChosen ? option.id : "");
    const beneath = Math.min(2 * option.offsetHeight, box.clientHeight); // shows what comes next
    scrollWithin(box, option.offsetTop, isChosen ? beneath : box.clientHeight);
  };
}
