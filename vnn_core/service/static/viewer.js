// One shape up close: turn it, read its facts, compare it with the query, download it.

import { amend, leaveShape, like, search, stored } from "./address.js";
import { cardOf, shapeLink } from "./cards.js";
import { $, ask, download, element } from "./common.js";
import { showDifferences } from "./differences.js";
import { titleTab } from "./frame.js";
import { showViews } from "./turntable.js";
import { fileName, nameOf, number, sizeOf, tellApart, verdictOf } from "./words.js";

const MOVED_ON = "moved on";
let loading;
let shown;

export async function showViewer(at) {
  loading?.abort();
  if (!at.open) {
    hideViewer();
    if (shown) cardOf(shown)?.focus({ preventScroll: true });
    shown = null;
    return;
  }
  const { signal } = (loading = new AbortController());
  const named = { id: at.open, catalog: at.open_of, part: at.open_part, name: fileName(at.open) };
  const card = cardOf(named);
  const shape = (shown = card?.shape ?? named);
  const compare = (isOn) => {
    amend({ compare: isOn && 1 });
    $("compare").textContent = isOn ? "Turn it" : "Compare";
    $("compare").onclick = () => compare(!isOn);
    $("viewer").classList.toggle("comparing", isOn);
    if (isOn) showDifferences(at, shape, signal);
  };
  $("compare").hidden = !card?.nextSibling && !at.compare;
  compare(Boolean(at.compare));
  $("viewer-problem").textContent = "";
  $("similar").onclick = () => search(like(shape));
  $("download").onclick = () => download($("download"), $("viewer-problem"), "file", stored(shape));
  show({ ...shape, views: shape.thumbnail ? [shape.thumbnail] : [] });
  $("viewer").returnValue = "";
  if ($("viewer").open) $("turn").focus();
  else $("viewer").showModal();
  try {
    show({ ...shape, ...(await ask("shape", stored(shape), { signal })) });
  } catch (error) {
    if (!signal.aborted) $("viewer-problem").textContent = error.message;
  }
}

function show(shape) {
  const file = { id: shape.id, catalog: shape.catalog };
  const facts = [
    ["Match", shape.match && [verdictOf(shape), shape.match_note].filter(Boolean).join(", ")],
    ["Score", shape.score?.toFixed(3)],
    ["Size", sizeOf(shape)],
    ["Volume", shape.volume_mm3 && `${number(shape.volume_mm3)} mm³`],
    ["Triangles", shape.faces?.toLocaleString("en")],
    ["Label", shape.label],
    ...Object.entries(shape.attributes ?? {}),
    ["Catalog", shape.catalog],
    ["Id", shape.id],
    ["Path", shape.path !== shape.id && shape.path],
    ["Left out", shape.left_out?.join("; ")],
    ["Part of", shape.part && lines([[shapeLink(file, shape.name), shape.count && ` × ${shape.count}`]])],
    ["Other files", otherFiles(shape)],
    ["Parts", lines(shape.parts?.map((part) => [shapeLink(part, part.part), ` × ${part.count}`]))],
    ["Used in", usesOf(shape)],
  ];
  $("viewer-name").textContent = nameOf(shape);
  $("facts").replaceChildren(
    ...facts.filter(([, value]) => value).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
  showViews(shape.views, shape.thumbnail);
  titleTab();
}

const lines = (rows) => rows?.length && element("ul", {}, ...rows.map((row) => element("li", {}, ...row)));

function otherFiles(shape) {
  const others = shape.other_files ?? [];
  const folders = tellApart([shape, ...others]);
  const where = (file) => [file.catalog !== shape.catalog && file.catalog, folders.get(file)].filter(Boolean).join(", ");
  return lines(others.map((file) => [shapeLink(file, file.name), where(file) && ` in ${where(file)}`]));
}

function usesOf(shape) {
  const uses = shape.used_in?.filter((use) => use.id !== shape.id || use.catalog !== shape.catalog);
  return lines(uses?.map(({ id, catalog, count }) => [shapeLink({ id, catalog }, fileName(id)), ` × ${count}`]));
}

// For when the address has moved on already.
export const hideViewer = () => $("viewer").close(MOVED_ON);

$("viewer").onclose = () => {
  if (!$("viewer").open && $("viewer").returnValue !== MOVED_ON) leaveShape();
};
