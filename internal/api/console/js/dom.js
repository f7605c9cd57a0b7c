// Builds and updates the page. Strings become text nodes and nothing parses
// HTML, so no text from a card can become markup.

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "onsubmit", "oninput", "onchange", "onclose", "onkeydown", "onmousedown", "onblur"];

// h("a.button.small", { href }, "text") makes an element. The attributes may be
// left out. Children may be nested lists; those that are empty or false are skipped.
export function h(name, ...rest) {
  return build((tag) => document.createElement(tag), name, rest);
}

export function svg(name, ...rest) {
  return build((tag) => document.createElementNS(SVG, tag), name, rest);
}

function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(rest));
  if (element.matches("select[value], textarea[value]")) element.value = attributes.value;
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

// patch makes parent hold children, keeping the nodes that are already there, so
// that a live update disturbs neither focus, typing, selection nor scrolling.
// A child with data-key is only ever matched with one that has the same key.
export function patch(parent, ...children) {
  const unused = new Map();
  for (const node of parent.childNodes) {
    if (!unused.has(identity(node))) unused.set(identity(node), []);
    unused.get(identity(node)).push(node);
  }
  const wanted = present(children).map((child) => {
    const fresh = child instanceof Node ? child : document.createTextNode(child);
    const old = unused.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();

  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function identity(node) {
  return `${node.nodeName} ${node.classList?.[0]} ${node.dataset?.key}`;
}

// A control keeps what the reader has put in it, unless the page now gives it something else.
function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  const [revalued, rechecked] = ["value", "checked"].map((name) => old.getAttribute(name) !== fresh.getAttribute(name));
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patch(old, [...fresh.childNodes]);
  // Setting even the same value would break off an input method's word.
  const value = fresh.getAttribute("value") ?? "";
  if (revalued && old.matches("input, select, textarea") && old.value !== value) old.value = value;
  if (rechecked) old.checked = fresh.checked;
  return old;
}

// submitted makes an onsubmit handler that hands the form's fields to use.
export function submitted(use) {
  return (event) => {
    event.preventDefault();
    use(Object.fromEntries(new FormData(event.target)));
  };
}
