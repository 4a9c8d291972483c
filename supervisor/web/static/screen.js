// The agent's screen, read-only and in its colours.

import { byId, element, fill, redraw } from "./dom.js";

const FLAGS = ["bold", "faint", "italic", "underline", "strike"];
// "────────────", which would only fill rows if it were wrapped
const RULE = /^[\s─━═╌▀▄╭╮╰╯┌┐└┘]+$/;
// "  ⎿  " in "  ⎿  3 lines", which a wrapped row hangs under
const LEAD = /^[\s●⏺⎿└│•❯>]{0,12}/;
/** Few fonts have these, or they draw them as emoji. */
const LOOK_ALIKES = { "⎿": "└", "⏺": "●", "⏵": "▸", "⏸": "‖" };
const NEAR_THE_END_PX = 24;

const screen = byId("screen");

export function showScreen({ columns, rows }) {
  const followsTheEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < NEAR_THE_END_PX;
  screen.style.setProperty("--columns", columns);
  if (!rows.length) fill(screen);
  while (screen.children.length > rows.length) screen.lastChild.remove();
  rows.forEach((runs, y) => {
    const line = screen.children[y] ?? screen.appendChild(element("span"));
    const text = runs.map(([part]) => part).join("");
    line.className = !text.trim() ? "blank" : RULE.test(text) ? "rule" : "";
    line.style.setProperty("--indent", `${line.className ? 0 : text.match(LEAD)[0].length}ch`);
    redraw(line, runs, () => runs.map(styled));
  });
  if (followsTheEnd) screen.scrollTop = screen.scrollHeight;
}

function styled([text, style]) {
  const drawable = [...text].map((character) => LOOK_ALIKES[character] ?? character).join("");
  const span = element("span", { class: FLAGS.filter((flag) => style[flag]).join(" ") || null }, drawable);
  let [ink, ground] = [colour(style.fg), colour(style.bg)];
  if (style.reverse) [ink, ground] = [ground || "var(--screen-ground)", ink || "var(--screen-ink)"];
  span.style.color = ink;
  span.style.backgroundColor = ground;
  return span;
}

const colour = (value) => (typeof value === "number" ? `var(--ansi-${value})` : (value ?? ""));

function setWrapping(wraps) {
  byId("wrap").setAttribute("aria-pressed", wraps);
  screen.classList.toggle("wraps", wraps);
  screen.scrollTop = screen.scrollHeight;
}

byId("wrap").addEventListener("click", () => setWrapping(!screen.classList.contains("wraps")));
setWrapping(true);
