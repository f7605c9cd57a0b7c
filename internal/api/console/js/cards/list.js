// The list of cards.

import { getPage } from "../api.js";
import { h } from "../dom.js";
import { relative } from "../format.js";
import { say } from "../preferences.js";
import { cardsAddress } from "../route.js";
import { mayWatchCluster } from "../session.js";
import { badge, empty, table, termBadge, verbatim } from "../widgets.js";
import { filterForm } from "./filters.js";
import { cardLink, kindOf, progressOf, stateBadge, titleOf } from "./summary.js";

const PAGE_SIZE = 30;
const SEARCH_POLL_MS = 30_000;

// lastList is where a card's page leads back to, filters and all.
export let lastList = cardsAddress();

export function listPage(live, query) {
  lastList = cardsAddress(query);
  const { cursor, ...filters } = query;
  const { q, user, ref, state, from, to } = filters;
  const form = filterForm(live, filters);
  return {
    title: () => say("卡片", "Cards"),
    // A text search has no index, and may read every card: too much to repeat for each event.
    concerns: () => !q,
    pollMs: q ? SEARCH_POLL_MS : undefined,
    load: () => getPage("cards", { q, user, ref, state, since: midnight(from, 0), until: midnight(to, 1), cursor, limit: PAGE_SIZE }),
    view: (page) => [
      h("div.heading", h("h1", say("卡片", "Cards")),
        !mayWatchCluster() && h("span.muted", say("只显示这个令牌发出的卡片", "Only the cards that this token sent"))),
      form(),
      h("section.cards.panel",
        page.items.length > 0 ? cardTable(page.items) : nothing(page, query),
        pager(page, cursor, filters)),
    ],
  };
}

// midnight is the start of a day in the reader's zone, some days later.
function midnight(day, daysLater) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toJSON();
}

function cardTable(cards) {
  const headings = [say("卡片", "Card"), say("状态", "State"), say("类型", "Kind"), say("结果", "Result"), say("渠道", "Channel"), say("创建时间", "Created")];
  return table(headings, cards.map((card) => ({
    key: card.id,
    cells: [
      [cardLink(card.id, titleOf(card)), card.ref && card.ref !== titleOf(card) && h("small", verbatim(card.ref))],
      h("span.badges", stateBadge(card), deliveryBadge(card)),
      kindOf(card),
      progressOf(card),
      verbatim(card.app ?? card.bot),
      relative(card.created_at),
    ],
  })));
}

// deliveryBadge speaks up only when delivery is not as it should be.
function deliveryBadge({ delivery }) {
  if (delivery.stale) return badge("warn", say("显示滞后", "Stale"));
  return delivery.state !== "accepted" && termBadge("delivery", delivery.state);
}

function nothing(page, query) {
  if (page.more) return empty(say("最近的卡片里没有符合条件的", "None of the recent cards match"), say("可以继续查找更早的卡片。", "Older ones may."));
  if (Object.keys(query).length > 0) {
    return empty(say("没有符合条件的卡片", "No card matches"),
      say("成员账号和业务单号需要完全一致。", "A user id and a ref must be given in full."),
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
