// A hold: its report, the diff, and the ways to answer. Every answer names the hold that was on show.

import { request } from "./api.js";
import { canBePicked, changesBody, confirmRewind, confirmUndo } from "./changes.js";
import { announce, byId, counted, element, notice, prose, redraw, toast } from "./dom.js";
import { doubtDraft, draftFor, forgetSent, keepDraft } from "./drafts.js";
import { fitToText, sendOnEnter } from "./field.js";
import { previewFreshStart } from "./fresh.js";
import { Refusals } from "./refusals.js";
import { paragraph, quote, reportBody } from "./report.js";
import { closeDialog, copy, ignoreAnswersBriefly, openDialog } from "./sheet.js";

const words = byId("words");
const refusals = new Refusals(byId("refusal"), words);

/** The hold on show, with its session's id, or null. */
let shown = null;
let canControl = false;
/** The hold whose answer is on its way, or null. */
let sending = null;

/** Gives the hold whose draft is in the field, or on its way to the server. */
export const holdWithField = () => sending ?? (shown && !byId("field").hidden ? shown : null);
/** The restore point that the changes are shown since. */
let chosenPoint = "progress";
/** The refusal on show is about the changes as they are now. */
let refusedRewind = false;

export function leaveHold() {
  if (!shown) return;
  shown = null;
  closeDialog();
  byId("hold").hidden = true;
  byId("session").classList.remove("is-held");
}

export function showHold(session, mayControl) {
  const hold = session.standing === "ended" ? null : session.hold;
  if (shown && shown.id !== hold?.id) {
    const hadFocus = byId("hold").contains(document.activeElement);
    leaveHold();
    if (hadFocus) byId("project").focus({ preventScroll: true });
    if (session.standing === "ended") toast("The session has ended.");
    else toast(`The hold was ${session.latest_release || "released"}.`);
  }
  if (!hold) return;
  canControl = mayControl;
  const isNew = !shown;
  const agentHasAnswered = !isNew && shown.agent_words !== hold.agent_words;
  if (!isNew && shown.asking !== hold.asking) refusals.clear();
  shown = Object.assign(shown ?? { sessionId: session.id, project: session.project }, hold);
  if (isNew) begin(session);

  words.placeholder = byId("words-label").textContent = canControl ? hold.field.to_answer : hold.field.to_suggest;
  byId("send").textContent = canControl ? "Send" : "Suggest";
  const takesWords = hold.takes_words && !(canControl && hold.direction_caveat);
  byId("field").hidden = !takesWords;
  redraw(byId("report-body"), [hold.summary, hold.text, takesWords], () => reportBody(hold, takesWords && putInField));
  const inNotes = [hold.notes, hold.direction_caveat, hold.suggestion, hold.asking, canControl];
  redraw(byId("hold-notes"), inNotes, () => notes(hold));
  redraw(byId("actions"), [hold.in_front, hold.behind_more, canControl], actions);
  drawField();
  const quotes = [...byId("report-body").querySelectorAll("blockquote")];
  if (agentHasAnswered) quotes.find((each) => each.textContent === hold.agent_words)?.scrollIntoView({ block: "center" });
}

function begin(session) {
  ignoreAnswersBriefly();
  byId("hold").hidden = false;
  byId("session").classList.add("is-held");
  words.value = draftFor(shown);
  refusals.clear();
  byId("changes").hidden = byId("to-changes").hidden = true;
  announce(`${session.project} is ${session.reason}`);
  scrollTo(0, 0);
  chosenPoint = "progress";
  loadChanges();
}

function notes(hold) {
  const { suggestion, direction_caveat: caveat } = hold;
  const take = { type: "button", class: "quiet", onclick: () => putInField(suggestion.text) };
  return [
    hold.asking && notice("accent", "question", hold.asking),
    hold.notes.map((text) => notice("warning", "alert", text)),
    canControl && caveat && notice("warning", "alert", `This page cannot send it a direction. ${caveat}`),
    suggestion &&
      element(
        "div",
        { class: "suggestion" },
        element("strong", {}, `Suggested by ${suggestion.source}`),
        canControl && !caveat && element("button", take, "Use it"),
        element("p", {}, suggestion.text),
      ),
  ];
}

// The diff.

/** Someone else may have rewound, which shows only as an entry in the feed. */
export function refreshChanges() {
  if (shown && !byId("changes").hidden) loadChanges();
}

async function loadChanges() {
  const [hold, point] = [shown, chosenPoint];
  const path = `/sessions/${hold.sessionId}/changes?since=${point}`;
  const changes = await request(path).catch(({ message }) => ({ problem: message }));
  if (hold === shown && point === chosenPoint) {
    const undo = canControl && (() => confirmUndo(changes, rewind));
    byId("changes").hidden = hold.kind === "library" && !changes.files?.length;
    byId("to-changes").hidden = !changes.files?.length;
    byId("to-changes").textContent = `Diff: ${counted(changes.files?.length ?? 0, "file")}`;
    redraw(byId("changes-body"), [changes, canControl], () => {
      if (refusedRewind) refusals.clear();
      refusedRewind = false;
      return changesBody(changes, choosePoint, undo);
    });
  }
  return changes;
}

function choosePoint(number) {
  chosenPoint = number;
  loadChanges();
}

// Answers.

function actions() {
  if (!canControl) return [];
  const button = (action) =>
    element("button", { type: "button", title: action.hint, onclick: () => choose(action) }, action.label);
  const more = element("button", { type: "button", "aria-haspopup": "dialog", onclick: showMore }, "More");
  return [shown.in_front.map(button), shown.behind_more.length > 0 && more];
}

function showMore() {
  openDialog("More actions", element("div", { class: "items" }, shown.behind_more.map(itemOfMore)));
}

function itemOfMore(action) {
  const onclick = () => {
    closeDialog();
    choose(action);
  };
  const text = [element("strong", {}, action.label), element("small", {}, prose(action.scope || action.hint))];
  return element("button", { type: "button", class: `item ${action.id}`, onclick }, text);
}

function choose(action) {
  refusals.clear();
  refusedRewind = false;
  if (action.id === "rewind") return pickFiles();
  if (action.id === "fresh") return startAfresh();
  if (action.id === "copy") return copy(shown.text, "the report");
  if (holdWithField() && words.value.trim() && !action.keeps_words) return askToDiscard(action);
  const answer = () => send("answer", { action: action.id });
  if (!action.warning) return answer();
  openDialog(`${action.label}?`, consequences(action), action.label, answer);
}

const consequences = (action) => [quote(action.scope), paragraph(action.warning)];

function askToDiscard(action) {
  const hold = shown;
  const typed = words.value;
  const text = `“${action.label}” does not send what you have typed. To send it, go back and press Send.`;
  const answer = async () => (await send("answer", { action: action.id })) && forgetWords(hold, typed);
  const body = [paragraph(text), quote(typed), consequences(action)];
  openDialog("Discard your words?", body, `Discard and ${action.label.toLowerCase()}`, answer);
}

function startAfresh() {
  const [hold, direction] = [shown, words.value];
  const start = (edits) => send("answer", { action: "fresh", words: direction, ...edits });
  previewFreshStart(hold, direction.trim(), () => hold === shown, start, refusals);
}

async function pickFiles() {
  const hold = shown;
  const changes = await loadChanges();
  if (hold !== shown) return;
  const refusal = changes.problem || changes.refusal;
  if (!refusal && changes.files.some(canBePicked)) return confirmRewind(changes, rewind);
  if (!refusal && changes.can_undo) return confirmUndo(changes, rewind);
  refusedRewind = true;
  refusals.show({ message: refusal || "There is nothing to rewind." });
}

async function rewind(what) {
  const result = await send("rewind", what);
  if (result) toast(result.done);
  if (shown) loadChanges();
}

/** Gives the server's answer, or null if nothing was done. */
async function send(path, body) {
  const hold = shown;
  if (sending || !hold) return null;
  sending = hold;
  byId("answer").setAttribute("aria-busy", "true");
  refusals.clear();
  try {
    const result = await request(`/sessions/${hold.sessionId}/${path}`, { hold_id: hold.id, ...body });
    if (body.words) forgetWords(hold, body.words);
    return result;
  } catch (refusal) {
    if (body.words && refusal.mayHaveArrived) doubtDraft(hold);
    if (shown) refusals.show(refusal);
    else toast(refusal.message);
    return null;
  } finally {
    sending = null;
    byId("answer").removeAttribute("aria-busy");
    dispatchEvent(new Event("draftchange"));
  }
}

function forgetWords(hold, sent) {
  forgetSent(hold, sent);
  showDraft();
}

function showDraft() {
  if (shown && words.value.trim() !== draftFor(shown).trim()) words.value = draftFor(shown);
  drawField();
  dispatchEvent(new Event("draftchange"));
}

const endsWithLine = (text) => `\n${words.value}`.endsWith(`\n${text}`);

/** Puts it below the user's own words, in place of any choice that they end with. */
function putInField(text) {
  const choices = [...document.querySelectorAll(".choice")].map((choice) => choice.value);
  const earlier = [...choices, text].find(endsWithLine) ?? "";
  const ownWords = words.value.slice(0, words.value.length - earlier.length).trimEnd();
  words.value = ownWords ? `${ownWords}\n${text}` : text;
  wordsChanged();
  refusals.clear();
  // A phone's keyboard would cover the report, and most options are sent as they are.
  (matchMedia("(pointer: coarse)").matches ? byId("send") : words).focus({ preventScroll: true });
}

function wordsChanged() {
  if (shown) keepDraft(shown, words.value);
  drawField();
}

function drawField() {
  fitToText(words);
  for (const choice of document.querySelectorAll(".choice"))
    choice.setAttribute("aria-pressed", endsWithLine(choice.value));
}

byId("to-changes").addEventListener("click", () => {
  byId("changes").scrollIntoView();
  byId("changes").querySelector("summary").focus({ preventScroll: true });
});
words.addEventListener("input", wordsChanged);
// Another tab has sent or changed the draft.
addEventListener("storage", showDraft);
sendOnEnter(words);
byId("answer").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!words.value.trim()) return words.focus();
  if (canControl) await send("answer", { action: "direct", words: words.value });
  else if (await send("suggest", { words: words.value }))
    toast("Suggested. The owner can send it, change it or leave it.");
});
