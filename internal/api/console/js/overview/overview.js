// The overview: whether the cluster is well, and what it is doing.

import { get } from "../api.js";
import { h } from "../dom.js";
import { say } from "../preferences.js";
import { Doctor } from "./doctor.js";
import { health, loadStuck } from "./health.js";
import { nodesPanel } from "./nodes.js";
import { loadRecent, recentPanel } from "./recent.js";
import { repliesPanel } from "./replies.js";
import { tiles } from "./tiles.js";

export function overviewPage(live) {
  const doctor = new Doctor(live.draw);
  return {
    title: () => say("概览", "Overview"),
    concerns: () => true,

    async load(previous) {
      const activity = live.activity.snapshot();
      const status = await get("status");
      doctor.follow(status);
      // Cards need a leader, and the overview matters most when there is none.
      const [recent, stuck] = status.current ? await Promise.all([loadRecent(activity, previous?.recent), loadStuck()]) : [previous?.recent, previous?.stuck];
      return { status, activity, recent, stuck };
    },

    view: ({ status, activity, recent, stuck }) => [
      h("div.heading", h("h1", say("概览", "Overview"))),
      health(status, stuck),
      tiles(status),
      h("div.overview-layout",
        h("div.column", repliesPanel(status.replies), recent && recentPanel(activity, recent)),
        h("div.column", nodesPanel(status), doctor.view()),
      ),
    ],
  };
}
