"""Watching and replaying a session."""

from supervisor.core.events import Call, CallKind, Outcome, Step, Turn, UserMessage
from supervisor.ui.app import TerminalAlerts
from supervisor.view.snapshot import Alert, Role, State
from tests.ui.sessions import SetReplay, SetSession, showing


def failing_turn(output):
    return Turn((Step(Call("1", "Bash", CallKind.SHELL, command="pytest -q"), output, Outcome.ERROR),))


async def test_a_watcher_sees_the_report_and_can_change_nothing():
    session = SetSession(Role.WATCHER)
    async with showing(session, (100, 30)) as viewer:
        await viewer.press("h", "i", "ctrl+backslash", "h", "i", "escape")
        await viewer.sees("You are watching")
        session.hold()
        await viewer.sees("only the owner can answer")
        await viewer.click("Option A")
        await viewer.press("enter", "ctrl+g", "ctrl+n", "ctrl+x", "y", "escape", "r")
        await viewer.sees("STUCK REPORT")
        assert "Keep going" not in viewer.text()
        await viewer.press("q")
        await viewer.until(lambda: viewer.app.return_code == 0)
    assert (session.commands, session.stopped, session.degraded) == ([], False, [])


async def test_a_watcher_leaves_when_the_session_ends():
    session = SetSession(Role.WATCHER)
    async with showing(session) as viewer:
        session.set(state=State.ENDED)
        await viewer.until(lambda: viewer.app.return_code == 0)


async def test_a_replay_steps_jumps_to_findings_and_shows_the_report_on_request():
    long_output = "\x1b[31mfirst\n" + "noise\n" * 500 + "last"
    positions = [(UserMessage("[b]fix it"),), (failing_turn("assert 1 == 2"),), (failing_turn(long_output),), ()]
    replay = SetReplay(positions, findings=(2,))
    async with showing(replay, (100, 48)) as viewer:
        await viewer.sees("[b]fix it")
        await viewer.press("left", "right")
        await viewer.sees("assert 1 == 2")
        await viewer.press("n")
        await viewer.sees("r shows the report")
        for part in ("3 of 4", "␛[31mfirst", "472 lines left out", "│ last"):
            assert part in viewer.text()
        await viewer.press("r")
        await viewer.sees("STUCK REPORT")
        steps = viewer.app.main.query_one("#steps")
        await viewer.until(lambda: {span.style for row in steps.rows for span in row.spans} == {"dim"})
        await viewer.press("escape", "n")
        await viewer.sees("No more findings")
        assert "$error" in {span.style for row in steps.rows for span in row.spans}
        await viewer.press("end", "right")
        replay.set(state=State.ENDED)
        await viewer.sees("□ ended")
        assert (replay.position, viewer.app.return_code, replay.degraded) == (3, None, [])


class RecordingPane:
    def __init__(self):
        self.calls = []

    def __getattr__(self, name):
        return lambda *arguments: self.calls.append((name, *arguments))


def test_each_alert_is_raised_once_and_the_title_is_given_back():
    pane, alerts = RecordingPane(), TerminalAlerts()
    loud, quiet = Alert(1, "hold", "held", "a\x07b"), Alert(2, "hung", "hung", "", False, False, False)
    for alert in (None, loud, loud, None, quiet):
        alerts.follow(alert, pane)
    assert pane.calls == [
        ("set_title_prefix", "[held] "),
        ("ring",),
        ("notify_desktop", "held", "a␇b"),
        ("set_title_prefix", ""),
    ]
