// Starts the page, and decides what shows: the board at "/", and a session at "/s/ID".

import { addKey, Stream } from "./api.js";
import { showBoard } from "./board.js";
import { byId, fill, prose, setClock } from "./dom.js";
import { showUnsent } from "./drafts.js";
import { holdWithField, leaveHold, refreshChanges, showHold } from "./hold.js";
import { markSeenOnArrival, noteArrival, replyWithField, showReceipt } from "./receipt.js";
import { showScreen } from "./screen.js";
import { addToFeed, clearSession, showSession } from "./session.js";
import { closeDialog } from "./sheet.js";

// "/s/5e1ab2c4"
const SESSION_PATH = /^\/s\/(\w+)$/;

let sessionId = "";
let canControl = false;
let board = null;
let session = null;
let focusIsDue = false;

const stream = new Stream({
  hello({ access, now, id }) {
    if (id !== sessionId) history.replaceState(null, "", `/s/${(sessionId = id)}`); // The address had a short ID.
    canControl = access === "control";
    setClock(now);
    byId("view-only").hidden = canControl;
    byId("locked").hidden = true;
  },
  board(latest) {
    board = latest;
    draw();
    const wasOffline = document.body.dataset.connection === "offline";
    showConnection("live", "Live");
    if (wasOffline) dispatchEvent(new Event("reconnect"));
  },
  session(latest) {
    session = latest;
    draw();
    markSeenOnArrival();
  },
  feed(news) {
    addToFeed(news);
    refreshChanges();
  },
  screen: showScreen,
  offline: () => showConnection("offline", "Reconnecting…"),
  locked(reason) {
    board = null;
    forgetSession();
    fill(byId("locked-reason"), prose(reason));
    byId("locked").hidden = false;
    byId("view-only").hidden = true;
    showConnection("locked", "");
    draw();
  },
});

function showConnection(state, text) {
  document.body.dataset.connection = state;
  if (byId("connection").textContent !== text) byId("connection").textContent = text;
}

function draw() {
  const rows = board?.rows;
  const isShown = Boolean(session && !session.problem);
  document.body.dataset.view = sessionId && byId("locked").hidden ? "session" : "board";
  byId("board").hidden = !rows;
  byId("session").hidden = !isShown;
  byId("missing").hidden = !session?.problem;
  fill(byId("missing-reason"), session?.problem);
  showBoard(board ?? { rows: [] }, sessionId);
  if (isShown) {
    // Only the board knows that another session has the same project, or that this one has stopped answering.
    const row = rows?.find((each) => each.id === sessionId);
    session.project = row?.project ?? session.project;
    const shown = row?.standing === "silent" ? { ...session, ...row } : session;
    showSession(shown, canControl);
    showHold(session, canControl);
    showReceipt(shown, canControl);
  } else {
    leaveHold();
    showReceipt(null, canControl);
  }
  drawUnsent();
  const needy = rows?.filter((row) => row.needs_you).length;
  document.title = `${needy ? `(${needy}) ` : ""}${isShown ? `${session.project} · ` : ""}supervise`;
  if (focusIsDue && (sessionId ? isShown : rows)) {
    focusIsDue = false;
    byId(sessionId ? "project" : "board-title").focus();
  }
}

/** The board shows those of the sessions that have ended, since no field will take them again. */
function drawUnsent() {
  const isGone = (id) => Boolean(board) && !board.rows.some((row) => row.id === id && row.standing !== "ended");
  const isKnown = Boolean(session) || !byId("locked").hidden;
  showUnsent(sessionId ? (id) => isKnown && id === sessionId : isGone, holdWithField() ?? replyWithField());
}

function forgetSession() {
  session = null;
  closeDialog();
  leaveHold();
  clearSession();
  showScreen({ columns: 80, rows: [] });
}

function route() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  addKey(key);
  if (key) history.replaceState(null, "", location.pathname);
  sessionId = location.pathname.match(SESSION_PATH)?.[1] ?? "";
  forgetSession();
  noteArrival();
  draw();
  stream.follow(sessionId);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  scrollTo(0, 0);
  focusIsDue = true;
  route();
});
addEventListener("popstate", route);
addEventListener("draftchange", drawUnsent);
route();
