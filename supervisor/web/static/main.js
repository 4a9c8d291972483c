// Starts the page, and decides what shows: the board at "/", and a session at "/s/ID".

import { addKey, Stream } from "./api.js";
import { showBoard } from "./board.js";
import { byId, fill, prose, setClock } from "./dom.js";
import { showUnsent } from "./drafts.js";
import { holdWithField, leaveHold, refreshChanges, showHold } from "./hold.js";
import { showScreen } from "./screen.js";
import { addToFeed, clearSession, showSession } from "./session.js";
import { closeDialog } from "./sheet.js";

// "/s/5e1ab2c4"
const SESSION_PATH = /^\/s\/(\w+)$/;

let sessionId = "";
let canControl = false;
let rows = null;
let session = null;
let focusIsDue = false;

const stream = new Stream({
  hello({ access, now }) {
    canControl = access === "control";
    setClock(now);
    byId("view-only").hidden = canControl;
    byId("locked").hidden = true;
    showConnection("live", "Live");
  },
  board(latest) {
    rows = latest;
    draw();
  },
  session(latest) {
    session = latest;
    draw();
  },
  feed(entries) {
    addToFeed(entries);
    refreshChanges();
  },
  screen: showScreen,
  offline: () => showConnection("offline", "Reconnecting…"),
  locked(reason) {
    rows = null;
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
  const isShown = Boolean(session && !session.problem);
  document.body.dataset.view = sessionId && byId("locked").hidden ? "session" : "board";
  byId("board").hidden = !rows;
  byId("session").hidden = !isShown;
  byId("missing").hidden = !session?.problem;
  fill(byId("missing-reason"), session?.problem);
  showBoard(rows ?? [], sessionId);
  if (isShown) {
    // Only the board's polling notices a session that has stopped answering.
    const silent = rows?.find((row) => row.id === sessionId && row.standing === "silent");
    showSession({ ...session, ...silent }, canControl);
    showHold(session, canControl);
  } else {
    leaveHold();
  }
  drawUnsent();
  const needy = rows?.filter((row) => row.needs_you).length;
  document.title = `${needy ? `(${needy}) ` : ""}${isShown ? `${session.project} · ` : ""}supervise`;
  if (focusIsDue && (sessionId ? isShown : rows)) {
    focusIsDue = false;
    byId(sessionId ? "project" : "board-title").focus();
  }
}

/** The board shows those of the sessions that have ended, since it has no row that leads to them. */
function drawUnsent() {
  const isGone = (id) => Boolean(rows) && !rows.some((row) => row.id === id);
  const isKnown = Boolean(session) || !byId("locked").hidden;
  showUnsent(sessionId ? (id) => isKnown && id === sessionId : isGone, holdWithField());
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
