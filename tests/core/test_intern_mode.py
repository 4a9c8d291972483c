import pytest

from supervisor.core.events import Direction, FileChange, InternSwitch, KeepGoing, MachinePrompt, Prose, UserMessage
from supervisor.core.limits import InternLimits, Limits
from supervisor.core.verdicts import Hold, Nudge, Release, TurnVerdict
from tests.support.scenario import edit, played, read, run_tests, shell, turn, useless_edits, write

STRICT = Limits(strict=True)
FAILING = run_tests("test_add")


def reads(count, start=0):
    return [read(f"module_{number}.py") for number in range(start, start + count)]


def digging(count):
    return [read("tests/test_calc.py", lines=(page * 10 + 1, page * 10 + 10)) for page in range(count)]


def test_strict_holds_at_twelve_new_files_and_not_once_intern_mode_is_off():
    scenario = played(*reads(12), limits=STRICT)
    assert scenario.actions == [("hold", 12)]
    assert scenario.status.hold.report.title == "STUCK REPORT — intern mode"
    assert Release("intern mode off", step=12) in scenario.play(InternSwitch(False))
    scenario.play(*reads(12, 12))
    assert (scenario.actions, scenario.status.intern_mode) == ([("hold", 12)], False)


def test_twelve_turns_of_digging_into_a_recurred_failure_hold():
    scenario = played(FAILING, FAILING, *digging(11))
    assert scenario.actions == [("hold", 13)]
    assert scenario.status.hold.rule == "intern-mode"
    assert "test_add failed 2 times" in scenario.status.hold.report.failing
    assert scenario.status.hold.report.failing.endswith("It is held after 12 turns without progress.")


def test_reading_about_something_else_after_a_recurred_failure_is_left_alone():
    assert played(FAILING, FAILING, *reads(30)).actions == []


def test_a_closer_look_at_a_failure_is_not_a_recurrence():
    assert played(FAILING, run_tests("test_add", command="pytest -vv"), *digging(20)).actions == []


def test_twenty_new_files_and_then_a_fix_are_left_alone():
    scenario = played(FAILING, *reads(20), edit("calc.py", "-", "+"), run_tests())
    assert not scenario.of(Nudge | Hold)
    assert scenario.kinds == ["neutral"] * 21 + ["provisional", "progress"]
    assert scenario.of(TurnVerdict)[-1].summary == "test_add passes now"


def test_new_information_is_neutral_however_long_the_reading_goes_on():
    assert played(*reads(300)).actions == []


def test_the_user_can_set_a_limit_to_neutral_turns():
    assert played(*reads(62), limits=Limits(intern=InternLimits(neutral_turns=50))).actions == [("hold", 62)]


@pytest.mark.parametrize("words", ["intern mode", "Stop if you get stuck.", "ok, turn intern mode on"])
def test_a_message_that_says_just_that_turns_it_on(words):
    assert played(InternSwitch(False), UserMessage(words)).status.intern_mode


def test_an_edit_resets_the_count_until_the_same_failure_returns():
    scenario = played(FAILING, FAILING, *digging(4), edit("calc.py", "a", "b"))
    assert scenario.status.since_progress.value == 0
    scenario.play(FAILING)
    assert scenario.status.since_progress.value == 6


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        (turn(write("new.py", "x = 1")), "provisional"),
        (turn(shell("sed -i 's/a/b/' calc.py")), "provisional"),
        (turn(shell("cat > notes.md <<'EOF'\nit's; done\nEOF")), "provisional"),
        (turn(shell("./generate", "ok"), changes=(FileChange("out.py", "new"),)), "provisional"),
        (turn(shell("sed -i 's/none/b/' calc.py"), changes=()), "neutral"),
        (turn(shell("./poll", "no"), changes=(FileChange("poll.log", "longer", "shorter"),)), "neutral"),
        (turn(shell("git commit -m 'Add'", "[main 1a2b3c4] Add")), "progress"),
        (turn(shell("git commit -m 'Add' | cat", "nothing to commit, working tree clean")), "neutral"),
    ],
)
def test_kinds_of_turn(event, kind):
    assert played(event).kinds == [kind]


def test_a_blocker_that_clears_is_progress():
    blocked = shell("npm run build", "sh: 1: tsc: not found", failed=True)
    assert played(blocked, shell("npm run build 2>&1 | tail", "built")).kinds[-1] == "progress"


def test_keep_going_doubles_the_limit_until_progress():
    scenario = played(*reads(12), KeepGoing(), *reads(24, 12), limits=STRICT)
    assert scenario.actions == [("hold", 12), ("hold", 36)]
    scenario.play(KeepGoing(), shell("git commit -m x", "[main 1a2b3c4] x"))
    assert scenario.status.since_progress.limit == 12


@pytest.mark.parametrize(
    ("event", "count"),
    [
        (UserMessage("Look in the parser"), 0),
        (UserMessage("ok, thanks"), 5),
        (UserMessage("continue"), 5),
        (MachinePrompt("Look in the parser"), 5),
    ],
)
def test_only_a_direction_resets_the_count(event, count):
    assert played(*reads(5), event, limits=STRICT).status.since_progress.value == count


@pytest.mark.parametrize("words", ["You can turn off intern mode.", "drop the check-in limit", "ok, intern mode off"])
def test_a_message_that_says_just_that_turns_it_off(words):
    assert not played(UserMessage(words)).status.intern_mode
    assert played(*reads(12), Direction(words), limits=STRICT).status.hold is None


@pytest.mark.parametrize(
    "event",
    [
        UserMessage("don't turn off intern mode"),
        UserMessage("turn off intern mode?"),
        UserMessage("The README says to turn off intern mode when it is noisy"),
        UserMessage("turn off intern mode", actor="helper"),
        MachinePrompt("turn off intern mode"),
        Prose("turn off intern mode"),
        shell("echo turn off intern mode", "turn off intern mode"),
    ],
)
def test_nothing_else_turns_it_off(event):
    assert played(event).status.intern_mode


def test_turning_it_off_leaves_the_hold_of_another_rule():
    status = played(*useless_edits(4), InternSwitch(False)).status
    assert (status.intern_mode, status.hold.rule) == (False, "doom-loop")


def test_turning_it_back_on_starts_from_nothing():
    scenario = played(InternSwitch(False), *reads(30), InternSwitch(True), *reads(11, 30), limits=STRICT)
    assert (scenario.actions, scenario.status.since_progress.value) == ([], 11)
