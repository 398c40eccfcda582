// A pad to draw on. The drawing is searched as a picture.

import { $ } from "./common.js";
import { searchByFiles } from "./uploads.js";

const pad = $("pad");
const pen = Object.assign(pad.getContext("2d"), { lineWidth: 5, lineCap: "round", lineJoin: "round", fillStyle: "white" });
const strokes = [];

function redraw() {
  pen.fillRect(0, 0, pad.width, pad.height);
  pen.beginPath();
  for (const points of strokes) {
    pen.moveTo(...points[0]);
    for (const point of points) pen.lineTo(...point);
  }
  pen.stroke();
  for (const id of ["undo", "wipe", "search-sketch"]) $(id).disabled = !strokes.length;
}

function pointOf(event) {
  const box = pad.getBoundingClientRect();
  return [((event.x - box.x) * pad.width) / box.width, ((event.y - box.y) * pad.height) / box.height];
}

pad.onpointerdown = (down) => {
  const points = [pointOf(down)];
  strokes.push(points);
  pad.setPointerCapture(down.pointerId);
  pad.onpointermove = (move) => {
    points.push(pointOf(move));
    redraw();
  };
};
pad.onlostpointercapture = () => (pad.onpointermove = null);
$("undo").onclick = () => redraw(strokes.pop());
$("wipe").onclick = () => redraw(strokes.splice(0));
$("draw").onclick = () => redraw($("sketch").showModal());
$("search-sketch").onclick = () => {
  $("sketch").close();
  pad.toBlob((png) => searchByFiles([new File([png], "sketch.png")]));
};
