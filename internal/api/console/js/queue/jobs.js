// A destination's waiting or dead jobs.

import { cardLink } from "../cards/summary.js";
import { csvButton, everyItem } from "../csv.js";
import { h } from "../dom.js";
import { moment, number, relative } from "../format.js";
import { say } from "../preferences.js";
import { term } from "../terms.js";
import { waitText } from "../waits.js";
import { button, table, termBadge, verbatim } from "../widgets.js";
import { deadJobOrders, pathOf } from "./orders.js";

export function jobList(destination, { state, total, jobs, expand }, titles, buttonsFor) {
  const dead = state === "dead";
  const headings = [
    say("卡片", "Card"), say("任务", "Job"), say("尝试次数", "Attempts"), say("最近的错误", "Last error"), say("入队时间", "Queued"),
    dead ? "" : say("下次尝试", "Next attempt"),
  ];
  const row = (job) => ({
    key: job.id,
    cells: [
      [job.card_id ? cardLink(job.card_id, titles.get(job.card_id)) : "–", job.outdated && termBadge("outdated", job.outdated.since)],
      [term("job", job.kind), h("small", verbatim([`#${job.id}`, job.event].filter(Boolean).join(" · ")))],
      number(job.attempts),
      job.last_error && h("code.error", verbatim(job.last_error)),
      relative(job.created_at),
      dead ? buttonsFor(deadJobOrders(destination, job, titles.get(job.card_id))) : nextAttempt(job),
    ],
  });
  return h("div.jobs", { "data-key": state },
    h("div.caption",
      h("h3", dead ? say("死信任务", "Dead jobs") : say("排队的任务", "Waiting jobs")),
      h("span.muted", dead && say("不会再自动重试", "They are not tried again unless you say so")),
      jobsCSV(destination, state),
      dead && total > 1 && buttonsFor(deadJobOrders(destination)),
    ),
    table(headings, jobs.map(row)),
    total > jobs.length && h("footer",
      h("span.muted", say(`最早的 ${jobs.length} 个，共 ${number(total)} 个`, `The oldest ${jobs.length} of ${number(total)}`)),
      expand ? button(say("显示更多", "Show more"), expand, "small") : h("code", `dibs queue jobs ${destination.name}`)),
  );
}

function nextAttempt({ waiting = { for: "turn" } }) {
  if (waiting.for === "paused") return say("恢复之后", "Once resumed");
  if (waiting.for === "turn") return say("尽快", "As soon as possible");
  return [waiting.until && relative(waiting.until), h("small", waitText({ ...waiting, until: null }))];
}

function jobsCSV(destination, state) {
  return csvButton("jobs", [
    [say("任务编号", "Job"), (job) => job.id],
    [say("目的地", "Destination"), (job) => job.destination],
    [say("任务", "Kind"), (job) => term("job", job.kind)],
    [say("事件", "Event"), (job) => job.event],
    [say("卡片 ID", "Card id"), (job) => job.card_id],
    [say("优先级", "Priority"), (job) => term("priority", job.priority)],
    [say("尝试次数", "Attempts"), (job) => job.attempts],
    [say("最近的错误", "Last error"), (job) => job.last_error],
    [say("入队时间", "Queued"), (job) => moment(job.created_at)],
    [say("备注", "Remark"), (job) => term("outdated", job.outdated?.since) ?? term("wait", job.waiting?.for)],
  ], () => everyItem(`${pathOf(destination)}/jobs`, { state }));
}
