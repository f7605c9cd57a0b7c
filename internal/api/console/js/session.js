// Who is signed in.

import { ApiError, get, useToken } from "./api.js";
import { device, tab } from "./storage.js";

// caller is the answer of /v1/whoami, or null.
export let caller = null;

// Each sign-out leaves a new mark on the device. A tab's token is good only with the
// mark that it was given under, so a tab that slept through a sign-out is out too.
const mark = () => device.get("signed-out") ?? "";

export const signedOutElsewhere = () => (tab.get("mark") ?? mark()) !== mark();

export const savedToken = () => tab.get("token") ?? device.get("token");

export const mayWatchCluster = () => caller.role !== "send";
export const mayChangeCards = () => caller.role !== "read";
export const isAdmin = () => caller.role === "admin";

// A node of the first release does not say its format.
export const hasFormat = (format) => (caller.format ?? 1) >= format;

// operator is the name that goes with orders, since many people may share a token.
export const operator = () => tab.get("operator") ?? device.get("operator") ?? "";

export function setOperator(name) {
  tab.set("operator", name.trim());
  if (device.get("token")) device.set("operator", name.trim());
}

export async function signIn(pasted, remember) {
  const token = pasted.trim();
  // fetch throws on such a header, which would read as a node that is down.
  if (/[^ -~]/.test(token)) throw new ApiError(401);
  useToken(token);
  caller = await get("whoami");
  tab.set("token", token);
  tab.set("mark", mark());
  if (remember) device.set("token", token);
}

// forget signs out this tab alone.
export function forget() {
  caller = null;
  useToken("");
  ["token", "mark", "operator"].forEach(tab.remove);
}

// dropToken is for one that no longer works. Another tab may have another.
export function dropToken() {
  forget();
  ["token", "operator"].forEach(device.remove);
}

export function signOut() {
  dropToken();
  device.set("signed-out", crypto.getRandomValues(new Uint32Array(2)).join("-"));
}
