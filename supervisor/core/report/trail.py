"""What an actor has done lately, kept small enough to remember."""

from collections import deque
from dataclasses import dataclass

from supervisor.core.events import Call, CallKind
from supervisor.core.reading.failure import Failure
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.recent import Recent
from supervisor.core.text import same_file

KEPT_TEXT = 1500
NO_CALL = Call("", "", CallKind.EDIT)
"""Stands for whatever changed a file on disk."""


@dataclass(slots=True)
class Deed:
    turn: int
    activity: Activity
    call: Call
    failure: Failure | None
    written: tuple[str, ...]
    viewed: str
    runner: str
    """What it tried out, if anything."""
    is_new: bool
    output: str
    gain: str = ""

    @property
    def is_trial(self) -> bool:
        return bool(self.runner)


class Trail:
    def __init__(self) -> None:
        self.deeds: deque[Deed] = deque(maxlen=60)
        self.crlf_files: Recent[str, None] = Recent(50)
        self.last_gain = 0

    def add(self, turn: ReadTurn) -> None:
        if turn.gains:
            self.last_gain = turn.number
        for change in turn.changes:
            if change.crlf:
                self.crlf_files[change.path] = None
        if turn.changes and (unseen := _changed_unseen(turn)):
            self.deeds.append(Deed(turn.number, Activity.EDIT, NO_CALL, None, unseen, "", "", True, ""))
        for read in turn.steps[-20:]:
            if read.activity is Activity.LOOK and read.call.path and "\r\n" in read.step.output[:KEPT_TEXT]:
                self.crlf_files[read.call.path] = None
            self.deeds.append(_deed(turn, read))

    def since(self, turn: int) -> list[Deed]:
        return [deed for deed in self.deeds if deed.turn >= turn]


def _changed_unseen(turn: ReadTurn) -> tuple[str, ...]:
    """Files that changed though no call names them: by a script, or by an agent that edits without tools."""
    named = [path for read in turn.steps for path in _written(read)]
    changed = dict.fromkeys(change.path for change in turn.changes[:20] if change.path)
    return tuple(path for path in changed if not any(same_file(path, other) for other in named))


def _written(read: ReadStep) -> tuple[str, ...]:
    return (read.shell.written or (read.call.path,)) if read.activity is Activity.EDIT else ()


def _deed(turn: ReadTurn, read: ReadStep) -> Deed:
    call, shell = read.call, read.shell
    return Deed(
        turn=turn.number,
        activity=read.activity,
        call=_cut(call),
        failure=read.failure,
        written=_written(read),
        viewed=shell.page[0] if shell.page else call.path if call.kind is CallKind.READ else "",
        runner=shell.checks[-1].runner if shell.checks and not read.only_writes else "",
        is_new=read in turn.new_steps,
        output=read.step.output[:120],
        gain=read.gain,
    )


def _cut(call: Call) -> Call:
    if len(call.arguments) + len(call.command) + len(call.old_text) + len(call.new_text) <= KEPT_TEXT * 4:
        return call
    texts = (call.arguments, call.command, call.path, call.old_text, call.new_text)
    arguments, command, path, old_text, new_text = (text[:KEPT_TEXT] for text in texts)
    return Call("", call.tool, call.kind, arguments, command, path, old_text, new_text, call.lines)
