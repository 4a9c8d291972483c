from pathlib import Path

import pyghostty
import pytest

from tests.support.waiting import wait_until
from tests.ui.pane.cells import cell, differences, read_cast
from tests.ui.pane.stage import HOTKEY, LEFT, RIGHT, TOP, Stage, mouse

CASTS = sorted(Path(__file__).with_name("casts").glob("*.cast"))
OUTPUTS = [
    "\x1b[31mred \x1b[1;92mbright \x1b[0;38;5;200;48;2;1;2;3mmixed\x1b[5Cgap\x1b[m \x1b[2;3;7;9;53mflags\x1b[m\r\n",
    "\x1b[4:3;58;2;9;8;7mcurly\x1b[m \x1b]8;;https://example.com/a\x1b\\link\x1b]8;;\x1b\\\r\n\x1b[44m\x1b[K\x1b[m\r\n",
    "日本語 🙂 e\u0301 " + "x" * 67 + "日\r\n" + "y" * 80,
    "\x1b[?1049h\x1b[3;6r\x1b[6H" + "scrolled\r\n" * 9 + "\x1b[r\x1b[24;80H#\x1b[?25l",
    "\x1b[?1049l\x1b[?25h\x1b[2;3H\x1b[4P\x1b[2L",
]


def assert_same(stage, direct):
    def wrong():
        return stage.emulator(lambda outer: differences(direct, outer, LEFT, TOP))

    wait_until(lambda: not wrong(), lambda: f"these cells to agree: {wrong()[:3]}", 20)


def test_the_pane_shows_what_a_terminal_would_also_after_a_dialog(stage):
    direct = pyghostty.Terminal(80, 24)
    direct.feed("ready\r\n")
    for output in OUTPUTS:
        direct.feed(output)
        stage.say_and_settle(output)
        assert_same(stage, direct)
    stage.send(HOTKEY)
    stage.wait_for("MENU")
    stage.send(b"\x1b")
    assert_same(stage, direct)


@pytest.mark.parametrize("cast", CASTS, ids=lambda path: path.stem)
def test_a_recorded_agent_looks_as_it_does_bare(tmp_path, cast):
    (columns, rows), pieces = read_cast(cast)
    direct = pyghostty.Terminal(columns, rows)
    with Stage(tmp_path, size=(columns + LEFT + RIGHT, rows + TOP)) as stage:
        for piece in (b"\x1bc", *pieces):
            direct.feed(piece)
            stage.say(piece)
        stage.say_and_settle("")
        assert_same(stage, direct)


def test_an_emoji_that_the_terminal_draws_wider_shifts_nothing(stage):
    stage.say_and_settle("👨‍👩‍👧 after ❤️ that")

    def landmarks(outer):
        return [cell(outer, LEFT + x, TOP + 1)[0] for x in (3, 12, 80)]

    stage.wait_emulator(landmarks, ["a", "t", "p"])
    stage.send(HOTKEY)
    stage.wait_for("MENU")
    stage.wait_emulator(landmarks, ["a", "t", "p"])
    stage.send(b"\x1b")
    stage.outer.wait_gone("MENU")
    stage.wait_emulator(landmarks, ["a", "t", "p"])


def test_half_a_synchronised_frame_is_never_shown(stage):
    stage.say("\x1b[?2026hfirst\x1b[?2026l\x1b[?2026h\rhalf \x1b[6n")
    stage.expect(b"\x1b[2;6R")
    stage.say("\rwhole\x1b[?2026l")
    stage.wait_for("whole")
    assert b"half" not in stage.outer.received
    stage.say("\x1b[?2026h never finished")
    stage.wait_for("never finished")


def test_output_does_not_draw_over_a_dialog_or_a_toast(stage):
    for keys, cover in ((HOTKEY, "MENU"), (b"t", "TOAST")):
        stage.send(keys)
        stage.wait_for(cover)
        stage.say("\x1b[H" + cover[0].lower() * 80 * 24)
        stage.wait_for(cover[0].lower() * 80)
        assert cover in stage.text()


def test_an_echo_draws_one_row_and_no_panel(stage):
    def drawn_for_an_echo():
        before = len(stage.outer.received)
        stage.say_and_settle("b")
        return stage.outer.received[before:]

    # The first tries may overlap the drawing of the app's start.
    assert any(drawn.count(b"H") == 2 and b"panel" not in drawn for drawn in (drawn_for_an_echo() for _ in range(50)))


def test_bell_title_cursor_clipboard_and_notifications_pass(stage):
    passing = ["\x1b]52;c;aGk=\a", "\x1b]9;done\a", "\x1b]777;notify;a;b\x1b\\", "\x1b]99;;hi\x1b\\", "\x1b[5 q"]
    stage.say_and_settle("".join(passing) + "\x1b]52;c;?\a")
    for sequence in passing:
        stage.wait_sent(sequence.encode())
    assert b"52;c;?" not in stage.outer.received
    assert stage.outer.bells() == 0
    stage.say("\a\x1b]0;my title\x1b\\")
    stage.wait_sent(b"\x1b]0;my title\a")
    assert stage.outer.bells() == 1


def test_our_alerts_are_plain_text_and_pass_through_tmux(tmp_path):
    with Stage(tmp_path, TMUX=str(tmp_path / "none")) as stage:
        stage.say_and_settle("")
        stage.send(HOTKEY + b"n")
        stage.wait_sent(b"\x1b]0;HELD [2J settled 0\a")
        stage.wait_sent(b"\x1bPtmux;\x1b\x1b]777;notify;Stuck, badly;tests  ]52;c;eA== fail\a\x1b\\\a")


def test_a_change_of_colour_scheme_reaches_the_agent(stage):
    stage.say_and_settle("\x1b[?2031h")
    stage.emulator(lambda outer: outer.feed("\x1b]11;rgb:ff/fe/fd\a"))
    stage.send(b"\x1b[?997;2n")
    stage.expect(b"\x1b[?997;2n")
    stage.say("\x1b]11;?\a\x1b[?u")
    stage.expect(b"\x1b]11;rgb:ffff/fefe/fdfd\a\x1b[?0u")


def test_no_color_leaves_the_agent_its_own_choice(tmp_path):
    with Stage(tmp_path, NO_COLOR="1") as stage:
        stage.say_and_settle("\x1b[31mred")
        stage.outer.resize(90, 25)
        stage.wait_emulator(lambda outer: outer.text().splitlines()[2].rfind("panel"), 90 - RIGHT)
        assert stage.emulator(lambda outer: outer.style(LEFT, TOP + 1)["fg"]) == ("palette", 1)


def test_a_read_only_pane_in_a_small_window_follows_the_cursor_and_changes_nothing(tmp_path):
    with Stage(tmp_path, READ_ONLY="1") as stage:
        stage.outer.resize(50, 8)
        stage.say("\x1b[?1000h\x1b]52;c;aGk=\a\x1b[20;1Hdown here")
        stage.wait_for("down here")
        stage.send(mouse(64, 1, 1) + b"q")
        stage.wait_for("refused q")
        stage.say("\x1b[18t")
        stage.expect(b"\x1b[8;24;80t")
        assert b"]52;" not in stage.outer.received
