"""A call and its result as one step, the same whether it came from a hook or from a log."""

import re

from supervisor.core.events import Call, CallKind, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.transcripts.fields import as_text
from supervisor.transcripts.prompts import OUR_MARK
from supervisor.transcripts.wrapping import unwrap

HEAD_CHARACTERS = 8_000
TAIL_CHARACTERS = 12_000
CUT_MARK = "\n[...]\n"
_INTERRUPTED = "[Request interrupted by user"

# How a result begins when the call was stopped: "The user doesn't want to proceed with this tool use."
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
            r"Claude requested permissions to ",
            r"Permission (?:to use|for this) (?s:.{0,2000}?)(?:has been|was) (?:auto-)?denied",
            r"This (?:Bash )?command (?:requires approval|contains multiple operations)",
            r"(?:Hook )?PreToolUse:\S{1,200} (?:hook|denied)",
            r"\w{1,80} operation blocked by hook",
            r"Execution stopped by (?:PreToolUse )?hook",
            # Codex
            r"(?:Command|Tool call) blocked by PreToolUse hook",
            r"(?:exec command |patch )?rejected by user",
            r"(?:Wall time: .{0,40}\n)?aborted(?: by user|\Z)",
            # Gemini CLI
            r"Tool execution (?:blocked|denied|cancelled)",
            r"Agent execution stopped",
            r"\[Operation Cancelled\]",
            r"(?:Command was cancelled by user|User cancelled)",
            # opencode
            r"(?:Error: )?The user (?:rejected permission|has specified a rule|dismissed)",
            r"Tool execution aborted",
        )
    )
)


def make_step(call: Call, output: str, outcome: Outcome, seconds: float = 0.0) -> Step:
    """Give UNKNOWN where the harness has no error flag: an exit status in its wrapping then decides."""
    from_shell = call.kind in (CallKind.SHELL, CallKind.WAIT)
    text, failed, reported_seconds = unwrap(as_text(output), from_shell, passed=outcome is Outcome.OK)
    if (failed or outcome is not Outcome.OK) and _was_stopped(output, text):
        outcome = Outcome.REFUSED
    elif failed and outcome in (Outcome.OK, Outcome.UNKNOWN):
        outcome = Outcome.ERROR
    elif failed is False and outcome is Outcome.UNKNOWN:
        outcome = Outcome.OK
    return Step(call, bounded(text), outcome, seconds or reported_seconds)


def _was_stopped(output: str, text: str) -> bool:
    """After an exit code the words are the command's own, and it must not pass itself off as refused."""
    if output.startswith("Exit code "):
        return _INTERRUPTED in text[:100] or _INTERRUPTED in text[-100:]
    return _REFUSAL.match(text) is not None


def bounded(text: str) -> str:
    """The head and the tail of a long text, cut between lines where it has any."""
    if len(text) <= HEAD_CHARACTERS + len(CUT_MARK) + TAIL_CHARACTERS:
        return text
    head, tail = text[:HEAD_CHARACTERS], text[-TAIL_CHARACTERS:]
    return (head.rpartition("\n")[0] or head) + CUT_MARK + (tail.partition("\n")[2] or tail)
