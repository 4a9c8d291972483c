"""The log formats that we read, and how each is recognised."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from supervisor.core.events import Event, NewConversation
from supervisor.transcripts import (
    atif,
    chat,
    claude_code,
    codex,
    copilot,
    cursor,
    gemini,
    mini_swe_agent,
    opencode,
    openhands,
    pi,
    swe_agent,
)
from supervisor.transcripts.fields import Row

Reader = Callable[[Iterator[Row]], Iterator[Event]]


@dataclass(frozen=True)
class Format:
    name: str
    claims: Callable[[Row], bool]
    """Only this format has such a row."""
    events: Reader


def _whole_runs(name: str, claims: Callable[[Row], bool], run_events: Callable[[Row], Iterator[Event]]) -> Format:
    """A format in which one row is a whole run."""

    def events(rows: Iterator[Row]) -> Iterator[Event]:
        for number, row in enumerate(filter(claims, rows)):
            if number:
                yield NewConversation()
            yield from run_events(row)

    return Format(name, claims, events)


def _chat_events(rows: Iterator[Row]) -> Iterator[Event]:
    """Early versions of mini-swe-agent saved only the list of messages."""
    head = list(islice(rows, 10))
    read = mini_swe_agent.chat_events if any(map(mini_swe_agent.is_result, head)) else chat.events
    yield from read(chain(head, rows))


# The first to claim a row wins, so the plain chat comes last.
FORMATS = (
    Format("claude-stream", claude_code.is_stream, claude_code.events),
    Format("claude-code", claude_code.is_transcript, claude_code.events),
    Format("codex", codex.is_rollout, codex.events),
    Format("gemini-cli", gemini.is_chat, gemini.events),
    Format("codex-stream", codex.is_stream, codex.stream_events),
    Format("gemini-stream", gemini.is_stream, gemini.stream_events),
    _whole_runs("opencode", opencode.is_export, opencode.export_events),
    Format("opencode-stream", opencode.is_stream, opencode.stream_events),
    Format("pi", pi.is_session, pi.events),
    Format("copilot-cli", copilot.is_session, copilot.events),
    Format("cursor", cursor.is_transcript, cursor.events),
    _whole_runs("atif", atif.is_trajectory, atif.events),
    _whole_runs("mini-swe-agent", mini_swe_agent.is_trajectory, mini_swe_agent.events),
    _whole_runs("swe-agent", swe_agent.is_trajectory, swe_agent.events),
    Format("openhands", openhands.is_log, openhands.events),
    Format("chat", chat.is_chat, _chat_events),
)


def format_of(row: Row) -> Format | None:
    return next((each for each in FORMATS if each.claims(row)), None)
