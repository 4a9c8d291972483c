"""What a row of the inbox says, and the order of the rows."""

from dataclasses import replace

import pytest

from supervisor.core.receipt.facts import ChangedFile, CheckKind, CheckResult, CheckRun, Receipt
from supervisor.core.status import Gauge, Status
from supervisor.view.needs import urgency
from supervisor.view.rows import row_of, rows_of, tally
from supervisor.view.snapshot import STOPPED_ON_AN_ERROR, Need, Snapshot, State

PASSED = CheckRun("pytest", CheckKind.TESTS, CheckResult.PASSED, "48 passed")
FAILED = CheckRun("ruff", CheckKind.LINT, CheckResult.FAILED, "3 errors")
WORKING = Snapshot("5e1ab2c4", "claude-code", "/code/api", State.WORKING, 10.0)


def finished(**facts):
    status = Status(True, Gauge(0), receipt=Receipt(**facts))
    return replace(WORKING, state=State.WAITING, needs=Need.FINISHED, needs_since=20.0, status=status)


@pytest.mark.parametrize(
    ("facts", "symbol", "begins"),
    [
        ({"checks": (PASSED,)}, "✓", "pytest: 48 passed"),
        ({"checks": (replace(PASSED, edits_since=2),)}, "~", "pytest: 48 passed, 2 edits since"),
        ({"checks": (replace(PASSED, edits_since=None),)}, "◇", "pytest: 48 passed, files may have changed"),
        ({"checks": (PASSED, FAILED)}, "✗", "ruff: 3 errors"),
        ({"checks": (PASSED,), "last_words": "It works. Shall I push?"}, "?", "Shall I push? · pytest"),
        ({"checks": (FAILED,), "last_words": "Shall I go on?"}, "✗", "Shall I go on? · ruff"),
        ({"checks": (PASSED,), "running": ("npm run dev",)}, "…", "pytest: 48 passed · 1 command"),
        ({"checks": (PASSED,), "error": "Overloaded"}, "!", "error: Overloaded"),
        ({"files": (ChangedFile("a.py", 1, 0),)}, "◇", "no check seen"),
    ],
)
def test_only_checks_that_are_green_and_fresh_earn_the_tick(facts, symbol, begins):
    row = row_of(finished(**facts))
    assert (row.mark.symbol, row.detail[: len(begins)]) == (symbol, begins)


def test_an_error_whose_words_are_not_known_earns_no_tick():
    row = row_of(replace(finished(checks=(PASSED,)), detail=STOPPED_ON_AN_ERROR))
    assert (row.mark.symbol, row.reason) == ("!", "stopped on an error")


def test_only_sessions_that_share_a_project_show_their_ids():
    sessions = [WORKING, replace(WORKING, id="9f03d7e1"), replace(WORKING, id="77aa77aa", cwd="/code/web")]
    assert [row.name for row in rows_of(sessions)] == ["api 5e1a", "api 9f03", "web"]


def test_a_finish_that_was_seen_steps_back():
    seen, unseen = replace(finished(), is_seen=True, needs_since=1.0), finished()
    assert sorted([seen, unseen], key=urgency) == [unseen, seen]
    assert tally([seen, unseen, replace(WORKING, state=State.ENDED)]) == ("1 needs you", "2 live, 1 ended")
