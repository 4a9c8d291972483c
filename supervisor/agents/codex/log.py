"""Tails Codex's rollout logs for what no hook reports, and makes steps out of the two together."""

import asyncio
import contextlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

import psutil

from supervisor.agents.base import Host
from supervisor.agents.processes import descendants
from supervisor.agents.tail import GOAL_HISTORY_BYTES, Tail
from supervisor.core import events
from supervisor.core.events import Call, CallKind, Event, Outcome, Step
from supervisor.core.recent import Recent
from supervisor.transcripts import codex
from supervisor.transcripts.calls import call_in_hook, make_call
from supervisor.transcripts.codex_usage import CALL_TYPES, CodexUsageReader
from supervisor.transcripts.fields import Row, as_arguments, as_id, as_row, as_text, as_time, content_text
from supervisor.transcripts.prompts import CODEX_OBJECTIVE, prompt_event
from supervisor.transcripts.steps import make_step
from supervisor.transcripts.usage import late_reply

REMEMBERED_CALLS = 256

SCRIPTED_CALL = re.compile(r"\btools\.(?!write_stdin)\w{1,120}\(")
"""A call in a script of code mode that has hooks of its own: 'tools.exec_command('."""

HISTORY_BYTES = 8 << 20
SEARCH_SECONDS = 1.0


Entry = tuple[Step, Row]


@dataclass(frozen=True, slots=True)
class _OpenCall:
    call: Call
    arguments: Row

    def ended_with(self, result: codex.LoggedResult) -> Entry:
        return make_step(self.call, result.output, result.outcome, result.seconds), self.arguments


class ReplyTracker:
    """Makes steps out of one actor's tool hooks and its rollout, and tells when a reply has had them all.

    No hook carries an exit code, marks the end of a reply, or follows a failed patch, a poll, or a command that is
    never polled.
    """

    def __init__(self) -> None:
        self._unfinished: Recent[str, _OpenCall] = Recent(REMEMBERED_CALLS)
        self._items: Recent[str, codex.LoggedResult] = Recent(REMEMBERED_CALLS)
        self._reported: Recent[str, None] = Recent(REMEMBERED_CALLS)
        self._open: Recent[str, _OpenCall] = Recent(REMEMBERED_CALLS)
        """The model's own calls that have no result yet; in code mode, its scripts."""
        self._in_flight: list[str] = []
        self._yet_to_come = 0
        self._heard_of_calls = False
        self._outlasting: set[str] = set()

    @property
    def is_complete(self) -> bool:
        """Every call that the reply was seen to hold has finished. With no rollout, each call stands alone."""
        return self.is_over or (not self._in_flight and self._yet_to_come <= 0)

    @property
    def is_over(self) -> bool:
        """The model has been given every result."""
        return not self._open

    def requested(self, payload: Row) -> Call:
        call = call_in_hook(payload)
        # Some providers give every call the same id.
        self._reported.pop(call.id, None)
        self._items.pop(call.id, None)
        self._unfinished[call.id] = _OpenCall(call, as_arguments(payload.get("tool_input")))
        self._in_flight = [*self._in_flight[-REMEMBERED_CALLS:], call.id]
        self._yet_to_come -= 1
        self._heard_of_calls = True
        return call

    def refused(self, call: Call) -> None:
        self._settle(call.id)

    def awaits_item(self, payload: Row) -> bool:
        call = call_in_hook(payload)
        return call.kind is CallKind.SHELL and call.id not in self._items and call.id not in self._reported

    def finished(self, payload: Row) -> Iterator[Entry]:
        call, response = call_in_hook(payload), payload.get("tool_response")
        if call.id in self._reported:
            return
        output = content_text(as_row(response).get("content", response))
        outcome = Outcome.ERROR if as_row(response).get("isError") else Outcome.UNKNOWN
        result = self._items.get(call.id) or codex.LoggedResult(call.id, output, outcome)
        self._settle(call.id)
        # The log's output comes first: a command that was polled gives the hook only the last part.
        step = make_step(call, result.output or output, result.outcome, result.seconds)
        yield step, as_arguments(payload.get("tool_input"))

    # From the rollout.

    def called(self, item: Row) -> None:
        if not self._open:
            self._in_flight, self._yet_to_come, self._heard_of_calls = [], 0, False
        call_id, tool, arguments = codex.logged_call(item)
        self._open[call_id] = _OpenCall(make_call(call_id, tool, arguments), arguments)
        if tool == "exec":
            self._yet_to_come += len(SCRIPTED_CALL.findall(as_text(item.get("input"))))
        elif call_id not in self._unfinished:  # The hook can come before the row.
            self._yet_to_come += 1

    def item_completed(self, item: Row) -> None:
        result = codex.item_result(item)
        self._items[result.id] = result

    def went_unhooked(self, item: Row) -> bool:
        """Whether the model's command or patch ran with no PreToolUse before it."""
        item_id = as_id(item.get("id"))
        is_known = item_id in self._unfinished or item_id in self._reported
        return not is_known and not self.is_over and item.get("source") != "user_shell"

    def answered(self, item: Row) -> Iterator[Entry]:
        """The steps that no hook reported, now that the model has this result."""
        result = codex.logged_result(item)
        own = self._open.pop(result.id, None)
        if self.is_over:
            for call_id in [call_id for call_id in self._unfinished if call_id in self._items]:
                yield self._unfinished[call_id].ended_with(self._items[call_id])
                self._settle(call_id)
            if result.outcome is not Outcome.ERROR and "aborted" not in result.output[:100]:
                self._outlasting.update(self._in_flight)
        if not own or not (culprit := self._culprit(own)):
            return
        if result.is_failed_script:
            result = result._replace(outcome=Outcome.ERROR)
        step, arguments = culprit.ended_with(result)
        is_poll = step.running and step.call.kind is CallKind.WAIT
        if result.outcome is Outcome.ERROR or step.denied or is_poll:
            self._settle(culprit.call.id)
            yield step, arguments

    def running(self) -> dict[str, str]:
        """Gives the commands that outlasted their calls and have not ended, by id."""
        self._outlasting &= self._unfinished.keys() - self._items.keys()
        calls = (self._unfinished[call_id].call for call_id in sorted(self._outlasting))
        return {call.id: call.command for call in calls if call.kind is CallKind.SHELL}

    def abandon(self) -> list[str]:
        """The turn is over. Gives the calls that were still in flight."""
        in_flight, self._in_flight = self._in_flight, []
        self._open.clear()
        return in_flight

    def _culprit(self, own: _OpenCall) -> _OpenCall | None:
        """A script fails in the last call that it made, or before it made any."""
        if own.call.id in self._unfinished or not self._heard_of_calls:
            return own
        return self._unfinished.get(self._in_flight[-1]) if self._in_flight else None

    def _settle(self, call_id: str) -> None:
        self._unfinished.pop(call_id, None)
        self._items.pop(call_id, None)
        self._reported[call_id] = None
        if call_id in self._in_flight:
            self._in_flight.remove(call_id)


class Moment(Enum):
    """What a rollout shows that matters to the adapter, and not to the core."""

    TURN_BEGAN = auto()
    SENT_BACK = auto()
    CALL_CHOSEN = auto()
    REPLY_OVER = auto()
    TURN_OVER = auto()
    TURN_ABORTED = auto()
    HOOK_MISSED = auto()


News = Event | Entry | Moment


class Rollout:
    """Tails one thread's rollout. CodexReader gives a turn only once the next has begun, too late for a hold."""

    def __init__(self, path: Path, actor: str, *, wants_goal: bool = False) -> None:
        """With `wants_goal`, the user's last messages from before this launch come out too."""
        self.replies = ReplyTracker()
        self.owes_usage = True
        """The current reply's tokens have been neither logged nor estimated."""
        self.logs_usage_late = False
        """Older versions log them only once the reply's calls have ended, so it is no use waiting."""
        self.aborted_turn: str | None = None
        """The id of the turn that was last interrupted."""
        self._is_silent = True
        self._actor = actor
        self._since = time.time() if wants_goal else 0.0
        self._tail = Tail(path, GOAL_HISTORY_BYTES if wants_goal else 0)
        self._usage = CodexUsageReader()
        # The tier and the running total were logged before we began to read.
        for row in Tail(path, GOAL_HISTORY_BYTES).rows():
            list(self._used(row))

    def name_model(self, model: str) -> None:
        """A hook names it too, since the row that does may be too far back."""
        self._usage.model = model or self._usage.model

    def give_up_on_usage(self) -> events.Usage:
        """Gives a stand-in for the current reply's. A log that shows nothing will not say when the next begins."""
        self.owes_usage, self.logs_usage_late = self._is_silent and self.replies.is_over, True
        self._is_silent = True
        return late_reply(self._actor)

    def news(self) -> Iterator[News]:
        for row in self._tail.rows():
            item = as_row(row.get("payload"))
            if as_time(row.get("timestamp")) < self._since:
                prompts = map(prompt_event, codex.prompts_in(item))
                yield from (event for event in prompts if isinstance(event, events.UserMessage))
                continue
            for news in self._read(row, item):
                yield replace(news, actor=self._actor, at=0.0) if isinstance(news, Event) else news

    def _read(self, row: Row, item: Row) -> Iterator[News]:
        self._is_silent = False
        yield from self._used(row)
        if row.get("type") == "compacted":
            yield events.Compaction()
        match item.get("type"):
            case "task_started":
                self.owes_usage = True
                yield Moment.TURN_BEGAN
            case "task_complete":
                yield Moment.TURN_OVER
            case "turn_aborted":
                self.aborted_turn = as_text(item.get("turn_id")) or None
                yield Moment.TURN_ABORTED
            case "message":
                yield from _message(item)
            case kind if kind in CALL_TYPES:
                self.replies.called(item)
                yield Moment.CALL_CHOSEN
            case kind if kind in codex.RESULT_TYPES:
                yield from self.replies.answered(item)
                if self.replies.is_over:
                    self.owes_usage = True
                    yield Moment.REPLY_OVER
            case "item_completed":
                yield from self._item_completed(as_row(item.get("item")))

    def _used(self, row: Row) -> Iterator[events.Usage]:
        for usage in self._usage.read(row.get("type"), as_row(row.get("payload")), 0.0):
            if usage.tokens and not self.replies.is_over:
                self.owes_usage = self.logs_usage_late = False
            yield usage

    def _item_completed(self, item: Row) -> Iterator[Moment]:
        if item.get("type") == "CommandExecution" and self.replies.went_unhooked(item):
            yield Moment.HOOK_MISSED
        if item.get("type") in codex.ITEM_TYPES:
            self.replies.item_completed(item)


def objectives_in(path: Path, since: float) -> Iterator[Event]:
    """A conversation that begins with /goal has its objective in the rollout before any hook names that file."""
    for row in Tail(path, GOAL_HISTORY_BYTES).rows():
        if as_time(row.get("timestamp")) >= since:
            texts = codex.prompts_in(as_row(row.get("payload")))
            yield from filter(None, (prompt_event(text) for text in texts if text.startswith(CODEX_OBJECTIVE)))


def _message(item: Row) -> Iterator[News]:
    if item.get("role") == "assistant" and (text := content_text(item.get("content")).strip()):
        yield events.Prose(text)
    # The prompt hook reports all other prompts.
    for text in codex.prompts_in(item):
        event = prompt_event(text)
        if isinstance(event, events.MachinePrompt) and event.sends_back:
            yield from (Moment.SENT_BACK, event)
        elif event and text.startswith(CODEX_OBJECTIVE):
            yield event


class LogOnly:
    """Follows Codex by its rollout alone while its hooks are silent. Its full screen has no lines to read."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._since = time.time()
        self._searched_at = 0.0
        self._tail: Tail | None = None
        self._reader = codex.CodexReader()

    async def catch_up(self) -> None:
        if time.monotonic() > self._searched_at + SEARCH_SECONDS and not self._tail:
            self._searched_at = time.monotonic()
            if path := await asyncio.to_thread(_open_rollout, self._host.pid):
                self._tail = Tail(path, HISTORY_BYTES)
        for row in self._tail.rows() if self._tail else ():
            if as_time(row.get("timestamp")) < self._since:
                continue
            # The token count follows a reply's last result, so its turn need not wait for the next reply.
            is_last = as_row(row.get("payload")).get("type") == "token_count"
            for event in (*self._reader.read(row), *(self._reader.finish() if is_last else ())):
                if isinstance(event, events.Turn):
                    await self._host.finish_turn(replace(event, at=0.0))
                else:
                    self._host.tell(replace(event, at=0.0))


def _open_rollout(pid: int) -> Path | None:
    """No hook names the file, but Codex keeps it open. Names begin with the time, so the first is the main thread's."""
    paths: list[Path] = []
    with contextlib.suppress(psutil.Error):
        for process in (psutil.Process(pid), *descendants(pid)):
            with contextlib.suppress(psutil.Error):
                paths += [Path(file.path) for file in process.open_files()]
    return min((path for path in paths if path.match("rollout-*.jsonl")), default=None)
