// The address after "#" says what is shown, so that Back, reloading and sharing it all work.

import { queryString } from "./common.js";

const SETTLED = 100; // milliseconds without scrolling
let settling;

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const link = (to) => `#${queryString(to)}`;

export function go(to, state = {}) {
  rememberScroll();
  history.pushState(state, "", link(to));
  dispatchEvent(new Event("hashchange"));
}

// Changes this entry of the history, and draws nothing.
export const amend = (changes) => history.replaceState(history.state, "", link({ ...place(), ...changes }));

export const isFilter = (key) => key === "catalog" || key === "label" || key.startsWith("is.");

export const filtersOf = (at) => Object.fromEntries(Object.entries(at).filter(([key]) => isFilter(key)));

export const search = (query) => go({ ...query, ...filtersOf(place()) });

// A stored shape: as the query, as the one that is open, and as the API names it.
export const like = ({ id, catalog, part }) => ({ like: id, of: catalog, part });
export const opened = ({ id, catalog, part }, compare) => ({ open: id, open_of: catalog, open_part: part, compare });
export const stored = ({ id, catalog, part }) => ({ id, id_catalog: catalog, part });

export const listOf = (at) => ({ ...at, ...opened({}), n: undefined });

export function open(shape, compare) {
  // `steps` lead back to the list. One who came by a shape's address has none.
  const steps = place().open ? history.state?.steps && history.state.steps + 1 : 1;
  go({ ...place(), ...opened(shape, compare) }, { steps, scroll: scrollY });
}

export function leaveShape() {
  if (history.state?.steps) return history.go(-history.state.steps);
  amend(opened({}));
  dispatchEvent(new Event("hashchange"));
}

export const restoreScroll = () => scrollTo(0, history.state?.scroll ?? 0);

function rememberScroll() {
  clearTimeout(settling);
  if (document.querySelector("#grid[aria-busy=true]")) return;
  history.replaceState({ ...history.state, scroll: scrollY }, "");
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(settling);
  settling = setTimeout(rememberScroll, SETTLED);
});
addEventListener("popstate", () => clearTimeout(settling));
