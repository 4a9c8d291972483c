"""Makes the receipts of a journal or a transcript, and writes one as Markdown or as JSON."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from supervisor.core.engine import Engine
from supervisor.core.events import Event, NewConversation, Turn, Usage
from supervisor.core.library.needs import packages_named
from supervisor.core.limits import Limits
from supervisor.core.receipt.facts import Receipt
from supervisor.core.receipt.ledger import Ledger
from supervisor.core.spend import Spend
from supervisor.core.verdicts import Hold, Verdict
from supervisor.journal.format import Journal, Row
from supervisor.journal.postmortem import MarkdownPage
from supervisor.transcripts.audit import engine_for, holds_among, judge_events
from supervisor.transcripts.claude_usage import subagent_logs_of
from supervisor.transcripts.open import PLAIN_TEXT, Transcript, open_transcript
from supervisor.transcripts.prices import with_prices
from supervisor.transcripts.secrets import masker_for
from supervisor.view.events import from_json, to_json
from supervisor.view.receipt import receipt_line, receipt_sections


class Receipts(NamedTuple):
    task: Receipt
    """This covers the work since the user's last message."""
    session: Receipt


class JudgedTranscript(NamedTuple):
    receipts: Receipts
    holds: list[Hold] | None
    """An audit finds these too. They are None if subagents' logs were mixed in, since an audit judges those apart."""
    mask: Callable[[str], str]


def receipts_of(path: Path, settings: Limits) -> Receipts:
    """Gives the receipts of a journal or of any transcript, with secrets masked. It may raise a TranscriptError."""
    if path.is_file() and (journal := Journal(path)).is_journal:
        return receipts_of_journal(journal)
    return judge_transcript(path, settings).receipts


def judge_transcript(path: Path, settings: Limits) -> JudgedTranscript:
    """Reads a transcript and its subagents' logs once. It may raise a TranscriptError."""
    with ExitStack() as opened:
        transcript = opened.enter_context(open_transcript(path))
        logs = subagent_logs_of(path) if transcript.format == "claude-code" else []
        helpers = [_as_subagent(log.stem, opened.enter_context(open_transcript(log)).events) for log in logs]
        events = heapq.merge(transcript.events, *helpers, key=lambda event: event.at) if logs else transcript.events
        engine = engine_for(transcript, settings, keeps_receipts=True)
        holds = holds_among(follow_transcript(transcript, with_prices(events, settings.prices), engine))
    status = engine.status()
    receipts = [status.receipt, status.session_receipt]
    if transcript.format == PLAIN_TEXT or transcript.lacks_results:
        receipts = [Receipt(each.request, None, last_words=each.last_words, sees_calls=False) for each in receipts]
    mask = masker_for(transcript.folder).for_one_printing()
    receipts = [from_json(Receipt, to_json(receipt, mask)) for receipt in receipts]
    return JudgedTranscript(Receipts(*receipts), None if logs else holds, mask)


def follow_transcript(
    transcript: Transcript, events: Iterable[Event], engine: Engine
) -> Iterator[tuple[Event, list[Verdict]]]:
    """Gives each event with its verdicts, and has the receipt name files from the transcript's folder."""
    for judged in judge_events(events, engine):
        if engine.ledger:
            engine.ledger.folder = transcript.folder.rstrip("/")
        yield judged


def receipts_of_journal(journal: Journal, *later: Row, also: Callable[[Row], None] | None = None) -> Receipts:
    """Gives the receipts after the journal's rows and these. The verdicts are the recorded ones, so no rule is run.

    `also` is given each row, which spares a caller that needs them a second reading.
    """
    spend = Spend()
    ledger = Ledger(spend, packages_named)
    for row in chain(journal.rows(), later):
        if isinstance(row.event, Usage):
            spend.add(row.event)
        elif isinstance(row.event, NewConversation):
            spend.begin_conversation()
        ledger.follow(row.event, row.verdicts)
        if also:
            also(row)
    has_gaps = bool(journal.damage)
    return Receipts(
        *(replace(each, files_are_partial=each.files_are_partial or has_gaps) for each in ledger.receipts())
    )


def _as_subagent(name: str, events: Iterable[Event]) -> Iterator[Event]:
    return (replace(event, actor=name) for event in events if isinstance(event, Turn | Usage))


def receipt_markdown(title: str, receipt: Receipt) -> str:
    page = MarkdownPage(str)
    parts = [f"# {page.line(title)}", page.line(receipt_line(receipt))]
    parts += [f"## {section.heading}\n\n{page.section(section)}" for section in receipt_sections(receipt)]
    return "\n\n".join(parts) + "\n"


def receipt_json(receipt: Receipt) -> dict[str, Any]:
    """Gives what `report --json` prints. A list that cannot be known is null."""
    fields: dict[str, Any] = to_json(receipt)
    fields["flags"] = [{"step": flag.step, "rule": flag.rule, "summary": flag.summary} for flag in receipt.flags]
    if not fields.pop("sees_calls"):
        fields |= dict.fromkeys(("commits", "checks", "unread_checks", "changed_tests", "dependencies", "running"))
    return {**fields, "question": receipt.question, "line": receipt_line(receipt)}
