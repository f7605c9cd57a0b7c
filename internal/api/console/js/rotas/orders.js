// What an admin can do to a rota, and to the calendar.

import { ApiError, now } from "../api.js";
import { h } from "../dom.js";
import { Picker } from "../picker.js";
import { say } from "../preferences.js";
import { verbatim } from "../widgets.js";
import { addDays, instant, wallTime } from "../zone.js";

// stretch is an order about one person and a time, on the clocks of the rota's zone.
function stretch(rota, verb, personLabel) {
  const zone = rota.time_zone;
  const start = wallTime(now(), zone);
  const [who, draft] = [new Picker(), { start, end: addDays(start.slice(0, 10), 1) + start.slice(10) }];
  const time = (form, key, label) => form.text(draft, key, [label, " ", verbatim(`(${zone})`)], { type: "datetime-local", required: true, max: "2099-12-31T23:59" });
  const asTime = (wall) => new Date(instant(wall, zone)).toJSON();
  return {
    subject: verbatim(rota.name), path: `rotas/${rota.name}/${verb}`, unsigned: true,
    fields: (form) => [
      who.view(form, "user", personLabel, { app: rota.app, single: true, required: true }),
      time(form, "start", say("开始", "From")),
      time(form, "end", say("结束", "Until")),
    ],
    body: () => ({ user: who.users[0], start: asTime(draft.start), end: asTime(draft.end) }),
  };
}

export function override(rota) {
  return {
    ...stretch(rota, "overrides", say("由谁值班", "Who is on call")),
    label: say("安排替班", "Add an override"),
    consequence: say("这段时间由此人值班，不论原来排的是谁。已经过去的时间不会改变。", "They are on call for that time, whoever else was. The past does not change."),
  };
}

export function cover(rota) {
  return {
    ...stretch(rota, "cover", say("谁需要替班", "Who needs cover")),
    label: say("求替班", "Ask for cover"),
    consequence: say("值班表里的其他人会收到一张抢单卡片，抢到的人接替此人这段时间的班次。", "The rota's other people get a claim. Its winner takes this person's shifts in that time."),
  };
}

export function removeOverride(rota, { id }, description) {
  return {
    label: say("撤销", "Remove"), subject: description, method: "DELETE", path: `rotas/${rota.name}/overrides/${id}`, unsigned: true,
    consequence: say("剩下的时间恢复原来的安排。", "What is left of it goes back to whoever had it before."),
  };
}

export function removeRota(rota) {
  return {
    label: say("删除", "Delete"), subject: verbatim(rota.name), method: "DELETE", path: `rotas/${rota.name}`, unsigned: true, danger: true,
    consequence: say("值班表连同它的历史班次和值班时长都会删除。此操作无法撤销。还有卡片或配置在用它时，不能删除。",
      "The rota goes, with its past shifts and their hours. This cannot be undone. It is refused while a card or the config names the rota."),
  };
}

export function importYear() {
  let file = null;
  return {
    label: say("导入节假日", "Import holidays"), subject: say("节假日历", "The calendar of holidays"), method: "PUT", unsigned: true,
    consequence: say("用一份 holiday-cn 的 JSON 文件替换那一年的节假日和调休。所有值班表今后的班次都会随之调整。",
      "A holiday-cn JSON file replaces its year's days off and make-up days. The coming shifts of every rota follow it."),
    fields: (form) => form.field("file", say("文件，如 2027.json", "File, such as 2027.json"),
      h("input", { type: "file", accept: ".json", required: true, onchange: (event) => ([file] = event.target.files) })),
    async body() {
      const year = await new Response(file).json().catch(() => null);
      if (!Number.isInteger(year?.year)) throw new ApiError(422, { detail: say("这不是 holiday-cn 文件：应为带有 year 和 days 的 JSON。", "That is not a holiday-cn file, which is JSON with year and days.") });
      this.path = `calendar/${year.year}`;
      return year;
    },
  };
}
