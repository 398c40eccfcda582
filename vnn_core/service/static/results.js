// A search: its query, its results, and what there is to say of them.

import { stored } from "./address.js";
import { cardsOf, shapeLink } from "./cards.js";
import { $, ask, download, element } from "./common.js";
import { conditions } from "./filters.js";
import { notify, setTitle } from "./frame.js";
import { MOST_AT_ONCE, notifyOfNoShapes } from "./lists.js";
import { withUpload } from "./uploads.js";
import { count, fileName, sizeOf } from "./words.js";

export async function showResults(at, store, signal, from, to) {
  const k = Math.min(to, MOST_AT_ONCE);
  const find = async (path, own, query) => {
    const values = { ...own, k, words: at.words, where: conditions(at) };
    if (query) showQuery(query, at.words);
    const answer = await ask(path, values, { signal });
    $("csv").onclick = () => download($("csv"), $("problem"), path, { ...values, csv: true });
    show(answer, store, query, at);
    return answer.results.length === k && k < MOST_AT_ONCE;
  };
  if (at.upload || at.send) return withUpload(at, store, signal, (kept) => find("search/upload", { upload: kept.id }, kept));
  if (at.like) {
    const shape = stored({ id: at.like, catalog: at.of, part: at.part });
    if (!from) setTitle(`Like ${at.part ?? fileName(at.like)}`);
    return find("search/shape", shape, await ask("shape", shape, { signal }));
  }
  setTitle(`“${at.words}”`);
  return find("search/text");
}

function showQuery(query, words) {
  setTitle(`Like ${query.part ?? fileName(query.name)}${words ? `, “${words}”` : ""}`, query.thumbnail);
  const until = query.expires && new Date(query.expires).toLocaleString("en", { weekday: "long", hour: "numeric", minute: "2-digit" });
  const facts = [sizeOf(query), until && `This address works until ${until}. The file itself is not kept.`];
  $("about-query").textContent = facts.filter(Boolean).join(" · ");
}

function show(answer, store, query, at) {
  const { results } = answer;
  $("grid").replaceChildren(...cardsOf(results, store, query));
  $("status").textContent = `${count(results.length, "result")}, best first.`;
  $("csv").hidden = !results.length;
  if (results.length) return showAnswer(answer);
  if (query) return notifyOfNoShapes();
  const where = conditions(at).length ? "Within these filters, no" : "No";
  notify("Nothing matches", `${where} name, folder, label or attribute has these words.`);
}

function showAnswer({ good_match, notes, used_in, parts }) {
  const matches = $("grid").querySelectorAll(".verdict.same").length;
  const sentences = [matches && `${count(matches, "stored model")} ${matches === 1 ? "is" : "are"} the same.`, ...notes];
  $("notes").textContent = sentences.filter(Boolean).join(" ");
  $("answer").className = matches ? "found" : good_match === false ? "none" : "";
  const use = ({ id, catalog, count }) => [shapeLink({ id, catalog }, fileName(id)), ` × ${count}`];
  const part = ({ part, count, alone }) => [
    `${part} × ${count}`,
    ...alone.flatMap((file, at) => [at ? ", " : ", also as ", shapeLink(file, fileName(file.id))]),
  ];
  $("relations").replaceChildren(
    ...[
      listing(`Used in ${count(used_in.length, "file")}`, used_in.map(use)),
      listing(`Has ${count(parts.length, "part")}`, parts.map(part)),
    ].filter(Boolean),
  );
  $("answer").hidden = !$("answer").textContent.trim();
}

const listing = (title, rows) =>
  rows.length &&
  element(
    "details",
    { open: rows.length < 4 },
    element("summary", {}, title),
    element("ul", {}, ...rows.map((row) => element("li", {}, ...row))),
  );
