"""A call and its result as one step, the same whether it came from a hook or from a log."""

import re
from functools import cache
from pathlib import Path

from supervisor.core.events import CUT_MARK, Call, CallKind, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.transcripts.fields import as_text, without_element
from supervisor.transcripts.formats import Peel, Unwrapped, any_of, dialects, phrases, table
from supervisor.transcripts.prompts import OUR_MARK

HEAD_CHARACTERS = 8_000
TAIL_CHARACTERS = 12_000
_INTERRUPTED = "[Request interrupted by user"

# Claude Code: "Command running in background with ID: b1. Output is being written to: /tmp/tasks/b1.output"
_IN_BACKGROUND = pattern(r"Command .{0,80}background.{0,40}?ID: (\w{1,40})(?:.{0,80}?written to: (\S{1,500}\.output))?")
# Claude Code: "<persisted-output>\nOutput too large (56KB). Full output saved to: /x/tool-results/b1.txt\n\nPreview…"
_SAVED_OUTPUT = pattern(r"<persisted-output>\n.{0,80}saved to: (.{1,500})\n+(?:Preview.{0,40}\n)?")
# Where a harness cut an output, often in mid-line: "… [90 characters truncated] …", "abc…90 tokens truncated…xyz"
_TRUNCATION = pattern(
    r"\s{0,4}(?:\.\.\. \[|…)\d{1,12} (?:characters|chars|lines|tokens) truncated(?:\] \.\.\.|…)\s{0,4}"
)
# The argument by which a call names the process that it polls: '"session_id":4411'
_POLLED_PROCESS = pattern(r'"(?:session_id|cell_id|task_id|bash_id|shell_id)":"?([\w-]{1,40})')

# "Exit Code: 3", "Process exited with code 3", "[The command completed with exit code 3.]"
_EXIT_STATUS = pattern(r"exit(?:ed with)? code:? (-?\d{1,10})", re.IGNORECASE)
# "Command: ls\nDirectory: (root)\nOutput: "
_GEMINI_HEADER = pattern(r"(?:Command: (?s:.{0,20000}?)\nDirectory: .{0,4096}\n)?(?:Output|Stdout): ")
_MOST_TRAILERS = 8


def make_step(call: Call, output: str, outcome: Outcome, seconds: float = 0.0) -> Step:
    """Give UNKNOWN where the harness has no error flag: an exit status in its wrapping then decides."""
    from_shell = call.kind in (CallKind.SHELL, CallKind.WAIT)
    text, failed, reported_seconds, process = _unwrap(as_text(output), from_shell, passed=outcome is Outcome.OK)
    denied = False
    if (failed or outcome is not Outcome.OK) and _was_stopped(output, text):
        outcome = Outcome.REFUSED
        denied = any_of("denials").match(text) is not None and OUR_MARK not in text[:1000]
    elif failed and outcome in (Outcome.OK, Outcome.UNKNOWN):
        outcome = Outcome.ERROR
    elif failed is False and outcome is Outcome.UNKNOWN:
        outcome = Outcome.OK
    saved_to = ""
    if started := _IN_BACKGROUND.match(text):
        process, saved_to = started[1], started[2] or ""
    elif saved := _SAVED_OUTPUT.match(text):
        saved_to = saved[1]
        text = _saved_output(saved_to, preview=text[saved.end() :])
    running = bool(process)
    if call.kind is CallKind.WAIT and (polled := _POLLED_PROCESS.search(call.arguments)):
        process = polled[1]
    text = bounded(_with_cuts_marked(text))
    return Step(call, text, outcome, seconds or reported_seconds, False, denied, running, process, saved_to)


def _was_stopped(output: str, text: str) -> bool:
    """After an exit code the words are the command's own, and it must not pass itself off as refused."""
    if output.startswith("Exit code "):
        return _INTERRUPTED in text[:100] or _INTERRUPTED in text[-100:]
    return bool(text.startswith(OUR_MARK) or any_of("refusals").match(text) or any_of("denials").match(text))


def _saved_output(saved_to: str, preview: str) -> str:
    """The preview shows only the start of a long output, and a runner's verdict is at its end."""
    start = preview.removesuffix("</persisted-output>").removesuffix("\n...\n").rpartition("\n")[0]
    path = Path(saved_to)
    try:
        # A command could print such a notice itself, so only the harness's own folder is read.
        if path.parent.name != "tool-results" or path.is_symlink() or not path.is_file():
            return start + CUT_MARK
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - TAIL_CHARACTERS, 0))
            end = file.read(TAIL_CHARACTERS).decode(errors="replace")
    except (OSError, ValueError):
        return start + CUT_MARK
    return start + CUT_MARK + end.partition("\n")[2].rstrip()


def _with_cuts_marked(text: str) -> str:
    """Drops the part-lines on either side of a cut, which differ from run to run."""
    if " truncated" not in text or not (cut := _TRUNCATION.search(text)):
        return text
    return text[: cut.start()].rpartition("\n")[0] + CUT_MARK + text[cut.end() :].partition("\n")[2]


def bounded(text: str) -> str:
    """The head and the tail of a long text, cut between lines where it has any."""
    if len(text) <= HEAD_CHARACTERS + len(CUT_MARK) + TAIL_CHARACTERS:
        return text
    head, tail = text[:HEAD_CHARACTERS], text[-TAIL_CHARACTERS:]
    return (head.rpartition("\n")[0] or head) + CUT_MARK + (tail.partition("\n")[2] or tail)


def _unwrap(output: str, from_shell: bool, passed: bool) -> Unwrapped:
    """A file that was read, or a command that passed, may print anything: fewer things count as wrapping there."""
    result = Unwrapped(without_element(output.replace("\r\n", "\n"), "system-reminder").strip("\n"))
    for peel in _layers(from_shell, passed):
        if inner := peel(result.output):
            failed = result.failed if inner.failed is None else inner.failed
            result = Unwrapped(inner.output, failed, result.seconds or inner.seconds, inner.running or result.running)
    text = result.output.strip("\n").rstrip()
    return Unwrapped("" if text in phrases("no_output") else text, result.failed, result.seconds, result.running)


@cache
def _layers(from_shell: bool, passed: bool) -> list[Peel]:
    """What may be wrapped round such an output, from the outside in."""
    wrappers = [wrapper for dialect in dialects() for wrapper in dialect.wrappers]
    layers = [_tags, *(wrapper.peel for wrapper in wrappers if wrapper.applies(from_shell, passed))]
    if from_shell:
        layers.append(_trailers_after_success if passed else _trailers)
    return layers


def _tags(output: str) -> Unwrapped | None:
    for tag, failed in table("tags").items():
        if output.startswith(f"<{tag}>"):
            inner = without_element(output, "hook_context").removeprefix(f"<{tag}>").rstrip()
            return Unwrapped(inner.removesuffix(f"</{tag}>").strip("\n"), failed)
    return None


def _trailers(output: str) -> Unwrapped | None:
    lines = output.rsplit("\n", _MOST_TRAILERS)
    trailers = []
    while lines and any_of("trailers").match(lines[-1]) and "\n" not in lines[-1]:
        trailers.append(lines.pop())
    if not trailers:
        return None
    body, failed = "\n".join(lines), exit_failed("\n".join(trailers))
    if trailers[0].startswith("Process Group") and (header := _GEMINI_HEADER.match(body)):
        # Gemini CLI leaves the exit status out when it is 0.
        return Unwrapped(body[header.end() :], bool(failed))
    return Unwrapped(body, failed)


def _trailers_after_success(output: str) -> Unwrapped | None:
    """Only Gemini CLI calls a failed command a success."""
    inner = _trailers(output)
    return None if inner and inner.failed and "\nProcess Group PGID: " not in output[-200:] else inner


def exit_failed(wrapping: str) -> bool | None:
    match = _EXIT_STATUS.search(wrapping)
    return int(match[1]) != 0 if match else None
