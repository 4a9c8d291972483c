"""How the feed is folded for the panel."""

from supervisor.core.events import Direction, Turn, UserMessage
from supervisor.core.verdicts import Release, TurnKind, TurnVerdict
from supervisor.view.feed import FEED_LENGTH, Feed, folded
from tests.support.scenario import shell


def feed_of(*happenings):
    feed = Feed()
    for happening in happenings:
        if isinstance(happening, TurnVerdict):
            feed.record(Turn(()), [happening])
        else:
            feed.record(happening, [Release("direction")] if isinstance(happening, Direction) else [])
    return feed


def lines(*happenings):
    return [entry.summary for entry in folded(feed_of(*happenings).entries)][::-1]


READ = TurnVerdict(TurnKind.NEUTRAL, "Read cart.py")
EDIT = TurnVerdict(TurnKind.PROVISIONAL, "edited cart.py")
TYPO = TurnVerdict(TurnKind.NEUTRAL, "command not found: pyhton", failed=True)
PASS = TurnVerdict(TurnKind.PROGRESS, "test_total passes now")
POLL = TurnVerdict(TurnKind.STALLED, "nothing new from `gh pr checks`")


def fails(times):
    return TurnVerdict(TurnKind.STALLED, f"test_total fails again ({times})", failed=True)


def test_each_message_starts_a_stretch_whose_routine_turns_share_one_line():
    assert lines(UserMessage("Fix the total"), READ, TYPO, EDIT, PASS, READ, UserMessage("Now the tax"), EDIT) == [
        "you: Fix the total",
        "test_total passes now",
        "4 routine turns",
        "you: Now the tax",
        "1 routine turn",
    ]


def test_what_recurs_has_one_line_until_the_user_steps_in():
    assert lines(fails(2), *[POLL] * 30, fails(3), Direction("Read money.py"), POLL) == [
        "nothing new from `gh pr checks` ×30",
        "test_total fails again (3)",
        "released: direction",
        "you: Read money.py",
        "nothing new from `gh pr checks`",
    ]


def test_a_long_search_pushes_out_neither_the_message_nor_the_progress():
    happenings = (UserMessage("Fix the total"), PASS, *[READ] * 500)
    assert lines(*happenings) == ["you: Fix the total", "test_total passes now", "500 routine turns"]
    assert len(feed_of(*happenings).entries) == FEED_LENGTH + 2


def test_a_commit_is_named_by_its_subject():
    feed = Feed()
    feed.record(Turn((shell("git commit -qm 'Add expiry'"),)), [TurnVerdict(TurnKind.PROGRESS, "committed")])
    assert feed.entries[0].summary == "committed: Add expiry"


def test_what_the_agent_tells_a_subagent_is_not_the_users_message():
    assert lines(UserMessage("Look for the leak", actor="a")) == []
