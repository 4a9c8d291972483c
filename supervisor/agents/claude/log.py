"""What Claude Code has done: the batches of calls that its hooks report, and what only its transcripts show."""

import contextlib
import glob
import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from supervisor.agents.hooks.server import Payload
from supervisor.agents.tail import GOAL_HISTORY_BYTES, Tail
from supervisor.core.events import (
    MAIN,
    Call,
    Event,
    Interrupt,
    MachinePrompt,
    Outcome,
    Prose,
    Step,
    Stop,
    Usage,
    UsageKind,
    UserMessage,
)
from supervisor.core.recent import Recent
from supervisor.transcripts.calls import call_in_hook
from supervisor.transcripts.claude_code import ClaudeCodeReader
from supervisor.transcripts.claude_usage import own_total
from supervisor.transcripts.fields import (
    Row,
    as_count,
    as_id,
    as_row,
    as_rows,
    as_text,
    as_time,
    content_text,
)
from supervisor.transcripts.formats import any_of
from supervisor.transcripts.prompts import OUR_MARK
from supervisor.transcripts.steps import make_step
from supervisor.transcripts.usage import late_reply

REMEMBERED_CALLS = 2000
MAX_SUBAGENT_LOGS = 100
LAG_REPLIES = 1

MAX_MESSAGES = 64
NEVER_RAN = (Outcome.REFUSED, 0.0)


def subagent_log(payload: Payload) -> Path:
    """Where the log of a subagent that is starting will be, unless a workflow started it."""
    parent = as_text(payload.get("transcript_path")).removesuffix(".jsonl")
    return Path(parent, "subagents", f"agent-{as_text(payload.get('agent_id'))}.jsonl") if parent else Path()


def subagent_task(log: Path) -> str:
    """The few words that the subagent with this log was started with, if Claude Code has noted them."""
    with contextlib.suppress(OSError, ValueError):
        return as_text(as_row(json.loads(log.with_suffix(".meta.json").read_bytes())).get("description"))
    return ""


def as_batch_entry(payload: Payload) -> Payload:
    """For versions with no batch hook: one call's own result, in the batch's shape."""
    response = as_row(payload.get("tool_response"))
    streams = "\n".join(filter(None, (as_text(response.get(name)) for name in ("stdout", "stderr"))))
    text = as_text(payload.get("error")) or streams or as_text(as_row(response.get("file")).get("content"))
    return {**payload, "tool_response": text}


class Batches:
    """Makes steps out of the tool hooks.

    A batch lists every call and its result, but no outcome. That comes from which other hooks fired for the call.
    """

    def __init__(self) -> None:
        self._outcomes: Recent[str, tuple[Outcome, float]] = Recent(REMEMBERED_CALLS)
        """Until the call is made a step, and no longer: some providers give the next call the same id."""

    def requested(self, call: Call) -> None:
        """Until a hook says that it ran, someone refused it."""
        self._outcomes[call.id] = NEVER_RAN

    def finished(self, payload: Payload, outcome: Outcome) -> None:
        outcome = Outcome.REFUSED if payload.get("is_interrupt") else outcome
        seconds = as_count(payload.get("duration_ms")) / 1000
        self._outcomes[as_id(payload.get("tool_use_id"))] = outcome, seconds

    def is_unjudged(self, entry: Payload) -> bool:
        return as_id(entry.get("tool_use_id")) in self._outcomes

    def step(self, entry: Payload) -> Step:
        call, output = call_in_hook(entry), content_text(entry.get("tool_response"))
        ending = self._outcomes.pop(call.id, (Outcome.UNKNOWN, 0.0))
        outcome, seconds = ending
        # A failed edit, an unknown tool and invalid input fire no hook of their own.
        if output.startswith("<tool_use_error>"):
            outcome = Outcome.ERROR
        step = make_step(call, output, outcome, seconds)
        # Claude Code has many wordings for what a rule refuses, and few for what the user does.
        if ending is NEVER_RAN and step.outcome is Outcome.REFUSED and not _is_users_or_ours(step.output):
            return replace(step, denied=True)
        return step


def _is_users_or_ours(refusal: str) -> bool:
    return OUR_MARK in refusal or any_of("refusals").match(refusal) is not None


class Transcripts:
    """Tails the transcripts for what no hook reports: tokens, prose, interrupts and the message queue."""

    def __init__(self, was_doubted: Callable[[str], bool]) -> None:
        """`was_doubted` says whether a message of the user's was taken for the agent's own when its hook came."""
        self._was_doubted = was_doubted
        self.path: Path | None = None
        self.queue = MessageQueue()
        self.sent_back = False
        """Another Stop hook has sent the agent back to work."""
        self.awaits_total = False
        """Some request is not in the log, so only Claude Code's own total can give its cost."""
        self._replies_missing = 0
        self._since = 0.0
        self._wants_goal = False
        self._logged_calls: Recent[str, None] = Recent()
        self._cut_replies: Recent[str, None] = Recent()
        self._earlier_usd: dict[int, float] | None = None
        """For a resumed conversation, where each of Claude Code's own counts stood at the start."""
        self._logs: dict[str, tuple[Tail, ClaudeCodeReader]] = {}

    def open(self, path: Path, *, resumed: bool, wants_goal: bool) -> None:
        """With `wants_goal`, the user's last messages from before this launch come out too."""
        self.path, self._logs = None, {}
        self._since, self._wants_goal = time.time(), wants_goal
        self._earlier_usd, self.awaits_total = None, False
        if path.name:
            self.path = path
            if resumed:
                self._earlier_usd = dict(filter(None, map(own_total, Tail(path, GOAL_HISTORY_BYTES).rows())))
            self._logs[MAIN] = Tail(path, GOAL_HISTORY_BYTES if wants_goal else 0), ClaudeCodeReader()

    def follow_move(self, path: Path) -> None:
        """On entering or leaving a worktree, Claude Code moves its transcripts to that folder's place."""
        if not self.path or path == self.path or path.name != self.path.name or not path.exists():
            return
        for tail, _ in self._logs.values():
            if tail.path.is_relative_to(self.path.parent):
                tail.path = path.parent / tail.path.relative_to(self.path.parent)
        self.path = path

    def add_subagent(self, actor: str, path: Path) -> None:
        if not path.name:
            return
        self._logs.setdefault(actor, (Tail(path, GOAL_HISTORY_BYTES), ClaudeCodeReader(subagent_log=True)))
        if len(self._logs) > MAX_SUBAGENT_LOGS:
            self.drop_subagent(next(filter(None, self._logs)))

    def drop_subagent(self, actor: str) -> None:
        self._logs.pop(actor, None)

    def expect_a_reply(self) -> None:
        """A hook has shown a reply of the main agent's."""
        self._replies_missing += 1

    def is_up_to_date(self) -> bool:
        """Not on a full disk, for one."""
        return self._replies_missing <= LAG_REPLIES

    def has_reply_with(self, call_id: str) -> bool:
        return call_id in self._logged_calls

    def news(self) -> Iterator[Event]:
        for actor, (tail, reader) in list(self._logs.items()):
            if actor != MAIN and not tail.path.exists():  # No hook names the workflow's run before its agent stops.
                tail.path = next(tail.path.parent.glob(f"workflows/*/{glob.escape(tail.path.name)}"), tail.path)
            for row in tail.rows():
                # A resumed or forked conversation writes its history again.
                is_history = 0 < as_time(row.get("timestamp")) < self._since
                if row.get("type") == "queue-operation" and actor == MAIN and not is_history:
                    self.queue.follow(row)
                for event in reader.read(row):
                    if self._is_wanted(event, actor, is_history):
                        self._note(event)
                        yield replace(event, actor=actor, at=0.0)
                if row.get("type") == "assistant" and not is_history:
                    yield from self._reply(as_row(row.get("message")), actor)
                elif actor == MAIN and (total := own_total(row)):
                    yield from self._total(*total)
        self._wants_goal = False

    def _reply(self, message: Row, actor: str) -> Iterator[Usage]:
        """After a reply that was cut short, Claude Code has asked for the rest already, with no hook."""
        if as_count(as_row(message.get("usage")).get("output_tokens")):
            self._logged_calls.update((as_id(block.get("id")), None) for block in as_rows(message.get("content")))
        id = as_id(message.get("id"))
        if message.get("stop_reason") == "max_tokens" and id not in self._cut_replies:
            self._cut_replies[id] = None
            yield late_reply(actor)

    def _total(self, began: int, usd: float) -> Iterator[Usage]:
        """A count that began before this launch is of use only if we know where it stood then."""
        self.awaits_total = False
        earlier = 0.0 if self._earlier_usd is None else self._earlier_usd.get(began)
        if earlier is not None:
            yield Usage("", 0, kind=UsageKind.TOTAL, cost_usd=usd - earlier)

    def _is_wanted(self, event: Event, actor: str, is_history: bool) -> bool:
        if is_history:
            return self._wants_goal and isinstance(event, UserMessage)
        if isinstance(event, UserMessage):
            return actor == MAIN == event.actor and self._was_doubted(event.text)
        if isinstance(event, Interrupt) or (isinstance(event, MachinePrompt) and event.sends_back):
            return actor == MAIN == event.actor
        if isinstance(event, Usage) and event.kind is UsageKind.TOTAL:
            return False  # It is for the whole file, and not for this launch.
        return isinstance(event, Usage | Prose) and event.actor == MAIN

    def _note(self, event: Event) -> None:
        if isinstance(event, Usage):
            self._replies_missing = 0
            self.awaits_total |= bool(event.missing)
        elif isinstance(event, MachinePrompt):
            self.sent_back = True


class MessageQueue:
    """The messages that came while the agent was busy, and that it has not read yet."""

    def __init__(self) -> None:
        self.waiting: deque[str] = deque(maxlen=MAX_MESSAGES)
        self.started_a_turn_at = 0.0
        """No hook marks a turn that begins with a queued message."""

    def follow(self, row: Row) -> None:
        operation, content = row.get("operation"), as_text(row.get("content")).strip()
        if operation == "enqueue":
            self.waiting.append(content)
        elif content in self.waiting:
            self.waiting.remove(content)
        elif self.waiting and not content:  # A row that names no message means the oldest.
            self.waiting.popleft()
        if operation == "dequeue":
            self.started_a_turn_at = as_time(row.get("timestamp"))


def stop_in(payload: Payload) -> Stop:
    """Reads the main agent's Stop hook. An older Claude Code does not list its background tasks."""
    tasks = payload.get("background_tasks")
    running = {
        as_id(task.get("id")): as_text(task.get("command") or task.get("description")) for task in as_rows(tasks)
    }
    return Stop(as_text(payload.get("last_assistant_message")), running=None if tasks is None else running)
