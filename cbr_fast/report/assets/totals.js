// The heading, and the figures of the chosen class or of all classes.

function drawHeading() {
  document.title = `${content.title} · Detection report`;
  document.body.classList.add(scored ? "with-truth" : "without-truth");
  byId("title").textContent = content.title;
  byId("subtitle").textContent = [
    counted(videos.length, "video"),
    counted(classes.length, "class", "classes"),
    ...(events ? [counted(events.score.length, "event")] : []),
    counted(content.candidateCount, events ? "candidate" : "detection"),
    ...(scored ? [counted(truths.label.length, "true action"), `protocol ${content.protocol}`] : []),
  ].join(" · ");
}

// The name of the measure, its mean over the tIoU thresholds, and its value at the chosen one.
function averagePrecisions() {
  if (state.label === null) return ["mAP", content.averageMap, levels[state.level].map];
  const values = levels.map(({ ap }) => ap[state.label] ?? NaN);
  return ["AP", values.reduce((sum, value) => sum + value) / values.length, values[state.level]];
}

const drawTotals = cached(
  () => [tally()],
  () => {
    const { total } = tally();
    const [measure, mean, atLevel] = averagePrecisions();
    const figures = [
      [`${measure}, tIoU ${levels[0].tiou}–${levels.at(-1).tiou}`, mean],
      [`${measure} at ${levels[state.level].tiou}`, atLevel],
      ["Precision", precisionOf(total)],
      ["Recall", recallOf(total)],
    ];
    const figure = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, percent(value)));
    const entry = (outcome) => {
      const { title, meaning } = OUTCOMES[outcome];
      return html("span", { title: meaning }, swatch(outcome), title, html("b", {}, whole(total[outcome])));
    };
    byId("scope").textContent = state.label === null ? "All classes" : classes[state.label];
    byId("figures").replaceChildren(...figures.map(figure));
    byId("totals").replaceChildren(
      outcomeBar(total),
      html("div", { class: "legend" }, ...outcomes.map(entry)),
    );
  },
);
