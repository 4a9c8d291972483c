"""The loops that the user wants no hold for: one file for each project, in the user's own state folder.

The file is {"version": 1, "project": PATH, "rules": [{"key", "description", "added_at"}]}. It is kept outside the
project, so that neither a cloned repository nor an edit by the agent can switch off a hold.
"""

import hashlib
import json
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from supervisor.core.events import NeverHoldRules
from supervisor.core.verdicts import NeverHoldRule
from supervisor.errors import UserError
from supervisor.files import locked, make_folder, replace_file
from supervisor.journal.store import project_file, project_root
from supervisor.masking import Masker
from supervisor.session.reporter import Reporter

VERSION = 1
LARGEST_FILE = 1 << 20
PART = "never-hold rules"


class RulesError(UserError):
    """The rules cannot be read or written. The message is for the user."""


@dataclass(frozen=True, slots=True)
class StoredRule:
    key: str
    description: str
    added_at: float

    @property
    def id(self) -> str:
        """Gives a name that is short enough to type."""
        return hashlib.sha256(self.key.encode(errors="replace")).hexdigest()[:8]


class NeverHoldStore:
    """Stores one project's rules. Any number of sessions and commands may read and change them at once."""

    def __init__(self, cwd: Path) -> None:
        self.project = project_root(cwd)
        self.path = project_file("never-hold", self.project)

    def rules(self) -> list[StoredRule]:
        try:
            with self.path.open("rb") as file:
                return _parse(file.read(LARGEST_FILE + 1))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise RulesError(f"The never-hold rules in {self.path} cannot be read: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            advice = "None of them applies until you mend or delete that file."
            raise RulesError(f"The never-hold rules in {self.path} cannot be used ({error}). {advice}") from None

    def add(self, key: str, description: str) -> None:
        added = StoredRule(key, description, time.time())
        self._change(lambda rules: [*(rule for rule in rules if rule.key != key), added])

    def remove(self, keys: Collection[str]) -> None:
        self._change(lambda rules: [rule for rule in rules if rule.key not in keys])

    def _change(self, change: Callable[[list[StoredRule]], list[StoredRule]]) -> None:
        """A file that cannot be read raises before anything is written over it."""
        try:
            with locked(make_folder(self.path.parent)):
                rules = [asdict(rule) for rule in change(self.rules())]
                document = {"version": VERSION, "project": str(self.project), "rules": rules}
                replace_file(self.path, json.dumps(document, indent=2) + "\n", durable=True)
        except OSError as error:
            raise RulesError(f"The never-hold rules in {self.path} cannot be written: {error.strerror}.") from None


class NeverHoldKeeper:
    """Keeps a live session's core and its project's stored rules in step."""

    def __init__(self, cwd: Path, masker: Masker, reporter: Reporter) -> None:
        self.told_keys: tuple[str, ...] = ()
        self.problem: str | None = None
        """This says why the last rule that the user asked for was not kept."""
        self._store = NeverHoldStore(cwd)
        self._masker = masker
        self._reporter = reporter
        self._is_unreadable = False

    def refresh(self) -> None:
        """Runs before each verdict, so that a change made anywhere is in force for the very next one."""
        keys = self._read_keys()
        if keys != self.told_keys:
            self.told_keys = keys
            self._reporter.tell(NeverHoldRules(keys))

    def keep(self, rule: NeverHoldRule) -> None:
        try:
            self._store.add(rule.key, self._masker.clean(rule.description))
        except RulesError as error:
            self.problem = f"The rule was not kept. {error}"
            self._reporter.note(self.problem, warning=True)
        else:
            self.problem = None
            self._reporter.note(f"no more holds in this project for {rule.description} (undo: supervise rules)")

    def _read_keys(self) -> tuple[str, ...]:
        try:
            rules = self._store.rules()
        except RulesError as error:
            if not self._is_unreadable:
                self._is_unreadable = True
                self._reporter.warn(PART, "never-hold rules cannot be read: see supervise rules")
                self._reporter.note(str(error), warning=True)
            return ()
        if self._is_unreadable:
            self._is_unreadable = False
            self._reporter.warn(PART, None)
        return tuple(rule.key for rule in rules)


def _parse(content: bytes) -> list[StoredRule]:
    if len(content) > LARGEST_FILE:
        raise ValueError(f"the file is over {LARGEST_FILE >> 20} MB")
    match json.loads(content):
        case {"version": int(version)} if version > VERSION:
            raise ValueError(f"version {version} needs a later supervise")
        case {"version": int(), "rules": list(rules)}:
            return [_parse_rule(rule) for rule in rules]
    raise ValueError("it has no version, or no list of rules")


def _parse_rule(rule: object) -> StoredRule:
    match rule:
        case {"key": str(key), "description": str(description), "added_at": int(added_at) | float(added_at)}:
            return StoredRule(key, description, added_at)
    raise ValueError("a rule lacks its key, description or added_at")
