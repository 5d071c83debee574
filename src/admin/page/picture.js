// Clients, endpoints and brokers, in three columns with wires between them.

import { chooser, html, svg } from "./dom.js";
import { count, counted, hostAndPort, speed } from "./format.js";

/** @type {Record<Broker["state"], string>} */
export const TONES = { up: "good", checking: "warn", absent: "warn", down: "bad", barred: "bad", portless: "bad" };
/** From one box to the next, as in picture.css. Each column is centred, so wires need no measuring. */
const ROW = 60;
/** With more brokers than this, each gets a tile and not a row. */
const MOST_ROWS = 7;

/**
 * A row of the endpoint column.
 * @typedef {{ box: Element, brokers: (number | null)[], tone: string, rate: number }} Lane
 */

/**
 * @param {Cluster} cluster
 * @param {import("./rates.js").Rates} rates
 * @param {URLSearchParams} view
 */
export function picture(cluster, rates, view) {
  const rateOf = (/** @type {Broker} */ broker) => rates.through(cluster, broker.id);
  const isDense = cluster.brokers.length > MOST_ROWS;
  /** @type {Lane} */
  const bootstrap = {
    box: endpointBox(cluster.endpoint, "bootstrap", cluster.traffic.sessions),
    brokers: [null],
    tone: cluster.reachable ? "good" : "bad",
    rate: rates.through(cluster, null),
  };
  const own = isDense
    ? [rangeLane(cluster.brokers, rateOf)]
    : cluster.brokers.map((broker) => brokerLane(broker, rateOf));
  const lanes = [bootstrap, ...own];

  const others = cluster.client_count - cluster.busiest_clients.length;
  const clients = cluster.busiest_clients.map((client) => clientBox(client, view));
  if (others > 0) clients.push(ghost(`and ${counted(others, "more client")}`));
  if (clients.length === 0) clients.push(ghost("No client is connected"));

  const busiest = Math.max(...cluster.brokers.map(rateOf), 1);
  const brokers = isDense
    ? html("div.tiles", {}, ...cluster.brokers.map((broker) => tile(cluster, broker, rateOf(broker), busiest, view)))
    : html(
        "div.column",
        {},
        ghost("Any live broker"),
        ...cluster.brokers.map((broker) => brokerBox(cluster, broker, view)),
      );
  const titles = ["Clients", "", "kafgate endpoints", "", isDense ? "Brokers, with traffic as a bar" : "Brokers"];
  const height = ROW * Math.max(clients.length, lanes.length);
  return html(
    `div.picture.${isDense ? "dense" : ""}`,
    {},
    ...titles.map((title) => html("span.title", {}, title)),
    html("div.column", {}, ...clients),
    clientWires(cluster.busiest_clients, clients.length, lanes, height, view.get("client")),
    html("div.column.gate", {}, ...lanes.map((lane) => lane.box)),
    brokerWires(lanes, height),
    brokers,
  );
}

/**
 * @param {Broker} broker
 * @param {(broker: Broker) => number} rateOf
 * @returns {Lane}
 */
function brokerLane(broker, rateOf) {
  const box = broker.endpoint
    ? endpointBox(broker.endpoint, `broker ${broker.id}`, broker.traffic.sessions)
    : ghost("No port");
  return { box, brokers: [broker.id], tone: TONES[broker.state], rate: rateOf(broker) };
}

/**
 * @param {Broker[]} brokers
 * @param {(broker: Broker) => number} rateOf
 * @returns {Lane}
 */
function rangeLane(brokers, rateOf) {
  const endpoints = brokers.flatMap((broker) => (broker.endpoint ? [hostAndPort(broker.endpoint)] : []));
  const hosts = new Set(endpoints.map((endpoint) => endpoint.host));
  const ports = endpoints.map((endpoint) => endpoint.port);
  const range = [...new Set([Math.min(...ports), Math.max(...ports)])].join("-");
  const address = hosts.size === 1 ? `${endpoints[0].host}:${range}` : counted(hosts.size, "host name");
  const sessions = brokers.reduce((sum, broker) => sum + broker.traffic.sessions, 0);
  return {
    box: endpointBox(address, counted(endpoints.length, "broker"), sessions),
    brokers: brokers.map((broker) => broker.id),
    tone: brokers.some((broker) => broker.state === "up") ? "good" : "bad",
    rate: brokers.reduce((sum, broker) => sum + rateOf(broker), 0),
  };
}

/**
 * @param {Content} name
 * @param {Content} aside
 * @param {Content} detail
 * @param {Content} detailAside
 */
function lines(name, aside, detail, detailAside) {
  return [
    html("span.line", {}, html("b", {}, name), aside),
    html("span.line.quiet", {}, html("bdi", {}, detail), detailAside),
  ];
}

/** @param {string} text */
function ghost(text) {
  return html("div.box.ghost", {}, text);
}

/**
 * @param {string} address
 * @param {string} leadsTo
 * @param {number} sessions
 */
function endpointBox(address, leadsTo, sessions) {
  return html(
    "div.box",
    { title: address },
    ...lines(address, null, leadsTo, html("span", {}, counted(sessions, "session"))),
  );
}

/**
 * @param {ClientAddress} client
 * @param {URLSearchParams} view
 */
function clientBox(client, view) {
  const isChosen = view.get("client") === client.address;
  const missed =
    client.unreached.length > 0 && html("span.missed", {}, `${count(client.unreached.length)} not reached`);
  const sessions = html("span.quiet", {}, counted(client.sessions, "session"));
  return chooser(
    "box",
    { client: isChosen ? "" : client.address },
    { "aria-pressed": String(isChosen), title: client.address },
    ...lines(client.address, sessions, client.client_ids.join(", "), missed),
  );
}

/**
 * @param {Cluster} cluster
 * @param {Broker} broker
 * @param {URLSearchParams} view
 */
function brokerBox(cluster, broker, view) {
  const state = html(`span.pill.${TONES[broker.state]}`, {}, broker.state);
  return brokerChooser(
    "box",
    cluster,
    broker,
    view,
    [],
    lines(`Broker ${broker.id}`, state, realAddress(broker), null),
  );
}

/**
 * @param {Cluster} cluster
 * @param {Broker} broker
 * @param {number} rate
 * @param {number} busiest
 * @param {URLSearchParams} view
 */
function tile(cluster, broker, rate, busiest, view) {
  const bar = svg(
    "svg",
    { "aria-hidden": "true" },
    svg("rect", { width: `${(100 * rate) / busiest}%`, height: "100%" }),
  );
  const content = [html("span", {}, String(broker.id)), bar];
  return brokerChooser(`tile.${TONES[broker.state]}`, cluster, broker, view, [speed(rate)], content);
}

/**
 * @param {string} classes
 * @param {Cluster} cluster
 * @param {Broker} broker
 * @param {URLSearchParams} view
 * @param {string[]} facts more lines for the tooltip
 * @param {Content[]} content
 */
function brokerChooser(classes, cluster, broker, view, facts, content) {
  const isChosen = view.get("cluster") === cluster.name && view.get("broker") === String(broker.id);
  const changes = isChosen ? { cluster: "", broker: "" } : { cluster: cluster.name, broker: String(broker.id) };
  const label = `Broker ${broker.id}: ${broker.state}`;
  const route = `${broker.endpoint ?? "no port"} → ${realAddress(broker)}`;
  const title = [label, route, counted(broker.traffic.sessions, "session"), ...facts].join("\n");
  return chooser(classes, changes, { "aria-pressed": String(isChosen), "aria-label": label, title }, ...content);
}

/** @param {Broker} broker */
function realAddress(broker) {
  return broker.dialled === broker.real ? broker.real : `${broker.real} via ${broker.dialled}`;
}

/**
 * The middle of one of `rows` boxes.
 * @param {number} index
 * @param {number} rows
 * @param {number} height
 */
function middle(index, rows, height) {
  return height / 2 + ROW * (index - (rows - 1) / 2);
}

/**
 * A wire for each endpoint in use. The chosen client also gets a broken one for each that it has not reached.
 * @param {ClientAddress[]} clients
 * @param {number} rows
 * @param {Lane[]} lanes
 * @param {number} height
 * @param {string | null} chosen
 */
function clientWires(clients, rows, lanes, height, chosen) {
  const wires = clients.flatMap((client, from) =>
    lanes.map((lane, to) => {
      const isChosen = client.address === chosen;
      const isUsed = lane.brokers.some((id) => client.endpoints.includes(id));
      const isMissed = isChosen && lane.brokers.some((id) => id !== null && client.unreached.includes(id));
      const [y1, y2] = [middle(from, rows, height), middle(to, lanes.length, height)];
      const kind = isUsed ? (isChosen ? "chosen" : chosen ? "faint" : "") : "warn";
      return (isUsed || isMissed) && svg(`path.wire.${kind}`, { d: `M0 ${y1}C50 ${y1} 50 ${y2} 100 ${y2}` });
    }),
  );
  return svg(
    "svg.wires",
    { height, viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    ...wires,
  );
}

/**
 * A wire is as thick as its share of the traffic.
 * @param {Lane[]} lanes
 * @param {number} height
 */
function brokerWires(lanes, height) {
  const busiest = Math.max(...lanes.map((lane) => lane.rate), 1024);
  const wires = lanes.flatMap((lane, index) => {
    const y = middle(index, lanes.length, height);
    const kind = lane.tone !== "good" ? lane.tone : lane.rate > 0 ? "busy" : "";
    const width = 1.5 + (4.5 * lane.rate) / busiest;
    return [
      svg(`line.wire.${kind}`, { x1: 0, x2: "100%", y1: y, y2: y, "stroke-width": width }),
      lane.rate > 0 && svg("text", { x: "50%", y: y - 9 }, speed(lane.rate)),
    ];
  });
  return svg("svg.wires", { height }, ...wires);
}
