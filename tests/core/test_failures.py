import pytest

from supervisor.core.events import CallKind
from supervisor.core.reading.step import read_step
from tests.support.scenario import edit, played, read, run_tests, shell, step

RUNNERS = {
    "pytest": ("FAILED tests/test_a.py::Sums::test_add[1-2] - assert 3 == 4\n1 failed in 0.1s", "Sums.test_add[1-2]"),
    "pytest | head": ("F.  [100%]\n==== FAILURES ====\n____ Sums.test_add ____\nE   assert 3 == 4", "Sums.test_add"),
    "pytest --color=yes": ("\x1b[31mFAILED\x1b[0m a.py::\x1b[1mtest_add\x1b[0m\r\n", "test_add"),
    "python -m unittest": ("FAIL: test_add (test_a.Sums.test_add)\nAssertionError: 3 != 4", "Sums.test_add"),
    "npx jest": (" FAIL  a.test.js\n    ✕ adds (3 ms)\n  ● sums › adds\nTests: 1 failed, 1 total", "sums › adds"),
    "npx vitest run": (" × sums > adds 3ms\n FAIL  a.test.ts > sums > adds\n", "a.test.ts > sums > adds"),
    "node --test": ("not ok 1 - adds\n# fail 1", "adds"),
    "node --test a.js": ("✖ adds (1.2ms)\nℹ pass 2\nℹ fail 1\n✖ failing tests:\n✖ adds (1.2ms)", "adds"),
    "./check.sh": ("FAIL test_add: got 3", "test_add"),
    "bun test": ("(fail) sums > adds [0.31ms]\n 1 fail", "sums > adds"),
    "go test ./...": ("--- FAIL: TestAdd (0.00s)\n    a_test.go:9: got 3\nFAIL\nok  \tx/y\t0.1s", "TestAdd"),
    "cargo test": ("test sums::adds ... FAILED\n---- sums::adds stdout ----\nerror: test failed", "sums::adds"),
    "./gradlew test": ("> Task :test FAILED\nSumTest > adds() FAILED\nBUILD FAILED in 2s", "SumTest > adds()"),
    "mvn test": (
        "[ERROR] Tests run: 2, Failures: 1, Time elapsed: 0.1 s <<< FAILURE! -- in a.SumTest\n"
        "[ERROR] a.SumTest.adds -- Time elapsed: 0.01 s <<< FAILURE!\n[ERROR]   SumTest.adds:12 expected: <4>",
        "SumTest.adds",
    ),
    "bundle exec rspec": ("2 examples, 1 failure\nrspec ./spec/a_spec.rb:4 # Sum adds", "Sum adds"),
    "dotnet test": ("  Failed Sums.Adds [3 ms]\nFailed!  - Failed:     1, Passed:     2", "Sums.Adds"),
    "turbo test": ("web:test:  FAIL  a.test.ts > adds", "a.test.ts > adds"),
}


def failure_of(planned):
    return read_step(planned, 1).failure


def marks(output, command="./run"):
    return set(failure_of(shell(command, output, failed=True)).marks)


@pytest.mark.parametrize("command", RUNNERS)
def test_a_failing_test_is_found_though_the_exit_code_is_hidden(command):
    output, name = RUNNERS[command]
    assert failure_of(shell(f"{command} 2>&1 | tail -40", output)).marks == (f"test {name}",)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a.ts(3,1): error TS2322: Type mismatch.", "a.ts(9,4): error TS2322: Type mismatch."),
        ("a.c:3:1: error: expected ';'", "a.c:8:2: error: expected ';'"),
        ("./a.go:3:1: undefined: x", "./a.go:4:7: undefined: x"),
        ("error[E0308]: mismatched types\n --> a.rs:3:1", "error[E0308]: mismatched types\n --> a.rs:9:1"),
        ("A.cs(3,1): error CS1002: ; expected", "A.cs(4,1): error CS1002: ; expected"),
        ("[ERROR] /app/A.java:[3,1] cannot find symbol", "[ERROR] /app/A.java:[5,9] cannot find symbol"),
        ("TypeError: <A at 0x7f01> in /tmp/ab/x", "TypeError: <A at 0x7fa2> in /tmp/cd/x"),
        ("2026-01-05 10:00:01 job 4f2a9c1d gave up", "2026-01-05 10:00:09 job 77ab01ce gave up"),
        ("[10:00:01] ERROR db is locked (pid 41)\nstep 1", "[10:07:31] ERROR db is locked (pid 977)\nstep 2"),
        ('File "a.py", line 3\nIndentationError: unexpected indent', 'File "a.py", line 4\nSyntaxError: invalid'),
    ],
)
def test_the_same_error_has_the_same_mark(one, other):
    assert marks(one) == marks(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("KeyError: 'id'", "KeyError: 'name'"),
        ("a.c:1:1: error: no x\nmake: *** [all] Error 1", "a.c:1:1: error: no y\nmake: *** [all] Error 1"),
        ("the disk is full\nmake: *** [all] Error 1", "bad option\nmake: *** [all] Error 1"),
        ("Error: no x\nnpm ERR! Test failed.", "Error: no y\nnpm ERR! Test failed."),
        ("    assert a == 1\nAssertionError", "    assert b == 2\nAssertionError"),
        ("TypeError: x\nError: Command failed: node a", "KeyError: y\nError: Command failed: node a"),
    ],
)
def test_different_errors_share_no_mark(one, other):
    assert marks(one).isdisjoint(marks(other))


@pytest.mark.parametrize(
    "planned",
    [
        read("ci.log", "FAILED a.py::test_add\nKeyError: 'id'"),
        shell("cat ci.log | tail", "FAILED a.py::test_add\nKeyError: 'id'"),
        shell("gh run view 7 --log-failed", "--- FAIL: TestAdd (0.00s)"),
        shell("grep -rn 'pytest; make' .", failed=True),
        shell("git diff --exit-code", "-raise KeyError", failed=True),
        shell("ls | grep nothing", failed=True),
        shell("python list.py | grep nothing", failed=True),
        shell("gh pr checks 7", "build\tpending", failed=True),
        shell("pytest", "ERROR: could not reach the cache\nDeprecationWarning: old\n5 passed, 1 warning in 0.2s"),
        shell("cargo build", "warning: unused variable\n    Finished dev"),
        shell("cargo test", "test result: ok. 3 passed; 0 failed; 0 ignored"),
        shell("npx eslint .", "  3:1  warning  no-console\n✖ 1 problem (0 errors, 1 warning)"),
        shell("git commit -m x", "[main 1a2b3c4] Handle HTTP 401 from the API"),
        shell("curl https://api.test", '{"error": null, "items": []}'),
        step("Grep", CallKind.SEARCH, "a.py:3: error: boom"),
    ],
    ids=lambda planned: planned.call.command or planned.call.tool,
)
def test_is_not_a_failure(planned):
    assert failure_of(planned) is None


@pytest.mark.parametrize(
    "planned",
    [
        shell("cat missing.txt | head", "cat: missing.txt: No such file or directory"),
        shell("bash -lc 'cd app && python a.py' || true", "Traceback (most recent call last):\nKeyError: 'id'"),
        shell("./check", failed=True),
        shell("./deploy", "Error: the change is still pending review", failed=True),
        shell("curl -s https://api.test", '{"message": "Bad credentials"}'),
        step("Read", CallKind.READ, "File does not exist.", True, path="a.py"),
    ],
    ids=lambda planned: planned.call.command or planned.call.tool,
)
def test_is_a_failure(planned):
    assert failure_of(planned) is not None


@pytest.mark.parametrize(
    ("command", "clears"),
    [
        ("pytest tests/test_calc.py -v | tail", True),
        ("uv run python -m pytest tests/", True),
        ("pytest", True),
        ("pytest -k test_add", True),
        ("make test", True),
        ("pytest tests/test_other.py", False),
        ("pytest tests/test_calc.py::test_sub", False),
        ("pytest tests/test_calc.py -k 'not test_add'", False),
        ("pytest --collect-only tests/test_calc.py", False),
        ("pytest --ignore=tests/test_calc.py", False),
    ],
)
def test_only_a_run_that_includes_the_test_clears_it(command, clears):
    failing = run_tests("test_add", command="pytest -q tests/test_calc.py")
    scenario = played(failing, edit("calc.py", "a", "b"), run_tests(command=command))
    assert (scenario.kinds[-1] == "progress") is clears


def test_tests_that_no_longer_run_are_not_a_shrinking_set():
    broken = shell("pytest -q", "E   SyntaxError: invalid syntax\n1 error in 0.1s", failed=True)
    assert played(run_tests("test_a", "test_b"), edit("calc.py", "a", "b"), broken).kinds[-1] != "progress"
