// Talking to the server, and making elements. Whatever the server says is only ever set as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const fileName = (id) => id.split("/").at(-1) || id;

export const nameOf = (shape) => shape.part ?? shape.name;

export const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

export const queryString = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();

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
