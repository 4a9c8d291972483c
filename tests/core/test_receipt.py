import json
import random
from dataclasses import replace

import pytest

from supervisor.core import events
from supervisor.core.engine import Engine
from supervisor.core.events import CallKind, FileChange, Outcome, Prose, Stop, Usage, UserMessage
from supervisor.core.limits import Limits
from supervisor.core.receipt.facts import NO_RECEIPT
from supervisor.core.receipt.ledger import Ledger
from supervisor.core.receipt.lines import count_lines
from supervisor.core.verdicts import Fault
from supervisor.view.receipt import receipt_line, receipt_sections
from tests.support.scenario import edit, missed_edit, played, run_tests, shell, step, turn, useless_edits, write

GREEN = "3 passed in 0.1s"
RED = "1 failed, 2 passed in 0.1s"
CARGO = "test result: ok. 4 passed; 0 failed; 0 ignored"
FORMATTED = "3 files would be left unchanged."
EDIT = edit("calc.py", "a - b", "a + b")


def receipt_of(*items):
    return played(*items).status.receipt


def results(*items):
    return [(check.command, check.result, check.edits_since) for check in receipt_of(*items).checks]


def lines_of(receipt):
    return {file.path: (file.added, file.removed) for file in receipt.files}


def on_disk(path, before, after, lines=None, **fields):
    return FileChange(path, after, before, lines_since=lines or {}, **fields)


def in_background(command, process="b1"):
    return replace(shell(command, "Command running in background"), running=True, process=process)


def patch(text):
    return step("apply_patch", CallKind.EDIT, "Success.", path="a.py", new_text=f"*** Begin Patch\n{text}*** End Patch")


def test_a_green_run_before_the_last_edit_is_stale_whatever_the_agent_says():
    receipt = receipt_of(run_tests(), EDIT, edit("other.py", "x", "y\nz"), Prose("All tests pass."), Stop())
    assert receipt_line(receipt) == "pytest: 3 passed, 2 edits since · 2 files seen, +3 −2"
    assert receipt.last_words == "All tests pass."
    assert not receipt.is_green_and_fresh


@pytest.mark.parametrize(
    ("command", "output", "failed", "expected"),
    [
        ("pytest", "", False, ["passed"]),
        ("cd app && uv run pytest -q", "boom", True, ["failed"]),
        ("pytest | tail -3", RED, False, ["failed"]),
        ("pytest | tail -3", GREEN, False, ["passed"]),
        ("pytest | head -3", "collected 3 items", False, []),
        ("pytest || true", "", False, []),
        ("pytest; echo done", "done", False, []),
        ('mypy . > /dev/null 2>&1; echo "exit: $?"', "exit: 0", False, ["passed"]),
        ('mypy . | wc -l; echo "exit: $?"', "9\nexit: 0", False, []),
        ("pytest &", "", False, []),
        ("bash -c 'pytest | wc -l'", "7", False, []),
        ("set -o pipefail; pytest | wc -l", "7", False, ["passed"]),
        ("set -e\nmypy .\necho done", "done", False, ["passed"]),
        ("pip install -e . && pytest", "ERROR: no such package", True, []),
        ("cd nowhere && pytest", "bash: cd: nowhere: No such file or directory", True, []),
        ("pytest && git push", f"{GREEN}\nrejected", True, ["passed"]),
        ("ruff check . && pytest", "Found 2 errors.", True, ["failed"]),
        ("ruff check . && pytest", f"All checks passed!\n{RED}", True, ["passed", "failed"]),
        ("pytest a.py | tail -1; pytest b.py | tail -1", GREEN, False, []),
        ("pytest", "zsh: command not found: pytest", True, []),
        ("pytest", "Command timed out after 2m", True, []),
        ("bin/rails test", "/usr/bin/env: 'ruby': No such file or directory", True, []),
        ("pytest --collect-only", "", False, []),
        ("git stash && pytest; git stash pop", RED, False, []),
        ("cargo test | head -3", f"a\nb\n{CARGO}", False, []),
        ("cargo test nothing", CARGO.replace("4", "0"), False, []),
        ("cargo test | tail -3", CARGO, False, ["passed"]),
        ("go test ./... | grep ^ok", "ok  a/b  0.1s", False, []),
        ("npx tsc --noEmit 2>&1 | head", "", False, ["passed"]),
        ("npx tsc --noEmit 2>&1 | grep mine.ts", "", False, []),
        ("npm test 2>&1 | tail", "Test Files  1 failed | 2 passed (3)\n Tests  9 passed (9)", False, ["failed"]),
        ("black --check . | tail; ruff check . | tail", f"{FORMATTED}\nAll checks passed!", False, ["passed"] * 2),
        ("black --check . | tail -1", f"1 file would be reformatted, {FORMATTED}", False, ["failed"]),
        ("ruff format --check .; ruff check . | tail", "Found 2 errors.", False, ["failed"]),
        ("echo pytest; cat test.log", GREEN, False, []),
    ],
)
def test_a_result_is_given_only_where_the_output_or_the_exit_status_shows_it(command, output, failed, expected):
    assert [result for _, result, _ in results(shell(command, output, failed))] == expected


def test_a_count_that_a_filter_may_have_cut_is_left_out():
    assert receipt_of(shell("cargo test", f"{CARGO}\n{CARGO}")).checks[0].detail == "8 passed"
    assert receipt_of(shell("cargo test | tail -2", CARGO)).checks[0].detail == ""


def test_tests_that_pass_with_too_little_coverage_say_so():
    low = shell("pytest --cov", f"FAIL Required test coverage of 80% not reached.\n{GREEN}", True)
    assert receipt_line(receipt_of(low)).startswith("pytest: failed on coverage (3 passed)")


def test_a_linter_alone_earns_no_tick_while_the_last_tests_are_stale():
    receipt = receipt_of(run_tests(), Stop(), UserMessage("Tidy up"), EDIT, shell("ruff check ."))
    assert receipt_line(receipt).startswith("pytest: 3 passed, 1 edit since · ruff check: passed")
    assert not receipt.is_green_and_fresh


def test_a_merge_makes_the_count_of_commits_a_least():
    receipt = receipt_of(shell("git commit -qm One"), shell("git merge main", "Merge made by the 'ort' strategy."))
    assert receipt_line(receipt).endswith("at least 1 commit")


def test_a_refused_call_and_a_failed_edit_leave_no_trace():
    refused = [replace(each, outcome=Outcome.REFUSED) for each in (run_tests(), EDIT)]
    assert receipt_line(receipt_of(*refused, missed_edit("calc.py", "x"))) == "no files changed"


@pytest.mark.parametrize("narrower", ["pytest tests/a.py", "pytest -k add", "pytest --lf", "cd web && npm test"])
def test_a_narrower_pass_does_not_clear_a_wider_failure(narrower):
    assert [result for _, result, _ in results(run_tests("test_add"), shell(narrower))] == ["failed", "passed"]


def test_a_wider_pass_clears_a_narrower_failure():
    narrow = run_tests("test_add", command="pytest tests/a.py::test_add -x")
    assert results(narrow, shell("python -m pytest tests/")) == [("python -m pytest tests/", "passed", 0)]


def test_a_pass_with_other_variables_shows_them_and_clears_no_fresh_failure():
    runs = results(shell("go test ./...", "FAIL", True), shell("cd . && HOME=/tmp go test ./..."))
    assert runs == [("go test ./...", "failed", 0), ("HOME=/tmp go test ./...", "passed", 0)]


def test_a_check_that_ran_while_another_turn_edited_is_not_fresh():
    slow = replace(run_tests(), call=replace(run_tests().call, id="slow"))
    assert results(events.CallRequest(slow.call), EDIT, slow) == [("pytest -q", "passed", None)]


def test_an_editors_own_tool_edits_too():
    assert lines_of(receipt_of(step("mcp__acp__Write", CallKind.OTHER, path="a.py"))) == {"a.py": (None, None)}


def test_a_commit_that_shows_nothing_makes_the_count_a_least():
    receipt = receipt_of(shell("git commit -qm One"), shell("git commit -qm Two; git push -q"))
    assert receipt_line(receipt).endswith("at least 1 commit")


def test_hooks_that_come_late_but_before_any_work_leave_the_receipt_whole():
    blind = [events.Abilities(sees_calls=False), UserMessage("Run gemini"), events.Abilities()]
    receipt = played(*blind, UserMessage("Fix it"), EDIT).status.session_receipt
    assert (receipt.request, lines_of(receipt)) == ("Fix it", {"calc.py": (1, 1)})


def test_a_run_with_no_result_hides_no_failure_and_allows_no_tick():
    unread = shell("pytest | wc -l", "7")
    assert receipt_of(run_tests("test_add"), unread).failed_checks
    assert "3 passed, then rerun with unknown result" in receipt_line(receipt_of(run_tests("test_add"), unread))
    assert receipt_line(receipt_of(run_tests("test_add"), EDIT, unread)).startswith("1 check with unknown result")
    assert not receipt_of(shell("mypy ."), unread).is_green_and_fresh


def test_a_failure_outlasts_a_message_that_changes_nothing():
    scenario = played(EDIT, run_tests("test_add"), Stop(), UserMessage("What is left?"), Prose("Nothing."), Stop())
    assert receipt_line(scenario.status.receipt) == "pytest: 1 failed, 3 passed · no files changed"
    assert scenario.status.receipt.checks[0].is_earlier
    assert lines_of(scenario.status.session_receipt) == {"calc.py": (1, 1)}


def test_a_background_run_has_its_result_only_at_its_end_and_is_stale_from_its_start():
    scenario = played(in_background("pytest"), EDIT)
    assert (scenario.status.receipt.checks, scenario.status.receipt.running) == ((), ("pytest",))
    scenario.play(replace(step("TaskOutput", CallKind.WAIT, GREEN), process="b1"))
    assert receipt_line(scenario.status.receipt) == "pytest: 3 passed, 1 edit since · 1 file seen, +1 −1"


def test_the_notice_of_a_background_commands_end_gives_its_result():
    notice = "<task-id>b1</task-id>\n<status>failed</status>\n<summary>failed with exit code 1</summary>"
    assert results(in_background("pytest"), events.MachinePrompt(notice)) == [("pytest", "failed", 0)]


def test_the_agents_own_list_says_what_is_running():
    assert receipt_of(in_background("make"), Stop(running={"b2": "npm run dev"})).running == ("npm run dev",)
    assert "1 command left running" in receipt_line(receipt_of(Stop(running={"b2": "npm run dev"})))
    assert "1 command perhaps still running" in receipt_line(receipt_of(in_background("./serve"), Stop()))


def test_a_result_is_read_from_the_log_that_it_went_to():
    logged = shell("pytest > run.log 2>&1; echo done", "done")
    assert results(logged, shell("tail -1 run.log", RED)) == [("pytest", "failed", 0)]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([edit("a.py", "one", "one\ntwo = 2"), edit("a.py", "two = 2", "two = 3")], {"a.py": (1, 0)}),
        ([edit("a.py", "one", "two"), edit("a.py", "two", "one")], {}),
        ([write("a.py", "1\n2\n"), edit("a.py", "2\n", "3\n4\n")], {"a.py": (3, 0)}),
        ([write("a.py", "1\n"), shell("rm a.py")], {}),
        ([shell("echo 1 > a.py; python a.py; rm a.py")], {}),
        ([edit("a.py", "x", "y"), shell("cargo fmt")], {"a.py": (None, None)}),
        ([edit("a.py", "x", "y"), shell("git commit -am x", "Fixed 1 file.")], {"a.py": (None, None)}),
        (
            [edit("a.py", "a\nlong_name", "b\n long_name"), edit("a.py", " long_name\nc", "long_name\nc")],
            {"a.py": (None, None)},
        ),
        ([replace(write("a.py", "1\n"), output="The file has been updated.")], {"a.py": (None, None)}),
        ([edit("a.py", "x", "y"), shell("sed -i s/y/z/ a.py")], {"a.py": (None, None)}),
        ([shell("sed -i s/y/z/ $files"), edit("a.py", "x", "y")], {"a.py": (None, None)}),
        ([edit("a.py", "x", "y"), shell("git checkout -- .")], {"a.py": (None, None)}),
        ([edit("a.py", "x", "y"), shell("git add .")], {"a.py": (1, 1)}),
        ([shell("sed -i s/y/z/ $files"), write("a.py", "1\n")], {"a.py": (1, 0)}),
        (
            [shell("cp old.py src/a.py"), edit("src/a.py", "x", "y"), EDIT],
            {"src/a.py": (None, None), "calc.py": (1, 1)},
        ),
        ([edit("a.py", "<<<<<<< HEAD\nx\n=======\ny\n>>>>>>> main", "y")], {"a.py": (None, None)}),
        ([patch("*** Update File: a.py\n@@\n k\n-o\n+n\n*** Add File: b.py\n+1\n")], {"a.py": (1, 1), "b.py": (1, 0)}),
    ],
)
def test_a_transcripts_lines_are_net_or_not_known(steps, expected):
    assert lines_of(receipt_of(*steps)) == expected


def test_an_edit_of_many_places_has_no_count():
    everywhere = replace(EDIT, call=replace(EDIT.call, arguments=json.dumps({"replace_all": True}).replace(" ", "")))
    assert lines_of(receipt_of(everywhere)) == {"calc.py": (None, None)}


def test_in_a_transcript_a_formatter_leaves_freshness_unknown():
    assert results(run_tests(), shell("ruff format .")) == [("pytest -q", "passed", None)]


def test_lines_are_counted_as_the_shortest_diff_has_them():
    def longest_common(old, new):
        row = [0] * (len(new) + 1)
        for line in old:
            above, row = row, [0]
            for index, other in enumerate(new):
                row.append(above[index] + 1 if line == other else max(above[index + 1], row[-1]))
        return row[-1]

    chance = random.Random(1)
    for _ in range(200):
        old, new = (chance.choices("abcd", k=chance.randrange(12)) for _ in range(2))
        common = longest_common(old, new)
        assert count_lines(old, new) == (len(new) - common, len(old) - common)


@pytest.mark.parametrize(
    ("command", "edits_since"),
    [("sed -i s/a/b/ a.py && pytest", 0), ("pytest && sed -i s/a/b/ a.py", 1), ("pytest", 0)],
)
def test_a_change_on_disk_comes_where_the_script_makes_it(command, edits_since):
    assert results(turn(shell(command), changes=(on_disk("a.py", "1", "2"),))) == [("pytest", "passed", edits_since)]


@pytest.mark.parametrize(
    ("command", "edits_since"),
    [
        ("python fix.py && pytest && mypy .", [0, 0]),
        ("pytest && python generate.py", [1]),
        ("sed -i s/a/b/ other.py && pytest && python generate.py", [None]),
        ("python fix.py && pytest && python show.py", [None]),
        ("pytest && npm run lint", [None, 0]),
    ],
)
def test_a_change_that_no_command_names_is_counted_only_where_its_moment_is_known(command, edits_since):
    checks = receipt_of(turn(shell(command), changes=(on_disk("a.py", "1", "2"),))).checks
    assert [check.edits_since for check in checks] == edits_since


def test_the_few_files_that_were_edited_since_a_check_are_named():
    [checks] = [each for each in receipt_sections(receipt_of(run_tests(), EDIT)) if each.heading == "Checks"]
    assert checks.items[0].text == "~ pytest -q: 3 passed, 1 edit since (calc.py)"


def test_a_change_that_may_be_the_users_is_not_the_agents():
    receipt = receipt_of(turn(shell("sleep 9; ./serve"), changes=(on_disk("notes.md", "1", "2", is_unsure=True),)))
    assert receipt_line(receipt).endswith("1 file changed, perhaps not by the agent")


def test_a_rewind_takes_its_files_off_and_makes_the_check_fresh_again():
    change = on_disk("calc.py", "1", "2", {"1": (1, 1)})
    scenario = played(turn(run_tests(), changes=()), turn(EDIT, changes=(change,)))
    scenario.play(events.Rewound(("calc.py",), changes=(on_disk("calc.py", "2", "1"),)))
    assert receipt_line(scenario.status.receipt) == "pytest: 3 passed · no files changed"
    scenario.play(events.Rewound(("calc.py",), undo=True, changes=(change,)))
    assert receipt_line(scenario.status.receipt) == "pytest: 3 passed, 1 edit since · 1 file, +1 −1"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([shell("git commit -m x && git push", "[main 1a2b3c4] Add it\nrejected", True)], ("Add it",)),
        ([shell("git commit -qm 'Add it'")], ("Add it",)),
        ([shell("git commit -qm One"), shell("git reset --soft HEAD~1 && git commit -qm Two")], ("Two",)),
        ([shell("git commit -qm One"), shell("git reset --hard origin/main")], ()),
        ([shell("git commit -qm One"), shell("git reset HEAD a.py")], ("One",)),
        ([shell("git commit -qm 'Add it'; git status")], ()),
        ([shell("git commit -qm 'Add it'; git log --oneline -2", "1a2b3c4 Add it\n5d6e7f8 Start")], ("Add it",)),
        ([shell("git commit -m 'Add it'", "nothing to commit", True)], ()),
        ([shell("git commit -qm One"), shell("git commit --amend -m Two", "[main 1a2b3c4] Two")], ("Two",)),
    ],
)
def test_only_commits_that_were_made_are_listed(steps, expected):
    assert receipt_of(*steps).commits == expected


def test_tests_that_were_skipped_or_removed_are_named_but_not_those_that_moved():
    skip = edit("test_a.py", "def test_one():", "@pytest.mark.skip\ndef test_one():")
    removal = edit("test_a.py", "def test_two(): ...\ndef test_three(): ...\n", "")
    receipt = receipt_of(skip, removal, write("test_b.py", "def test_three(): ...\n"))
    assert receipt.changed_tests == ("test_one skipped in test_a.py", "test_two removed from test_a.py")


def test_a_helper_beside_go_tests_is_no_test():
    removal = edit("a_test.go", "func testServer() {}\nfunc TestSum(t *testing.T) {}\n", "")
    assert receipt_of(removal).changed_tests == ("TestSum removed from a_test.go",)


def test_checking_out_a_pull_request_is_not_said_to_change_no_files():
    lines = [receipt_line(receipt_of(shell(f"gh pr {verb} 7"))) for verb in ("view", "checkout")]
    assert lines == ["no files changed", "no edits seen"]


def test_a_package_counts_if_the_agent_added_it():
    before, after = (events.Manifests({"requirements.txt": names}) for names in (("rich",), ("rich", "httpx")))
    adding = turn(edit("requirements.txt", "rich", "rich\nhttpx"), changes=(on_disk("requirements.txt", "1", "2"),))
    assert receipt_of(before, after, adding).dependencies == ("httpx",)
    assert receipt_of(before, after, shell("pip install rich")).dependencies == ()
    assert receipt_of(shell("npm add zod"), shell("npm add nope", "404", True)).dependencies == ("zod",)


def test_a_transcript_does_not_say_that_an_installed_package_is_new():
    assert receipt_line(receipt_of(shell("npm install react@latest"))).endswith("1 package added or updated")


def test_a_commit_of_earlier_work_is_not_said_to_change_no_files():
    assert receipt_line(receipt_of(shell("git commit -qam 'Add it'"))) == "no new edits · 1 commit"


def test_a_subagents_work_and_cost_are_included_but_not_its_words():
    helper = [turn(EDIT, actor="a1"), Usage("1", 9, cost_usd=0.5, actor="a1"), Prose("Mine.", actor="a1")]
    status = played(Usage("0", 9, cost_usd=1.0), Stop(), UserMessage("Next"), *helper).status
    assert (lines_of(status.receipt), status.receipt.last_words) == ({"calc.py": (1, 1)}, "")
    assert (status.receipt.cost_usd, status.session_receipt.cost_usd) == (0.5, 1.5)


def test_time_leaves_out_the_wait_for_the_user():
    status = played(UserMessage("One", at=10), Stop(at=15), UserMessage("Two", at=100), Stop(at=102)).status
    assert (status.receipt.seconds, status.session_receipt.seconds) == (2, 7)


@pytest.mark.parametrize("asked", [{"question": "Which one?"}, {"plan": "Rewrite it."}])
def test_time_leaves_out_the_wait_for_an_answer_to_the_agents_own_dialog(asked):
    waited = [turn(at=9000), UserMessage("Yes", at=9000, **asked)]
    status = played(UserMessage("One", at=10), turn(EDIT, at=12), *waited, Stop(at=9003)).status
    assert status.session_receipt.seconds == 5


def test_time_leaves_out_a_hold():
    held = [UserMessage("One", at=10), turn(EDIT, at=12), events.HoldRequest(at=12), events.KeepGoing(at=900)]
    assert receipt_of(*held, Stop(at=901)).seconds == 3


def test_a_question_and_an_error_last_until_the_agent_goes_on():
    assert receipt_of(Stop("It works. Shall I push?")).question == "Shall I push?"
    assert receipt_of(Stop(), events.ServiceError("API Error: 529")).error == "API Error: 529"
    assert receipt_of(Stop(), events.ServiceError("API Error: 529"), EDIT).error == ""


def test_what_is_guessed_from_a_screen_is_not_known():
    receipt = receipt_of(events.Abilities(sees_calls=False), run_tests())
    assert (receipt.checks, receipt_line(receipt)) == ((), "changes not known")


def test_a_fault_in_the_receipt_holds_nothing_and_misses_no_hold(monkeypatch):
    monkeypatch.setattr(Ledger, "follow", lambda *_: 1 / 0)
    engine = Engine(Limits())
    verdicts = [verdict for each in useless_edits(5) for verdict in engine.feed(turn(each))]
    assert engine.hold
    assert {each.may_miss_holds for each in verdicts if isinstance(each, Fault)} == {False}


def test_an_audit_keeps_no_receipt():
    assert played(EDIT, keeps_receipts=False).status.receipt is NO_RECEIPT


@pytest.mark.parametrize(
    "later",
    [EDIT, shell("sed -i s/a/b/ calc.py"), shell("pytest -q > /dev/null; true"), run_tests()],
    ids=["an edit", "an unseen edit", "an unread rerun", "a pass"],
)
def test_asking_for_the_receipt_early_does_not_change_it_later(later):
    scenario = played(run_tests("test_add"))
    early = scenario.status.receipt
    scenario.play(later)
    assert early.checks != scenario.status.receipt.checks == receipt_of(run_tests("test_add"), later).checks
