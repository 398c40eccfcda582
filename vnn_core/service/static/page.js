// Draws what the address says, and answers the search box.

import { amend, filtersOf, go, link, listOf, place, restoreScroll, search } from "./address.js";
import { $, ask, request } from "./common.js";
import { showFilters } from "./filters.js";
import { clear, notify, setTitle, titleTab } from "./frame.js";
import { PAGE_SIZE, showFailures, showShapes } from "./lists.js";
import { showManual } from "./manual.js";
import { showResults } from "./results.js";
import "./sketch.js";
import "./choosing.js";
import { hideViewer, showViewer } from "./viewer.js";

let drawn; // the address of the list that is shown
let loading;

const hasExample = (at) => Boolean(at.upload || at.send || at.like);
const isSearch = (at) => hasExample(at) || Boolean(at.words);

async function render() {
  if (link(listOf(place())) !== drawn) {
    const hadFocus = $("viewer").open || $("grid").contains(document.activeElement);
    hideViewer();
    if (!(await showList())) return;
    if (hadFocus) $("title").focus({ preventScroll: true });
  }
  if ($("sign-in").hidden) showViewer(place());
  titleTab();
}

async function showList() {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const at = place();
  drawn = null;
  clear();
  const worked = await guarded(signal, async () => {
    const store = at.api ? {} : await ask("store", {}, { signal });
    showControls(at, store, signal);
    await load(at, store, signal);
  });
  if (signal.aborted) return false;
  drawn = worked ? link(listOf(place())) : null;
  restoreScroll();
  return true;
}

// Shows the list up to the length that the address gives. `from` of its entries are there already.
async function load(at, store, signal, from = 0) {
  const to = Math.max(parseInt(at.n) || 0, PAGE_SIZE);
  if (at.api) return showManual(signal);
  if (!at.failures && !store.release) {
    setTitle("Nothing to search yet");
    return notify("Nothing to search yet", "Add a catalog with “vnn run” or “vnn embed”.", { choices: [RETRY] });
  }
  const show = at.failures ? showFailures : isSearch(at) ? showResults : showShapes;
  $("more").hidden = !(await show(at, store, signal, from, to));
  $("more").onclick = () => {
    $("more").hidden = true;
    guarded(signal, () => loadMore(store, signal, to));
  };
}

async function loadMore(store, signal, shown) {
  amend({ n: shown + PAGE_SIZE });
  await load(place(), store, signal, shown);
  const now = await ask("store", {}, { signal });
  if (now.release !== store.release || now.failures !== store.failures) {
    showStore(place(), now, signal);
    await load(place(), now, signal);
    $("status").append(" · refreshed, as the catalogs have changed");
  }
  document.querySelectorAll("#grid .card")[shown]?.focus();
}

// Runs one load, and shows its failure unless a newer load has taken over.
async function guarded(signal, load) {
  $("grid").ariaBusy = "true";
  try {
    await load();
    return true;
  } catch (error) {
    if (signal.aborted) return false;
    $("status").textContent = "";
    if (error.status === 401) askForToken();
    else if (error.status >= 400 && error.status < 500) notify("That search did not work", error.message, { isError: true });
    else notify("Something went wrong", error.message, { isError: true, choices: [RETRY] });
    return false;
  } finally {
    if (!signal.aborted) $("grid").ariaBusy = "false";
  }
}

const RETRY = ["Try again", () => ((drawn = null), render())];

function showControls(at, store, signal) {
  const page = at.api ? "api" : at.failures ? "failures" : "shapes";
  for (const name of ["shapes", "failures", "api"]) $(`${name}-link`).ariaCurrent = name === page ? "page" : null;
  $("ask").hidden = !store.release || page !== "shapes";
  $("bar").hidden = !store.release && page === "shapes";
  $("refine").hidden = page === "api" || $("bar").hidden;
  $("add-words").hidden = !hasExample(at);
  if (!history.state?.typing) $("words").value = (!hasExample(at) && at.words) || "";
  $("more-words").value = at.words ?? "";
  $("clear").hidden = !isSearch(at);
  $("clear").href = link(filtersOf(at));
  $("status").textContent = isSearch(at) ? "Searching…" : "Loading…";
  if (page !== "api") showStore(at, store, signal);
}

function showStore(at, store, signal) {
  const canDescribe = store.catalogs.some(({ multimodal }) => multimodal);
  $("words").placeholder = canDescribe ? "Name or describe a shape" : "Name, number or attribute";
  $("more-words").placeholder = `Add words${canDescribe ? ": red, with wheels" : " of a name or attribute"}`;
  $("choose-text").textContent = `Drop or choose a 3D file${store.can_search_photos ? " or a photo" : ""}`;
  $("choose").title = store.mesh_suffixes.join(" ");
  $("draw").hidden = !store.can_search_photos;
  $("failure-count").hidden = !store.failures;
  $("failure-count").textContent = store.failures.toLocaleString("en");
  $("release").textContent = store.release ? `Release ${store.release} · model ${store.model}` : "";
  showFilters(at, store, signal, refine);
}

// The same query with other settings. Words that are typed, but not yet sent, go with it.
function refine(changes) {
  const at = place();
  const words = at.failures ? "" : $(hasExample(at) ? "more-words" : "words").value.trim();
  go({ ...listOf(at), words, ...changes }, { typing: hasExample(at) });
}

function askForToken() {
  setTitle("Sign in");
  $("grid").replaceChildren();
  $("ask").hidden = $("bar").hidden = $("refine").hidden = true;
  $("sign-in").hidden = false;
  $("token").focus();
}

function onSubmit(id, act) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    act();
  };
}

onSubmit("sign-in", async () => {
  try {
    const headers = { Authorization: `Bearer ${$("token").value.trim()}` };
    await request("session", {}, { method: "POST", headers });
    $("token").value = $("sign-in-problem").textContent = "";
    drawn = null;
    render();
  } catch (error) {
    $("sign-in-problem").textContent = error.message;
  }
});
onSubmit("search", () => {
  drawn = null; // the same words may find more by now
  search({ words: $("words").value.trim() });
});
onSubmit("add-words", () => refine({}));
for (const id of ["up", "unit"]) {
  $(id).onchange = () => refine({ [id]: $(id).value, send: place().upload, upload: undefined });
}
addEventListener("hashchange", render);
render();
