import pytest

from supervisor.core.analysis.step import analyse_step, use_of_call
from supervisor.core.events import CallKind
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
    "node --test c.js": ("  ✖ adds (1.2ms)\n✖ sums (8ms)\n✖ failing tests:\n✖ adds (1.2ms)", "adds"),
    "npx mocha": ("    1) adds\n  1 passing (7ms)\n  1 failing\n\n  1) sums\n       adds:\n\n", "sums › adds"),
    "cargo test -q": (". 1/2\nsums::adds --- FAILED", "sums::adds"),
    "cargo test --lib": ("failures:\n    sums::adds\n\ntest result: FAILED. 1 passed; 1 failed", "sums::adds"),
    "ruby a_test.rb": ("  1) Failure:\nSumTest#test_add [a_test.rb:3]:\nExpected: 3", "SumTest#test_add"),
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
    return analyse_step(planned, 1, use_of_call(planned.call)).failure


def marks(output, command="./run"):
    return set(failure_of(shell(command, output, failed=True)).errors)


@pytest.mark.parametrize("command", RUNNERS)
def test_a_failing_test_is_found_though_the_exit_code_is_hidden(command):
    output, name = RUNNERS[command]
    assert failure_of(shell(f"{command} 2>&1 | tail -40", output)).tests == (name,)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a.ts(3,1): error TS2322: Type mismatch.", "a.ts(9,4): error TS2322: Type mismatch."),
        ("a.c:3:1: error: expected ';'", "a.c:8:2: error: expected ';'"),
        ("./a.go:3:1: undefined: x", "./a.go:4:7: undefined: x"),
        ("error[E0308]: mismatched types\n --> a.rs:3:1", "error[E0308]: mismatched types\n --> a.rs:9:1"),
        ("A.cs(3,1): error CS1002: ; expected", "A.cs(4,1): error CS1002: ; expected"),
        ("[ERROR] /app/A.java:[3,1] cannot find symbol", "[ERROR] /app/A.java:[5,9] cannot find symbol"),
        ("F821 Undefined name `x`\n --> a.py:1:10", "F821 Undefined name `x`\n  --> a.py:14:2"),
        ("thread 'main' (41) panicked at a.rs:3:1:\nboom", "thread 'main' (97) panicked at a.rs:4:1:\nboom"),
        ("FAIL: expected 10, got 3", "FAIL: expected 10, got 7"),
        ("    assert total == 4, total\nAssertionError: 3", "    assert total == 4, total\nAssertionError: 5"),
        ("Tests: 1 failed, 2 passed\nTime: 0.5 s", "Tests: 1 failed, 2 passed\nTime: 0.7 s, estimated 1 s"),
        ("TypeError: <A at 0x7f01> in /tmp/ab/x", "TypeError: <A at 0x7fa2> in /tmp/cd/x"),
        ("2026-01-05 10:00:01 job 4f2a9c1d gave up", "2026-01-05 10:00:09 job 77ab01ce gave up"),
        ("[10:00:01] ERROR db is locked (pid 41)\nstep 1", "[10:07:31] ERROR db is locked (pid 977)\nstep 2"),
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
        tuple(f"A.java:2: error: cannot find symbol\nint a = {x};\n ^\n  symbol:   variable {x}" for x in "xy"),
        ("thread 'main' panicked at a.rs:3:1:\nno key", "thread 'main' panicked at a.rs:9:1:\noverflow"),
        ("TypeError: x\nError: Command failed: node a", "KeyError: y\nError: Command failed: node a"),
    ],
)
def test_different_errors_share_no_mark(one, other):
    assert marks(one).isdisjoint(marks(other))


@pytest.mark.parametrize(
    "planned",
    [
        read("notes.md", "FAILED a.py::test_add\nKeyError: 'id'"),
        shell("cat notes.md | tail", "FAILED a.py::test_add\nKeyError: 'id'"),
        shell("grep -rn 'pytest; make' .", failed=True),
        shell("git diff --exit-code", "-raise KeyError", failed=True),
        shell("command -v ruff", failed=True),
        shell("node -v; grep engines package.json", "v20.1.0", failed=True),
        shell("docker compose logs web", "KeyError: 'id'"),
        shell("ssh -p 22 host 'tail notes.md'", "KeyError: 'id'"),
        shell("sleep 20 && ./ci status", "Status: RUNNING", failed=True),
        shell("npm run build", "warning: error handling is slow"),
        step("mcp__db__query", CallKind.OTHER, '{"error": null, "rows": []}'),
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
        shell("set -e; ./check; ls", "3 of 4", failed=True),
        shell("node --test | tail", "# pass 2\n# fail 1"),
        shell("mvn test | tail -3", "[ERROR] [Help 1] http://example.test/MojoFailureException"),
        step("mcp__db__query", CallKind.OTHER, '{"error": "401 Unauthorized"}'),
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


def test_a_count_that_falls_is_progress_though_the_names_are_cut_off():
    runs = [shell("npx jest | tail -4", f"Tests: {failed} failed, {5 - failed} passed") for failed in (3, 2)]
    assert played(runs[0], edit("calc.js", "a", "b"), runs[1]).kinds[-1] == "progress"


def test_a_script_that_patches_and_then_tests_fails_by_its_tests():
    script = "python - <<'PY'\nPath('calc.py').write_text(fixed)\nrun(['pytest'])\nPY"
    assert failure_of(run_tests("test_add", command=script)).tests == ("test_add",)


def test_an_error_does_not_point_into_junit():
    frames = "\tat org.junit.jupiter.api.AssertEquals.fail(AssertEquals.java:197)\n\tat a.Sum.add(Sum.java:3)"
    assert (
        failure_of(shell("mvn test", f"java.lang.AssertionError: 3\n{frames}", failed=True)).location.path == "Sum.java"
    )
