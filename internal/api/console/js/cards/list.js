// The list of cards.

import { get, getPage } from "../api.js";
import { h } from "../dom.js";
import { relative } from "../format.js";
import { say } from "../preferences.js";
import { cardAddress, cardsAddress } from "../route.js";
import { mayChangeCards, mayWatchCluster } from "../session.js";
import { badge, empty, table, termBadge, verbatim } from "../widgets.js";
import { cardsCSV } from "./exports.js";
import { filterForm, requestOf } from "./filters.js";
import { cardLink, kindOf, priorityBadge, progressOf, stateBadge, titleOf } from "./summary.js";

const PAGE_SIZE = 30;
const SEARCH_POLL_MS = 30_000;

// lastList is where a card's page leads back to, filters and all.
export let lastList = cardsAddress();

export function listPage(live, { query }) {
  lastList = cardsAddress(query);
  const { cursor, ...filters } = query;
  const request = requestOf(filters);
  // What is typed in the search box may be a person.
  const asPerson = filters.q && !filters.user && !cursor && { ...filters, q: "", user: filters.q };
  const form = filterForm(live, filters);
  return {
    title: () => say("卡片", "Cards"),
    // A text search has no index, and may read every card: too much to repeat for each event.
    concerns: () => !filters.q,
    pollMs: filters.q ? SEARCH_POLL_MS : undefined,

    async load() {
      const [page, theirs] = await Promise.all([
        getPage("cards", { ...request, cursor, limit: PAGE_SIZE }),
        asPerson && get("cards", { ...requestOf(asPerson), limit: PAGE_SIZE }),
      ]);
      return { page, theirs: theirs?.items?.length > 0 && { ...theirs, filters: asPerson } };
    },

    view: ({ page, theirs }) => [
      h("div.heading", h("h1", say("卡片", "Cards")),
        !mayWatchCluster() && h("span.muted", say("只显示这个令牌发出的卡片", "Only the cards that this token sent")),
        h("div.actions",
          cardsCSV(theirs && page.items.length === 0 ? requestOf(theirs.filters) : request),
          mayChangeCards() && h("a.button.primary", { href: cardAddress("new") }, say("发卡片", "New card")))),
      form(),
      (!theirs || page.items.length > 0 || page.more) && h("section.cards.panel",
        page.items.length > 0 ? cardTable(page.items) : nothing(page, query),
        pager(page, cursor, filters)),
      theirs && h("section.cards.panel", { "data-key": "theirs" },
        h("h2", say(["与 ", verbatim(theirs.filters.user), " 有关的卡片"], ["Cards that concern ", verbatim(theirs.filters.user)])),
        cardTable(theirs.items),
        pager(theirs, "", theirs.filters)),
    ],
  };
}

function cardTable(cards) {
  const headings = [say("卡片", "Card"), say("状态", "State"), say("类型", "Kind"), say("结果", "Result"), say("渠道", "Channel"), say("创建时间", "Created")];
  return table(headings, cards.map((card) => ({
    key: card.id,
    cells: [
      [cardLink(card.id, titleOf(card)), card.ref && card.ref !== titleOf(card) && h("small", verbatim(card.ref))],
      h("span.badges", stateBadge(card), priorityBadge(card), deliveryBadge(card)),
      kindOf(card),
      progressOf(card),
      verbatim(card.app ?? card.bot),
      relative(card.created_at),
    ],
  })));
}

// deliveryBadge speaks up only when delivery is not as it should be.
function deliveryBadge({ delivery }) {
  if (delivery.stale) return badge("warn", say("未同步", "Stale"));
  return delivery.state !== "accepted" && termBadge("delivery", delivery.state);
}

function nothing(page, query) {
  if (page.more) return empty(say("最近的卡片里没有符合条件的", "None of the recent cards match"), say("可以继续查找更早的卡片。", "Older ones may."));
  if (Object.keys(query).length > 0) {
    return empty(say("没有符合条件的卡片", "No card matches"),
      say("姓名、账号和业务单号需要完全一致；按姓名查找需要应用的通讯录。", "A name, a user id and a ref must be given in full, and a name needs the app's directory."),
      h("a.button", { href: cardsAddress() }, say("清除筛选", "Clear the filters")));
  }
  return empty(say("还没有卡片", "No cards yet"), say(
    ["用 ", h("code", "dibs send"), " 或 ", h("code", "POST /v1/cards"), " 发一张，它会立刻出现在这里。"],
    ["Send one with ", h("code", "dibs send"), " or ", h("code", "POST /v1/cards"), ", and it appears here at once."],
  ));
}

function pager(page, cursor, filters) {
  return (cursor || page.more) && h("footer",
    cursor && h("a.button", { href: cardsAddress(filters), "data-key": "newest" }, say("回到最新", "Newest")),
    page.more && h("a.button", { href: cardsAddress({ ...filters, cursor: page.next_cursor }), "data-key": "older" }, say("更早的卡片", "Older")),
  );
}
