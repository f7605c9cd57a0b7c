// What a queued job waits for, in words.

import { moment } from "./format.js";
import { say } from "./preferences.js";
import { term } from "./terms.js";
import { verbatim } from "./widgets.js";

export function waitText({ for: cause, who, until }) {
  return [
    term("wait", cause),
    who && [say("（", " ("), verbatim(who), say("）", ")")],
    until && say(`，最早 ${moment(until)}`, `, until ${moment(until)} at the earliest`),
  ];
}
