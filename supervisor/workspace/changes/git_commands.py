"""Says what a git command does to the files, the index and HEAD."""

from collections.abc import Callable, Sequence
from enum import Flag, auto
from typing import NamedTuple


class GitEffect(Flag):
    NONE = 0
    BRINGS = auto()
    """It writes files from another commit or a stash. That content is nobody's edit."""
    DISCARDS = auto()
    """It throws away uncommitted work."""
    STASHES = auto()
    POPS = auto()
    DROPS_STASH = auto()
    STAGES = auto()
    COMMITS = auto()
    BRANCHES = auto()
    """It makes a new branch, and goes there."""
    UNKNOWN = auto()


ONLY_LOOK = (
    *("status", "diff", "log", "show", "blame", "grep", "ls-files", "ls-tree", "rev-parse", "rev-list", "cat-file"),
    *("branch", "tag", "remote", "fetch", "push", "config", "describe", "merge-base", "reflog", "check-ignore"),
)
BRING = ("pull", "merge", "rebase", "cherry-pick", "revert", "am", "submodule", "clone", "worktree", "bisect")
EFFECTS = {
    **dict.fromkeys(ONLY_LOOK, GitEffect.NONE),
    **dict.fromkeys(BRING, GitEffect.BRINGS),
    **dict.fromkeys(("add", "stage", "rm", "mv", "apply"), GitEffect.STAGES),
    "commit": GitEffect.COMMITS,
    "clean": GitEffect.DISCARDS,
}
STASH_EFFECTS = {
    **dict.fromkeys(("list", "show"), GitEffect.NONE),
    **dict.fromkeys(("pop", "apply", "branch"), GitEffect.BRINGS | GitEffect.POPS),
    **dict.fromkeys(("drop", "clear"), GitEffect.DROPS_STASH),
}


class GitCommand(NamedTuple):
    name: str
    effect: GitEffect
    folder: str
    """This is what follows `-C`, if anything."""
    paths: Sequence[str] = ()
    """These are the files and folders that it names as written."""
    staged: Sequence[str] = ()
    """These are the only ones that it stages. If there are none, it may stage any."""


def read_git_command(arguments: Sequence[str], is_path: Callable[[str], bool]) -> GitCommand:
    """`is_path` tells the `git checkout app.py` that discards from the `git checkout main` that brings."""
    folder = ""
    while arguments and arguments[0].startswith("-"):
        if arguments[0] == "-C" and arguments[1:]:
            folder = arguments[1].replace("\0", "")
        arguments = arguments[2:] if arguments[0] in ("-C", "-c") else arguments[1:]
    name, *rest = arguments or ["status"]
    options = {word for word in rest if word.startswith("-")}
    operands = [word for word in rest if word not in options]
    if name == "checkout" and "--" in rest:
        paths = rest[rest.index("--") + 1 :]
        return GitCommand(name, GitEffect.DISCARDS | GitEffect.STAGES, folder, paths, paths)
    if _restores_files(name, options, operands, is_path):
        return GitCommand(name, GitEffect.DISCARDS | GitEffect.STAGES, folder, operands, operands)
    names_files = name in ("rm", "mv") and "--cached" not in options
    staged = operands if name in ("add", "stage", "rm", "mv") else ()
    return GitCommand(name, _effect(name, options, operands), folder, operands if names_files else (), staged)


def _restores_files(name: str, options: set[str], operands: list[str], is_path: Callable[[str], bool]) -> bool:
    if name == "restore":
        return options.isdisjoint({"--staged", "-S"}) or not options.isdisjoint({"--worktree", "-W"})
    return name == "checkout" and options.isdisjoint({"-b", "-B"}) and any(map(is_path, operands))


def _effect(name: str, options: set[str], operands: list[str]) -> GitEffect:
    if name == "stash":
        return STASH_EFFECTS.get(operands[0] if operands else "push", GitEffect.DISCARDS | GitEffect.STASHES)
    if name == "reset":
        return GitEffect.NONE if options.isdisjoint({"--hard", "--merge", "--keep"}) else GitEffect.DISCARDS
    if name == "restore":
        return GitEffect.NONE
    if name not in ("checkout", "switch"):
        return EFFECTS.get(name, GitEffect.UNKNOWN)
    if not options.isdisjoint({"-b", "-c", "--create"}):
        return GitEffect.BRANCHES if len(operands) == 1 else GitEffect.BRANCHES | GitEffect.BRINGS
    is_forced = not options.isdisjoint({"-f", "--force", "--discard-changes"})
    return GitEffect.BRINGS | GitEffect.DISCARDS if is_forced else GitEffect.BRINGS
