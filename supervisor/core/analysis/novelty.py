"""Decides whether a step did or showed anything new, and whether a file's content is new."""

from typing import NamedTuple

from supervisor.core.analysis.commands import FilePage
from supervisor.core.analysis.fingerprint import without_noise, without_numbers
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.events import CallKind, FileChange
from supervisor.core.recent import Recent

SHORT_ANSWER = 400
NO_RESULTS = 30
"""An answer this short is "No matches found" or the like."""
LAST_LINE = 100_000
ORIGINAL = 0
"""This stands for the content that a file had before the agent's first change to it."""
RESTORERS = (("git restore",), ("git checkout",))


class ContentChange(NamedTuple):
    """Says how a file's new content relates to those that it has had."""

    path: str
    """It is empty where a command does not show which file it wrote."""
    fresh: bool
    """The file has not had this content before."""
    returned: bool = False
    """The file went back to a content that it had left."""
    crlf: bool = False


class SeenAnswers:
    """Remembers the latest calls and what they answered."""

    def __init__(self) -> None:
        self._answers_by_call: Recent[int, tuple[str, ...]] = Recent(64)
        self._outputs: Recent[int, None] = Recent(1000)
        self._tried_since_change: Recent[int, None] = Recent(1000)
        self._lines_shown: Recent[str, int] = Recent(100)
        """It maps a file to a bit for each of its lines that a page has shown."""
        self._has_just_planned = False

    def note_change(self) -> None:
        """Forgets what was tried, since a check run after a change tells something even by printing the same."""
        self._tried_since_change.clear()
        self._lines_shown.clear()

    def add(self, step: StepAnalysis) -> StepAnalysis:
        """Remembers the step, and gives it with `is_new`, `same_answer` and `replans` filled in."""
        writes_plan = _writes_whole_plan(step)
        if writes_plan and self._has_just_planned:
            step = step._replace(replans=True)
        self._has_just_planned = writes_plan or (self._has_just_planned and step.does_nothing)
        page = step.use.page if step.succeeded and not step.polls else None
        try_key = _try_key(step)
        output_key = _output_key(step)
        answers = self._answers_by_call.get(step.key, ())
        same_answer = any(_is_same_answer(step, earlier) for earlier in answers)
        if step.does_nothing or (page and not self._shows_new_lines(page)):
            is_new = False
        elif not same_answer and output_key not in self._outputs:
            is_new = True
        elif _is_search_with_results(step):
            is_new = False  # Another search that finds the same lines has told nothing. One that finds none has.
        else:
            is_new = try_key not in self._tried_since_change
        if answers and not same_answer and not step.failure:
            self.note_change()  # The call answers differently now, so a page, a screen or the like has changed.
        if is_new and step.use.changes_state:
            self.note_change()
        self._answers_by_call[step.key] = (*answers[-2:], step.step.output)
        self._outputs[output_key] = None
        self._tried_since_change[try_key] = None
        if (is_new, same_answer) == (step.is_new, step.same_answer):
            return step
        return step._replace(is_new=is_new, same_answer=same_answer)

    def _shows_new_lines(self, page: FilePage) -> bool:
        """Remembers a page, and says whether it has a line that no earlier page had, wherever those were cut."""
        if not 0 <= page.first <= page.last <= LAST_LINE:
            return True
        before = self._lines_shown.get(page.path, 0)
        self._lines_shown[page.path] = before | ((2 << page.last) - (1 << page.first))
        return self._lines_shown[page.path] != before


def _writes_whole_plan(step: StepAnalysis) -> bool:
    """Says whether a step sets a list of to-dos. Some agents add each item by a call of its own, which is no repeat."""
    return step.activity is StepActivity.PLAN and not step.failure and "[{" in step.call.arguments


def _try_key(step: StepAnalysis) -> int:
    """Gives a number that is equal for two runs of the same checks, or else for two identical calls."""
    return hash(step.use.checks) if step.activity is StepActivity.RUN else step.key


def _output_key(step: StepAnalysis) -> int:
    output = step.step.output
    if step.call.kind is CallKind.READ or len(output) >= SHORT_ANSWER:
        return hash(output)
    return hash(without_noise(output))


def _is_search_with_results(step: StepAnalysis) -> bool:
    is_search = step.activity is StepActivity.LOOK and step.call.kind is not CallKind.READ
    return is_search and step.step.size > NO_RESULTS


def _is_same_answer(step: StepAnalysis, earlier: str) -> bool:
    output = step.step.output
    if output == earlier:
        return True
    if step.call.kind is CallKind.READ:
        return False  # A time or an id in a file is content, and no noise.
    if output.count("\n") != earlier.count("\n"):
        return False
    if step.posts:
        return without_numbers(output) == without_numbers(earlier)
    return without_noise(output) == without_noise(earlier)


class FileHistory:
    """Remembers the contents that each file has had: from the disk where that is watched, or else from the calls."""

    def __init__(self) -> None:
        self._contents: Recent[str, tuple[int, ...]] = Recent(500)
        self._edits: Recent[int, None] = Recent(500)

    def seen_on_disk(self, change: FileChange) -> ContentChange:
        fresh, returned = self._record(f"disk {change.path}", hash(change.digest), hash(change.previous_digest))
        return ContentChange(change.path, fresh, returned, change.crlf)

    def forget(self, paths: tuple[str, ...]) -> None:
        for path in paths:
            self._contents.pop(f"disk {path}", None)

    def implied_by(self, step: StepAnalysis, path: str) -> ContentChange:
        """Works out from the call alone how a step changed a file."""
        edit = hash((step.key, path))
        is_repeat = edit in self._edits
        self._edits[edit] = None
        fresh, returned = self._record(path, self._content_after(step, path), ORIGINAL)
        return ContentChange(path, fresh and not is_repeat, returned and bool(path))

    def _content_after(self, step: StepAnalysis, path: str) -> int:
        call = step.call
        if call.kind is CallKind.EDIT:
            # Edits are summed, so that undoing one leads back to the number before it.
            before = self._contents.get(path, (ORIGINAL,))[-1]
            return before + (hash(call.new_text) - hash(call.old_text) or 1)
        if step.use.programs in RESTORERS:
            return ORIGINAL
        return hash(call.new_text or call.command)

    def _record(self, key: str, content: int, original: int) -> tuple[bool, bool]:
        """Adds a content to a file's history, and says whether it is fresh and whether the file returned to it."""
        history = self._contents.get(key, (original,))
        if content == history[-1]:
            return False, False
        self._contents[key] = (*history[-31:], content)
        return content not in history, content in history
