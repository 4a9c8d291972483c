"""Other agents' loop rules, rewritten from what they publish. These are not those products.

Each looks at the latest steps since the user last spoke, and says whether it would stop the agent now.
"""

from collections.abc import Callable, Iterable, Sequence

from supervisor.core.events import MAIN, Event, Outcome, Step, Turn, UserMessage

Rule = Callable[[Sequence[Step]], bool]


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


RULES: dict[str, Rule] = {"opencode": opencode, "Gemini CLI": gemini_cli, "OpenHands": openhands}


def stops(rule: Rule, events: Iterable[Event]) -> list[int]:
    """The steps at which the rule fires. Its history starts afresh each time."""
    fired: list[int] = []
    history: list[Step] = []
    number = 0
    for event in events:
        if isinstance(event, UserMessage):
            history = []
        for step in event.steps if isinstance(event, Turn) and event.actor == MAIN else ():
            number += 1
            history = [*history[-24:], step]
            if rule(history):
                fired.append(number)
                history = []
    return fired


def _calls(steps: Sequence[Step]) -> list[tuple[str, str]]:
    return [(step.call.tool, step.call.arguments) for step in steps]


def _repeats(items: Sequence[object], times: int, period: int = 1) -> bool:
    return len(items) >= times * period and list(items[-times * period :]) == list(items[-period:]) * times
