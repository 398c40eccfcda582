// The address after "#" says what is shown, so that Back and bookmarks work.

import { $, Failure, ask, count, element, fileName, nameOf, queryString, request } from "./common.js";
import { openViewer } from "./viewer.js";

const PAGE_SIZE = 48;
const uploads = new Map(); // files cannot go in an address, so a key stands for each
let store;
let loading;

const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function go(to) {
  history.pushState(null, "", `#${queryString(to)}`);
  return render();
}

function search(query) {
  const { catalog, label } = place();
  return go({ ...query, catalog, label });
}

function searchByFile(file) {
  if (!file || $("ask").hidden) return;
  const suffix = file.name.toLowerCase().match(/\.[^.]*$/)?.[0];
  const isPhoto = store.photo_suffixes.includes(suffix);
  const upload = Date.now().toString(36);
  uploads.set(upload, { file, isPhoto, preview: isPhoto && URL.createObjectURL(file) });
  search({ upload });
}

async function render() {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const at = place();
  $("viewer").close();
  for (const id of ["notice", "sign-in", "failures", "more", "query-picture"]) $(id).hidden = true;
  $("failure-rows").replaceChildren();
  $("notes").textContent = "";
  $("grid").replaceChildren(...Array.from({ length: 12 }, () => element("li", { className: "wait" })));
  await guarded(signal, async () => {
    store = await ask("store", {}, { signal });
    showControls(at);
    if (at.failures) await showFailures(at, signal);
    else if (!store.release) notify("Nothing to search yet", "Add a catalog with “vnn run” or “vnn embed”.", true);
    else if (at.upload || at.words || at.like) await showResults(at, signal);
    else await showShapes(at, signal);
  });
}

// Runs one load, and shows its failure unless a newer load has taken over.
async function guarded(signal, load) {
  $("grid").ariaBusy = "true";
  try {
    await load();
  } catch (error) {
    if (signal.aborted) return;
    $("status").textContent = "";
    if (error.status === 401) askForToken();
    else if (error.status >= 400 && error.status < 500) notify("That search did not work", error.message, false, true);
    else notify("Something went wrong", error.message, true, true);
  }
  $("grid").ariaBusy = "false";
}

function showControls(at) {
  const searching = Boolean(at.upload || at.words || at.like);
  const formats = store.mesh_suffixes.map((suffix) => suffix.slice(1).toUpperCase());
  $("ask").hidden = !store.release || Boolean(at.failures);
  $("bar").hidden = !store.release && !at.failures;
  $("search").hidden = !store.can_search_text;
  $("words").value = at.words ?? "";
  $("choose-text").textContent = `Drop or choose a 3D file${store.can_search_photos ? " or a photo" : ""}`;
  $("formats").textContent = formats.join(", ");
  $("clear").hidden = !searching;
  $("clear").href = `#${queryString({ catalog: at.catalog, label: at.label })}`;
  $("shapes-link").ariaCurrent = at.failures ? null : "page";
  $("failures-link").ariaCurrent = at.failures ? "page" : null;
  $("failure-count").hidden = !store.failures;
  $("failure-count").textContent = store.failures.toLocaleString("en");
  $("release").textContent = store.release ? `Release ${store.release} · model ${store.model}` : "";
  $("status").textContent = searching ? "Searching…" : "Loading…";

  const labels = new Set(
    store.catalogs
      .filter(({ name }) => !at.catalog || name === at.catalog)
      .flatMap((catalog) => Object.keys(catalog.labels)),
  );
  fillChoices($("catalog"), store.catalogs.map(({ name }) => name), at.catalog);
  fillChoices($("label"), [...labels].sort(), at.label);
  $("label-field").hidden = Boolean(at.failures) || !(labels.size || at.label);
  $("up-field").hidden = uploads.get(at.upload)?.isPhoto !== false;
  $("up").value = at.up ?? "";
}

function fillChoices(select, names, chosen = "") {
  const choices = [...new Set(["", ...names, chosen])];
  select.replaceChildren(...choices.map((name) => new Option(name || "All", name)));
  select.value = chosen;
}

function showResults(at, signal) {
  const values = { k: PAGE_SIZE, catalog: at.catalog, label: at.label };
  const find = at.upload ? findLikeUpload : at.words ? findByWords : findLikeShape;
  return find(at, values, signal).then(({ results, notes }) => {
    $("grid").replaceChildren(...results.map(card));
    $("status").textContent = `${count(results.length, "result")}, best first.`;
    $("notes").textContent = notes.join(" ");
    if (results.length) return;
    if (at.words) notify("Nothing matches", "No name, folder, label or attribute has these words.");
    else notifyOfNoShapes();
  });
}

async function findLikeUpload(at, values, signal) {
  const { file, isPhoto, preview } = uploads.get(at.upload) ?? {};
  setTitle(file ? `Like ${file.name}` : "Like a file", preview);
  if (!file) throw new Failure(404, "the page was reloaded, so choose the file again");
  if (file.size > store.max_upload_bytes) {
    throw new Failure(413, `too large: over the upload limit of ${count(store.max_upload_bytes, "byte")}`);
  }
  const options = { method: "POST", body: file, signal };
  if (isPhoto) return ask("search/photo", values, options);
  return ask("search/mesh", { ...values, name: file.name, up: at.up }, options);
}

function findByWords(at, values, signal) {
  setTitle(`“${at.words}”`);
  return ask("search/text", { ...values, words: at.words }, { signal });
}

async function findLikeShape(at, values, signal) {
  const shape = { id: at.like, id_catalog: at.of, part: at.part };
  setTitle(`Like ${at.part ?? fileName(at.like)}`);
  const [details, results] = await Promise.all([
    ask("shape", shape, { signal }),
    ask("search/shape", { ...values, ...shape }, { signal }),
  ]);
  setTitle(`Like ${nameOf(details)}`, details.thumbnail);
  return results;
}

async function showShapes(at, signal, offset = 0) {
  setTitle(at.label ?? at.catalog ?? "All shapes");
  const values = { catalog: at.catalog, label: at.label, offset, limit: PAGE_SIZE };
  const { total, shapes } = await ask("shapes", values, { signal });
  const cards = shapes.map(card);
  if (!offset) $("grid").replaceChildren();
  $("grid").append(...cards);
  if (offset) cards[0]?.firstChild.focus();
  $("status").textContent = count(total, "shape");
  offerMore(offset + shapes.length, total, signal, (next) => showShapes(at, signal, next));
  if (!total) notifyOfNoShapes();
}

async function showFailures(at, signal, offset = 0) {
  setTitle("Failed files");
  const { total, failures } = await ask("failures", { catalog: at.catalog, offset }, { signal });
  const row = ({ id, catalog, error }) =>
    element("tr", {}, ...[id, catalog, error].map((text) => element("td", {}, text)));
  $("grid").replaceChildren();
  $("failure-rows").append(...failures.map(row));
  $("failures").hidden = !total;
  $("status").textContent = `${count(total, "file")} could not be read`;
  offerMore(offset + failures.length, total, signal, (next) => showFailures(at, signal, next));
  if (!total) notify("No failed files", "Every file could be read.");
}

function offerMore(next, total, signal, load) {
  $("more").hidden = next >= total;
  $("more").onclick = () => {
    $("more").hidden = true;
    guarded(signal, () => load(next));
  };
}

function card(shape) {
  const about = [
    shape.match,
    shape.part && `${shape.count} in ${shape.name}`,
    shape.files?.length > 1 && count(shape.files.length, "file"),
    shape.label,
    store.catalogs.length > 1 && shape.catalog,
  ].filter(Boolean);
  const similar = async () => {
    await search({ like: shape.id, of: shape.catalog, part: shape.part });
    $("title").focus();
    scrollTo(0, 0);
  };
  const button = element(
    "button",
    { type: "button", className: "card", title: shape.id, onclick: () => openViewer(shape, similar) },
    element("span", { className: "tile" }, element("img", { src: shape.thumbnail, alt: "", loading: "lazy" })),
    element("span", { className: "name" }, nameOf(shape)),
    element("span", { className: "label" }, about.join(" · ")),
    element("span", { className: "score" }, shape.score?.toFixed(3) ?? ""),
  );
  return element("li", {}, button);
}

function setTitle(text, picture) {
  $("title").textContent = text;
  $("query-picture").hidden = !picture;
  if (picture) $("query-picture").src = picture;
}

function notify(title, text, canRetry = false, isError = false) {
  $("grid").replaceChildren();
  $("notice").hidden = false;
  $("notice").classList.toggle("error", isError);
  $("notice-title").textContent = title;
  $("notice-text").textContent = text;
  $("retry").hidden = !canRetry;
}

const notifyOfNoShapes = () => notify("No shapes here", "Nothing has both this catalog and this label.");

function askForToken() {
  $("grid").replaceChildren();
  $("ask").hidden = $("bar").hidden = true;
  $("sign-in").hidden = false;
  $("token").focus();
}

$("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  try {
    const headers = { Authorization: `Bearer ${$("token").value.trim()}` };
    await request("session", {}, { method: "POST", headers });
    $("token").value = $("sign-in-problem").textContent = "";
    render();
  } catch (error) {
    $("sign-in-problem").textContent = error.message;
  }
};
$("search").onsubmit = (event) => {
  event.preventDefault();
  search({ words: $("words").value.trim() });
};
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  searchByFile($("file").files[0]);
  $("file").value = "";
};
for (const id of ["catalog", "label", "up"]) {
  $(id).onchange = () => go({ ...place(), [id]: $(id).value });
}
$("retry").onclick = render;
$("query-picture").onerror = () => ($("query-picture").hidden = true); // such as HEIC

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("drop").hidden = $("ask").hidden;
};
$("drop").ondragleave = () => ($("drop").hidden = true);
document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("drop").hidden = true;
  searchByFile(event.dataTransfer.files[0]);
};
document.onpaste = (event) => searchByFile(event.clipboardData.files[0]);
window.onhashchange = render;
render();
