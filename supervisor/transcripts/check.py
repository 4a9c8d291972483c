"""Is this transcript at an impasse now? Every function gives the JSON that `supervise check` prints."""

import io
from contextlib import AbstractContextManager
from pathlib import Path

from supervisor.core.engine import Engine
from supervisor.core.limits import Limits
from supervisor.core.patterns import pattern
from supervisor.core.rules.impasse import score_text
from supervisor.core.status import ImpasseScore
from supervisor.core.tasks.harness import check_harness_state
from supervisor.core.verdicts import Fault
from supervisor.transcripts.errors import BrokenJsonError, DamageError, FormatError, TranscriptError, UnknownCallsError
from supervisor.transcripts.open import HARNESS_STATE, PLAIN_TEXT, Transcript, open_transcript, stream_transcript
from supervisor.transcripts.secrets import masked

Answer = dict[str, object]

STATE_FILE = "state.json"
# The key in `{"taskHistory": [` or `{'taskHistory': [`, but not as a transcript's string quotes it: `\"taskHistory\":`
HISTORY_KEY = pattern(r"""[{,]\s*+["']?taskHistory["']?\s*+:""")


def check_file(path: Path, limits: Limits) -> Answer:
    return _check(open_transcript(path), str(path), limits, must_be_state=path.name.endswith(STATE_FILE))


def check_text(text: str, limits: Limits) -> Answer:
    return _check(stream_transcript(io.BytesIO(text.encode(errors="replace"))), "the content", limits)


def check_stream(stream: io.BufferedIOBase, limits: Limits) -> Answer:
    return _check(stream_transcript(stream), "standard input", limits)


def error_answer(message: str) -> Answer:
    return {"status": "ERROR", "error": message}


def _check(
    opening: AbstractContextManager[Transcript], source: str, limits: Limits, *, must_be_state: bool = False
) -> Answer:
    try:
        with opening as transcript:
            if transcript.format == HARNESS_STATE:
                return _check_state(transcript, source, limits)
            if transcript.format == PLAIN_TEXT and (must_be_state or _is_meant_as_state(transcript.text)):
                return _unreadable_state(f"Could not read {source}: it is empty, or is not JSON")
            return _judged(transcript, source, limits)
    except (DamageError, FormatError, UnknownCallsError) as error:
        is_state = must_be_state or (isinstance(error, BrokenJsonError) and _is_meant_as_state(error.text))
        return (_unreadable_state if is_state else _unknown)(f"Could not read {source}: {error}")
    except TranscriptError as error:
        return error_answer(f"Could not read {source}: {error}")


def _is_meant_as_state(text: str) -> bool:
    return text.lstrip().startswith("{") and HISTORY_KEY.search(text) is not None


def _unreadable_state(reason: str) -> Answer:
    """A loop that runs until the check fails would otherwise run for ever."""
    return _unknown(reason) | {"error": reason}


def _unknown(reason: str) -> Answer:
    return {"status": "UNKNOWN", "confidence": 0, "score": 0, "recommendation": "CONTINUE", "reasons": [reason]}


def _check_state(transcript: Transcript, source: str, limits: Limits) -> Answer:
    try:
        return _answer(check_harness_state(transcript.state, limits), transcript)
    except ValueError as error:
        return error_answer(f"Could not read {source}: {error}")


def _judged(transcript: Transcript, source: str, limits: Limits) -> Answer:
    if transcript.format == PLAIN_TEXT:
        return _answer(score_text(transcript.text, limits), transcript)
    judge = Engine(limits, makes_holds=False, keeps_receipts=False, explains_turns=False)
    for event in transcript.events:
        for verdict in judge.feed(event):
            if isinstance(verdict, Fault) and verdict.may_miss_holds:
                cause = verdict.traceback.strip().rpartition("\n")[2]
                return error_answer(f"Could not judge {source}, because the {verdict.rule} rule failed: {cause}")
    return _answer(judge.impasse(), transcript)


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
        "reasons": [masked(reason, transcript.folder) for reason in score.reasons] or unknown,
        **source,
    }
