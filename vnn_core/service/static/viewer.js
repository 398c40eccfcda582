// One shape up close: turn it, read its facts, download it.

import { $, ask, element, nameOf, request } from "./common.js";

const DRAG_PER_VIEW = 24; // pixels
let shown;

export async function openViewer(shape, onSimilar) {
  shown = shape;
  $("viewer-name").textContent = nameOf(shape);
  $("viewer-problem").textContent = "";
  $("similar").onclick = () => {
    $("viewer").close();
    onSimilar();
  };
  show({ ...shape, views: [shape.thumbnail] });
  $("viewer").showModal();
  try {
    const details = await ask("shape", { id: shape.id, id_catalog: shape.catalog, part: shape.part });
    if (shown === shape) show({ ...shape, ...details });
  } catch (error) {
    if (shown === shape) $("viewer-problem").textContent = error.message;
  }
}

function show(shape) {
  const length = (value) => value?.toLocaleString("en", { maximumSignificantDigits: 4 });
  const facts = {
    Score: shape.score?.toFixed(3),
    Label: shape.label,
    Catalog: shape.catalog,
    Id: shape.id,
    "Other files": shape.files?.slice(1).join(", "),
    Size: shape.size_mm && `${shape.size_mm.map(length).join(" × ")} mm${shape.size_assumed ? " (assumed)" : ""}`,
    Triangles: shape.faces?.toLocaleString("en"),
  };
  $("facts").replaceChildren(
    ...Object.entries(facts)
      .filter(([, value]) => value)
      .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
  $("views").replaceChildren(
    ...shape.views.map((src, at) => element("img", { src, alt: `View ${at + 1}`, draggable: false })),
  );
  $("turn").max = shape.views.length - 1;
  turnTo(shape.views.indexOf(shape.thumbnail));
}

function turnTo(view) {
  const views = [...$("views").children];
  const at = ((view % views.length) + views.length) % views.length;
  views.forEach((image, index) => (image.hidden = index !== at));
  $("turn").value = at;
}

async function download() {
  $("download").ariaBusy = "true";
  try {
    const reply = await request("file", { id: shown.id, id_catalog: shown.catalog });
    const name = decodeURIComponent(reply.headers.get("Content-Disposition").split("UTF-8''")[1]);
    const href = URL.createObjectURL(await reply.blob());
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    $("viewer-problem").textContent = error.message;
  }
  $("download").ariaBusy = null;
}

$("turn").oninput = () => turnTo($("turn").valueAsNumber);
$("views").onpointerdown = (down) => {
  const start = $("turn").valueAsNumber;
  $("views").setPointerCapture(down.pointerId);
  $("views").onpointermove = (move) => turnTo(start + Math.round((down.x - move.x) / DRAG_PER_VIEW));
};
$("views").onlostpointercapture = () => ($("views").onpointermove = null);
$("download").onclick = download;
$("close").onclick = () => $("viewer").close();
$("viewer").onpointerdown = (event) => event.target === $("viewer") && $("viewer").close();
