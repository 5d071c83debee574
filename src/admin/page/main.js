// Polls /status and shows it. The filters live in the address's fragment, so a view can be linked to.

import { clusterCard } from "./cluster.js";
import { byId, html, patch } from "./dom.js";
import { span } from "./format.js";
import { Rates } from "./rates.js";
import { PAGE_SIZE, showSessions } from "./sessions.js";
import { totals } from "./totals.js";

const INTERVAL_MS = 2000;
const TIMEOUT_MS = 10_000;
const TYPING_PAUSE_MS = 150;
const TOKEN_KEY = "kafgate-token";

const search = /** @type {HTMLInputElement} */ (byId("search"));
const tokenField = /** @type {HTMLInputElement} */ (byId("token"));
const rates = new Rates();
let isPaused = false;
let timer = 0;
let request = new AbortController();

function currentView() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * @param {URLSearchParams} changes an empty value removes that filter
 * @param {number} delay
 */
function choose(changes, delay) {
  const view = currentView();
  view.delete("offset");
  for (const [key, value] of changes) {
    if (value) view.set(key, value);
    else view.delete(key);
  }
  history.replaceState(null, "", `#${view}`);
  refreshAfter(delay);
}

/** @param {number} delay */
function refreshAfter(delay) {
  request.abort();
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

async function refresh() {
  request = new AbortController();
  const { signal } = request;
  const view = currentView();
  view.set("limit", String(PAGE_SIZE));
  try {
    const answer = await fetch(`status?${view}`, {
      headers: authorization(),
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    if (answer.status === 401) return askForToken();
    if (answer.ok) show(await answer.json(), view);
    else showFailure(answer.status === 400 ? "Bad filter" : "Refused", await answer.text(), answer.status === 400);
  } catch (error) {
    if (signal.aborted) return;
    showFailure("No answer", `kafgate does not answer (${error}).`, false);
  }
  if (!isPaused && !document.hidden)
    timer = setTimeout(refresh, rates.history.length < 2 ? INTERVAL_MS / 2 : INTERVAL_MS);
}

/** @returns {HeadersInit} */
function authorization() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  // A header holds bytes, and a token may have any letter.
  return token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
}

/**
 * @param {Status} status
 * @param {URLSearchParams} view
 */
function show(status, view) {
  // The sessions of this page have ended.
  if (status.sessions.length === 0 && view.has("offset")) return choose(new URLSearchParams(), 0);
  rates.add(status);
  if (status.draining) showState("Draining", "warn");
  else if (status.ready) showState("Ready", "good");
  else showState("Not ready", "bad");
  patch(byId("process"), `${status.version} · pid ${status.pid} · up ${span(status.uptime_seconds)}`);
  patch(byId("totals"), ...totals(status, rates.history));
  patch(byId("clusters"), ...status.clusters.map((cluster) => clusterCard(cluster, rates, view)));
  showSessions(status, view);
  byId("status").hidden = false;
  byId("status").classList.remove("stale");
  byId("notice").hidden = byId("login").hidden = true;
}

/**
 * What was shown last stays, greyed out.
 * @param {string} state
 * @param {string} cause
 * @param {boolean} blamesFilters
 */
function showFailure(state, cause, blamesFilters) {
  showState(state, "bad");
  patch(byId("notice"), cause, blamesFilters && html("a", { href: "#" }, "Clear the filters"));
  byId("notice").hidden = false;
  byId("status").classList.add("stale");
}

function askForToken() {
  showState("Locked", "warn");
  patch(byId("notice"), "That is not the admin token.");
  byId("notice").hidden = sessionStorage.getItem(TOKEN_KEY) === null;
  sessionStorage.removeItem(TOKEN_KEY);
  byId("status").hidden = true;
  byId("login").hidden = false;
  tokenField.focus();
}

/**
 * @param {string} state
 * @param {string} tone
 */
function showState(state, tone) {
  patch(byId("state"), state);
  byId("state").className = `pill ${tone}`;
  document.title = `${state} · kafgate`;
}

function followAddress() {
  search.value = currentView().get("search") ?? "";
  refreshAfter(0);
}

document.addEventListener("click", ({ target }) => {
  const choice = target instanceof Element && target.closest("[data-choice]")?.getAttribute("data-choice");
  if (choice) choose(new URLSearchParams(choice), 0);
});
search.addEventListener("input", () => choose(new URLSearchParams({ search: search.value }), TYPING_PAUSE_MS));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, tokenField.value.trim());
  tokenField.value = "";
  refreshAfter(0);
});
byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  patch(byId("pause"), isPaused ? "Resume" : "Pause");
  byId("pause").classList.toggle("primary", isPaused);
  if (isPaused) clearTimeout(timer);
  else refreshAfter(0);
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !isPaused) refreshAfter(0);
});
window.addEventListener("hashchange", followAddress);
followAddress();
