// The rotas, with who is on call.

import { get } from "../api.js";
import { orderButton } from "../confirm.js";
import { csvButton } from "../csv.js";
import { h } from "../dom.js";
import { say } from "../preferences.js";
import { rotaAddress } from "../route.js";
import { caller, isAdmin } from "../session.js";
import { badge, empty, table, verbatim } from "../widgets.js";
import { wallText } from "../zone.js";
import { whoIsOn } from "./calendar.js";
import { importYear } from "./orders.js";

export const ROTA_POLL_MS = 15_000;

// handover is when the present shift ends. With no next one, nobody else is ever on call.
const handover = ({ shifts: [present, next], time_zone: zone }) => next && wallText(present.end, zone);

export function rotaListPage(live) {
  return {
    title: () => say("值班表", "Rotas"),
    concerns: (event) => event.type === "card.claimed", // which may be a cover
    pollMs: ROTA_POLL_MS,
    load: () => get("rotas"),
    view: ({ items: rotas }) => [
      h("div.heading", h("h1", say("值班表", "Rotas")), h("div.actions",
        rotas.length > 0 && csvButton("rotas", columns(), () => rotas),
        isAdmin() && orderButton(importYear, () => live.refresh()),
        isAdmin() && caller.apps.length > 0 && h("a.button.primary", { href: rotaAddress("", { edit: 1 }) }, say("新建值班表", "New rota")))),
      h("section.rotas.panel", rotas.length > 0 ? rotaTable(rotas)
        : empty(say("还没有值班表", "No rotas yet"), say("有了值班表，卡片和告警就可以发给当时值班的人。", "With one, cards and alerts can go to whoever is on call."))),
    ],
  };
}

function columns() {
  return [
    [say("值班表", "Rota"), (rota) => rota.name],
    [say("正在值班", "On call"), (rota) => whoIsOn(rota.shifts[0])],
    [say("交班时间", "Until"), handover],
    [say("下一班", "Next"), (rota) => rota.shifts[1] && whoIsOn(rota.shifts[1])],
    [say("时区", "Zone"), (rota) => rota.time_zone],
  ];
}

function rotaTable(rotas) {
  return table(columns().map(([heading]) => heading), rotas.map((rota) => ({
    key: rota.name,
    cells: [
      h("span.badges", h("a.card-link", { href: rotaAddress(rota.name) }, verbatim(rota.name)), rota.warnings && badge("warn", say("请注意", "Take note"))),
      ...columns().slice(1).map(([, value]) => value(rota) && verbatim(value(rota))),
    ],
  })));
}
