"""Other agents' loop rules, rewritten from what they publish. These are not those products.

Each looks at the latest steps since the user last spoke, and says whether it would stop the agent now.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from supervisor.core.actor import Totals
from supervisor.core.events import MAIN, CallKind, Event, Outcome, Step, Turn, UserMessage

Rule = Callable[[Sequence[Step]], bool]


class Result(NamedTuple):
    tool: str
    arguments: str
    output: str


def opencode(steps: Sequence[Step]) -> bool:
    """3 identical calls in a row. opencode itself counts them only within one reply."""
    return _repeats(_calls(steps), times=3)


def gemini_cli(steps: Sequence[Step]) -> bool:
    """A call, or a cycle of up to 5, repeated 5 times. Its checks on prose and its model judge are left out."""
    calls = _calls(steps)
    return any(_repeats(calls, times=5, period=period) for period in range(1, 6))


def openhands(steps: Sequence[Step]) -> bool:
    """One call with one result 4 times, with any errors 3 times, or two that alternate over 6 steps."""
    results = [(step.call.tool, step.call.arguments, step.output) for step in steps]
    failing = _repeats(_calls(steps), times=3) and all(step.outcome is Outcome.ERROR for step in steps[-3:])
    return failing or _repeats(results, times=4) or _repeats(results, times=3, period=2)


def stops(rule: Rule, events: Iterable[Event]) -> Iterator[int]:
    """The steps at which the rule fires. Its history starts afresh each time."""
    for turns in _turns_by_prompt(events):
        history: list[Step] = []
        for number, step in chain.from_iterable(turns):
            history = [*history[-24:], step]
            if rule(history):
                yield number
                history = []


def stella(events: Iterable[Event]) -> Iterator[int]:
    """It looks after each turn, and warns about two different loops. The same loop again, or a third, stops it."""
    for turns in _turns_by_prompt(events):
        results: list[Result] = []
        warned: list[object] = []
        for turn in turns:
            results += [_stellas_result(step) for _, step in turn]
            loop = _stellas_loop(results)
            if loop and (loop in warned or len(warned) == 2):
                yield turn[-1][0]
                results, warned = [], []
            elif loop:
                warned.append(loop)


PEERS: dict[str, Callable[[Iterable[Event]], Iterator[int]]] = {
    "stella": stella,
    "opencode": partial(stops, opencode),
    "Gemini CLI": partial(stops, gemini_cli),
    "OpenHands": partial(stops, openhands),
}


def _stellas_result(step: Step) -> Result:
    """Its own tools say what they did, where other agents' always give the same reply, or none."""
    is_stock = step.call.kind in (CallKind.EDIT, CallKind.WRITE, CallKind.PLAN) or not step.output
    output = step.call.arguments if is_stock and step.outcome is not Outcome.ERROR else step.output
    return Result(step.call.tool, step.call.arguments, output)


def _stellas_loop(results: list[Result]) -> object:
    """A call or a cycle of up to 4 with one result 3 times; a call 3 times anywhere, while no repeated call has
    answered differently; or 6 identical results from one tool."""
    for period in range(1, 5):
        if _repeats(results, times=3, period=period):
            return frozenset(results[-period:])
    if results.count(results[-1]) >= 3 and len(set(results)) == len({result[:2] for result in results}):
        return frozenset(results[-1:])
    answers = [(result.tool, result.output) for result in results[-6:]]
    return answers[-1] if _repeats(answers, times=6) else None


def _turns_by_prompt(events: Iterable[Event]) -> Iterator[list[list[tuple[int, Step]]]]:
    """The main agent's steps with their numbers."""
    turns: list[list[tuple[int, Step]]] = []
    totals = Totals()
    for event in events:
        if isinstance(event, UserMessage):
            yield turns
            turns = []
        elif isinstance(event, Turn) and event.actor == MAIN and event.steps:
            turns.append(list(zip(totals.number_steps(event), event.steps, strict=True)))
    yield turns


def _calls(steps: Sequence[Step]) -> list[tuple[str, str]]:
    return [(step.call.tool, step.call.arguments) for step in steps]


def _repeats(items: Sequence[object], times: int, period: int = 1) -> bool:
    return len(items) >= times * period and list(items[-times * period :]) == list(items[-period:]) * times
