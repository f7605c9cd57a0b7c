// Step 3: the nodes, with buttons that kill the leader and bring it back.

import { act } from "./api.js";
import { button, h, onChange } from "./dom.js";
import { say } from "./language.js";
import { Note } from "./note.js";
import { step } from "./step.js";

const ROLES = {
  leader: say("主节点", "leader"),
  follower: say("从节点", "follower"),
  stopped: say("已停止", "stopped"),
};

export function clusterStep() {
  const list = h("ul.nodes");
  const note = new Note();
  const kill = button("button.chip.danger", say("停掉主节点", "Kill the leader"), () => note.attempt(() => act("stop-leader")));
  const start = button("button.chip", say("全部启动", "Start all"), () => note.attempt(() => act("start-nodes")));

  const draw = onChange((nodes) => {
    list.replaceChildren(...nodes.map((node) => h(`li.${roleOf(node)}`, h("strong", node.name), h("span", ROLES[roleOf(node)]))));
    kill.disabled = !nodes.some((node) => node.leader);
    start.disabled = nodes.every((node) => node.running);
    note.rest(...condition(nodes));
  });
  return {
    element: step("cluster", say("制造一次故障", "Break the cluster"), h("div.chips", kill, start), list, note.element),
    update: (state) => draw(state.nodes),
  };
}

function roleOf({ running, leader }) {
  if (!running) return "stopped";
  return leader ? "leader" : "follower";
}

// condition is the text and the tone of the note under the nodes.
function condition(nodes) {
  const running = nodes.filter((node) => node.running).length;
  const leader = nodes.find((node) => node.leader);
  if (running <= nodes.length / 2) {
    return [say("未过半数：点击会被拒绝，数据都还在。", "No majority: presses are refused, nothing is lost."), "bad"];
  }
  if (!leader) return [say("正在选举新的主节点……", "Electing a new leader…"), "warn"];
  if (running < nodes.length) {
    return [say(`${leader.name} 已接管，卡片照常可点。`, `${leader.name} took over. Cards still work.`), "good"];
  }
  return [say("停掉一个，另外两个会接着工作。", "Kill one, and two carry on."), "quiet"];
}
