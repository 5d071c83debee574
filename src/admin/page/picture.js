// Clients, endpoints and brokers, in three columns with wires between them.

import { chooser, foreign, html, svg } from "./dom.js";
import { count, counted, hostAndPort } from "./format.js";
import { STATES } from "./health.js";
import { brokerWires, clientWires } from "./wires.js";

/** With more brokers than this, each gets a tile and not a row. */
const MOST_ROWS = 7;
/** The session table, one click away, has the whole of a longer id. */
const LONGEST_ID = 64;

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
        html("div.box.ghost.any", {}, "Any live broker"),
        ...cluster.brokers.map((broker) => brokerBox(cluster, broker, view)),
      );
  return html(
    `div.picture.${isDense ? "dense" : ""}`,
    {},
    html("span.title", {}, "Clients"),
    html("div.column", {}, ...clients),
    clientWires(cluster.busiest_clients, clients.length, lanes, view.get("client")),
    html("span.title", {}, "kafgate endpoints"),
    html("div.column.gate", {}, ...lanes.map((lane) => lane.box)),
    brokerWires(lanes),
    html("span.title", {}, isDense ? "Brokers, with traffic as a bar" : "Brokers"),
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
  return { box, brokers: [broker.id], tone: STATES[broker.state].tone, rate: rateOf(broker) };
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
    html("span.line.quiet", {}, html("span", {}, detail), detailAside),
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
    { "data-key": address },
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
    { "aria-pressed": String(isChosen), "data-key": client.address },
    ...lines(client.address, sessions, foreign(client.client_ids.map(shortened).join(", ")), missed),
  );
}

/**
 * Ids tend to differ at the end, so the middle goes.
 * @param {string} id
 */
function shortened(id) {
  const letters = [...id];
  return letters.length > LONGEST_ID
    ? letters.toSpliced(LONGEST_ID / 2, letters.length - LONGEST_ID, "…").join("")
    : id;
}

/**
 * @param {Cluster} cluster
 * @param {Broker} broker
 * @param {URLSearchParams} view
 */
function brokerBox(cluster, broker, view) {
  const state = html(`span.pill.${STATES[broker.state].tone}`, {}, broker.state);
  return brokerChooser("box", cluster, broker, view, lines(`Broker ${broker.id}`, state, realAddress(broker), null));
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
  return brokerChooser(`tile.${STATES[broker.state].tone}`, cluster, broker, view, content);
}

/**
 * @param {string} classes
 * @param {Cluster} cluster
 * @param {Broker} broker
 * @param {URLSearchParams} view
 * @param {Content[]} content
 */
function brokerChooser(classes, cluster, broker, view, content) {
  const isChosen = view.get("cluster") === cluster.name && view.get("broker") === String(broker.id);
  const changes = isChosen ? { cluster: "", broker: "" } : { cluster: cluster.name, broker: String(broker.id) };
  const label = `Broker ${broker.id}: ${broker.state}`;
  const attributes = {
    "aria-pressed": String(isChosen),
    "aria-label": label,
    "data-key": broker.id,
    title: route(broker),
  };
  return chooser(classes, changes, attributes, ...content);
}

/** @param {Broker} broker */
export function route(broker) {
  return `${broker.endpoint ?? "no port"} → ${realAddress(broker)}`;
}

/** @param {Broker} broker */
function realAddress(broker) {
  return broker.dialled === broker.real ? broker.real : `${broker.real} via ${broker.dialled}`;
}
