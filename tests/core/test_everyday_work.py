"""Everyday work that repeats a call or an error, beside the loop that it is most like."""

from dataclasses import replace

import pytest

from supervisor.core.analysis.step import analyse_step, use_of_call
from supervisor.core.events import CallKind
from supervisor.core.verdicts import Hold
from tests.support.scenario import edit, played, read, request, run_tests, shell, step, turn

NAMES = ["cart", "order", "user", "stock", "price", "tax", "mail", "auth", "feed", "map", "job", "log", "tag", "pay"]
HEALTHY, STUCK = [], []


def healthy(events):
    HEALTHY.append(pytest.param(events, id=events.__name__))


def stuck(events):
    STUCK.append(pytest.param(events, id=events.__name__))


def change(n, path="app.py"):
    return edit(path, f"v{n}", f"v{n + 1}")


def failing(command, output):
    return shell(command, output, failed=True)


def traceback(path, error):
    return f'Traceback (most recent call last):\n  File "{path}", line 3, in run\n    go()\n{error}'


def type_error(name):
    return f"{name}.ts(4,1): error TS2339: Property 'id' does not exist."


@healthy
def one_rust_error_fixed_in_file_after_file(n, name):
    yield failing("cargo check", f"error[E0308]: mismatched types\n  --> src/{name}.rs:{n}:5")
    yield change(n, f"src/{name}.rs")


@healthy
def one_lint_error_fixed_in_file_after_file(n, name):
    yield failing(f"npx eslint {name}.ts", f"/app/{name}.ts\n  3:1  error  Unexpected any  no-explicit-any")
    yield change(n, f"{name}.ts")


@stuck
def one_error_that_moves_between_two_files(n, name):
    yield failing("python -m app", traceback(f"{NAMES[n % 2]}.py", "NameError: name 'np' is not defined"))
    yield change(n, f"{NAMES[n % 2]}.py")


@stuck
def one_error_from_script_after_script(n, name):
    yield change(n, f"{name}.py")
    yield shell(f"python {name}.py", traceback(f"{name}.py", "django.core.exceptions.ImproperlyConfigured: no apps"))


@healthy
def a_rebase_through_one_conflict_after_another(n, name):
    yield failing("git rebase --continue", f"CONFLICT (content): Merge conflict in {name}.py")
    yield change(n, f"{name}.py")


@healthy
def a_build_that_works_without_saying_so(n, name):
    yield from (change(n, f"{name}.c"), shell("make", "cc -o app main.c"))


@healthy
def one_old_failure_while_more_and_more_tests_pass(n, name):
    yield from (run_tests("test_net", passed=4 + n), change(n, f"{name}.py"))


@stuck
def one_failure_on_one_branch_checked_out_again_and_again(n, name):
    yield from (change(n), run_tests("test_add", command=f"git checkout main && pytest -k 'add or {name}'"))


@healthy
def one_syntax_error_after_another(n, name):
    yield from (change(n), failing("php -l app.php", f'PHP Parse error: unexpected token "{name}" on line {n}'))


@healthy
def one_heading_over_different_particulars(n, name):
    yield from (change(n), failing("terraform validate", f'│ Error: Unsupported\n│ No argument is named "{name}".\n╵'))


@stuck
def one_finding_of_an_unknown_linter_behind_a_filter(n, name):
    yield from (change(n), shell("shellcheck run.sh | head", f"In run.sh line {n}:\nrm $file\n   ^-- SC2086 (info)"))


@stuck
def one_failure_from_run_after_run_in_the_background(n, name):
    yield replace(shell("mix test", f"Running as {name}"), running=True, process=name, saved_to=f"/t/{name}.output")
    yield read(f"/t/{name}.output", "     1\t  1) test syncs a row (SyncTest)\n     2\t4 tests, 1 failure")


@stuck
def reworded_queries_that_find_one_row(n, name):
    yield shell(f"sqlite3 app.db \"select id from jobs where note like '%{name}%'\"", "812|stuck")


@stuck
def one_conflict_on_new_branch_after_new_branch(n, name):
    yield shell(f"git checkout -b {name} origin/release", f"Switched to a new branch '{name}'")
    yield failing("git cherry-pick 7ac91e2", "CONFLICT (content): Merge conflict in tax.rb")


@healthy
def reading_files_that_differ_only_in_their_numbers(n, name):
    yield read(f"runs/{name}.json", f'{{"accuracy": 0.{n * 37 % 100}, "epochs": 12, "loss": 0.{n}}}')


@stuck
def a_crash_after_a_banner(n, name):
    yield from (change(n), failing("./app", "Starting...\nSegmentation fault"))


@stuck
def one_failure_beside_a_suite_that_always_passed(n, name):
    yield from (run_tests("test_add"), change(n), run_tests(command="pytest other.py"))


@healthy
def a_total_that_falls_behind_tail(n, name):
    yield shell("mypy . | tail -2", f"z.py:1: error: Missing return\nFound {90 - n} errors in 9 files")
    yield change(n, f"{name}.py")


@healthy
def a_long_list_worked_off_behind_head(n, name):
    yield shell("npx tsc | head -5", "\n".join(type_error(f"file{k}") for k in range(n, n + 5)))
    yield change(n, f"file{n}.ts")


@stuck
def one_error_that_stays_while_the_edited_file_keeps_breaking(n, name):
    yield failing("npx tsc", f"a.ts(1,1): error TS2304: Cannot find name '{name}'.\n{type_error('b')}")
    yield change(n, "a.ts")


@stuck
def an_error_in_the_edited_file_between_commits(n, name):
    yield from (change(n, "a.ts"), failing("npx tsc", type_error("a")))
    yield shell(f"git commit -am {name}", f"[main 9fceb02] {name}")


@stuck
def guesses_that_are_committed_and_deployed(n, name):
    yield from (change(n, "tsconfig.json"), shell(f"git commit -am {name}", f"[main 9fceb02] {name}"))
    yield failing("./deploy", type_error("legacy"))


@healthy
def a_test_that_gets_further_each_time(n, name):
    error = ("ImportError", "AttributeError", "TypeError", "KeyError", "AssertionError")[n % 5]
    yield from (failing("pytest", f"FAILED a.py::test_{n // 5} - {error}: {name}\n1 failed"), change(n))


@stuck
def a_test_that_swings_between_two_exceptions(n, name):
    yield from (failing("pytest", f"FAILED a.py::test_a - {('Key', 'Type')[n % 2]}Error: x\n1 failed"), change(n))


@healthy
def go_subtests_one_after_another(n, name):
    yield failing("go test ./...", f"--- FAIL: TestParse (0.00s)\n    --- FAIL: TestParse/{name} (0.00s)\nFAIL")
    yield change(n)


@healthy
def a_bisection(n, name):
    yield from (run_tests("test_add"), shell("git bisect bad", f"Bisecting: {99 - n} revisions left to test"))


@healthy
def trying_release_after_release(n, name):
    yield from (shell(f"git checkout v1.{n}", f"HEAD is now at 9fceb02 Release {name}"), run_tests("test_add"))


@stuck
def starting_over_from_one_revision(n, name):
    yield from (shell("git checkout 9fceb02", "HEAD is now at 9fceb02 Add sums"), change(n), run_tests("test_add"))


@healthy
def sites_that_time_out_during_research(n, name):
    yield step("WebSearch", CallKind.SEARCH, f"results for {name}", command=name)
    yield step("WebFetch", CallKind.OTHER, "timeout of 10000ms exceeded", True, command=f"https://{name}.org/a")


@healthy
def paging_through_a_program(n, name):
    yield from (shell("tmux send-keys Enter"), shell("tmux capture-pane -p", f"screen {name}"))


@healthy
def scrolling_in_a_browser(n, name):
    yield from (step("scroll", CallKind.OTHER, "Scrolled"), step("page_text", CallKind.OTHER, f"page {name}"))


@healthy
def reviewing_one_branch_after_another(n, name):
    yield from (shell(f"gh pr checkout {n}", f"Switched to {name}"), run_tests(), shell("git switch main", "On main"))


@stuck
def a_repeat_hidden_between_searches_of_an_unknown_tool(n, name):
    yield from (shell("./status", "idle"), step("lookup", CallKind.OTHER, f"about {name}", command=name))


@healthy
def mutations_that_the_tests_catch(n, name):
    yield from (edit("a.py", "good", name), run_tests(f"test_{name}"), edit("a.py", name, "good"))


@healthy
def subagents_whose_work_is_logged_elsewhere(n, name):
    yield step("Agent", CallKind.SPAWN, f"I implemented {name}, and its tests pass.", command=f"Build {name}")


@stuck
def subagents_that_are_seen_to_do_nothing(n, name):
    spawn = step("Agent", CallKind.SPAWN, f"I implemented {name}, and its tests pass.", command=f"Build {name}")
    yield from (request(spawn), turn(read(f"{name}.py"), actor=f"agent{n}"), spawn)


def failure_of(planned):
    return analyse_step(planned, 1, use_of_call(planned.call)).failure


def holds_in(events):
    return played(*(event for n, name in enumerate(NAMES) for event in events(n, name))).of(Hold)


@pytest.mark.parametrize("events", HEALTHY)
def test_is_not_held(events):
    assert holds_in(events) == []


@pytest.mark.parametrize("events", STUCK)
def test_is_held(events):
    assert holds_in(events)


def test_a_script_that_prints_nothing_may_be_silent():
    assert played(*(shell(f'python -c "import app.{name}"') for name in NAMES[:8])).actions == []


@pytest.mark.parametrize(
    "planned",
    [
        failing("kubectl exec api -n prod -- grep -r token /etc", ""),
        shell("git -c color.ui=never --no-pager show", "TypeError: x is undefined"),
        failing("npx tsc | grep -c error", "0"),
        shell("pip install rich", "ERROR: pip's dependency resolver does not currently take into account"),
        shell("node build.js", "/home/dev/.bashrc: line 4: pyenv: command not found\ndone"),
    ],
)
def test_is_not_a_failure(planned):
    assert failure_of(planned) is None


@pytest.mark.parametrize(
    ("command", "before", "error"),
    [
        ("npm run build | tail", "Failed to compile.", "Type error: Property 'x' does not exist."),
        ("ruby a.rb | tail", "", "a.rb:3:in 'run': undefined method 'x' for nil (NoMethodError)"),
        ("pdflatex a.tex | tail", "", "! Undefined control sequence."),
        ("docker exec app python a.py", "", "KeyError: 'id'"),
        ("pytest | tail", "a.py:427: error\nFAILED a.py::test_a\nE   ", "re.error: bad escape"),
    ],
)
def test_an_error_is_found_though_the_exit_code_is_hidden(command, before, error):
    output = before + ("" if before.endswith(" ") else "\n") + error
    assert failure_of(shell(command, output)).lines[0] == error.partition("\n")[0]
