// One session: its heading, notices, counters, timeline and feed.

import { request } from "./api.js";
import {
  byId,
  capitalised,
  counted,
  duration,
  element,
  fill,
  icon,
  notice,
  prose,
  redraw,
  timeSince,
  toast,
} from "./dom.js";
import { fileDiffs, paragraph } from "./report.js";
import { copy, openDialog } from "./sheet.js";

const NEAR_A_LIMIT = 0.8;
const FEED_LENGTH = 200;
const MOST_TILES = 36;

let sessionId = "";
let entries = [];
let foldedLines = new Map();
let showsEveryStep = false;

export function clearSession() {
  entries = [];
  fill(byId("feed"));
  showsEveryStep = false;
  addToFeed({ entries: [], folded: [] });
}

export function showSession(session, canControl) {
  const { status, mark } = session;
  sessionId = session.id;
  redraw(byId("project"), session.project, () => session.project);
  redraw(byId("goal"), session.goal, () => session.goal);
  const about = [session.agent, session.id, session.mode, session.folder].filter(Boolean).join(" · ");
  redraw(byId("about"), about, () => about);
  byId("state").className = `pill ${mark.colour}`;
  const waited = session.standing !== "ended" && session.since;
  const words = capitalised(session.standing === "ended" ? session.reason : mark.words);
  redraw(byId("state"), [words, waited, mark.icon], () => [icon(mark.icon), words, waited && [" · ", timeSince(waited)]]);
  byId("share").hidden = !canControl || session.standing === "ended";
  byId("hold-now").hidden = !canControl || session.standing !== "working";
  byId("session").classList.toggle("has-ended", session.standing === "ended");
  const inNotices = [session.id, session.standing, session.detail, session.warnings, status.flags];
  redraw(byId("notices"), inNotices, () => notices(session));
  const inCounters = [status, session.so_far, session.tasks, session.ceilings, session.started_at, session.ended_at];
  redraw(byId("counters"), inCounters, () => counters(session));
}

function notices({ id, standing, mark, detail, warnings, status }) {
  const atItsPrompt = [
    detail && element("p", { class: `wanted ${standing}` }, detail),
    "Only its terminal can answer the agent's own prompts: ",
    element("code", {}, `supervise attach ${id}`),
  ];
  return [
    (standing === "permission" || standing === "question") && notice("warning", mark.icon, atItsPrompt),
    standing === "ended" && notice("muted", "info", prose(`To step through it: \`supervise replay ${id}\``)),
    warnings.map((text) => notice("warning", "alert", capitalised(text))),
    status.flags.map((flag) =>
      notice(
        "warning",
        "flag",
        element("strong", {}, `${capitalised(flag.rule.replaceAll("-", " "))}: `),
        prose(flag.summary),
      ),
    ),
  ];
}

function counters({ status, cost, so_far: soFar, tasks, ceilings, started_at: startedAt, ended_at: endedAt }) {
  const compact = (number) => number.toLocaleString("en", { notation: "compact" });
  const impasse = { value: status.impasse_score, limit: 100, warn_at: status.impasse_alert_at };
  const context = {
    value: status.context_tokens,
    limit: status.context_limit,
    warn_at: NEAR_A_LIMIT * status.context_limit,
  };
  return [
    element(
      "dl",
      { class: "totals" },
      total("Turns", status.turns.toLocaleString("en")),
      total("Cost", cost ?? unknown()),
      total("Tokens", status.tokens ? compact(status.tokens) : unknown()),
      total("Time", endedAt ? duration(endedAt - startedAt) : timeSince(startedAt)),
    ),
    soFar && element("p", { class: "so-far" }, element("span", {}, "Since your last message"), soFar),
    element(
      "dl",
      { class: "gauges" },
      status.intern_mode ? gauge("Intern mode", status.since_progress) : switchedOff("Intern mode"),
      gauge("Same failure", status.same_failure),
      status.retries.value > 0 && gauge("Retries", status.retries),
      gauge("Impasse", impasse),
      context.value > 0 && context.limit > 0 && gauge("Context", context, compact),
      ceilings.map(ceiling),
    ),
    status.subagents > 0 && element("p", { class: "subagents" }, `${counted(status.subagents, "subagent")} running`),
    tasks.length > 0 && element("ul", { class: "tasks", "aria-label": "Tasks" }, tasks.map(task)),
  ];
}

const total = (name, value) => element("div", {}, element("dt", {}, name), element("dd", {}, value));

const unknown = () => element("span", { class: "unknown" }, "unknown");

const switchedOff = (name) => element("div", {}, element("dt", {}, name), element("dd", { class: "figure" }, "off"));

function gauge(name, { value, limit, warn_at: warnAt, label }, spell = String) {
  const colour = limit && value >= limit ? "danger" : limit && warnAt && value >= warnAt ? "warning" : "accent";
  const bar = element("i");
  bar.style.width = `${limit ? Math.min(100, (100 * value) / limit) : 0}%`;
  return element(
    "div",
    { class: colour },
    element("dt", {}, name),
    element("dd", { class: "figure" }, element("b", {}, spell(value)), limit ? ` of ${spell(limit)}` : ", no limit"),
    element("dd", { class: "bar", "aria-hidden": "true" }, bar),
    value > 0 && label && element("dd", { class: "subject" }, prose(label)),
  );
}

function ceiling({ name, kind, used, limit }) {
  const spell = kind === "time" ? duration : (dollars) => `$${dollars.toFixed(2)}`;
  return gauge(name, { value: used, limit, warn_at: NEAR_A_LIMIT * limit }, spell);
}

function task({ name, state, mark, flag }) {
  const doubt = flag && element("small", { class: "warning" }, flag);
  const text = element("span", {}, element("span", { class: "for-readers" }, `${state}: `), name, doubt);
  return element("li", { class: state }, icon(mark.icon), text);
}

/** After a reconnection the whole feed comes again. */
export function addToFeed({ entries: latest, folded }) {
  const fresh = latest.filter((entry) => entry.number > (entries.at(-1)?.number ?? 0));
  entries = [...entries, ...fresh].slice(-FEED_LENGTH);
  const feed = byId("feed");
  feed.prepend(...fresh.reverse().map(feedItem));
  while (feed.children.length > FEED_LENGTH) feed.lastChild.remove();
  foldedLines = new Map(folded.map((line) => [line.number, line]));
  drawFeed();
  drawTimeline();
}

/** Shows each entry as itself, as the line that it shares with others, or not at all. One that is open stays. */
function drawFeed() {
  for (const entry of entries) {
    const item = byId(`entry-${entry.number}`);
    const line = showsEveryStep || item.firstChild.open ? entry : foldedLines.get(entry.number);
    item.hidden = !line;
    item.classList.toggle("folded", Boolean(line) && line.summary !== entry.summary);
    if (line) redraw(item.querySelector("summary"), line.summary, () => feedLine(line, entry.at));
  }
  byId("whole-feed").hidden = !byId("feed").querySelector("[hidden], .folded");
}

function feedLine({ mark, summary }, at) {
  const clock = new Date(at * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
  return [
    element("span", { class: `badge ${mark.colour}`, role: "img", "aria-label": mark.words }, icon(mark.icon)),
    element("span", { class: "summary" }, prose(summary)),
    element("time", {}, clock),
  ];
}

function feedItem({ number, tone, evidence, has_more: hasMore }) {
  const line = element("summary");
  const found = element("p", {}, evidence.filter(Boolean).join("\n") || "No further evidence.");
  const turn = element("div");
  const ontoggle = ({ target }) => {
    if (target.open && target.matches(".folded > *")) showEveryStep();
    if (target.open && hasMore) loadTurn(number, turn);
  };
  const details = element("details", { ontoggle }, line, element("div", { class: "evidence" }, found, turn));
  return element("li", { id: `entry-${number}`, class: tone }, details);
}

async function loadTurn(number, node) {
  try {
    const { output, files } = await request(`/sessions/${sessionId}/entries/${number}`);
    fill(node, files.length ? fileDiffs(files) : output && element("pre", { class: "output" }, output));
  } catch (refusal) {
    fill(node, refusal.message);
  }
}

/** The feed says the same in words, so this is one picture to a screen reader, and no stop for the keyboard. */
function drawTimeline() {
  const shown = entries.filter((entry) => entry.is_on_timeline);
  const oneOfEachTone = [...new Map(shown.map((entry) => [entry.tone, entry])).values()];
  const countOf = (tone) => shown.filter((entry) => entry.tone === tone).length;
  const tile = ({ tone, mark }, more) =>
    element("span", { class: `mark ${tone} ${mark.colour}`, ...more }, icon(mark.icon));
  const timeline = byId("timeline");
  const inWords = oneOfEachTone.map(({ tone, mark }) => `${mark.words}: ${countOf(tone)}`).join(", ");
  byId("summary").classList.toggle("dense", shown.length > MOST_TILES);
  timeline.setAttribute("aria-label", `Timeline. ${inWords || "No turns yet"}.`);
  fill(
    timeline,
    shown.map((entry) => tile(entry, { title: entry.summary, onclick: () => openEntry(entry.number) })),
    !shown.length && element("span", { class: "unknown" }, "Each turn will show here."),
  );
  fill(
    byId("legend"),
    oneOfEachTone.map((entry) => element("li", {}, tile(entry), entry.mark.words)),
  );
}

function showEveryStep() {
  showsEveryStep = true;
  drawFeed();
}

function openEntry(number) {
  const item = byId(`entry-${number}`);
  if (item.matches("[hidden], .folded")) showEveryStep();
  item.firstChild.open = true;
  item.querySelector("summary").focus();
}

async function share() {
  const { link } = await request(`/sessions/${sessionId}/share`, {});
  const text = "Whoever has this link can watch this one session and suggest a direction. They cannot answer a hold.";
  openDialog("A view-only link", [
    paragraph(text),
    element("pre", { class: "to-copy" }, link),
    element("button", { type: "button", class: "primary", onclick: () => copy(link, "the link") }, "Copy the link"),
  ]);
}

byId("share").addEventListener("click", () => share().catch((refusal) => toast(refusal.message)));
byId("whole-feed").addEventListener("click", () => {
  const firstUnfolded = byId("feed").querySelector("[hidden], .folded");
  showEveryStep();
  firstUnfolded.querySelector("summary").focus();
});
byId("hold-now").addEventListener("click", () => {
  request(`/sessions/${sessionId}/hold`, {}).catch((refusal) => toast(refusal.message));
});
