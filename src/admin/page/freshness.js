// Whether the data on the page is live. That follows from the clock, so no request has to end before the page says no.

import { INTERVAL_MS } from "./poller.js";

/** With the interval and the page's tick, silence shows within five seconds. */
const LONGEST_WAIT_MS = 2000;
/** Live data is never older than this. */
export const LIVE_MS = INTERVAL_MS + LONGEST_WAIT_MS;

/**
 * Why the data is not live, or `null` if it is.
 * @param {import("./poller.js").Poller} poller
 * @param {number} now
 * @returns {Staleness | null}
 */
export function staleness({ answer, failure, waitingSince, isPaused }, now) {
  if (failure?.kind === "locked") return { title: "Locked", tone: "warn", cause: failure.cause };
  if (failure?.kind === "refused") return { title: "No access", tone: "bad", cause: failure.cause };
  if (failure || (waitingSince !== null && now - waitingSince > LONGEST_WAIT_MS)) {
    const cause = failure?.cause || "It is stopped or overloaded, or the network drops its packets.";
    return { title: "No answer", tone: "bad", cause: `kafgate does not answer. ${cause}` };
  }
  if (isPaused) return { title: "Paused", tone: "warn", cause: "" };
  if (!answer) return { title: "Loading", tone: "", cause: "" };
  // After a pause, the computer's sleep, or a change of its clock.
  return Math.abs(now - answer.at) > LIVE_MS ? { title: "Updating", tone: "warn", cause: "" } : null;
}
