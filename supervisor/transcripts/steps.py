"""A call and its result as one step, the same whether it came from a hook or from a log."""

import re
from pathlib import Path

from supervisor.core.events import CUT_MARK, Call, CallKind, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.transcripts.fields import as_text
from supervisor.transcripts.prompts import OUR_MARK
from supervisor.transcripts.wrapping import unwrap

HEAD_CHARACTERS = 8_000
TAIL_CHARACTERS = 12_000
_INTERRUPTED = "[Request interrupted by user"

# How a result begins when the user stopped the call: "The user doesn't want to proceed with this tool use."
_REFUSAL = pattern(
    "|".join(
        (
            re.escape(OUR_MARK),
            # Claude Code
            r"The user doesn't want to (?:proceed|take this action)",
            r"User rejected tool use",
            r"\[(?:Request|Tool call) (?:interrupted|did not complete)",
            r"Interrupted by user",
            r"Sibling tool call errored",
            r"Cancelled: parallel tool call",
            # Codex
            r"(?:exec command |patch )?rejected by user",
            r"(?:Wall time: .{0,40}\n)?aborted(?: by user|\Z)",
            # Gemini CLI
            r"Tool execution cancelled",
            r"Agent execution stopped",
            r"\[Operation Cancelled\]",
            r"(?:Command was cancelled by user|User cancelled)",
            # opencode
            r"(?:Error: )?The user (?:rejected permission|dismissed)",
            r"Tool execution aborted",
        )
    )
)
# How it begins when a hook or a rule did: "PreToolUse:Bash hook error: the workspace is locked"
_DENIAL = pattern(
    "|".join(
        (
            # Claude Code
            r"Claude requested permissions to ",
            r"Permission (?:to use|for this) (?s:.{0,2000}?)(?:has been|was) (?:auto-)?denied",
            r"This (?:Bash )?command (?:requires approval|contains multiple operations)",
            r"(?:Hook )?PreToolUse:\S{1,200} (?:hook|denied)",
            r"\w{1,80} operation blocked by hook",
            r"Execution stopped by (?:PreToolUse )?hook",
            # Codex
            r"(?:Command|Tool call) blocked by PreToolUse hook",
            # Gemini CLI
            r"Tool execution (?:blocked|denied)",
            # opencode
            r"(?:Error: )?The user has specified a rule",
        )
    )
)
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


def make_step(call: Call, output: str, outcome: Outcome, seconds: float = 0.0) -> Step:
    """Give UNKNOWN where the harness has no error flag: an exit status in its wrapping then decides."""
    from_shell = call.kind in (CallKind.SHELL, CallKind.WAIT)
    text, failed, reported_seconds, process = unwrap(as_text(output), from_shell, passed=outcome is Outcome.OK)
    denied = False
    if (failed or outcome is not Outcome.OK) and _was_stopped(output, text):
        outcome = Outcome.REFUSED
        denied = _DENIAL.match(text) is not None and OUR_MARK not in text[:1000]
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
    return bool(_REFUSAL.match(text) or _DENIAL.match(text))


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
