// The chosen segment in words, and the buttons that step from it.

// The true action that explains a detection's outcome.
function actionBehind(detection) {
  const outcome = outcomeOf(detection);
  if (outcome === "wrong-class") return closestAction(detection);
  if (outcome !== "correct") return closestAction(detection, detection.label);
  return segmentAt(truths, detection.table.finders[state.level].indexOf(detection.row));
}

function describe(segment) {
  const { table, row, label, start, end, score } = segment;
  const outcome = outcomeOf(segment);
  const reversed = table.end[row] < table.start[row] ? ", ends before it starts" : "";
  const facts = [table === truths ? "True action" : `Score ${score.toPrecision(3)}`];
  if (scored) facts.push(" · ", swatch(outcome), OUTCOMES[outcome]?.title ?? "Found");
  const action = scored && table !== truths && actionBehind(segment);
  const comparison = action && ` ${rangeText(action, 2)}, tIoU ${tiou(segment, action).toFixed(2)}`;
  return [
    html("b", {}, nameTag(classes[label])),
    html("span", {}, `${rangeText(segment, 2)} (${rounded(end - start, 2)} s${reversed})`),
    html("span", {}, ...facts),
    ...(action ? [muted("True action: ", nameTag(classes[action.label]), comparison)] : []),
  ];
}

const drawDetails = cached(
  () => [listedCases(), state.video, state.segment ?? state.time],
  () => {
    const [cases, position] = [listedCases(), casePosition()];
    const advice = neighbour(1) ? `Press Next to go through the ${shownNoun()}s one by one.` : "";
    byId("details").replaceChildren(...(state.segment ? describe(state.segment) : [muted(advice)]));
    byId("position").textContent =
      cases[position] === state.segment ? `${whole(position + 1)} of ${whole(cases.length)}` : "";
    // A button that is truly disabled would drop the keyboard's focus at the end of the list.
    byId("previous").setAttribute("aria-disabled", !neighbour(-1));
    byId("next").setAttribute("aria-disabled", !neighbour(1));
    byId("replay").setAttribute("aria-disabled", !state.segment);
  },
);

function setUpStepping() {
  byId("previous").onclick = () => goTo(neighbour(-1));
  byId("next").onclick = () => goTo(neighbour(1));
  byId("replay").onclick = () => goTo(state.segment, "same");
  byId("copy").onclick = copyAddress;
}
