import asyncio
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.client.neighbours import Neighbour
from supervisor.core.events import TaskState
from supervisor.core.status import Gauge, TaskStatus
from supervisor.core.verdicts import Flag
from supervisor.ui.drawing.bars import header, short_path
from supervisor.ui.drawing.feed import latest_entries
from supervisor.ui.drawing.receipt import checks_panel
from supervisor.ui.drawing.sidebar import counters, details, status_line, tasks, totals
from supervisor.ui.drawing.text import BLANK, hanging, plain, prose
from supervisor.ui.pacing import Pacer
from supervisor.view.snapshot import FeedEntry, Need, Role, State, Tone
from tests.ui.sessions import RECEIPT, STATUS, working


def text(rows):
    return "\n".join(row.plain for row in rows)


def counters_with(**changes):
    return text(counters(replace(STATUS, **changes), 35))


def test_controls_become_visible_and_real_text_stays():
    assert plain("\x1b[2J\x07a\r\nb\u202e\x9b\udc80") == "␛[2J␇a\nb<U+202E><U+009B><U+DC80>"
    assert plain("naïve 日本語 👩\u200d💻") == "naïve 日本語 👩\u200d💻"
    assert len(plain("x" * 10_000_000)) < 10_000


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(), st.integers(4, 60))
def test_any_text_wraps_within_its_width_with_no_control_left(words, width):
    for row in hanging(BLANK, words, width):
        assert row.cell_length <= width
        assert not any(character < " " or "\x7f" <= character <= "\x9f" for character in row.plain)


def test_a_gauge_near_its_limit_has_a_mark_as_well_as_a_colour():
    assert "▲" not in counters_with(since_progress=Gauge(7, 12, 8))
    assert "━━━━━━━━──── 8/12 ▲" in counters_with(since_progress=Gauge(8, 12, 8))


def test_intern_mode_has_no_gauge_while_it_is_off():
    assert "Intern mode    off" in counters_with(intern_mode=False)


def test_the_retry_gauge_shows_only_while_it_counts():
    assert "Retries" not in counters_with(retries=Gauge(0, 3, 2))
    assert "2/3 ▲\n└ network" in counters_with(retries=Gauge(2, 3, 2, "network"))


def test_elapsed_time_stops_at_the_end():
    assert totals(working(started_at=100.0, ended_at=4000.0), 1e9).plain == "41 turns · 182k tokens · 1 h 05"


@pytest.mark.parametrize("width", [48, 69, 100, 150])
def test_the_status_line_keeps_the_worst_check_and_the_gauges_at_any_width(width):
    line = status_line(working(status=replace(STATUS, receipt=RECEIPT)), 0, width)
    assert line.plain.startswith("✗ ruff 3 er")
    assert "intern mode 6/12  same failure 2/4" in line.plain
    assert ("~ pytest 48 passed, 2 edits since" in line.plain) == (width >= 100)
    assert line.cell_length <= width


@pytest.mark.parametrize(
    ("width", "words"),
    [(158, "■ another session, billing, is held +1"), (58, "■ billing is held +1"), (40, "■ 2 more")],
)
def test_the_header_names_the_neediest_other_session_beside_its_own_state(width, words):
    others = (Neighbour(Need.HOLD, "/srv/billing"), Neighbour(Need.PERMISSION, "/srv/web"))
    assert header(working(), Role.OWNER, "", width, others).plain.endswith(f"{words}   ● working")


def test_checks_with_no_result_share_one_row_of_the_panel_and_of_the_footer():
    receipt = replace(RECEIPT, checks=(), unread_checks=("make test", "make lint"))
    assert text(checks_panel(receipt, 35, 4)) == "? 2 checks with unknown result"
    left = replace(RECEIPT, checks=(), running=("npm run dev",), changed_tests=("test_add skipped in test_calc.py",))
    assert text(checks_panel(left, 35, 4)) == "none seen\n1 test skipped or deleted\n1 command left running"
    assert status_line(working(status=replace(STATUS, receipt=receipt)), 0, 69).plain.startswith("? 2 checks")


def test_the_feed_keeps_its_newest_entries():
    feed = tuple(FeedEntry(number, 0, Tone.NEUTRAL, f"read {number}") for number in range(50))
    assert text(latest_entries(feed, 35, 2)) == "· read 48\n· read 49"


def test_a_long_task_list_keeps_the_active_and_the_doubted():
    done = [TaskStatus(f"old {number}", TaskState.DONE) for number in range(9)]
    listed = (*done, TaskStatus("Ship", TaskState.DONE, flag="no work behind it"), TaskStatus("", TaskState.ACTIVE))
    shown = text(tasks(replace(STATUS, tasks=listed), 35, 2))
    assert shown == "? Ship\n  no work behind it\n▸ (no name)\n  and 9 more"


@pytest.mark.parametrize("width", [18, 40, 78, 158])
def test_unsupervised_is_said_at_any_width(width):
    snapshot = working(state=State.UNSUPERVISED, warnings=("no hook has arrived " * 9,), mode="observing", watchers=2)
    row = header(snapshot, Role.OWNER, "^\\ r", width)
    assert "UNSUPERVISED" in row.plain
    assert row.cell_length <= width


def test_a_path_is_shown_from_home_and_cut_at_the_front(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert short_path("/home/me/api", 20) == "~/api"
    assert short_path("/home/meg/api", 20) == "/home/meg/api"
    assert short_path("/srv/some/long/way/api", 12) == "…/way/api"
    assert short_path("/srv/a-very-long-name", 8) == "…ng-name"


def test_the_impasse_score_shows_from_the_users_own_threshold():
    assert "Impasse" not in counters_with(impasse_alert_at=36)
    assert "35 ▲" in counters_with(impasse_alert_at=35)


async def test_a_flood_of_changes_is_one_repaint():
    repaints = asyncio.Queue()
    pacer = Pacer(lambda: repaints.put_nowait(None), interval=0.01)
    for _ in range(2):
        for _ in range(1000):
            pacer.request()
        await repaints.get()
        assert repaints.empty()


def test_backticked_spans_are_code_and_nothing_else_is_markup():
    shown = prose("ran `make [bold]test` [red]twice")
    assert shown.plain == "ran make [bold]test [red]twice"
    assert [shown.plain[span.start : span.end] for span in shown.spans] == ["make [bold]test"]


@pytest.mark.parametrize("words", ["run `pip install `cat names``", "run `echo `id` now`", "undefined `add'"])
def test_a_shells_own_backticks_are_kept(words):
    assert prose(words).plain == words


@pytest.mark.parametrize(
    ("summary", "kept"),
    [
        ("`pytest " + "--some-option value " * 30 + "-q` fails again (3)", ["pytest", "fails again (3)"]),
        ("edited packages/storefront/src/checkout/totals.py", ["edited", "…/src/checkout/totals.py"]),
        ("tests/checkout/test_totals.py::test_rounding passes now", ["…::test_rounding", "passes now"]),
    ],
)
def test_a_long_feed_entry_keeps_whole_words_and_its_verb(summary, kept):
    rows = latest_entries((FeedEntry(1, 1e9, Tone.FAILURE, summary),), 35, 10)
    words = text(rows).split()[2:]
    assert len(rows) <= 2
    assert all(part in " ".join(words) for part in kept)
    assert all(word in summary.replace("`", "").split() or word.startswith("…") for word in words)


FLAGS = (Flag("waiting", "for 20 minutes"), Flag("weakened-check", "an assertion went", ("- assert total == 3",)))


@pytest.mark.parametrize("state", [State.WORKING, State.HELD, State.UNSUPERVISED])
@pytest.mark.parametrize("warnings", [(), ("no hook has arrived " * 9,)])
@pytest.mark.parametrize("flags", [(), FLAGS])
def test_the_projects_name_and_any_flag_show_at_80_columns(state, warnings, flags):
    status = replace(STATUS, flags=flags)
    snapshot = working(cwd="/srv/far/down/storefront", state=state, warnings=warnings, status=status, mode="m" * 30)
    row = header(snapshot, Role.OWNER, "", 78).plain
    assert "storefront" in row
    assert ("⚑" in row) == bool(flags)


def test_the_header_has_the_latest_flag_and_the_details_have_all():
    snapshot = working(status=replace(STATUS, flags=FLAGS))
    assert "⚑ weakened check: an assertion went +1" in header(snapshot, Role.OWNER, "", 158).plain
    assert "- assert total == 3\n⚑ waiting: for 20 minutes" in text(details(snapshot, 0, 70))
