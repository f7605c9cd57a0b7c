// Requests to /v1. Addresses are relative, so a proxy may serve the console under any path.

import { say } from "./preferences.js";

const TIMEOUT_MS = 15_000;

let token = "";
let clockOffset = 0;

export function useToken(value) {
  token = value;
}

// now is the time by the server's clock, against which its timestamps make sense.
export const now = () => Date.now() + clockOffset;

// ApiError has the status of a refusal, or 0 if no answer came.
export class ApiError extends Error {
  constructor(status, { detail = "", errors: [first] = [] } = {}) {
    super(detail);
    this.status = status;
    // field is the part of the request's body that is at fault, if any, and problem says how.
    this.field = first?.location?.replace(/^(body|path)\./, "");
    this.problem = first?.message;
  }
}

// explain says what an error means for the reader.
export function explain(error) {
  switch (error.status) {
    case 0:
    case 502:
    case 504:
      return say("连不上这个节点。如果它已停机，请打开其他节点的控制台。", "This node does not answer. If it is down, open the console of another.");
    case 401:
      return say("令牌不正确，或已被撤销。", "The token is wrong, or has been withdrawn.");
    case 403:
      return say("这个令牌没有相应的权限。", "This token is not allowed to do that.");
    case 404:
      return say("没有找到：可能已被清理，或这个令牌无权查看。", "Not found: it may have been purged, or this token may not see it.");
    case 409:
      if (error.message.includes("raise-format")) {
        return say("集群还在使用旧的存储格式。所有节点升级后，请运行 dibs member raise-format。",
          "The cluster still uses an earlier stored format. Once every node is upgraded, run dibs member raise-format.");
      }
      return say("按目前的情况，这个操作不适用。", "As things now stand, this does not apply.");
    case 410:
      return say("集群已从备份恢复，请回到第一页。", "The cluster has been restored from a backup. Go back to the first page.");
    case 422:
      return say("填写的内容有误。", "Something that was filled in is wrong.");
    case 503:
      return say("集群暂时无法应答，可能正在选举。", "The cluster cannot answer just now. It may be electing a leader.");
    default:
      return say("请求没有成功。", "The request failed.");
  }
}

// withQuery leaves out the parameters that are empty.
export function withQuery(path, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return search ? `${path}?${search}` : path;
}

// open returns a successful response whose body is still to be read.
export async function open(path, { headers, ...options }) {
  const response = await fetch(`v1/${path}`, { ...options, headers: { ...headers, Authorization: `Bearer ${token}` } });
  // The header is cut to the second, so a smaller difference means nothing.
  const offset = Date.parse(response.headers.get("Date")) - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0;
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem);
}

// keepDigits saves a 64-bit id in a card's metadata from being rounded, where the browser can.
function keepDigits(key, value, context) {
  return context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;
}

const readJSON = async (response) => JSON.parse(await response.text(), keepDigits);

async function request(path, options, read = readJSON) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), TIMEOUT_MS);
  try {
    return await read(await open(path, { ...options, signal: abort.signal }));
  } catch (error) {
    throw error instanceof ApiError ? error : new ApiError(0);
  } finally {
    clearTimeout(timer);
  }
}

export const get = (path, query) => request(withQuery(path, query));

export const getBlob = (path, type) => request(path, { headers: { Accept: type } }, (response) => response.blob());

// change takes the caller's key, so that repeating an order whose answer was lost is safe.
export const change = (method, path, body, key) =>
  request(path, { method, body: JSON.stringify(body), headers: key && { "Idempotency-Key": key } });

// getPage fills a page. A filter that matches little gives short pages, so it
// asks a few times before leaving the rest to the reader.
export async function getPage(path, { limit, cursor, ...filters }) {
  const maxRequests = 25;
  const maxLimit = 1000;
  let page = { items: [], more: true, next_cursor: cursor };
  for (let n = 0; n < maxRequests && page.more && page.items.length < limit; n++) {
    const next = await get(path, { ...filters, cursor: page.next_cursor, limit: Math.min(limit - page.items.length, maxLimit) });
    page = { ...page, next_cursor: undefined, ...next, items: page.items.concat(next.items) };
  }
  return page;
}
