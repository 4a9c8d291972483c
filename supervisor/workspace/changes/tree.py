"""Tells what changed under one folder, and when, whether a tool or the shell changed it.

`Tree.look` is on the agent's path, and checks only what the kernel says was touched. All that grows with the size of
the tree is left to `Tree.work`, which runs in between: the first listing, the first reading of each file, and the
scans that stand in where notifications are missing or were lost.
"""

import heapq
import os
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from supervisor.workspace import versions
from supervisor.workspace.changes.files import Change, FileChecker, Folder, plausible, time_of_removal
from supervisor.workspace.changes.ignoring import GENERATED_MARKS, IgnoreRules
from supervisor.workspace.changes.notifications import Notifications
from supervisor.workspace.repository import Repository
from supervisor.workspace.versions import FolderListing, Stamp, owner_from, stamp_from, stamp_of

LOOK_SECONDS = 0.1
# Without notifications, a tree that scans faster than this is scanned at every look.
QUICK_SCAN_SECONDS = 0.02
# A call waits for no more files than this to be checked.
MAX_CHECKED_AT_ONCE = 20_000
MAX_FILES = 500_000
# Without notifications, the files that calls named last are checked at every look, however large the tree.
RECENT_NAMED = 20


class Tree:
    """What is known of each file under a root. It is for one thread."""

    def __init__(
        self,
        root: Path,
        max_bytes: int,
        *,
        on_file: Callable[[str], None] = lambda path: None,
        on_content: Callable[[str, bytes], None] = lambda digest, content: None,
        skipped: Container[str] = (),
    ) -> None:
        """`on_file` hears of each file found and `on_content` of each content read, unless the file is ignored."""
        self.root = str(root.resolve())
        self._skipped = skipped
        self._rules = {self.root: IgnoreRules.for_root(self.root)}
        """Maps the root, and each checkout inside it, to its rules."""
        self._folders = {self.root: Folder(self._rules[self.root], time.time_ns())}
        self._files = FileChecker(self.root, self._folders, max_bytes, on_file, on_content)
        self._touched_folders = self._files.touched_folders
        self._unlisted = [(1, self.root)]
        self._unscanned: dict[str, None] = {}
        self._scan_is_quick = True
        self._notifications: Notifications | None = None
        with suppress(OSError):
            self._notifications = Notifications()
        self._missed_some = False

    @property
    def complete(self) -> bool:
        """Says whether every change up to the last look has been found."""
        is_behind = self._unscanned and (self._missed_some or not self._notifications)
        return not (self._touched_folders or self._files.touched or self._unlisted or is_behind)

    @property
    def is_notified(self) -> bool:
        return self._notifications is not None

    def repositories(self) -> list[Repository]:
        return [rules.repository for rules in self._rules.values() if rules.repository]

    def covers(self, path: str) -> bool:
        parent, name = os.path.split(path)
        return parent in self._folders and name in self._folders[parent].files

    def follows(self, folder: str) -> bool:
        self._list_down_to(folder)
        return folder in self._folders

    def look(self, named: Iterable[str] = (), folders: Iterable[str] = (), *, wait: bool = False) -> None:
        """Finds the changes so far, or with a large backlog and no `wait` the first of them.

        `named` files are read now, even if they are ignored or outside the root. So is all that `folders` hold,
        unless that is too much.
        """
        began = time.time_ns()
        self._read_notifications()
        if wait:
            self._follow_index()
        for path in named:
            self.check(path)
        for path in folders:
            self._check_all_under(path)
        if not self._notifications:
            for path in list(self._files.named)[-RECENT_NAMED:]:
                self._files.touch(path)
            self.scan()
        self._run(self._check_touched, LOOK_SECONDS)
        if not self._notifications and self._scan_is_quick:
            self._run(self._catch_up, QUICK_SCAN_SECONDS)
            self._scan_is_quick = self.complete or bool(self._unlisted)
        while wait and not self.complete:
            self._catch_up()
        if self.complete:
            self._files.complete_at, self._missed_some = began, False

    def check(self, path: str) -> None:
        """Reads one file now, even if it is ignored or outside the root."""
        if ".git" in path.split("/"):
            return
        self._list_down_to(path)
        self._files.check_named(path)

    def scan(self) -> None:
        """Has every folder checked again, by later calls of `work`."""
        self._unscanned.update(dict.fromkeys(self._folders))

    def work(self, seconds: float, *, read: bool = True) -> bool:
        """Does some of what can wait, and says whether more is left. With `read`, that includes first readings."""
        self._follow_index()
        return self._run(lambda: self._catch_up() or (read and self._files.read_next()), seconds)

    def take_changes(self) -> list[Change]:
        changes, self._files.changes = self._files.changes, []
        return changes

    def close(self) -> None:
        self._stop_notifications()
        for rules in self._rules.values():
            rules.close()

    # The queues. Each step says whether there was anything to do.

    def _run(self, step: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while step():
            if time.monotonic() > deadline:
                return True
        return False

    def _check_touched(self) -> bool:
        if not self._touched_folders:
            return self._files.check_next()
        self._check_folder(self._touched_folders.popitem()[0])
        return True

    def _catch_up(self) -> bool:
        if self._check_touched():
            return True
        if self._unlisted:
            self._check_folder(heapq.heappop(self._unlisted)[1])
        elif self._unscanned:
            self._check_folder(next(iter(self._unscanned)))
        else:
            return False
        return True

    def _read_notifications(self) -> None:
        for notification in self._notifications.read() if self._notifications else ():
            if notification is None:
                self._missed_some = True
                self.scan()
                continue
            folder, name, is_folder = notification
            if is_folder:
                self._touched_folders[os.path.join(folder, name)] = None
            elif name != ".git":
                self._files.touch(os.path.join(folder, name))
            if is_folder or name in (".git", ".gitignore") or name in GENERATED_MARKS:
                self._touched_folders[folder] = None

    def _list_down_to(self, path: str) -> None:
        """Lists those of the folders above a file that we had not come to, or that are new."""
        for each in reversed((Path(path), *Path(path).parents)):
            parent = self._folders.get(str(each.parent))
            if parent and each.name not in parent.folders and each.name not in parent.ignored and os.path.isdir(each):
                self._check_folder(str(each.parent))
            if str(each) in self._folders and not self._folders[str(each)].version:
                self._check_folder(str(each))

    def _under(self, top: str) -> Iterator[tuple[str, Folder]]:
        """Gives a folder and then those inside it. The caller may list each one before the next is chosen."""
        paths = [top]
        for path in paths:
            if folder := self._folders.get(path):
                yield path, folder
                paths += [os.path.join(path, name) for name in folder.folders]

    def _check_all_under(self, top: str) -> None:
        if self._notifications and not (self._files.unread or self._unlisted or self._missed_some):
            return
        self._list_down_to(top)
        room = MAX_CHECKED_AT_ONCE
        for path, folder in self._under(top):
            if not folder.version:
                self._check_folder(path)
            if (room := room - len(folder.files)) < 0:
                return
        for path, folder in self._under(top):
            self._check_folder(path)
            self._files.touch_unread(path, folder)
        while self._check_touched():
            pass

    def _follow_index(self) -> None:
        for rules in list(self._rules.values()):
            for path in rules.folders_with_new_tracking() & self._folders.keys():
                self._folders[path].has_new_rules = True
                self._touched_folders[path] = None

    # Folders.

    def _check_folder(self, path: str) -> None:
        self._unscanned.pop(path, None)
        if not (folder := self._folders.get(path)):
            return
        began = time.time_ns()
        if not os.path.isdir(path) or os.path.realpath(path) != path:
            self._drop(path, deleted=True)
            return
        try:
            status, ignore_stamp = os.stat(path), stamp_of(f"{path}/.gitignore")
            if folder.has_new_rules or (stamp_from(status), ignore_stamp) != (folder.stamp, folder.ignore_stamp):
                self._list(path, folder, status, ignore_stamp)
            else:
                self._files.touch_changed(path, folder, folder.files)
        except OSError:
            self._drop(path, deleted=False)
        folder.checked_at = began

    def _list(self, path: str, folder: Folder, status: os.stat_result, ignore_stamp: Stamp | None) -> None:
        if folder.version and folder.version.digest != str(status.st_ino) and path != self.root:
            self._replace(path, folder)
            return
        self._watch(path)
        listing = versions.list_folder(path)
        if not self._takes_in(path, folder, listing):
            self._drop(path, deleted=False)
            return
        is_first = not folder.version
        if not is_first and ignore_stamp != folder.ignore_stamp:
            self._ask_again_under(path, folder.rules)
        self._compare_folder(path, folder, status)
        folder.stamp = stamp_from(status) if versions.is_settled(stamp_from(status)) else None
        folder.ignore_stamp = ignore_stamp
        no_longer_ignored = self._sort_out_ignored(path, folder, listing)
        files, folders = listing.files - folder.ignored, listing.folders - folder.ignored
        # What was there all along is no change, though we only now begin to follow it.
        old = files | folders if is_first and not folder.appeared_at else no_longer_ignored
        for name in (files & old) - folder.files.keys():
            self._files.add_old(path, folder, name, len(files))
        self._files.touch_changed(path, folder, (files | folder.files.keys()) - old)
        for name in folder.files.keys() - files:  # On a disk that ignores case, its old name still answers.
            self._files.touch(os.path.join(path, name))
        for name in folder.folders - folders:
            self._drop(os.path.join(path, name), deleted=name not in folder.ignored)
        new, folder.folders = folders - folder.folders, folders
        for name in new:
            self._add_folder(os.path.join(path, name), folder, is_new=name not in old)

    def _takes_in(self, path: str, folder: Folder, listing: FolderListing) -> bool:
        """Says whether a folder is ours to follow. A checkout brings its own rules."""
        repository = folder.rules.repository
        if listing.is_checkout and not (repository and repository.top == path):
            rules = IgnoreRules.for_root(path)
            if path != self.root and rules.repository and rules.repository.is_linked_worktree:
                return False  # It gets a tree of its own once an agent works there.
            if rules.repository:
                self._rules.get(path, rules).close()
                self._rules[path] = rules
                self._ask_again_under(path, rules)
        return path == self.root or not folder.rules.is_generated(listing)

    def _ask_again_under(self, top: str, rules: IgnoreRules) -> None:
        earlier = self._folders[top].rules
        for path, folder in self._under(top):
            if folder.rules is earlier:
                folder.rules, folder.has_new_rules = rules, True
                self._unscanned[path] = None
        self._missed_some = True

    def _sort_out_ignored(self, path: str, folder: Folder, listing: FolderListing) -> set[str]:
        """Brings `folder.ignored` up to date, and gives the names that have left it."""
        known = set() if folder.has_new_rules else folder.files.keys() | folder.folders | folder.ignored
        asked = FolderListing(listing.files - known, listing.folders - known, listing.is_checkout)
        earlier = folder.ignored & (listing.files | listing.folders)
        folder.ignored = (earlier & known) | folder.rules.ignored(path, asked)
        folder.has_new_rules = False
        for name in folder.ignored & folder.files.keys():
            del folder.files[name]
        return earlier - folder.ignored

    def _compare_folder(self, path: str, folder: Folder, status: os.stat_result) -> None:
        version = versions.folder_version(status)
        if version != folder.version and (folder.version or folder.appeared_at) and path != self.root:
            seen_at = max(self._files.complete_at, folder.checked_at)
            at = plausible(max(status.st_ctime_ns, folder.appeared_at), seen_at)
            self._files.changes.append(
                Change(self.root, f"{path}/", folder.version, version, seen_at, at, folder.owner)
            )
        folder.version, folder.owner = version, owner_from(status)

    def _add_folder(self, path: str, parent: Folder, *, is_new: bool) -> None:
        if path in self._skipped or self._files.count >= MAX_FILES:
            return
        folder = self._folders[path] = Folder(parent.rules, self._files.seen_at(path))
        folder.weight = parent.weight * (len(parent.folders) + 1)
        if is_new:  # A file that came in a renamed folder keeps its old times, so it goes by the folder's.
            folder.appeared_at = max(parent.appeared_at, (stamp_of(path) or (1,))[0])
            self._touched_folders[path] = None
        else:
            heapq.heappush(self._unlisted, (folder.weight, path))

    def _replace(self, path: str, folder: Folder) -> None:
        """Another folder has taken this one's name."""
        self._drop(path, deleted=True)
        if parent := self._folders.get(os.path.dirname(path)):
            parent.folders.add(os.path.basename(path))
            self._add_folder(path, parent, is_new=True)
            if path in self._folders:
                self._folders[path].checked_at = folder.checked_at
                self._check_folder(path)  # Now, or a path in it that a call names would count as seen unchanged.

    def _drop(self, top: str, *, deleted: bool) -> None:
        removed_at = time_of_removal(top)
        for path, folder in self._under(top):
            self._files.count -= len(folder.files)
            for name, seen in folder.files.items() if deleted else ():
                self._files.add_removal(f"{path}/{name}", seen.version, seen.owner, removed_at)
            if deleted and folder.version:
                self._files.add_removal(f"{path}/", folder.version, folder.owner, removed_at)
            del self._folders[path]
            if path != self.root and (rules := self._rules.pop(path, None)):
                rules.close()
        if deleted and (parent := self._folders.get(os.path.dirname(top))):
            parent.folders.discard(os.path.basename(top))

    def _watch(self, path: str) -> None:
        try:
            if self._notifications:
                self._notifications.watch(path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass  # Listing it fails too.
        except OSError:
            self._stop_notifications()
            self.scan()

    def _stop_notifications(self) -> None:
        if self._notifications:
            self._notifications.close()
        self._notifications = None
