// The form controls. Each one shows a part of the state, and changes it.

const [scoreSlider, scoreBox] = [byId("score"), byId("score-value")];
let isTypingScore = false;

function drawControls() {
  byId("show-events").checked = state.ranking === events;
  byId("show-candidates").checked = state.ranking === candidates;
  scoreSlider.value = state.score;
  // What the reader is typing, such as "0." or "0.50", stays as it is.
  if (!isTypingScore) scoreBox.value = state.score;
  byId("tiou").value = state.level;
  byId("class").value = state.label ?? "";
  byId("outcome").value = state.outcome;
  byId("video-order").value = state.videoOrder;
  byId("case-order").value = state.caseOrder;
  if (byId("search").value !== state.search) byId("search").value = state.search;
  byId("true-class").hidden = state.trueLabel === null;
  byId("true-class-name").textContent = classes[state.trueLabel] ?? "";
}

function setUpScore() {
  const lowest = holdsAll ? scoreScale.low : lowestHeld;
  const decimals = Math.max(2 - Math.floor(Math.log10(scoreScale.high - scoreScale.low)), 0);
  filled(scoreSlider, { min: lowest, max: scoreScale.high });
  scoreBox.step = 1 / 10 ** decimals;

  const choose = (score) =>
    change({ ranking: candidates, score: holdsAll ? score : Math.max(score, lowest) }, "score");
  scoreSlider.oninput = () => {
    const { value, min } = scoreSlider;
    choose(value - min < 1e-9 ? lowest : rounded(Number(value), decimals + 1));
  };
  scoreBox.oninput = () => {
    isTypingScore = true;
    if (scoreBox.value !== "") choose(scoreBox.valueAsNumber);
    isTypingScore = false;
  };
  scoreBox.onchange = drawControls;

  byId("held").hidden = holdsAll;
  byId("held").textContent =
    `The score stops at ${lowestHeld.toPrecision(3)}, as this page holds the best ` +
    `${whole(candidates.score.length)} of ${whole(content.candidateCount)} candidates.` +
    (scored ? " AP and the curves count them all." : "");
}

function setUpControls() {
  const menu = (id, options, choicesOf) => {
    byId(id).append(...options.map(([title, value]) => new Option(title, value)));
    byId(id).onchange = ({ target }) => change(choicesOf(target.value));
  };
  const tious = levels.map((level, index) => [level.tiou, index]);
  const names = classes.map((name, label) => [name, label]).sort(([a], [b]) => alphabetically(a, b));
  const titles = outcomes.map((outcome) => [OUTCOMES[outcome].title, outcome]);
  const bySize = scored ? ["Most errors", "errors"] : ["Most found", "count"];
  menu("tiou", tious, (value) => ({ level: Number(value) }));
  menu("class", names, (value) => ({ label: value === "" ? null : Number(value), trueLabel: null }));
  menu("outcome", titles, (outcome) => ({ outcome, trueLabel: null }));
  menu("video-order", [bySize], (videoOrder) => ({ videoOrder }));
  menu("case-order", [], (caseOrder) => ({ caseOrder }));

  byId("ranking").hidden = !events;
  byId("show-events").onchange = () => change({ ranking: events });
  byId("show-candidates").onchange = () => change({ ranking: candidates });
  byId("search").oninput = ({ target }) => change({ search: target.value }, "search");
  byId("true-class").onclick = () => change({ trueLabel: null });
  setUpScore();
}
