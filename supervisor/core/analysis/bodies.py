"""Replaces what a step only read from a file with a short stand-in, which the rules judge as they would the text.

A live session does this before the core or any output sees the step. So the text is stored nowhere, and a replay or
a resume has exactly what the session had.
"""

from collections.abc import Callable
from dataclasses import replace

from supervisor.core.analysis.commands import CommandUse
from supervisor.core.analysis.fingerprint import without_noise
from supervisor.core.analysis.step import StepActivity, StepAnalysis, activity_of
from supervisor.core.events import Call, CallKind, Outcome, Step

STAND_IN = "[what was read is not kept: {}]"
# The programs that print what files hold.
READERS = frozenset(
    {
        *("cat", "zcat", "tac", "bat", "nl", "sed", "head", "tail", "less", "awk", "sort", "uniq", "cut", "tr", "jq"),
        *("yq", "od", "xxd", "strings", "column", "get-content", "select-string", "grep", "egrep", "zgrep", "rg", "ag"),
        *("diff", "git show", "git diff", "git grep", "git blame", "git cat-file"),
    }
)


def may_show_files(call: Call, use: CommandUse) -> bool:
    """Says whether a call reads files and runs nothing else whose output the rules would need."""
    activity = activity_of(call, use)
    if call.kind is not CallKind.SHELL:
        return activity is StepActivity.LOOK
    return activity in (StepActivity.LOOK, StepActivity.EDIT) and not READERS.isdisjoint(use.programs)


def without_body(analysis: StepAnalysis, digest: Callable[[str], str]) -> Step:
    """Takes the text out of a step that may show files. A log stays, since the rules read the errors in it."""
    step = analysis.step
    if not step.output or step.left_out or step.denied or step.outcome is Outcome.REFUSED or analysis.polls:
        return step
    if not analysis.failure:
        return replace(step, output=_stand_in(step, digest), left_out=len(step.output))
    if step.call.kind is CallKind.SHELL and analysis.activity is StepActivity.LOOK:
        # `cat a b` prints all of one file, and complains of the other.
        return replace(step, output="\n".join(analysis.failure.lines), left_out=len(step.output))
    return step


def _stand_in(step: Step, digest: Callable[[str], str]) -> str:
    """Two stand-ins are equal when the rules take the two texts for the same answer. CRLF line ends show too."""
    essence = step.output if step.call.kind is CallKind.READ else without_noise(step.output)
    line_end = "\r\n" if "\r\n" in step.output else ""
    return STAND_IN.format(digest(essence)) + line_end
