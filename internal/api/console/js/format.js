// Numbers and times, in the reader's language and time zone.

import { now } from "./api.js";
import { h } from "./dom.js";
import { say } from "./preferences.js";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

const grouped = new Intl.NumberFormat("en");
const two = (n) => String(n).padStart(2, "0");

export const number = (n) => grouped.format(n);

export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

// counted is for English: counted(2, "press", "presses") is "2 presses".
export const counted = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export const joined = (names) => names.join(say("、", ", "));

export function day(time) {
  const d = new Date(time);
  return `${d.getFullYear()}-${two(d.getMonth() + 1)}-${two(d.getDate())}`;
}

export function clock(time) {
  const d = new Date(time);
  return `${two(d.getHours())}:${two(d.getMinutes())}:${two(d.getSeconds())}`;
}

export const moment = (time) => `${day(time)} ${clock(time)}`;

// zone is the reader's, such as UTC+8. The times on a card's face are in the company's.
export function zone(time) {
  const east = -new Date(time).getTimezoneOffset();
  const [hours, minutes] = [Math.floor(Math.abs(east) / 60), Math.abs(east) % 60];
  return `UTC${east < 0 ? "−" : "+"}${hours}${minutes > 0 ? `:${two(minutes)}` : ""}`;
}

export function latency(ms) {
  if (ms >= SECOND) return `${Number((ms / SECOND).toFixed(1))} ${say("秒", "s")}`;
  return `${Math.max(Math.round(ms), 1)} ${say("毫秒", "ms")}`;
}

function span(ms) {
  const [unit, name] = [[DAY, say("天", "d")], [HOUR, say("小时", "h")], [MINUTE, say("分钟", "min")]]
    .find(([length]) => ms >= length) ?? [SECOND, say("秒", "s")];
  return `${Math.floor(ms / unit)} ${name}`;
}

// lasting says how long something took, in at most two units.
export function lasting(seconds) {
  if (seconds < 60) return latency(seconds * SECOND);
  const ms = Math.round(seconds) * SECOND;
  const [unit, lesser] = [[DAY, HOUR], [HOUR, MINUTE], [MINUTE, SECOND]].find(([length]) => ms >= length);
  return ms % unit < lesser ? span(ms) : `${span(ms)} ${span(ms % unit)}`;
}

// relative is an element such as "3 min ago", with the exact time as its tooltip.
export function relative(time) {
  const past = now() - new Date(time);
  let text = say("刚刚", "just now");
  if (past >= 5 * SECOND) text = say(`${span(past)}前`, `${span(past)} ago`);
  else if (past <= -2 * SECOND) text = say(`${span(-past)}后`, `in ${span(-past)}`);
  return h("time", { title: moment(time) }, text);
}
