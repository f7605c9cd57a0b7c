// How a destination stands, in words.

import { h } from "../dom.js";
import { counted, moment, number } from "../format.js";
import { say } from "../preferences.js";
import { waitText } from "../waits.js";
import { badge, verbatim } from "../widgets.js";

// failureOf gives the { tone, headline, detail } of a destination whose latest runs failed.
export function failureOf({ trouble, failing, waiting, dead }) {
  if (trouble) {
    return { tone: "bad", headline: say("持续出错，任务正在排队", "is failing, and its jobs wait"), detail: [
      h("span.line", say(`自 ${moment(trouble.since)} 起。排除故障后，任务会自动继续。`, `Since ${moment(trouble.since)}. They go on by themselves once the cause is mended.`)),
      verbatim(`${trouble.node}: ${trouble.error}`),
    ] };
  }
  if (!failing) return null;
  const { runs, since, error } = failing;
  const detail = [
    h("span.line", say(`自 ${moment(since)} 起失败 ${number(runs)} 次，没有一次成功。`, `${counted(runs, "attempt")} failed since ${moment(since)}, and none succeeded.`)),
    verbatim(error),
  ];
  // With nothing left to try, nobody can tell whether it has been mended.
  if (waiting + dead === 0) return { tone: "warn", headline: say("最近一次尝试失败", "failed when it was last tried"), detail };
  return { tone: "bad", headline: say("持续出错", "is failing"), detail };
}

export const waitLines = (waits) => waits.map((wait) => h("span.line", say(`${number(wait.jobs)} 条：`, `${number(wait.jobs)}: `), waitText(wait)));

export function standingBadge(destination) {
  const { paused, configured, dead, waits, lists } = destination;
  // At format 1 only the jobs themselves remember that they failed.
  const retrying = lists.some(({ state, jobs }) => state === "waiting" && jobs.length > 0 && jobs.every((job) => job.attempts > 0));
  const failure = failureOf(destination);
  if (paused) return badge("warn", say("已暂停", "Paused"));
  if (failure?.tone === "bad" || retrying) return badge("bad", say("故障", "Failing"));
  if (!configured) return badge("warn", say("已不在配置中", "No longer configured"));
  if (dead > 0 || failure) return badge("warn", say("待处理", "Needs attention"));
  return waits ? badge("warn", say("等待额度", "Waiting for room")) : badge("good", say("正常", "Running"));
}
