// The query beside a result, with what each has that the other lacks in colour.

import { stored } from "./address.js";
import { $, ask, element } from "./common.js";
import { fileName, number, sizeOf, verdictOf } from "./words.js";

const MEANINGS = {
  same: "the two are interchangeable",
  mirrored: "the mirror image of the query",
  rescaled: "the query at another size",
  simplified: "one is a coarser mesh of the other",
  null: "it cannot stand in for the query",
};

export async function showDifferences(at, shape, signal) {
  const like = at.like && (at.of ? `${at.of}:` : "") + at.like + (at.part ? `#${at.part}` : "");
  const show = (...parts) => $("differences").replaceChildren(...parts);
  show(element("p", { className: "wait" }, "Laying one on the other…"));
  try {
    const found = await ask("compare", { ...stored(shape), upload: at.upload, like }, { signal });
    show(
      element(
        "p",
        {},
        element("strong", { className: `verdict ${found.match ?? "different"}` }, verdictOf(found)),
        ` ${MEANINGS[found.match]}${found.note ? ` (${found.note})` : ""}.`,
        ` Largest deviation ${number(found.deviation_mm, 3)} mm.`,
      ),
      element("div", { className: "sides" }, side("a", "Query", found.a), side("b", "Stored", found.b)),
      ...found.pictures.map(picture),
      element("small", {}, found.legend),
    );
  } catch (error) {
    if (!signal.aborted) show(element("p", { className: "problem" }, error.message));
  }
}

const side = (className, role, shape) =>
  element(
    "div",
    { className },
    element("strong", {}, `${role}: ${fileName(shape.name)}`),
    element("small", {}, sizeOf(shape)),
    element("small", {}, shape.volume_mm3 && `${number(shape.volume_mm3)} mm³`),
  );

function picture(base64, at) {
  const src = URL.createObjectURL(new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt())]));
  const alt = at ? "The two from the opposite corner" : "The two from where they differ most";
  return element("img", { src, alt, onload: () => URL.revokeObjectURL(src) });
}
