// Reports: how many cards, how fast, and who was on call. The filters are kept in the address.

import { get, now, withQuery } from "../api.js";
import { channelChoices, channelFilter } from "../cards/summary.js";
import { h, submitted } from "../dom.js";
import { Form } from "../form.js";
import { lasting, number } from "../format.js";
import { say } from "../preferences.js";
import { cardsAddress, goTo } from "../route.js";
import { caller } from "../session.js";
import { TERMS, choicesOf } from "../terms.js";
import { empty, segments, tile, verbatim } from "../widgets.js";
import { addDays, dateIn, dates, isDate } from "../zone.js";
import { cardsChart, outcomesText, timesChart } from "./charts.js";
import { hoursPanel, rowsPanel } from "./tables.js";

// A report may read a million cards, which is too much to repeat for each event.
const POLL_MS = 60_000;
const USUAL_DAYS = 30;
const MAX_DAYS = 365;

export function reportsPage(live, { query }) {
  const today = dateIn(now(), caller.time_zone);
  const filters = filtersOf(query, today);
  const typed = { ...filters };
  const apply = (changes) => goTo(live, withQuery("#/reports", { ...typed, ...changes }));
  const form = new Form(live.draw);

  return {
    title: () => say("报表", "Reports"),
    concerns: () => false,
    pollMs: POLL_MS,

    async load() {
      const { from, to, by, channel, kind, pool } = filters;
      const { app, bot } = channelFilter(channel);
      const request = { since: from, until: addDays(to, 1), app, bot, pool, ...(kind === "alerts" ? { alerts: true } : { rule: kind }) };
      const [byDay, rows, hours] = await Promise.all([
        get("report", { ...request, by: "day" }),
        by !== "day" && get("report", { ...request, by }),
        // Hours that are still to come have not been served.
        !bot && get("report/hours", { since: from, until: to < today ? request.until : undefined, app }),
      ]);
      const figures = new Map(byDay.items.map((row) => [row.key, row]));
      return { total: byDay.total, days: dates(from, to).map((date) => ({ date, figures: figures.get(date) })), rows: rows || byDay, hours };
    },

    view: ({ total, days, rows, hours }) => [
      h("div.heading", h("h1", say("报表", "Reports")),
        h("span.muted", say("按卡片的创建日期统计，时区为 ", "By the day on which cards were made, in "), verbatim(caller.time_zone))),
      filterForm(form, typed, today, apply),
      total.cards === 0 ? h("div.panel", empty(say("这段时间没有符合条件的卡片", "No card of that time matches"))) : [
        tiles(total),
        cardsChart(days, total),
        h("div.halves", timesChart(days, "time_to_decide", say("决出用时", "Time to decide")), timesChart(days, "time_to_end", say("结束用时", "Time to end"))),
        rowsPanel(rows, (by) => apply({ by }), (row) => cardsOf(rows.by, row, filters)),
      ],
      hours && hours.items.length > 0 && hoursPanel(hours),
    ],
  };
}

// filtersOf mends whatever an address has wrong, and the form then shows what is in force.
function filtersOf({ from, to, by, channel = "", kind = "", pool = "" }, today) {
  const last = isDate(to) && to < today ? to : today;
  const earliest = addDays(last, 1 - MAX_DAYS);
  const first = isDate(from) && from <= last ? from : addDays(last, 1 - USUAL_DAYS);
  return { from: first < earliest ? earliest : first, to: last, by: Object.hasOwn(TERMS.grouping, by) ? by : "winner", channel, kind, pool };
}

function filterForm(form, typed, today, apply) {
  const all = ["", say("全部", "All")];
  const lastMonth = addDays(`${today.slice(0, 7)}-01`, -1);
  const periods = [
    ...[7, 30, 90].map((days) => [`${addDays(today, 1 - days)} ${today}`, say(`最近 ${days} 天`, `${days} days`)]),
    [`${lastMonth.slice(0, 7)}-01 ${lastMonth}`, say("上个月", "Last month")],
  ];
  return h("form.filters.panel", { onsubmit: submitted(() => apply({})) },
    h("div.fields",
      form.text(typed, "from", say("开始日期", "From"), { type: "date", required: true, max: typed.to, min: isDate(typed.to) && addDays(typed.to, 1 - MAX_DAYS) }),
      form.text(typed, "to", say("结束日期", "To"), { type: "date", required: true, max: today }),
      form.select(typed, "channel", say("渠道", "Channel"), [all, ...channelChoices()]),
      form.select(typed, "kind", say("类型", "Kind"), [all, ["alerts", say("告警", "Alert")], ...choicesOf("rule")]),
      form.text(typed, "pool", say("工单池", "Pool"), { maxlength: 256 }),
      h("button.button.primary", say("查询", "Show"))),
    segments(say("时间范围", "Period"), periods, `${typed.from} ${typed.to}`, (period) => apply({ from: period.split(" ")[0], to: period.split(" ")[1] })));
}

function tiles(total) {
  const timed = (label, time) => tile(label, time ? lasting(time.median_seconds) : "–",
    time && say(`中位数；九成在 ${lasting(time.p90_seconds)}内`, `Median; nine in ten within ${lasting(time.p90_seconds)}`));
  const { open, expired, failed } = total.outcomes;
  return h("div.tiles",
    tile(say("卡片", "Cards"), number(total.cards), outcomesText(total)),
    timed(say("决出用时", "Time to decide"), total.time_to_decide),
    timed(say("结束用时", "Time to end"), total.time_to_end),
    tile(say("过期或未送达", "Expired or undelivered"), number(expired + failed), say(`另有 ${number(open)} 张还在等响应`, `and ${number(open)} still open`)));
}

// cardsOf is the list of a row's cards, where the list has the filters for it.
function cardsOf(by, { key }, { from, to, channel, kind, pool }) {
  const own = {
    winner: { user: key, as: "winner" }, app: { channel: key.includes(":") ? key : `app:${key}` }, rule: { rule: key }, pool: { pool: key }, day: { from: key, to: key },
  }[by];
  return own && kind !== "alerts" && cardsAddress({ from, to, channel, rule: kind, pool, ...own });
}
