// Shows the poller's last answer, and passes on what the reader does.

import { clusterCard } from "./cluster.js";
import { byId, patch } from "./dom.js";
import { toggleFold } from "./fold.js";
import { staleness } from "./freshness.js";
import { alerts, showHeader } from "./header.js";
import { Poller } from "./poller.js";
import { Rates } from "./rates.js";
import { showRefusals } from "./refusals.js";
import { showSessions } from "./sessions.js";
import { totals } from "./totals.js";
import { showUsers } from "./users.js";
import { changeView, currentView, isLinkedView } from "./view.js";

const TICK_MS = 500;
const TYPING_PAUSE_MS = 150;

const search = /** @type {HTMLInputElement} */ (byId("search"));
const tokenField = /** @type {HTMLInputElement} */ (byId("token"));
const rates = new Rates();
const poller = new Poller(onResult);
let typingTimer = 0;
/** The letters of one search are one step for Back. */
let isTyping = false;
/** A link is to some sessions, so the page goes to them once they are there. */
let isFollowingLink = false;

function onResult() {
  const { answer, failure } = poller;
  if (answer && !failure) {
    rates.add(answer);
    // The sessions of this page have ended.
    if (!answer.badFilter && answer.status.sessions.length === 0 && answer.view.has("offset"))
      choose(new URLSearchParams(), "replaceState");
  }
  show();
  if (failure?.kind === "locked") tokenField.focus();
  if (failure || !isFollowingLink) return;
  isFollowingLink = false;
  goToSessions();
}

function goToSessions() {
  byId("session-card").focus({ preventScroll: true });
  byId("session-card").scrollIntoView();
}

function show() {
  const now = Date.now();
  const stale = staleness(poller, now);
  const isLocked = poller.failure?.kind === "locked";
  const answer = isLocked ? null : poller.answer;
  showHeader(answer, stale, now);
  byId("login").hidden = !isLocked;
  byId("status").hidden = !answer;
  byId("status").classList.toggle("stale", stale !== null);
  if (!answer) return;

  // A pause is for reading the figures. Otherwise a rate is current or not shown.
  const isLost = stale !== null && !poller.isPaused;
  if (isLost) rates.forget();
  /** @type {Scene} */
  const scene = { ...answer, rates, age: stale && Math.max(now - answer.at, 0) / 1000 };
  const card = document.activeElement?.closest("section[tabindex]");
  patch(byId("alerts"), ...alerts(scene, now));
  patch(byId("totals"), ...totals(scene, isLost ? now : answer.at));
  showUsers(scene);
  showRefusals(scene);
  patch(byId("clusters"), ...answer.status.clusters.map((cluster) => clusterCard(cluster, scene)));
  showSessions(scene);
  // What had the focus is gone, and Tab should go on from near there.
  if (card instanceof HTMLElement && document.activeElement === document.body) card.focus({ preventScroll: true });
}

/** @type {typeof changeView} */
function choose(changes, step) {
  changeView(changes, step);
  poller.refresh();
}

function followAddress() {
  clearTimeout(typingTimer);
  isTyping = false;
  isFollowingLink = isLinkedView();
  search.value = currentView().get("search") ?? "";
  poller.refresh();
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("[data-choice]") : null;
  // A drag that selects a button's text ends in a click.
  if (!button || (!getSelection()?.isCollapsed && button.contains(getSelection()?.anchorNode ?? null))) return;
  changeView(new URLSearchParams(button.getAttribute("data-choice") ?? ""), "pushState");
  followAddress();
  // The result is at the top of the session table, which may be out of sight.
  if (!button.matches("th *, [aria-pressed=true]")) goToSessions();
});
document.addEventListener("click", ({ target }) => {
  const list = target instanceof Element && target.getAttribute("data-fold");
  if (!list) return;
  toggleFold(list);
  show();
});
search.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => {
    choose(new URLSearchParams({ search: search.value }), isTyping ? "replaceState" : "pushState");
    isTyping = true;
  }, TYPING_PAUSE_MS);
});
search.addEventListener("focus", () => {
  isTyping = false;
});
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  poller.logIn(tokenField.value.trim());
  tokenField.value = "";
});
byId("pause").addEventListener("click", () => {
  poller.togglePause();
  patch(byId("pause"), poller.isPaused ? "Resume" : "Pause");
  byId("pause").classList.toggle("primary", poller.isPaused);
  show();
});
// A hidden tab goes on asking, for its title, but the browser may have slowed its timers.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  if (!poller.isPaused) poller.refresh();
  show();
});
window.addEventListener("hashchange", followAddress);
setInterval(() => staleness(poller, Date.now()) && show(), TICK_MS);
followAddress();
