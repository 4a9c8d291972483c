"""Is this transcript at an impasse now? Every function gives the JSON that `supervise check` prints."""

import io
from contextlib import AbstractContextManager
from pathlib import Path

from supervisor.core.engine import Engine
from supervisor.core.limits import Limits
from supervisor.core.rules.impasse import score_text
from supervisor.core.status import ImpasseScore
from supervisor.core.tasks.harness import check_harness_state
from supervisor.transcripts.errors import DamageError, FormatError, TranscriptError, UnknownCallsError
from supervisor.transcripts.open import HARNESS_STATE, PLAIN_TEXT, Transcript, open_transcript, stream_transcript

Answer = dict[str, object]


def check_file(path: Path, limits: Limits) -> Answer:
    return _check(open_transcript(path), str(path), limits)


def check_text(text: str, limits: Limits) -> Answer:
    return _check(stream_transcript(io.BytesIO(text.encode(errors="replace"))), "the content", limits)


def check_stream(stream: io.BufferedIOBase, limits: Limits) -> Answer:
    return _check(stream_transcript(stream), "standard input", limits)


def error_answer(message: str) -> Answer:
    return {"status": "ERROR", "error": message}


def _check(opening: AbstractContextManager[Transcript], source: str, limits: Limits) -> Answer:
    try:
        with opening as transcript:
            if transcript.format == HARNESS_STATE:
                return _check_state(transcript, source, limits)
            return _answer(_score(transcript, limits), transcript)
    except (DamageError, FormatError, UnknownCallsError) as error:
        return _unknown(f"Could not read {source}: {error}")
    except TranscriptError as error:
        return error_answer(f"Could not read {source}: {error}")


def _unknown(reason: str) -> Answer:
    return {"status": "UNKNOWN", "confidence": 0, "score": 0, "recommendation": "CONTINUE", "reasons": [reason]}


def _check_state(transcript: Transcript, source: str, limits: Limits) -> Answer:
    try:
        return _answer(check_harness_state(transcript.state, limits), transcript)
    except ValueError as error:
        return error_answer(f"Could not read {source}: {error}")


def _score(transcript: Transcript, limits: Limits) -> ImpasseScore:
    if transcript.format == PLAIN_TEXT:
        return score_text(transcript.text, limits)
    judge = Engine(limits, makes_holds=False)
    for event in transcript.events:
        judge.feed(event)
    return judge.impasse()


def _answer(score: ImpasseScore, transcript: Transcript) -> Answer:
    source = {"format": transcript.format, "skipped_lines": transcript.skipped}
    if score.status == "CLEAR" and transcript.lacks_results:
        return _unknown("The log has no results of its calls, so a failure would not show") | source
    unknown = ["Too little to judge"] if score.status == "UNKNOWN" else []
    return {
        "status": score.status,
        "confidence": score.confidence,
        "score": score.score,
        "recommendation": score.recommendation,
        "reasons": list(score.reasons) or unknown,
        **source,
    }
