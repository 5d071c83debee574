// Turns the totals of successive answers into rates.

import { LIVE_MS } from "./freshness.js";

export const HISTORY_MS = 120_000;
/** A search refreshes at once, and so short a time would give wild rates. */
const SHORTEST_SECONDS = 0.9;

export class Rates {
  /** @type {Status | null} */
  #before = null;
  /** @type {string | null} */
  #instance = null;
  /** @type {Map<string, Rate>} */
  #latest = new Map();
  /** Of the whole process; `null` until there are two answers in a row. @type {Rate | null} */
  total = null;
  /** Totals, oldest first. A sample without a rate starts a new line in the graphs. @type {Sample[]} */
  history = [];
  /** When another process first answered. @type {number | null} */
  replacedAt = null;

  /** @param {Answer} answer */
  add({ status, at }) {
    const before = this.#before;
    const seconds = status.uptime_seconds - (before?.uptime_seconds ?? 0);
    const isNextInRow = before?.instance === status.instance;
    if (isNextInRow && seconds < SHORTEST_SECONDS) return;
    if (this.#instance !== null && this.#instance !== status.instance) this.replacedAt = at;
    this.forget();
    this.#before = status;
    this.#instance = status.instance;
    // The mean over a gap is no current rate.
    if (isNextInRow && seconds < LIVE_MS / 1000 + SHORTEST_SECONDS) {
      const earlier = counters(before);
      for (const [key, now] of counters(status)) {
        const then = earlier.get(key);
        if (then) this.#latest.set(key, rate(then, now, seconds));
      }
      const endpoints = [...endpointCounters(status)].flatMap(([key]) => this.#latest.get(key) ?? []);
      const sum = (/** @type {keyof Rate} */ key) => endpoints.reduce((all, rate) => all + rate[key], 0);
      this.total = { requests: sum("requests"), toBroker: sum("toBroker"), toClient: sum("toClient") };
    }
    this.history = [
      ...this.history.filter((sample) => sample.at <= at && at - sample.at < HISTORY_MS),
      { at, rate: this.total },
    ];
  }

  /** The rates are no longer current, and the next answer starts a new line in the graphs. */
  forget() {
    this.#before = null;
    this.#latest.clear();
    this.total = null;
  }

  /**
   * Bytes for each second, both ways, through one endpoint.
   * @param {Cluster} cluster
   * @param {number | null} broker `null` is the bootstrap endpoint
   */
  through(cluster, broker) {
    const rate = this.#latest.get(`${cluster.name}/${broker}`);
    return rate ? rate.toBroker + rate.toClient : 0;
  }

  /**
   * @param {Cluster} cluster
   * @param {UserTotal | EntryTotal} group
   */
  of(cluster, group) {
    return this.#latest.get(groupKey(cluster, group)) ?? null;
  }
}

/**
 * @param {Cluster} cluster
 * @param {UserTotal | EntryTotal} group
 */
export function groupKey(cluster, group) {
  return JSON.stringify("name" in group ? [cluster.name, group.name] : [cluster.name, group.user, group.subject]);
}

/**
 * @param {Counters} then
 * @param {Counters} now
 * @param {number} seconds
 * @returns {Rate}
 */
function rate(then, now, seconds) {
  const of = (/** @type {keyof Counters} */ key) => Math.max((now[key] ?? 0) - (then[key] ?? 0), 0) / seconds;
  return { requests: of("requests"), toBroker: of("bytes_to_broker"), toClient: of("bytes_to_client") };
}

/** @param {Status} status */
function counters(status) {
  const all = endpointCounters(status);
  for (const cluster of status.clusters) {
    for (const group of [...cluster.users, ...cluster.entries]) all.set(groupKey(cluster, group), group);
  }
  return all;
}

/** @param {Status} status */
function endpointCounters(status) {
  /** @type {Map<string, Counters>} */
  const all = new Map();
  for (const cluster of status.clusters) {
    all.set(`${cluster.name}/null`, cluster.traffic);
    for (const broker of cluster.brokers) all.set(`${cluster.name}/${broker.id}`, broker.traffic);
  }
  return all;
}
