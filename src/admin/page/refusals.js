// Who was lately refused, and why.

import { byId, chooser, foreign, html, patch } from "./dom.js";
import { fold } from "./fold.js";
import { ago, count, ipOf } from "./format.js";
import { isFiltered, NO_FILTERS } from "./view.js";

/** A client that still tries is refused more often than this. */
const RECENT_SECONDS = 60;
/** @type {Record<string, string>} */
const REASONS = {
  api_denied: "API denied",
  certificate_expired: "Certificate expired",
  certificate_revoked: "Certificate revoked",
  certificate_untrusted: "Certificate not trusted",
  client_denied: "Denied",
  client_login_failed: "Login failed",
  client_proxy_header: "Bad PROXY header",
  client_sasl: "Login missing or not usable",
  client_tls: "TLS failed",
  not_allowed: "Address not allowed",
  too_many_new_sessions: "Too many new sessions",
  too_many_sessions: "Session limit",
  too_many_sessions_from_client: "Session limit of the address",
  too_many_sessions_in_cluster: "Session limit of the cluster",
  too_many_sessions_in_entry: "Session limit of the entry",
  unknown_name: "Unknown TLS server name",
};

/** @param {Scene} scene */
export function showRefusals(scene) {
  const { refusals } = scene.status;
  const { shown, button } = fold("refusals", refusals.length);
  const isNarrowed = isFiltered(scene.view) && !scene.badFilter;
  const none = isNarrowed ? "none that matches the filters" : "nobody since kafgate started";
  patch(
    byId("refusals"),
    html(
      "div.card-head",
      {},
      html("h2", {}, "Lately refused"),
      html("span.quiet", {}, refusals.length === 0 ? none : isNarrowed && "only those that match the filters"),
    ),
    html("ul", {}, ...steady(refusals.slice(0, shown)).map((refusal) => item(refusal, scene))),
    button,
  );
}

/**
 * Clients that keep trying would change places at each refresh, so they are ordered by their first refusal.
 * @param {Refusal[]} newestFirst
 */
function steady(newestFirst) {
  const recent = newestFirst.filter((refusal) => refusal.age_seconds < RECENT_SECONDS);
  recent.sort((one, other) => Date.parse(other.first_time) - Date.parse(one.first_time));
  return [...recent, ...newestFirst.filter((refusal) => !recent.includes(refusal))];
}

/** @param {Refusal} refusal */
export function reasonOf({ reason }) {
  return REASONS[reason] ?? reason.replaceAll("_", " ");
}

/**
 * @param {Refusal} refusal
 * @param {Scene} scene
 */
function item(refusal, { status, age }) {
  const { cluster, user, subject, entry, client_id: id } = refusal;
  const client = ipOf(refusal.client);
  const seconds = refusal.age_seconds + (age ?? 0);
  const facts = { user, subject, entry, "client id": id, cluster: status.clusters.length > 1 ? cluster : null };
  return html(
    `li.${seconds < RECENT_SECONDS ? "bad" : "past"}`,
    { "data-key": JSON.stringify([cluster, client, user, subject, entry, refusal.reason]) },
    html(
      "div.line",
      {},
      html(
        "span",
        {},
        html("b.reason", {}, reasonOf(refusal)),
        " ",
        chooser("plain", { ...NO_FILTERS, client }, {}, client),
      ),
      html("span.quiet", {}, refusal.count > 1 && `${count(refusal.count)} times, last `, ago(seconds)),
    ),
    html(
      "div.who",
      {},
      ...Object.entries(facts).map(
        ([name, text]) => text !== null && html("span", {}, html("span.quiet", {}, `${name} `), foreign(text)),
      ),
    ),
    refusal.detail !== null && html("div.quiet", {}, foreign(refusal.detail)),
  );
}
