// One cluster's card: its facts, its picture and what is wrong with it.

import { html } from "./dom.js";
import { span } from "./format.js";
import { picture, TONES } from "./picture.js";

/** A cluster that is down has one problem for each broker, and they are all alike. */
const MOST_PROBLEMS = 6;

/**
 * @param {Cluster} cluster
 * @param {import("./rates.js").Rates} rates
 * @param {URLSearchParams} view
 */
export function clusterCard(cluster, rates, view) {
  const age = cluster.discovery_age_seconds;
  const facts = [
    cluster.cluster_id && `id ${cluster.cluster_id}`,
    age === null ? "no answer yet" : `answered ${span(Math.max(age, 1))} ago`,
  ];
  const all = problems(cluster);
  const hidden = all.length - MOST_PROBLEMS;
  return html(
    "section.card",
    { "aria-label": `Cluster ${cluster.name}` },
    html(
      "div.card-head",
      {},
      html("h2", {}, cluster.name),
      cluster.reachable ? html("span.pill.good", {}, "Reachable") : html("span.pill.bad", {}, "Unreachable"),
      html("span.quiet.facts", {}, facts.filter(Boolean).join(" · ")),
    ),
    html("div.scroll", {}, picture(cluster, rates, view)),
    all.length > 0 &&
      html(
        "ul.problems",
        {},
        ...all.slice(0, MOST_PROBLEMS),
        hidden > 0 && html("li.quiet", {}, `and ${hidden} more, which kafgate status lists`),
      ),
  );
}

/** @param {Cluster} cluster */
function problems(cluster) {
  /** @type {(tone: string, who: string, what: string | false | null) => Element[]} */
  const item = (tone, who, what) => (what ? [html(`li.${tone}`, {}, html("b", {}, who), what)] : []);
  const sharesVip = cluster.mode === "shared-vip";
  const lacksLogin = cluster.blind && !cluster.login_problem;
  return [
    ...item("bad", "Shared VIP", sharesVip && "all brokers have one endpoint, on purpose; clients will fail"),
    ...item("bad", "Login fails", cluster.login_problem),
    ...item("warn", "No login", lacksLogin && "the brokers give kafgate no map, so it learns routes from clients"),
    ...cluster.seeds.flatMap((seed) => item("bad", `Seed ${seed.address}`, !cluster.reachable && seed.problem)),
    ...cluster.brokers.flatMap((broker) => item(TONES[broker.state], `Broker ${broker.id}`, broker.problem)),
  ];
}
