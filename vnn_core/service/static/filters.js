// A control for each field: its values with their counts, or a range.

import { filtersOf } from "./address.js";
import { $, ask, element } from "./common.js";

export const NONE = '""'; // in the address, for "has no value"
const FIRST = ["catalog", "label", "format"]; // the others wait behind "More filters"
const TITLES = { size_mm: "Length, mm", width_mm: "Width, mm", thickness_mm: "Thickness, mm", volume_mm3: "Volume, mm³" };
const MOST_VALUES = 1000;
const FEW = 12; // an attribute with more values, all of them numbers or dates, gets a range
const controls = new Map();

const keyOf = (field) => (field === "catalog" || field === "label" ? field : `is.${field}`);

export const conditions = (at, but) =>
  Object.entries(filtersOf(at))
    .filter(([key]) => key !== but)
    .map(([key, value]) => `${key.replace(/^is\./, "")}=${value === NONE ? value : `"${value}"`}`);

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
  else fillChoices(control, title, at[key], choose, at.failures ? null : counts, values);
}

function fillChoices(control, title, chosen = "", choose, counts, values) {
  if (!control.firstChild) control.append(element("span", {}, title), element("select", { ariaLabel: title }));
  const option = (name, value, n = 0) => new Option(counts ? `${name} (${n.toLocaleString("en")})` : name, value);
  const names = [...new Set([...values, chosen])].filter((name) => name && name !== NONE);
  names.sort(new Intl.Collator("en", { numeric: true }).compare);
  const select = control.lastChild;
  select.replaceChildren(new Option("All", ""), ...names.map((name) => option(name, name, counts?.[name])));
  if (counts?.[""] || chosen === NONE) select.append(option("None", NONE, counts?.[""]));
  select.value = chosen;
  select.onchange = () => choose(select.value);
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
