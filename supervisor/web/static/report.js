// The stuck report, the library question, and diffs.

import { capitalised, element, prose, redraw } from "./dom.js";

const OPEN_DIFFS = 2;
const OPEN_DIFF_LINES = 40;

/** `pick` is called with the words of an option or a candidate. Without it, they can only be read. */
export function reportBody({ summary, report }, pick) {
  const { library } = report;
  return [
    !summary.startsWith(report.title.toLowerCase()) && element("p", { class: "eyebrow" }, report.title),
    element("h2", { id: "hold-title" }, prose(capitalised(summary))),
    report.error.length > 0 && element("pre", { class: "error" }, report.error.join("\n")),
    part("What I'm trying to accomplish", paragraph(report.goal)),
    library ? libraryParts(library, pick) : stuckParts(report, pick),
    part("The agent's own words", quote(report.agent_words, { id: "agent-words" })),
    part("Likely causes", list(report.causes)),
  ];
}

function stuckParts(report, pick) {
  const options = report.options.map((text) => [text, prose(text)]);
  return [
    part("Why it is held", paragraph(report.ceiling)),
    report.ceiling && part("Spent so far", list(report.spent)),
    part("Tried so far", list(report.attempts)),
    part("What keeps failing", paragraph(report.failing)),
    part("My last theory (my words, unverified)", quote(report.theory)),
    part(report.ceiling ? "To wind the work up" : "What I think I need to move forward", choices(options, pick)),
    !report.ceiling && part("Spent so far", paragraph(report.spent?.join("; "))),
  ];
}

function libraryParts({ gap, manifests, candidates }, pick) {
  const described = ({ name, description, install }) => [
    name,
    [element("strong", {}, name), description && ` — ${description}`, install && element("small", {}, install)],
  ];
  return [
    part("The gap", paragraph(gap)),
    part("Manifests checked", paragraph(manifests.join(", ") || "None found, so nothing is declared.")),
    part("Candidates (none is a recommendation)", choices(candidates.map(described), pick)),
  ];
}

const part = (heading, body) => body && element("section", {}, element("h3", {}, heading), body);
export const paragraph = (text) => text && element("p", {}, prose(text));
export const quote = (text, attributes = {}) => text && element("blockquote", attributes, text);
const list = (items) =>
  items.length > 0 &&
  element(
    "ul",
    {},
    items.map((item) => element("li", {}, prose(item))),
  );

/** Each is the words that it puts in the field, and its label. */
function choices(offered, pick) {
  const buttons = offered.map(([text, label], index) =>
    element(
      "button",
      { type: "button", class: "choice", value: text, disabled: !pick, onclick: () => pick(text) },
      element("span", { class: "letter" }, String.fromCharCode(65 + index)),
      element("span", {}, label),
    ),
  );
  return buttons.length > 0 && element("div", { class: "choices" }, buttons);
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
