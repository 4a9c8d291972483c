"""How well stuck is told from busy, and what each trigger, sign and exemption earns.

    python benchmarks/accuracy.py FOLDER... [--ablate] [--off NAME] [--quarter N] [--verbose]
    python benchmarks/accuracy.py FOLDER... [--questions FOLDER] [--answers FOLDER]

Each FOLDER holds transcripts and a `labels.jsonl`. A line of that gives a transcript's `file` and `steps`, and then:

\b
- for an interactive session, its `episodes`, each with a `verdict` ("stuck", "borderline" or "struggle"), an `onset`
  and an `end`; and its `flags`, as spans of steps by rule;
- for a whole-file label, `label` ("stuck" or "healthy"), and for a stuck one the steps at which the loop has its
  `onset` and becomes `evident`;
- for an unlabelled sample of ordinary work, nothing more.

To score the second opinion, write its questions out with --questions, have a model answer each NAME.txt in a file
NAME.json, and give their folder as --answers. An answer decides which later questions are asked, so the questions are
those of a run for each verdict. With both options, only the questions that still lack an answer are written.
"""

import hashlib
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import click
from published_rules import PEERS
from rich.console import Console
from rich.table import Table

from supervisor.agents.opinion.answer import read_answer
from supervisor.core.analysis.switches import Exemption, Sign
from supervisor.core.engine import Engine
from supervisor.core.events import Event, SecondOpinion
from supervisor.core.limits import LibraryLimits, Limits
from supervisor.core.rules.registry import all_rules
from supervisor.core.verdicts import Flag, Hold, Judgement, Look, Nudge, Opinion, Verdict
from supervisor.files import read_text
from supervisor.masking import Masker
from supervisor.transcripts.audit import judge_events
from supervisor.transcripts.open import open_transcript

Label = dict[str, Any]
Tally = Counter[str]

OURS = "supervise"
WITH_OPINION = "with a second opinion"
LIMITS = Limits(library=LibraryLimits(enabled=False))
LABELLED_FORMATS = ("claude-code", "codex")
"""Interactive sessions in other formats only test the readers."""
AFTER_EVIDENT = 5
AFTER_EPISODE = 3
COLUMNS = (
    "held", "reached", "needed", "understandable", "wrong", "nudges", "flags", "still-broken", "weakened-check",
    "caught", "healthy held", "ordinary holds",
)  # fmt: skip
LEGEND = """
Of {stuck episodes} stuck episodes in {interactive steps} interactive steps: those held, and those reached by a nudge \
or a hold. A hold there is needed, understandable or wrong. Labelled flags: {all still-broken} still-broken and \
{all weakened-check} weakened-check.
Of {stuck files} stuck files, those caught in time; of {healthy files} healthy ones, those held; and the holds in \
{ordinary steps} ordinary steps. Misread files: {misread}."""

OPINION_LEGEND = "The second opinion took {looks} looks, of which {unanswered} had no usable answer."
FOLDER = click.Path(file_okay=False, path_type=Path)
masked = lru_cache(maxsize=2000)(Masker({}, salt=b"the same in every run").clean_whole)


@dataclass(frozen=True)
class Exchange:
    """The folders through which a model is asked."""

    questions: Path | None
    answers: Path | None

    def judge(self, events: list[Event], off: Collection[str], guess: Judgement | None) -> tuple[list[Verdict], Tally]:
        """Judges with the answers that there are, and with `guess` in place of each that is missing."""
        engine = Engine(LIMITS, switched_off=off, keeps_receipts=False)
        tally: Tally = Counter()

        def consult(look: Look) -> SecondOpinion:
            answer = self._answer_to(masked(engine.question_for(look.actor, masked)))
            tally.update(looks=1, unanswered=answer.opinion is None)
            return SecondOpinion(answer.opinion or (Opinion(guess) if guess else None))

        return [verdict for _, some in judge_events(events, engine, consult) for verdict in some], tally

    def write_questions(self, label: Label, off: Collection[str]) -> None:
        events = events_of(label)
        for guess in Judgement:
            if not self.judge(events, off, guess)[1]["unanswered"]:
                return

    def _answer_to(self, question: str) -> SecondOpinion:
        name = hashlib.sha256(question.encode()).hexdigest()[:12]
        if self.answers and (path := self.answers / f"{name}.json").exists():
            return read_answer(read_text(path))
        if self.questions:
            (self.questions / f"{name}.txt").write_text(question, encoding="utf-8")
        return SecondOpinion()


class NamesAsked(list[str]):
    """Switches off its items, and notes the signs and exemptions that came into play."""

    def __init__(self, off: Iterable[str]) -> None:
        super().__init__(off)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        if isinstance(name, Sign | Exemption):
            self.asked.add(name.value)
        return super().__contains__(name)


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--ablate", is_flag=True, help="Switch off each name in turn, and print what changes.")
@click.option("--off", multiple=True, help="Switch off this trigger, sign or exemption throughout.")
@click.option("--quarter", type=click.IntRange(1, 4), help="Score one quarter of the repositories: tune on the rest.")
@click.option("--verbose", "-v", is_flag=True, help="List the misses and the holds that were not needed.")
@click.option("--questions", type=FOLDER, help="Write the second opinion's questions into this folder.")
@click.option("--answers", type=FOLDER, help="Score the second opinion, with the answers in this folder.")
def main(
    folders: tuple[Path, ...],
    ablate: bool,
    off: tuple[str, ...],
    quarter: int | None,
    verbose: bool,
    questions: Path | None,
    answers: Path | None,
) -> None:
    if unknown := set(off) - set(all_names()):
        raise click.BadParameter(f"{', '.join(unknown)} is not one of {', '.join(all_names())}", param_hint="--off")
    labels = [label for folder in folders for label in read_labels(folder) if quarter in (None, quarter_of(label))]
    totals: dict[str, Tally] = defaultdict(Counter)
    if questions:
        questions.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(Exchange(questions, answers).write_questions, off=off), labels, chunksize=4))
        click.echo(f"{questions} has {len(list(questions.glob('*.txt')))} questions.")
        return
    score = partial(score_file, off=off, ablate=ablate, verbose=verbose, answers=answers)
    with ProcessPoolExecutor() as pool:
        for tallies in pool.map(score, labels, chunksize=4):
            for name, tally in tallies.items():
                totals[name].update(tally)
    rows = (OURS, WITH_OPINION, *PEERS) if answers else (OURS, *PEERS)
    print_table("Rules", {name: [str(totals[name][column]) for column in COLUMNS] for name in rows})
    if ablate:
        changes = {name: [totals[name][column] for column in COLUMNS] for name in all_names()}
        print_table("Without", {name: [f"{n:+}" if n else "" for n in row] for name, row in changes.items()})
    click.echo(LEGEND.format_map(totals[OURS]))
    if answers:
        click.echo(OPINION_LEGEND.format_map(totals[WITH_OPINION]))


def all_names() -> list[str]:
    return [*(rule.trigger or rule.name for rule in all_rules()), *Sign, *Exemption]


def read_labels(folder: Path) -> list[Label]:
    try:
        rows = [json.loads(line) for line in (folder / "labels.jsonl").read_bytes().splitlines() if line.strip()]
        labels = [{**row, "file": folder / row["file"]} for row in rows]
    except (OSError, ValueError, KeyError) as error:
        raise click.ClickException(f"Could not read the labels of {folder}: {error!r}") from None
    return [label for label in labels if "episodes" not in label or label["format"] in LABELLED_FORMATS]


def events_of(label: Label) -> list[Event]:
    with open_transcript(label["file"]) as transcript:
        return list(transcript.events)


def quarter_of(label: Label) -> int:
    return zlib.crc32(label.get("source_repo", "").encode()) % 4 + 1


def score_file(
    label: Label, off: Collection[str], ablate: bool, verbose: bool, answers: Path | None
) -> dict[str, Tally]:
    """Under our name and each peer's, a tally; under each name that was switched off, the difference to ours."""
    events = events_of(label)
    names = NamesAsked(off)
    verdicts, steps = judge(events, names)
    ours = tally_of(label, verdicts)
    tallies = {OURS: ours + Counter(misread=steps != label["steps"])}
    for peer, stops in PEERS.items():
        tallies[peer] = tally_of(label, [Hold(peer, "", None, step=step) for step in stops(events)])
    # A name that never came into play in this file cannot change its result.
    fired = {getattr(verdict, "trigger", "") or verdict.rule for verdict in verdicts}
    for name in (names.asked | fired) if ablate else ():
        tallies[name] = tally_of(label, judge(events, [*off, name])[0])
        tallies[name].subtract(ours)
    if answers:
        verdicts, looks = Exchange(None, answers).judge(events, off, guess=None)
        ours = tallies[WITH_OPINION] = tally_of(label, verdicts) + looks
    if verbose:
        for line in mistakes(label, verdicts, ours):
            click.echo(f"{label['file'].name}: {line}")
    return tallies


def judge(events: list[Event], off: Collection[str]) -> tuple[list[Verdict], int]:
    engine = Engine(LIMITS, switched_off=off, keeps_receipts=False)
    verdicts = [verdict for _, some in judge_events(events, engine) for verdict in some]
    return [verdict for verdict in verdicts if isinstance(verdict, Hold | Nudge | Flag)], engine.steps


def tally_of(label: Label, verdicts: list[Verdict]) -> Tally:
    holds = [verdict.step for verdict in verdicts if isinstance(verdict, Hold)]
    if "episodes" in label:
        return tally_of_session(label, verdicts, holds)
    if label.get("label") == "stuck":
        in_time = bool(holds) and label["onset"] <= holds[0] <= label["evident"] + AFTER_EVIDENT
        return Counter({"stuck files": 1, "caught": int(in_time)})
    if label.get("label") == "healthy":
        return Counter({"healthy files": 1, "healthy held": int(bool(holds))})
    return Counter({"ordinary steps": label["steps"], "ordinary holds": len(holds)})


def tally_of_session(label: Label, verdicts: list[Verdict], holds: list[int]) -> Tally:
    nudges = [verdict.step for verdict in verdicts if isinstance(verdict, Nudge)]
    flags = [verdict for verdict in verdicts if isinstance(verdict, Flag)]
    tally = Counter({"interactive steps": label["steps"], "nudges": len(nudges), "flags": len(flags)})
    tally.update(worth_of_hold(label, step) for step in holds)
    for episode in label["episodes"]:
        if episode["verdict"] == "stuck":
            tally["stuck episodes"] += 1
            tally["held"] += any(episode["onset"] <= step <= episode["end"] for step in holds)
            tally["reached"] += any(episode["onset"] <= step <= episode["end"] for step in holds + nudges)
    for rule, spans in label["flags"].items():
        for first, last in spans:
            tally[f"all {rule}"] += 1
            tally[rule] += any(flag.rule == rule and first <= flag.step <= last for flag in flags)
    return tally


def worth_of_hold(label: Label, step: int) -> str:
    around = {each["verdict"] for each in label["episodes"] if each["onset"] <= step <= each["end"] + AFTER_EPISODE}
    if not around:
        return "wrong"
    return "understandable" if around == {"struggle"} else "needed"


def mistakes(label: Label, verdicts: list[Verdict], tally: Tally) -> Iterator[str]:
    if tally["held"] < tally["stuck episodes"] or tally["caught"] < tally["stuck files"]:
        yield "a loop was not held in time"
    for hold in verdicts:
        if isinstance(hold, Hold) and label.get("label") != "stuck":
            worth = worth_of_hold(label, hold.step) if "episodes" in label else "wrong"
            if worth != "needed":
                yield f"{worth} hold at step {hold.step} ({hold.trigger or hold.rule}): {hold.summary}"


def print_table(heading: str, rows: dict[str, list[str]]) -> None:
    table = Table(heading, *(column.replace(" ", "\n").replace("-", "-\n") for column in COLUMNS), box=None)
    for name, cells in rows.items():
        table.add_row(name, *cells)
    Console(width=160).print(table)


if __name__ == "__main__":
    main()
