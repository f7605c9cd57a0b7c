// A destination's waiting or dead jobs.

import { now } from "../api.js";
import { cardLink } from "../cards/summary.js";
import { h } from "../dom.js";
import { number, relative } from "../format.js";
import { say } from "../preferences.js";
import { term } from "../terms.js";
import { button, table, verbatim } from "../widgets.js";
import { deadJobOrders } from "./orders.js";

export function jobList(destination, { state, total, jobs, expand }, titles, steer) {
  const dead = state === "dead";
  const headings = [
    say("卡片", "Card"), say("任务", "Job"), say("尝试次数", "Attempts"), say("最近的错误", "Last error"), say("入队时间", "Queued"),
    dead ? "" : say("下次尝试", "Next attempt"),
  ];
  const row = (job) => ({
    key: job.id,
    cells: [
      job.card_id ? cardLink(job.card_id, titles.get(job.card_id)) : "–",
      [term("job", job.kind), h("small", verbatim([`#${job.id}`, job.event].filter(Boolean).join(" · ")))],
      number(job.attempts),
      job.last_error && h("code.error", verbatim(job.last_error)),
      relative(job.created_at),
      dead ? steer(deadJobOrders(destination, job, titles.get(job.card_id))) : nextAttempt(destination, job),
    ],
  });
  return h("div.jobs", { "data-key": state },
    h("div.caption",
      h("h3", dead ? say("失败的任务", "Dead jobs") : say("排队的任务", "Waiting jobs")),
      h("span.muted", dead && say("不会再自动重试", "They are not tried again unless you say so")),
      dead && total > 1 && steer(deadJobOrders(destination)),
    ),
    table(headings, jobs.map(row)),
    total > jobs.length && h("footer",
      h("span.muted", say(`最早的 ${jobs.length} 个，共 ${number(total)} 个`, `The oldest ${jobs.length} of ${number(total)}`)),
      expand ? button(say("显示更多", "Show more"), expand, "small") : h("code", `dibs queue jobs ${destination.name}`)),
  );
}

function nextAttempt(destination, job) {
  if (destination.paused) return say("恢复之后", "Once resumed");
  return new Date(job.due_at) > now() + 2000 ? relative(job.due_at) : say("尽快", "As soon as possible");
}
