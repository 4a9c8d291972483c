// The sheet that shows what a fresh start will send, and lets the user edit it first.

import { request } from "./api.js";
import { element, notice } from "./dom.js";
import { quote } from "./report.js";
import { openDialog } from "./sheet.js";
import { recall, remember } from "./storage.js";

/**
 * `isShown` says whether the hold is still on show. `send` takes the edited texts, and gives null if they were refused.
 * Edits outlast the sheet, the hold and a reload, until a fresh start has taken them.
 */
export async function previewFreshStart(hold, direction, isShown, send, refusals) {
  const brief = await request(`/sessions/${hold.sessionId}/brief`, {}).catch(({ message }) => ({ problem: message }));
  if (!isShown()) return;
  if (brief.problem) return refusals.show({ message: brief.problem });

  const storedAs = `fresh-start.${hold.sessionId}`;
  let edits = recall(storedAs) ?? {};
  const names = Object.keys(brief.titles);
  const fields = Object.fromEntries(names.map((name) => [name, element("textarea", { name })]));
  const show = () => {
    for (const [name, field] of Object.entries(fields)) field.value = edits[name] ?? brief[name];
  };
  const keep = (latest) => {
    edits = latest;
    remember(storedAs, edits);
    undo.hidden = !Object.keys(edits).length;
  };
  const oninput = () => {
    const texts = Object.entries(fields).map(([name, field]) => [name, field.value]);
    keep(Object.fromEntries(texts.filter(([name, text]) => text !== brief[name])));
  };
  const undoEdits = () => {
    if (!confirm("Throw your edits away?")) return;
    keep({});
    show();
  };
  const undo = element("button", { type: "button", class: "quiet", onclick: undoEdits }, "Undo my edits");
  keep(edits);
  show();

  const labelled = Object.entries(fields).map(([name, field]) => element("label", {}, brief.titles[name], field));
  const body = [
    !undo.hidden && notice("warning", "alert", "Your earlier edits are shown."),
    element("div", { class: "brief", oninput }, labelled, undo),
    direction && [element("p", {}, "Your direction follows the message:"), quote(direction)],
    element("p", { class: "unknown" }, `${brief.also} Your files stay as they are.`),
  ];
  openDialog("Start afresh in a new conversation?", body, "Start afresh", async () => {
    if (await send(edits)) keep({});
  });
}
