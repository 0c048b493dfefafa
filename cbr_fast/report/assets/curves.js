// Each class's precision against its recall.

const PLOT = { left: 24, top: 4, width: 152, height: 92 };
const plotX = (recall) => (PLOT.left + recall * PLOT.width).toFixed(1);
const plotY = (precision) => (PLOT.top + (1 - precision) * PLOT.height).toFixed(1);

// Precision only falls between hits, so the point before and after each hit give the whole curve.
function curvePath(label) {
  const point = (hits, judged) => `${plotX(hits / truthCounts[label])},${plotY(hits / judged)}`;
  const { judged, hitRanks } = levels[state.level].curves[label];
  const points = hitRanks.flatMap((rank, hits) => [
    rank ? point(hits, rank) : `${plotX(0)},${plotY(1)}`,
    point(hits + 1, rank + 1),
  ]);
  return `M${[...points, point(hitRanks.length, judged || 1)].join("L")}`;
}

function newCurve(label) {
  const grid = [0, 0.5, 1].map(
    (at) => `M${plotX(at)},${plotY(0)}V${plotY(1)}M${plotX(0)},${plotY(at)}H${plotX(1)}`,
  );
  const path = curvePath(label);
  const caption = (x, y, text, turn = 0) =>
    svg("text", { transform: `translate(${x} ${y}) rotate(${turn})` }, text);
  const dot = svg("circle", { r: 4 }); // marks what is shown
  const plot = svg(
    "svg",
    { viewBox: "0 0 180 112", role: "img", "aria-label": `Precision against recall for ${classes[label]}` },
    svg("path", { class: "grid", d: grid.join("") }),
    svg("path", { class: "area", d: `${path}V${plotY(0)}H${plotX(0)}Z` }),
    svg("path", { class: "curve", d: path }),
    caption(16, 108, "0"),
    caption(16, 8, "1"),
    caption(plotX(1), 108, "1"),
    caption(plotX(0.5), 108, "recall"),
    caption(17, plotY(0.5), "precision", -90),
    dot,
  );
  const precision = muted(`AP ${percent(levels[state.level].ap[label])}`);
  const heading = html("figcaption", { class: "spread" }, nameTag(classes[label]), precision);
  return { label, dot, figure: html("figure", { class: "card" }, heading, plot) };
}

const curves = cached(
  () => [state.level, state.label],
  () => {
    const drawn = sortedClasses({}, 1)
      .filter((label) => truthCounts[label] && isChosenClass(label))
      .map(newCurve);
    byId("curves").replaceChildren(...drawn.map(({ figure }) => figure));
    return drawn;
  },
);

const drawCurves = cached(
  () => [tally()],
  () => {
    for (const { label, dot } of curves()) {
      const precision = precisionOf(countsOf(label));
      dot.style.display = Number.isNaN(precision) ? "none" : "";
      filled(dot, { cx: plotX(recallOf(countsOf(label))), cy: plotY(precision || 0) });
    }
  },
);
