// The lists that are fetched a page at a time: all shapes, and failed files.

import { cardsOf } from "./cards.js";
import { $, ask, element } from "./common.js";
import { NONE, conditions, valuesOf } from "./filters.js";
import { notify, setTitle } from "./frame.js";
import { count } from "./words.js";

export const PAGE_SIZE = 48;
export const MOST_AT_ONCE = 1000;
let shapes = [];

async function fetchRange(path, values, signal, from, to) {
  const entries = [];
  for (let offset = from; ; offset += MOST_AT_ONCE) {
    const limit = Math.min(to - offset, MOST_AT_ONCE);
    const { total, [path]: page } = await ask(path, { ...values, offset, limit }, { signal });
    entries.push(...page);
    if (offset + limit >= Math.min(to, total)) return { total, entries };
  }
}

// Each of these says whether the list goes on.

export async function showShapes(at, store, signal, from, to) {
  const named = valuesOf(at.label ?? at.catalog).map((name) => (name === NONE ? "No label" : name));
  setTitle(named.join(" or ") || "All shapes");
  const { total, entries } = await fetchRange("shapes", { where: conditions(at) }, signal, from, to);
  shapes = [...shapes.slice(0, from), ...entries];
  $("grid").replaceChildren(...cardsOf(shapes, store));
  $("status").textContent = count(total, "shape");
  if (!total) notifyOfNoShapes();
  return to < total;
}

export async function showFailures(at, store, signal, from, to) {
  setTitle("Failed files");
  const { total, entries } = await fetchRange("failures", { catalog: at.catalog }, signal, from, to);
  const row = ({ id, catalog, error }) => element("tr", {}, ...[id, catalog, error].map((text) => element("td", {}, text)));
  $("grid").replaceChildren();
  if (!from) $("failure-rows").replaceChildren();
  $("failure-rows").append(...entries.map(row));
  $("failures").hidden = !total;
  $("status").textContent = `${count(total, "file")} could not be read`;
  if (!total) notify("No failed files", "No file that was tried has failed.");
  return to < total;
}

export const notifyOfNoShapes = () => notify("No shapes here", "Nothing passes all of these filters.");
