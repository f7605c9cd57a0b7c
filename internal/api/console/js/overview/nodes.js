// The members of the cluster, and the bots' sockets.

import { h } from "../dom.js";
import { number } from "../format.js";
import { say } from "../preferences.js";
import { term } from "../terms.js";
import { badge, panel, termBadge, verbatim } from "../widgets.js";

export function nodesPanel({ members, bots, node, term: raftTerm }) {
  return panel("nodes", say("节点", "Nodes"), say(`第 ${raftTerm} 任期`, `Term ${raftTerm}`),
    h("ul", members.map((member) => memberRow(member, member.name === node)), bots.map(botRow)));
}

function memberRow(member, isAnswering) {
  let [tone, standing] = member.ready ? ["good", say("已同步", "In step")] : ["warn", say("未就绪", "Not ready")];
  if (member.lag > 0) standing = say(`落后 ${number(member.lag)} 条`, `${number(member.lag)} behind`);
  if (!member.reachable) [tone, standing] = ["bad", ""];
  return row({
    key: member.id,
    tone,
    name: member.name,
    badge: member.reachable ? termBadge("member", member.role) : badge("bad", say("无法连接", "Unreachable")),
    standing,
    details: [verbatim([member.address, member.version].filter(Boolean).join(" · ")), isAnswering && say(" · 当前节点", " · this node")],
    problem: member.problem,
  });
}

function botRow(bot) {
  let standing = bot.connected ? say("已连接", "Connected") : say("未连接", "Not connected");
  if (bot.evicted) standing = say("连接被其他程序占用", "Taken by another program");
  return row({
    key: `bot:${bot.name}`,
    tone: bot.connected ? "good" : "bad",
    name: bot.name,
    badge: badge("plain", term("destination", "bot")),
    standing,
    problem: !bot.connected && bot.error,
  });
}

function row({ key, tone, name, badge, standing, details, problem }) {
  return h(`li.node.${tone}`, { "data-key": key },
    h("div", h("span.dot"), h("strong", verbatim(name)), badge, h("span.standing", standing)),
    details && h("small", details),
    problem && h("small.warning", verbatim(problem)),
  );
}
