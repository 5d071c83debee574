// The row of figures at the top.

import { html, svg } from "./dom.js";
import { count, speed } from "./format.js";
import { HISTORY } from "./rates.js";

/**
 * @param {Status} status
 * @param {Rate[]} history
 */
export function totals(status, history) {
  const brokers = status.clusters.flatMap((cluster) => cluster.brokers);
  const up = brokers.filter((broker) => broker.state === "up").length;
  const trend = (/** @type {keyof Rate} */ key) => history.map((rate) => rate[key]);
  return [
    share("Brokers up", up, brokers.length, "good.health"),
    share(
      "Sessions",
      status.open_sessions,
      status.session_limit,
      status.open_sessions > 0.8 * status.session_limit ? "bad" : "",
    ),
    rate("To brokers", trend("toBroker"), speed),
    rate("To clients", trend("toClient"), speed),
    rate("Requests", trend("requests"), (requests) => `${count(requests)}/s`),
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
 * @param {string} title
 * @param {number[]} values
 * @param {(value: number) => string} format
 */
function rate(title, values, format) {
  const top = Math.max(...values, 1);
  // The line fills the width from the first samples on, and tightens as they gather.
  const step = HISTORY / Math.max(values.length - 1, 1);
  const line = values.map((value, index) => `${index * step},${25 - (22 * value) / top}`).join(" ");
  return figure(
    title,
    [values.length > 0 ? format(values[values.length - 1]) : "–"],
    svg(
      "svg",
      { viewBox: `0 0 ${HISTORY} 26`, preserveAspectRatio: "none", "aria-hidden": "true" },
      values.length > 1 && svg("polygon.area", { points: `0,26 ${line} ${HISTORY},26` }),
      values.length > 1 && svg("polyline.trend", { points: line }),
    ),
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
