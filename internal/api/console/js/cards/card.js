// The page of one card.

import { get, getPage } from "../api.js";
import { appOf, namesOf, sameID } from "../directory.js";
import { h } from "../dom.js";
import { say } from "../preferences.js";
import { mayChangeCards, mayWatchCluster } from "../session.js";
import { backLink, badge, verbatim } from "../widgets.js";
import { troubles } from "./diagnosis.js";
import { namesInEvent } from "./events.js";
import { phone } from "./face.js";
import { factsPanel, loadAudience } from "./facts.js";
import { lastList } from "./list.js";
import { orderButtons } from "./orders.js";
import { peopleFilter, peoplePanel } from "./people.js";
import { stepsPanel } from "./steps.js";
import { kindOf, priorityBadge, stateBadge, titleOf } from "./summary.js";
import { tallyPanel } from "./tally.js";
import { timelinePanel } from "./timeline.js";

const MAX_EVENTS = 25_000;
const MAX_AWAITED = 200;

export function cardPage(live, { id }) {
  const path = `cards/${encodeURIComponent(id)}`;
  // What the reader has chosen to see.
  const choices = { standing: "", option: null, peopleShown: 12, person: "", entriesShown: 40 };
  const choose = (changes) => {
    Object.assign(choices, changes);
    live.draw();
    live.refresh();
  };

  return {
    title: (data) => (data ? titleOf(data.card) : say("卡片", "Card")),
    concerns: (event) => event.card_id === id,

    async load(previous) {
      const { person } = choices;
      const [card, face, people, timeline, why] = await Promise.all([
        get(path),
        get(`${path}/face`),
        getPage(`${path}/people`, { ...peopleFilter(choices), limit: choices.peopleShown }),
        extendTimeline(path, previous?.timeline),
        person && get(`${path}/why`, { user: person }).then(({ items }) => ({ person, items })),
      ]);
      const [awaited, audience, backend, rotas, requester] = await Promise.all([
        loadAwaited(path, card),
        loadAudience(card),
        card.state === "processing" && mayWatchCluster() &&
          get("queue").then(({ destinations }) => destinations.find(({ name }) => name === `backend:${card.backend}`)),
        previous?.rotas ?? get("rotas").then(({ items }) => items),
        namesOf(appOf(card), "user", [card.requester]),
      ]);
      const names = namesIn(card, [...people.items, ...awaited], timeline.items, [...(previous?.names ?? []), ...requester]);
      // A node looks up a few names for each request, so ask again while that helps.
      const grew = names.size !== previous?.names.size || people.items.length !== previous.people.items.length;
      if (grew && people.items.some(({ name }) => !name)) live.outdate();
      return { card, face, people, timeline, why, awaited, audience, backend, rotas, names };
    },

    view(data) {
      const { card, names } = data;
      return [
        backLink(lastList, say("卡片列表", "Cards")),
        h("div.heading",
          h("h1", verbatim(titleOf(card))),
          h("span.badges", stateBadge(card), badge("plain", kindOf(card)), priorityBadge(card)),
          mayChangeCards() && h("div.actions", orderButtons(data, () => live.refresh())),
        ),
        troubles(card, data.backend),
        h("div.card-layout",
          h("div.column", phone(card.chat ?? card.app, data.face, say("卡片当前应有的样子（示意）", "How the card should look now (a sketch)")), factsPanel(data)),
          h("div.column",
            card.steps && stepsPanel(card, data.awaited, names),
            card.tally.length > 0 && tallyPanel(card, choices, choose),
            peoplePanel(data, choices, choose),
            timelinePanel(data, choices, choose),
          ),
        ),
      ];
    },
  };
}

// loadAwaited lists those who have a place in an open approval, the unreachable first.
async function loadAwaited(path, card) {
  if (card.rule !== "approve" || card.state !== "open") return [];
  const pages = await Promise.all(["unreachable", "pending"].map((status) => getPage(`${path}/people`, { status, limit: MAX_AWAITED })));
  return pages.flatMap((page) => page.items).filter(({ user }) => !sameID(user, card.requester));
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
function namesIn(card, people, events, known) {
  return new Map([
    ...known,
    ...events.flatMap(namesInEvent),
    ...people.map((person) => [person.user, person.name]),
    ...card.winners.map((user, i) => [user, card.winner_names?.[i]]),
  ].filter(([user, name]) => name && name !== user));
}
