// Shifts, drawn on the days of their rota's zone.

import { get, now } from "../api.js";
import { sameID } from "../directory.js";
import { h } from "../dom.js";
import { joined } from "../format.js";
import { say } from "../preferences.js";
import { verbatim } from "../widgets.js";
import { addDays, dateIn, dates, midnight, wallText, wallTime, weekday } from "../zone.js";

const COLOURS = 8;

export const weekdayNames = () => say("周一 周二 周三 周四 周五 周六 周日", "Mon Tue Wed Thu Fri Sat Sun").split(" ");

export const whoIsOn = (shift) => joined(shift.names ?? shift.users);

// wholeWeeks widens some days to run from a Monday to a Sunday.
export const wholeWeeks = (first, last) => ({ first: addDays(first, -weekday(first)), last: addDays(last, 6 - weekday(last)) });

// spanOf gives some days as a request's since and until.
export function spanOf({ first, last }, zone) {
  return { since: new Date(midnight(first, zone)).toJSON(), until: new Date(midnight(addDays(last, 1), zone)).toJSON() };
}

// loadHolidays maps dates to the calendar's days. A year's file may hold days of the December before it.
export async function loadHolidays({ first, last }) {
  const years = new Set([first, last, addDays(last, 31)].map((date) => Number(date.slice(0, 4))));
  const files = await Promise.all([...years].filter((year) => year >= 1970 && year < 2100).map((year) => get(`calendar/${year}`)));
  return new Map(files.flatMap((file) => file.days).map((day) => [day.date, day]));
}

// calendar draws whole weeks, and greys the days for which isOutside is true.
export function calendar({ weeks, shifts, rota, holidays, isOutside }) {
  const zone = rota.time_zone;
  const people = rota.layers.flatMap((layer) => layer.users);
  const colourOf = ({ users: [first] }) => {
    const place = people.findIndex((user) => sameID(user, first));
    if (place >= 0) return place % COLOURS;
    return sameID(first, rota.fallback[0]) ? "fallback" : (people.push(first) - 1) % COLOURS;
  };
  const timed = shifts.map((shift) => ({ ...shift, from: Date.parse(shift.start), to: Date.parse(shift.end) }));
  const today = dateIn(now(), zone);

  return h("div.calendar",
    h("div.weekdays", { "aria-hidden": "true" }, weekdayNames().map((name) => h("span", name))),
    h("ol", dates(weeks.first, weeks.last).map((date) => {
      const [start, end] = [date, addDays(date, 1)].map((day) => midnight(day, zone));
      const holiday = holidays.get(date);
      const rest = holiday?.isOffDay ?? weekday(date) >= 5;
      return h(`li.date${rest ? ".rest" : ""}${isOutside(date) ? ".outside" : ""}`, { "data-key": date, "aria-current": date === today && "date" },
        dateHeading(date, holiday),
        h("ul", timed.filter(({ from, to }) => from < end && to > start).map((shift) =>
          h("li.shift", { "data-colour": colourOf(shift), title: `${wallText(shift.start, zone)} – ${wallText(shift.end, zone)}` },
            shift.from >= start ? h("time", wallTime(shift.start, zone).slice(11)) : h("span.goes-on", "…"), " ", verbatim(whoIsOn(shift))))));
    })));
}

function dateHeading(date, holiday) {
  const [, month, day] = date.split("-").map(Number);
  return h("div.heading-of-day",
    h("time", { datetime: date }, h(day === 1 ? "span.month.first" : "span.month", `${month}/`), day),
    h("span.weekday", weekdayNames()[weekday(date)]),
    holiday && h(`span.badge.${holiday.isOffDay ? "good" : "warn"}`, { title: holiday.name }, holiday.isOffDay ? say("休", "Off") : say("班", "Work")));
}
