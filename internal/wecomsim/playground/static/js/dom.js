// Builds elements. Strings become text nodes and nothing parses HTML, so no
// text from a card can become markup.

// h("button.chip", { onclick }, "text") makes an element. The attributes may be
// left out. Children may be lists, and those that are empty are skipped.
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[key] = value;
    else if (value === true) element.setAttribute(key, "");
    else if (value) element.setAttribute(key, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

// button ignores clicks while its action runs. It is not disabled meanwhile,
// which would cost it the keyboard's focus.
export function button(name, label, action) {
  const element = h(name, { type: "button" }, label);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } finally {
      element.ariaBusy = null;
    }
  };
  return element;
}

// onChange returns a function that calls draw only with a value that differs
// from the last, so that polling disturbs neither focus nor screen readers.
export function onChange(draw) {
  let last;
  return (value) => {
    const now = JSON.stringify(value);
    if (now !== last) draw(value);
    last = now;
  };
}
