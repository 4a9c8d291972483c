import json

import pytest

from supervisor.core.engine import Engine
from supervisor.core.events import Call, CallKind, Outcome, Step, Turn, UserMessage
from supervisor.core.limits import Limits, RetryGateLimits
from supervisor.core.retry.categories import classify, excerpt
from supervisor.core.retry.documentation import documentation_url
from supervisor.core.verdicts import Hold, Nudge
from supervisor.masking import Masker
from supervisor.workspace.rigour import LiveGateState

URL = "https://wiki.example.test/network"
LIMITS = Limits(retry_gate=RetryGateLimits(doc_sources={"network": URL}))


def ran(command, output, outcome=Outcome.ERROR):
    return Step(Call("1", "Bash", CallKind.SHELL, command, command), output, outcome)


NETWORK = [
    ran("node db.js", "Error: connect ECONNREFUSED 127.0.0.1:5432"),
    ran("python sync.py", "TimeoutError: timed out"),
    ran("git fetch", "fatal: unable to access: Could not resolve host: git.example.test"),
]
SUCCESS = ran("make", "built", Outcome.OK)


def interventions(steps, limits=LIMITS):
    judge = Engine(limits)
    turns = [Turn(step if isinstance(step, tuple) else (step,)) for step in steps]
    return [verdict for turn in turns for verdict in judge.feed(turn) if isinstance(verdict, Nudge | Hold)]


@pytest.mark.parametrize(
    ("error", "category"),
    [
        ("Error [ERR_REQUIRE_ESM]: require() of ES Module", "module_resolution"),
        ("ModuleNotFoundError: No module named 'x'", "module_resolution"),
        ("error[E0432]: unresolved import `x`", "module_resolution"),
        ("java.lang.ClassNotFoundException: a.B", "module_resolution"),
        ("Build Failed: Cannot find module 'x'", "module_resolution"),
        ("FUNCTION_INVOCATION_FAILED", "deployment"),
        ("Deployment to production failed: timeout", "deployment"),
        ("TypeError: x is not a function", "runtime_error"),
        ("compilation finished with 2 errors", "runtime_error"),
        ("panic: runtime error: index out of range", "runtime_error"),
        ("dial tcp 10.0.0.1:80: i/o timeout", "network"),
        ("ETIMEDOUT", "network"),
        ("bash: ./run: Permission denied", "permissions"),
        ("JavaScript heap out of memory", "resources"),
        ("killed: OOM", "resources"),
        ("test_zoom failed in the room", "general"),
        ("bad value for --timeout in get(timeout=5)", "general"),
        ("deploy " * 1_500_000, "general"),
    ],
    ids=lambda value: value[:30],
)
def test_categories(error, category):
    assert classify(error) == category


@pytest.mark.parametrize(
    ("error", "site"),
    [
        ("ModuleNotFoundError: No module named 'x'", "docs.python.org"),
        ("Error: Cannot find module 'x'", "nodejs.org"),
        ('File "a.py", line 1\nTypeError: bad', "docs.python.org"),
        ("TypeError: x is not a function", "developer.mozilla.org"),
        ("main.go:3: no required module provides package x", "go.dev"),
        ("error[E0432]: unresolved import", "doc.rust-lang.org"),
        ("java.net.ConnectException", "docs.oracle.com"),
        ("FUNCTION_INVOCATION_FAILED", "vercel.com"),
    ],
)
def test_the_hint_points_at_the_language_that_failed(error, site):
    assert documentation_url(classify(error), error, {}).startswith(f"https://{site}/")


def test_a_long_error_is_kept_as_the_line_that_matters():
    assert excerpt("noise\n" * 200 + "open: EACCES /etc/x\n" + "noise\n" * 200, "permissions") == "open: EACCES /etc/x"


def test_three_different_network_failures_nudge_with_the_configured_url():
    (nudge,) = interventions(NETWORK)
    assert (type(nudge), nudge.rule, nudge.step) == (Nudge, "retry-gate", 3)
    assert "Retry Loop Detected: network" in nudge.message
    assert URL in nudge.message


def test_the_url_also_arrives_when_the_doom_loop_fires():
    assert sum(URL in nudge.message for nudge in interventions([NETWORK[0]] * 3)) == 1


@pytest.mark.parametrize(
    "steps",
    [
        [*NETWORK[:2], SUCCESS, NETWORK[2]],
        [tuple(NETWORK)],
        [*NETWORK[:2], ran("./run", "Permission denied")],
        [ran(f"pytest t{n}.py", f"FAILED t{n}.py::test_{n} - TimeoutError\n1 failed in 1s") for n in range(3)],
    ],
    ids=["a success between", "one batch", "another category", "failing tests"],
)
def test_what_does_not_fail_the_gate(steps):
    assert interventions(steps) == []


def edited(number):
    return Step(Call("1", "Write", CallKind.WRITE, str(number), path="main.go", new_text=str(number)), "", Outcome.OK)


def test_unsorted_errors_that_each_give_way_to_an_edit_are_no_retries():
    failures = [ran("./tool", f"Error: {error}") for error in ("unused import", "no repository", "bad flag")]
    assert interventions([step for each in enumerate(failures) for step in (edited(each[0]), each[1])]) == []
    assert [nudge.rule for nudge in interventions(failures)] == ["retry-gate"]


def test_an_edit_does_not_clear_a_named_category():
    assert interventions([step for each in enumerate(NETWORK) for step in (edited(each[0]), each[1])])


def test_reporting_a_failure_over_mcp_is_no_success():
    calls = [Call("1", "mcp__supervise__rigour_record_failure", CallKind.OTHER, str(number)) for number in range(3)]
    reports = [Step(call, call.arguments, Outcome.OK) for call in calls]
    (nudge,) = interventions([step for pair in zip(NETWORK, reports, strict=True) for step in pair])
    assert URL in nudge.message


def test_the_settings():
    assert interventions(NETWORK, Limits(retry_gate=RetryGateLimits(enabled=False))) == []
    (nudge,) = interventions(NETWORK, Limits(retry_gate=RetryGateLimits(max_retries=2, auto_classify=False)))
    assert nudge.summary == "2 general failures in a row"


def test_the_gauge_shows_the_category_and_a_direction_clears_it():
    judge = Engine(LIMITS)
    judge.feed(Turn((NETWORK[0],)))
    gauge = judge.status().retries
    assert (gauge.value, gauge.limit, gauge.label) == (1, 3, "network")
    judge.feed(UserMessage("The database is up now"))
    assert judge.status().retries.value == 0


def test_a_live_session_keeps_the_state_only_where_rigour_is_used(tmp_path):
    assert LiveGateState.for_project(tmp_path, LIMITS, Masker({})) is None
    (tmp_path / "rigour.yml").touch()
    state, judge, file = (
        LiveGateState.for_project(tmp_path, LIMITS, Masker({})),
        Engine(LIMITS),
        tmp_path / ".rigour/state.json",
    )
    for step in NETWORK:
        state.record(judge.feed(Turn((step,))))
    assert json.loads(file.read_text())["failureHistory"]["network"]["count"] == 3
    state.record(judge.feed(Turn((SUCCESS,))))
    assert json.loads(file.read_text()) == {"failureHistory": {}}
    assert state.problems == ()


def test_a_state_that_cannot_be_written_is_a_problem_and_not_a_crash(tmp_path):
    (tmp_path / ".rigour").touch()
    state = LiveGateState.for_project(tmp_path, LIMITS, Masker({}))
    state.record(Engine(LIMITS).feed(Turn((NETWORK[0],))))
    (problem,) = state.problems
    assert "state.json cannot be used" in problem
