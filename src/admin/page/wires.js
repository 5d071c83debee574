// The wires of a cluster's picture. A column's rows share its height equally, so nothing needs measuring.

import { svg } from "./dom.js";
import { speed } from "./format.js";

/**
 * The middle of a row, in percent of the height.
 * @param {number} index
 * @param {number} rows
 */
function middle(index, rows) {
  return (100 * (index + 0.5)) / rows;
}

/**
 * A wire for each endpoint in use. The chosen client also gets a broken one for each that it has not reached.
 * @param {ClientAddress[]} clients
 * @param {number} rows
 * @param {Lane[]} lanes
 * @param {string | null} chosen
 */
export function clientWires(clients, rows, lanes, chosen) {
  const wires = clients.flatMap((client, from) =>
    lanes.map((lane, to) => {
      const isChosen = client.address === chosen;
      const isUsed = lane.brokers.some((id) => client.endpoints.includes(id));
      const isMissed = isChosen && lane.brokers.some((id) => id !== null && client.unreached.includes(id));
      const [y1, y2] = [middle(from, rows), middle(to, lanes.length)];
      const kind = isUsed ? (isChosen ? "chosen" : chosen ? "faint" : "") : "warn";
      return (isUsed || isMissed) && svg(`path.wire.${kind}`, { d: `M0 ${y1}C50 ${y1} 50 ${y2} 100 ${y2}` });
    }),
  );
  return svg("svg.wires", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...wires);
}

/**
 * A wire is as thick as its share of the traffic.
 * @param {Lane[]} lanes
 */
export function brokerWires(lanes) {
  const busiest = Math.max(...lanes.map((lane) => lane.rate), 1024);
  const wires = lanes.flatMap((lane, index) => {
    const y = `${middle(index, lanes.length)}%`;
    const kind = lane.tone !== "good" ? lane.tone : lane.rate > 0 ? "busy" : "";
    const width = 1.5 + (4.5 * lane.rate) / busiest;
    return [
      svg(`line.wire.${kind}`, { x1: 0, x2: "100%", y1: y, y2: y, "stroke-width": width }),
      lane.rate > 0 && svg("text", { x: "50%", y, dy: -9 }, speed(lane.rate)),
    ];
  });
  return svg("svg.wires", {}, ...wires);
}
