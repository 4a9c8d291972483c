"""What a replay shows in the pane's place: the events of one position."""

from typing import Protocol

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from supervisor.core import events
from supervisor.core.events import Call, Event, Outcome, Step
from supervisor.core.verdicts import Flag, Hold, Nudge, Verdict
from supervisor.ui.context import Context
from supervisor.ui.drawing.bars import REPLAY_HINTS, key_hints
from supervisor.ui.drawing.text import BLANK, Rows, hanging, label, muted, one_line, paragraphs, quoted, spread, styled
from supervisor.ui.widgets import Page, Panel
from supervisor.view.snapshot import SessionView

OUTCOMES = {
    Outcome.OK: ("● ", "$success", ""),
    Outcome.ERROR: ("✗ ", "$error", "error"),
    Outcome.UNKNOWN: ("● ", "$muted", ""),
    Outcome.REFUSED: ("– ", "$warning", "refused"),
    Outcome.UNANSWERED: ("? ", "$muted", "no result"),
}
SPEAKERS: dict[type[Event], str] = {
    events.UserMessage: "User",
    events.Direction: "Direction",
    events.Prose: "Agent",
    events.AgentAnswer: "Agent, when asked",
    events.MachinePrompt: "Machine-made prompt",
}
HAPPENINGS: dict[type[Event], str] = {
    events.Stop: "The agent stopped and waited for a prompt.",
    events.Compaction: "The conversation was compacted.",
    events.NewConversation: "The conversation was cleared.",
    events.Interrupt: "The user interrupted.",
    events.SubagentEnd: "A subagent ended.",
    events.TaskUpdate: "The to-do list changed.",
    events.HoldRequest: "The user asked for a hold.",
    events.KeepGoing: "The user said to keep going.",
    events.IgnoreFailure: "The user chose to ignore the failure.",
    events.AskAgent: "The user asked the agent what it thinks.",
}
FINDINGS = ((Hold, "Hold: ", "$error"), (Nudge, "Nudge: ", "$warning"), (Flag, "Flag: ", "$warning"))
END_LINES = 15
"""How much of each end of a long text is shown."""
MOST_ITEMS = 50


class ReplayView(SessionView, Protocol):
    """Each move calls the subscribers."""

    @property
    def position(self) -> int:
        """From 0 to `length` - 1."""

    @property
    def length(self) -> int: ...

    @property
    def step(self) -> int:
        """As `audit` numbers it; 0 before the first call."""

    def findings(self) -> tuple[Verdict, ...]:
        """Those of the present position."""

    def seek(self, position: int) -> None: ...

    def seek_finding(self, direction: int) -> None:
        """Goes to the next finding (1) or the previous one (-1), and stays put if there is none."""

    def current(self) -> tuple[Event, ...]:
        """The events of the present position."""


class ReplayStage(Widget):
    """Shows a replay's position and its events."""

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
        self._drawn: tuple[int, int, int, bool] | None = None

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._steps

    def on_resize(self) -> None:
        self._steps.focus()
        self.redraw()

    def redraw(self) -> None:
        replay, width = self.replay, self.size.width - 1
        is_backdrop = len(self.app.screen_stack) > 1
        before, self._drawn = self._drawn, (replay.position, replay.length, width, is_backdrop)
        if before == self._drawn:
            return
        bar = [position_bar(replay, width), key_hints(self.context.keymap, REPLAY_HINTS)]
        steps = self.context.guarded("steps panel", lambda: happened(replay.current(), replay.findings(), width))
        for panel, rows in ((self._bar, bar), (self._steps, steps)):
            panel.show([styled(row.plain, "dim") for row in rows] if is_backdrop else rows)
        if before and before[0] != replay.position:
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


def position_bar(replay: ReplayView, width: int) -> Content:
    length = replay.length
    done = min(replay.position + 1, length)
    step = f"Step {replay.step}  " if replay.step else ""
    title = Content.assemble((step, "bold"), (f"{done:,} of {length:,} ", "$muted"))
    room = max(0, width - title.cell_length)
    filled = room * done // max(1, length)
    return Content.assemble(title, ("━" * filled, "$accent"), ("─" * (room - filled), "$line"))


def happened(current: tuple[Event, ...], findings: tuple[Verdict, ...], width: int) -> Rows:
    """The findings come first, since a narrow screen has no feed to show them."""
    found = [
        hanging(styled(title, f"bold {colour}"), finding.summary, width)
        for finding in findings
        for kind, title, colour in FINDINGS
        if isinstance(finding, kind)
    ]
    blocks = [rows for event in current if (rows := _event(event, width))]
    return paragraphs([*found, *_capped(blocks)]) or [muted("Nothing to show here.")]


def _event(event: Event, width: int) -> Rows:
    rows = _body(event, width)
    return [label(f"Subagent {event.actor}", width, "$muted"), *rows] if rows and event.actor else rows


def _body(event: Event, width: int) -> Rows:
    match event:
        case events.Turn(steps=steps, changes=changes):
            changed = ", ".join(change.path for change in changes or ())
            on_disk = hanging(muted("Changed on disk: "), changed, width) if changed else []
            return paragraphs([*_capped([_step(step, width) for step in steps]), on_disk])
        case events.CallRequest(call=call):
            return hanging(muted("About to run: "), _target(call), width)
        case events.SubagentStart(name=name):
            return [label(f"Subagent {name} started.", width, "$muted")]
        case events.Rewound(paths=paths, undo=undo):
            return hanging(muted(f"The user {'undid the rewind of' if undo else 'rewound'} "), ", ".join(paths), width)
        case events.InternSwitch(on=on):
            return [muted(f"The user turned intern mode {'on' if on else 'off'}.")]
        case events.SecondOpinion(opinion=opinion, problem=problem):
            words = f"{opinion.verdict}. {opinion.obstacle}" if opinion else f"none, since {problem}"
            return hanging(muted("Second opinion: "), words, width)
        case events.LibraryAnswer(choice=choice, names=names):
            return hanging(muted("Library answer: "), " ".join((choice.replace("_", " "), *names)), width)
    if speaker := SPEAKERS.get(type(event)):
        return [styled(speaker, "bold $accent"), *hanging(BLANK, _ends(getattr(event, "text", "")), width)]
    return [muted(HAPPENINGS[type(event)])] if type(event) in HAPPENINGS else []


def _step(step: Step, width: int) -> Rows:
    mark, style, word = OUTCOMES[step.outcome]
    call = step.call
    title = Content.assemble((mark, style), (one_line(call.tool, 60), "bold"))
    body = hanging(BLANK, _ends(_target(call)), width - 2, "$accent") if _target(call) else []
    for sign, text, colour in (("- ", call.old_text, "$error"), ("+ ", call.new_text, "$success")):
        body += [
            row for line in _ends(text).splitlines() for row in hanging(styled(sign, colour), line, width - 2, colour)
        ]
    body += quoted(_ends(step.output), width - 2) if step.output.strip() else []
    return [spread(title, styled(word, style), width), *(row.pad_left(2) for row in body)]


def _target(call: Call) -> str:
    return call.command or call.path or call.arguments


def _ends(text: str) -> str:
    """Errors tend to be at the end of an output, and their context at its start."""
    lines = text.rstrip().split("\n")
    if (left_out := len(lines) - 2 * END_LINES) > 1:
        lines[END_LINES:-END_LINES] = [f"… {left_out:,} lines left out …"]
    return "\n".join(line if len(line) <= 250 else line[:250] + "…" for line in lines)


def _capped(blocks: list[Rows]) -> list[Rows]:
    left_out = len(blocks) - MOST_ITEMS
    return [*blocks[:MOST_ITEMS], [muted(f"and {left_out:,} more")]] if left_out > 0 else blocks
