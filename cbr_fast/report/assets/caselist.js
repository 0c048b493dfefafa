// The list of cases to step through.

function scoreMeter(score) {
  const fill = html("i", { style: `width: ${100 * scoreFraction(score)}%` });
  return html("span", { class: "score" }, html("span", { class: "meter" }, fill), scoreText(score));
}

function caseRow(segment) {
  const outcome = outcomeOf(segment);
  const score = segment.table === truths ? "" : scoreMeter(segment.score);
  const verdict = scored ? muted(swatch(outcome), OUTCOMES[outcome].title) : "";
  return [
    html("div", { class: "spread" }, html("b", {}, nameTag(classes[segment.label])), score),
    html("div", { class: "spread" }, muted(rangeText(segment, 1)), verdict),
    ...(videos.length > 1 ? [muted(nameTag(videos[segment.video].name))] : []),
  ];
}

const caseList = pagedList("cases", { row: caseRow, choose: goTo, step: neighbour });

const drawCasesTitle = cached(
  () => [listedCases()],
  () => {
    const missedCount = listedCases().filter(({ table }) => table === truths).length;
    const missed = counted(missedCount, "missed action");
    const detections = counted(listedCases().length - missedCount, shownNoun());
    const both = [detections, missedCount ? html("small", { class: "muted" }, ` and ${missed}`) : ""];
    byId("cases-title").replaceChildren(...(state.outcome === "missed" ? [missed] : both));
  },
);

function drawCases() {
  drawCasesTitle();
  caseList({
    items: listedCases(),
    position: casePosition(),
    chosen: state.segment,
    absence: allCases().length ? "Nothing fits the filters." : `There are no ${shownNoun()}s to show.`,
  });
}
