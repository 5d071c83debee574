// One cluster's card: its facts, its picture and why brokers are not up.

import { html } from "./dom.js";
import { ago } from "./format.js";
import { problemItem } from "./header.js";
import { brokersTone, named, problem, STATES } from "./health.js";
import { picture } from "./picture.js";

const MOST_CAUSES = 6;

/**
 * @param {Cluster} cluster
 * @param {Scene} scene
 */
export function clusterCard(cluster, { rates, view, age }) {
  const answered = cluster.discovery_age_seconds;
  const facts = [
    cluster.cluster_id && `id ${cluster.cluster_id}`,
    answered === null ? "no answer yet" : `answered ${ago(Math.max(answered + (age ?? 0), 1))}`,
  ];
  const all = causes(cluster);
  const hidden = all.length - MOST_CAUSES;
  return html(
    "section.card",
    { "aria-label": `Cluster ${cluster.name}`, "data-key": cluster.name, tabindex: -1 },
    html(
      "div.card-head",
      {},
      html("h2", {}, cluster.name),
      age === null && state(cluster),
      html("span.quiet.facts", {}, facts.filter(Boolean).join(" · ")),
    ),
    picture(cluster, rates, view),
    all.length > 0 &&
      html(
        "ul.problems",
        {},
        ...all.slice(0, MOST_CAUSES).map(problemItem),
        hidden > 0 && html("li.quiet", {}, `and ${hidden} more; pick a broker to see its own`),
      ),
  );
}

/** @param {Cluster} cluster */
function state({ reachable, brokers }) {
  if (!reachable) return html("span.pill.bad", {}, "Unreachable");
  const up = brokers.filter((broker) => broker.state === "up").length;
  if (up === brokers.length) return html("span.pill.good", {}, "Reachable");
  return html(`span.pill.${brokersTone(brokers)}`, {}, `${up} of ${brokers.length} up`);
}

/** @param {Cluster} cluster */
function causes(cluster) {
  const lacksLogin = cluster.blind && !cluster.login_problem;
  const seeds = cluster.reachable ? [] : cluster.seeds;
  return [
    ...(lacksLogin ? [problem("", "No login", "kafgate cannot fetch Metadata, so it learns routes from clients")] : []),
    ...seeds.flatMap((seed) => (seed.problem ? problem("bad", `Seed ${seed.address}`, seed.problem) : [])),
    ...[...Map.groupBy(cluster.brokers, (broker) => broker.problem)].flatMap(([cause, brokers]) =>
      cause ? problem(STATES[brokers[0].state].tone, named(brokers), cause) : [],
    ),
  ];
}
