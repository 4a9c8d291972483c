"""Keeps what an actor has done since its last progress, or since the user's last message if that is later."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from supervisor.core.analysis.labels import label_of
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.analysis.switches import Exemption
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import CallKind, FileChange
from supervisor.core.recent import Recent
from supervisor.core.text import same_file
from supervisor.core.verdicts import TurnKind

MOST_ACTIONS = 60


class RecordedStep(NamedTuple):
    step: StepAnalysis
    written: tuple[str, ...]
    """These are the files that it changed, with those that the disk shows and no call names."""
    unsure: tuple[str, ...] = ()
    """These of them only changed while it ran, and so may be someone else's work."""

    @property
    def own_files(self) -> list[str]:
        """Lists the files that it is known to have changed."""
        return [path for path in self.written if path not in self.unsure]

    @property
    def is_edit(self) -> bool:
        """Says whether its changes are edits, as against files that it deleted or moved."""
        return self.step.call.kind is not CallKind.SHELL or {"rm", "mv", "git rm"}.isdisjoint(self.step.use.programs)


class ReportHistory:
    """Keeps what a report is made from."""

    def __init__(self) -> None:
        self.actions: deque[RecordedStep] = deque(maxlen=MOST_ACTIONS)
        self.crlf_files: Recent[str, None] = Recent(50)

    def restart(self) -> None:
        self.actions.clear()

    def add(self, turn: TurnAnalysis, on_disk: Sequence[FileChange]) -> None:
        steps = turn.steps[-MOST_ACTIONS:]
        if turn.kind is TurnKind.PROGRESS:
            self.restart()
            # What still fails is where the next attempts start from.
            self.actions.extend(RecordedStep(step, ()) for step in steps if step.failure)
            return
        self.crlf_files.update((change.path, None) for change in turn.changes if change.crlf)
        named = [path for step in steps for path in step.use.written if path]
        unnamed = [each.path for each in turn.changes[:20] if not any(same_file(each.path, path) for path in named)]
        unsure = tuple(each.path for each in on_disk if each.is_unsure and each.path in unnamed)
        for step in steps:
            if step.activity is StepActivity.LOOK:
                self.actions.append(RecordedStep(step, ()))
            else:
                self.actions.append(RecordedStep(step, tuple(dict.fromkeys((*step.use.written, *unnamed))), unsure))
                unnamed = []


def evidence_of(turn: TurnAnalysis, exemptions: Sequence[Exemption]) -> tuple[str, ...]:
    """Says why a turn was judged as it was, for the feed."""
    evidence = []
    for tracked in turn.failures[:3]:
        failure = tracked.failure
        evidence.append(f"{label_of(tracked.source.call)}: {(*failure.lines, failure.name)[0]} ({failure.sign})")
    if turn.weakened:
        evidence.append(f"Not progress: {turn.weakened}")
    if exemptions:
        evidence.append(f"Not counted as a loop: {', '.join(exemptions)}")
    return tuple(evidence)
