// The session table. kafgate searches, sorts and pages it, so its size here does not depend on the number of sessions.

import { byId, chooser, filterBy, foreign, html, patch } from "./dom.js";
import { count, hostAndPort, ipOf, size, span } from "./format.js";
import { notes } from "./notes.js";
import { PAGE_SIZE } from "./poller.js";
import { FILTERS } from "./view.js";

/** Longer than a long poll or a client's usual request timeout. */
const LONG_WAIT_SECONDS = 30;
/** @type {{ title: string, sort?: string, isNumber?: boolean, cell: (session: Session, status: Status) => Content[] }[]} */
const COLUMNS = [
  { title: "Client", sort: "client", cell: client },
  { title: "User", sort: "user", cell: identity },
  { title: "Entry", sort: "entry", cell: ({ entry }) => [entry !== null && filterBy("entry", entry)] },
  {
    title: "Client id",
    sort: "client_id",
    cell: ({ client_id: id, software }) => [
      id !== null && foreign(id),
      software !== null && html("small", {}, foreign(software)),
    ],
  },
  { title: "Broker", sort: "broker", cell: broker },
  { title: "Upstream port", cell: source },
  { title: "Age", sort: "age", isNumber: true, cell: (session) => [span(session.age_seconds)] },
  { title: "To broker", sort: "bytes_to_broker", isNumber: true, cell: (session) => [size(session.bytes_to_broker)] },
  { title: "To client", sort: "bytes_to_client", isNumber: true, cell: (session) => [size(session.bytes_to_client)] },
  { title: "Oldest request", sort: "oldest_request", isNumber: true, cell: oldestRequest },
];

/** @param {Scene} scene */
export function showSessions(scene) {
  const { status, view } = scene;
  const { open_sessions: open, matching_sessions: matching } = status;
  patch(byId("count"), matching === open ? `${count(open)} open` : `${count(matching)} of ${count(open)} match`);
  patch(byId("chips"), ...FILTERS.map((key) => view.has(key) && chip(key, view.get(key) ?? "")));
  patch(byId("notes"), ...notes(scene));
  byId("sessions").hidden = byId("pages").hidden = scene.badFilter !== null;

  const rows = status.sessions.map((session) => row(session, status));
  const nothing = html("td.nothing", { colspan: COLUMNS.length }, open ? "No session matches." : "No session is open.");
  patch(
    byId("sessions"),
    html("thead", {}, html("tr", {}, ...COLUMNS.map((column) => heading(column, view)))),
    html("tbody", {}, ...rows, rows.length === 0 && html("tr", {}, nothing)),
  );
  patch(byId("pages"), ...pages(Number(view.get("offset")), matching));
}

/**
 * @param {string} key
 * @param {string} value
 */
function chip(key, value) {
  const name = key.replace("_", " ");
  const attributes = { "aria-label": `Remove the filter ${name} ${value}`, "data-key": key };
  return chooser("chip", { [key]: "" }, attributes, `${name} `, foreign(value), " ×");
}

/**
 * @param {(typeof COLUMNS)[number]} column
 * @param {URLSearchParams} view
 */
function heading({ title, sort, isNumber = false }, view) {
  if (!sort) return html("th.unsorted", { scope: "col" }, title);
  const isChosen = sort === (view.get("sort") ?? "age");
  const isReversed = view.get("reverse") === "true";
  const direction = isNumber === isReversed ? "ascending" : "descending";
  return html(
    `th.${isNumber ? "number" : ""}`,
    { scope: "col", "aria-sort": isChosen ? direction : null },
    chooser("plain", { sort, reverse: isChosen && !isReversed ? "true" : "" }, {}, title),
  );
}

/**
 * @param {Session} session
 * @param {Status} status
 */
function row(session, status) {
  // On a narrow screen each cell carries its column's title.
  const cells = COLUMNS.map(({ title, isNumber, cell }) =>
    html(`td.${isNumber ? "number" : ""}`, { "data-title": title }, ...cell(session, status)),
  );
  return html("tr", { "data-key": `${status.instance} ${session.id}` }, ...cells);
}

/** @param {Session} session */
function client({ client }) {
  const { host, port } = hostAndPort(client);
  return [chooser("plain", { client: ipOf(client) }, {}, host), html("span.quiet.port", {}, `:${port}`)];
}

/** @param {Session} session */
function identity({ user, subject, acts_as: principal }) {
  return [
    user !== null && filterBy("user", user),
    subject !== null && html(user === null ? "div" : "small", { "data-key": "subject" }, filterBy("subject", subject)),
    principal !== null && html("small", {}, "acts as ", filterBy("user", principal)),
  ];
}

/**
 * @param {Session} session
 * @param {Status} status
 */
function broker({ cluster, broker, via_bootstrap: isBootstrap }, { clusters }) {
  return [
    broker !== null && String(broker),
    clusters.length > 1 && cluster !== null && html("small", {}, cluster),
    isBootstrap && html("small", {}, "bootstrap"),
  ];
}

/**
 * kafgate's end of the connection to the broker.
 * @param {Session} session
 */
function source({ upstream_source: address }) {
  if (address === null) return [];
  const { host, port } = hostAndPort(address);
  return [String(port), html("small", {}, host)];
}

/** @param {Session} session */
function oldestRequest({ oldest_request: oldest, requests_in_flight: inFlight }) {
  if (!oldest) return [];
  return [
    html(
      `span.${oldest.age_seconds > LONG_WAIT_SECONDS ? "late" : ""}`,
      {},
      `${oldest.api} ${span(oldest.age_seconds)}`,
    ),
    inFlight > 1 && html("small", {}, `${count(inFlight)} in flight`),
  ];
}

/**
 * @param {number} offset
 * @param {number} matching
 */
function pages(offset, matching) {
  if (matching <= PAGE_SIZE && offset === 0) return [];
  /** @type {(title: string, to: number, isPossible: boolean) => Element} */
  const step = (title, to, isPossible) =>
    chooser("", { offset: to > 0 ? String(to) : "" }, { disabled: isPossible ? null : "", "data-key": title }, title);
  const last = Math.min(offset + PAGE_SIZE, matching);
  return [
    html("span.quiet", {}, `${count(offset + 1)} to ${count(last)} of ${count(matching)}`),
    step("Previous", offset - PAGE_SIZE, offset > 0),
    step("Next", last, last < matching),
  ];
}
