"""A state disk that is full for a moment, by a limit on file sizes that the kernel enforces."""

import contextlib
import resource

from click.testing import CliRunner

from supervisor.cli.main import main
from supervisor.core.events import KeepGoing, UserMessage
from supervisor.journal import store
from supervisor.view.events import End, JournalGap
from tests.session.live import journal_of, live_session, play
from tests.support.scenario import GOAL, read, useless_edits

NOTICE = "the journal has a gap: 3 events could not be written"


@contextlib.contextmanager
def files_end_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def disk_is_full(session):
    """There is room for a part of one more line."""
    return files_end_at(store.journal_path(session.plan.id).stat().st_size + 20)


def output_of(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


async def test_the_journal_goes_on_and_every_reader_tells_of_the_gap(tmp_path):
    async with live_session(tmp_path) as session:
        session.host.enter_conversation("one", resumed=False)
        play(session, UserMessage(GOAL))
        with disk_is_full(session):
            play(session, read("a.py"), read("b.py"), read("c.py"))
            assert session.snapshot().warnings == ("degraded: the journal",)
        play(session, *useless_edits(4))
        assert session.snapshot().warnings == (NOTICE,)
    journal = journal_of(session)
    rows = list(journal.rows())
    assert (journal.skipped_lines, journal.lost_events) == (0, 3)
    assert isinstance(rows[-1].event, End)
    assert rows[-1].counters.turns == 11
    assert NOTICE in journal.path.with_name("postmortem-1.md").read_text()
    assert NOTICE in output_of("report", session.plan.id)
    assert NOTICE in output_of("replay", session.plan.id)
    assert "judge" not in output_of("replay", session.plan.id)

    async with live_session(tmp_path) as resumed:
        assert resumed.host.enter_conversation("one", resumed=True)
        assert resumed.snapshot().status.hold
        assert resumed.snapshot().status.turns == 11
        assert NOTICE in resumed.snapshot().feed[-1].summary


async def test_a_hold_and_its_release_within_the_gap_are_written_afterwards(tmp_path):
    async with live_session(tmp_path) as session:
        with disk_is_full(session):
            session.host.enter_conversation("one", resumed=False)
            play(session, UserMessage(GOAL), *useless_edits(4), KeepGoing())
    assert "Released: keep going" in journal_of(session).path.with_name("postmortem-1.md").read_text()
    assert store.session_of_conversation("one") == session.plan.id
    assert sum(row.event.events for row in journal_of(session).rows() if isinstance(row.event, JournalGap)) == 7


async def test_a_disk_that_is_full_at_the_launch_only_delays_the_journal(tmp_path):
    async with contextlib.AsyncExitStack() as running:
        with files_end_at(0):
            session = await running.enter_async_context(live_session(tmp_path))
        play(session, UserMessage(GOAL))
        assert session.snapshot().warnings == ()
    journal = journal_of(session)
    assert journal.header.cwd == str(tmp_path)
    assert GOAL in [getattr(row.event, "text", "") for row in journal.rows()]
    assert journal.damage == ""
