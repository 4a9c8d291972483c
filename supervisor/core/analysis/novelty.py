"""Whether a step did or showed anything new, and whether a file's content is new."""

from typing import NamedTuple

from supervisor.core.analysis.fingerprint import without_noise, without_numbers
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.events import CallKind, FileChange
from supervisor.core.recent import Recent

SHORT_ANSWER = 400
NO_RESULTS = 30
"""An answer this short is "No matches found" or the like."""
ORIGINAL = 0


class ContentChange(NamedTuple):
    path: str
    """Empty where a command does not show which file it wrote."""
    fresh: bool
    """The file has not had this content before."""
    returned: bool = False
    """It went back to a content that it had left."""
    crlf: bool = False


class SeenAnswers:
    """Remembers the latest calls and what they answered."""

    def __init__(self) -> None:
        self._by_call: Recent[int, tuple[str, ...]] = Recent(64)
        self._outputs: Recent[int, None] = Recent(1000)
        self._tried: Recent[int, None] = Recent(1000)
        """The calls and checks since the last change."""

    def note_change(self) -> None:
        """A check that is run again after a change tells something, even by printing the same."""
        self._tried.clear()

    def add(self, step: StepAnalysis) -> StepAnalysis:
        """Remembers the step, and gives it with `is_new` and `same_answer` filled in."""
        attempt, output = _attempt(step), _output_key(step)
        answers = self._by_call.get(step.key, ())
        same_answer = any(_is_same(step, earlier) for earlier in answers)
        is_new_output = not same_answer and output not in self._outputs
        # Another search that finds the same lines has told nothing. One that finds none has.
        is_search = step.activity is StepActivity.LOOK and step.call.kind is not CallKind.READ
        is_new_try = attempt not in self._tried and not (is_search and step.step.size > NO_RESULTS)
        is_new = (is_new_output or is_new_try) and not step.does_nothing
        # A call that answers differently than before shows that something has changed, such as a page or a screen.
        has_moved = bool(answers) and not (same_answer or step.failure)
        if has_moved or (is_new and step.use.changes_state):
            self.note_change()
        self._by_call[step.key] = (*answers[-2:], step.step.output)
        self._outputs[output] = None
        self._tried[attempt] = None
        return step._replace(is_new=is_new, same_answer=same_answer)


def _attempt(step: StepAnalysis) -> int:
    return hash(step.use.checks) if step.activity is StepActivity.RUN else step.key


def _output_key(step: StepAnalysis) -> int:
    output = step.step.output
    return hash(without_noise(output) if step.call.kind is not CallKind.READ and len(output) < SHORT_ANSWER else output)


def _is_same(step: StepAnalysis, earlier: str) -> bool:
    output = step.step.output
    if output == earlier:
        return True
    if step.call.kind is CallKind.READ or output.count("\n") != earlier.count("\n"):
        return False
    essence = without_numbers if step.posts else without_noise
    return essence(output) == essence(earlier)


class FileHistory:
    """The contents that each file has had: from the disk where it is watched, and from the calls where it is not."""

    def __init__(self) -> None:
        self._contents: Recent[str, tuple[int, ...]] = Recent(500)
        self._edits: Recent[int, None] = Recent(500)

    def seen_on_disk(self, change: FileChange) -> ContentChange:
        moved = self._move(f"disk {change.path}", hash(change.digest), hash(change.previous_digest))
        return ContentChange(change.path, *moved, crlf=change.crlf)

    def forget(self, paths: tuple[str, ...]) -> None:
        for path in paths:
            self._contents.pop(f"disk {path}", None)

    def implied_by(self, step: StepAnalysis, path: str) -> ContentChange:
        call, is_repeat = step.call, hash((step.key, path)) in self._edits
        self._edits[hash((step.key, path))] = None
        if call.kind is CallKind.EDIT:
            # A sum, so that undoing an edit leads back to the number before it.
            content = self._contents.get(path, (ORIGINAL,))[-1] + (hash(call.new_text) - hash(call.old_text) or 1)
        elif set(step.use.programs) & {"git restore", "git checkout"} and len(step.use.programs) == 1:
            content = ORIGINAL
        else:
            content = hash(call.new_text or call.command)
        fresh, returned = self._move(path, content, ORIGINAL)
        return ContentChange(path, fresh and not is_repeat, returned and bool(path))

    def _move(self, key: str, content: int, original: int) -> tuple[bool, bool]:
        history = self._contents.get(key, (original,))
        if content != history[-1]:
            self._contents[key] = (*history[-31:], content)
        return content not in history, content in history[:-1] and content != history[-1]
