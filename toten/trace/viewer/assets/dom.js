// Elements and figures. Every string enters the page through `fill`, as a text node.

const DATA = JSON.parse(document.getElementById("data").textContent);
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const GLYPHS = { good: "✓", bad: "✕", warn: "!", wait: "‖", live: "●", idle: "○" };

/** Escape sequences and overrides of direction, spelled out. */
function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(CONTROL, (found) => {
    const code = found.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function fill(element, ...children) {
  const shown = children.flat(Infinity).filter(Boolean);
  element.replaceChildren();
  for (const child of shown) element.append(child instanceof Node ? child : visible(String(child)));
  return element;
}

/** `h("button.chip", {onclick}, "text")`. The attributes may be left out, and so are children that are falsy. */
function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Redraw, and give the focus back to the element that has the same `data-key` as before. */
function keepingFocus(root, draw) {
  const key = root.contains(document.activeElement) && document.activeElement.dataset.key;
  draw();
  if (key) root.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const toneOf = (state) => DATA.tones[state] ?? "idle";
const words = (name) => name.replaceAll("_", " ");
const clip = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const pill = (state) => h(`span.pill.${toneOf(state)}`, words(state));
const glyph = (state) => h(`span.glyph.${toneOf(state)}`, { role: "img", "aria-label": state }, GLYPHS[toneOf(state)]);
const tokensIn = (usage) => (usage?.input_tokens == null || usage.output_tokens == null ? null : usage.input_tokens + usage.output_tokens);
const dollars = (cost) => `$${cost >= 0.1 || !cost ? cost.toFixed(2) : cost.toFixed(6).replace(/0{1,4}$/, "")}`;

function duration(seconds) {
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(seconds < 0.01 ? 2 : 3))} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${number(Math.round(seconds / 60))} min`;
}

function spent({ seconds, usage }) {
  const figures = [seconds && duration(seconds), tokensIn(usage) && counted(tokensIn(usage), "token"), usage?.cost && dollars(usage.cost)];
  return figures.filter(Boolean).join(" · ");
}

function when(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { dateStyle: "medium" };
  return date.toLocaleString([], { ...day, timeStyle: "medium" });
}

/** A step's source, with its calls and strings coloured. */
function code(source) {
  const parts = source.split(/("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\b\w+(?=\())/);
  return h("code", parts.map((part, at) => (at % 2 ? h(/^\w/.test(part) ? "span.callee" : "span.string", part) : part)));
}

function copyButton(text) {
  const onclick = async ({ target }) => {
    target.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not allowed");
    setTimeout(() => (target.textContent = "Copy"), 1200);
  };
  return navigator.clipboard && h("button.quiet", { onclick }, "Copy");
}

/** The first few of many things, and a button that adds more. */
function some(items, draw, most = 50, start = 0) {
  const end = start + most;
  const onclick = () => {
    const added = some(items, draw, most * 2, end).flat(Infinity).filter(Boolean);
    more.replaceWith(...added);
    added[0].focus?.();
  };
  const more = items.length > end && h("button.more", { onclick }, `${number(items.length - end)} more`);
  return [items.slice(start, end).map(draw), more];
}

function changeLines(changes) {
  const kinds = { "+": "ins", "-": "del", " ": "span" };
  return h("div.changes", some(changes, ([sign, line]) => h(kinds[sign], `${sign} ${clip(line, 2000)}`), 200));
}
