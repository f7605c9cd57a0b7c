// Addresses within the console. They live in the fragment, so every view can be
// bookmarked, and the server needs no routes for them.

import { withQuery } from "./api.js";

export function currentRoute() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id] = path.split("/");
  return { section, id, query: Object.fromEntries(new URLSearchParams(search)) };
}

export const cardsAddress = (query) => withQuery("#/cards", query);
export const cardAddress = (id) => `#/cards/${id}`;
