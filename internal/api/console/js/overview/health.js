// The lines at the top of the overview: whether anything needs a person.

import { h } from "../dom.js";
import { counted, joined, number, sum } from "../format.js";
import { say } from "../preferences.js";
import { notice, queueLink, verbatim } from "../widgets.js";

export function health(status) {
  return h("div.health", clusterNotice(status), queueNotices(status.queue));
}

function clusterNotice({ leader, healthy, current, members }) {
  const ready = members.filter((member) => member.ready).length;
  const count = say(`${ready}/${members.length} 个节点就绪`, `${ready} of ${counted(members.length, "node")} ready`);
  if (!leader || !current) {
    return notice("bad", say("联系不上主节点，点击暂时无法处理", "No leader is in reach, so presses cannot be answered"),
      say(`${count}。需要过半节点在线；下面的数字可能不是最新的。`, `${count}. A majority must be up. The figures below may be out of date.`));
  }
  if (!healthy) {
    return notice("warn", say(`集群仍在服务，但只有 ${count}`, `The cluster is serving, with only ${count}`));
  }
  return notice("good", say(`集群运行正常，${count}`, `The cluster is healthy: ${count}`));
}

// Healthy nodes are not the whole truth while work is going nowhere.
function queueNotices(queue) {
  const names = (destinations) => verbatim(joined(destinations.map((destination) => destination.name)));
  const failing = queue.filter((destination) => destination.trouble && !destination.paused);
  const paused = queue.filter((destination) => destination.paused);
  const dead = sum(queue, (destination) => destination.dead);
  return [
    failing.map(({ name, trouble }) =>
      notice("bad", [verbatim(name), say(" 持续出错，任务正在排队", " is failing, and its jobs wait")], verbatim(trouble.error), queueLink())),
    paused.length > 0 && notice("warn", [say("已暂停：", "Paused: "), names(paused)], null, queueLink()),
    dead > 0 && notice("warn", say(`${number(dead)} 个失败任务等待重试或丢弃`, `${counted(dead, "dead job")} to retry or drop`), null, queueLink()),
  ];
}
