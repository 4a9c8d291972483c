"""Holds the titled frame that all dialogs share, and the dialogs that ask before an action."""

from collections.abc import Callable, Iterable

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.drawing.text import BLANK, Rows, key_hint, one_line, quoted, spaced, styled, wrapped
from supervisor.ui.pane.textual_private import forget_closed_widgets
from supervisor.ui.widgets import Page
from supervisor.view.actions import ACTIONS, STOP

FRAME_COLUMNS = 4
FRAME_ROWS = 2
LEAST_BESIDE = 20
"""With fewer columns to spare a dialog takes them all: slivers of the pane beside it look like damage."""
NARROWEST = 12
"""Below this the window cuts a dialog off. Textual's text field raises when it has no column left."""


class Dialog(ModalScreen[None]):
    """Draws a modal frame that fits the window. A subclass gives its `parts` and fills them in `draw`."""

    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        overflow: hidden;
        #frame {
            height: auto;
            padding: 0 1;
            border: round $accent;
            border-title-style: bold;
            border-subtitle-color: $foreground;
            background: $surface;
            color: $foreground;
        }
        Page { background: $surface; }
    }
    """
    WIDEST = 80
    HEADING = ""
    HINT = "Esc closes"
    CLICK_OUTSIDE_CLOSES = True

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.frame = Vertical(id="frame")

    def on_unmount(self) -> None:
        forget_closed_widgets()

    @property
    def inner_width(self) -> int:
        columns = self.app.size.width
        room = columns - self.context.sidebar_columns(columns)
        return max(NARROWEST, (room if room < self.WIDEST + LEAST_BESIDE else self.WIDEST) - FRAME_COLUMNS)

    @property
    def inner_height(self) -> int:
        return max(1, self.app.size.height - FRAME_ROWS)

    @property
    def has_field(self) -> bool:
        """Says whether letters are typing, and so no action's keys."""
        return False

    def parts(self) -> Iterable[Widget]:
        raise NotImplementedError

    def draw(self) -> None:
        """Fills the parts. Called again whenever the session or the window changes."""
        raise NotImplementedError

    def take_key(self, key: str) -> bool:
        """Sees each key before the focused widget does."""
        if key == "escape":
            self.close()
        return key == "escape"

    def compose(self) -> ComposeResult:
        self.frame.border_title = Content(self.HEADING)
        self.frame.border_subtitle = Content.styled(self.HINT, "$muted")
        with self.frame:
            yield from self.parts()

    def on_mount(self) -> None:
        self._draw_safely()

    def redraw(self) -> None:
        if self.is_mounted:
            self._draw_safely()

    def close(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()

    def on_click(self, event: events.Click) -> None:
        if self.CLICK_OUTSIDE_CLOSES and not self.frame.region.contains_point(event.screen_offset):
            self.take_key("escape")

    def _draw_safely(self) -> None:
        # Over the pane only, so that the counters stay in sight.
        self.frame.styles.margin = (0, self.context.sidebar_columns(self.app.size.width), 0, 0)
        self.frame.styles.width = self.inner_width + FRAME_COLUMNS
        with self.context.surviving(f"{self.HEADING.lower() or 'report'} dialog"):
            self.draw()


class Confirm(Dialog):
    """Asks before an action. A subclass gives the heading, the label of "yes" and the `explanation`."""

    DEFAULT_CSS = "Confirm #frame { border: round $warning; }"
    WIDEST = 64
    HINT = ""
    YES = ""

    def __init__(self, context: Context, act: Callable[[], object]) -> None:
        super().__init__(context)
        self._act = act
        self._page = Page("question")

    def explanation(self, width: int) -> Rows:
        raise NotImplementedError

    def parts(self) -> Iterable[Widget]:
        yield self._page

    def draw(self) -> None:
        answers = spaced([key_hint("y", self.YES, "screen.yes"), key_hint("n", "Go back", "screen.back")])
        rows = [BLANK, *self.explanation(self.inner_width - 1), BLANK, answers]
        self._page.show_within(rows if len(rows) <= self.inner_height else [answers], self.inner_height)

    def take_key(self, key: str) -> bool:
        """Any other key goes back, so that the "y" of a sentence that is still being typed confirms nothing."""
        if key in ("y", "Y"):
            self.action_yes()
        else:
            self.action_back()
        return True

    def action_yes(self) -> None:
        self.close()
        self._act()

    def action_back(self) -> None:
        self.close()


class ConfirmStop(Confirm):
    """Asks before the agent is ended."""

    HEADING = "Stop the agent?"
    YES = "Stop it"

    def explanation(self, width: int) -> Rows:
        return wrapped(styled(ACTIONS[STOP].warning), width)


class ConfirmDiscard(Confirm):
    """Asks before an answer that sends no words takes the place of the typed ones."""

    HEADING = "Discard your words?"
    YES = "Discard them"

    def __init__(self, context: Context, action: str, words: str, discard: Callable[[], None]) -> None:
        super().__init__(context, discard)
        self._label = ACTIONS[action].label
        self._words = words

    def explanation(self, width: int) -> Rows:
        text = styled(f"“{self._label}” does not send what you have typed. To send it, go back and press Enter.")
        return [*wrapped(text, width), BLANK, *quoted(one_line(self._words, 200), width)]
