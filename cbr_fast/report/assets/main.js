// Draws the page from the state, and starts it. The costly parts do nothing if what they show is unchanged.

function draw() {
  drawControls();
  drawClasses();
  if (scored) {
    drawTotals();
    drawConfusion();
    drawCurves();
  }
  if (videos.length) {
    drawSource();
    drawDetails();
    drawTimeline();
    drawVideos();
    drawCases();
  }
}

drawHeading();
setUpControls();
setUpAddress();
byId("review").hidden = !videos.length;
if (videos.length) {
  setUpStepping();
  setUpPlayer();
  setUpSources();
  setUpTimeline();
  setUpPointer();
  setUpKeys();
}
restore();
addEventListener("pageshow", drawControls); // a browser may have put back what the controls once held
