// A hand-back: its receipt, the field for the agent's next message, and the word that the user has seen it.

import { request } from "./api.js";
import { byId, capitalised, element, redraw, toast } from "./dom.js";
import { doubtDraft, draftFor, forgetSent, keepDraft } from "./drafts.js";
import { fitToText, sendOnEnter } from "./field.js";
import { Refusals } from "./refusals.js";
import { drawSection } from "./report.js";

/** The line of a check begins with its mark. */
const CHECK_COLOURS = { "✓ ": "check good", "~ ": "check warning", "✗ ": "check danger", "? ": "check muted" };

const words = byId("reply-words");
const refusals = new Refusals(byId("reply-refusal"), words);

/** The session on show, or null. */
let session = null;
let canControl = false;
/** The draft that is on its way, or null. */
let sending = null;
/** The user has just opened the page or come back to it, and the session's present state is still to come. */
let isArriving = false;

const asDraft = () => ({ sessionId: session.id, kind: "reply", project: session.project });

/** Gives the reply whose draft is in the field, or on its way to the server. */
export const replyWithField = () => sending ?? (session && !byId("reply").hidden ? asDraft() : null);

/** `latest` is null while no session is on show. */
export function showReceipt(latest, mayControl) {
  const hasMovedOn = latest?.id !== session?.id || latest?.idle_since !== session?.idle_since;
  [session, canControl] = [latest, mayControl];
  const sections = session?.receipt ?? [];
  byId("receipt").hidden = !sections.length;
  byId("reply").hidden = !(canControl && session?.idle_since && session.standing !== "silent");
  byId("hand-back").hidden = byId("receipt").hidden && byId("reply").hidden;
  byId("session").classList.toggle("has-receipt", !byId("hand-back").hidden);
  if (hasMovedOn) refusals.clear();
  if (!session) return;
  byId("receipt").className = `card ${session.mark.colour}`;
  redraw(byId("receipt"), [sections, session.mark.words], () => [
    element("p", { class: "eyebrow" }, "Receipt"),
    element("h2", { id: "receipt-title" }, capitalised(session.receipt_title)),
    sections.map((section) => drawSection(section)),
  ]);
  for (const item of byId("receipt").querySelectorAll("li"))
    item.className = CHECK_COLOURS[item.textContent.slice(0, 2)] ?? "";
  if (hasMovedOn) showDraft();
}

function showDraft() {
  if (session && words.value.trim() !== draftFor(asDraft()).trim()) words.value = draftFor(asDraft());
  fitToText(words);
}

async function send() {
  if (sending || !session) return;
  const [draft, text] = [(sending = asDraft()), words.value];
  byId("reply").setAttribute("aria-busy", "true");
  refusals.clear();
  try {
    await request(`/sessions/${draft.sessionId}/reply`, { words: text, idle_since: session.idle_since });
    forgetSent(draft, text);
    toast("Sent. The agent has your message.");
  } catch (refusal) {
    if (refusal.mayHaveArrived) doubtDraft(draft);
    if (byId("reply").hidden) toast(refusal.message);
    else refusals.show(refusal);
  } finally {
    sending = null;
    byId("reply").removeAttribute("aria-busy");
    showDraft();
    dispatchEvent(new Event("draftchange"));
  }
}

// A page that is only left open marks nothing as seen, since nobody may be in front of it.

export function noteArrival() {
  isArriving = true;
}

/** Call it when a session's state has come. */
export function markSeenOnArrival() {
  if (isArriving) markSeen();
  isArriving = false;
}

function markSeen() {
  if (!canControl || session?.standing !== "finished" || session.is_quiet) return;
  // If this fails, the row goes on saying that it needs you, and the next tap tries again.
  request(`/sessions/${session.id}/seen`, { needs_since: session.since }).catch(() => {});
}

for (const name of ["pointerdown", "keydown"]) addEventListener(name, markSeen);
document.addEventListener("visibilitychange", noteArrival);
// Another tab has sent or changed the draft.
addEventListener("storage", showDraft);
words.addEventListener("input", () => {
  keepDraft(asDraft(), words.value);
  fitToText(words);
});
sendOnEnter(words);
byId("reply").addEventListener("submit", (event) => {
  event.preventDefault();
  if (words.value.trim()) send();
  else words.focus();
});
