import pytest

from supervisor.core.analysis.labels import label_of
from supervisor.core.engine import Engine
from supervisor.core.events import FileChange, HoldRequest, KeepGoing, MachinePrompt, Stop, UserMessage
from supervisor.core.limits import Limits
from supervisor.transcripts.calls import make_call
from tests.support.scenario import GOAL, edit, missed_edit, played, read, run_tests, shell, turn, useless_edits

TRACEBACK = 'Traceback (most recent call last):\n  File "main.py", line 3\n  File "db/store.py", line 9\nKeyError: 7'


def report_of(*events, **options):
    scenario = played(*events, **options)
    return (scenario.status.hold or scenario.play(HoldRequest())[0]).report


@pytest.mark.parametrize(
    ("events", "goal"),
    [
        ([Stop(), UserMessage("yes")], GOAL),
        ([Stop(), UserMessage("continue")], GOAL),
        ([Stop(), UserMessage("no, it still fails")], GOAL),
        ([Stop(), UserMessage("fix the failing tests")], "fix the failing tests"),
        ([Stop(), UserMessage("go with option 2")], "go with option 2"),
        ([Stop(), UserMessage("use staging")], GOAL),
        ([read("a.py"), UserMessage("Mind the rounding")], GOAL),
        ([Stop(), UserMessage("Write the release notes")], "Write the release notes"),
        ([Stop(), UserMessage("Implement the following plan:\n# Add a cache\nUse LRU.")], "Add a cache. Use LRU."),
    ],
)
def test_the_goal_is_one_message_and_never_a_short_remark(events, goal):
    assert report_of(*events).goal == goal


def test_what_was_tried_for_an_earlier_request_is_left_out():
    report = report_of(edit("calc.py", "1", "2"), Stop(), UserMessage("Write the release notes"), read("NEWS.md"))
    assert report.attempts == ("Read NEWS.md",)


def test_no_option_speaks_of_an_error_that_has_been_fixed():
    assert "last error" in report_of(shell("make", "boom: error", failed=True)).options[0]
    assert "last error" not in report_of(*useless_edits(1), edit("calc.py", "-", "+"), run_tests()).options[0]


def test_edits_that_miss_where_the_traceback_points_come_first():
    rounds = [(edit("main.py", str(n), str(n + 1)), shell("python main.py", TRACEBACK, True)) for n in range(4)]
    report = report_of(*(step for steps in rounds for step in steps))
    assert report.options[0].startswith("The error points at store.py, and your edits went to main.py.")
    assert report.error == ("KeyError: 7",)
    assert report.failing == "The same error came 4 times, last from `python main.py`. It points at store.py."


def test_crlf_line_ends_explain_edits_that_do_not_apply():
    touched = turn(edit("/app/a.bat", "x", "y"), changes=(FileChange("a.bat", "new", "old", crlf=True),))
    assert "CRLF line ends" in report_of(touched, *(missed_edit("/app/a.bat", str(n)) for n in range(4))).options[0]


def test_a_failure_from_before_the_first_edit_is_said_to_be():
    assert (
        "before your first edit" in report_of(run_tests("test_add"), *useless_edits(3), goal="Add a cache").options[1]
    )
    assert "before your first edit" not in report_of(*useless_edits(4), goal="Add a cache").options[1]


@pytest.mark.parametrize(
    "error",
    [
        "grammar.js:502:3: error: unused rule",
        "src/authenticate.ts(403,1): error TS2304: Cannot find name 'credentials'",
        "Error: exec cell 429 not found",
        "error: no field `quota` on type `User`",
    ],
)
def test_a_number_or_a_name_in_an_error_is_no_evidence_of_a_cause(error):
    report = report_of(*[shell("make", error, failed=True)] * 4)
    assert report.options[0].startswith("Retrying has not helped")


def test_no_option_speaks_of_a_retry_or_an_edit_that_was_never_put_to_the_test():
    assert "last error" in report_of(run_tests("test_add")).options[0]
    assert "last error" in report_of(run_tests("test_add"), edit("calc.py", "-", "+")).options[0]


def test_a_hang_is_said_to_be_a_timeout():
    output = "Command timed out after 2m 0s\ncollected 3 items\nERROR: cannot reach the cache, using none\ntests/a.py ."
    report = report_of(*[shell("pytest", output, failed=True)] * 4)
    assert report.error[0] == "Command timed out after 2m 0s"
    assert report.attempts == ("Ran `pytest` 4 times: timed out",)
    assert report.options[0].startswith("The command timed out")


def test_an_error_that_needs_a_person_says_so():
    report = report_of(*[shell("git push", "fatal: Authentication failed", failed=True)] * 4)
    assert "which login or key" in report.options[0]


def test_edits_are_not_blamed_for_a_program_that_is_missing():
    missing = shell("pytest", "bash: pytest: command not found", failed=True)
    report = report_of(*(event for n in range(4) for event in (edit("calc.py", f"{n}", f"{n + 1}"), missing)))
    assert "is missing" in report.options[0]
    assert "calc.py" not in " ".join(report.options)


def test_a_test_with_no_known_error_line_shows_what_it_printed():
    output = "--- FAIL: TestSum (0.00s)\n    sum_test.go:9: no rows\nFAIL"
    assert report_of(*[shell("go test", output, failed=True)] * 2).error == ("sum_test.go:9: no rows",)


def test_a_scheduled_run_has_its_prompt_for_a_goal():
    engine = Engine(Limits())
    engine.feed(MachinePrompt('<scheduled-task name="nightly">Update the feeds</scheduled-task>'))
    assert engine.feed(HoldRequest())[0].report.goal == "Update the feeds"


def test_an_edit_from_before_the_failure_is_not_blamed_for_it():
    report = report_of(edit("api.py", "200", "204"), *useless_edits(4))
    assert "edits to calc.py." in report.options[0]


def test_a_shell_edit_is_described_by_what_it_changes():
    assert report_of(shell("sed -i 's/a - b/a + b/' calc.py")).attempts == (
        "Edited calc.py from `a - b` to `a + b`: not checked yet",
    )


def test_a_report_of_huge_and_hostile_text_is_plain_and_short():
    noise = "\x1b[31m[bold] \x1b[201~\x07 word" * 500
    rounds = [
        (edit(f"{n}{noise}", "a", noise), run_tests(f"test_{'x' * 200}", command=f"pytest {noise}")) for n in range(4)
    ]
    report = report_of(*(step for steps in rounds for step in steps), goal=noise)
    lines = [report.title, *report.error, report.failing, report.goal, *report.attempts, *report.options]
    assert all(line.isprintable() and len(line) <= 205 for line in lines)
    assert len(report.attempts) <= 4
    assert len(report.options) == 2


def test_files_that_changed_on_disk_are_attempts_though_no_call_names_them():
    report = report_of(*(turn(run_tests("test_add"), changes=(FileChange("calc.py", str(n)),)) for n in range(4)))
    assert report.attempts[-1] == "Edited calc.py 3 times: same failure"
    assert report.options[0].startswith("The error is the same after your edits to calc.py.")


def test_an_edit_that_gained_ground_is_not_among_the_attempts():
    report = report_of(run_tests("test_add", "test_sub"), *useless_edits(4))
    assert not any("to `return 1`" in attempt for attempt in report.attempts)


@pytest.mark.parametrize(
    ("goal", "is_offered"), [("Make the cart tests pass", False), ("Look at test_add", False), ("Add a cache", True)]
)
def test_leaving_a_test_red_is_offered_only_where_it_is_not_the_task(goal, is_offered):
    options = report_of(run_tests("test_add"), *useless_edits(3), goal=goal).options
    assert any("leave it" in option for option in options) is is_offered


def test_the_error_is_kept_when_a_later_run_does_not_show_it():
    terse = shell("pytest -q", "FAILED tests/test_calc.py::test_add", failed=True)
    assert report_of(run_tests("test_add"), terse, terse, terse).error == ("assert 3 == 4",)


@pytest.mark.parametrize(
    ("tool", "arguments", "label"),
    [
        ("AskUserQuestion", {"questions": [{"header": "DB", "question": 'Use "pg"?'}]}, 'AskUserQuestion Use "pg"?'),
        ("mcp__db__run", {"limit": 5, "mode": "ro", "sql": "select 1"}, "run select 1"),
        ("TodoWrite", {"todos": [{"content": "Add tests"}]}, "TodoWrite"),
        ("resize", {"width": 80}, "resize"),
    ],
)
def test_a_call_is_labelled_in_words_and_never_in_json(tool, arguments, label):
    assert label_of(make_call("id", tool, arguments)) == label


def test_the_summary_and_the_report_give_the_same_count_after_a_second_look():
    hold = played(run_tests("test_add"), run_tests("test_add", command="pytest -x"), *useless_edits(3)).engine.hold
    assert hold.summary == "test_add failed 5 times"
    assert hold.report.failing.startswith("test_add failed 5 times")


def test_the_report_is_about_the_failure_that_is_held_though_another_has_had_more_attempts():
    scenario = played(*useless_edits(4), KeepGoing(), *useless_edits(5, start=4))
    for number in range(4):
        scenario.play(edit("deploy.sh", f"{number}", f"{number + 1}"), shell("./deploy.sh", "Error: no region", True))
    hold = scenario.engine.hold
    assert hold.summary == "the same error came 4 times, last from `./deploy.sh`"
    assert hold.report.error == ("Error: no region",)
    assert hold.never_hold.description == "Error: no region failing again and again"


def test_a_script_that_is_written_and_run_in_one_call_is_named_by_its_run():
    def run(number, *result):
        return shell(f"cat > probe.py <<'EOF'\nprint({number})\nEOF\npython probe.py", *result)

    failures = [run(number, "ValueError: no", True) for number in range(4)]
    assert played(*failures).engine.hold.summary == "the same error came 4 times, last from `python probe.py`"
    assert played(failures[0]).play(run(1, "1"))[0].summary == "`python probe.py` works now"


def test_a_file_that_only_changed_while_a_command_ran_is_not_said_to_be_edited():
    failing = shell("./try.sh", TRACEBACK, failed=True)
    changes = (FileChange("count.txt", str(number + 1), str(number), is_unsure=True) for number in range(4))
    report = report_of(*(turn(failing, changes=(change,)) for change in changes))
    assert "Ran `./try.sh` (count.txt changed, perhaps not by the agent)" in report.attempts[0]
    assert "Edited" not in " ".join(report.attempts)
    assert "your edits" not in " ".join(report.options)
