// What the page knows of the chosen broker or client, above their sessions.

import { foreign, html } from "./dom.js";
import { ago, count, counted, few, ipOf, speed } from "./format.js";
import { STATES } from "./health.js";
import { route } from "./picture.js";
import { reasonOf } from "./refusals.js";
import { isFiltered } from "./view.js";

const MOST_ENDPOINTS = 12;

/**
 * @param {Scene} scene
 * @returns {Content[]}
 */
export function notes(scene) {
  if (scene.badFilter === null) return [...brokerNotes(scene), refusalNote(scene) || reachNote(scene)];
  const clear = html("a", { href: "#" }, "Clear the filters");
  return [
    html(
      "p.notice.warn",
      { role: "alert" },
      html("b", {}, "The address of this page has a mistake: "),
      scene.badFilter,
      clear,
    ),
  ];
}

/**
 * A tile has no room for these facts.
 * @param {Scene} scene
 */
function brokerNotes({ status, view, rates }) {
  const chosen = status.clusters.filter((cluster) => (view.get("cluster") ?? cluster.name) === cluster.name);
  return chosen.flatMap((cluster) => {
    const broker = cluster.brokers.find(({ id }) => String(id) === view.get("broker"));
    if (!broker) return [];
    const { tone, words } = STATES[broker.state];
    const facts = [route(broker), broker.problem, rates.total && speed(rates.through(cluster, broker.id))];
    return note(tone, `Broker ${broker.id} of ${cluster.name} is ${words}: `, facts.filter(Boolean).join(" · "));
  });
}

/**
 * It explains an empty table, and a refused client has no use for advice on firewalls.
 * @param {Scene} scene
 */
function refusalNote({ status, view, age }) {
  const [last] = status.refusals;
  if (!last || !isFiltered(view) || status.matching_sessions > 0) return false;
  const title = `${ipOf(last.client)} was refused ${ago(last.age_seconds + (age ?? 0))}. `;
  return note("bad", title, reasonOf(last), last.detail !== null && ": ", foreign(last.detail ?? ""));
}

/** @param {Scene} scene */
function reachNote({ status: { reach, client_seen: isSeen, uptime_seconds: uptime }, view, age }) {
  if (!reach) return false;
  const client = view.get("client");
  if (!isSeen) {
    const advice = "It may be idle, or use another replica. If it times out, check the address that it dials.";
    return note("", `${client}: not seen since kafgate started ${ago(uptime + (age ?? 0))}. `, advice);
  }
  const missed = reach.filter(({ reached }) => !reached).map(({ endpoint }) => endpoint);
  if (missed.length === 0) return note("good", `${client} has reached every endpoint.`);
  if (missed.length === reach.length)
    return note("warn", `${client} has connected, but has used none of these endpoints.`);
  return note(
    "warn",
    `${client} has not reached ${count(missed.length)} of ${counted(reach.length, "endpoint")}: `,
    few(missed, MOST_ENDPOINTS),
    ". A client dials only the brokers that it needs. If it times out on one of these, look for a firewall.",
  );
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {Content[]} rest
 */
function note(tone, title, ...rest) {
  return html(`p.notice.${tone}`, {}, html("b", {}, title), ...rest);
}
