"""Draws the top row, which says who runs where and in what state, and the bottom row, with our keys and notices."""

from collections.abc import Sequence
from pathlib import Path

from rich.cells import cell_len
from textual.content import Content

from supervisor.client.neighbours import Neighbour
from supervisor.ui.drawing.sidebar import FLAG_MARK, flag_text, status_line
from supervisor.ui.drawing.text import (
    BLANK,
    COLOURS,
    clickable,
    first_that_fits,
    fit_words,
    key_hint,
    label,
    muted,
    one_line,
    spaced,
    spread,
    style_of,
    styled,
)
from supervisor.ui.keys import Keymap
from supervisor.view.marks import SESSION_MARKS
from supervisor.view.printing import from_home
from supervisor.view.snapshot import Need, Role, Snapshot, State

ROLES = {Role.OWNER: "", Role.WATCHER: "read-only", Role.REPLAY: "replay"}
ROOM_FOR_A_NOTICE = 34
LONGEST_PROJECT_NAME = 24

VIEWER_HINTS = ("quit", "help", "receipt", "feed", "details", "menu")
REPLAY_HINTS = {
    "previous_step": "back",
    "next_step": "forward",
    "next_finding": "next finding",
    "previous_finding": "previous finding",
}


def header(
    snapshot: Snapshot, role: Role, reopen_keys: str, width: int, neighbours: Sequence[Neighbour] = ()
) -> Content:
    """The agent, the project's name and the state always show. A notice comes before the rest of the path."""
    name = spaced([styled(one_line(snapshot.agent, 40), "bold"), styled(ROLES[role], "$accent")], 2)
    project = muted(project_name(snapshot.cwd))
    has_notice = bool(snapshot.warnings or snapshot.status.flags)
    reserved = name.cell_length + project.cell_length + 4 + (ROOM_FOR_A_NOTICE if has_notice else 0)
    states = _states(snapshot, reopen_keys)
    others = first_that_fits(_other_sessions(neighbours), width - reserved - states[-1].cell_length - 3)
    state = first_that_fits(states, width - reserved - (others.cell_length + 3 if others else 0))
    right = spaced([others, state])
    room = width - name.cell_length - right.cell_length - 4
    if has_notice:
        middle = spaced([project, _notices(snapshot, room - project.cell_length - 2)], 2)
    else:
        path = muted(short_path(snapshot.cwd, room))
        middle = path if path.cell_length > project.cell_length else project
    return spread(spaced([name, middle], 2), right, width, filler="─")


def project_name(folder: str) -> str:
    return label(Path(folder).name or folder, LONGEST_PROJECT_NAME).plain


def _badge(state: State) -> Content:
    mark = SESSION_MARKS[state]
    if mark.is_loud:
        return styled(f" {mark.symbol} {mark.words.upper()} ", f"reverse {style_of(mark)}")
    return styled(f"{mark.symbol} {mark.words}", style_of(mark))


def short_path(path: str, width: int) -> str:
    """Gives a path from the home folder, cut at the front if need be, and between two names if possible."""
    shown = one_line(from_home(path), 4096)
    if cell_len(shown) <= width:
        return shown
    starts = range(max(1, len(shown) - width), len(shown) - 3)
    tails = (f"…{shown[start:]}" for start in sorted(starts, key=lambda start: shown[start] != "/"))
    return next((tail for tail in tails if cell_len(tail) <= width), "")


def _states(snapshot: Snapshot, reopen_keys: str) -> list[Content]:
    """Gives the ways to show the state, from the fullest to the barest."""
    badge = _badge(snapshot.state)
    detail = muted(one_line(snapshot.detail))
    reopen = BLANK
    if snapshot.status.hold and reopen_keys:
        reopen = clickable(Content.assemble((reopen_keys, "bold $accent"), " shows the report"), "app.do('report')")
        badge = clickable(badge, "app.do('report')")
    mode = styled(one_line(snapshot.mode, 60), "$accent")
    intern = BLANK if snapshot.status.intern_mode else styled("intern mode off")
    watching = styled(f"{snapshot.watchers} watching", "$accent") if snapshot.watchers else BLANK
    return [
        spaced([spaced([badge, detail], 1), reopen, mode, intern, watching]),
        spaced([badge, reopen, mode, intern, watching]),
        spaced([badge, reopen, mode, watching], 2),
        spaced([badge, reopen or mode], 2),
        badge,
    ]


def _other_sessions(neighbours: Sequence[Neighbour]) -> list[Content]:
    """Gives the ways to say that other sessions need a person, from the fullest to the barest."""
    if not neighbours:
        return [BLANK]
    first, count = neighbours[0], len(neighbours)
    mark = SESSION_MARKS[first.need]
    need = f"is {mark.words}" if first.need is Need.HOLD else mark.words
    more = f" +{count - 1}" if count > 1 else ""
    wordings = [
        f"another session, {project_name(first.folder)}, {need}{more}",
        f"{project_name(first.folder)} {need}{more}",
        f"{count} others need you" if more else "1 other needs you",
        f"{count} more",
    ]
    return [styled(f"{mark.symbol} {words}", COLOURS[mark.colour]) for words in wordings]


def _notices(snapshot: Snapshot, width: int) -> Content:
    """Shows the first warning, or else the latest flag. Beside a warning, flags are only counted."""
    flags = [flag_text(flag) for flag in reversed(snapshot.status.flags)]
    if snapshot.warnings:
        counted = Content(f"  {FLAG_MARK} {len(flags)}") if flags else BLANK
        warnings = [styled(f"▲ {one_line(text)}", "$warning") for text in snapshot.warnings]
        shown = _first_of(warnings, width - counted.cell_length) + counted
    else:
        shown = styled(f"{FLAG_MARK} ", "$warning") + _first_of(flags, width - 2)
    return clickable(shown, "app.do('details')")


def _first_of(notices: list[Content], width: int) -> Content:
    more = f" +{len(notices) - 1}" if len(notices) > 1 else ""
    return fit_words(notices[0], max(1, width - len(more))) + more


def footer(
    snapshot: Snapshot, role: Role, keymap: Keymap, notice: Content, is_folded: bool, now: float, width: int
) -> Content:
    """Draws our keys, and beside them a notice, or else the panels as one line if they are folded."""
    is_crowded = is_folded or bool(notice)
    if role is Role.OWNER:
        hints = key_hints(keymap, {"menu": "menu"})
        if keymap.key("receipt") and (snapshot.needs is Need.FINISHED or not is_crowded):
            keys = f"{keymap.shown('menu')} {keymap.shown('receipt')}"
            hints = spaced([hints, key_hint(keys, "receipt", "app.do('receipt')")], 2)
    else:
        hints = key_hints(keymap, {name: name for name in (("quit", "help") if is_crowded else VIEWER_HINTS)})
    if notice:
        return spaced([hints, notice]).truncate(width, ellipsis=True)
    return spread(hints, status_line(snapshot, now, width - hints.cell_length - 2) if is_folded else BLANK, width)


def key_hints(keymap: Keymap, labels: dict[str, str]) -> Content:
    return spaced((key_hint(keymap.shown(name), text, f"app.do('{name}')") for name, text in labels.items()), 2)
