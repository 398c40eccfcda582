// What surrounds every list: its title, its notices and "Show more".

import { $, element } from "./common.js";

export function clear() {
  const parts = ["notice", "sign-in", "failures", "manual", "more", "query-picture", "answer", "csv", "reading"];
  for (const id of parts) $(id).hidden = true;
  $("about-query").textContent = $("problem").textContent = "";
  $("grid").replaceChildren(...Array.from({ length: 12 }, () => element("li", { className: "wait" })));
}

export function setTitle(text, picture) {
  $("title").textContent = text;
  titleTab();
  $("query-picture").hidden = !picture;
  if (picture) $("query-picture").src = picture;
}

export function titleTab() {
  document.title = `${$($("viewer").open ? "viewer-name" : "title").textContent} · vnn`;
}

export function notify(title, text, { isError = false, choices = [] } = {}) {
  $("grid").replaceChildren();
  $("notice").hidden = false;
  $("notice").classList.toggle("error", isError);
  $("notice-title").textContent = title;
  $("notice-text").textContent = text;
  $("choices").replaceChildren(...choices.map(([name, onclick]) => element("button", { type: "button", onclick }, name)));
}
