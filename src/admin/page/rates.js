// Turns the totals of successive answers into rates.

/** Two minutes, at the usual pace. */
export const HISTORY = 60;
/** A search refreshes at once, and so short a time would give wild rates. */
const SHORTEST_SECONDS = 0.9;

export class Rates {
  /** @type {Status | null} */
  #before = null;
  /** @type {Map<string, Rate>} */
  #latest = new Map();
  /** Of the whole process, oldest first. @type {Rate[]} */
  history = [];

  /** @param {Status} status */
  add(status) {
    const before = this.#before;
    const seconds = status.uptime_seconds - (before?.uptime_seconds ?? 0);
    const isSameProcess = before?.pid === status.pid && seconds >= 0;
    if (isSameProcess && seconds < SHORTEST_SECONDS) return;
    this.#before = status;
    this.#latest.clear();
    if (!isSameProcess) return;

    const earlier = totals(before);
    for (const [key, now] of totals(status)) {
      const then = earlier.get(key) ?? now;
      const rate = (/** @type {keyof Traffic} */ total) => Math.max(now[total] - then[total], 0) / seconds;
      this.#latest.set(key, {
        requests: rate("requests"),
        toBroker: rate("bytes_to_broker"),
        toClient: rate("bytes_to_client"),
      });
    }
    const sum = (/** @type {keyof Rate} */ key) => [...this.#latest.values()].reduce((all, rate) => all + rate[key], 0);
    this.history.push({ requests: sum("requests"), toBroker: sum("toBroker"), toClient: sum("toClient") });
    this.history = this.history.slice(-HISTORY);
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
}

/** @param {Status} status */
function totals(status) {
  /** @type {Map<string, Traffic>} */
  const all = new Map();
  for (const cluster of status.clusters) {
    all.set(`${cluster.name}/null`, cluster.traffic);
    for (const broker of cluster.brokers) all.set(`${cluster.name}/${broker.id}`, broker.traffic);
  }
  return all;
}
