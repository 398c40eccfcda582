// How names, numbers and verdicts are written.

export const fileName = (id) => id.split("/").at(-1) || id;

export const nameOf = (shape) => shape.part ?? shape.name;

export const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

export const number = (value, digits = 4) =>
  value.toLocaleString("en", value < 10 ** digits ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 });

const length = (side, digits) => number(side, digits).replaceAll(",", "");

const sides = (lengths, digits) => lengths.map((side) => length(side, digits)).join(" × ");

export const sizeOf = (shape) => shape.size_mm && `${sides(shape.size_mm)} mm${shape.size_assumed ? " (unit assumed)" : ""}`;

// For a card. "?" marks a unit that is only assumed.
export function briefSize({ size_mm, size_assumed }) {
  if (!size_mm) return "";
  const [longest] = size_mm;
  const brief = (side) => length(side, side >= 1000 ? 4 : longest < 1 ? 2 : 3);
  const text = longest < 1e4 ? `${size_mm.map(brief).join(" × ")} mm` : `${sides(size_mm.map((side) => side / 1000), 3)} m`;
  return size_assumed ? `${text}?` : text;
}

export function verdictOf({ match, scale }) {
  const word = match ? match[0].toUpperCase() + match.slice(1) : "Different";
  return scale && Math.abs(scale - 1) > 5e-4 ? `${word} × ${number(scale)}` : word;
}

// For each shape whose name another has too, the last folder of its id that they do not all share.
export function tellApart(shapes) {
  const telling = new Map();
  for (const twins of Map.groupBy(shapes, nameOf).values()) {
    const folders = twins.map((shape) => shape.id.split("/").slice(0, -1));
    const shared = new Set(folders[0].filter((folder) => folders.every((own) => own.includes(folder))));
    twins.forEach((shape, at) => telling.set(shape, folders[at].findLast((folder) => !shared.has(folder))));
  }
  return telling;
}
