// The keys that work anywhere on the page, except in a control that has its own use for them.

const stepBy = (direction) => (event) => goTo(neighbour(direction), event.repeat ? "same" : "new");
const stepOrPan = (direction) => (event) =>
  event.shiftKey ? panBy(direction / 5) : stepBy(direction)(event);

const KEYS = {
  n: stepBy(1),
  p: stepBy(-1),
  arrowright: stepOrPan(1),
  arrowleft: stepOrPan(-1),
  r: () => goTo(state.segment, "same"),
  " ": togglePlaying,
  "+": () => zoomBy(0.5),
  "=": () => zoomBy(0.5),
  "-": () => zoomBy(2),
  0: showWhole,
};

function isKeyTaken({ target, key }) {
  if (target.matches("select, [type=search], [type=number]")) return true;
  if (key === " ") return !canSeek || target.matches("input, button, summary, video");
  return key.startsWith("Arrow") && target.matches("input, video");
}

function setUpKeys() {
  addEventListener("keydown", (event) => {
    const action = KEYS[event.key.toLowerCase()];
    const isModified = event.altKey || event.ctrlKey || event.metaKey;
    if (!action || isModified || event.defaultPrevented || isKeyTaken(event)) return;
    event.preventDefault();
    action(event);
  });
}
