// Words that were typed and not sent. They are kept in the browser until they are sent or discarded.
// Each kind of hold has its own draft, so that a direction is never taken for the names of packages. So has a reply.

import { byId, element, redraw } from "./dom.js";
import { quote } from "./report.js";
import { copy, openDialog } from "./sheet.js";
import { recall, remember } from "./storage.js";

const allDrafts = () => recall("drafts") ?? [];

/** `hold` has a `sessionId` and a `kind`, as a draft has. */
const isFor = (draft, hold) => draft.sessionId === hold?.sessionId && draft.kind === hold.kind;

export const draftFor = (hold) => allDrafts().find((draft) => isFor(draft, hold))?.text ?? "";

export function keepDraft({ sessionId, kind, project }, text) {
  const others = allDrafts().filter((draft) => !isFor(draft, { sessionId, kind }));
  remember("drafts", text.trim() ? [...others, { sessionId, kind, project, text }] : others);
}

/** Whatever was typed while the words were on their way stays. */
export function forgetSent(hold, sent) {
  const draft = draftFor(hold);
  if (draft.startsWith(sent)) keepDraft(hold, draft.slice(sent.length).trimStart());
}

/** Notes that the draft was sent, and that no answer came. */
export function doubtDraft(hold) {
  remember(
    "drafts",
    allDrafts().map((draft) => (isFor(draft, hold) ? { ...draft, mayBeSent: true } : draft)),
  );
}

/** Shows the drafts of the sessions that `isWanted` picks by ID, but for that of `holdWithField`. */
export function showUnsent(isWanted, holdWithField) {
  const drafts = allDrafts().filter((draft) => isWanted(draft.sessionId) && !isFor(draft, holdWithField));
  redraw(byId("unsent"), drafts, () => drafts.map(unsentCard));
}

function unsentCard(draft) {
  const discard = () => {
    keepDraft(draft, "");
    dispatchEvent(new Event("draftchange"));
  };
  const askFirst = () => openDialog("Discard your words?", quote(draft.text), "Discard", discard);
  return element(
    "section",
    { class: "card" },
    element("h2", {}, `Your words for ${draft.project} ${draft.mayBeSent ? "may not have been" : "were not"} sent`),
    quote(draft.text),
    element("button", { type: "button", class: "quiet", onclick: () => copy(draft.text, "your words") }, "Copy"),
    element("button", { type: "button", class: "quiet", onclick: askFirst }, "Discard"),
  );
}
