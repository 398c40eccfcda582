// Talking to the server, and making elements. Whatever the server says is only ever set as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const queryString = (values) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) => [value].flat().filter(Boolean).map((one) => [name, one])),
  ).toString();

export class Failure extends Error {
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }
}

export async function request(path, values = {}, options = {}) {
  let reply;
  try {
    reply = await fetch(`/api/${path}?${queryString(values)}`, options);
  } catch {
    throw new Failure(0, "the server cannot be reached");
  }
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Failure(reply.status, problem.detail ?? `the server answered ${reply.status}`);
}

export const ask = async (...what) => (await request(...what)).json();

// Saves what the server sends. If it refuses, `problem` shows the cause.
export async function download(button, problem, path, values) {
  button.ariaBusy = "true";
  try {
    const reply = await request(path, values);
    const name = decodeURIComponent(reply.headers.get("Content-Disposition").split("UTF-8''")[1]);
    const href = URL.createObjectURL(await reply.blob());
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    problem.textContent = error.message;
  }
  button.ariaBusy = null;
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.onpointerdown = (event) => event.target === dialog && dialog.close();
}
