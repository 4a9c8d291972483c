"""What an audit costs: as a session grows, and beside `json.loads` on real transcripts.

    python benchmarks/speed.py [FOLDER]

FOLDER holds real transcripts in JSON Lines, plain or gzipped. Times are CPU time, without unzipping.
"""

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click

from supervisor.core.limits import Limits
from supervisor.transcripts.audit import audit_file
from supervisor.transcripts.open import open_transcript

SESSION_STEPS = (10_000, 100_000)
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--growth/--no-growth", default=True, help="Audit made-up sessions of growing length.")
def main(folder: Path | None, growth: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for steps in SESSION_STEPS if growth else ():
            print_growth(steps, Path(scratch, "session.jsonl"))
        if folder:
            print_ratios(unzipped(folder, Path(scratch)), Path(scratch))


def print_growth(steps: int, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for number in range(steps) for row in step_rows(number))
    # A fresh process, so that its peak memory is this audit's alone.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, peak = pool.submit(measure_audit, path, steps).result()
    click.echo(f"{steps:>7,} steps: {seconds / steps * 1e6:.0f} µs a step, {peak / 2**20:.1f} MB at the peak")


def measure_audit(path: Path, steps: int) -> tuple[float, int]:
    start = time.process_time()
    audit = audit_file(path, Limits())
    if audit.steps != steps or audit.faulty_rules:
        raise RuntimeError(f"The audit went wrong: {audit.steps} steps, {audit.error}, {audit.faulty_rules}")
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_RSS_UNIT


def step_rows(number: int) -> Iterator[dict[str, object]]:
    """Test-first work in which every file, test and id is new, so that anything kept for ever would show."""
    name, id = f"part_{in_letters(number // 4)}", f"toolu_{number}"
    source, test = {"file_path": f"src/{name}.py"}, {"command": f"pytest tests/test_{name}.py"}
    tool, arguments, output, failed = (
        ("Read", source, "".join(f"{line}\t{name}_{line} = {line}\n" for line in range(1, 40)), False),
        ("Bash", test, f"FAILED tests/test_{name}.py::test_{name} - assert 1 == 2\n1 failed in 0.12s", True),
        ("Edit", {**source, "old_string": f"{name}_1 = 1", "new_string": f"{name}_1 = 2"}, "Updated.", False),
        ("Bash", test, "1 passed in 0.11s", False),
    )[number % 4]
    said = {"type": "text", "text": f"Next comes {tool} for {name}."}
    call = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
    message = {"id": f"msg_{number}", "content": [said, call], "usage": {"input_tokens": 900, "output_tokens": 60}}
    yield {"type": "assistant", "uuid": f"call-{number}", "message": message}
    yield {"type": "user", "uuid": f"result-{number}", "message": {"content": [result]}}


def in_letters(number: int) -> str:
    """Digits would be taken for noise."""
    return str(number).translate(str.maketrans("0123456789", "ghijklmnop"))


def unzipped(folder: Path, scratch: Path) -> list[Path]:
    copies = []
    for number, path in enumerate(sorted(folder.rglob("*.jsonl*"))):
        if path.name == "labels.jsonl":
            continue
        copies.append(scratch / f"{number}.jsonl")
        if path.suffix == ".gz":
            copies[-1].write_bytes(gzip.decompress(path.read_bytes()))
        else:
            copies[-1].symlink_to(path.resolve())
    if not copies:
        raise click.ClickException(f"There are no .jsonl or .jsonl.gz files in {folder}.")
    return copies


def print_ratios(files: list[Path], home: Path) -> None:
    """Reads each file once in each way, since a second round would find its commands parsed already."""
    seconds: dict[str, float] = defaultdict(float)
    line_count = 0
    for file in files:
        lines = [line for line in file.read_text("utf-8", "replace").split("\n") if line]
        line_count += len(lines)
        seconds["json.loads"] += cpu_seconds(partial(parse, lines))
        seconds["readers"] += cpu_seconds(partial(read, file))
    seconds["supervise audit"], wall_seconds = measure_command(files, home)
    click.echo(f"{len(files):,} transcripts, {line_count:,} lines:")
    for name, spent in seconds.items():
        click.echo(f"{name:>16}: {spent:.2f} s, {spent / seconds['json.loads']:.1f} times json.loads")
    click.echo(f"The command took {wall_seconds:.1f} s by the clock.")


def measure_command(files: list[Path], home: Path) -> tuple[float, float]:
    """Gives the CPU time of all of the command's processes, with their start-up, and its time by the clock."""
    command = [sys.executable, "-m", "supervisor", "audit", "--json", *files]
    before = os.times()
    if subprocess.run(command, cwd=home, env={"HOME": str(home)}, stdout=subprocess.DEVNULL).returncode:
        raise click.ClickException("The audit could not read every file.")
    after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    return spent, after.elapsed - before.elapsed


def parse(lines: list[str]) -> None:
    for line in lines:
        try:  # noqa: SIM105 - suppress() would slow the baseline
            json.loads(line)
        except ValueError:
            pass


def read(file: Path) -> None:
    with open_transcript(file) as transcript:
        deque(transcript.events, maxlen=0)


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    main()
