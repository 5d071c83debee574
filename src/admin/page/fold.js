// Long lists show their first few rows until the reader asks for the rest.

import { html } from "./dom.js";
import { count } from "./format.js";

const FEW = 5;
/** @type {Set<string>} */
const unfolded = new Set();

/** @param {string} list */
export function toggleFold(list) {
  if (!unfolded.delete(list)) unfolded.add(list);
}

/**
 * How many rows to show, and the button that changes that.
 * @param {string} list
 * @param {number} rows
 */
export function fold(list, rows) {
  const isOpen = unfolded.has(list);
  const attributes = { type: "button", "data-fold": list, "data-key": list, "aria-expanded": String(isOpen) };
  return {
    shown: isOpen ? rows : FEW,
    button:
      rows > FEW &&
      html("button.plain.more", attributes, isOpen ? `Show fewer ${list}` : `Show ${count(rows - FEW)} more ${list}`),
  };
}
