// The heading, the totals, and the wiring of the controls.

function showHeading() {
  document.title = `${content.title} · Detection report`;
  document.body.classList.toggle("unscored", !scored);
  byId("title").textContent = content.title;
  byId("subtitle").textContent = [
    counted(videos.length, "video"),
    counted(classes.length, "class", "classes"),
    ...(events ? [counted(events.score.length, "event")] : []),
    counted(content.candidateCount, events ? "candidate" : "detection"),
    ...(scored ? [counted(truths.label.length, "true action"), `protocol ${content.protocol}`] : []),
  ].join(" · ");
}

function showTotals(total) {
  const figures = [
    [`mAP, tIoU ${levels[0].tiou}–${levels.at(-1).tiou}`, content.averageMap],
    [`mAP at ${levels[state.level].tiou}`, levels[state.level].map],
    ["Precision", precisionOf(total)],
    ["Recall", recallOf(total)],
  ];
  const figure = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, percent(value)));
  const entry = (kind) =>
    html("span", { title: KINDS[kind][1] }, swatch(kind), KINDS[kind][0], html("b", {}, whole(total[kind])));
  byId("figures").replaceChildren(...figures.map(figure));
  byId("totals").replaceChildren(outcomeBar(total), html("div", { class: "legend" }, ...kinds.map(entry)));
}

function update() {
  const { total, byVideo, byClass } = tally();
  listVideos(byVideo);
  if (scored) {
    showTotals(total);
    updateClasses(byClass);
  } else {
    byId("totals").replaceChildren(
      html("p", { class: "legend" }, `${counted(total.shown, shownNoun())} shown`),
    );
  }
  if (state.video >= 0) buildLanes();
}

function listenToRanking() {
  const [slider, typed] = [byId("score"), byId("score-value")];
  const [eventsChoice, candidatesChoice] = [byId("show-events"), byId("show-candidates")];
  const lowestHeld = candidates.score.at(-1) ?? 0;
  const holdsAll = candidates.score.length === content.candidateCount;
  const withinHeld = (score) => (holdsAll ? score : Math.max(score, lowestHeld));
  slider.min = holdsAll ? Math.min(0, lowestHeld) : lowestHeld;
  slider.max = Math.max(1, candidates.score[0] ?? 1);
  slider.value = typed.value = withinHeld(startingScore());
  byId("held").hidden = holdsAll;
  byId("held").textContent =
    `The score stops at ${lowestHeld.toPrecision(3)}, as this page holds the best ` +
    `${whole(candidates.score.length)} of ${whole(content.candidateCount)} candidates.` +
    (scored ? " AP and the curves count them all." : "");

  const showEvents = () => {
    show(events);
    update();
  };
  const showCandidates = () => {
    candidatesChoice.checked = true;
    show(candidates, typed.value === "" ? -Infinity : Number(typed.value));
    update();
  };
  eventsChoice.onchange = showEvents;
  candidatesChoice.onchange = showCandidates;
  slider.oninput = () => {
    typed.value = withinHeld(Math.floor(slider.value * 1000 + 1e-9) / 1000);
    showCandidates();
  };
  typed.oninput = () => {
    slider.value = typed.value || slider.min;
    showCandidates();
  };
  typed.onchange = () => {
    if (!holdsAll) typed.value = withinHeld(typed.value);
  };
  byId("ranking").hidden = !events;
  if (events) showEvents();
  else showCandidates();
}

function listenToControls() {
  const option = (level, index) => new Option(level.tiou, index, false, index === state.level);
  byId("tiou").append(...levels.map(option));
  byId("tiou").onchange = ({ target }) => {
    state.level = Number(target.value);
    drawCurves();
    update();
  };
  byId("class").append(new Option("All", -1), ...classes.map((name, label) => new Option(name, label)));
  byId("class").onchange = ({ target }) => {
    state.label = Number(target.value);
    update();
  };
  byId("search").oninput = byId("order").onchange = () => listVideos(tally().byVideo);
  byId("videos").onclick = ({ target }) => {
    const button = target.closest("button");
    if (button) chooseVideo(Number(button.value));
  };
}

showHeading();
if (scored) drawCurves();
listenToControls();
listenToRanking();
if (videos.length) {
  chooseVideo(videosByName[0]);
  listenToTimeline();
  listenToPlayer();
} else {
  byId("browser").hidden = true;
}
