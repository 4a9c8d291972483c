"""How long each command and view takes, on a small input and on a large one.

    .venv/bin/python -m benchmarks.commands [--turns 20000] [--files 2000] [--ended 1000] [--live 20]

Each figure is one fresh process in a scratch home, with its start-up. A command is given its processor time. The clock
times a rewind, which mostly waits for the disk, and a view, until it shows what it was opened for.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.long_session import supervise_agent
from benchmarks.speed import step_rows
from supervisor.journal import store
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.tracked_project import TrackedProject
from tests.support.waiting import wait_until
from tests.support.web import WebServer

RECORDED_TURNS = 1000
PROCESSOR, CLOCK = "processor", "clock"


class Size(NamedTuple):
    turns: int
    files: int
    ended: int
    live: int


class Figure(NamedTuple):
    name: str
    counts: str
    """This is the field of `Size` that the input grows with."""
    kind: str
    seconds: float


SMALL, LARGE = Size(100, 5, 5, 2), Size(20_000, 2000, 1000, 20)


def run(*arguments: object) -> str:
    return subprocess.run([SUPERVISE, *map(str, arguments)], capture_output=True, check=True, text=True).stdout


def processor_time(*arguments: object) -> tuple[str, float]:
    before = os.times()
    run(*arguments)
    after = os.times()
    return PROCESSOR, after.children_user + after.children_system - before.children_user - before.children_system


def clock_time(*arguments: object) -> tuple[str, float]:
    started = time.perf_counter()
    run(*arguments)
    return CLOCK, time.perf_counter() - started


def time_to_show(text: str, *arguments: object) -> tuple[str, float]:
    started = time.perf_counter()
    with OuterTerminal([SUPERVISE, *arguments], env=dict(os.environ), cwd=Path.cwd()) as screen:
        wait_until(lambda: text in screen.text(), screen.text)
        return CLOCK, time.perf_counter() - started


def time_to_first_board(rows: int) -> tuple[str, float]:
    """Counts from the page's request, since the server is up long before anyone opens the page."""
    with WebServer(dict(os.environ)) as server:
        started = time.perf_counter()
        board = server.first_event("board", server.key)
        seconds = time.perf_counter() - started
    if len(board["rows"]) < rows:
        raise RuntimeError(f"The first board has {len(board['rows'])} rows, and not {rows}.")
    return CLOCK, seconds


def recorded_journal(home: Path) -> list[str]:
    """Gives the lines that a real session writes, since recording a long one would take minutes."""
    home.mkdir()
    with contextlib.redirect_stdout(io.StringIO()):
        supervise_agent(home, RECORDED_TURNS)
    return next(home.rglob(store.JOURNAL_FILE)).read_text().splitlines(keepends=True)


def journal_of(recorded: list[str], turns: int) -> str:
    """Cuts or repeats the main agent's work. Each repeat has tests and ids of its own, so that no cache knows them."""
    ends = [number + 1 for number, line in enumerate(recorded) if line.startswith('{"type":"turn"')]
    first = next(number for number, line in enumerate(recorded) if line.startswith('{"type":"call_request"'))
    parts = recorded[:first]
    for done in range(0, turns, RECORDED_TURNS):
        work = "".join(recorded[first : ends[min(turns - done, RECORDED_TURNS) - 1]])
        for name in ("tests/test_", "test_feature_", "toolu_", '"message_id":"m', '"docs/', "FEATURE = "):
            work = work.replace(name, f"{name}{done + 1}")
        parts.append(work)
    return "".join([*parts, recorded[-1]])


def store_journal(session_id: str, text: str) -> None:
    header, _, rows = text.partition("\n")
    store.session_folder(session_id).mkdir(parents=True)
    header = json.dumps({**json.loads(header), "id": session_id, "cwd": str(Path.cwd())})
    store.journal_path(session_id).write_text(f"{header}\n{rows}")


def reading(recorded: list[str], turns: int) -> Iterator[Figure]:
    transcript, journal = Path.home() / "transcript.jsonl", Path.home() / "journal.jsonl"
    transcript.write_text("".join(json.dumps(row) + "\n" for number in range(turns) for row in step_rows(number)))
    journal.write_text(journal_of(recorded, turns))
    yield Figure("check, a transcript", "turns", *processor_time("check", transcript))
    yield Figure("report, a transcript", "turns", *processor_time("report", transcript))
    yield Figure("report, a journal", "turns", *processor_time("report", journal))
    yield Figure("replay, first screen", "turns", *time_to_show("1 of ", "replay", journal))
    yield Figure("replay, piped, to the end", "turns", *processor_time("replay", journal))


def undoing(recorded: list[str], files: int) -> Iterator[Figure]:
    """The agent has changed one line in each file of the project, and its session has ended."""
    project = TrackedProject(Path.cwd())
    lines = "".join(f"value_{line} = {line}\n" for line in range(200))
    names = [f"package{number % 40}/module{number}.py" for number in range(files)]
    for name in names:
        project.write(name, f"# {name}\n{lines}")
    with contextlib.closing(project.start()), contextlib.redirect_stdout(io.StringIO()):
        with project.agent():
            for name in names:
                project.write(name, project.read(name).replace("= 100", "= -1"))
        project.settle()
    store_journal(project.session, journal_of(recorded, SMALL.turns))
    yield Figure("diff", "files", *processor_time("diff", project.session, "--since=start"))
    yield Figure("rewind", "files", *clock_time("rewind", project.session, "--since=start", "--yes"))
    if any("= -1" in project.read(name) for name in names):
        raise RuntimeError("The rewind left a change in place.")
    yield Figure("rewind --undo", "files", *clock_time("rewind", project.session, "--undo", "--yes"))


def listing(recorded: list[str], size: Size) -> Iterator[Figure]:
    """The ended sessions are spread over thirty days, and the boards show those of the last day too."""
    text = journal_of(recorded, SMALL.turns)
    for number in range(size.ended):
        store_journal(f"e{number:07x}", text)
        written_at = time.time() - 30 * store.DAY_SECONDS * (number + 0.5) / size.ended
        os.utime(store.journal_path(f"e{number:07x}"), (written_at, written_at))
    yield Figure("ls", "ended", *processor_time("ls"))
    yield Figure("ls --all", "ended", *processor_time("ls", "--all"))
    yield Figure("diff, finding the session", "ended", *processor_time("diff"))
    with contextlib.ExitStack() as stack:
        for number in range(size.live):
            (folder := Path.home() / f"live{number}").mkdir()
            with contextlib.chdir(folder):
                stack.callback(run, "stop", run("--detach", "run", "--", "cat").strip())
        yield Figure("ls, with live sessions", "live", *processor_time("ls"))
        yield Figure("watch --board", "live", *time_to_show(f"{size.live} live", "watch", "--board"))
        yield Figure("web, first board event", "live", *time_to_first_board(size.live))


def measure(home: Path, recorded: list[str], size: Size) -> list[Figure]:
    (home / "project").mkdir(parents=True)
    # The snapshots and journals are made in this process, so it needs the scratch home too.
    with patch.dict(os.environ, scratch_environment(home), clear=True), contextlib.chdir(home / "project"):
        return [*reading(recorded, size.turns), *undoing(recorded, size.files), *listing(recorded, size)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in LARGE._asdict().items():
        parser.add_argument(f"--{name}", type=int, default=default, help="in the large input")
    sizes = SMALL, Size(**vars(parser.parse_args()))
    with tempfile.TemporaryDirectory() as scratch:
        recorded = recorded_journal(Path(scratch, "recording"))
        columns = [measure(Path(scratch, f"home{number}"), recorded, size) for number, size in enumerate(sizes)]
    print(f"{'':28}{'time':11}{'small':>8}{'large':>9}   inputs")
    for small, large in zip(*columns, strict=True):
        inputs = " and ".join(f"{getattr(size, small.counts):,}" for size in sizes)
        print(f"{small.name:28}{small.kind:11}{small.seconds:6.2f} s{large.seconds:7.2f} s   {inputs} {small.counts}")
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")


if __name__ == "__main__":
    main()
