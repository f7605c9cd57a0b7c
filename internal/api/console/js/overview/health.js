// The lines at the top of the overview: whether anything needs a person.

import { get } from "../api.js";
import { cardLink, titleOf } from "../cards/summary.js";
import { h } from "../dom.js";
import { counted, joined, moment, number, sum } from "../format.js";
import { say } from "../preferences.js";
import { failureOf, waitLines } from "../queue/standing.js";
import { cardsAddress } from "../route.js";
import { notice, queueLink, verbatim } from "../widgets.js";

const STUCK_COUNTED = 50;
const STUCK_SHOWN = 5;

export const loadStuck = () => get("cards", { stuck: true, limit: STUCK_COUNTED });

export function health(status, stuck) {
  const others = [stuckNotice(stuck), channelNotices(status), queueNotices(status.queue)].flat(Infinity).filter(Boolean);
  return h("div.health", clusterNotice(status, others.length > 0), others);
}

function clusterNotice({ leader, healthy, current, members }, troubled) {
  const ready = members.filter((member) => member.ready).length;
  const count = say(`${ready}/${members.length} 个节点就绪`, `${ready} of ${counted(members.length, "node")} ready`);
  if (!leader || !current) {
    return notice("bad", say("联系不上主节点，点击暂时无法处理", "No leader is in reach, so presses cannot be answered"),
      say(`${count}。需要过半节点在线；下面的数字可能不是最新的。`, `${count}. A majority must be up. The figures below may be out of date.`));
  }
  if (!healthy) {
    return notice("warn", say(`集群仍在服务，但只有 ${count}`, `The cluster is serving, with only ${count}`));
  }
  // Healthy nodes are not the whole truth while work is going nowhere.
  if (troubled) return notice("plain", say(`${count}，但下面的情况需要留意`, `${count}, but not all is well`));
  return notice("good", say(`集群运行正常，${count}`, `The cluster is healthy: ${count}`));
}

function stuckNotice({ items = [], more } = {}) {
  const count = `${items.length}${more ? "+" : ""}`;
  return items.length > 0 && notice("bad",
    say(`${count} 张卡片卡住了，需要有人处理`, `${count} ${items.length === 1 ? "card is" : "cards are"} stuck, and ${items.length === 1 ? "needs" : "need"} somebody to step in`),
    items.slice(0, STUCK_SHOWN).map((card) => cardLink(card.id, titleOf(card))),
    h("a.button", { href: cardsAddress({ state: "stuck" }) }, say("查看全部", "See them all")));
}

function channelNotices({ apps = [], bots }) {
  return [
    apps.map(({ name, disabled, warned, disable_at: at }) => [
      disabled && notice("bad", say(["应用 ", verbatim(name), " 已被企业微信停用，发不出卡片"], ["WeCom has disabled the app ", verbatim(name), ", so it sends nothing"])),
      warned && !disabled && notice("warn", say(["应用 ", verbatim(name), " 长期未使用，即将被企业微信停用"], ["WeCom will disable the app ", verbatim(name), ", which is long unused"]), at && moment(at)),
    ]),
    bots.filter((bot) => !bot.connected).map(({ name, error }) =>
      notice("bad", say(["智能机器人 ", verbatim(name), " 未连接"], ["The bot ", verbatim(name), " is not connected"]), error && verbatim(error))),
  ];
}

function queueNotices(queue) {
  const names = (destinations) => verbatim(joined(destinations.map((destination) => destination.name)));
  const paused = queue.filter((destination) => destination.paused);
  const dead = sum(queue, (destination) => destination.dead);
  return [
    queue.map((destination) => {
      const failure = !destination.paused && failureOf(destination);
      return failure && notice(failure.tone, [verbatim(destination.name), " ", failure.headline], failure.detail, queueLink());
    }),
    queue.filter(({ waits }) => waits).map(({ name, waits }) => {
      const count = sum(waits, (wait) => wait.jobs);
      return notice("warn", [verbatim(name), say(` 有 ${number(count)} 条消息在等待发送`, ` has ${counted(count, "send")} waiting`)], waitLines(waits), queueLink());
    }),
    paused.length > 0 && notice("warn", [say("已暂停：", "Paused: "), names(paused)], waitingIn(paused), queueLink()),
    dead > 0 && notice("warn", say(`${number(dead)} 个死信任务等待重试或丢弃`, `${counted(dead, "dead job")} to retry or drop`), null, queueLink()),
  ];
}

function waitingIn(destinations) {
  const count = sum(destinations, (destination) => destination.waiting);
  return count > 0 && say(`${number(count)} 个任务在等待恢复`, `${counted(count, "job")} waiting`);
}
