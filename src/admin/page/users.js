// Who is connected, by user and by client entry, and how much each moves now.

import { byId, chooser, foreign, html, patch } from "./dom.js";
import { fold } from "./fold.js";
import { count, counted, speed } from "./format.js";
import { groupKey } from "./rates.js";
import { NO_FILTERS } from "./view.js";

/** @typedef {{ cluster: Cluster, group: UserTotal | EntryTotal, rate: Rate | null }} Row */

/** @param {Scene} scene */
export function showUsers({ status, rates }) {
  const { clusters } = status;
  /** @type {(list: "users" | "entries") => Row[]} */
  const rows = (list) =>
    clusters
      .flatMap((cluster) => cluster[list].map((group) => ({ cluster, group, rate: rates.of(cluster, group) })))
      .filter((row) => row.group.sessions > 0 || bytes(row) > 0);
  const [users, entries] = [rows("users"), rows("entries")];
  const cut = clusters.find(
    ({ entries, entry_count: all }) => all > entries.length && entries.every((it) => it.sessions > 0),
  );
  patch(
    byId("users"),
    html("div.card-head", {}, html("h2", {}, "Who is connected"), html("span.quiet", {}, summary(status))),
    ...table("users", "User", users, clusters.length > 1),
    ...table("entries", "Entry", entries, clusters.length > 1),
    cut !== undefined &&
      html("p.more.quiet", {}, `Only the ${count(cut.entries.length)} entries with the most sessions are listed.`),
  );
}

/** @param {Status} status */
function summary({ clusters, open_sessions: open }) {
  const listed = clusters.flatMap((cluster) => cluster.users);
  const all = clusters.reduce((sum, cluster) => sum + cluster.user_count, 0);
  if (all === 0) return open === 0 ? "nobody" : `${counted(open, "session")}, with no user or certificate`;
  if (all > listed.length)
    return `${counted(all, "user")}; listed are the ${count(listed.length)} with the most sessions`;
  const nameless = listed.reduce((rest, user) => rest - user.sessions, open);
  return (
    counted(all, "user") + (nameless > 0 ? `, and ${counted(nameless, "session")} with no user or certificate` : "")
  );
}

/** @param {Row} row */
function bytes({ rate }) {
  return rate ? rate.toBroker + rate.toClient : 0;
}

/**
 * @param {string} list
 * @param {string} title
 * @param {Row[]} rows
 * @param {boolean} namesCluster
 */
function table(list, title, rows, namesCluster) {
  if (rows.length === 0) return [];
  const { shown, button } = fold(list, rows.length);
  // The busiest are shown, but in kafgate's order, or rows would change places at each refresh.
  const busiest = new Set(rows.toSorted((one, other) => bytes(other) - bytes(one)).slice(0, shown));
  const numbers = ["Sessions", "To brokers", "To clients"].map((name) => html("th.number", { scope: "col" }, name));
  const head = html("thead", {}, html("tr", {}, html("th", { scope: "col" }, title), ...numbers));
  const body = html("tbody", {}, ...rows.filter((row) => busiest.has(row)).map((row) => line(row, namesCluster)));
  return [html("table", { "aria-label": `Sessions by ${title.toLowerCase()}`, "data-key": list }, head, body), button];
}

/**
 * @param {Row} row
 * @param {boolean} namesCluster
 */
function line({ cluster, group, rate }, namesCluster) {
  const [key, name] =
    "name" in group ? ["entry", group.name] : group.user === null ? ["subject", group.subject] : ["user", group.user];
  const limit = "name" in group ? group.session_limit : null;
  // No other filter may stay, or the sessions shown would not be those counted here.
  const only = { cluster: namesCluster ? cluster.name : "", [key]: name ?? "" };
  return html(
    "tr",
    { "data-key": groupKey(cluster, group) },
    html(
      "td",
      {},
      name === null
        ? html("span.quiet", {}, "no entry")
        : chooser("plain", { ...NO_FILTERS, ...only }, {}, foreign(name)),
      namesCluster && html("span.quiet", {}, ` in ${cluster.name}`),
    ),
    html(
      `td.number.${limit !== null && group.sessions >= limit ? "late" : ""}`,
      {},
      count(group.sessions),
      limit !== null && html("span.quiet", {}, ` of ${count(limit)}`),
    ),
    ...[rate?.toBroker, rate?.toClient].map((bytes) =>
      html(`td.number.${bytes ? "" : "quiet"}`, {}, bytes === undefined ? "–" : speed(bytes)),
    ),
  );
}
