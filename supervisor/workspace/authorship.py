"""Decides whose change it was.

A change belongs to an actor only if one of its calls could have made it: the call was running then, and it names the
file or can write to any. A call that names the file wins over one that does not. A file that keeps changing while no
such call runs changes by itself, and from then on only a call that names it is credited with it. A
watcher may also act during every call, so a turn that makes new content is not blamed for a file that went back to
old content, unless it names that file.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from supervisor.core.events import Call, CallKind, Outcome, Step
from supervisor.core.recent import Recent
from supervisor.core.shell.parse import TooInvolvedError, parse
from supervisor.workspace.tree import Change
from supervisor.workspace.walking import Version

NEVER = 2**63
SECOND_NS = 1_000_000_000
# Between the end of a command and the hook that reports it.
REPORT_DELAY_NS = SECOND_NS
# After an edit, a hook of the user's may format the file.
FORMATTING_NS = 10 * SECOND_NS
# A file that changed twice in this time, with no call to explain it, changes by itself.
SELF_CHANGING_NS = 120 * SECOND_NS
MAX_WORDS = 200
MAX_WRITERS = 500
EDITS = (CallKind.EDIT, CallKind.WRITE)
READ_ONLY_PROGRAMS = frozenset(
    {
        *("cat", "head", "tail", "nl", "wc", "ls", "stat", "file", "du", "df", "diff", "grep", "rg", "jq", "cut"),
        *("echo", "printf", "pwd", "cd", "which", "date", "ps", "sleep", "true", "false", "test", "[", ":"),
    }
)
READ_ONLY_GIT = frozenset({"status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse"})
# A redirection to a file: "> out.txt" and "2>>errors", but not "2>&1" or ">/dev/null".
REDIRECTION = re.compile(r">(?!&\d|>| ?/dev/null)")
# "src/app.py" in "sed -i s/a/b/ src/app.py" and in "open('src/app.py')"
PATH_WORD = re.compile(r"[\w./@+-]{1,300}")
# "*** Update File: src/app.py"
PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.{1,300})$", re.MULTILINE)


@dataclass
class Writer:
    """A call that can change files, and the time in which it could."""

    actor: str
    call_id: str
    root: str
    """Of the tree that the actor works in."""
    edited: frozenset[str]
    """The files that an editing tool is aimed at."""
    mentioned: frozenset[str]
    """The words of a command, taken as paths."""
    writes_any: bool
    start: int
    end: int = NEVER
    turn_end: int = NEVER
    announced: bool = True
    """We heard of it before it ran, so its start is known."""
    asked_permission: bool = False

    def claim(self, change: Change) -> int:
        """How well it explains the change: 3 or 2 if it names the file, 1 if it could have made it, else 0."""
        if not self.start <= change.at <= self.turn_end:
            return 0
        if change.path in self.edited and change.at <= self.end + FORMATTING_NS:
            return 3
        if change.at > self.end:
            return 0
        if change.path in self.mentioned or os.path.dirname(change.path) in self.mentioned:
            return 2
        return int(self.writes_any and change.root == self.root)


def writer_for(call: Call, actor: str, folder: str, root: str, start: int) -> Writer | None:
    """None for a call that cannot write. `folder` is where it runs."""
    edited: list[str] = []
    words: list[str] = []
    if call.kind in EDITS:
        edited = [call.path, *PATCHED_FILE.findall(call.new_text)]
    elif call.kind is CallKind.OTHER:
        words = PATH_WORD.findall(call.arguments)
    elif call.script and _can_write(call.script):
        edited, words = PATCHED_FILE.findall(call.command), PATH_WORD.findall(call.command)
    else:
        return None
    paths = {os.path.realpath(os.path.join(folder, path)) for path in edited if path and "\0" not in path}
    mentioned = {os.path.normpath(os.path.join(folder, word)) for word in words[:MAX_WORDS]} - {folder, root}
    writes_any = call.kind not in EDITS or not paths
    return Writer(actor, call.id, root, frozenset(paths), frozenset(mentioned), writes_any, start)


def _can_write(command: str) -> bool:
    if REDIRECTION.search(command):
        return True
    try:
        commands = parse(command)
    except TooInvolvedError:
        return True
    return not all(
        each.program in READ_ONLY_PROGRAMS or (each.program == "git" and READ_ONLY_GIT.intersection(each.arguments[:1]))
        for each in commands
    )


@dataclass
class FileRecord:
    unexplained_at: list[int] = field(default_factory=list)
    versions: list[Version | None] = field(default_factory=list)


class Credit(NamedTuple):
    change: Change
    is_doubtful: bool
    """The file went back to an earlier content, and no call named it."""


class Authorship:
    """Keeps changes until the turns that could have made them have ended, and then hands them out."""

    def __init__(self) -> None:
        self.undecided: list[Change] = []
        self._writers: list[Writer] = []
        self._credited: dict[str, list[Credit]] = defaultdict(list)
        self._files: Recent[str, FileRecord] = Recent(5_000)

    def begin(self, writer: Writer) -> None:
        """A call that is asked about again starts again."""
        earlier = self.running(writer.actor, writer.call_id)
        self._writers = [*(each for each in self._writers[-MAX_WRITERS:] if each is not earlier), writer]

    def running(self, actor: str, call_id: str) -> Writer | None:
        return next((each for each in self._open(actor) if each.call_id == call_id and each.end == NEVER), None)

    def end_call(self, call_id: str, at: int) -> bool:
        """Says whether that call could write."""
        ended = [writer for writer in self._writers if writer.call_id == call_id and writer.end == NEVER]
        for writer in ended:
            writer.end = at
        return bool(ended)

    def note_permission_prompt(self) -> None:
        for writer in self._writers:
            writer.asked_permission |= writer.end == NEVER

    def close_ended(self, at: int) -> None:
        """The calls that have ended get nothing later than this, though their turns may still be open."""
        for writer in self._writers:
            if writer.end != NEVER:
                writer.turn_end = min(writer.turn_end, at)

    def resume(self, at: int) -> None:
        """The calls that waited for a hold to end start now."""
        for writer in self._writers:
            if writer.start == writer.end == NEVER:
                writer.start = at

    @property
    def has_writers(self) -> bool:
        return bool(self._writers)

    def actors(self) -> set[str]:
        return {writer.actor for writer in self._writers if writer.turn_end == NEVER}

    def end_turn(self, actor: str, steps: Iterable[Step] | None, at: int) -> list[Writer]:
        """With no `steps` the turn was cut short. Gives the calls of the turn that could write."""
        by_id = {step.call.id: step for step in steps or ()}
        writers = [each for each in self._open(actor) if steps is None or each.call_id in by_id or each.end != NEVER]
        for writer in writers:
            step = by_id.get(writer.call_id)
            was_refused = step.outcome is Outcome.REFUSED if step else writer.asked_permission and writer.end == NEVER
            writer.end, writer.turn_end = min(writer.end, at), at
            if step and step.seconds and writer.announced:  # Before that, it waited for permission or for its turn.
                writer.start = max(writer.start, writer.end - int(step.seconds * SECOND_NS) - REPORT_DELAY_NS)
            elif was_refused:
                writer.start = NEVER
        return writers

    def decide(self) -> list[tuple[Change, Writer]]:
        """Credits what can be credited by now. Gives the changes that are surely the agent's, each with its call."""
        changes, self.undecided = self.undecided, []
        decided = []
        unexplained: set[str] = set()
        for change in changes:
            claim, writers = self._best_claims(change)
            if writers and all(writer.turn_end == NEVER for writer in writers):
                self.undecided.append(change)
            elif writers:
                self._credit(change, claim, writers)
                if claim > 1 or writers[0].announced:
                    decided.append((change, writers[0]))
            elif change.path not in unexplained:
                unexplained.add(change.path)
                record = self._record(change.path)
                record.unexplained_at = [*record.unexplained_at[-1:], change.at]
        return decided

    def take(self, actor: str) -> list[Change]:
        credited = self._credited.pop(actor, [])
        sure = {credit.change.path for credit in credited if not credit.is_doubtful}
        return [change for change, _ in credited if change.path in sure or not sure]

    def peek(self, actor: str) -> list[Change]:
        """What changed since the actor's last turn, by anyone's doing, but for files that change by themselves."""
        others = [change for change in self.undecided if not change.ignored and not self._changes_by_itself(change)]
        return [*(credit.change for credit in self._credited.get(actor, ())), *others]

    def forget_before(self, complete_at: int) -> None:
        """Every change up to this time has been found, so calls that ended earlier have no more to claim."""
        oldest = min([complete_at, *(change.at for change in self.undecided)])
        self._writers = [writer for writer in self._writers if writer.turn_end >= oldest]

    def _open(self, actor: str) -> list[Writer]:
        return [writer for writer in self._writers if writer.actor == actor and writer.turn_end == NEVER]

    def _best_claims(self, change: Change) -> tuple[int, list[Writer]]:
        claims = [(writer.claim(change), writer) for writer in reversed(self._writers)]
        best = max((claim for claim, _ in claims), default=0)
        if best < (2 if self._changes_by_itself(change) else 1):
            return 0, []
        return best, [writer for claim, writer in claims if claim == best]

    def _changes_by_itself(self, change: Change) -> bool:
        times = self._files.get(change.path, FileRecord()).unexplained_at
        return len(times) == 2 and change.at - times[0] < SELF_CHANGING_NS

    def _credit(self, change: Change, claim: int, writers: list[Writer]) -> None:
        """Where several actors could have made it, each gets new content, and none is blamed for old content."""
        if change.ignored and claim < 3:
            return
        record = self._record(change.path)
        actors = {writer.actor for writer in writers}
        went_back = change.after in record.versions
        if len(actors) == 1 or not went_back:
            for actor in actors:
                self._credited[actor].append(Credit(change, is_doubtful=went_back and claim == 1))
        record.versions = [*record.versions[-30:], change.before, change.after]

    def _record(self, path: str) -> FileRecord:
        record = self._files[path] = self._files.get(path) or FileRecord()
        return record
