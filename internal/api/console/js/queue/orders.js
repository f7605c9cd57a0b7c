// What an admin can do to the queue.

import { getPage } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { say } from "../preferences.js";
import { term } from "../terms.js";
import { notice, verbatim } from "../widgets.js";

// One order takes no more jobs than this.
const MAX_RETRIED = 10_000;
const OUTDATED_SHOWN = 5;

export const pathOf = (destination) => `queue/${encodeURIComponent(destination.name)}`;

export function destinationOrders(destination) {
  const order = (verb, details) => ({ path: `${pathOf(destination)}/${verb}`, subject: verbatim(destination.name), ...details });
  const adoption = destination.name === "adopt";
  const pause = order("pause", {
    label: say("暂停", "Pause"),
    consequence: adoption
      ? say("恢复之前，不再接管新的卡片。", "No new card is adopted until you resume.")
      : say("任务会留在队列里，恢复后继续执行，不会丢失。", "Its jobs wait until you resume. None is lost."),
  });
  const resume = order("resume", {
    label: say("恢复", "Resume"),
    consequence: adoption
      ? say("重新开始接管其他系统发出的卡片。", "Cards that other systems sent are adopted again.")
      : say("排队的任务会立即开始执行。", "Its waiting jobs start at once."),
  });
  const clear = order("clear", {
    label: say("清空", "Clear"),
    danger: true,
    consequence: say("丢弃全部排队的任务和死信任务，依赖它们的卡片会失败。此操作无法撤销。",
      "Every job, waiting or dead, is dropped, and the cards that depend on them fail. This cannot be undone."),
  });
  // Clearing is offered only where the jobs are going nowhere.
  const stuck = destination.waiting > 0 && (destination.paused || destination.trouble || destination.failing || !destination.configured);
  return [...(stuck ? [clear] : []), destination.paused ? resume : pause];
}

// deadJobOrders are for one dead job or, without one, for all of them.
export function deadJobOrders(destination, job, cardTitle) {
  const order = (verb, details) => ({
    path: `${pathOf(destination)}/${verb}`,
    body: { job: job?.id },
    subject: verbatim([destination.name, job && `#${job.id}`, job?.event, cardTitle].filter(Boolean).join(" · ")),
    ...details,
  });
  return [
    order("retry", {
      label: job ? say("重试", "Retry") : say("全部重试", "Retry all"),
      consequence: say("放回队列，重新执行。", "The work goes back into the queue, and is tried afresh."),
      caution: () => destination.name.startsWith("backend:") && outdatedCalls(destination, job),
    }),
    order("drop", {
      label: job ? say("丢弃", "Drop") : say("全部丢弃", "Drop all"),
      danger: true,
      consequence: say("丢弃后永远不会再执行。此操作无法撤销。", "The work will never be done. This cannot be undone."),
    }),
  ];
}

// outdatedCalls warns of the dead calls, or of the one, whose cards have moved on.
async function outdatedCalls(destination, job) {
  const { items } = await getPage(`${pathOf(destination)}/jobs`, { state: "dead", limit: MAX_RETRIED });
  const outdated = items.filter(({ id, outdated }) => outdated && (!job || id === job.id));
  const dropped = job ? 0 : outdated.filter(({ outdated }) => outdated.dropped).length;
  const sent = outdated.length - dropped;
  return outdated.length > 0 && notice("warn", say("这些调用已经过时：卡片后来又有了变化", "Out of date: the card has moved on since the call was queued"), [
    outdated.slice(0, OUTDATED_SHOWN).map(({ id, event, outdated }) => h("span.line", h("code", `#${id} ${event}`), " ", term("outdated", outdated.since))),
    sent > 0 && h("span.line", say(`${number(sent)} 个调用会原样发出，业务系统可能据此再处理一次。如果不再需要，请改为丢弃。`,
      `The backend gets ${counted(sent, "call")} unchanged, and may act on old news. Drop what is no longer wanted.`)),
    dropped > 0 && h("span.line", say(`${number(dropped)} 个调用的结果已作废，会被直接丢弃。`, `${counted(dropped, "call")} will be dropped, since the decision was called off.`)),
  ]);
}

export function resumeAllOrder() {
  return {
    path: "queue/resume",
    label: say("全部恢复", "Resume all"),
    subject: say("所有已暂停的目的地", "Every paused destination"),
    consequence: say("排队的任务会立即开始执行。如果刚从备份恢复，请先确认它们仍然需要执行。",
      "Their waiting jobs start at once. After a restore, first make sure that they are still wanted."),
  };
}
