// The row of figures at the top.

import { html, svg } from "./dom.js";
import { count, speed } from "./format.js";
import { NEAR_LIMIT } from "./health.js";
import { HISTORY_MS } from "./rates.js";

/**
 * @param {Scene} scene
 * @param {number} end the time at the right edge of the graphs
 */
export function totals({ status, rates }, end) {
  const brokers = status.clusters.flatMap((cluster) => cluster.brokers);
  const up = brokers.filter((broker) => broker.state === "up").length;
  const { open_sessions: open, session_limit: limit } = status;
  /** @type {(title: string, key: keyof Rate, format: (value: number) => string) => Element} */
  const rate = (title, key, format) =>
    figure(title, [rates.total ? format(rates.total[key]) : "–"], graph(rates.history, key, end));
  return [
    share("Brokers up", up, brokers.length, "good.health"),
    share("Sessions", open, limit, open > NEAR_LIMIT * limit ? "bad" : ""),
    rate("To brokers", "toBroker", speed),
    rate("To clients", "toClient", speed),
    rate("Requests", "requests", (requests) => `${count(requests)}/s`),
  ];
}

/**
 * @param {string} title
 * @param {number} part
 * @param {number} whole
 * @param {string} tone
 */
function share(title, part, whole, tone) {
  const bar = { y: 20, height: 5, rx: 2.5 };
  return figure(
    title,
    [count(part), html("small", {}, ` of ${count(whole)}`)],
    svg(
      `svg.${tone}`,
      { "aria-hidden": "true" },
      svg("rect.track", { ...bar, width: "100%" }),
      svg("rect.level", { ...bar, width: `${part === 0 ? 0 : Math.min(Math.max((100 * part) / whole, 2), 100)}%` }),
    ),
  );
}

/**
 * Time runs evenly from left to right, and the line breaks wherever the rate is not known.
 * @param {Sample[]} history
 * @param {keyof Rate} key
 * @param {number} end
 */
function graph(history, key, end) {
  const top = Math.max(...history.map(({ rate }) => rate?.[key] ?? 0), 1);
  // The line fills the width from the first samples on, and tightens as they gather.
  const start = Math.max(history[0].at, end - HISTORY_MS);
  const x = (/** @type {number} */ at) => (100 * (at - start)) / Math.max(end - start, 1);
  /** @type {number[][][]} */
  const lines = [];
  history.forEach(({ at, rate }, index) => {
    if (!rate || index === 0) return;
    const [y, before] = [25 - (22 * rate[key]) / top, history[index - 1]];
    if (!before.rate || lines.length === 0) lines.push([[x(before.at), y]]);
    lines[lines.length - 1].push([x(at), y]);
  });
  return svg(
    "svg",
    { viewBox: "0 0 100 26", preserveAspectRatio: "none", "aria-hidden": "true" },
    ...lines.flatMap((line) => [
      svg("polygon.area", { points: `${line[0][0]},26 ${line.join(" ")} ${line[line.length - 1][0]},26` }),
      svg("polyline.trend", { points: line.join(" ") }),
    ]),
  );
}

/**
 * @param {string} title
 * @param {Content[]} value
 * @param {Element} chart
 */
function figure(title, value, chart) {
  return html("div.card.figure", {}, html("span.quiet", {}, title), html("strong", {}, ...value), chart);
}
