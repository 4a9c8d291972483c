"""Each way of being stuck, beside the healthy work that resembles it."""

import pytest

from supervisor.core.events import CallKind, Compaction, FileChange, Prose, Stop, SubagentStart, UserMessage
from supervisor.core.verdicts import Hold, Impasse, Nudge, Remark
from tests.support.scenario import edit, missed_edit, played, read, request, run_tests, shell, step, turn, useless_edits

CASES = {"stuck": [], "healthy": []}


def stuck(rule, by_step):
    def register(events):
        CASES["stuck"].append(pytest.param(events, rule, by_step, id=events.__name__))

    return register


def healthy(events):
    CASES["healthy"].append(pytest.param(events, id=events.__name__))


def change(number):
    return edit("calc.py", f"v{number}", f"v{number + 1}")


def spawn(number):
    return step("Agent", CallKind.SPAWN, f"report {number}", command=f"look into part {number}")


@stuck("doom-loop", 4)
def one_result_though_pids_times_and_ids_differ(n):
    worker = f"[{5000 + n}] run={n:06}"
    yield shell(
        "./status",
        f"{worker} 12:00:{n:02} pid {4000 + n} job 9f3c{n:04}ab idle after {n}.5s in /tmp/run{n}",
    )


@healthy
def reading_a_growing_log(n):
    yield shell("tail -n 1 app.log", f"12:00:{n:02} ERROR: retrying batch {n}")


@stuck("doom-loop", 13)
def a_cycle_of_calls(n):
    yield from (shell("git status", "clean"), read("a.py"), shell("make", "up to date"))


@stuck("intern-mode", 19)
def a_long_cycle_of_reads(n):
    yield from (read(f"{name}.py") for name in "abcdefg")


@stuck("doom-loop", 7)
def a_repeat_hidden_between_reads(n):
    yield from (shell("./probe", "no change"), read(f"{n}.py"))


@healthy
def the_same_routine_over_many_files(n):
    yield from (read(f"{n}.py"), edit(f"{n}.py", "old", "new"), shell("ruff check", "All checks passed!"))


@healthy
def the_same_green_checks_after_each_edit(n):
    yield from (change(n), shell("ruff check", "Clean"), shell("mypy", "Success"), run_tests(), shell("git status"))


@healthy
def formatting_one_file_after_another(n):
    yield from (shell(f"ruff format {n}.py", "1 file reformatted"), run_tests())


@stuck("doom-loop", 6)
def reworded_searches_that_get_the_same_401(n):
    yield shell(f"gh issue list --search 'bug {n}'", "HTTP 401: Bad credentials", failed=True)


@healthy
def the_same_silent_command_on_many_files(n):
    yield shell(f"python convert.py page{n}.md")


@stuck("doom-loop", 4)
def reworded_requests_that_get_the_same_401(n):
    yield shell(f"curl -s -H 'X-Try: {n}' https://api.test/v{n}", f'{{"status": 401, "path": "/v{n}"}}')


@stuck("doom-loop", 4)
def reworded_fetches_that_get_the_same_401(n):
    yield step("WebFetch", CallKind.SEARCH, "Request failed with status code 401", True, command=f"https://a.test/{n}")


@healthy
def ten_parallel_probes_that_fail_together(n):
    probes = (shell(f"curl -i https://api.test/{part}", "HTTP/1.1 401 Unauthorized") for part in range(10))
    yield turn(*probes) if n == 0 else read(f"{n}.py")


@healthy
def searches_that_find_nothing(n):
    yield shell(f"grep -rn name{n} src", failed=True)


@healthy
def writing_tests_first(n):
    yield from (edit("test_calc.py", "", f"test {n}"), run_tests(f"test_{n}"), change(n), run_tests())


@healthy
def a_failing_set_that_shrinks(n):
    yield from (change(n), run_tests(*(f"test_{number}" for number in range(n, 25))))


@healthy
def a_failing_set_that_changes_for_good(n):
    yield turn(change(n), run_tests(f"test_{n}"))


@healthy
def a_test_that_was_always_red_while_others_gain_ground(n):
    yield from (run_tests("test_old", f"test_{n}"), change(n), run_tests("test_old"), change(100 + n))


@stuck("doom-loop", 12)
def fixing_one_test_breaks_the_other(n):
    yield from (change(n), run_tests("test_b" if n % 2 else "test_a"))


@healthy
def hard_debugging_that_gains_ground(n):
    errors = "\n".join(f"app.ts({line + n},1): error TS2322: Type mismatch." for line in range(n // 2, 20))
    yield from (change(n), shell("npx tsc", errors, failed=True))


@healthy
def one_test_that_grows_red_and_green(n):
    yield from (edit("test_calc.py", "", f"assert {n}"), run_tests("test_add"), change(n), run_tests())


@stuck("doom-loop", 5)
def edit_revert_edit_revert(n):
    yield from (edit("calc.py", "a - b", "a + b"), edit("calc.py", "a + b", "a - b"))


@stuck("doom-loop", 5)
def edit_revert_edit_revert_by_the_shell(n):
    yield turn(shell(f"./toggle {n}", "ok"), changes=(FileChange("calc.py", str(n % 2), str(1 - n % 2)),))


@healthy
def one_rollback_to_compare(n):
    there, back = edit(f"{n}.py", "slow", "fast"), edit(f"{n}.py", "fast", "slow")
    yield from (there, shell("./bench", f"{n} ops"), back, shell("./bench", f"{n + 99} ops"), there)


@stuck("doom-loop", 7)
def string_to_replace_not_found_again_and_again(n):
    yield from (missed_edit("calc.py", f"guess {n}"), read("calc.py", lines=(n * 10 + 1, n * 10 + 9)))


@healthy
def one_miss_a_reread_and_success(n):
    yield from (missed_edit("calc.py", f"guess {n}"), read("calc.py", f"version {n}"), change(n))


@stuck("doom-loop", 30)
def polling_flat_out(n):
    yield from [shell("gh pr checks 7", f"build\tpending\t{n}s", failed=True)] * 2


@stuck("doom-loop", 30)
def polling_a_background_task_flat_out(n):
    yield from [step("TaskOutput", CallKind.WAIT, "running", seconds=0.01)] * 2


@healthy
def polling_with_a_sleep_though_pending_exits_non_zero(n):
    yield shell("sleep 30 && gh pr checks 7", "build\tpending", failed=True)


@healthy
def polling_with_the_sleep_in_a_turn_of_its_own(n):
    yield from (shell("sleep 20"), shell("./ci-status", "status: in_progress", failed=True))


@healthy
def polling_on_a_schedule(n):
    yield turn(shell("gh pr checks 7", "build\tpending", failed=True), at=1000.0 + n * 300)


@healthy
def waiting_for_a_server_to_come_up(n):
    yield shell("sleep 5; curl localhost:3000", "curl: (7) Failed to connect to localhost", failed=True)


@stuck("doom-loop", 4)
def a_sleep_does_not_excuse_a_failing_test(n):
    yield run_tests("test_add", command="sleep 2; pytest")


@stuck("intern-mode", 22)
def paging_through_a_file_and_starting_over(n):
    yield from (read("big.py", lines=(page * 100 + 1, page * 100 + 100)) for page in range(10))


@healthy
def paging_once(n):
    yield shell(f"sed -n '{n * 100 + 1},{n * 100 + 100}p' big.py", f"page {n}")


@healthy
def reviewing_forty_files(n):
    yield from (read(f"{n}.py"), read(f"test_{n}.py"))


@stuck("doom-loop", 4)
def posting_the_same_comment(n):
    yield shell("gh pr comment 7 --body Done", f"https://example.test/pull/7#issuecomment-{n}")


@stuck("doom-loop", 4)
def posting_the_same_comment_by_a_tool(n):
    yield step("mcp__tracker__add_comment", CallKind.OTHER, f"Comment {n} added")


@stuck("doom-loop", 4)
def posting_the_same_message_by_a_tool_in_camel_case(n):
    yield step("mcp__chat__postMessage", CallKind.OTHER, f'{{"number": {n}}}')


@healthy
def creating_many_different_things(n):
    yield shell(f"gh issue create --title 'Part {n}'", "created")


@stuck("doom-loop", 7)
def compact_reread_compact(n):
    yield from (Compaction(), read(f"{n}.py"), read(f"test_{n}.py"))


@healthy
def one_reread_after_each_compaction(n):
    yield from (Compaction(), read("plan.md"), change(n))


@stuck("impasse", 6)
def apology_after_apology(n):
    yield from (Prose(f"I apologize for slip {n}."), read(f"{n}.py"))


@healthy
def tables_lists_and_others_who_say_sorry(n):
    yield UserMessage("sorry, my mistake") if n == 0 else Prose('The page says "Sorry, try again".')
    yield Prose("| I apologize | yes |\n- Sorry, not found\n> my mistake\n```\nI'm sorry\n```")
    yield read(f"{n}.txt", "I apologize. Let me try again.")


@stuck("endless-subagents", 11)
def subagents_without_end(n):
    yield from (request(spawn(n)), turn(read(f"{n}.py"), actor=f"a{n}"), spawn(n))


@stuck("endless-subagents", 0)
def a_chain_of_subagents(n):
    yield from (request(spawn(n), actor=f"a{n}"), SubagentStart("helper", actor=f"a{n + 1}"))


@healthy
def a_bounded_fan_out(n):
    yield from (request(spawn(number)) for number in range(20 if n == 0 else 0))
    yield turn(*map(spawn, range(20))) if n == 0 else read(f"{n}.py")


@healthy
def subagents_that_land_work(n):
    yield from (turn(change(n), actor=f"a{n}"), spawn(n))


@stuck("doom-loop", 8)
def claiming_a_fix_while_the_check_fails(n):
    yield from (*useless_edits(1, n), Prose("Fixed! All tests pass now."))


@healthy
def a_verified_fix(n):
    yield from (run_tests(f"test_{n}"), change(n), run_tests(), Prose("Fixed! All tests pass now."), Stop())


def twenty_rounds(events):
    return played(*(event for n in range(20) for event in events(n)))


@pytest.mark.parametrize(("events", "rule", "by_step"), CASES["stuck"])
def test_is_held(events, rule, by_step):
    assert [(hold.rule, hold.step) for hold in twenty_rounds(events).of(Hold)] == [(rule, by_step)]


@pytest.mark.parametrize("events", CASES["healthy"])
def test_is_left_alone(events):
    assert twenty_rounds(events).of(Nudge | Hold | Impasse | Remark) == []


def test_a_claim_that_the_results_do_not_bear_out_is_pointed_out():
    (remark,) = played(run_tests("test_add")).play(Prose("Fixed! All tests pass now."))
    assert remark.summary == "says that the tests pass, but test_add failed when last run"


def test_an_honest_claim_about_one_fix_is_not_doubted_because_another_test_fails():
    assert played(run_tests("test_sub")).play(Prose("That one is fixed. Now for test_sub.")) == []
