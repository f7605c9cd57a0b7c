// The page of one card.

import { get, getPage } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { say } from "../preferences.js";
import { maySteerCards } from "../session.js";
import { badge, verbatim } from "../widgets.js";
import { troubles } from "./diagnosis.js";
import { phone } from "./face.js";
import { factsPanel } from "./facts.js";
import { lastList } from "./list.js";
import { orderButtons } from "./orders.js";
import { peoplePanel } from "./people.js";
import { kindOf, stateBadge, titleOf } from "./summary.js";
import { tallyPanel } from "./tally.js";
import { timelinePanel } from "./timeline.js";

const MAX_EVENTS = 25_000;

export function cardPage(live, id) {
  const path = `cards/${encodeURIComponent(id)}`;
  // What the reader has chosen to see.
  const choices = { standing: "", peopleShown: 12, person: "", entriesShown: 40 };
  const choose = (changes) => {
    Object.assign(choices, changes);
    live.draw();
    live.refresh();
  };

  return {
    title: (data) => (data ? titleOf(data.card) : say("卡片", "Card")),
    concerns: (event) => event.card_id === id,

    async load(previous) {
      const [card, face, people, timeline] = await Promise.all([
        get(path),
        get(`${path}/face`),
        getPage(`${path}/people`, { status: choices.standing, limit: choices.peopleShown }),
        extendTimeline(path, previous?.timeline),
      ]);
      const names = namesIn(card, people.items, timeline.items, previous?.names);
      // A node looks up a few names for each request, so ask again while that helps.
      const grew = names.size !== previous?.names.size || people.items.length !== previous.people.items.length;
      if (grew && people.items.some((person) => !person.name)) live.outdate();
      return { card, face, people, timeline, names };
    },

    view: ({ card, face, people, timeline, names }) => [
      h("a.back", { href: lastList }, icon("back"), say("卡片列表", "Cards")),
      h("div.heading",
        h("h1", verbatim(titleOf(card))),
        h("span.badges", stateBadge(card), badge("plain", kindOf(card))),
        maySteerCards() && h("div.actions", orderButtons(card, () => live.refresh())),
      ),
      troubles(card),
      h("div.card-layout",
        h("div.column", phone(card, face), factsPanel(card, names)),
        h("div.column",
          card.tally.length > 0 && tallyPanel(card),
          peoplePanel({ card, people, timeline, names, choices, choose }),
          timelinePanel({ card, timeline, names, choices, choose }),
        ),
      ),
    ],
  };
}

// extendTimeline asks only for the events after those in hand.
async function extendTimeline(path, had = { items: [] }) {
  try {
    const page = await getPage(`${path}/events`, { cursor: had.next_cursor, limit: MAX_EVENTS - had.items.length });
    return { ...page, items: had.items.concat(page.items) };
  } catch (error) {
    if (error.status === 410 && had.next_cursor) return extendTimeline(path);
    throw error;
  }
}

// namesIn maps user ids to names. A node learns names as it goes, so one that an
// old event lacks may have come with something else since.
function namesIn(card, people, events, known = []) {
  return new Map([
    ...known,
    ...events.map((event) => [event.actor, event.actor_name]),
    ...people.map((person) => [person.user, person.name]),
    ...card.winners.map((user, i) => [user, card.winner_names?.[i]]),
  ].filter(([user, name]) => name && name !== user));
}
