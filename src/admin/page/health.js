// What is wrong, worst first. The first title goes into the header and the tab's title.

import { count, counted, few } from "./format.js";

/** @type {Record<Broker["state"], { tone: string, words: string, meaning: string }>} */
export const STATES = {
  up: { tone: "good", words: "up", meaning: "answering" },
  down: { tone: "bad", words: "down", meaning: "no answer to kafgate" },
  barred: { tone: "bad", words: "barred", meaning: "not routed, as the address may lead to a wrong broker" },
  portless: { tone: "bad", words: "without a port", meaning: "no free port in broker_ports" },
  absent: { tone: "warn", words: "absent", meaning: "no longer in the cluster's metadata" },
  checking: { tone: "warn", words: "being checked", meaning: "new sessions wait until the address is confirmed" },
};
/** The alert KafgateNearSessionLimit has the same share. */
export const NEAR_LIMIT = 0.8;
const MOST_IDS = 12;

/**
 * @param {Status} status
 * @returns {Problem[]}
 */
export function problems(status) {
  const { open_sessions: open, session_limit: limit } = status;
  const inUse = `${count(open)} of ${count(limit)} sessions are open.`;
  const all = [
    status.draining &&
      problem("warn", "Draining", "This process takes no new session, and ends when the open ones have closed."),
    ...status.clusters.filter((cluster) => !cluster.reachable).map(unreachable),
    open >= limit && problem("bad", "Session limit reached", `${inUse} New clients are refused.`),
    open < limit && open > NEAR_LIMIT * limit && problem("warn", "Near the session limit", inUse),
    ...status.clusters.flatMap((cluster) => clusterProblems(cluster, status.clusters.length > 1)),
  ].filter((item) => typeof item === "object");
  return all.sort((one, other) => Number(other.tone === "bad") - Number(one.tone === "bad"));
}

/**
 * @param {Cluster} cluster
 * @param {boolean} isOneOfSeveral
 */
function clusterProblems(cluster, isOneOfSeveral) {
  const where = isOneOfSeveral ? ` in ${cluster.name}` : "";
  const full = cluster.entries.flatMap(({ name, sessions, session_limit: limit }) =>
    name && limit && sessions >= limit ? name : [],
  );
  const limit = cluster.session_limit;
  return [
    cluster.reachable && brokersNotUp(cluster, where),
    cluster.login_problem !== null && problem("bad", `kafgate's login fails${where}`, cluster.login_problem),
    cluster.mode === "shared-vip" &&
      problem("bad", `Shared VIP mode${where}`, "All brokers have one endpoint, on purpose. Clients will fail."),
    limit !== null &&
      cluster.open_sessions >= limit &&
      problem(
        "bad",
        `Cluster ${cluster.name} is at its session limit`,
        `Its limit is ${count(limit)}. New clients are refused.`,
      ),
    full.length > 0 &&
      problem(
        "warn",
        full.length === 1
          ? `Entry ${full[0]} is at its session limit${where}`
          : `${count(full.length)} entries are at their session limits${where}`,
        `New sessions of ${few(full, MOST_IDS)} are refused.`,
      ),
  ];
}

/** @param {Cluster} cluster */
function unreachable({ name, brokers, seeds }) {
  const firstCause = [...brokers, ...seeds].find((item) => item.problem)?.problem;
  return problem("bad", `Cluster ${name} is unreachable`, firstCause ?? "No broker has answered yet.");
}

/**
 * @param {Cluster} cluster
 * @param {string} where
 */
function brokersNotUp({ brokers }, where) {
  const notUp = brokers.filter((broker) => broker.state !== "up");
  if (notUp.length === 0) return false;
  const groups = [...Map.groupBy(notUp, (broker) => STATES[broker.state])];
  const share = `${count(notUp.length)} of ${counted(brokers.length, "broker")}`;
  return problem(
    brokersTone(brokers),
    `${share} ${groups.length === 1 ? groups[0][0].words : "not up"}${where}`,
    groups.map(([{ meaning }, group]) => `${named(group)}: ${meaning}.`).join(" "),
  );
}

/**
 * An absent broker may have died, or been removed on purpose. Nobody removes half of them at once.
 * @param {Broker[]} brokers
 */
export function brokersTone(brokers) {
  const tones = brokers.map((broker) => STATES[broker.state].tone);
  const absent = brokers.filter((broker) => broker.state === "absent").length;
  if (tones.includes("bad") || 2 * absent >= brokers.length) return "bad";
  return tones.includes("warn") ? "warn" : "good";
}

/** @param {Broker[]} brokers */
export function named(brokers) {
  const ids = brokers.map((broker) => String(broker.id));
  return `${ids.length === 1 ? "Broker" : "Brokers"} ${few(ids, MOST_IDS)}`;
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {string} detail
 * @returns {Problem}
 */
export function problem(tone, title, detail) {
  return { tone, title, detail };
}
