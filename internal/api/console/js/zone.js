// Dates and clocks in a zone that need not be the reader's. A date is "2027-01-04",
// and a wall time "2027-01-04T09:00".

const DAY_MS = 86_400_000;

const formats = new Map();

export function wallTime(time, zone) {
  // Swedish writes both as ISO 8601 does.
  if (!formats.has(zone)) formats.set(zone, new Intl.DateTimeFormat("sv", { timeZone: zone, dateStyle: "short", timeStyle: "short" }));
  return formats.get(zone).format(new Date(time)).replace(" ", "T");
}

export const dateIn = (time, zone) => wallTime(time, zone).slice(0, 10);

export const wallText = (time, zone) => wallTime(time, zone).replace("T", " ");

// instant is when a zone's clocks show a wall time, in milliseconds.
export function instant(wall, zone) {
  const wanted = Date.parse(`${wall}Z`);
  const correct = (guess) => guess + wanted - Date.parse(`${wallTime(guess, zone)}Z`);
  return correct(correct(wanted)); // twice, in case the offset changes in between
}

export const midnight = (date, zone) => instant(`${date}T00:00`, zone);

export const isDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text ?? "") && !Number.isNaN(Date.parse(text));

export const addDays = (date, days) => new Date(Date.parse(date) + days * DAY_MS).toJSON().slice(0, 10);

// weekday is 0 on Monday.
export const weekday = (date) => (new Date(date).getUTCDay() + 6) % 7;

// dates lists those from first to last.
export function dates(first, last) {
  return Array.from({ length: (Date.parse(last) - Date.parse(first)) / DAY_MS + 1 }, (_, i) => addDays(first, i));
}
