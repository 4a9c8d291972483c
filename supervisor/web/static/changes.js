// What changed since a restore point, and the sheets that confirm a rewind or its undo.

import { capitalised, element, notice, prose } from "./dom.js";
import { fileDiffs, paragraph } from "./report.js";
import { dialog, openDialog } from "./sheet.js";

const UNDOING = {
  created: "will be removed",
  modified: "will be restored",
  deleted: "will be brought back",
  renamed: "will be moved back",
  staged: "will be unstaged",
};

export const canBePicked = (file) => file.can_rewind || file.is_unsure;

/** `choosePoint` gets the number of another restore point. `undo` is given only if the reader may undo a rewind. */
export function changesBody(changes, choosePoint, undo) {
  const undoButton = undo && changes.can_undo && element("button", { type: "button", onclick: undo }, "Undo the last rewind");
  if (changes.problem) return [element("p", { class: "unknown" }, changes.problem), undoButton];
  const option = ({ number, at, words }) => {
    const clock = new Date(at * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
    return element("option", { value: number, selected: number === changes.point }, `${number}. ${clock} ${words}`);
  };
  const onchange = ({ target }) => choosePoint(target.value);
  return [
    changes.points.length > 1 &&
      element("label", { class: "point" }, "Restore point", element("select", { onchange }, changes.points.map(option))),
    element("p", { class: "since" }, prose(`${capitalised(changes.count)} since ${changes.since}.`)),
    changes.remarks.map((text) => notice("warning", "alert", prose(text))),
    fileDiffs(changes.files),
    undoButton,
  ];
}

/** `rewind` gets the body of the request. A file whose change is unsure starts with no tick. */
export function confirmRewind(changes, rewind) {
  const text = `This takes back what the agent changed since ${changes.since}.`;
  const closing = `What it replaces is kept, you can undo it, and the agent stays held. ${changes.commits}`;
  pickFiles("Rewind these files?", text, changes.files, closing, "Rewind", (picked) =>
    rewind({ file_ids: picked, since: changes.point }),
  );
}

export function confirmUndo(changes, rewind) {
  const closing = `The files come from ${changes.kept_in}`;
  pickFiles("Undo the last rewind?", "The agent's changes come back.", changes.undoable, closing, "Undo the rewind", (picked) =>
    rewind({ file_ids: picked, undo: true }),
  );
}

function pickFiles(title, text, files, closing, confirm, act) {
  const picked = () => [...dialog.querySelectorAll("input:checked")].map((box) => box.value);
  const onchange = () => (dialog.querySelector(".confirm").disabled = files.length > 0 && !picked().length);
  const body = [
    paragraph(text),
    element("div", { class: "items", onchange }, files.map(fileRow)),
    element("p", { class: "unknown" }, closing),
  ];
  openDialog(title, body, confirm, () => act(picked()));
  onchange();
}

function fileRow(file) {
  const box = { type: "checkbox", value: file.id, checked: file.can_rewind, disabled: !canBePicked(file) };
  const staying = `${file.is_unsure ? "unsure" : "stays"}: ${file.reason}`;
  const words = element("small", {}, file.can_rewind ? UNDOING[file.kind] : staying);
  return element("label", { class: "pick" }, element("input", box), element("span", {}, element("code", {}, file.name), words));
}
