// The board: a card for each live session, the neediest first, and then for each that ended within a day.

import { byId, capitalised, counted, element, icon, prose, redraw, timeSince } from "./dom.js";

const FEWEST_BARS = 4;
const MOST_BARS = 16;

export function showBoard({ rows, summary }, currentId) {
  const needy = rows.filter((row) => row.needs_you);
  const others = needy.filter((row) => row.id !== currentId).length;
  byId("others").hidden = !others;
  byId("others").textContent = `${others} waiting`;
  byId("no-sessions").hidden = rows.length > 0;
  byId("board-summary").textContent = rows.length ? capitalised(summary) : "";

  // Cards are kept and moved, so that the keyboard's focus stays with its session.
  const list = byId("rows");
  const focused = document.activeElement;
  const items = new Map([...list.children].map((item) => [item.dataset.id, item]));
  rows.forEach((row, index) => {
    const item = items.get(row.id) ?? element("li", { "data-id": row.id }, element("a", { href: `/s/${row.id}` }));
    items.delete(row.id);
    const link = item.firstChild;
    link.className = `card row ${row.mark.colour} ${row.standing} ${row.is_quiet ? "is-quiet" : ""}`;
    link.setAttribute("aria-current", row.id === currentId ? "page" : "false");
    redraw(link, row, () => card(row));
    if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  });
  for (const gone of items.values()) gone.remove();
  if (focused !== document.activeElement && list.contains(focused)) focused.focus({ preventScroll: true });
}

function card(row) {
  const facts = [row.agent, counted(row.turns, "turn"), row.cost];
  return [
    element("span", { class: "badge", role: "img", "aria-label": row.mark.words }, icon(row.mark.icon)),
    element("strong", { class: "project" }, row.project),
    element("span", { class: "waited" }, row.since && timeSince(row.since), row.standing === "ended" && " ago"),
    element(
      "span",
      { class: "reason" },
      prose(capitalised(row.reason)),
      row.detail && [element("span", { class: "for-readers" }, ": "), element("span", { class: "detail" }, row.detail)],
    ),
    row.goal && element("span", { class: "goal" }, row.goal),
    element(
      "span",
      { class: "facts" },
      element("span", {}, facts.filter(Boolean).join(" · ")),
      row.flags > 0 && element("span", { class: "flags warning" }, icon("flag"), counted(row.flags, "flag")),
      row.recent_turns.length >= FEWEST_BARS &&
        element(
          "span",
          { class: "turns", "aria-hidden": "true" },
          row.recent_turns.slice(-MOST_BARS).map((kind) => element("i", { class: kind })),
        ),
    ),
  ];
}
