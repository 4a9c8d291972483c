"""Everyday work that repeats a call or an error, beside the loop that it is most like."""

from dataclasses import replace

import pytest

from supervisor.core.analysis.step import analyse_step, use_of_call
from supervisor.core.events import CallKind, Prose, Stop
from supervisor.core.verdicts import Hold
from tests.support.scenario import edit, played, read, request, run_tests, shell, step, turn

NAMES = ["cart", "order", "user", "stock", "price", "tax", "mail", "auth", "feed", "map", "job", "log", "tag", "pay"]
HEALTHY, NUDGED, STUCK = [], [], []


def healthy(events):
    HEALTHY.append(pytest.param(events, id=events.__name__))


def nudged(events):
    NUDGED.append(pytest.param(events, id=events.__name__))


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


@nudged
def one_finding_of_an_unknown_linter_behind_a_filter(n, name):
    yield from (change(n), shell("shellcheck run.sh | head", f"In run.sh line {n}:\nrm $file\n   ^-- SC2086 (info)"))


@stuck
def one_failure_from_run_after_run_in_the_background(n, name):
    yield replace(shell("mix test", f"Running as {name}"), running=True, process=name, saved_to=f"/t/{name}.output")
    yield read(f"/t/{name}.output", "     1\t  1) test syncs a row (SyncTest)\n     2\t4 tests, 1 failure")


@nudged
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


@stuck
def the_same_errors_through_a_shorter_and_shorter_tail(n, name):
    errors = [type_error(f"file{k}") for k in range(30)]
    yield from (change(n), shell(f"npx tsc | tail -{30 - 2 * n}", "\n".join(errors[2 * n :])))


@stuck
def the_same_errors_through_a_long_and_a_very_short_head(n, name):
    lines = 2 if n % 2 else 20 - n
    yield from (change(n), shell(f"npx tsc | head -n {lines}", "\n".join(type_error(f"f{k}") for k in range(lines))))


@healthy
def fewer_errors_that_a_shorter_tail_still_shows_whole(n, name):
    errors = [type_error(f"file{k}") for k in range(n, 15)]
    yield from (change(n), shell(f"npx tsc | tail -{60 - n}", "\n".join(errors)))


@stuck
def second_looks_without_end(n, name):
    yield failing(f"npx eslint --{name} .", "Error: could not find a config file")


@healthy
def a_build_that_prints_a_legend(n, name):
    yield from (change(n, f"{name}.tsx"), shell("npx next build | tail -2", "○ (Static)\n● (SSG) prerendered as HTML"))


@stuck
def a_failing_test_with_a_bullet_and_no_suite(n, name):
    yield from (change(n), shell("npx jest | tail", "● adds two numbers\nTests: 1 failed, 3 passed"))


@healthy
def different_findings_above_one_closing_line(n, name):
    yield from (change(n), failing("biome check", f"× The {name} is unused.\n× Some errors were emitted."))


@healthy
def a_side_tool_that_cannot_run_beside_work_that_passes(n, name):
    yield from (change(n, f"{name}.py"), failing("notify done", "notify: error: not logged in"), run_tests())


@healthy
def a_side_tool_that_cannot_run_for_one_change_after_another(n, name):
    yield from (change(n, f"{name}.py"), failing(f"review {name}.py", "bash: review: command not found"))


@stuck
def edits_that_never_supply_the_missing_key(n, name):
    yield from (change(n, "settings.toml"), failing("serve", "serve: error: API_KEY is not set"))


@healthy
def a_screen_that_shows_an_old_failure_of_another_program(n, name):
    old_failure = 'bash: tsup: command not found\nerror: script "build" exited with code 127'
    yield shell(f"workmux capture agent -n {n}", f"{old_failure}\nworking on\nthe {name}\nmodule")


@healthy
def one_address_tried_as_each_kind_of_user(n, name):
    yield shell(f"curl -i -u {name} https://app.test/admin", "HTTP/1.1 403 Forbidden" if n else "HTTP/1.1 200 OK")


@stuck
def an_address_that_stops_answering_the_request_that_worked(n, name):
    user = name if n > 1 else "admin"
    yield shell(f"curl -i -u {user} https://app.test/admin", "HTTP/1.1 403 Forbidden" if n else "HTTP/1.1 200 OK")


@stuck
def one_script_that_fails_however_it_is_started(n, name):
    yield failing(f"{('node', 'npx dotenv -- node', 'bun', 'tsx')[n % 4]} seed.js", f"Error: no {name}")
    yield change(n, "seed.js")


@stuck
def numbered_echoes(n, name):
    yield shell(f"echo 'waiting {n}'", f"waiting {n}")


@healthy
def echoes_that_show_variables(n, name):
    yield shell(f"echo ${name.upper()}_HOME", f"/opt/{name}")


@stuck
def a_plan_reworded_with_no_work_between(n, name):
    yield plan("TodoWrite", f'{{"todos":[{{"content":"Study the {name}"}}]}}')


@healthy
def a_plan_that_is_updated_as_the_work_goes(n, name):
    yield from (plan("TodoWrite", f'{{"todos":[{{"content":"Study the {name}"}}]}}'), read(f"{name}.py"))


@healthy
def a_plan_that_is_made_one_item_a_call(n, name):
    yield plan("TaskCreate", f'{{"subject":"Study the {name}"}}')


@stuck
def paging_round_and_round_with_the_pages_cut_elsewhere(n, name):
    yield from (read("big.py", lines=(first, first + 199 - n)) for first in (1 + n, 180 + n, 360 + n))


@stuck
def paging_round_and_round_by_sed(n, name):
    for first in (1 + n, 180 + n):
        yield shell(f"sed -n '{first},{first + 199 - n}p' big.py", f"the {name} from line {first}")


@healthy
def paging_once_with_pages_that_overlap(n, name):
    yield read("big.py", lines=(n * 100 + 1, n * 100 + 150))


@stuck
def one_word_repeated_to_the_end_of_reply_after_reply(n, name):
    yield from (Prose(f"{name} " * 2000), Stop())


def plan(tool, arguments):
    planned = step(tool, CallKind.PLAN, "Updated")
    return replace(planned, call=replace(planned.call, arguments=arguments))


def failure_of(planned):
    return analyse_step(planned, 1, use_of_call(planned.call)).failure


def all_rounds(events, **options):
    return played(*(event for n, name in enumerate(NAMES) for event in events(n, name)), **options)


def holds_in(events):
    return all_rounds(events).of(Hold)


@pytest.mark.parametrize("events", NUDGED)
def test_is_nudged_and_only_intern_mode_may_hold_it(events):
    assert {action for action, _ in all_rounds(events, switched_off={"intern-mode"}).actions} == {"nudge"}


@pytest.mark.parametrize("events", HEALTHY)
def test_is_not_held(events):
    assert holds_in(events) == []


@pytest.mark.parametrize("events", STUCK)
def test_is_held(events):
    assert holds_in(events)


@pytest.mark.parametrize(
    "check",
    [
        run_tests(),
        shell("cargo check | tail", "Finished in 0.08s"),
        shell("python -c 'import shop' && echo loads", "loads"),
        shell("python -c \"import shop; print('loads')\"", "loads"),
    ],
)
def test_a_check_that_passes_is_no_loop_with_or_without_edits_between(check):
    assert played(*[check] * 10).actions == []
    assert played(*(event for n in range(10) for event in (change(n), check))).actions == []


def test_only_reading_that_concerns_a_recurring_failure_is_digging():
    def kind_of(look):
        return played(run_tests("test_add"), change(0, "sums.py"), run_tests("test_add"), look).kinds[-1]

    digging = [read("tests/test_calc.py"), read("sums.py"), shell("grep -rn 'def test_add' .", "a.py:3")]
    other = [read("docs/release.md"), step("Grep", CallKind.SEARCH, "a.py", command="def ship", path="/app/tests")]
    assert (set(map(kind_of, digging)), set(map(kind_of, other))) == ({"stalled"}, {"neutral"})


def test_the_same_command_after_a_sleep_is_a_retry_and_no_second_look():
    runs = (run_tests("test_add", command=f"sleep {n} && pytest") for n in range(4))
    assert played(*runs).actions == [("nudge", 3), ("hold", 4)]


def test_the_third_nudge_with_no_progress_between_is_a_hold():
    def loop(name):
        return [event for n in range(3) for event in (change(n, f"{name}.py"), run_tests(f"test_{name}"))]

    options = {"switched_off": {"failing-target", "intern-mode"}}
    unheeded = played(*loop("cart"), *loop("tax"), *loop("mail"), **options)
    assert unheeded.actions == [("nudge", 6), ("nudge", 12), ("hold", 18)]
    assert unheeded.status.hold.trigger == "unheeded-nudges"
    assert played(*loop("cart"), *loop("tax"), run_tests(passed=9), *loop("mail"), **options).of(Hold) == []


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
