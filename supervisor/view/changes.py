"""Words the changes since a restore point, and a rewind, for the dialog, the page and the commands."""

from collections.abc import Sequence
from dataclasses import replace

from supervisor.core.text import counted, listed
from supervisor.view.snapshot import Changes, FileDiff, RestorePoint, RewindRequest, RewindResult

HEADINGS = {
    "restore": "Restore",
    "remove": "Remove",
    "move_back": "Move back",
    "unstage": "Unstage",
    "unsure": "Unsure",
    "leave": "Leave alone",
    "not_covered": "Not covered",
}
COMMITS_STAY = "Commits stay: a rewind changes files only."
HEAD_MOVED = "HEAD has moved since the restore point. Commits stay: a rewind changes files only."


def since_words(changes: Changes) -> str:
    """Describes the chosen restore point after the word "since": "the last progress (test_add passes now)"."""
    point = changes.since
    is_latest = all(each.cause != point.cause for each in changes.points if each.number > point.number)
    if is_latest and point.cause == "progress":
        return f"the last progress ({point.summary})"
    if is_latest and point.cause == "message":
        return "your last message"
    return "the session began" if point.cause == "start" else f"restore point {point.number} ({point_words(point)})"


def point_words(point: RestorePoint) -> str:
    """Says what made a restore point, for a list of them."""
    if point.cause == "start":
        return "the session began"
    if point.cause == "message":
        return f"you: {point.summary}" if point.summary else "your message"
    if point.cause == "progress":
        return f"progress: {point.summary}"
    return f"on the branch {point.summary}" if point.summary else "on no branch"


def count_words(changes: Changes) -> str:
    """Counts the changed files: "the agent changed 2 files, and 1 more is unsure"."""
    unsure = len({file.name for file in changes.files if file.is_unsure})
    certain = len({file.name for file in changes.files if not file.is_unsure})
    words = f"the agent changed {counted(certain, 'file') if certain else 'no file'}"
    if unsure and not certain:
        return f"{counted(unsure, 'file')} changed, perhaps not by the agent,"
    return f"{words}, and perhaps {unsure} more," if unsure else words


def as_picked(file: FileDiff) -> FileDiff:
    """Gives a file with an unsure change as it is listed once the user has picked it."""
    if not file.is_unsure:
        return file
    action = {"created": "remove", "renamed": "move_back"}.get(file.kind, "restore")
    return replace(file, action=action, reason="picked, though it may not be the agent's change")


def file_words(file: FileDiff) -> str:
    """Names a file after its heading, with anything more that the user needs to know."""
    name = f"{file.name} to {file.old_name}" if file.old_name else file.name
    return f"{name} ({file.reason})" if file.reason else name


def what_a_rewind_does(file: FileDiff) -> str:
    """Gives a sentence to show above a file's diff, unless a rewind plainly takes that diff back."""
    if file.is_unsure:
        return f"This may not be the agent's change: {file.reason}. A rewind takes it back only if you pick it."
    if not file.can_rewind:
        return f"A rewind leaves it alone: {file.reason}."
    if file.old_name:
        return f"A rewind moves this folder back to {file.old_name}, with all that it holds."
    if file.kind == "staged":
        return "A rewind takes back the agent's `git add`, and leaves the file as it is."
    return f"A rewind restores it {file.reason}." if file.reason else ""


def by_action(files: Sequence[FileDiff]) -> list[tuple[str, FileDiff]]:
    """Each file with the words for what happens to it, those that change first."""
    return [(heading, file) for action, heading in HEADINGS.items() for file in files if file.action == action]


def outcome_of(request: RewindRequest, result: RewindResult) -> str:
    """Says in one line how it went."""
    if result.problem:
        return result.problem
    done = len({file.name for file in result.files if file.can_rewind})
    left = [file.name for file in result.files if not file.can_rewind]
    sentences = [f"{'Undid the rewind of' if request.undo else 'Rewound'} {counted(done, 'file')}."]
    if left:
        sentences.append(f"Left alone: {listed(left)}.")
    if result.kept_in:
        sentences.append(f"What it replaced is kept in {result.kept_in}")
    return " ".join(sentences)
