"""Cursor's agent transcript. It records the calls, but neither their results nor any times."""

from collections.abc import Iterator

from supervisor.core.events import CallKind, Event
from supervisor.transcripts import chat
from supervisor.transcripts.builder import TurnBuilder
from supervisor.transcripts.fields import Row, as_row, content_text, element_text
from supervisor.transcripts.formats import Dialect, Format


def is_transcript(row: Row) -> bool:
    return row.get("role") in ("user", "assistant") and "content" in as_row(row.get("message"))


def events(rows: Iterator[Row]) -> Iterator[Event]:
    reply = TurnBuilder()
    for row in filter(is_transcript, rows):
        content = row["message"]["content"]
        # The user's own words stand among attached rules and files.
        if row["role"] == "user" and (query := element_text(content_text(content), "user_query")):
            content = query
        yield from chat.message_events(reply, {"role": row["role"], "content": content})
    yield from reply.close()


FORMATS = (Format("cursor", is_transcript, events),)
DIALECT = Dialect(
    tools={
        CallKind.EDIT: "strreplace editfile",
        CallKind.WAIT: "await",
        CallKind.PLAN: "createplan",
    },
)
