// Building and wording that all parts of the page share. Text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** A new element. `attributes` named "on…" are listeners; children that are null, false or "" are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

const drawnFrom = new WeakMap();

/** Fills `node` with what `draw` gives, unless `data` is as it was. That keeps the focus and any selected text. */
export function redraw(node, data, draw) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(node) === key) return;
  drawnFrom.set(node, key);
  fill(node, draw());
}

// `pytest -x` in "ran `pytest -x` twice"
const CODE_SPAN = /`([^`\n]+)`/;

/** Text with its backticked spans as code. A stray backtick may be a shell's own, so then all is left as it is. */
export function prose(text) {
  const pieces = text.split(CODE_SPAN);
  if (pieces.some((piece) => piece.includes("`"))) return [text];
  return pieces.map((piece, index) => (index % 2 ? element("code", {}, piece) : piece));
}

const ICONS = {
  pause: "M6 4v8M10 4v8",
  play: "M5.5 3.5v9l7-4.5z",
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  question: "M5.5 5.8a2.5 2.5 0 1 1 3.6 2.2c-.8.4-1.1.9-1.1 1.6M8 12.6v.1",
  lock: "M4 7.5h8v5.5H4zM5.8 7.5V5.2a2.2 2.2 0 0 1 4.4 0v2.3",
  alert: "M8 3.5v5.5M8 12.3v.1",
  pulse: "M2 8h2.5L6.5 3.5l3 9L11.5 8H14",
  ring: "M8 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7",
  diamond: "M8 3.5L12.5 8 8 12.5 3.5 8z",
  square: "M4.5 4.5h7v7h-7z",
  ellipsis: "M3.5 8v.1M8 8v.1M12.5 8v.1",
  dot: "M8 7.3a.7.7 0 1 0 0 1.4.7.7 0 0 0 0-1.4",
  edit: "M3.5 12.5l.5-2.5 6.5-6.5 2 2L6 12z",
  equal: "M4 6h8M4 10h8",
  nudge: "M4 4.5L7.5 8 4 11.5M9 4.5L12.5 8 9 11.5",
  info: "M8 7.5v5M8 4v.1",
  flag: "M4.5 13.5v-10H12l-2 2.7L12 9H4.5",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", "0 0 16 16");
  picture.setAttribute("class", "icon");
  picture.setAttribute("aria-hidden", "true");
  picture.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICONS[name]);
  return picture;
}

/** A line or a few that need attention, in one of the colours of base.css. */
export function notice(colour, iconName, ...text) {
  return element("div", { class: `notice ${colour}` }, icon(iconName), element("div", {}, text));
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// "held" in "held: by you", and not a name such as "test_add" or "cart.py"
const FIRST_WORD = /^[a-z]+(?=[:,]?( |$))/;

export const capitalised = (text) => text.replace(FIRST_WORD, (word) => word[0].toUpperCase() + word.slice(1));

let clockOffset = 0;

/** The phone's clock may differ from that of the sessions' machine. */
export function setClock(serverSeconds) {
  clockOffset = serverSeconds - Date.now() / 1000;
}

export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(seconds))} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const elapsed = (since) => duration(Date.now() / 1000 + clockOffset - since);

/** The time since a moment, which keeps counting. */
export const timeSince = (since) => element("span", { "data-since": since }, elapsed(since));

setInterval(() => {
  for (const node of document.querySelectorAll("[data-since]")) {
    const text = elapsed(node.dataset.since);
    if (node.textContent !== text) node.textContent = text;
  }
}, 1000);

const TOAST_MS = 5000;
let toastTimer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

/** For a screen reader alone. */
export function announce(text) {
  byId("announcement").textContent = text;
}
