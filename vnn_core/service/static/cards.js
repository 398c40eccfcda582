// A shape in the grid.

import { open } from "./address.js";
import { $, element } from "./common.js";
import { briefSize, count, nameOf, sizeOf, tellApart, verdictOf } from "./words.js";

const isSame = (one, other) => one.id === other.id && one.catalog === other.catalog && one.part == other.part;

// A browser breaks a line at a space or a hyphen. This adds underscores, capitals and the extension.
const breakable = (name) => name.split(/(?<=_)|(?<=\p{Ll})(?=\p{Lu})|(?=\.\p{L})/u).flatMap((word) => [element("wbr"), word]);

export const cardOf = (shape) => [...$("grid").querySelectorAll(".card")].find((card) => isSame(card.shape, shape));

// `query` is the shape that they were found by, if any.
export function cardsOf(shapes, store, query) {
  const folders = tellApart(shapes);
  return shapes.map((shape) => {
    const isQuery = query && isSame(query, shape);
    const about = [
      folders.get(shape),
      !shape.id.endsWith(shape.name) && shape.id,
      shape.part && `${shape.count} in ${shape.name}`,
      shape.files?.length > 1 && count(shape.files.length, "file"),
      shape.label,
      store.catalogs.length > 1 && shape.catalog,
    ];
    const badge = isQuery ? "The query" : shape.match && verdictOf(shape);
    const card = element(
      "button",
      { type: "button", className: "card", title: shape.id, shape, onclick: () => open(shape) },
      element("span", { className: "tile" }, element("img", { src: shape.thumbnail, alt: "", loading: "lazy" })),
      badge && element("span", { className: `verdict ${isQuery ? "" : shape.match}` }, badge),
      element("span", { className: "name" }, ...breakable(nameOf(shape))),
      element("span", { className: "size", title: sizeOf(shape) ?? "" }, briefSize(shape)),
      element("span", { className: "label" }, [...new Set(about.filter(Boolean))].join(" · ")),
      element("span", { className: "score" }, shape.score?.toFixed(3)),
    );
    const compare = { type: "button", className: "compare", ariaLabel: `Compare with ${nameOf(shape)}`, onclick: () => open(shape, 1) };
    return element("li", {}, card, query?.size_mm && shape.size_mm && !isQuery && element("button", compare, "Compare"));
  });
}

export const shapeLink = (shape, ...children) =>
  element("button", { type: "button", className: "link", title: shape.id, onclick: () => open(shape) }, ...children);
