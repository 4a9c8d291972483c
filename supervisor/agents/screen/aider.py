"""aider: judged from its screen like any command, but its prompt is known, so a direction can be sent."""

from __future__ import annotations

import re
import signal
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

from supervisor.agents.base import Activity
from supervisor.agents.keyboard import ENTER, as_plain_words, paste
from supervisor.agents.screen.agent import BRACKETED_PASTE, ScreenAgent
from supervisor.agents.screen.follower import Follower
from supervisor.agents.screen.lines import Kind, read_lines
from supervisor.agents.screen.runs import Batch, ProgramRun, UserRequest
from supervisor.agents.starter import Starter

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

MOST_LINES = 2000

# "> ", "diff> fix it", "architect multi> "
PROMPT = re.compile(r"(?:[a-z-]{1,30} )?[a-z-]{0,30}>(?: (?P<text>.*))?$")
# "Attempt to fix test errors? (Y)es/(N)o [Yes]:"
QUESTION = re.compile(r"\(Y\)es/\(N\)o")
# "Tokens: 2.5k sent, 25 received."
END_OF_REPLY = re.compile(r"Tokens: \S{1,12} sent, ")
# "Added 2 lines of output to the chat."
END_OF_FAILING_CHECK = re.compile(r"Added \d{1,9} lines? of output to the chat")
RULE = "─" * 10

NO_PROMPT = "aider has shown no prompt, so it cannot be given a direction."
IS_ASKING = "A direction waits until someone answers aider's question at its terminal."
HALF_TYPED = "A direction is added to aider's half-typed prompt: someone must press Enter at its terminal."

ALT_ENTER = b"\x1b\r"
SECOND_INTERRUPT_SECONDS = 3.0
"""aider exits on a second Ctrl+C within two seconds."""


@dataclass(frozen=True, slots=True)
class OpenPrompt:
    has_draft: bool
    multiline: bool


class AiderReader:
    """Only what follows a reply is judged: the model may quote an error, and `/test` is the user's own doing."""

    due_at = None

    def __init__(self) -> None:
        self._check: deque[str] | None = None
        self._expects_prompt = False
        self._is_failing = False
        self.is_at_prompt = False
        """Stands for the rule above the prompt, which aider leaves out when it has no colours."""

    def read(self, batch: Batch) -> list[ProgramRun | UserRequest]:
        texts = [RULE, *batch.texts] if self.is_at_prompt else batch.texts
        return [found for text in texts for found in self._take(text)]

    def start_over(self) -> None:
        self._check = None

    def _take(self, text: str) -> Iterator[ProgramRun | UserRequest]:
        if END_OF_REPLY.match(text):
            self._check, self._expects_prompt = deque(maxlen=MOST_LINES), False
        elif is_rule(text):
            yield from self._end_check()
            self._check, self._expects_prompt = None, True
        elif self._check is not None:
            yield from self._take_check_output(text, self._check)
        elif self._expects_prompt and (prompt := PROMPT.match(text)):
            self._expects_prompt = False
            if words := _words_for_the_model(prompt["text"] or ""):
                yield UserRequest(words)

    def _take_check_output(self, text: str, check: deque[str]) -> Iterator[ProgramRun]:
        if END_OF_FAILING_CHECK.match(text):
            runs = list(self._end_check())
            self._check = None if runs else deque(maxlen=MOST_LINES)
            yield from runs
        else:
            check.append(text)

    def _end_check(self) -> Iterator[ProgramRun]:
        lines = read_lines(list(self._check or ()))
        output = "\n".join(line.text for line in lines if not line.text.startswith(("Applied edit to ", "Commit ")))
        if any(line.fails for line in lines):
            self._is_failing = True
            yield ProgramRun(output)
        elif self._is_failing and any(line.kind is Kind.PASS for line in lines):
            self._is_failing = False
            yield ProgramRun(output, passed=True)


def is_rule(text: str) -> bool:
    return text.startswith(RULE) and not text.strip("─ ")


def open_prompt(rows: Sequence[str], cursor_row: int) -> OpenPrompt | None:
    """The prompt that the cursor is on. It is the first under a rule, which tells it from the prompt of a REPL."""
    above = [row.rstrip() for row in reversed(rows[: cursor_row + 1])]
    own = list(takewhile(PROMPT.match, above))
    # Without colours, aider prints a blank line for a rule.
    border = next((row for row in above[len(own) :] if not row or is_rule(row) or PROMPT.match(row)), "")
    if not own or PROMPT.match(border):
        return None
    mark, _, draft = own[-1].partition(">")
    return OpenPrompt(has_draft=len(own) > 1 or bool(draft), multiline=mark.endswith("multi"))


def asks_a_question(rows: Sequence[str], cursor_row: int) -> bool:
    """The question may have wrapped."""
    recent = "".join(rows[max(cursor_row - 2, 0) : cursor_row + 1])
    return bool(rows[cursor_row].strip()) and QUESTION.search(recent) is not None


def _words_for_the_model(text: str) -> str:
    command, _, rest = text.partition(" ")
    if command in ("/ask", "/code", "/architect"):
        return rest
    return "" if text.startswith(("/", "!")) else text


class Aider(ScreenAgent):
    """Follows aider, and types a direction at its prompt."""

    def __init__(self, starter: Starter) -> None:
        super().__init__(starter)
        self._reader = AiderReader()
        self._has_shown_prompt = False
        self._direction = ""
        self._interrupted_at = 0.0

    def new_follower(self, terminal: Terminal) -> Follower:
        return Follower(self.host, terminal, self._reader, "aider")

    def look_at(self, terminal: Terminal) -> None:
        activity = _activity(terminal)
        self._reader.is_at_prompt = activity is Activity.IDLE
        self._has_shown_prompt |= activity is Activity.IDLE
        self.host.set_activity(activity)
        if activity is Activity.IDLE and self._direction and not self.is_held:
            self._send_direction(terminal)

    def takes_directions(self) -> bool:
        """Before its first prompt, anything pasted would be taken for the answer to its next question."""
        terminal = self.host.terminal
        return terminal is not None and (self._has_shown_prompt or _activity(terminal) is Activity.IDLE)

    def direction_caveat(self) -> str:
        terminal = self.host.terminal
        if not (terminal and self.takes_directions()):
            return NO_PROMPT
        if _activity(terminal) is Activity.PERMISSION:
            return IS_ASKING
        prompt = open_prompt(terminal.lines(), terminal.cursor[1]) if _activity(terminal) is Activity.IDLE else None
        return HALF_TYPED if prompt and prompt.has_draft else ""

    async def deliver(self, words: str, actor: str) -> None:
        terminal = self.host.terminal
        assert terminal
        self._direction = f"{self._direction}\n{as_plain_words(words)}".strip()
        match _activity(terminal):
            case Activity.IDLE:
                self._send_direction(terminal)
            case Activity.PERMISSION:
                self.host.note("aider is asking you something. The direction goes out at its next prompt")
            case _:
                self._interrupt(terminal)

    def _interrupt(self, terminal: Terminal) -> None:
        """The signal waits while aider is stopped, so it goes to its prompt before it can call the model again."""
        now = time.monotonic()
        by_the_user = terminal.last_input_at if "^C again to exit" in "".join(terminal.lines()) else 0.0
        if terminal.child and now - max(self._interrupted_at, by_the_user) > SECOND_INTERRUPT_SECONDS:
            self._interrupted_at = now
            terminal.child.send_signal(signal.SIGINT)

    def _send_direction(self, terminal: Terminal) -> None:
        prompt = open_prompt(terminal.lines(), terminal.cursor[1])
        words, self._direction = self._direction, ""
        if prompt and not prompt.has_draft:
            if self._follower:
                self._follower.sent_words.add(words)
            terminal.write(paste(words) + (ALT_ENTER if prompt.multiline else ENTER))
        else:
            terminal.write(paste(f" {words}"))
            self.host.note("The direction was added to your half-typed prompt: press Enter to send it")


def _activity(terminal: Terminal) -> Activity:
    """Its line editor asks for bracketed pastes exactly while it reads."""
    if not terminal.mode(BRACKETED_PASTE):
        return Activity.WORKING
    rows, cursor_row = terminal.lines(), terminal.cursor[1]
    if open_prompt(rows, cursor_row):
        return Activity.IDLE
    return Activity.PERMISSION if asks_a_question(rows, cursor_row) else Activity.WORKING
