"""Seeded random sessions."""

import pickle
import random

import pytest

from supervisor.core import events
from supervisor.core.engine import Engine
from supervisor.core.limits import Limits
from supervisor.core.rules.impasse import score_text
from supervisor.core.verdicts import Fault, Hold, Nudge, Release, TurnVerdict
from tests.support.random_sessions import junk, random_event, random_work
from tests.support.scenario import edit, read, run_tests, shell, turn

SEEDS = range(8)


def verdicts_on(session, **options):
    judge = Engine(Limits(), **options)
    return [(judge.feed(event), judge.status(), judge.impasse()) for event in session]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_events_give_no_fault_and_the_same_verdicts_twice(seed):
    chance = random.Random(seed)
    session = [random_event(chance) for _ in range(150)]
    answers = verdicts_on(session, makes_holds=seed % 3 > 0)
    assert [verdict for verdicts, _, _ in answers for verdict in verdicts if isinstance(verdict, Fault)] == []
    assert answers == verdicts_on(session, makes_holds=seed % 3 > 0)
    assert all(0 <= impasse.score <= 100 and 0 <= impasse.confidence <= 1 for _, _, impasse in answers)


@pytest.mark.parametrize("seed", SEEDS)
def test_only_a_person_ends_a_hold(seed):
    chance, judge = random.Random(seed), Engine(Limits())
    for event in (random_event(chance) for _ in range(150)):
        judge.feed(events.HoldRequest())
        released = any(isinstance(verdict, Release) for verdict in judge.feed(event))
        assert released or judge.status().hold
        assert not released or isinstance(event, events.Command)


@pytest.mark.parametrize("seed", SEEDS)
def test_times_ids_and_temporary_paths_change_no_verdict(seed):
    def decisions(noise_seed):
        judge, found = Engine(Limits(observe=True)), []
        for event in random_work(random.Random(seed), random.Random(noise_seed) if noise_seed else None):
            for verdict in judge.feed(event):
                if isinstance(verdict, TurnVerdict | Nudge | Hold):
                    found.append((type(verdict), verdict.step, getattr(verdict, "kind", None)))
        return found

    assert decisions(None) == decisions(1) == decisions(2)


def test_any_text_can_be_scored():
    chance = random.Random(0)
    assert all(0 <= score_text(junk(chance, 60), Limits()).score <= 100 for _ in range(200))


def test_memory_is_flat_with_endless_failures_files_and_subagents():
    judge, sizes = Engine(Limits(observe=True), switched_off={"retry-gate"}), []
    for n in range(4200):
        steps = (read(f"{n}.py"), edit(f"{n}.py", "a", "b"), run_tests(f"test_{n}"), shell(f"./job {n}", f"done {n}"))
        for event in (turn(*steps), events.SubagentStart("helper", actor=f"a{n}"), events.Usage(f"m{n}", 1)):
            judge.feed(event)
        if n in (2099, 4199):
            sizes.append(len(pickle.dumps(judge)))
    assert sizes[1] < sizes[0] * 1.05


@pytest.mark.parametrize("unit", ["a", "'", " ", "\n", "/a", "1.", "FAILED ", "<<a\n"])
def test_a_line_of_ten_megabytes_is_read(unit):
    text = unit * (10_000_000 // len(unit))
    session = [events.Prose(text), *[turn(shell(text, text, failed=True), edit("a.py", text, text))] * 4]
    assert [type(verdict) for verdict in verdicts_on(session, switched_off={"retry-gate"})[-1][0]][-1] is not Fault
