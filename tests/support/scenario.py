"""Builders for the events of a session, and a judge that keeps its verdicts."""

import json

from supervisor.core.engine import Engine
from supervisor.core.events import Call, CallKind, CallRequest, Event, Outcome, Step, Turn, UserMessage
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Fault, Flag, Hold, Nudge, TurnVerdict

GOAL = "Make the calculator add correctly"


def step(tool, kind, output="", failed=False, seconds=0.0, **fields):
    call = Call("id", tool, kind, json.dumps(fields, sort_keys=True), **fields)
    return Step(call, output, Outcome.ERROR if failed else Outcome.OK, seconds)


def shell(command, output="", failed=False):
    return step("Bash", CallKind.SHELL, output, failed, command=command)


def read(path, output=None, lines=None):
    return step("Read", CallKind.READ, output or f"text of {path} {lines}", path=path, lines=lines)


def edit(path, old, new):
    return step("Edit", CallKind.EDIT, "The file has been updated.", path=path, old_text=old, new_text=new)


def missed_edit(path, old):
    return step("Edit", CallKind.EDIT, "String to replace not found in file.", True, path=path, old_text=old)


def write(path, content):
    return step("Write", CallKind.WRITE, "File created.", path=path, new_text=content)


def run_tests(*failing, command="pytest -q", passed=3):
    """A pytest run in which these tests fail."""
    lines = [f"FAILED tests/test_calc.py::{name} - assert 3 == 4" for name in failing]
    summary = f"{len(failing)} failed, {passed} passed in 0.12s" if failing else f"{passed} passed in 0.12s"
    return shell(command, "\n".join([*lines, summary]), failed=bool(failing))


def turn(*steps, **fields):
    return Turn(tuple(steps), **fields)


def request(planned, **fields):
    return CallRequest(planned.call, **fields)


def useless_edits(rounds, start=0, test="test_add"):
    """A different edit before each run of one failing test."""
    for number in range(start, start + rounds):
        yield edit("calc.py", f"return {number}", f"return {number + 1}")
        yield run_tests(test)


class Scenario:
    def __init__(self, limits=None, goal=GOAL, **options):
        self.engine = Engine(limits or Limits(), **options)
        self.verdicts = []
        self.play(UserMessage(goal))

    def play(self, *items):
        """Feeds events, taking a lone step as a turn. Gives the verdicts on the last."""
        latest = []
        for item in items:
            latest = self.engine.feed(item if isinstance(item, Event) else turn(item))
            assert not (faults := [verdict for verdict in latest if isinstance(verdict, Fault)]), faults[0].traceback
            self.verdicts += latest
        return latest

    def of(self, verdict_type):
        return [verdict for verdict in self.verdicts if isinstance(verdict, verdict_type)]

    @property
    def status(self):
        return self.engine.status()

    @property
    def kinds(self):
        return [verdict.kind.value for verdict in self.of(TurnVerdict)]

    @property
    def flags(self):
        return [flag.rule for flag in self.of(Flag)]

    @property
    def actions(self):
        """Each nudge and hold with its step: [("nudge", 6), ("hold", 8)]."""
        return [(type(verdict).__name__.lower(), verdict.step) for verdict in self.of(Nudge | Hold)]


def played(*items, limits=None, **options):
    scenario = Scenario(limits, **options)
    scenario.play(*items)
    return scenario
