// Saves a list as CSV for Excel, by the same rules as the command line.

import { ApiError, explain, get } from "./api.js";
import { day, number } from "./format.js";
import { say } from "./preferences.js";
import { button, toast } from "./widgets.js";

const MAX_ROWS = 100_000;

const MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
const FORMULA = /^\s*[-=+@＝＋－＠]/;
// What Excel would take for a number, a date, a time or a truth value, and what survives that.
const CONVERTED = new RegExp(String.raw`^\s*([($¥￥]?[.,]?\d[-+\d.,/: e%)年月日]*([ap]m?)?|true|false|(\d+[-/ ]?)?${MONTH}[-/ ]?\d+|\d+[-/ ]?${MONTH})\s*$`, "i");
const INTACT = /^(0|[1-9]\d{0,10}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)$/;

// An apostrophe disarms a formula, and a tab, which does not show, keeps 00123 from becoming 123.
function cell(value) {
  if (typeof value === "number") return value;
  let text = value || "";
  if (FORMULA.test(text)) text = `'${text}`;
  else if (CONVERTED.test(text) && !INTACT.test(text)) text += "\t";
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function save(name, blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

class TooManyRows extends Error {}

// everyItem reads a listing to its end, since half of one would pass for the whole.
export async function everyItem(path, query) {
  const items = [];
  for (let page = { more: true }; page.more;) {
    page = await get(path, { ...query, limit: 1000, cursor: page.next_cursor });
    if (items.push(...page.items) > MAX_ROWS) throw new TooManyRows();
  }
  return items;
}

// saveButton runs a download, and says so if it fails.
export function saveButton(label, download) {
  return button(label, async () => {
    toast(say("正在导出…", "Exporting…"), { stays: true });
    try {
      await download();
      toast(say("已导出", "Exported"));
    } catch (error) {
      if (error instanceof ApiError) toast(explain(error));
      else if (error instanceof TooManyRows) {
        toast(say(`超过 ${number(MAX_ROWS)} 行。请缩小范围，或改用命令行导出。`, `There are over ${number(MAX_ROWS)} rows. Narrow the list, or use the command line.`));
      } else throw error;
    }
  }, "small");
}

// csvButton takes columns as [heading, item => text or number], and a function that gives the items.
export function csvButton(name, columns, items) {
  return saveButton(say("导出 CSV", "CSV"), async () => {
    const rows = [columns.map(([heading]) => heading), ...(await items()).map((item) => columns.map(([, value]) => value(item)))];
    const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
    save(`dibs-${name}-${day(Date.now())}.csv`, new Blob(["\ufeff", ...lines], { type: "text/csv;charset=utf-8" }));
  });
}
