"""Draws hand-backs at random from a folder of transcripts, and writes each receipt beside what it was made from.

    python benchmarks/receipts.py FOLDER OUT --count 40 --seed 1

A hand-back is the agent's last stop before the user's next message, or before the transcript ends. Only those with a
tool call since the user's last message are drawn. A transcript is drawn first, and then one of its hand-backs.
Whoever reads the files says whether each receipt states anything false.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from supervisor.core import events
from supervisor.core.events import MAIN, CallKind, Event, Step
from supervisor.core.limits import Limits
from supervisor.core.receipt.facts import Receipt
from supervisor.journal.receipts import follow_transcript, receipt_markdown
from supervisor.transcripts.audit import engine_for
from supervisor.transcripts.errors import TranscriptError
from supervisor.transcripts.open import open_transcript
from supervisor.transcripts.prices import with_prices

HOW_TO_READ = """\
The receipt covers the work since the user's last message. Its lines are net: one that was added and then changed
counts once, as in the shortest diff. An edit is one call's change to one file. Edits to scratch files and to the
agent's own notes, outside the project, do not count as edits since a check. Time leaves out the waits after a stop.
Long outputs are shown by their two ends, and what was only read is left out. Cost comes from token counts, which
are not shown."""


class HandBack(NamedTuple):
    receipt: Receipt
    earlier: list[Event]
    span: list[Event]


def hand_backs(path: Path) -> Iterator[HandBack]:
    seen: list[Event] = []
    start, latest = 0, None
    with open_transcript(path) as transcript:
        engine = engine_for(transcript, Limits(), keeps_receipts=True)
        for event, _ in follow_transcript(transcript, with_prices(transcript.events, Limits().prices), engine):
            if isinstance(event, events.UserMessage) and not event.question:
                yield from filter(None, [latest])
                start, latest = len(seen), None
            seen.append(event)
            is_stop = isinstance(event, events.Stop) and event.actor == MAIN
            if is_stop and any(isinstance(each, events.Turn) for each in seen[start:]):
                latest = HandBack(engine.status().receipt, seen[:start], seen[start:])
    yield from filter(None, [latest])


def page_of(path: Path, hand_back: HandBack) -> str:
    receipt = hand_back.receipt
    parts = [f"Transcript: {path.name}", HOW_TO_READ, receipt_markdown("RECEIPT", receipt)]
    if earlier := _earlier_steps(hand_back):
        parts += ["# EARLIER STEPS THAT THE RECEIPT REFERS TO (commands and edits only)", *earlier]
    parts += ["# THE TRANSCRIPT SINCE THE USER'S LAST MESSAGE", *_digest(hand_back.span)]
    return "\n\n".join(parts) + "\n"


def _earlier_steps(hand_back: HandBack) -> list[str]:
    """Gives the steps from the last run of each earlier check, or the start of each command left running."""
    receipt = hand_back.receipt
    named = [check.command for check in receipt.checks if check.is_earlier] + list(receipt.running)
    steps = [step for event in hand_back.earlier if isinstance(event, events.Turn) for step in event.steps]
    plain = [_bare(step.call.command) for step in steps]
    found = [max((i for i, text in enumerate(plain) if _bare(name) in text), default=len(steps)) for name in named]
    lines = []
    for index in range(min(found, default=len(steps)), len(steps)):
        call = steps[index].call
        if index in found:
            lines.append(_step(steps[index]))
        elif call.kind in (CallKind.EDIT, CallKind.WRITE, CallKind.SHELL, CallKind.WAIT):
            patched = [line for line in call.new_text.split("\n") if line.startswith("*** ") and "File: " in line]
            what = "; ".join(patched) or call.path or _ends(call.command or call.arguments, 300)
            lines.append(f"{call.tool} [{steps[index].outcome}] {what}")
    return lines


def _bare(command: str) -> str:
    return "".join(character for character in command if character.isalnum())


def _digest(span: list[Event]) -> Iterator[str]:
    began = span[0].at
    for event in span:
        when = f"[{event.at - began:.0f} s{f', subagent {event.actor}' if event.actor else ''}]"
        match event:
            case events.Turn():
                yield from (f"{when} {_step(step)}" for step in event.steps)
            case events.UserMessage() | events.MachinePrompt() | events.Prose() | events.ServiceError():
                yield f"{when} {type(event).__name__}: {_ends(event.text, 3000)}"
            case events.Stop() | events.Interrupt():
                yield f"{when} {type(event).__name__}"


def _step(step: Step) -> str:
    call = step.call
    head = f"{call.tool} [{step.outcome}{f', still running as {step.process}' if step.running else ''}]"
    if call.kind in (CallKind.READ, CallKind.SEARCH, CallKind.PLAN) and not call.path.endswith((".log", ".output")):
        return f"{head} {_ends(call.path or call.command, 200)}"
    if call.kind is CallKind.WRITE:
        lines = len(call.new_text.splitlines())
        return f"{head} {call.path} ({lines} lines)\n{_ends(call.new_text, 600)}\n=> {step.output[:200]}"
    if call.kind is CallKind.EDIT:
        old = f"--- old\n{call.old_text}\n--- new\n" if call.old_text else ""
        return f"{head} {call.path}\n{old}{call.new_text}\n=> {step.output[:200]}"
    return f"{head} $ {_ends(call.command or call.arguments, 2500)}\n=> {_ends(step.output, 2000)}"


def _ends(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size // 3]}\n[... cut ...]\n{text[-2 * size // 3 :]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, paths, written = random.Random(options.seed), sorted(options.folder.rglob("*.json*")), 0
    chance.shuffle(paths)
    options.out.mkdir(parents=True, exist_ok=True)
    while paths and written < options.count:
        try:
            found = list(hand_backs(path := paths.pop()))
        except TranscriptError:
            continue
        if found:
            written += 1
            (options.out / f"{written:02}.md").write_text(page_of(path, chance.choice(found)), errors="replace")
    print(f"Wrote {written} hand-backs to {options.out}, with seed {options.seed}.")


if __name__ == "__main__":
    main()
