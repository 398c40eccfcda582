// Sending a file once. The server keeps what a search needs, and the address names that.

import { amend, go, place, search } from "./address.js";
import { $, Failure, ask } from "./common.js";
import { notify, setTitle } from "./frame.js";
import { count, fileName } from "./words.js";

const LITTER = /^(\.|__MACOSX$)/;
const held = new Map(); // what this tab was given, by a key of its own and by the server's

function hold(given) {
  const key = Math.random().toString(36).slice(2);
  held.set(key, given);
  return key;
}

export const searchByFiles = (sources) => search({ send: hold({ sources }) });

// `use(kept)`. An upload that the server has lost is sent again, if this tab still has it.
export async function withUpload(at, store, signal, use) {
  const given = held.get(at.send ?? at.upload);
  const shown = (kept) => {
    $("reading").hidden = !given || kept.kind !== "mesh";
    $("unit").parentElement.hidden = !kept.size_assumed && !at.unit;
    for (const id of ["up", "unit"]) $(id).value = at[id] ?? "";
    return use(kept);
  };
  if (at.upload) {
    if ($("query-picture").hidden) setTitle("Like a file");
    try {
      return await shown(await ask(`uploads/${encodeURIComponent(at.upload)}`, {}, { signal }));
    } catch (error) {
      if (error.status !== 404 || !given) throw error;
    }
  }
  setTitle(`Like ${fileName(given?.model ?? given?.sources[0].name ?? "a file")}`);
  if (!given) throw new Failure(404, "the page was left before the file was sent: choose it again");
  const kept = await send(given, at, store, signal);
  if (!kept) return false;
  held.set(kept.id, given);
  amend({ send: undefined, upload: kept.id });
  return shown(kept);
}

async function send(given, at, store, signal) {
  const files = await filesOf(given.sources, store.max_upload_files);
  const paths = candidates([...files.keys()], store, given.sources);
  const name = given.model ?? paths[0];
  if (!given.model && paths.length > 1) {
    const choose = (model) => [model, () => go({ ...place(), send: hold({ ...given, model }) })];
    $("status").textContent = "";
    return notify("Which one is the query?", `There are ${paths.length} files that can be searched by.`, { choices: paths.map(choose) });
  }
  setTitle(`Like ${fileName(name)}`);
  const sent = [name, ...(isOneOf(store.photo_suffixes, name) ? [] : [...files.keys()].filter((path) => path !== name))];
  if (sent.reduce((sum, path) => sum + files.get(path).size, 0) > store.max_upload_bytes) {
    throw new Failure(413, `too large: over the upload limit of ${count(store.max_upload_bytes, "byte")}`);
  }
  const form = new FormData();
  for (const path of sent) form.append("file", await readable(files.get(path)), path);
  const body = sent.length > 1 ? form : files.get(name);
  return ask("uploads", { name, up: at.up, unit: at.unit }, { method: "POST", body, signal });
}

const isOneOf = (suffixes, path) => suffixes.includes(path.toLowerCase().replace(/\.gz$/, "").match(/\.[^./]*$/)?.[0]);

// Pictures beside a model are its textures. The server names the fault of any other single file.
function candidates(paths, store, sources) {
  const [models, photos] = [store.mesh_suffixes, store.photo_suffixes].map((suffixes) => paths.filter((path) => isOneOf(suffixes, path)));
  if (models.length || photos.length) return (models.length ? models : photos).sort();
  const isFolder = sources.some((source) => source.isDirectory);
  if (paths.length === 1 && !isFolder) return paths;
  throw new Failure(422, `${isFolder ? "this folder holds" : "these files hold"} no model and no photo`);
}

async function filesOf(sources, most) {
  const files = new Map();
  const waiting = sources.map((source) => [source.name, source]);
  for (const [path, source] of waiting) {
    if (source.isDirectory) {
      const reader = source.createReader();
      for (let some; (some = await promised((...ends) => reader.readEntries(...ends), path)).length; ) {
        waiting.push(...some.filter(({ name }) => !LITTER.test(name)).map((entry) => [`${path}/${entry.name}`, entry]));
      }
    } else files.set(path, source.isFile ? await promised((...ends) => source.file(...ends), path) : source);
    if (files.size > most) throw new Failure(413, `over ${most} files: drop one model with its side files, or a folder that holds only those`);
  }
  return files;
}

const unreadable = (name) => new Failure(410, `${name} is a folder, or has been changed or moved since it was chosen: choose the file again`);

const promised = (start, name) => new Promise((resolve, reject) => start(resolve, () => reject(unreadable(name))));

// A browser that cannot read a file reports it as a fault of the network, so it is tried first.
async function readable(file) {
  await (file.size ? file.slice(0, 1) : file).arrayBuffer().catch(() => Promise.reject(unreadable(file.name)));
  return file;
}
