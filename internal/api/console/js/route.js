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
export const rotaAddress = (name, query) => withQuery(name ? `#/rotas/${name}` : "#/rotas", query);

// goTo follows an address, or loads the page again if it is the open one.
export function goTo(live, address) {
  if (address === location.hash) live.refresh();
  else location.hash = address;
}
