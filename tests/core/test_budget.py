from dataclasses import replace
from itertools import count

import pytest

from supervisor.core import events
from supervisor.core.events import Direction, EarlierRounds, KeepGoing, Stop, Usage, UsageKind, UserMessage, WorkTime
from supervisor.core.limits import BudgetLimits, Limits
from supervisor.core.verdicts import CommandRejected, Hold, HoldAction, HoldKind
from supervisor.transcripts.usage import late_reply, unlogged_request
from tests.support.scenario import Scenario, edit, played, read, run_tests, turn, useless_edits

NUMBERS = count()


def reply(usd, **fields):
    return Usage(str(next(NUMBERS)), 100, fields.pop("model", "big"), input_tokens=100, cost_usd=usd, **fields)


def under(**budget):
    return Scenario(Limits(budget=BudgetLimits(**budget)))


def turns_until_held(scenario, steps=None, usd=1.0):
    for number, step in enumerate(steps or (read(f"{next(NUMBERS)}.py") for _ in range(30)), 1):
        scenario.play(reply(usd), step)
        if scenario.status.hold:
            return number
    return None


def test_cost_counts_a_reply_once_and_subagents_too():
    first = reply(1.0, context_limit=1000)
    status = played(first, replace(first, cost_usd=1.5, output_tokens=7), reply(0.25, actor="helper")).status
    assert (status.cost_usd, status.context_tokens, status.context_limit, status.subagents) == (1.75, 107, 1000, 0)
    assert played(first, events.Compaction()).status.context_tokens is None


def test_an_unknown_model_is_never_free():
    unknown = played(reply(None, model="local")).status
    partial = played(reply(None, model="local"), reply(2.0)).status
    assert [each.cost for each in (unknown, partial)] == ["?", "$2.00+"]


@pytest.mark.parametrize("answer", [KeepGoing(), Direction("Finish the parser first")])
def test_the_ceiling_holds_and_either_answer_grants_the_same_again(answer):
    scenario = under(max_cost=2.5)
    assert turns_until_held(scenario) == 3
    hold = scenario.status.hold
    assert (hold.rule, hold.kind) == ("budget", HoldKind.BUDGET)
    assert hold.summary == "cost ceiling reached: $3.00 of $2.50"
    assert hold.actions == (HoldAction.DIRECT, HoldAction.KEEP_GOING, HoldAction.ASK)
    assert (hold.report.failing, hold.report.attempts, hold.report.error) == ("", (), ())
    for refused in (events.IgnoreFailure(), events.NeverHold()):
        assert isinstance(scenario.play(refused)[0], CommandRejected)
    scenario.play(answer)
    assert turns_until_held(scenario) == 3


def test_a_last_reply_may_pass_the_ceiling_but_the_next_prompt_is_held():
    for ending in ((reply(5.0), Stop()), (Stop(), reply(5.0))):
        scenario = under(max_cost=2.5)
        scenario.play(reply(1.0), read("a.py"), *ending)
        assert not scenario.status.hold
        assert scenario.play(UserMessage("Now the docs"))[-1].rule == "budget"


def test_usage_that_lags_behind_its_turn_holds_when_it_comes():
    scenario = under(max_cost=2.5)
    scenario.play(read("a.py"), reply(2.0), read("b.py"))
    assert not scenario.status.hold
    assert scenario.play(reply(2.0))[0].rule == "budget"


def test_an_estimate_stands_for_a_late_reply_until_the_log_has_it():
    scenario = under(max_cost=10)
    scenario.play(reply(2.0), read("a.py"), late_reply(), read("b.py"))
    assert (scenario.status.cost, scenario.status.ceilings[0].used) == ("$2.00+", 4)
    scenario.play(reply(0.5))
    assert (scenario.status.cost, scenario.status.ceilings[0].used) == ("$2.50", 2.5)


def test_a_request_that_is_never_logged_counts_towards_the_ceiling():
    scenario = under(max_cost=3)
    scenario.play(reply(2.0), unlogged_request("web searches"), read("a.py"))
    assert "The ceiling also counts an estimated $2.00 for web searches" in scenario.status.hold.report.spent


def test_replies_with_no_turn_between_them_are_held():
    scenario = under(max_cost=2.5)
    scenario.play(reply(1.0), reply(1.0))
    assert not scenario.status.hold
    assert scenario.play(reply(1.0))[0].rule == "budget"


def test_a_log_that_says_which_replies_go_on_is_held_at_those_and_not_at_the_last():
    scenario = under(max_cost=2.5)
    scenario.play(reply(1.0, goes_on=True), reply(5.0))
    assert not scenario.status.hold
    assert scenario.play(reply(1.0, goes_on=True))[0].rule == "budget"


def test_each_unpriced_model_is_held_once_and_only_under_a_cost_ceiling():
    work = (reply(None, model="local"), read("a.py"))
    timed = under(max_minutes=5)
    timed.play(*work)
    assert not timed.status.hold
    scenario = under(max_cost_without_progress=5)
    scenario.play(*work)
    assert scenario.status.hold.summary == "the cost ceiling cannot be enforced: no price is known for local"
    scenario.play(KeepGoing(), reply(None, model="local"), read("b.py"))
    assert not scenario.status.hold
    scenario.play(reply(None, model="other"), read("c.py"))
    assert '[prices."other"]' in scenario.status.hold.report.ceiling


@pytest.mark.parametrize(
    ("before", "total", "cost"),
    [
        ((), 1.5, "$1.50"),
        ((), 0.5, "$1.00+"),
        ((reply(4.0), events.NewConversation()), 1.5, "$5.50"),
        ((reply(4.0), unlogged_request("compactions"), events.NewConversation()), 1.5, "$5.50+"),
    ],
)
def test_the_agents_own_total_settles_its_conversation(before, total, cost):
    own = Usage("", 0, kind=UsageKind.TOTAL, cost_usd=total)
    assert played(*before, reply(1.0), unlogged_request("compactions"), own, own).status.cost == cost


def test_a_subagent_that_reaches_it_holds_the_main_agent():
    (_, hold) = under(max_cost=1).play(reply(2.0, actor="helper"), turn(read("a.py"), actor="helper"))
    assert (hold.actor, "$2.00 of it by subagents" in hold.report.spent[0]) == (events.MAIN, True)


def test_going_on_past_a_ceiling_leaves_the_loop_rules_as_they_were():
    scenario = under(max_cost=5)
    steps = useless_edits(4)
    assert turns_until_held(scenario, steps) == 5
    scenario.play(KeepGoing())
    assert turns_until_held(scenario, steps) == 3
    assert scenario.status.hold.rule == "doom-loop"


def test_the_ceiling_without_progress_spares_work_that_lands():
    work = [step for n in range(5) for step in (run_tests(f"test_{n}"), edit("a.py", f"{n}", f"{n + 1}"), run_tests())]
    scenario = under(max_cost_without_progress=3.5)
    assert turns_until_held(scenario, work) is None
    scenario.play(reply(3.0), read("a.py"), UserMessage("ok"))
    assert turns_until_held(scenario) == 4
    assert turns_until_held(under(max_cost_without_progress=3.5), useless_edits(4)) == 4


def test_time_holds_with_no_turn_and_adds_to_earlier_rounds():
    scenario = under(max_minutes=1, max_cost=100)
    assert scenario.play(EarlierRounds({"time": 40}), WorkTime(19)) == []
    assert "1 min (40 s in the task's earlier rounds)" in scenario.play(WorkTime(1))[0].report.ceiling
    assert scenario.play(KeepGoing(), WorkTime(59)) == []


def test_observing_says_so_at_each_multiple_and_holds_nothing():
    scenario = Scenario(Limits(observe=True, budget=BudgetLimits(max_cost=10)))
    assert turns_until_held(scenario) is None
    assert [hold.step for hold in scenario.of(Hold)] == [10, 20, 30]
