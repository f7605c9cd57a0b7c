// What an admin can do to the queue.

import { say } from "../preferences.js";
import { verbatim } from "../widgets.js";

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
    consequence: say("丢弃全部排队和失败的任务，依赖它们的卡片会失败。此操作无法撤销。",
      "Every job, waiting or dead, is dropped, and the cards that depend on them fail. This cannot be undone."),
  });
  // Clearing is offered only where the jobs are going nowhere.
  const stuck = destination.waiting > 0 && (destination.paused || destination.trouble || !destination.configured);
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
    }),
    order("drop", {
      label: job ? say("丢弃", "Drop") : say("全部丢弃", "Drop all"),
      danger: true,
      consequence: say("丢弃后永远不会再执行。此操作无法撤销。", "The work will never be done. This cannot be undone."),
    }),
  ];
}

export function resumeAllOrder() {
  return {
    path: "queue/resume",
    label: say("全部恢复", "Resume all"),
    subject: say("所有已暂停的目标", "Every paused destination"),
    consequence: say("排队的任务会立即开始执行。如果刚从备份恢复，请先确认它们仍然需要执行。",
      "Their waiting jobs start at once. After a restore, first make sure that they are still wanted."),
  };
}
