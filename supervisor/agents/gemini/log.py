"""Tails Gemini CLI's chat log for what no hook reports: tokens, prose, interrupts and the calls of a whole reply."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from supervisor.agents.tail import GOAL_HISTORY_BYTES, Tail
from supervisor.core.events import Call, Event, Interrupt, Outcome, Prose, Step, Usage, UserMessage
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.fields import Row, as_id, as_row, as_rows, as_text, as_time, content_text
from supervisor.transcripts.gemini import result_of, usage_in, words_in
from supervisor.transcripts.prompts import prompt_event
from supervisor.transcripts.steps import make_step

CANCELLED = "Request cancelled."
API_ERROR = "[API Error"


class Chat:
    """One chat log, and the main agent's latest reply in it."""

    def __init__(self, path: Path, *, wants_goal: bool = False) -> None:
        """With `wants_goal`, the user's last messages from before this launch come out too."""
        self.path = path
        self.ends_in_an_error = False
        """The model's service failed, and nothing has been said since."""
        self._tail = Tail(path, GOAL_HISTORY_BYTES if wants_goal else 0)
        self._since = time.time()
        self._wants_goal = wants_goal
        self._subagent_logs: dict[Path, Tail] = {}
        self._reply: Row = {}
        self._reported: Counter[str] = Counter()

    def news(self) -> Iterator[Event]:
        for row in self._tail.rows():
            if as_time(row.get("timestamp")) >= self._since:
                yield from self._read(row)
            elif self._wants_goal and row.get("type") == "user":
                event = prompt_event(content_text(row.get("content")))
                if isinstance(event, UserMessage):
                    yield event
        self._wants_goal = False

    def subagents_usage(self, conversation: str) -> Iterator[Usage]:
        """Each subagent has a log of its own, in a folder named after the conversation."""
        if not self.path.name or not conversation:
            return
        for path in (self.path.parent / Path(conversation).name).glob("*.jsonl"):
            if path not in self._subagent_logs:
                self._subagent_logs[path] = Tail(path, GOAL_HISTORY_BYTES)
            for row in self._subagent_logs[path].rows():
                if as_time(row.get("timestamp")) >= self._since:
                    yield from usage_in(row)

    def chose(self, call: Call) -> bool:
        """Whether the main agent's latest reply holds this call."""
        return any(_call_in(entry).id == call.id for entry in self._calls)

    def has_usage_of(self, call: Call) -> bool:
        """Whether the log has the tokens of the reply that holds this call."""
        return self.chose(call) and any(usage.tokens for usage in usage_in(self._reply))

    def reported(self, call: Call) -> None:
        self._reported[call.id] += 1

    @property
    def is_complete(self) -> bool:
        """Every call of the latest reply has been reported. Some versions log the calls only afterwards."""
        return 0 < len(self._calls) <= self._reported.total()

    @property
    def has_all_results(self) -> bool:
        return bool(self._calls) and all(entry.get("result") for entry in self._calls)

    def unreported(self) -> Iterator[tuple[Step, Row]]:
        """Calls with invalid arguments, and those that the user or a policy refused, get no hook."""
        accounted = self._reported.copy()
        for entry in self._calls:
            call = _call_in(entry)
            accounted[call.id] -= 1
            output, outcome = result_of(entry) or ("", Outcome.OK)
            if accounted[call.id] < 0 and outcome is not Outcome.OK:
                self.reported(call)
                yield make_step(call, output, outcome), as_row(entry.get("args"))

    @property
    def _calls(self) -> list[Row]:
        return as_rows(self._reply.get("toolCalls"))

    def _read(self, row: Row) -> Iterator[Event]:
        """A message is logged again under its id each time it changes."""
        text = content_text(row.get("content")).strip()
        if row.get("type") == "error" and text.startswith(API_ERROR):
            self.ends_in_an_error = True
        elif row.get("type") == "user":
            self.ends_in_an_error = False
        elif row.get("type") == "info" and text == CANCELLED:
            yield Interrupt()
        elif row.get("type") == "gemini":
            if as_id(row.get("id")) != as_id(self._reply.get("id")):
                self._reply, self._reported = {}, Counter()
            if (words := words_in(row).strip()) and row.get("content") != self._reply.get("content"):
                yield Prose(words)
            self._reply = row
            yield from usage_in(row)


def call_of(tool: object, arguments: object) -> Call:
    """Hooks carry no id, so a call is known by what it is."""
    call = make_call("", as_text(tool), as_row(arguments))
    return replace(call, id=f"{call.tool}:{hash(call.arguments):x}")


def _call_in(entry: Row) -> Call:
    return call_of(entry.get("name"), entry.get("args"))
