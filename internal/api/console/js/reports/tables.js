// A report's rows, and the hours on call, as tables and as CSV.

import { csvButton } from "../csv.js";
import { h } from "../dom.js";
import { lasting, number } from "../format.js";
import { say } from "../preferences.js";
import { choicesOf, term } from "../terms.js";
import { empty, panel, segments, table, verbatim, warnings } from "../widgets.js";
import { OUTCOMES, outcomesBar, outcomesText } from "./charts.js";

const ROWS_SHOWN = 100;

const person = (user, name) => h("span.person", verbatim(name ?? user), name && h("small", verbatim(user)));

// rowsPanel takes choose(by), and cardsOf(row), which gives the address of a row's cards, if there is one.
export function rowsPanel({ by, items }, choose, cardsOf) {
  const most = items.reduce((n, row) => Math.max(n, row.cards), 0);
  const timing = (time) => time && [lasting(time.median_seconds), h("small", `P90 ${lasting(time.p90_seconds)}`)];
  const headings = [term("grouping", by), say("卡片数", "Cards"), say("结果", "Outcomes"), say("决出用时", "To decide"), say("结束用时", "To end")];
  const cells = (row) => {
    const name = by === "rule" ? term("rule", row.key) : person(row.key, row.name);
    return [
      cardsOf(row) ? h("a", { href: cardsOf(row) }, name) : name,
      number(row.cards), [outcomesBar(row, most), h("small", outcomesText(row))], timing(row.time_to_decide), timing(row.time_to_end),
    ];
  };
  return panel("figures-by", say("明细", "In detail"), csvButton(`report-by-${by}`, reportColumns(by), () => items),
    segments(say("分组方式", "Group by"), choicesOf("grouping"), by, choose),
    items.length === 0 ? empty(say("没有可列出的内容", "Nothing to list")) : table(headings, items.slice(0, ROWS_SHOWN).map((row) => ({ key: row.key, cells: cells(row) }))),
    items.length > ROWS_SHOWN && h("footer", h("span.muted",
      say(`显示前 ${ROWS_SHOWN} 行，CSV 里有全部 ${number(items.length)} 行。`, `These are the first ${ROWS_SHOWN} rows. The CSV has all ${number(items.length)}.`))));
}

function reportColumns(by) {
  return [
    [term("grouping", by), (row) => row.key],
    ...(by === "winner" ? [[say("姓名", "Name"), (row) => row.name]] : []),
    [say("卡片数", "Cards"), (row) => row.cards],
    ...OUTCOMES.map((outcome) => [term("counted", outcome), (row) => row.outcomes[outcome]]),
    [say("决出用时中位数（秒）", "Median seconds to decide"), (row) => row.time_to_decide?.median_seconds],
    [say("决出用时 P90（秒）", "P90 seconds to decide"), (row) => row.time_to_decide?.p90_seconds],
    [say("结束用时中位数（秒）", "Median seconds to end"), (row) => row.time_to_end?.median_seconds],
    [say("结束用时 P90（秒）", "P90 seconds to end"), (row) => row.time_to_end?.p90_seconds],
  ];
}

export function hoursPanel(report) {
  const total = (row) => Math.round(100 * (row.workday_hours + row.restday_hours)) / 100;
  const hours = [
    [say("工作日（小时）", "Hours on workdays"), (row) => row.workday_hours],
    [say("休息日（小时）", "Hours on rest days"), (row) => row.restday_hours],
    [say("合计", "In all"), total],
  ];
  const columns = [[say("账号", "User id"), (row) => row.user], [say("姓名", "Name"), (row) => row.name], [say("值班表", "Rota"), (row) => row.rota], ...hours];
  return panel("hours", say("值班时长", "Hours on call"), csvButton("hours", columns, () => report.items),
    warnings(report.warnings),
    table([say("值班人", "Person"), say("值班表", "Rota"), ...hours.map(([heading]) => heading)], report.items.map((row) => ({
      key: `${row.user} ${row.rota}`,
      cells: [person(row.user, row.name), verbatim(row.rota), ...hours.map(([, value]) => number(value(row)))],
    }))));
}
