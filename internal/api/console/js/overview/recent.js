// The cards on which something has just happened and, below them, the newest.

import { CARDS_KEPT } from "../activity.js";
import { get } from "../api.js";
import { describe, namesInEvent } from "../cards/events.js";
import { cardLink, loadTitles, progressOf, stateBadge, titleOf } from "../cards/summary.js";
import { h } from "../dom.js";
import { counted, number, relative } from "../format.js";
import { say } from "../preferences.js";
import { empty, panel } from "../widgets.js";

export async function loadRecent({ latest }, previous) {
  const ids = latest.map((event) => event.card_id);
  const room = CARDS_KEPT - ids.length;
  const [titles, newest] = await Promise.all([
    loadTitles(ids, previous?.titles),
    room > 0 ? get("cards", { limit: CARDS_KEPT }) : { items: [] },
  ]);
  return { titles, quiet: newest.items.filter((card) => !ids.includes(card.id)).slice(0, room) };
}

export function recentPanel({ presses, latest }, { titles, quiet }) {
  const count = say(`打开控制台以来 ${number(presses)} 次点击`, `Since the console opened: ${counted(presses, "press", "presses")}`);
  const rows = [
    ...latest.map((event) =>
      row(event.card_id, titles.get(event.card_id), event.timestamp, describe(event, new Map(namesInEvent(event))))),
    ...quiet.map((card) => row(card.id, titleOf(card), card.updated_at, [stateBadge(card), h("span", progressOf(card))])),
  ];
  return panel("recent", say("最近动态", "Recent activity"), presses > 0 && count,
    rows.length > 0
      ? h("ul", rows)
      : empty(say("还没有卡片", "No cards yet"), say("发送和点击会实时显示在这里。", "Sends and presses appear here as they happen.")));
}

function row(id, title, time, what) {
  return h("li", { "data-key": id }, cardLink(id, title), h("div.what", what), relative(time));
}
