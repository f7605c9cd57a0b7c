// A report's days, as charts. Places are percentages, so that they fit any width.

import { h, svg } from "../dom.js";
import { joined, lasting, number } from "../format.js";
import { say } from "../preferences.js";
import { TERMS, term } from "../terms.js";
import { panel } from "../widgets.js";

const TICKS = 5;
// The levels of the scale of times, in seconds. It is logarithmic, since they run from seconds to days.
const LEVELS = [1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 60 * 86_400, 400 * 86_400];

export const OUTCOMES = Object.keys(TERMS.counted);

const percent = (share) => `${(100 * share).toFixed(2)}%`;

// Each of days is { date, figures }, and has no figures if it had no cards.
export function cardsChart(days, total) {
  const shown = OUTCOMES.filter((outcome) => total.outcomes[outcome] > 0);
  const most = Math.max(...days.map(({ figures }) => figures?.cards ?? 0));
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 4, 1)));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => n * 4 >= most);
  const top = Math.ceil(most / step) * step;
  const column = ({ date, figures }, i) => {
    let below = 0;
    return figures && svg("g", { "data-key": date },
      svg("title", `${date} · ${outcomesText(figures)}`),
      shown.filter((outcome) => figures.outcomes[outcome] > 0).map((outcome) => {
        below += figures.outcomes[outcome];
        return svg("rect", {
          "data-outcome": outcome, x: percent((i + 0.15) / days.length), width: percent(0.7 / days.length),
          y: percent(1 - below / top), height: percent(figures.outcomes[outcome] / top),
        });
      }));
  };
  return chart("by-day", say("每天的卡片", "Cards by day"), days,
    shown.map((outcome) => h("span.swatch", { "data-outcome": outcome }, term("counted", outcome))),
    Array.from({ length: top / step + 1 }, (_, i) => level((i * step) / top, number(i * step))),
    days.map(column));
}

export function timesChart(days, name, title) {
  const times = days.map(({ figures }) => figures?.[name]);
  const slowest = Math.max(0, ...times.map((time) => time?.p90_seconds ?? 0));
  const levels = LEVELS.slice(0, Math.max(LEVELS.findIndex((seconds) => seconds >= slowest), 2) + 1);
  const height = (seconds) => Math.min(Math.log(1 + seconds) / Math.log(1 + levels.at(-1)), 1);
  const mark = (time, i) => {
    const x = percent((i + 0.5) / days.length);
    return time && svg("g", { "data-key": days[i].date },
      svg("title", `${days[i].date} · ${say("中位数", "median")} ${lasting(time.median_seconds)} · P90 ${lasting(time.p90_seconds)}`),
      svg("line.slowest", { x1: x, x2: x, y1: "100%", y2: percent(1 - height(time.p90_seconds)) }),
      svg("circle.mean", { cx: x, cy: percent(1 - height(time.median_seconds)), r: 3 }));
  };
  return chart(name, title, days,
    [h("span.legend.slowest", "P90"), h("span.legend.mean", say("中位数", "Median"))],
    [level(0, "0"), levels.map((seconds) => (seconds > 1 || levels.length < 5) && level(height(seconds), lasting(seconds)))],
    times.map(mark));
}

export function outcomesText({ outcomes }) {
  return joined(OUTCOMES.filter((outcome) => outcomes[outcome] > 0).map((outcome) => `${term("counted", outcome)} ${number(outcomes[outcome])}`));
}

// outcomesBar is one row's cards, against the row that has the most.
export function outcomesBar({ outcomes }, most) {
  let before = 0;
  return svg("svg.share", { "aria-hidden": "true" }, OUTCOMES.filter((outcome) => outcomes[outcome] > 0).map((outcome) => {
    const x = percent(before / most);
    before += outcomes[outcome];
    return svg("rect", { "data-outcome": outcome, x, width: percent(outcomes[outcome] / most), height: "100%" });
  }));
}

function chart(name, title, days, legend, levels, marks) {
  const gap = Math.ceil(days.length / TICKS);
  return panel(name, title, legend, h("div.plot", svg("svg", { role: "img", "aria-label": title },
    levels,
    days.map(({ date }, i) => (days.length - 1 - i) % gap === 0 && svg("text.tick", { x: percent((i + 0.5) / days.length), y: "100%", dy: 20 }, date.slice(5))),
    marks)));
}

function level(height, label) {
  const y = percent(1 - height);
  return svg("g.grid", svg("line", { x1: 0, x2: "100%", y1: y, y2: y }), svg("text", { x: -8, y, dy: 4 }, label));
}
