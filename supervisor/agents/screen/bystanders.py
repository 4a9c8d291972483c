"""Programs that show the same failure again and again without being stuck: log viewers and test watchers."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import psutil

from supervisor.agents.screen.process_tree import command_line, is_interactive_shell, is_shell
from supervisor.core.reading.shell import use_of

WATCHERS = frozenset({"watch", "watchexec", "entr", "nodemon", "ptw", "pytest-watch", "pytest-watcher", "cargo-watch"})
WATCH_FLAGS = frozenset({"--watch", "--watchAll", "--looponfail", "--continuous"})

# "-f", "-fu", "--follow=name"
FOLLOW_FLAG = re.compile(r"-[a-zA-Z0-9]{0,8}[fF][a-zA-Z0-9]{0,8}$|--follow")


def is_bystander(root: psutil.Process) -> bool:
    """Looks at what runs now, so it also sees what the user started in a supervised shell."""
    try:
        argv, below = command_line(root), root.children(recursive=True)
        jobs = [command_line(job) for job in root.children()] if is_interactive_shell(argv) else [argv]
        parents = {process.ppid() for process in below}
    except psutil.Error:
        return False
    leaves = [command_line(process) for process in (root, *below) if process.pid not in parents]
    return _only_shows(argv) or any(map(_watches, jobs)) or all(map(_follows_a_log, leaves))


def _only_shows(argv: Sequence[str]) -> bool:
    return bool(argv) and not is_shell(argv) and not use_of(shlex.join(argv)).checks


def _watches(argv: Sequence[str]) -> bool:
    """Such as `node /usr/bin/nodemon`, `cargo watch` or `npm run test:watch`."""
    words = " ".join(argv[:1]).split() + list(argv[1:])  # npm rewrites its arguments as one string.
    names = {Path(word).name.rpartition(":")[2] for word in words[:3]}
    return not (WATCHERS.isdisjoint(names) and WATCH_FLAGS.isdisjoint(words))


def _follows_a_log(argv: Sequence[str]) -> bool:
    shows_logs = bool(argv) and (Path(argv[0]).name in ("tail", "journalctl") or "logs" in argv[1:4])
    return shows_logs and any(map(FOLLOW_FLAG.match, argv[1:]))
