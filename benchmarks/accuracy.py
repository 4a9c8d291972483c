"""How well stuck is told from busy, beside the published rules of other agents.

    python benchmarks/accuracy.py CORPUS [--verbose] [--settings]

CORPUS holds the folders `labelled` and `ordinary`, each with transcripts and a `labels.jsonl`. A line of that gives a
transcript's `file` and its number of `steps`; in `labelled` also its `label`, "stuck" or "healthy". A stuck one has
the steps at which the loop has its `onset` and becomes `evident`, and is caught if the first hold falls between the
onset and 5 steps after it is evident.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
from published_rules import RULES, Rule, stops
from rich.console import Console
from rich.table import Table

from supervisor.core.limits import ImpasseLimits, InternLimits, Limits, LoopLimits
from supervisor.transcripts.audit import audit_file
from supervisor.transcripts.open import open_transcript

GRACE_STEPS = 5
HEADINGS = (
    "Rule",
    "Stuck\ncaught",
    "Healthy\nheld",
    "Holds per 1,000\nordinary steps",
    "Nudges per 1,000\nordinary steps",
)
ONE_SETTING_CHANGED = {
    "Doom loop held at 3": Limits(loop=LoopLimits(nudge_at=2, hold_at=3)),
    "Doom loop held at 5": Limits(loop=LoopLimits(nudge_at=4, hold_at=5)),
    "Failing turns held at 5": Limits(loop=LoopLimits(streak_nudge_at=4, streak_hold_at=5)),
    "Failing turns held at 7": Limits(loop=LoopLimits(streak_nudge_at=6, streak_hold_at=7)),
    "Intern mode held at 11": Limits(intern=InternLimits(max_turns=11)),
    "Impasse held over 80": Limits(impasse=ImpasseLimits(hold_above=80)),
    "No impasse hold": Limits(impasse=ImpasseLimits(hold_above=100)),
}


@dataclass(frozen=True)
class Sample:
    path: Path
    label: str
    steps: int
    in_time: range


@dataclass(frozen=True)
class Result:
    holds: list[int]
    nudges: int = 0
    steps: int | None = None


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--verbose", "-v", is_flag=True, help="List the transcripts that supervise gets wrong.")
@click.option("--settings", is_flag=True, help="Add rows with one setting changed at a time.")
def main(corpus: Path, verbose: bool, settings: bool) -> None:
    samples = read_labels(corpus / "labelled") + read_labels(corpus / "ordinary")
    detectors: dict[str, Callable[[Path], Result]] = {
        "supervise": partial(ours, Limits()),
        "supervise --strict": partial(ours, Limits(strict=True)),
        **{name: partial(theirs, rule) for name, rule in RULES.items()},
        **{name: partial(ours, limits) for name, limits in ONE_SETTING_CHANGED.items() if settings},
    }
    results = {name: {sample: detect(sample.path) for sample in samples} for name, detect in detectors.items()}
    table = Table(*HEADINGS, box=None, pad_edge=False)
    for name, by_sample in results.items():
        table.add_row(name, *figures(by_sample))
    Console().print(table)
    misread = sum(result.steps != sample.steps for sample, result in results["supervise"].items())
    click.echo(f"{len(samples)} transcripts; {misread} misread.")
    for sample, result in results["supervise"].items():
        if verbose and (mistake := mistake_in(sample, result)):
            click.echo(f"{mistake}: {sample.path}, {result.steps} steps, held at {result.holds}")


def read_labels(folder: Path) -> list[Sample]:
    try:
        rows = [json.loads(line) for line in (folder / "labels.jsonl").read_bytes().splitlines() if line.strip()]
        return [Sample(folder / row["file"], row.get("label", "ordinary"), row["steps"], in_time(row)) for row in rows]
    except (OSError, ValueError, KeyError) as error:
        raise click.ClickException(f"Could not read the labels of {folder}: {error!r}") from None


def in_time(label: dict[str, int]) -> range:
    return range(label["onset"], label["evident"] + GRACE_STEPS + 1) if label.get("onset") else range(0)


def ours(limits: Limits, path: Path) -> Result:
    audit = audit_file(path, limits)
    return Result([each.step for each in audit.findings if each.action == "hold"], audit.count("nudge"), audit.steps)


def theirs(rule: Rule, path: Path) -> Result:
    with open_transcript(path) as transcript:
        return Result(stops(rule, transcript.events))


def is_caught(sample: Sample, result: Result) -> bool:
    return bool(result.holds) and result.holds[0] in sample.in_time


def figures(results: dict[Sample, Result]) -> tuple[str, ...]:
    stuck, healthy, ordinary = (
        {sample: result for sample, result in results.items() if sample.label == label}
        for label in ("stuck", "healthy", "ordinary")
    )
    thousands = max(sum(sample.steps for sample in ordinary), 1) / 1000
    return (
        f"{sum(is_caught(*pair) for pair in stuck.items())} of {len(stuck)}",
        f"{sum(bool(result.holds) for result in healthy.values())} of {len(healthy)}",
        f"{sum(len(result.holds) for result in ordinary.values()) / thousands:.1f}",
        f"{sum(result.nudges for result in ordinary.values()) / thousands:.1f}",
    )


def mistake_in(sample: Sample, result: Result) -> str:
    if result.steps != sample.steps:
        return "misread"
    if sample.label == "stuck":
        return "" if is_caught(sample, result) else "missed"
    return f"{sample.label} held" if result.holds else ""


if __name__ == "__main__":
    main()
