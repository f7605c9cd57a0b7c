// Line icons on a grid of 24.

import { svg } from "./dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  good: `${RING}M8 12.5l2.8 2.8L16 9.5`,
  busy: `${RING}M12 7v5l3 2`,
  plain: `${RING}M12 11v5M12 8v.01`,
  warn: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.01",
  bad: `${RING}M9 9l6 6M15 9l-6 6`,
  pause: "M9 6v12M15 6v12",
  play: "M8 6v12l10-6z",
  moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4a7.5 7.5 0 0 0 10.5 10.5z",
  sun: "M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.6 5.6l1 1M17.4 17.4l1 1M5.6 18.4l1-1M17.4 6.6l1-1",
  door: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  close: "M7 7l10 10M17 7L7 17",
  forward: "M10 6l6 6-6 6",
  back: "M14 6l-6 6 6 6",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9v.01",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
