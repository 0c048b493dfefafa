// The heading, the totals, and the wiring of the controls.

function showHeading() {
  document.title = `${content.title} · Detection report`;
  document.body.classList.toggle("unscored", !scored);
  byId("title").textContent = content.title;
  byId("subtitle").textContent = [
    counted(videos.length, "video"),
    counted(classes.length, "class", "classes"),
    counted(detections.score.length, "detection"),
    ...(scored ? [counted(truths.label.length, "true action"), `protocol ${content.protocol}`] : []),
  ].join(" · ");
}

function showTotals(total) {
  const figures = [
    [`mAP, tIoU ${levels[0].tiou}–${levels.at(-1).tiou}`, content.averageMap],
    [`mAP at ${state.level.tiou}`, state.level.map],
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
      html("p", { class: "legend" }, `${counted(total.shown, "detection")} shown`),
    );
  }
  if (state.video >= 0) buildLanes();
}

function listenToControls() {
  const [slider, typed] = [byId("score"), byId("score-value")];
  slider.min = Math.min(0, detections.score.at(-1) ?? 0);
  slider.max = Math.max(1, detections.score[0] ?? 1);
  slider.value = typed.value = startingScore();
  const applyScore = () => {
    keepScoresFrom(typed.value === "" ? -Infinity : Number(typed.value));
    update();
  };
  slider.oninput = () => {
    typed.value = Math.floor(slider.value * 1000 + 1e-9) / 1000;
    applyScore();
  };
  typed.oninput = () => {
    slider.value = typed.value || slider.min;
    applyScore();
  };

  const option = (level, index) => new Option(level.tiou, index, false, level === state.level);
  byId("tiou").append(...levels.map(option));
  byId("tiou").onchange = ({ target }) => {
    state.level = levels[target.value];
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
  applyScore();
}

showHeading();
if (scored) drawCurves();
listenToControls();
if (videos.length) {
  chooseVideo(videosByName[0]);
  listenToTimeline();
  listenToPlayer();
} else {
  byId("browser").hidden = true;
}
