// The queue: each destination, with its waiting and dead jobs.

import { get, now } from "../api.js";
import { cardLink, loadTitles } from "../cards/summary.js";
import { orderButton } from "../confirm.js";
import { h } from "../dom.js";
import { moment, number, relative } from "../format.js";
import { say } from "../preferences.js";
import { maySteerQueue } from "../session.js";
import { term } from "../terms.js";
import { badge, button, notice, table, verbatim } from "../widgets.js";
import { deadJobOrders, destinationOrders, pathOf, resumeAllOrder } from "./orders.js";

const FEW_JOBS = 5;
const MANY_JOBS = 100;

export function queuePage(live) {
  const expanded = new Set();
  const steer = (orders) => maySteerQueue() && h("div.actions", orders.map((order) => orderButton(order, () => live.refresh())));

  // A list is a destination's jobs in one state.
  async function loadList(destination, state) {
    const key = `${destination.name} ${state}`;
    const total = destination[state];
    const limit = expanded.has(key) ? MANY_JOBS : FEW_JOBS;
    const jobs = total > 0 ? (await get(`${pathOf(destination)}/jobs`, { state, limit })).items : [];
    const expand = () => {
      expanded.add(key);
      live.refresh();
    };
    return { state, total, jobs, expand: !expanded.has(key) && expand };
  }

  return {
    title: () => say("队列", "Queue"),
    concerns: () => true,

    async load(previous) {
      const queue = await get("queue");
      const destinations = await Promise.all(queue.destinations.map(async (destination) =>
        ({ ...destination, lists: await Promise.all(["dead", "waiting"].map((state) => loadList(destination, state))) })));
      // Adoption has no jobs, and so comes last.
      destinations.sort((a, b) => (a.name === "adopt") - (b.name === "adopt"));
      const ids = destinations.flatMap(({ lists }) => lists.flatMap(({ jobs }) => jobs.map((job) => job.card_id)));
      return { destinations, titles: await loadTitles(ids, previous?.titles) };
    },

    view: ({ destinations, titles }) => [
      h("div.heading",
        h("h1", say("队列", "Queue")),
        !maySteerQueue() && h("span.muted", say("暂停、恢复和重试需要管理员令牌", "Pausing, resuming and retrying need an admin's token")),
        destinations.filter((destination) => destination.paused).length > 1 && steer([resumeAllOrder()]),
      ),
      destinations.map((destination) => destinationPanel(destination, titles, steer)),
    ],
  };
}

function destinationPanel(destination, titles, steer) {
  const { name, trouble, lists } = destination;
  const [kind] = name.split(":");
  const figure = (label, value, alarming) => h("div.figure", h(alarming ? "strong.warning" : "strong", value), h("small", label));
  return h("section.destination.panel", { "data-key": name },
    h("header",
      h("div.name", h("h2", verbatim(name), stateBadge(destination)), h("small", term("destination", kind))),
      kind !== "adopt" && h("div.figures",
        figure(say("排队", "Waiting"), number(destination.waiting)),
        figure(say("失败", "Dead"), number(destination.dead), destination.dead > 0),
        figure(say("最早入队", "Oldest"), destination.oldest_at ? relative(destination.oldest_at) : "–"),
      ),
      steer(destinationOrders(destination)),
    ),
    trouble && notice("bad",
      say(`自 ${moment(trouble.since)} 起持续出错；排除故障后，任务会自动继续`, `Failing since ${moment(trouble.since)}. Its jobs go on by themselves once the cause is mended`),
      verbatim(`${trouble.node}: ${trouble.error}`)),
    lists.filter(({ jobs }) => jobs.length > 0).map((list) => jobList(destination, list, titles, steer)),
  );
}

function stateBadge({ paused, trouble, configured, dead }) {
  if (paused) return badge("warn", say("已暂停", "Paused"));
  if (trouble) return badge("bad", say("故障", "Failing"));
  if (!configured) return badge("warn", say("已不在配置中", "No longer configured"));
  if (dead > 0) return badge("warn", say("待处理", "Needs attention"));
  return badge("good", say("正常", "Running"));
}

function jobList(destination, { state, total, jobs, expand }, titles, steer) {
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
      job.last_error && h("code.error", job.last_error),
      relative(job.created_at),
      dead ? steer(deadJobOrders(destination, job)) : nextAttempt(destination, job),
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
