// A control for each field: its values with their counts, or a range.

import { filtersOf } from "./address.js";
import { $, ask, element } from "./common.js";

export const NONE = '""'; // in the address, for "has no value"
const OR = "\x1f"; // between the values of one filter
const FIRST = ["catalog", "label", "format"]; // the others wait behind "More filters"
const TITLES = { size_mm: "Length, mm", width_mm: "Width, mm", thickness_mm: "Thickness, mm", volume_mm3: "Volume, mm³" };
const MOST_VALUES = 1000;
const FEW = 12; // an attribute with more values, all of them numbers or dates, gets a range
const controls = new Map();

const keyOf = (field) => (field === "catalog" || field === "label" ? field : `is.${field}`);

export const valuesOf = (chosen) => chosen?.split(OR).filter(Boolean) ?? [];

export const conditions = (at, but) =>
  Object.entries(filtersOf(at))
    .filter(([key]) => key !== but)
    .flatMap(([key, chosen]) => valuesOf(chosen).map((value) => `${key.replace(/^is\./, "")}=${value === NONE ? value : `"${value}"`}`));

export function showFilters(at, store, signal, refine) {
  const fields = at.failures ? ["catalog"] : store.fields.filter((field) => field !== "part");
  const set = Object.keys(filtersOf(at));
  const further = set.filter((key) => !FIRST.map(keyOf).includes(key)).length;
  for (const [field, control] of controls) if (!fields.includes(field)) control.hidden = true;
  for (const field of fields) if (!controls.has(field)) place(field);

  const show = (chosen) => chosen.forEach((field) => fill(field, at, store, signal, refine));
  const showFurther = (isOpen) => {
    $("further").hidden = !isOpen;
    $("more-filters").ariaExpanded = isOpen;
    if (isOpen) show(fields.filter((field) => !FIRST.includes(field)));
  };
  show(fields.filter((field) => FIRST.includes(field)));
  showFurther(!at.failures && !$("further").hidden);
  $("more-filters").hidden = Boolean(at.failures);
  $("further-count").textContent = further ? `(${further})` : "";
  $("more-filters").onclick = () => showFurther($("further").hidden);
  $("no-filters").hidden = !set.length;
  $("no-filters").onclick = () => refine(Object.fromEntries(set.map((key) => [key, undefined])));
}

// Controls stay from one list to the next, so that they keep the keyboard's focus.
function place(field) {
  const control = element("div", { className: "field", hidden: true });
  controls.set(field, control);
  $(FIRST.includes(field) ? "first" : "further").append(control);
}

async function fill(field, at, store, signal, refine) {
  const [key, control] = [keyOf(field), controls.get(field)];
  const title = TITLES[field] ?? field[0].toUpperCase() + field.slice(1);
  const choose = (value) => refine({ [key]: value });
  let counts = field === "catalog" ? Object.fromEntries(store.catalogs.map(({ name }) => [name, 0])) : {};
  if (!store.measures.includes(field) && !at.failures) {
    const values = { field, where: conditions(at, key), limit: MOST_VALUES };
    // If a filter is refused, the list says why.
    counts = { ...counts, ...(await ask("counts", values, { signal }).catch(() => ({}))).counts };
    if (signal.aborted) return;
  }
  const values = Object.keys(counts).filter(Boolean);
  const isNumeric = !FIRST.includes(field) && values.length > FEW && values.every((value) => /^-?[\d.][\d.,:T -]*$/.test(value));
  const isRange = store.measures.includes(field) || isNumeric || Boolean(control.querySelector("input"));
  control.hidden = !(isRange || values.length || at[key]);
  if (isRange) fillRange(control, title, at[key], choose);
  else fillChoices(control, title, valuesOf(at[key]), choose, at.failures ? null : counts, values);
}

// A list for each chosen value, and a last one that adds another. Failed files take one catalog.
function fillChoices(control, title, chosen, choose, counts, values) {
  if (!control.firstChild) control.append(element("span", {}, title), element("div", { className: "choices" }));
  const names = [...new Set([...values, ...chosen])].filter((name) => name !== NONE);
  names.sort(new Intl.Collator("en", { numeric: true }).compare);
  if (counts?.[""] || chosen.includes(NONE)) names.push(NONE);
  const option = (name) => {
    const [shown, n = 0] = name === NONE ? ["None", counts?.[""]] : [name, counts?.[name]];
    return new Option(counts ? `${shown} (${n.toLocaleString("en")})` : shown, name);
  };
  const slots = !chosen.length || (counts && names.length > chosen.length) ? [...chosen, ""] : chosen;
  const lists = control.lastChild;
  while (lists.children.length > slots.length) lists.lastChild.remove();
  slots.forEach((own, at) => {
    const select = lists.children[at] ?? lists.appendChild(element("select", { ariaLabel: title + ", or".repeat(at > 0) }));
    const adds = at > 0 && !own;
    const free = names.filter((name) => name === own || !chosen.includes(name));
    select.replaceChildren(new Option(adds ? "or" : chosen.length > 1 ? "Remove" : "All", ""), ...free.map(option));
    select.classList.toggle("adds", adds);
    select.value = own;
    select.onchange = () => choose(slots.with(at, select.value).filter(Boolean).join(OR));
  });
}

function fillRange(control, title, chosen = "", choose) {
  if (!control.querySelector("input")) {
    const input = (end) => element("input", { placeholder: end, ariaLabel: `${title}, ${end}`, autocomplete: "off" });
    control.replaceChildren(element("span", {}, title), element("div", { className: "row" }, input("from"), input("to")));
  }
  const ends = [...control.querySelectorAll("input")];
  const [low, high = low] = chosen.split("..");
  ends.forEach((end, at) => end !== document.activeElement && (end.value = [low, high][at]));
  control.onchange = () => {
    const typed = ends.map((end) => end.value.trim().replace(/^(\d+),(\d\d?)$/, "$1.$2").replace(/,(?=\d{3}\b)/g, ""));
    choose(typed.some(Boolean) ? typed.join("..") : "");
  };
}
