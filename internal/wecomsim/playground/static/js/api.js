// The endpoints of playground.go.

import { english } from "./language.js";

// Longer than the server's own limit on an action.
const TIMEOUT_MS = 35_000;

export function readState() {
  return call(`state?english=${english}`, {});
}

export function act(name, request = {}) {
  return call(name, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ ...request, english }) });
}

async function call(name, options) {
  const response = await fetch(`api/${name}`, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}
