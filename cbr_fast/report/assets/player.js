// Seeking, and playing a segment from its start to its end.

const NEAR = 0.05; // seconds; a browser may land on a frame beside the time that was asked for

const player = byId("player");
let request = null; // {time, play}, which waits until the file can seek
let stopsAtEnd = false; // whether playing is to stop at the end of the chosen segment

function seek(time, play) {
  request = { time, play };
  stopsAtEnd = state.segment !== null && isInSegment(time);
  serveRequest();
}

const isInSegment = (time) => state.segment.start - NEAR <= time && time < state.segment.end + NEAR;
const isNear = (time) => Math.abs(player.currentTime - Math.max(time, 0)) < NEAR;
const startPlaying = () => player.play().catch(() => {}); // the reader moved on, or must press Play
const playSegment = () => seek(state.segment.start, true);
const cue = () => seek(state.time ?? state.segment?.start ?? 0, false);

function serveRequest() {
  if (!request || !canSeek) return;
  const { time, play } = request;
  request = null;
  const isPastEnd = time >= player.duration;
  const doubt = `This file ends at ${clock(player.duration, 1)}, before that time. Is it the right one?`;
  showNote(isPastEnd ? doubt : "");
  player.currentTime = Math.max(time, 0);
  if (play && !isPastEnd) startPlaying();
  else player.pause();
}

function togglePlaying() {
  if (!canSeek) return;
  if (!player.paused) player.pause();
  else if (state.segment && (player.ended || isNear(state.segment.end))) playSegment();
  else startPlaying();
}

function watchPlaying() {
  const end = state.segment?.end ?? player.currentTime; // a filter may have taken the segment away
  if (stopsAtEnd && !player.paused && player.currentTime >= end) {
    stopsAtEnd = false;
    player.pause();
    player.currentTime = end;
  }
  followPlayhead();
}

// A pause that the reader chose is a part of the place.
function rememberTime() {
  if (!player.paused || player.seeking || request || !canSeek) return;
  const bounds = state.segment ? [state.segment.start, state.segment.end] : [0];
  const isAtBound = player.ended || bounds.some(isNear);
  const time = isAtBound ? null : rounded(player.currentTime, 2);
  if (time !== state.time) change({ time }, "same");
}

function setUpPlayer() {
  let frame;
  player.onplay = function onEachFrame() {
    cancelAnimationFrame(frame);
    watchPlaying();
    if (!player.paused) frame = requestAnimationFrame(onEachFrame);
  };
  player.ontimeupdate = watchPlaying; // a hidden tab gets no animation frames
  player.onseeking = () => {
    if (!request) stopsAtEnd &&= state.segment !== null && isInSegment(player.currentTime);
    drawPlayhead();
  };
  player.onpause = player.onseeked = rememberTime;
  player.onratechange = () => {
    // The next file starts at the default rate.
    if (player.defaultPlaybackRate !== player.playbackRate) player.defaultPlaybackRate = player.playbackRate;
  };
}
