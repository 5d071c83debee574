// The filters, the order and the page of sessions. They live in the address's fragment, so a view can be linked to and
// Back leads to the one before.

export const FILTERS = [
  "cluster",
  "broker",
  "user",
  "subject",
  "entry",
  "client",
  "client_id",
  "connection",
  "upstream_port",
];
/** The changes that remove every filter, and the search. */
export const NO_FILTERS = Object.fromEntries([...FILTERS, "search"].map((key) => [key, ""]));

/** @param {URLSearchParams} view */
export function isFiltered(view) {
  return Object.keys(NO_FILTERS).some((key) => view.has(key));
}

export function currentView() {
  return new URLSearchParams(location.hash.slice(1));
}

/** Whether the view comes from a link or was typed into the address, and not from the page's own buttons. */
export function isLinkedView() {
  return history.state === null && currentView().size > 0;
}

/**
 * Any change leads to the first page, unless it names another.
 * @param {URLSearchParams} changes an empty value removes that filter
 * @param {"pushState" | "replaceState"} step whether Back returns to the present view, or skips it
 */
export function changeView(changes, step) {
  const view = currentView();
  view.delete("offset");
  for (const [key, value] of changes) {
    if (value) view.set(key, value);
    else view.delete(key);
  }
  if (String(view) !== String(currentView())) history[step]("chosen", "", `#${view}`);
}
