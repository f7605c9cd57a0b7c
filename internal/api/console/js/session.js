// Who is signed in.

import { ApiError, get, useToken } from "./api.js";
import { device, tab } from "./storage.js";

// caller is the answer of /v1/whoami, or null.
export let caller = null;

export const savedToken = () => tab.get("token") ?? device.get("token");

export const mayWatchCluster = () => caller.role !== "send";
export const maySteerCards = () => caller.role !== "read";
export const maySteerQueue = () => caller.role === "admin";

export async function signIn(pasted, remember) {
  const token = pasted.trim();
  // fetch throws on such a header, which would read as a node that is down.
  if (/[^ -~]/.test(token)) throw new ApiError(401);
  useToken(token);
  caller = await get("whoami");
  tab.set("token", token);
  if (remember) device.set("token", token);
}

export function signOut() {
  caller = null;
  useToken("");
  tab.remove("token");
  device.remove("token");
}
