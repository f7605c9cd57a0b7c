// The page on which a rota is made or changed, with the shifts that would follow.

import { ApiError, change, get, now, withQuery } from "../api.js";
import { ask } from "../confirm.js";
import { h, submitted } from "../dom.js";
import { Form, asDuration } from "../form.js";
import { Picker, userPick } from "../picker.js";
import { say } from "../preferences.js";
import { Preview } from "../preview.js";
import { rotaAddress } from "../route.js";
import { caller } from "../session.js";
import { backLink, empty, failure, panel, verbatim, warnings } from "../widgets.js";
import { addDays, dateIn } from "../zone.js";
import { calendar, loadHolidays, spanOf, weekdayNames, whoIsOn, wholeWeeks } from "./calendar.js";
import { WEEKDAYS, dayChoices, loadNames } from "./rota.js";

const MAX_LAYERS = 10;
const DAYS_PREVIEWED = 28;

export function editorPage(live, { id: existing }) {
  let draft = null;
  let taken = [];
  const preview = new Preview((request) => tryOut(request, taken), live.draw);
  const follow = () => {
    const request = requestOf(draft);
    preview.follow([request.fallback, ...request.layers.map((layer) => layer.users)].every((users) => users.length > 0) ? request : null);
  };
  const form = new Form(() => {
    follow();
    live.draw();
  });

  async function save() {
    const { name, ...body } = requestOf(draft);
    if (!(await preview.check({ name, ...body }))) {
      document.querySelector(".invalid :is(input, select)")?.focus();
      return;
    }
    const present = preview.answer.shifts.find((shift) => Date.parse(shift.end) > now());
    ask({
      label: say("保存值班表", "Save the rota"), subject: verbatim(name), method: "PUT", path: `rotas/${name}`, body, unsigned: true,
      consequence: say(["立即生效，已经过去的班次不变。保存后正在值班的是 ", verbatim(whoIsOn(present)), "。"],
        ["It applies at once, and past shifts stay as they were. On call from then: ", verbatim(whoIsOn(present)), "."]),
    }, (saved) => saved && (location.hash = rotaAddress(name)));
  }

  const title = () => (existing ? say("修改值班表", "Edit the rota") : say("新建值班表", "New rota"));
  return {
    title,
    concerns: () => false,
    pollMs: Infinity,

    async load() {
      if (!existing) taken = (await get("rotas")).items.map((rota) => rota.name);
      const fresh = draft ?? (existing ? await draftOf(await get(`rotas/${encodeURIComponent(existing)}`)) : newDraft());
      draft ??= fresh;
      follow();
      return {};
    },

    view() {
      form.error = preview.error;
      return draft && [
        backLink(rotaAddress(existing), existing ? verbatim(existing) : say("值班表", "Rotas")),
        h("div.heading", h("h1", title())),
        h("form.editor", { onsubmit: submitted(save) },
          panel("definition", say("规则", "Rules"), null, fields(form, draft, Boolean(existing))),
          h("div.column.preview", previewPanel(preview), h("div.actions", h("button.button.primary", say("保存", "Save"))))),
      ];
    },
  };
}

function newLayer(zone) {
  return { users: new Picker(), start: `${dateIn(now(), zone)}T09:00`, turn: { amount: "1", unit: "w" }, days: "all", weekdays: {}, opens: "", closes: "" };
}

function newDraft() {
  return { name: "", app: caller.apps[0], time_zone: caller.time_zone, fallback: new Picker(), layers: [newLayer(caller.time_zone)] };
}

async function draftOf(rota) {
  const names = await loadNames(rota);
  const picker = (users) => new Picker(users.map((user) => userPick(user, names.get(user))));
  const layers = rota.layers.map(({ users, start, turn, days = "all", hours = "-" }) => {
    const [opens, closes] = hours.replace("24:00", "00:00").split("-");
    const chosen = Array.isArray(days);
    return {
      users: picker(users), start, turn: { amount: turn.slice(0, -1), unit: turn.at(-1) }, opens, closes,
      days: chosen ? "chosen" : days, weekdays: Object.fromEntries(chosen ? days.map((day) => [day, true]) : []),
    };
  });
  return { name: rota.name, app: rota.app, time_zone: rota.time_zone, fallback: picker(rota.fallback), layers };
}

function requestOf({ name, app, time_zone: zone, fallback, layers }) {
  return {
    name: name.trim(), app, time_zone: zone, fallback: fallback.users,
    layers: layers.map(({ users, start, turn, days, weekdays, opens, closes }) => ({
      users: users.users, start, turn: asDuration(turn) ?? "",
      days: days === "chosen" ? WEEKDAYS.filter((day) => weekdays[day]) : days,
      hours: opens || closes ? `${opens || "00:00"}-${(closes || "00:00").replace("00:00", "24:00")}` : undefined,
    })),
  };
}

// tryOut gives what calendar draws. taken are the names that a new rota must not replace.
async function tryOut({ name, ...body }, taken) {
  if (taken.includes(name)) {
    const message = say("已经有同名的值班表了。", "A rota has this name already.");
    throw new ApiError(422, { detail: message, errors: [{ location: "path.name", message }] });
  }
  const today = dateIn(now(), body.time_zone);
  const weeks = wholeWeeks(today, addDays(today, DAYS_PREVIEWED));
  const path = withQuery(`rotas/${encodeURIComponent(name || "not-yet-named")}`, { dry_run: true, ...spanOf(weeks, body.time_zone) });
  const [rota, holidays] = await Promise.all([change("PUT", path, body), loadHolidays(weeks)]);
  return { weeks, shifts: rota.shifts, rota, holidays, isOutside: (date) => date < today };
}

function previewPanel({ answer, error }) {
  return panel("coming", say("预览：今后几周", "Preview: the coming weeks"), null,
    error ? failure(error) : warnings(answer?.rota.warnings),
    answer ? h(error ? "div.shifts.outdated" : "div.shifts", calendar(answer))
      : !error && empty(say("还没有预览", "No preview yet"), say("选好轮换的人和兜底的人，这里就会显示班次。", "The shifts appear once the layers and the fallback have people.")));
}

function fields(form, draft, named) {
  const same = (values) => [...new Set(values)].map((value) => [value, value]);
  return [
    h("div.grid",
      form.text(draft, "name", say("名称（字母、数字、- 和 _）", "Name (letters, digits, - and _)"), { required: true, readonly: named, maxlength: 63 }),
      form.select(draft, "app", say("用哪个应用通知", "The app that tells its people"), same([...caller.apps, draft.app])),
      form.select(draft, "time_zone", say("时区", "Time zone"), same([caller.time_zone, "UTC", ...Intl.supportedValuesOf("timeZone"), draft.time_zone]))),
    form.list(draft.layers, "layers", {
      legend: say("轮换规则（时间重叠时，下面的优先）", "Layers (where they overlap, a later one wins)"),
      add: say("添加一层", "Add a layer"), most: MAX_LAYERS, blank: () => newLayer(draft.time_zone),
      row: (layer, i) => layerFields(form, layer, `layers[${i}].`, draft.app),
    }),
    draft.fallback.view(form, "fallback", say("兜底：没有排班的时间由谁值班", "Fallback: who is on call when no layer applies"), { app: draft.app, required: true }),
  ];
}

function layerFields(form, layer, prefix, app) {
  return [
    layer.users.view(form, `${prefix}users`, say("按顺序轮换的人", "People, in the order of their turns"), { app, ordered: true, required: true }),
    form.text(layer, "start", say("第一班开始于", "The first turn begins"), { name: `${prefix}start`, type: "datetime-local", required: true }),
    form.duration(layer.turn, `${prefix}turn`, say("每人值多久", "Each turn lasts"), { units: ["h", "d", "w"], required: true }),
    form.select(layer, "days", say("哪些日子", "Days"), [...dayChoices(), ["chosen", say("指定星期几", "Days of the week")]], { name: `${prefix}days` }),
    form.field(`${prefix}hours`, say("时段（留空则全天）", "Hours (empty is all day)"), h("span.joined", [["opens", say("从", "From")], ["closes", say("到", "Until")]].map(([key, label]) =>
      h("input", { name: prefix + key, type: "time", value: layer[key], "aria-label": label, oninput: (event) => form.set(layer, key, event.target.value) })))),
    layer.days === "chosen" && h("div.checks", WEEKDAYS.map((day, i) => form.check(layer.weekdays, day, weekdayNames()[i], prefix + day))),
  ];
}
