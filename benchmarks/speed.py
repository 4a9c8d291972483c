"""What an audit costs: as a session grows, and beside `json.loads` on real transcripts.

    python benchmarks/speed.py [FOLDER]

FOLDER holds real transcripts in JSON Lines, plain or gzipped. Times are CPU time, without start-up and unzipping.
"""

import gzip
import json
import resource
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click

from supervisor.core.limits import Limits
from supervisor.transcripts.audit import audit_file
from supervisor.transcripts.open import open_transcript

SESSION_STEPS = (10_000, 100_000)
ROUNDS = 5
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--growth/--no-growth", default=True, help="Audit made-up sessions of growing length.")
def main(folder: Path | None, growth: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for steps in SESSION_STEPS if growth else ():
            print_growth(steps, Path(scratch, "session.jsonl"))
        if folder:
            print_ratios(unzipped(folder, Path(scratch)))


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
        if path.name != "labels.jsonl":
            copies.append(scratch / f"{number}.jsonl")
            copies[-1].write_bytes(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    if not copies:
        raise click.ClickException(f"There are no .jsonl or .jsonl.gz files in {folder}.")
    return copies


def print_ratios(files: list[Path]) -> None:
    lines = [line for file in files for line in file.read_text("utf-8", "replace").split("\n") if line]
    jobs: dict[str, Callable[[], object]] = {
        "json.loads": lambda: parse(lines),
        "readers": lambda: read(files),
        "audit": lambda: [audit_file(file, Limits()) for file in files],
    }
    rounds = [{name: cpu_seconds(job) for name, job in jobs.items()} for _ in range(ROUNDS)]
    best = {name: min(each[name] for each in rounds) for name in jobs}
    click.echo(f"{len(files)} transcripts, {len(lines):,} lines, the best of {ROUNDS} rounds:")
    for name, seconds in best.items():
        click.echo(f"{name:>12}: {seconds:.2f} s, {seconds / best['json.loads']:.1f} times json.loads")


def parse(lines: list[str]) -> None:
    for line in lines:
        try:  # noqa: SIM105 - suppress() would slow the baseline
            json.loads(line)
        except ValueError:
            pass


def read(files: list[Path]) -> None:
    for file in files:
        with open_transcript(file) as transcript:
            deque(transcript.events, maxlen=0)


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    main()
