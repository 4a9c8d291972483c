import pytest

from supervisor.core.engine import Engine
from supervisor.core.events import (
    Abilities,
    AgentAnswer,
    AskAgent,
    Direction,
    GuardFailed,
    HoldRequest,
    IgnoreFailure,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
    NewConversation,
    Prose,
    Stop,
    SubagentEnd,
    SubagentStart,
    Usage,
    UserMessage,
)
from supervisor.core.limits import InternLimits, Limits
from supervisor.core.rules.base import Rule
from supervisor.core.rules.registry import all_rules
from supervisor.core.verdicts import CommandRejected, Fault, Hold, HoldAction, Question, Release
from tests.support.scenario import played, run_tests, turn, useless_edits

FAILING = run_tests("test_add")


@pytest.fixture
def held():
    return played(*useless_edits(4))


@pytest.mark.parametrize("words", ["", "  \n", "ok", "OK.", "thanks!", "Got it, thank you", "👍", "yes"])
def test_an_acknowledgement_leaves_it_held_and_says_why(held, words):
    (rejection,) = held.play(Direction(words))
    assert "gives no direction" in rejection.reason
    assert held.status.hold


@pytest.mark.parametrize(
    "words", ["ok, use the other parser", "don't keep going", "revert", "ok " * 60 + "go", "続けずに止めて"]
)
def test_a_direction_releases_with_its_words_and_resets_the_counters(held, words):
    assert held.play(Direction(f" {words}\n")) == [Release("direction", words, step=8)]
    status = held.status
    assert (status.hold, status.since_progress.value, status.same_failure.value, status.impasse_score) == (
        None,
        0,
        0,
        0,
    )


@pytest.mark.parametrize("command", [KeepGoing(), Direction("Keep going."), Direction("ok, carry on")])
def test_keep_going_tells_the_agent_nothing(held, command):
    assert held.play(command) == [Release("keep going", step=8)]


def test_a_message_queued_before_the_hold_does_not_release(held):
    held.play(UserMessage("Also update the changelog"))
    assert (held.status.hold.step, held.status.same_failure.value) == (8, 4)


def test_turns_that_finish_during_a_hold_are_counted_but_raise_no_second_one(held):
    held.play(*[turn(FAILING, actor="helper")] * 5)
    assert (len(held.of(Hold)), held.status.turns) == (1, 13)


@pytest.mark.parametrize("command", [Direction("Do this"), KeepGoing(), IgnoreFailure(), AskAgent(), AgentAnswer("")])
def test_commands_for_a_held_agent_are_rejected_while_it_runs(command):
    assert [type(verdict) for verdict in played().play(command)] == [CommandRejected]


@pytest.mark.parametrize("command", [HoldRequest(), IgnoreFailure(), LibraryAnswer(LibraryChoice.APPROVE)])
def test_commands_that_do_not_fit_a_hold_by_hand_are_rejected(command):
    scenario = played(HoldRequest())
    assert [type(verdict) for verdict in scenario.play(command)] == [CommandRejected]
    assert scenario.status.hold.rule == "by-hand"


def test_asking_allows_one_reply_and_holds_again_with_the_counters_intact(held):
    before = held.status
    (question,) = held.play(AskAgent())
    assert isinstance(question, Question)
    assert held.status.asking
    assert [type(verdict) for verdict in held.play(Direction("Try this"))] == [CommandRejected]
    held.play(UserMessage(question.words), Prose("Sorry."), FAILING, Stop())
    (hold,) = held.play(AgentAnswer("1. Rounding\n2. \x1b[31mCaching"))
    assert (hold.rule, hold.report.agent_words) == ("doom-loop", "1. Rounding\n2. Caching")
    after = held.status
    assert (after.hold, after.asking) == (hold, False)
    assert (after.since_progress, after.same_failure, after.turns) == (before.since_progress, before.same_failure, 8)


def test_observing_shows_each_hold_but_goes_on():
    scenario = played(*useless_edits(4), limits=Limits(observe=True))
    assert (scenario.actions, scenario.status.hold) == ([("nudge", 6), ("hold", 8)], None)
    scenario.play(HoldRequest())
    assert scenario.status.hold


def test_each_subagent_has_its_own_counters():
    scenario = played(*(turn(FAILING, actor=f"helper-{number}") for number in range(20)))
    assert (scenario.actions, scenario.status.subagents, scenario.engine.steps) == ([], 20, 0)
    scenario.play(SubagentEnd(actor="helper-0"), Usage("late", 5, actor="helper-0"))
    assert scenario.status.subagents == 19


def test_a_looping_subagent_is_held_and_named():
    hold = played(SubagentStart("tester", actor="a1"), *[turn(FAILING, actor="a1")] * 4).status.hold
    assert hold.actor == "a1"
    assert hold.report.title == "STUCK REPORT — doom loop"
    assert hold.report.failing.startswith('In the subagent "tester": test_add failed')


def test_the_last_usage_of_a_message_wins():
    assert played(Usage("a", 10), Usage("b", 5), Usage("a", 30)).status.tokens == 35


def test_a_new_conversation_starts_goal_and_counters_afresh():
    scenario = played(*useless_edits(3), NewConversation(), UserMessage("Tidy it"), *useless_edits(1), HoldRequest())
    assert (scenario.status.same_failure.value, scenario.status.hold.report.goal) == (1, "Tidy it")


class Broken(Rule):
    name = "broken"

    def on_event(self, event, context):
        raise ValueError("no good")

    def contribute(self, status, context):
        raise ValueError("no good")


def test_a_rule_that_raises_is_reported_while_the_others_go_on_and_the_hold_stays():
    judge = Engine(Limits(), rules=(Broken, *all_rules()))
    for _ in range(6):
        (fault,) = [verdict for verdict in judge.feed(turn(FAILING)) if isinstance(verdict, Fault)]
    assert fault.rule == "broken"
    assert "no good" in fault.traceback
    assert judge.status().hold.step == 4


def test_a_hold_offers_no_action_that_would_do_nothing_for_it():
    assert HoldAction.INTERN_OFF not in played(*useless_edits(4)).status.hold.actions
    at_the_limit = played(*useless_edits(4), limits=Limits(intern=InternLimits(max_turns=2))).status.hold
    assert (at_the_limit.rule, at_the_limit.actions[-1]) == ("intern-mode", HoldAction.INTERN_OFF)
    fault = played(Abilities(can_start_afresh=True), GuardFailed("a rule", "KeyError")).status.hold
    assert fault.actions == (HoldAction.DIRECT, HoldAction.KEEP_GOING)
