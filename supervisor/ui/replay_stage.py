"""Stands in the pane's place during a replay."""

from textual.app import ComposeResult
from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.drawing.footer import REPLAY_HINTS, key_hints
from supervisor.ui.drawing.steps import happened, position_bar
from supervisor.ui.replay import ReplayView
from supervisor.ui.widgets import Page, Panel


class ReplayStage(Widget):
    DEFAULT_CSS = """
    ReplayStage {
        background: $background;
        color: $foreground;
        padding: 1 0 0 1;
        #position { height: 3; }
        #steps { height: 1fr; background: $background; }
    }
    """

    def __init__(self, context: Context, replay: ReplayView) -> None:
        super().__init__()
        self.context = context
        self.replay = replay
        self._bar, self._steps = Panel("position"), Page("steps")
        self._drawn: tuple[int, int, int] | None = None

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._steps

    def on_resize(self) -> None:
        self._steps.focus()
        self.redraw()

    def redraw(self) -> None:
        replay, width = self.replay, self.size.width - 1
        if self._drawn != (wanted := (replay.position, replay.length, width)):
            self._drawn = wanted
            self._bar.show(
                [position_bar(replay.position, replay.length, width), key_hints(self.context.keymap, REPLAY_HINTS)]
            )
            self._steps.show(self.context.guarded("steps panel", lambda: happened(replay.current(), width)))
            self._steps.scroll_home(animate=False)

    def move(self, action: str) -> bool:
        """Whether it got anywhere."""
        replay, start = self.replay, self.replay.position
        last = max(0, replay.length - 1)
        steps = {"previous_step": start - 1, "next_step": start + 1, "first_step": 0, "last_step": last}
        if action in steps:
            replay.seek(max(0, min(steps[action], last)))
        else:
            replay.seek_finding(1 if action == "next_finding" else -1)
        return replay.position != start
