// The queue: each destination, with its waiting and dead jobs.

import { get } from "../api.js";
import { loadTitles } from "../cards/summary.js";
import { orderButton } from "../confirm.js";
import { h } from "../dom.js";
import { number, relative } from "../format.js";
import { say } from "../preferences.js";
import { isAdmin } from "../session.js";
import { term } from "../terms.js";
import { notice, verbatim } from "../widgets.js";
import { jobList } from "./jobs.js";
import { destinationOrders, pathOf, resumeAllOrder } from "./orders.js";
import { failureOf, standingBadge, waitLines } from "./standing.js";

const FEW_JOBS = 5;
const MANY_JOBS = 100;

export function queuePage(live) {
  const expanded = new Set();
  const buttonsFor = (orders) => isAdmin() && h("div.actions", orders.map((order) => orderButton(order, () => live.refresh())));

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
      destinations.sort((a, b) => rank(a) - rank(b));
      const ids = destinations.flatMap(({ lists }) => lists.flatMap(({ jobs }) => jobs.map((job) => job.card_id)));
      return { destinations, titles: await loadTitles(ids, previous?.titles) };
    },

    view: ({ destinations, titles }) => [
      h("div.heading",
        h("h1", say("队列", "Queue")),
        !isAdmin() && h("span.muted", say("暂停、恢复和重试需要管理员令牌", "Pausing, resuming and retrying need an admin's token")),
        destinations.filter((destination) => destination.paused).length > 1 && buttonsFor([resumeAllOrder()]),
      ),
      destinations.map((destination) => destinationPanel(destination, titles, buttonsFor)),
    ],
  };
}

// Dead jobs come first, where others' passing jobs cannot move their buttons.
// Adoption has no jobs, and comes last.
function rank({ name, dead }) {
  if (dead > 0) return 0;
  return name === "adopt" ? 2 : 1;
}

function destinationPanel(destination, titles, buttonsFor) {
  const { name, waits, lists } = destination;
  const failure = failureOf(destination);
  const [kind] = name.split(":");
  const figure = (label, value, alarming) => h("div.figure", h(alarming ? "strong.warning" : "strong", value), h("small", label));
  return h("section.destination.panel", { "data-key": name },
    h("header",
      h("div.name", h("h2", verbatim(name), standingBadge(destination)), h("small", term("destination", kind))),
      kind !== "adopt" && h("div.figures",
        figure(say("排队", "Waiting"), number(destination.waiting)),
        figure(say("死信", "Dead"), number(destination.dead), destination.dead > 0),
        figure(say("最早入队", "Oldest"), destination.oldest_at ? relative(destination.oldest_at) : "–"),
      ),
      buttonsFor(destinationOrders(destination)),
    ),
    failure && notice(failure.tone, [verbatim(name), " ", failure.headline], failure.detail),
    waits && notice("warn", say("有消息在等待发送", "Some sends have to wait"), waitLines(waits)),
    lists.filter(({ jobs }) => jobs.length > 0).map((list) => jobList(destination, list, titles, buttonsFor)),
  );
}
