// A shape's views, turned by a slider, a drag or the arrow keys.

import { $, element } from "./common.js";

const DRAG_PER_VIEW = 24; // pixels
const STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 };

export function showViews(views, first) {
  $("views").replaceChildren(...views.map((src, at) => element("img", { src, alt: `View ${at + 1}`, draggable: false })));
  $("turn").max = Math.max(views.length - 1, 0);
  turnTo(views.indexOf(first));
}

function turnTo(view) {
  const views = [...$("views").children];
  const at = ((view % views.length) + views.length) % views.length;
  views.forEach((image, index) => (image.hidden = index !== at));
  $("turn").value = at;
}

$("turn").oninput = () => turnTo($("turn").valueAsNumber);
$("turn").onkeydown = (event) => {
  if (!STEPS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  turnTo($("turn").valueAsNumber + STEPS[event.key]);
};
$("views").onpointerdown = (down) => {
  const start = $("turn").valueAsNumber;
  $("views").setPointerCapture(down.pointerId);
  $("views").onpointermove = (move) => turnTo(start + Math.round((down.x - move.x) / DRAG_PER_VIEW));
};
$("views").onlostpointercapture = () => ($("views").onpointermove = null);
