"""What supervision costs the real Claude Code on an instant scripted model: time to its prompt, and time a tool turn.

"idle hooks" is the floor: Claude Code alone in the terminal, with our hooks answered by a server that does nothing.

make test-agents   # once, to install it
.venv/bin/python tests/real_agents/loopback_only.py .venv/bin/python -m benchmarks.claude_overhead
"""

import argparse
import asyncio
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from pathlib import Path
from statistics import median

from supervisor.agents.hooks.server import serve_hooks
from supervisor.agents.registry import new_starter
from supervisor.agents.starter import Launch
from tests.real_agents.bench import ALLOWED, GOAL
from tests.real_agents.claude.bench import BenchWithScripts
from tests.real_agents.claude.model import FINISHED, bash
from tests.real_agents.loopback_only import is_loopback_only
from tests.support.outer_terminal import SUPERVISE, SUPERVISE_WITHOUT_INOTIFY, OuterTerminal
from tests.support.tracked_project import git
from tests.support.waiting import wait_until

LAUNCHES = {
    "bare": ["claude"],
    "idle hooks": ["claude"],
    "supervised": [SUPERVISE, "claude-code"],
    "no inotify": [*SUPERVISE_WITHOUT_INOTIFY, "claude-code"],
}
PROMPT = "❯".encode()
FIRST_KEY = "§"
MEASURES = ("prompt shown", "first key shown", "Read turn", "Bash turn")


def make_tree(folder: Path, files: int) -> None:
    """Source files of half a kilobyte, fifty to a folder."""
    for number in range(files):
        path = folder / f"package{number // 2500}" / f"part{number // 50}" / f"module{number}.py"
        if number % 50 == 0:
            path.parent.mkdir(parents=True)
        path.write_text(f"VALUE = {number}\n" * 40)


def measure(name: str, launch: list[str], turns: int, tree: Path) -> tuple[float, ...]:
    """Gives the seconds of each of `MEASURES`. That of a turn is the median."""
    with tempfile.TemporaryDirectory() as folder:
        bench = BenchWithScripts(folder)
        tree.rename(bench.project / "packages")
        git(bench.project, "init")
        try:
            with _idle_hooks(bench, launch) if name == "idle hooks" else nullcontext(launch) as argv:
                times = _measure(bench, argv, turns)
            if name == "supervised":
                _check_edits_were_credited(bench, turns)
            return times
        finally:
            bench.close()
            (bench.project / "packages").rename(tree)


@contextmanager
def _idle_hooks(bench: BenchWithScripts, launch: list[str]) -> Iterator[list[str]]:
    """Gives the command line with our hooks, which a process of its own answers at once."""

    async def answer(*_: object) -> dict[str, object]:
        return {}

    starter = new_starter("claude-code")
    hooked = starter.prepare(Launch(launch, bench.env, bench.project), bench.home / "tmp")
    bench.env = dict(hooked.env)
    server = multiprocessing.get_context("fork").Process(
        target=lambda: asyncio.run(serve_hooks(starter.endpoint, answer))
    )
    server.start()
    try:
        yield list(hooked.argv)
    finally:
        server.kill()
        server.join()


def _time_of(screen: OuterTerminal, text: bytes) -> float:
    """Waits for the text to be printed, and gives the time."""
    deadline = time.perf_counter() + 60
    while text not in screen.received:
        if time.perf_counter() > deadline:
            sys.exit(f"{text.decode()} never showed:\n{screen.text()}")
        time.sleep(0.002)
    return time.perf_counter()


def _measure(bench: BenchWithScripts, launch: list[str], turns: int) -> tuple[float, ...]:
    requested_at: list[float] = []
    # Nothing shows which file this changes, so only a look at the tree can tell.
    bench.write({"step.sh": 'echo "step $1" | tee /dev/stderr | dd status=none "of=notes/out$1.txt"'})
    commands = [[bash(f"sh step.sh {number}")] for number in range(turns)]
    bench.model.scripts["main"] = [
        lambda reply=reply: requested_at.append(time.perf_counter()) or reply
        for reply in bench.read_new_files(turns) + commands
    ]
    launched_at = time.perf_counter()
    screen = bench.open(*launch, *ALLOWED)
    to_prompt = _time_of(screen, PROMPT) - launched_at
    screen.send(FIRST_KEY)
    to_first_key = _time_of(screen, FIRST_KEY.encode()) - launched_at
    time.sleep(1)
    bench.submit(screen, GOAL)
    bench.wait_for_requests(2 * turns)
    screen.wait_for(FINISHED)
    gaps = [later - earlier for earlier, later in pairwise(requested_at)]
    return to_prompt, to_first_key, median(gaps[:turns]), median(gaps[turns:])


def _check_edits_were_credited(bench: BenchWithScripts, turns: int) -> None:
    (log,) = bench.home.rglob("snapshots/v2/*/*.jsonl")
    wait_until(lambda: log.read_text().count("/notes/out") >= turns, lambda: "every edit to be in the snapshots")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--turns", type=int, default=25)
    parser.add_argument("--files", type=int, nargs="+", default=[0, 50_000, 200_000], help="the project's sizes")
    parser.add_argument("--baseline", metavar="PROGRAM", help="another release's supervise, to compare with")
    options = parser.parse_args()
    launches = {**LAUNCHES, "baseline": [options.baseline, "claude-code"]} if options.baseline else LAUNCHES
    if not is_loopback_only():
        sys.exit("Run this through tests/real_agents/loopback_only.py.")
    for files in options.files:
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder, "tree")
            tree.mkdir()
            make_tree(tree, files)
            rounds = [[measure(*each, options.turns, tree) for each in launches.items()] for _ in range(options.rounds)]
        print(f"{f'{files:,} files, median ms':26}" + "".join(f"{name:>16}" for name in launches))
        for index, name in enumerate(MEASURES):
            times = [median(each[side][index] for each in rounds) * 1000 for side in range(len(launches))]
            print(f"{name:26}" + "".join(f"{each:9.0f} ({each / times[0]:.2f})" for each in times), flush=True)


if __name__ == "__main__":
    main()
