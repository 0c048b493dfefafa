// Mouse, pen and touch on the timeline.

const DRAG_AFTER = 5; // pixels
const REACH = { mouse: 3, touch: 14 }; // how many pixels beside a segment still pick it

const presses = new Map(); // pointer -> its last x
let gesture = { isDrag: false, reach: REACH.mouse }; // of the latest press

function secondsAt(clientX) {
  const [{ left, width }, view] = [axis.getBoundingClientRect(), viewRange()];
  return view.start + ((clientX - left) / width) * lengthOf(view);
}

// The nearest segment within reach. Blocks lie under the bars, so they count as a little further away.
function segmentUnder({ target, clientX, clientY }, reach) {
  const lane = lanes().find(({ track }) => track === target);
  if (!lane) return undefined;
  const [seconds, scale] = [secondsAt(clientX), axis.clientWidth / lengthOf(viewRange())];
  const y = clientY - target.getBoundingClientRect().top + target.offsetTop;
  let [nearest, least] = [undefined, reach];
  function consider(segments, [top, height], handicap) {
    const dy = Math.max(top - y, y - top - height, 0);
    for (const segment of dy < least ? segments : []) {
      const dx = scale * Math.max(segment.start - seconds, seconds - segment.end, 0);
      const distance = Math.hypot(dx, dy) + handicap;
      if (distance < least) [nearest, least] = [segment, distance];
    }
  }
  lane.tiers.forEach((bars, tier) => consider(bars, barBox(lane, tier), 0));
  consider(lane.blocks, blockBox(lane), reach / 3);
  return nearest;
}

function showTooltip(event) {
  const [tooltip, segment] = [byId("tooltip"), segmentUnder(event, REACH.mouse)];
  tooltip.hidden = !segment;
  if (!segment) return;
  tooltip.replaceChildren(...describe(segment));
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 8)}px`;
}

function onPress(event) {
  if (event.button) return;
  presses.set(event.pointerId, event.clientX);
  gesture = { isDrag: presses.size > 1, reach: REACH[event.pointerType] ?? REACH.mouse };
  event.target.setPointerCapture(event.pointerId);
}

function onMove(event) {
  const { pointerId, clientX, pointerType } = event;
  if (!presses.has(pointerId)) return void (pointerType === "touch" || showTooltip(event));
  const before = presses.get(pointerId);
  gesture.isDrag ||= Math.abs(clientX - before) > DRAG_AFTER;
  if (!gesture.isDrag) return;
  presses.set(pointerId, clientX);
  const [, other] = [...presses].find(([id]) => id !== pointerId) ?? [];
  const gap = (x) => Math.max(Math.abs(x - other), 20);
  if (other === undefined) panBy((before - clientX) / axis.clientWidth);
  else zoomBy(gap(before) / gap(clientX), secondsAt(other));
}

function onClick(event) {
  if (gesture.isDrag || event.detail > 1) return;
  const segment = segmentUnder(event, gesture.reach);
  if (segment) {
    change({ segment, time: null });
    playSegment();
  } else {
    change({ segment: null, time: rounded(secondsAt(event.clientX), 2) });
    seek(state.time, !player.paused);
  }
}

// The first of the two clicks has chosen the segment, if there is one.
function onDoubleClick(event) {
  if (state.segment) showRange(state.segment.start - lengthOf(state.segment), 3 * lengthOf(state.segment));
  else zoomBy(0.5, secondsAt(event.clientX));
}

function onWheel(event) {
  const { deltaX, deltaY } = event;
  if (event.ctrlKey || event.metaKey)
    zoomBy(Math.exp(clamp(deltaY, -30, 30) / 100), secondsAt(event.clientX));
  else if (Math.abs(deltaX) > Math.abs(deltaY)) panBy(deltaX / axis.clientWidth);
  else return; // an ordinary scroll moves the page
  event.preventDefault();
}

function setUpPointer() {
  const timeline = byId("timeline");
  const onTrack = (handler) => (event) => void (event.target.matches(".track") && handler(event));
  timeline.onpointerdown = onTrack(onPress);
  timeline.onpointermove = onMove;
  timeline.onclick = onTrack(onClick);
  timeline.ondblclick = onTrack(onDoubleClick);
  timeline.onpointerleave = () => void (byId("tooltip").hidden = true);
  timeline.addEventListener("wheel", onTrack(onWheel), { passive: false });
  for (const type of ["pointerup", "pointercancel"]) {
    addEventListener(type, ({ pointerId }) => presses.delete(pointerId));
  }
}
