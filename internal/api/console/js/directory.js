// Looks people and groups up. A token that may not search the directory, and an
// app that has none, find nothing, and go by ids.

import { get } from "./api.js";
import { caller, mayWatchCluster } from "./session.js";

const MAX_LOOKUPS = 40;

const PATHS = { user: "people", department: "departments", tag: "tags" };

// known holds the promise of each name that has been asked for.
const known = new Map();

// search returns { kind, id, name } for each that matches, with the record's other fields.
export async function search(app, kind, q, limit) {
  if (!mayWatchCluster() || !app) return [];
  try {
    const { items } = await get(`directory/${app}/${PATHS[kind]}`, { q, limit });
    return items.map((item) => ({ ...item, kind, id: item.user ?? item.id }));
  } catch (error) {
    if ([404, 409, 422].includes(error.status)) return [];
    throw error;
  }
}

export const sameID = (a, b) => String(a).toLowerCase() === String(b).toLowerCase();

// namesOf maps ids of one kind to names, as far as it finds them.
export async function namesOf(app, kind, ids) {
  const wanted = [...new Set(ids)].filter(Boolean).slice(0, MAX_LOOKUPS);
  const names = await Promise.all(wanted.map((id) => {
    const key = `${caller.name} ${app} ${kind} ${id}`;
    if (!known.has(key)) {
      known.set(key, search(app, kind, id, 200).then((found) => found.find((item) => sameID(item.id, id))?.name, () => void known.delete(key)));
    }
    return known.get(key);
  }));
  return new Map(wanted.map((id, i) => [id, names[i]]).filter(([, name]) => name));
}

// appOf is where a card's people are looked up. A bot's are in the directory of some app.
export const appOf = (card) => card.app ?? caller.apps[0];
