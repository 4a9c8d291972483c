"""Claude Code's transcript, and the stream-json that it prints with `-p`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from supervisor.core.events import (
    MAIN,
    CallKind,
    Compaction,
    Event,
    MachinePrompt,
    Outcome,
    ServiceError,
    SubagentEnd,
    SubagentStart,
    Usage,
    UserMessage,
)
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent
from supervisor.transcripts.builder import TurnBuilder
from supervisor.transcripts.claude_usage import ClaudeUsageReader
from supervisor.transcripts.fields import (
    Row,
    as_arguments,
    as_blocks,
    as_id,
    as_row,
    as_text,
    as_time,
    content_text,
)
from supervisor.transcripts.formats import Dialect, Format, Unwrapped, Wrapper
from supervisor.transcripts.prompts import prompt_event

MOST_SUBAGENTS = 100
_REMEMBERED_IDS = 20_000
_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "permission-mode")
# "Exit code 127\n"
_CLAUDE_EXIT = pattern(r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|\Z)")
# "<task_id>b1</task_id>", "<exit_code>2</exit_code>": the fields before the output of Claude Code's background task
_TASK_FIELD = pattern(r"<(task_id|status|exit_code)>([\w-]{1,40})<")


def is_transcript(row: Row) -> bool:
    if "parentUuid" in row or row.get("type") in _BOOKKEEPING:
        return True
    return row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)


def is_stream(row: Row) -> bool:
    return "session_id" in row and "parentUuid" not in row and row.get("type") in ("system", "user", "assistant")


def events(rows: Iterator[Row]) -> Iterator[Event]:
    head = list(islice(rows, 100))
    reader = ClaudeCodeReader(subagent_log=all(row.get("isSidechain") for row in head if "message" in row))
    for row in chain(head, rows):
        yield from reader.read(row)
    yield from reader.finish()


class ClaudeCodeReader:
    """Feed it rows in order. A turn comes out once the next reply or prompt shows that it is complete."""

    def __init__(self, subagent_log: bool = False) -> None:
        """In a subagent's own log, that subagent is the main agent."""
        self._subagent_log = subagent_log
        self._replies = {MAIN: TurnBuilder()}
        self._message_ids: dict[str, str] = {}
        self._usage = ClaudeUsageReader()
        # A resumed session writes earlier rows again.
        self._seen: Recent[int, None] = Recent(_REMEMBERED_IDS)
        self._sidechains: Recent[str, str] = Recent(1000)

    def read(self, row: Row) -> list[Event]:
        kind = row.get("type")
        if kind == "progress":
            return self._progress(row)
        if kind == "result":
            return list(self._usage.end_of_run(row))
        if kind == "cost-state":
            return list(self._usage.total(row))
        if kind in ("assistant", "user", "attachment", "system") and self._is_new(as_text(row.get("uuid"))):
            return list(self._events(row))
        return []

    def finish(self) -> list[Event]:
        closing = [event for reply in reversed(self._replies.values()) for event in reply.close()]
        return [*closing, *self._usage.end_of_run({})]

    def _is_new(self, id: str) -> bool:
        if id and hash(id) in self._seen:
            return False
        self._seen[hash(id)] = None
        return True

    def _progress(self, row: Row) -> list[Event]:
        """Some versions copy a subagent's rows into the parent's log, inside rows of this type."""
        data = as_row(row.get("data"))
        inner = as_row(data.get("message"))
        if data.get("type") != "agent_progress" or inner.get("type") not in ("assistant", "user"):
            return []
        parent = row.get("parentToolUseID") or data.get("agentId") or "subagent"
        return self.read({**inner, "parent_tool_use_id": parent})

    def _events(self, row: Row) -> Iterator[Event]:
        actor, at = self._actor(row), as_time(row.get("timestamp"))
        if actor not in self._replies:
            yield from self._start_subagent(actor, at)
        reply, kind = self._replies[actor], row["type"]
        if kind == "assistant":
            yield from self._assistant(reply, row, at)
        elif kind == "user":
            yield from self._user(reply, row, at)
        elif row.get("subtype") == "compact_boundary":
            yield from _by(actor, [self._usage.compaction(row, at)])
            yield from reply.interject(Compaction(at=at))
        elif (attachment := as_row(row.get("attachment"))).get("type") == "queued_command":
            yield from _prompt(reply, content_text(attachment.get("prompt")), attachment, at)

    def _actor(self, row: Row) -> str:
        if parent := as_text(row.get("parent_tool_use_id")):
            return parent
        if not row.get("isSidechain"):
            self._subagent_log &= "message" not in row
            return MAIN
        if self._subagent_log:
            return MAIN
        # Early versions give a subagent no id: its first row stands for it.
        uuid = as_text(row.get("uuid"))
        actor = (
            as_text(row.get("agentId")) or self._sidechains.get(as_text(row.get("parentUuid"))) or uuid or "subagent"
        )
        self._sidechains[uuid] = actor
        return actor

    def _start_subagent(self, actor: str, at: float) -> Iterator[Event]:
        if len(self._replies) > MOST_SUBAGENTS:
            yield from self._end_subagent(next(filter(None, self._replies)), at)
        self._replies[actor] = TurnBuilder(actor)
        yield SubagentStart("subagent", at=at, actor=actor)

    def _end_subagent(self, actor: str, at: float) -> Iterator[Event]:
        if actor != MAIN and actor in self._replies:
            self._message_ids.pop(actor, None)
            yield from self._replies.pop(actor).close()
            yield SubagentEnd(at=at, actor=actor)

    def _assistant(self, reply: TurnBuilder, row: Row, at: float) -> Iterator[Event]:
        message = as_row(row.get("message"))
        if row.get("isApiErrorMessage"):
            if not reply.awaits_result:
                yield from reply.interject(ServiceError(content_text(message.get("content"))[:500], at=at))
            return
        id = as_text(message.get("id"))
        if id != self._message_ids.get(reply.actor) if id else not reply.awaits_result:
            yield from reply.close()
        self._message_ids[reply.actor] = id
        for block in as_blocks(message.get("content")):
            if block.get("type") == "text" and message.get("model") != "<synthetic>":
                yield from reply.say(as_text(block.get("text")), at)
            elif block.get("type") == "tool_use":
                yield from self._tool_use(reply, id, block, at)
        yield from _by(reply.actor, self._usage.reply(row, message, at))

    def _tool_use(self, reply: TurnBuilder, message_id: str, block: Row, at: float) -> Iterator[Event]:
        id = as_id(block.get("id"))
        # Some providers give every call the same id, and every message too. Only a copy has the same time as well.
        if at and id.startswith("toolu_") and not self._is_new(f"{reply.actor} {message_id} {id} {at}"):
            return
        if reply.has_answered(id):
            yield from reply.close()
        tool = as_text(block.get("name"))
        self._usage.note_call(id, tool)
        yield from reply.call(id, tool, as_arguments(block.get("input")), at)

    def _user(self, reply: TurnBuilder, row: Row, at: float) -> Iterator[Event]:
        blocks = as_blocks(as_row(row.get("message")).get("content"))
        for block in blocks:
            if block.get("type") == "tool_result":
                id = as_id(block.get("tool_use_id"))
                reply.answer(id, content_text(block.get("content")), outcome_of(row, block), at)
                yield from _by(reply.actor, self._usage.result(id, row, bool(block.get("is_error")), at))
                yield from self._end_subagent(id, at)
        if row.get("isCompactSummary"):
            yield from _by(reply.actor, [self._usage.summary(row, at)])
        for block in blocks:
            if block.get("type") == "text" and not row.get("isCompactSummary"):
                yield from _prompt(reply, as_text(block.get("text")), row, at)


def _by(actor: str, usages: Iterable[Usage]) -> Iterable[Usage]:
    return usages if actor == MAIN else (replace(usage, actor=actor) for usage in usages)


def outcome_of(row: Row, result: Row) -> Outcome:
    if not result.get("is_error"):
        return Outcome.OK
    return Outcome.REFUSED if row.get("toolDenialKind") else Outcome.ERROR


def is_by_a_person(row: Row) -> bool:
    """Whether a person wrote this prompt, at the keyboard or elsewhere. Early versions name no origin."""
    is_human = as_row(row.get("origin")).get("kind", "human") == "human"
    return is_human and row.get("promptSource") != "system" and not (row.get("isMeta") or row.get("isSynthetic"))


def _prompt(reply: TurnBuilder, text: str, row: Row, at: float) -> Iterator[Event]:
    event = prompt_event(text, at)
    if isinstance(event, UserMessage):
        if row.get("isMeta") or row.get("isSynthetic"):
            return
        if not is_by_a_person(row):
            event = MachinePrompt(event.text, at=at)
    if event:
        yield from reply.interject(event)


def _claude_exit(output: str) -> Unwrapped | None:
    match = _CLAUDE_EXIT.match(output)
    return Unwrapped(output[match.end() :], int(match[1]) != 0) if match else None


def _missing_tool(output: str) -> Unwrapped | None:
    """ToolSearch sets no error flag when the tool that it was asked to load does not exist."""
    return Unwrapped(output, True) if output.startswith("No matching deferred tools found") else None


def _claude_task(output: str) -> Unwrapped | None:
    if not output.startswith("<retrieval_status>"):
        return None
    header, _, body = output.partition("<output>")
    fields = dict(_TASK_FIELD.findall(header))
    failed = fields["exit_code"] != "0" if "exit_code" in fields else None
    running = fields.get("task_id", "") if fields.get("status") == "running" else ""
    return Unwrapped(body.removesuffix("</output>"), failed, running=running)


FORMATS = (
    Format("claude-stream", is_stream, events),
    Format("claude-code", is_transcript, events),
)
DIALECT = Dialect(
    tools={
        CallKind.SHELL: "bash powershell",
        CallKind.READ: "read notebookread",
        CallKind.SEARCH: "grep glob ls toolsearch websearch webfetch",
        CallKind.EDIT: "edit multiedit notebookedit",
        CallKind.WRITE: "write",
        CallKind.WAIT: "sleep monitor taskoutput bashoutput agentoutputtool",
        CallKind.SPAWN: "task agent",
        CallKind.PLAN: "todowrite todoread taskcreate taskupdate tasklist taskget enterplanmode exitplanmode",
    },
    todo_lists={"todowrite": "todos"},
    tags={"tool_use_error": True},
    wrappers=(
        Wrapper(_missing_tool, passed=True),
        Wrapper(_claude_task, shell_only=True, passed=True),
        Wrapper(_claude_exit, shell_only=True, passed=False),
    ),
    trailers=("Shell cwd was reset to ", r"\[This command modified \d", r"\[rerun: \w+\]$"),
    no_output=("(Bash completed with no output)", "Tool ran without output or errors"),
    sent_back=("Stop hook feedback", "SubagentStop hook feedback"),
    notifications=(
        "<task-notification>",
        "<teammate-message",
        "<agent-notification>",
        "<bash-notification>",
        "<scheduled-task",
        "<tick>",
        "<agent-message",
        "Another Claude session sent a message:",
        "Your claude.ai usage limit has reset. Continue",
        "Your claude.ai usage is available again before",
        "You can continue now. Continue the task you were working on",
    ),
    noise=(
        "<local-command-",
        "<bash-input>",
        "<bash-stdout>",
        "<bash-stderr>",
        "<user-prompt-submit-hook>",
        "Caveat: The messages below",
        "This session is being continued from a previous conversation",
        "Base directory for this skill",
        "Tool loaded.",
    ),
    refusals=(
        r"The user doesn't want to (?:proceed|take this action)",
        r"User rejected tool use",
        r"\[(?:Request|Tool call) (?:interrupted|did not complete)",
        r"Interrupted by user",
        r"Sibling tool call errored",
        r"Cancelled: parallel tool call",
    ),
    denials=(
        r"Claude requested permissions to ",
        r"\S{1,80} in '.{1,500}' needs approval",
        r"Permission (?:to use|for this) (?s:.{0,2000}?)(?:has been|was) (?:auto-)?denied",
        r"This (?:Bash )?command (?:requires approval|contains multiple operations)",
        r"(?:Hook )?PreToolUse:\S{1,200} (?:hook|denied)",
        r"\w{1,80} operation blocked by hook",
        r"Execution stopped by (?:PreToolUse )?hook",
    ),
)
