// Files that are dropped, chosen or pasted. A folder is opened only when it is searched.

import { $ } from "./common.js";
import { searchByFiles } from "./uploads.js";

function take(sources) {
  if (sources.length && !$("ask").hidden) searchByFiles(sources);
}

function sourcesOf({ items }) {
  const files = [...items].filter(({ kind }) => kind === "file");
  return files.map((item) => (item.webkitGetAsEntry()?.isDirectory ? item.webkitGetAsEntry() : item.getAsFile()));
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  take([...$("file").files]);
  $("file").value = "";
};
document.ondragenter = document.ondragover = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("drop").hidden = $("ask").hidden;
};
$("drop").ondragleave = () => ($("drop").hidden = true);
document.ondrop = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("drop").hidden = true;
  take(sourcesOf(event.dataTransfer));
};
document.onpaste = (event) => take(sourcesOf(event.clipboardData));
