// Asks /status again and again, and keeps the last answer and what has happened since.

import { currentView } from "./view.js";

export const PAGE_SIZE = 50;
export const INTERVAL_MS = 2000;
const TIMEOUT_MS = 10_000;
const BAD_QUERY = [400, 414, 431];
const TOKEN_KEY = "kafgate-token";

export class Poller {
  /** @type {Answer | null} */
  answer = null;
  /** Why the last request brought no status. @type {Failure | null} */
  failure = null;
  /** When the oldest request without an answer was sent, even if a later one has replaced it. @type {number | null} */
  waitingSince = null;
  isPaused = false;
  #timer = 0;
  #request = new AbortController();
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** Asks at once, even while paused. */
  async refresh() {
    this.#stop();
    const { signal } = this.#request;
    this.waitingSince ??= Date.now();
    const result = await ask(currentView(), AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
    if (signal.aborted) return;
    // Rates need two answers in a row.
    const isFirst = !this.answer || this.failure || Date.now() - this.answer.at > 2 * INTERVAL_MS;
    this.waitingSince = null;
    if ("status" in result) [this.answer, this.failure] = [result, null];
    else this.failure = result;
    if (!this.isPaused && this.failure?.kind !== "locked")
      this.#timer = setTimeout(() => this.refresh(), isFirst ? INTERVAL_MS / 2 : INTERVAL_MS);
    this.#onChange();
  }

  togglePause() {
    this.isPaused = !this.isPaused;
    this.waitingSince = null;
    if (this.isPaused) this.#stop();
    else this.refresh();
  }

  /** @param {string} token */
  logIn(token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    this.refresh();
  }

  #stop() {
    clearTimeout(this.#timer);
    this.#request.abort();
    this.#request = new AbortController();
  }
}

/**
 * @param {URLSearchParams} view
 * @param {AbortSignal} signal
 * @returns {Promise<Answer | Failure>}
 */
async function ask(view, signal) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = new Headers();
  const get = (/** @type {URLSearchParams} */ query) => fetch(`status?${query}`, { headers, signal });
  try {
    // A header holds bytes, and a token may have any letter.
    if (token) headers.set("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`);
    const query = new URLSearchParams(view);
    query.set("limit", String(PAGE_SIZE));
    let response = await get(query);
    // A mistake in a filter must not hide the state of the clusters.
    const badFilter = BAD_QUERY.includes(response.status) ? (await response.text()) || "it is too long" : null;
    if (badFilter !== null) response = await get(new URLSearchParams({ limit: "0" }));

    if (response.ok) return { status: await response.json(), view, badFilter, at: Date.now() };
    if (response.status === 401) {
      sessionStorage.removeItem(TOKEN_KEY);
      return { kind: "locked", cause: token ? "That is not the admin token." : "" };
    }
    if (response.headers.get("Content-Type")?.startsWith("text/plain"))
      return { kind: "refused", cause: await response.text() };
    return { kind: "silent", cause: `A proxy in front of it answers with error ${response.status}.` };
  } catch {
    return { kind: "silent", cause: signal.aborted ? "" : "It is not running, or cannot be reached from here." };
  }
}
