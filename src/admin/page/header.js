// The state in one line, which stays in sight and names the tab, and under it the list of what is wrong.

import { byId, html, patch } from "./dom.js";
import { ago, count, span } from "./format.js";
import { problems } from "./health.js";

const REPLACED_FOR_MS = 60_000;

/**
 * @param {Answer | null} answer
 * @param {Staleness | null} stale
 * @param {number} now
 */
export function showHeader(answer, stale, now) {
  const { title, tone } = stale ?? headline(/** @type {Answer} */ (answer).status);
  // The age is outside the live region, or a screen reader would read it out each second.
  const age = stale && answer ? `, data from ${ago(Math.max(now - answer.at, 0) / 1000)}` : "";
  patch(byId("state"), title);
  patch(byId("age"), age);
  byId("header").className = tone;
  document.title = `${title}${age} · kafgate`;
  patch(byId("notice"), stale?.cause ?? null);
  byId("notice").hidden = !stale?.cause;
  const status = stale ? null : answer?.status;
  patch(byId("process"), status ? `${status.version} · pid ${status.pid} · up ${span(status.uptime_seconds)}` : null);
}

/** @param {Status} status */
function headline(status) {
  const [worst, ...others] = problems(status);
  const title = worst && worst.title + (others.length > 0 ? `, and ${count(others.length)} more` : "");
  if (!status.ready && !status.draining) return { title: worst ? `Not ready: ${title}` : "Not ready", tone: "bad" };
  return worst ? { title, tone: worst.tone } : { title: "Ready", tone: "good" };
}

/**
 * @param {Scene} scene
 * @param {number} now
 */
export function alerts({ status, rates: { replacedAt }, age }, now) {
  const all = problems(status);
  if (replacedAt !== null && now - replacedAt < REPLACED_FOR_MS) {
    const detail = `It started ${ago(status.uptime_seconds + (age ?? 0))}: a restart, an upgrade or another replica.`;
    all.push({ tone: "", title: "Another kafgate process now answers", detail });
  }
  return all.map(problemItem);
}

/** @param {Problem} problem */
export function problemItem({ tone, title, detail }) {
  return html(`li.${tone}`, { "data-key": title }, html("b", {}, title), " ", detail);
}
