// Reply times, plotted against the 5 s after which WeCom gives up.

import { now } from "../api.js";
import { h, svg } from "../dom.js";
import { clock, counted, latency, number } from "../format.js";
import { say } from "../preferences.js";
import { panel } from "../widgets.js";

const SPAN_MINUTES = 15;
const LIMIT_MS = 5000;
// The scale is logarithmic, or a usual reply would be too small to see beside the limit.
const TOP_MS = 10_000;
const GRID_MS = [1, 10, 100, 1000];

// Places are percentages, so that the plot fits any width without stretching its text.
const y = (ms) => `${100 - (100 * Math.log(Math.min(Math.max(ms, 1), TOP_MS))) / Math.log(TOP_MS)}%`;
const x = (minutesAgo) => `${Math.min(Math.max(100 - (100 * minutesAgo) / SPAN_MINUTES, 0), 100)}%`;

export function repliesPanel(intervals) {
  const legend = [h("span.legend.slowest", say("最慢", "Slowest")), h("span.legend.mean", say("平均", "Mean"))];
  const label = say("最近 15 分钟每次点击的应答耗时", "How long presses took to answer in the last 15 minutes");
  return panel("replies", say("应答耗时", "Reply times"), legend,
    h("div.plot", svg("svg", { role: "img", "aria-label": label },
      GRID_MS.map((ms) => level("grid", ms)),
      level("limit", LIMIT_MS),
      svg("text.limit-name", { x: 4, y: y(LIMIT_MS), dy: -7 }, say("企业微信的时限", "WeCom's limit")),
      [15, 10, 5, 0].map(tick),
      intervals.map(mark),
      intervals.length === 0 && svg("text.quiet", { x: "50%", y: "64%" }, say("最近 15 分钟没有点击", "No presses in the last 15 minutes")),
    )),
  );
}

function level(kind, ms) {
  return svg(`g.${kind}`, svg("line", { x1: 0, x2: "100%", y1: y(ms), y2: y(ms) }), svg("text", { x: -8, y: y(ms), dy: 4 }, latency(ms)));
}

function tick(minutesAgo) {
  const text = minutesAgo === 0 ? say("现在", "now") : say(`${minutesAgo} 分钟前`, `${minutesAgo} min ago`);
  return svg("text.tick", { x: x(minutesAgo), y: "100%", dy: 20 }, text);
}

function mark({ start, count, mean_ms: mean, max_ms: slowest }) {
  const at = x((now() - new Date(start)) / 60_000);
  return svg(`g.interval${slowest >= LIMIT_MS ? ".late" : ""}`, { "data-key": start },
    svg("title", say(
      `${clock(start)} · ${number(count)} 次点击，平均 ${latency(mean)}，最慢 ${latency(slowest)}`,
      `${clock(start)} · ${counted(count, "press", "presses")}, mean ${latency(mean)}, slowest ${latency(slowest)}`,
    )),
    svg("line.slowest", { x1: at, x2: at, y1: "100%", y2: y(slowest) }),
    svg("circle.mean", { cx: at, cy: y(mean), r: 2.5 }),
  );
}
