// The page's one dialog: a sheet at the bottom of a phone, and a box on a wider screen.

import { byId, element, fill, toast } from "./dom.js";
import { ignoreTapsBriefly } from "./taps.js";

export const dialog = byId("dialog");

/** With `confirm`, it asks: the safe button has the focus, and `act` runs only on the other. */
export function openDialog(title, body, confirm, act) {
  const agree = () => {
    closeDialog();
    act();
  };
  const buttons = [
    element("button", { type: "button", autofocus: Boolean(confirm), onclick: closeDialog }, confirm ? "Cancel" : "Close"),
    confirm && element("button", { type: "button", class: "confirm", onclick: agree }, confirm),
  ];
  const heading = element("h2", { id: "dialog-title" }, title);
  fill(dialog, element("div", {}, heading, body, element("div", { class: "buttons" }, buttons)));
  dialog.showModal();
  dialog.scrollTop = 0; // The focus has scrolled a long sheet down to its buttons.
  ignoreTapsBriefly(dialog);
}

/** The hold's buttons lie under the sheet's. */
export function closeDialog() {
  if (dialog.open) ignoreAnswersBriefly();
  dialog.close();
}

export function ignoreAnswersBriefly() {
  ignoreTapsBriefly(byId("send"));
  ignoreTapsBriefly(byId("actions"));
}

/** `name` says what the text is, as in "the report". */
export async function copy(text, name) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  } catch {
    // Without TLS, a browser offers no clipboard.
    openDialog(`Select ${name} to copy it`, element("pre", { class: "to-copy" }, text));
  }
}

dialog.addEventListener("click", (event) => event.target === dialog && closeDialog());
