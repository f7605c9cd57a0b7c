// The page of one rota: a month of shifts, its overrides, and its layers.

import { get, getBlob, now, withQuery } from "../api.js";
import { personName } from "../cards/people.js";
import { cardLink } from "../cards/summary.js";
import { orderButton } from "../confirm.js";
import { csvButton, save, saveButton } from "../csv.js";
import { namesOf } from "../directory.js";
import { h } from "../dom.js";
import { joined } from "../format.js";
import { icon } from "../icons.js";
import { say } from "../preferences.js";
import { cardAddress, rotaAddress } from "../route.js";
import { isAdmin } from "../session.js";
import { backLink, empty, notice, panel, verbatim, warnings } from "../widgets.js";
import { addDays, dateIn, isDate, wallText } from "../zone.js";
import { calendar, loadHolidays, spanOf, weekdayNames, whoIsOn, wholeWeeks } from "./calendar.js";
import { ROTA_POLL_MS } from "./list.js";
import { cover, override, removeOverride, removeRota } from "./orders.js";

export const WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

const monthAfter = (month) => addDays(`${month}-01`, 31).slice(0, 7);
const monthBefore = (month) => addDays(`${month}-01`, -1).slice(0, 7);
const daysOf = (month) => ({ first: `${month}-01`, last: addDays(`${monthAfter(month)}-01`, -1) });

export function rotaPage(live, { id: name, query }) {
  const path = `rotas/${encodeURIComponent(name)}`;
  const refresh = () => live.refresh();
  return {
    title: () => name,
    concerns: (event) => event.type === "card.claimed", // which may be a cover
    pollMs: ROTA_POLL_MS,

    async load() {
      const rota = await get(path);
      const month = isDate(`${query.month}-01`) ? query.month : dateIn(now(), rota.time_zone).slice(0, 7);
      const { first, last } = daysOf(month);
      const weeks = wholeWeeks(first, last);
      const [shifts, holidays, names] = await Promise.all([get(`${path}/shifts`, spanOf(weeks, rota.time_zone)), loadHolidays(weeks), loadNames(rota)]);
      return { rota, month, weeks, shifts: shifts.items, warned: [...new Set([...rota.warnings ?? [], ...shifts.warnings ?? []])], holidays, names };
    },

    view: ({ rota, month, weeks, shifts, warned, holidays, names }) => [
      backLink(rotaAddress(), say("值班表", "Rotas")),
      h("div.heading", h("h1", verbatim(rota.name)), h("span.muted", verbatim(`${rota.app} · ${rota.time_zone}`)),
        isAdmin() && h("div.actions",
          orderButton(() => override(rota), refresh),
          orderButton(() => cover(rota), (card) => card && (location.hash = cardAddress(card.id))),
          h("a.button", { href: rotaAddress(name, { edit: 1 }) }, say("修改", "Edit")),
          orderButton(removeRota(rota), (gone) => gone && (location.hash = rotaAddress())))),
      onCallNow(rota),
      warnings(warned),
      panel("month-of-shifts", monthPager(name, month), exports(path, rota, month),
        calendar({ weeks, shifts, rota, holidays, isOutside: (date) => !date.startsWith(month) })),
      h("div.halves", overridesPanel(rota, names, refresh), layersPanel(rota, names)),
    ],
  };
}

// loadNames asks the directory only about those whom the shifts do not name.
export async function loadNames({ app, shifts, layers, fallback, overrides = [] }) {
  const named = new Map(shifts.flatMap(({ users, names = [] }) => names.map((name, i) => [users[i], name])).filter(([user, name]) => user !== name));
  const users = [...fallback, ...overrides.flatMap((o) => [o.user, o.for]), ...layers.flatMap((layer) => layer.users)];
  return new Map([...named, ...await namesOf(app, "user", users.filter((user) => !named.has(user)))]);
}

function onCallNow({ shifts: [present, next], time_zone: zone }) {
  return notice("busy", [say("正在值班：", "On call now: "), verbatim(whoIsOn(present))],
    next && say([`${wallText(next.start, zone)} 交给 `, verbatim(whoIsOn(next))], [verbatim(whoIsOn(next)), ` takes over at ${wallText(next.start, zone)}`]));
}

function monthPager(name, month) {
  const turn = (to, picture, label) => h("a.tool", { href: rotaAddress(name, { month: to }), "aria-label": label, "data-key": picture }, icon(picture));
  const title = new Date(`${month}-15`).toLocaleDateString(say("zh-CN", "en"), { year: "numeric", month: "long" });
  return h("span.pager", turn(monthBefore(month), "back", say("上个月", "The month before")), title, turn(monthAfter(month), "forward", say("下个月", "The next month")));
}

const spanColumns = (zone) => [
  [say("开始", "Start"), ({ start }) => `${wallText(start, zone)}:00`],
  [say("结束", "End"), ({ end }) => `${wallText(end, zone)}:00`],
  [say("时区", "Zone"), () => zone],
];

function exports(path, { name, time_zone: zone }, month) {
  const address = withQuery(`${path}/shifts`, spanOf(daysOf(month), zone));
  return [
    csvButton(`shifts-${name}`, [
      ...spanColumns(zone),
      [say("值班人", "On call"), whoIsOn],
      [say("账号", "User ids"), (shift) => joined(shift.users)],
    ], async () => (await get(address)).items),
    saveButton("iCalendar", async () => save(`${name}-${month}.ics`, await getBlob(address, "text/calendar"))),
  ];
}

function overridesPanel(rota, names, refresh) {
  const describe = ({ user, start, end, for: asker, card_id: id }) => h("span",
    personName(user, names), asker && [say(" 替 ", " for "), personName(asker, names)], " ", id && cardLink(id, say("求替班的卡片", "The cover card")),
    h("small.line", `${wallText(start, rota.time_zone)} – ${wallText(end, rota.time_zone)}`));
  return panel("overrides", say("替班", "Overrides"), rota.overrides && overridesCSV(rota, names),
    rota.overrides ? h("ul.rows", rota.overrides.map((o) => h("li", { "data-key": o.id },
      describe(o), isAdmin() && orderButton(() => removeOverride(rota, o, describe(o)), refresh))))
      : empty(say("没有替班安排", "No overrides")));
}

function overridesCSV({ name, time_zone: zone, overrides }, names) {
  return csvButton(`overrides-${name}`, [
    ...spanColumns(zone),
    [say("值班人", "On call"), ({ user }) => names.get(user) ?? user],
    [say("账号", "User id"), ({ user }) => user],
    [say("原值班人账号", "Covers for"), (o) => o.for],
    [say("卡片 ID", "Card id"), (o) => o.card_id],
  ], () => overrides);
}

function layersPanel({ layers, fallback }, names) {
  const listed = (users, separator) => verbatim(users.map((user) => names.get(user) ?? user).join(separator));
  return panel("layers", say("轮换规则", "Layers"), layers.length > 1 && say("下面的优先于上面的", "A later one outranks an earlier one"),
    h("ul.rows",
      layers.map((layer) => h("li", h("span", listed(layer.users, " → "), h("small.line", layerText(layer))))),
      h("li", h("span", listed(fallback, say("、", ", ")), h("small.line", say("兜底：没有排班的时间", "The fallback, whenever no layer applies"))))));
}

function layerText({ turn, days, hours, start }) {
  const count = Number.parseInt(turn, 10);
  const unit = { h: say("小时", "hour"), d: say("天", "day"), w: say("周", "week") }[turn.at(-1)];
  const when = Array.isArray(days) ? joined(days.map((day) => weekdayNames()[WEEKDAYS.indexOf(day)])) : days && dayChoices().find(([value]) => value === days)[1];
  const from = start.replace("T", " ");
  return [say(`每 ${count} ${unit}轮换`, `Turns of ${count} ${unit}${count === 1 ? "" : "s"}`), when, hours, say(`自 ${from} 起`, `from ${from}`)].filter(Boolean).join(" · ");
}

export function dayChoices() {
  return [["all", say("每天", "Every day")], ["workdays", say("工作日（含调休）", "Workdays")], ["restdays", say("休息日（含节假日）", "Rest days")]];
}
