// Draws a report's sections, and diffs.

import { capitalised, element, prose, redraw } from "./dom.js";

const OPEN_DIFFS = 2;
const OPEN_DIFF_LINES = 40;

/** `pick` is called with the words of an option. Without it, they can only be read. */
export function reportBody({ summary, title, sections }, pick) {
  return [
    !summary.startsWith(title.toLowerCase()) && element("p", { class: "eyebrow" }, title),
    element("h2", { id: "hold-title" }, prose(capitalised(summary))),
    sections.map((section) => drawSection(section, pick)),
  ];
}

export function drawSection({ heading, form, items }, pick) {
  const texts = items.map((item) => item.text);
  const headed = (body) => element("section", {}, element("h3", {}, heading), body);
  if (form === "error") return element("pre", { class: "error" }, texts.join("\n"));
  if (form === "quote") return headed(texts.map(quote));
  if (form === "list") return headed(element("ul", {}, texts.map(listItem)));
  if (form === "text") return headed(texts.map(paragraph));
  const choices = items.map((item) => choice(item, pick));
  return headed(element("div", { class: "choices" }, choices));
}

export const paragraph = (text) => text && element("p", {}, prose(text));
export const quote = (text) => text && element("blockquote", {}, text);
const listItem = (text) => element("li", {}, prose(text));

function choice({ text, label, words }, pick) {
  return element(
    "button",
    { type: "button", class: "choice", value: words, disabled: !pick, onclick: () => pick(words) },
    element("span", { class: "letter" }, label.at(-1)),
    element("span", {}, prose(text)),
  );
}

/** The first few short ones are open. */
export function fileDiffs(files) {
  return files.map((file, index) => fileDiff(file, index < OPEN_DIFFS && file.added + file.removed <= OPEN_DIFF_LINES));
}

function fileDiff(file, isOpen) {
  const heading = element(
    "summary",
    {},
    element("span", { class: "name" }, file.name),
    file.is_unsure && element("span", { class: "tag" }, "unsure"),
    file.kind !== "modified" && element("span", { class: "tag" }, file.kind),
    element("span", { class: "good" }, `+${file.added}`),
    element("span", { class: "danger" }, `−${file.removed}`),
  );
  const lines = element("pre");
  // A long diff costs nothing until it is opened.
  const ontoggle = () => redraw(lines, "drawn", () => diffLines(file.diff));
  const staying = file.note && element("p", { class: "unknown" }, prose(file.note));
  return element("details", { class: "file", open: isOpen, ontoggle }, heading, staying, lines);
}

function diffLines(diff) {
  const lines = diff.trimEnd().split("\n");
  const hunks = lines.slice(
    Math.max(
      0,
      lines.findIndex((line) => line.startsWith("@@")),
    ),
  );
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  return hunks.map((line) => element("span", { class: kinds[line[0]] }, line || " "));
}
