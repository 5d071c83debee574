// Builds and updates elements. No string is ever parsed as markup.

/**
 * @param {string} name a tag and its classes, as in `span.pill.good`
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function html(name, attributes = {}, ...content) {
  return build("http://www.w3.org/1999/xhtml", name, attributes, content);
}

/** @type {typeof html} */
export function svg(name, attributes = {}, ...content) {
  return build("http://www.w3.org/2000/svg", name, attributes, content);
}

/**
 * @param {string} namespace
 * @param {string} name
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function build(namespace, name, attributes, content) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(key, String(value));
  }
  element.append(...nodes(content));
  return element;
}

/**
 * A button that changes the view's filters. An empty value removes one.
 * @param {string} classes
 * @param {Record<string, string>} changes
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function chooser(classes, changes, attributes, ...content) {
  const choice = new URLSearchParams(changes).toString();
  return html(`button.${classes}`, { type: "button", "data-choice": choice, ...attributes }, ...content);
}

/**
 * Text that a client chose. Its direction cannot disturb what stands beside it.
 * @param {string} text
 */
export function foreign(text) {
  return html("bdi", {}, text);
}

/**
 * A name that, when picked, shows only its sessions.
 * @param {string} key the filter
 * @param {string} name
 */
export function filterBy(key, name) {
  return chooser("plain", { [key]: name }, { "data-key": key }, foreign(name));
}

/**
 * Gives `parent` this content. It changes only what differs, so focus, hover and selected text outlive a refresh.
 * An element with a `data-key` only ever shows the thing with that key.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  const unused = Map.groupBy([...parent.childNodes], identity);
  const children = nodes(content).map((node) => update(unused.get(identity(node))?.shift(), node));
  for (const node of [...unused.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const child of children) {
    // A node that is moved loses its focus and selection, so the others move around it.
    if (child === next || (child.parentNode === parent && isInUse(child))) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * @param {Node | undefined} old
 * @param {Node} node
 */
function update(old, node) {
  if (!old) return node;
  if (old.isEqualNode(node)) return old;
  if (old instanceof Element && node instanceof Element) {
    for (const key of old.getAttributeNames()) if (!node.hasAttribute(key)) old.removeAttribute(key);
    for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patch(old, ...node.childNodes);
  } else old.nodeValue = node.nodeValue;
  return old;
}

/** @param {Node} node */
function isInUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}

/** @param {Content[]} content */
function nodes(content) {
  return content.flatMap((item) => (item ? [typeof item === "string" ? new Text(item) : item] : []));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
