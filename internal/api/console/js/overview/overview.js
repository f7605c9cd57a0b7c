// The overview: whether the cluster is well, and what it is doing.

import { get } from "../api.js";
import { cardLink, loadTitles } from "../cards/summary.js";
import { describe } from "../cards/timeline.js";
import { h } from "../dom.js";
import { clock, counted, latency, number, relative, sum } from "../format.js";
import { say } from "../preferences.js";
import { cardsAddress } from "../route.js";
import { empty, panel } from "../widgets.js";
import { Doctor } from "./doctor.js";
import { health, nodesPanel } from "./nodes.js";
import { repliesPanel } from "./replies.js";

export function overviewPage(live) {
  const doctor = new Doctor(live.draw);
  return {
    title: () => say("概览", "Overview"),
    concerns: () => true,

    async load(previous) {
      const activity = live.activity.snapshot();
      const status = await get("status");
      doctor.follow(status);
      // Titles need a leader, and the overview matters most when there is none.
      const ids = activity.latest.map((event) => event.card_id);
      const titles = status.current ? await loadTitles(ids, previous?.titles) : (previous?.titles ?? new Map());
      return { status, activity, titles };
    },

    view: ({ status, activity, titles }) => [
      h("div.heading", h("h1", say("概览", "Overview"))),
      health(status),
      tiles(status),
      h("div.overview-layout",
        h("div.column", repliesPanel(status.replies), activityPanel(activity, titles)),
        h("div.column", nodesPanel(status), doctor.view()),
      ),
    ],
  };
}

function tiles({ cards, queue, replies, backups, last_backup: lastBackup }) {
  const dead = sum(queue, (destination) => destination.dead);
  const presses = sum(replies, (interval) => interval.count);
  const warning = (text) => h("span.warning", text);
  let backupNote = say("定时备份", "Scheduled");
  if (backups.some((backup) => backup.error)) backupNote = warning(say("最近一次备份失败", "The latest attempt failed"));
  else if (!lastBackup) backupNote = warning(say("还没有定时备份", "No scheduled backup yet"));

  return h("div.tiles",
    tile(say("未结束的卡片", "Unfinished cards"), number(cards.unfinished), [
      say(`共 ${number(cards.stored)} 张`, `of ${number(cards.stored)}`),
      cards.stale > 0 && [" · ", warning(say(`${number(cards.stale)} 张显示滞后`, `${number(cards.stale)} stale`))],
    ], cardsAddress()),
    tile(say("最慢的应答", "Slowest reply"), presses > 0 ? latency(Math.max(...replies.map((interval) => interval.max_ms))) : "–",
      say(`15 分钟内 ${number(presses)} 次点击`, `${counted(presses, "press", "presses")} in 15 min`)),
    tile(say("排队的任务", "Waiting jobs"), number(sum(queue, (destination) => destination.waiting)),
      dead > 0 ? warning(say(`${number(dead)} 个失败任务待处理`, counted(dead, "dead job"))) : say("没有失败任务", "No dead jobs"), "#/queue"),
    tile(say("上次备份", "Last backup"), lastBackup ? relative(lastBackup) : "–", backupNote),
  );
}

function tile(label, value, note, href) {
  return h(href ? "a.tile.panel" : "div.tile.panel", { href }, h("span", label), h("strong", value), h("small", note));
}

function activityPanel({ events, presses, latest }, titles) {
  const counts = say(`${number(events)} 个事件，其中 ${number(presses)} 次点击`, `${counted(events, "event")}, ${counted(presses, "press", "presses")}`);
  return panel("activity", say("实时动态", "Live activity"), events > 0 && counts,
    latest.length === 0
      ? empty(say("暂时没有动态", "Nothing yet"), say("打开控制台之后的发送和点击会显示在这里。", "Sends and presses appear here as they happen."))
      : h("ul", latest.map((event) => h("li", { "data-key": event.card_id },
        h("time", clock(event.timestamp)),
        cardLink(event.card_id, titles.get(event.card_id)),
        h("div.what", describe(event, null, new Map(event.actor_name ? [[event.actor, event.actor_name]] : []))),
      ))),
  );
}
