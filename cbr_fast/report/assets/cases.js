// What the two lists hold, and in which order. A case is a shown detection or a missed action.

const videosByName = [...videos.keys()].sort((a, b) => alphabetically(videos[a].name, videos[b].name));
const searchable = (name) => name.normalize().toLowerCase();
const isNarrowed = () => state.label !== null || state.outcome !== "all" || state.trueLabel !== null;

function isWanted(segment) {
  if (!isChosenClass(segment.label)) return false;
  const outcome = outcomeOf(segment);
  if (state.trueLabel !== null) return outcome === "wrong-class" && trueLabelOf(segment) === state.trueLabel;
  return (
    state.outcome === "all" || (state.outcome === "errors" ? isError(outcome) : outcome === state.outcome)
  );
}

const wantedCases = cached(
  () => [allCases(), state.label, state.outcome, state.trueLabel],
  () => allCases().filter(isWanted),
);

// All videos in the chosen order, and each one's position in it.
const videoOrdering = cached(
  () => [state.videoOrder, state.videoOrder !== "name" && tally()],
  () => {
    const order = [...videosByName];
    if (state.videoOrder !== "name") {
      const sizes = tally().byVideo.map((counts) => (scored ? errorCount(counts) : counts.detection));
      order.sort((a, b) => sizes[b] - sizes[a]);
    }
    const positions = new Uint32Array(order.length);
    order.forEach((video, position) => (positions[video] = position));
    return { order, positions };
  },
);

const listedVideos = cached(
  () => [videoOrdering(), state.search, isNarrowed() && wantedCases()],
  () => {
    const wanted = searchable(state.search.trim());
    const withCases = isNarrowed() && new Set(wantedCases().map(({ video }) => video));
    const isListed = (video) =>
      (!withCases || withCases.has(video)) && (!wanted || searchable(videos[video].name).includes(wanted));
    return videoOrdering().order.filter(isListed);
  },
);

// The comparison that orders the cases. Missed actions have no score, so they come last by either score.
function caseComparison() {
  const { positions } = videoOrdering();
  const isAction = ({ table }) => table === truths;
  const byTime = (a, b) =>
    positions[a.video] - positions[b.video] ||
    a.start - b.start ||
    isAction(b) - isAction(a) ||
    a.row - b.row;
  if (state.caseOrder === "time") return byTime;
  const sign = state.caseOrder === "highest" ? 1 : -1;
  return (a, b) => isAction(a) - isAction(b) || (isAction(a) ? byTime(a, b) : sign * (a.row - b.row));
}

const listedCases = cached(
  () => [wantedCases(), listedVideos(), state.caseOrder],
  () => {
    // Sorting each video's cases apart is several times as quick as sorting them all at once.
    const byVideo = new Map(listedVideos().map((video) => [video, []]));
    const cases = wantedCases().filter((segment) => byVideo.get(segment.video)?.push(segment));
    const compare = caseComparison();
    return state.caseOrder === "time"
      ? [...byVideo.values()].flatMap((own) => own.sort(compare))
      : cases.sort(compare);
  },
);

// The position of the chosen segment among the cases. If it is none of them, that of the case that follows the
// place, which is past the end if none does.
const casePosition = cached(
  () => [listedCases(), state.video, state.segment, state.time],
  () => {
    if (!state.segment && state.caseOrder !== "time") return 0;
    const [cases, compare] = [listedCases(), caseComparison()];
    const place = state.segment ?? { video: state.video, start: state.time ?? -Infinity };
    return firstIndexWhere(cases, (segment) => compare(segment, place) >= 0);
  },
);

// The case that lies one step (1 or -1) from the place, if any.
function neighbour(step) {
  const [cases, position] = [listedCases(), casePosition()];
  return cases[step > 0 && cases[position] !== state.segment ? position : position + step];
}

// A binary search: `holds` is false for the items up to some point, and true for the rest.
function firstIndexWhere(items, holds) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
