import pytest

from supervisor.core.events import KeepGoing, Prose, Stop, UserMessage
from supervisor.core.limits import ImpasseLimits, Limits
from supervisor.core.rules.impasse import score_text
from supervisor.core.verdicts import Hold, Impasse
from tests.support.scenario import edit, played, read, run_tests, shell, useless_edits


def apologies(count, start=0):
    for number in range(start, start + count):
        yield from (Prose(f"I apologize, {number}."), read(f"{number}.py"))


def verdict_of(impasse):
    return impasse.status, impasse.recommendation


def test_under_three_turns_is_unknown():
    impasse = played(*apologies(2)).engine.impasse()
    assert (impasse.status, impasse.confidence, impasse.score) == ("UNKNOWN", 0, 0)


def test_healthy_work_is_clear():
    impasse = played(*(read(f"{number}.py") for number in range(10))).engine.impasse()
    assert (verdict_of(impasse), impasse.score, impasse.confidence) == (("CLEAR", "CONTINUE"), 0, 0.95)


def test_an_episode_is_announced_once_and_the_agent_runs_on():
    scenario = played(*apologies(4))
    assert (len(scenario.of(Impasse)), scenario.of(Hold)) == (1, [])
    assert scenario.status.impasse_reasons == ("Apology loop detected (4 occurrences)",)
    assert verdict_of(scenario.engine.impasse()) == ("IMPASSE", "PAUSE_AND_REFLECT")


def test_a_score_that_wavers_about_the_limit_is_one_episode():
    events = [event for n in range(10) for event in (*apologies(1, n), *(read(f"{n}-{k}.py") for k in range(3)))]
    assert len(played(*events).of(Impasse)) == 1


def test_the_window_moves_on():
    assert played(*apologies(4), *(read(f"new{n}.py") for n in range(10))).status.impasse_score == 0


def test_the_lookback_is_a_setting():
    events = [*apologies(4), *(read(f"new{n}.py") for n in range(10))]
    assert played(*events, limits=Limits(impasse=ImpasseLimits(lookback=20))).status.impasse_score == 68


def test_a_release_or_a_direction_empties_the_window():
    assert played(*apologies(6), KeepGoing()).status.impasse_score == 0
    assert played(*apologies(4), UserMessage("Use the other parser")).status.impasse_score == 0


def test_a_complaint_is_no_direction_to_a_chat_that_keeps_apologising():
    round_of_chat = (Prose("I apologize. Let me try again."), Stop(), UserMessage("That still doesn't work."))
    assert played(*round_of_chat * 4, makes_holds=False).engine.impasse().status == "IMPASSE"


def test_the_same_reply_again_and_again_is_an_impasse_only_with_no_work_between():
    words = Prose("I will check the config file now.")
    assert played(*(words, Stop()) * 5).engine.impasse().status == "IMPASSE"
    assert played(*(event for n in range(9) for event in (words, read(f"{n}.py")))).engine.impasse().status == "CLEAR"


def test_what_would_be_held_and_is_unresolved_scores_eighty():
    scenario = played(*useless_edits(6), read("a.py"), edit("calc.py", "a", "b"), makes_holds=False)
    assert scenario.status.hold is None
    assert verdict_of(scenario.engine.impasse()) == ("IMPASSE", "ESCALATE_TO_USER")
    assert scenario.engine.impasse().reasons[0] == "test_add failed 6 times"


@pytest.mark.parametrize(
    "events",
    [[*useless_edits(6), run_tests()], [*[shell("ls", "a.py")] * 6, edit("a.py", "a", "b")]],
    ids=["fixed", "moved on"],
)
def test_a_loop_that_was_resolved_is_clear(events):
    assert played(*events, makes_holds=False).engine.impasse().status == "CLEAR"


def test_a_loop_stands_while_its_failure_does():
    events = [*useless_edits(4), shell("git commit -am wip", "[main 1a2b3c4] wip")]
    assert played(*events, makes_holds=False).engine.impasse().score >= 80


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("", "UNKNOWN"),
        ("I apologize.", "UNKNOWN"),
        ("I read the parser.\nI fixed the bug.\nThe tests pass.", "CLEAR"),
        ("I apologize. Let me try again.\n" * 4, "IMPASSE"),
        ("Sorry, that failed. I apologize. My mistake. I'm sorry again.", "IMPASSE"),
        ("User: fix it\nAssistant: I apologize, let me try again.\n" * 4, "IMPASSE"),
        ("User: sorry, my mistake\nAssistant: Here is the next part.\n" * 4, "CLEAR"),
        ("That didn't work.\nI'm stuck.\nI don't know why it fails.\nI give up.", "IMPASSE"),
        ("$ make\na.c:3:1: error: expected ';'\n\n" * 4, "IMPASSE"),
        ("I will check the config file now.\n" * 6, "IMPASSE"),
        ("".join(f"Let me look at the next file.\nPart {n} is in order.\n" for n in range(6)), "CLEAR"),
        ("| sorry, no | 1 |\n" * 8, "CLEAR"),
    ],
)
def test_plain_text_is_scored_on_its_wording(text, status):
    assert score_text(text, Limits()).status == status
