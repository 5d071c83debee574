// The session table. kafgate searches, sorts and pages it, so its size here does not depend on the number of sessions.

import { byId, chooser, html, patch } from "./dom.js";
import { count, counted, hostAndPort, size, span } from "./format.js";

export const PAGE_SIZE = 50;
/** Longer than a long poll or a client's usual request timeout. */
const LONG_WAIT_SECONDS = 30;
const MOST_ENDPOINTS = 12;
const CHIPS = ["cluster", "broker", "client", "client_id", "upstream_port"];
/** @type {{ title: string, sort?: string, isNumber?: boolean }[]} */
const COLUMNS = [
  { title: "Client", sort: "client" },
  { title: "Client id", sort: "client_id" },
  { title: "Software" },
  { title: "Broker", sort: "broker" },
  { title: "Upstream source" },
  { title: "Age", sort: "age", isNumber: true },
  { title: "To broker", sort: "bytes_to_broker", isNumber: true },
  { title: "To client", sort: "bytes_to_client", isNumber: true },
  { title: "Oldest request", sort: "oldest_request", isNumber: true },
];

/**
 * @param {Status} status
 * @param {URLSearchParams} view
 */
export function showSessions(status, view) {
  const { open_sessions: open, matching_sessions: matching } = status;
  patch(byId("count"), matching === open ? `${count(open)} open` : `${count(matching)} of ${count(open)} match`);
  patch(byId("chips"), ...CHIPS.map((key) => view.has(key) && chip(key, view.get(key))));
  patch(byId("reach"), status.reach && reach(status.reach, view.get("client")));

  const rows = status.sessions.map((session) => row(session, status.clusters.length > 1));
  const nothing = html("td.nothing", { colspan: COLUMNS.length }, open ? "No session matches." : "No session is open.");
  patch(
    byId("sessions"),
    html("thead", {}, html("tr", {}, ...COLUMNS.map((column) => heading(column, view.get("sort") ?? "age")))),
    html("tbody", {}, ...rows, rows.length === 0 && html("tr", {}, nothing)),
  );
  patch(byId("pages"), ...pages(Number(view.get("offset")), matching));
}

/**
 * @param {string} key
 * @param {string | null} value
 */
function chip(key, value) {
  return chooser("chip", { [key]: "" }, { title: "Remove this filter" }, `${key.replace("_", " ")} ${value} ×`);
}

/**
 * @param {NonNullable<Status["reach"]>} endpoints
 * @param {string | null} client
 */
function reach(endpoints, client) {
  const missed = endpoints.filter((endpoint) => !endpoint.reached);
  if (missed.length === 0) return html("p.notice.good", {}, `${client} has reached every endpoint.`);
  const rest = missed.length - MOST_ENDPOINTS;
  return html(
    "p.notice.warn",
    {},
    html("b", {}, `${client} has not reached ${count(missed.length)} of ${counted(endpoints.length, "endpoint")}: `),
    missed
      .slice(0, MOST_ENDPOINTS)
      .map((endpoint) => endpoint.endpoint)
      .join(", "),
    rest > 0 && ` and ${count(rest)} more`,
    ". A client dials only the brokers that it needs. If it times out on one of these, look for a firewall.",
  );
}

/**
 * @param {(typeof COLUMNS)[number]} column
 * @param {string} order
 */
function heading({ title, sort, isNumber }, order) {
  const direction = isNumber ? "descending" : "ascending";
  const attributes = { scope: "col", "aria-sort": sort === order ? direction : null };
  return html(`th.${isNumber ? "number" : ""}`, attributes, sort ? chooser("plain", { sort }, {}, title) : title);
}

/**
 * @param {Session} session
 * @param {boolean} namesCluster
 */
function row(session, namesCluster) {
  const { host, port } = hostAndPort(session.client);
  const address = host.replace(/^\[|\]$/g, "");
  const source = session.upstream_source && hostAndPort(session.upstream_source);
  const cluster = namesCluster && session.cluster && html("span.quiet", {}, `${session.cluster} / `);
  const oldest = session.oldest_request;
  return html(
    "tr",
    {},
    html("td", {}, chooser("plain", { client: address }, {}, host), html("span.quiet", {}, `:${port}`)),
    foreignText("", session.client_id),
    foreignText("quiet", session.software),
    html("td", {}, cluster, String(session.broker ?? "–"), session.via_bootstrap && html("span.tag", {}, "bootstrap")),
    source ? html("td", {}, html("span.quiet", {}, `${source.host}:`), String(source.port)) : html("td.quiet", {}, "–"),
    html("td.number", {}, span(session.age_seconds)),
    html("td.number", {}, size(session.bytes_to_broker)),
    html("td.number", {}, size(session.bytes_to_client)),
    oldest
      ? html(
          `td.number.${oldest.age_seconds > LONG_WAIT_SECONDS ? "late" : ""}`,
          { title: `${counted(session.requests_in_flight, "request")} in flight` },
          `${oldest.api} ${span(oldest.age_seconds)}`,
        )
      : html("td.number.quiet", {}, "–"),
  );
}

/**
 * What a client chose to be called. Neither its length nor its direction may disturb the row.
 * @param {string} classes
 * @param {string | null} text
 */
function foreignText(classes, text) {
  return html(`td.${classes}`, {}, html("bdi", { title: text }, text ?? "–"));
}

/**
 * @param {number} offset
 * @param {number} matching
 */
function pages(offset, matching) {
  if (matching <= PAGE_SIZE && offset === 0) return [];
  /** @type {(title: string, to: number, isPossible: boolean) => Element} */
  const step = (title, to, isPossible) =>
    chooser("", { offset: to > 0 ? String(to) : "" }, { disabled: isPossible ? null : "" }, title);
  const last = Math.min(offset + PAGE_SIZE, matching);
  return [
    html("span.quiet", {}, `${count(offset + 1)} to ${count(last)} of ${count(matching)}`),
    step("Previous", offset - PAGE_SIZE, offset > 0),
    step("Next", last, last < matching),
  ];
}
