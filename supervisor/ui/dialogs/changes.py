"""The dialog that shows what the agent changed, file by file, and rewinds the files that the user picks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import cast

from textual.content import Content
from textual.widget import Widget

from supervisor.core.events import DEFAULT_POINT
from supervisor.core.text import counted
from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.bars import project_name
from supervisor.ui.drawing.diff import diff_rows, file_line
from supervisor.ui.drawing.text import BLANK, Rows, hanging, key_hint, muted, one_line, rule, spaced, styled
from supervisor.ui.widgets import Chooser, Page, Panel
from supervisor.view import changes as wording
from supervisor.view.snapshot import Changes, FileDiff, RewindableView, RewindRequest, Role

FEWEST_FILE_ROWS = 4
WHAT_A_REWIND_DOES = "The agent is told. What is replaced is kept, and the rewind can be undone."


class ChangesDialog(Dialog):
    """The changed files, with the diff of the one under the cursor. Nothing is written before the user says yes."""

    DEFAULT_CSS = "ChangesDialog #rule { height: 1; }"
    WIDEST = 140
    HEADING = "Changes"
    HINT = "↑↓ file · ←→ restore point · PgUp PgDn scroll · Esc goes back"
    CLICK_OUTSIDE_CLOSES = False

    def __init__(
        self, context: Context, tell: Callable[[str], None], *, picking: bool = False, since: str = DEFAULT_POINT
    ) -> None:
        """`tell` gets a line on the rewind, once this has closed."""
        super().__init__(context)
        self._tell = tell
        self._hold_id = hold.id if (hold := context.snapshot.status.hold) else 0
        self._may_rewind = context.view.role in (Role.OWNER, Role.RESPONDER)
        self._changes: Changes | None = None
        self._picking = picking
        self._point = since
        self._toggled: set[FileDiff] = set()
        """Holds the files of the agent's that the user has left out, and the unsure ones that they have picked."""
        self._request: RewindRequest | None = None
        """The one that waits for a yes, or is under way."""
        self._is_under_way = False
        self._remark = ""
        self._drawn: tuple[int, int] | None = None
        self._since, self._rule, self._actions = Panel("since"), Panel("rule"), Panel("actions")
        self._list, self._page = Chooser("files"), Page("diff")
        self._page.can_focus = False

    @property
    def has_field(self) -> bool:
        """Its letters are its own."""
        return self._request is not None

    def parts(self) -> Iterable[Widget]:
        return self._since, self._list, self._rule, self._page, self._actions

    def on_mount(self) -> None:
        self.run_worker(self._load())

    def draw(self) -> None:
        width, files = self.inner_width, self._files
        project = styled(f" · {project_name(self.context.snapshot.cwd)}", "not bold $foreground")
        self.frame.border_title = self.HEADING + project
        since, actions = self._since_rows(width), self._action_rows(width)
        for panel, rows in ((self._since, since), (self._actions, actions)):
            panel.show(rows)
            panel.styles.height = len(rows)
        room = self.inner_height - len(since) - len(actions) - 1
        list_rows = max(1, min(len(files), max(FEWEST_FILE_ROWS, room // 3), room // 2))
        self._list.styles.height, self._page.styles.height = list_rows, max(1, room - list_rows)
        # The session redraws this at each of its events, and a long diff is slow to lay out.
        wanted = (width, self._list.cursor)
        if wanted != self._drawn:
            self._drawn = wanted
            self._list.show([file_line(file, width - 2, self._box(file)) for file in files])
            self._draw_page(width)

    def take_key(self, key: str) -> bool:
        if self._page.turn_page(key) or self._is_under_way:
            return True
        if self._request:
            if key in ("y", "Y", "n", "N", "escape"):
                self.action_answer(key in ("y", "Y"))
            return True
        if key in ("up", "down"):
            self._list.action_move(1 if key == "down" else -1)  # Now, so that a key right behind it finds that file.
        elif key in ("left", "right"):
            self.action_move_point(1 if key == "right" else -1)
        elif key == self.context.keymap.key("rewind") or (key == "enter" and self._picking):
            self.action_rewind()
        elif key in ("space", "a") and self._picking:
            self.action_pick(every=key == "a")
        elif key == "u":
            self.action_undo()
        else:
            return super().take_key(key)
        return True

    def on_chooser_moved(self) -> None:
        self.redraw()

    def on_chooser_chosen(self) -> None:
        if self._picking and not self._request:
            self.action_pick()

    def action_pick(self, every: bool = False) -> None:
        """Picking all leaves out the unsure files, each of which takes a choice of its own."""
        if every:
            self._toggled = {file for file in self._files if file.can_rewind} if self._picked else set()
        elif self._files:
            self._toggled ^= {self._files[self._list.cursor]}
        self._show()

    def action_move_point(self, step: int) -> None:
        if self._changes and not self._request:
            number = int(self._point) + step if self._point.isdigit() else 0
            if 1 <= number <= len(self._changes.points):
                self._point, self._remark = str(number), ""
                self.run_worker(self._load(), group="load", exclusive=True)

    def action_rewind(self) -> None:
        """The first time it shows the boxes, and the second time it asks."""
        if not (self._can_rewind and self._changes):
            return
        if self._picking and not self._picked:
            self._show("No file is picked." if self._files else "")
        else:
            request = replace(RewindRequest.of(self._picked, self._changes), hold_id=self._hold_id)
            self._request = request if self._picking else None
            self._picking = True
            self._show()

    def action_undo(self) -> None:
        if self._can_act and self._changes and self._changes.can_undo:
            files = [file for file in self._changes.undoable if file.can_rewind]
            self._request = replace(RewindRequest.of(files, self._changes, undo=True), hold_id=self._hold_id)
            self._show()

    def action_answer(self, yes: bool) -> None:
        if yes and self._request and not self._is_under_way:
            self._is_under_way = True
            self.run_worker(self._carry_out(self._request))
        elif not self._is_under_way:
            self._request = None
        self._show()

    @property
    def _files(self) -> Sequence[FileDiff]:
        return self._changes.files if self._changes else ()

    @property
    def _picked(self) -> list[FileDiff]:
        return [file for file in self._files if self._is_picked(file)]

    @property
    def _can_rewind(self) -> bool:
        """While another restore point is being read, the files on show are not those that it would rewind."""
        changes = self._changes
        return (
            self._can_act and changes is not None and not changes.refusal and self._point == str(changes.since.number)
        )

    @property
    def _can_act(self) -> bool:
        return self._may_rewind and self._changes is not None and not (self._changes.obstacle or self._changes.problem)

    async def _load(self) -> None:
        loaded = Changes(problem="The changes could not be read; the header says more.")
        with self.context.surviving("reading the changes"):
            loaded = await cast(RewindableView, self.context.view).changes(since=self._point)
        self._changes, self._toggled = loaded, set()
        self._point = str(loaded.since.number) if loaded.points else self._point
        self._list.cursor = 0
        self._show(self._remark)

    async def _carry_out(self, request: RewindRequest) -> None:
        remark = "That went wrong; the header says more."
        with self.context.surviving("rewinding"):
            result = await cast(RewindableView, self.context.view).rewind(request)
            remark = wording.outcome_of(request, result)
            if not result.problem:
                self.close()
                self._tell(one_line(remark, 4096))
                return
        self._request, self._is_under_way, self._remark = None, False, remark
        await self._load()

    def _show(self, remark: str = "") -> None:
        self._remark = remark
        self._drawn = None
        self.redraw()

    def _box(self, file: FileDiff) -> Content:
        if not (self._picking and self._can_rewind):
            return BLANK
        if not (file.can_rewind or file.is_unsure):
            return Content("    ")
        return styled("[x] ", "bold $accent") if self._is_picked(file) else muted("[ ] ")

    def _is_picked(self, file: FileDiff) -> bool:
        if file in self._toggled:
            return file.is_unsure
        return file.can_rewind

    def _since_rows(self, width: int) -> Rows:
        changes = self._changes
        if changes is None or changes.problem:
            return hanging(BLANK, changes.problem if changes else "Reading the changes…", width)
        counts = wording.count_words(changes)
        sentences = [f"{counts[:1].upper()}{counts[1:]} since {wording.since_words(changes)}.", *changes.remarks]
        rows = [row for sentence in sentences for row in hanging(BLANK, sentence, width)]
        if len(changes.points) > 1 and not self._request:
            place = muted(f"Restore point {changes.since.number} of {len(changes.points)}")
            earlier, later = (
                key_hint("←", "Earlier", "screen.move_point(-1)"),
                key_hint("→", "Later", "screen.move_point(1)"),
            )
            rows.append(spaced([place, earlier, later]))
        return rows

    def _draw_page(self, width: int) -> None:
        title = ""
        rows: Rows = []
        if self._request and self._changes:
            title, rows = _question(self._request), _consequences(self._request, self._changes, width - 1)
        elif self._files:
            file = self._files[self._list.cursor]
            title, rows = one_line(file.name), self.context.guarded("diff", lambda: diff_rows(file, width - 1))
        self._rule.show([rule(title, width)] if title else [])
        self._page.show(rows)
        self._page.scroll_home(animate=False)

    def _action_rows(self, width: int) -> Rows:
        remark = self._remark or (
            self._changes.obstacle or self._changes.refusal if self._changes and self._may_rewind else ""
        )
        rows = hanging(styled("» ", "bold $accent"), remark, width, "bold") if remark else []
        return [*rows, spaced(self._hints())]

    def _hints(self) -> Iterable[Content]:
        if self._is_under_way:
            yield muted("Writing the files…")
        elif self._request:
            yield key_hint("y", "Undo it" if self._request.undo else "Rewind", "screen.answer(True)")
            yield key_hint("n", "Go back", "screen.answer(False)")
        elif self._can_act and self._changes:
            if self._can_rewind and self._picking and self._files:
                yield key_hint("Enter", f"Rewind {counted(len(self._picked), 'file')}…", "screen.rewind")
                yield key_hint("Space", "Pick", "screen.pick")
                yield key_hint("a", "All or none", "screen.pick(True)")
            elif self._can_rewind and any(file.can_rewind or file.is_unsure for file in self._files):
                yield key_hint(self.context.keymap.shown("rewind"), "Rewind…", "screen.rewind")
            if self._changes.can_undo:
                yield key_hint("u", "Undo the rewind…", "screen.undo")


def _question(request: RewindRequest) -> str:
    count = counted(len({*request.names, *request.unsure}), "file")
    return "Undo the last rewind?" if request.undo else f"Rewind {count}?"


def _consequences(request: RewindRequest, changes: Changes, width: int) -> Rows:
    """Says what will happen to each file, and what will not."""
    closing = wording.HEAD_MOVED if changes.head_moved else wording.COMMITS_STAY
    closing += f" The files come from {changes.kept_in}" if request.undo else f" {WHAT_A_REWIND_DOES}"
    rows = [*hanging(BLANK, closing, width), BLANK]
    files = changes.undoable if request.undo else changes.files
    for heading, file in wording.by_action([_as_requested(file, request) for file in files]):
        lead = styled(f"{heading:<13}", "bold" if file.can_rewind else "$warning")
        rows += hanging(lead, one_line(wording.file_words(file), 4096), width)
    return rows


def _as_requested(file: FileDiff, request: RewindRequest) -> FileDiff:
    if file.is_unsure and file.name in request.unsure:
        return wording.as_picked(file)
    if file.is_unsure:
        return replace(file, action="leave")
    if file.can_rewind and file.name not in request.names:
        return replace(file, action="leave", reason="not picked")
    return file
