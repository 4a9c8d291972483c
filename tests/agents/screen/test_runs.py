"""Which output is one turn and which is many, as the real rules then judge it."""

import pytest

from supervisor.agents.screen.runs import Batch, RunReader
from supervisor.core.engine import Engine
from supervisor.core.events import Call, CallKind, Outcome, Step, Turn
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Hold

FAILED = "FAILED tests/test_login.py::test_token - assert 401 == 200"
MISSING = "ModuleNotFoundError: No module named 'frobnicate'"


def runs_of(bursts, pause=0.5, floods=False):
    """Each burst is printed in one go, with a pause before the next."""
    reader, now, runs = RunReader(), 100.0, []
    for burst in bursts:
        runs += reader.read(Batch(burst.splitlines(), now, now, floods))
        now += pause
        if reader.due_at is not None and reader.due_at < now:
            runs += reader.read(Batch([], reader.due_at, reader.due_at))
    return runs + reader.read(Batch([], now + 60, now + 60))


def held_at(bursts, **timing):
    judge = Engine(Limits())
    for number, run in enumerate(runs_of(bursts, **timing), 1):
        call = Call(str(number), "output", CallKind.SHELL, command="loop.sh")
        verdicts = judge.feed(Turn((Step(call, run.output, Outcome.OK if run.passed else Outcome.UNKNOWN),)))
        if any(isinstance(verdict, Hold) for verdict in verdicts):
            return number
    return None


def slow_pytest(failing, total=300):
    return [
        f"collected {total} items",
        *(f"tests/test_a.py::test_{n} FAILED [ {n // 3}%]" for n in range(failing)),
        "=========== FAILURES ===========",
        *(f"_______ test_{n} _______\nE   ConnectionError: the database is down" for n in range(failing)),
        "\n".join(f"FAILED tests/test_a.py::test_{n} - ConnectionError" for n in range(failing)),
        f"=== {failing} failed, {total - failing} passed in 61.20s ===",
    ]


def node(*names):
    failures = [
        f"✖ {name} (1.5ms)\n  AssertionError [ERR_ASSERTION]: 2 == 3\n    code: 'ERR_ASSERTION'," for name in names
    ]
    return [*failures, "\n".join(["ℹ pass 1", f"ℹ fail {len(names)}", "✖ failing tests:", *failures])]


LOOPS = {
    "node": "\n".join(node("adds")),
    "a bare test line": FAILED,
    "pytest": f"collected 3 items\ntests/test_login.py ..F [100%]\n{FAILED}\n1 failed, 2 passed in 0.{{n}}s",
    "unittest": "FAIL: test_add (a.T.test_add)\nAssertionError: 1 != 5\nRan 1 test in 0.{n}s\nFAILED (failures=1)",
    "go": "    a_test.go:9: got 3\n--- FAIL: TestAdd (0.0{n}s)\nFAIL\nFAIL\texample.com/a\t0.{n}s",
    "jest": "FAIL src/a.test.js\n  ● sums › adds\n    Expected: 4\nTests: 1 failed, 1 total",
    "a traceback": f'attempt {{n}}\nTraceback (most recent call last):\n  File "a.py", line {{n}}\n{MISSING}',
    "a bare error": MISSING,
    "two errors": "a.ts(1,1): error TS2322: wrong type\nb.ts({n},1): error TS2304: no such name",
    "a compiler": "cc -c a.c\na.c:{n}:1: error: expected ';'\nmake: *** [Makefile:2: a.o] Error 1",
    "a home-made runner": "attempt {n}\nFAIL: the login test",
    "an inline agent's box": f"│ Shell python check.py   │\n│ {MISSING}   │",
}


@pytest.mark.parametrize("output", LOOPS.values(), ids=LOOPS)
def test_the_same_failure_is_held_at_its_fourth_run_and_not_before(output):
    assert held_at([output.format(n=n) for n in range(1, 5)]) == 4
    assert held_at([output.format(n=n) for n in range(1, 4)]) is None


def test_runs_with_a_summary_need_no_pause_between_them():
    assert held_at([f"{FAILED}\n1 failed in 0.01s\n" * 4]) == 4


@pytest.mark.parametrize("floods", [False, True])
def test_a_loop_with_no_pauses_is_held_once_it_has_gone_on_for_seconds(floods):
    assert held_at([f"{FAILED}\n" * 50] * 200, pause=0.05, floods=floods) == 4


def test_a_flood_of_one_error_is_one_turn():
    assert len(runs_of([f"{MISSING}\n" * 900] * 20, floods=True)) == 1


def test_one_error_printed_many_times_in_one_go_is_one_turn():
    assert len(runs_of([f"{MISSING}\n" * 100] * 3, pause=0.04)) == 1


def test_a_slow_run_that_names_200_tests_three_times_each_is_one_whole_turn():
    [run] = runs_of(slow_pytest(200), pause=2)
    assert "200 failed" in run.output


def test_the_recap_after_a_slow_run_is_part_of_it():
    assert len(runs_of(node("adds", "subtracts", "divides"), pause=2)) == 1


def test_more_or_fewer_quick_runs_in_a_turn_are_no_progress():
    run = "attempt {}\na.c:1:20: error: 'x' undeclared\n"
    assert held_at(["".join(map(run.format, range(count))) for count in (9, 7, 5, 3)]) == 4


def test_fewer_errors_of_one_kind_are_progress():
    error = "error[E0308]: mismatched types\n --> src/lib.rs:{}:5\n  |\n  | expected due to this\n  |\n"
    assert held_at(["".join(map(error.format, range(count))) for count in (9, 7, 5, 3, 2)]) is None


@pytest.mark.parametrize("banner", ["=== Iteration {} ===", "Attempt #{} of 20", "[loop {}]"])
def test_a_loop_that_counts_its_rounds_is_held_whatever_is_said_in_them(banner):
    talk = ["\n".join([f"I will try {idea}"] * 40) for idea in ("this", "that", "another", "the first")]
    assert held_at([f"{banner.format(n)}\n{words}\n{MISSING}" for n, words in enumerate(talk)], pause=30) == 4


@pytest.mark.parametrize(
    "refusal",
    ["curl: (7) Failed to connect to localhost port 8000", "ConnectionRefusedError: [Errno 111] Connection refused"],
)
def test_a_service_gets_a_minute_to_come_up(refusal):
    assert held_at([refusal] * 25, pause=2) is None
    assert held_at([refusal] * 40, pause=2) == 4
    assert held_at([refusal] * 4, pause=30) == 4
    assert held_at([f"{FAILED}\n{refusal}"] * 4, pause=2) == 4


def test_a_slow_suite_whose_failures_shrink_is_left_alone():
    bursts = [burst for failing in (9, 8, 7, 5, 4, 3, 2, 1) for burst in slow_pytest(failing)]
    assert len(runs_of(bursts, pause=2)) == 8
    assert held_at(bursts, pause=2) is None


def test_a_loop_that_follows_another_error_is_counted_from_its_start():
    assert held_at(["KeyError: 'id'", *[MISSING] * 4], pause=2) == 5


def test_one_broken_header_in_many_files_is_one_turn():
    files = ("main", "parser", "lexer", "emit", "util", "io")
    bursts = [f"cc -c {name}.c\nall.h:3:1: error: unknown type\nmake: *** [{name}.o] Error 1" for name in files]
    assert len(runs_of(bursts)) == 1


def test_a_complaint_after_each_new_step_of_a_build_is_one_turn():
    steps = ("configure", "compile", "link", "strip", "package", "sign")
    assert len(runs_of([f"{step}\nERROR: the build cache is out of reach" for step in steps])) == 1


def test_warnings_and_passing_runs_are_no_turns():
    assert runs_of(["a.c:3:1: warning: unused variable 'error'\n5 passed in 0.1s"] * 20) == []


def test_an_inline_agents_bullets_are_not_jest_failures():
    assert runs_of(["● Read(notes.txt)\n  ⎿  Read 3 lines"] * 10) == []


@pytest.mark.parametrize(
    ("failing", "passing"),
    [
        (f"{FAILED}\n1 failed, 2 passed in 0.1s", "3 passed in 0.1s"),
        (LOOPS["unittest"], "Ran 1 test in 0.1s\nOK"),
        (LOOPS["go"], "ok  \texample.com/a\t0.1s"),
    ],
)
def test_passing_clears_the_failure(failing, passing):
    bursts = [*[failing.format(n=1)] * 3, passing, passing] * 3
    assert [run.passed for run in runs_of(bursts)] == [False, False, False, True] * 3
    assert held_at(bursts) is None


@pytest.mark.parametrize("other", ["40 passed in 0.3s", "2 passed in 0.3s", "ok  \texample.com/b\t0.1s"])
def test_another_suite_that_passes_clears_nothing(other):
    assert held_at([other, f"{FAILED}\n1 failed, 2 passed in 0.1s"] * 4) == 4


def test_a_watchers_runs_are_no_turns():
    assert runs_of([f"{LOOPS['jest']}\nWatching for file changes."] * 6) == []


@pytest.mark.parametrize("banner", [" * Running on http://127.0.0.1:5000", "Listening on port 3000"])
def test_a_servers_errors_are_no_turns_but_failing_tests_beside_it_are(banner):
    assert runs_of([banner, *["Traceback (most recent call last):\nKeyError: 'id'"] * 8]) == []
    assert held_at([banner, *[FAILED] * 4]) == 4
