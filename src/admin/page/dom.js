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
 * Gives `parent` this content. It changes only what differs, so focus, hover and selected text outlive a refresh.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  const wanted = nodes(content);
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old instanceof Element && node instanceof Element && old.tagName === node.tagName) {
      for (const key of old.getAttributeNames()) if (!node.hasAttribute(key)) old.removeAttribute(key);
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patch(old, ...node.childNodes);
    } else old.replaceWith(node);
  });
}

/** @param {Content[]} content */
function nodes(content) {
  return content.flatMap((item) => (item ? [typeof item === "string" ? new Text(item) : item] : []));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
