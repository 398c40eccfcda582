// The API's own description, laid out for people.

import { $, Failure, element } from "./common.js";
import { setTitle } from "./frame.js";
import { count } from "./words.js";

export async function showManual(signal) {
  setTitle("HTTP API");
  const reply = await fetch("/openapi.json", { signal }).catch(() => null);
  if (!reply?.ok) throw new Failure(0, "the server cannot be reached");
  const { paths } = await reply.json();
  const routes = Object.entries(paths).flatMap(([path, methods]) => Object.entries(methods).map((one) => route(path, ...one)));
  $("grid").replaceChildren();
  $("routes").replaceChildren(...routes);
  $("example").textContent = `curl --data-binary @part.stl '${location.origin}/api/search/mesh?name=part.stl&k=5'`;
  $("manual").hidden = false;
  $("status").textContent = count(routes.length, "route");
}

const withCode = (text = "") => text.split("`").map((piece, at) => (at % 2 ? element("code", {}, piece) : piece));

function route(path, method, { description, parameters = [], requestBody }) {
  const rows = [...parameters, ...(requestBody ? [{ name: "body", ...requestBody }] : [])].flatMap((one) => [
    element("dt", {}, element("code", {}, one.name)),
    element("dd", {}, ...withCode(one.description), one.required && " Required.", one.schema?.default && ` Default: ${one.schema.default}.`),
  ]);
  const summary = element("summary", {}, element("code", {}, `${method.toUpperCase()} ${path}`), element("span", {}, ...withCode(description)));
  return element("details", {}, summary, rows.length ? element("dl", {}, ...rows) : element("p", {}, "It takes no parameters."));
}
