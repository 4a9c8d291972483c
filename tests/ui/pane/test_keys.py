import pytest

from supervisor.ui.pane.key_events import key_events
from tests.ui.pane.stage import HOTKEY, Stage, hosted, mouse

CONTROLS = [bytes([code]) for code in [*range(32), 127] if bytes([code]) != HOTKEY]
SHIFT_ENTER = [b"\x1b[13;2u", b"\x1b[27;2;13~", b"\x1b\r"]
OTHERS = [
    b"\x1b\x1b",
    b"\x1b[Z",
    b"\x1b[1;5D",
    b"\x1bOP",
    b"\x1b\x1b[A",
    b"\x1b[97;1:3u",
    b"\xff\xfe",
    "é日🙂".encode(),
]


def kitty_flags(emulator):
    return emulator.get("kitty_keyboard_flags", "uint8_t")


def test_every_key_and_chord_reaches_the_agent_byte_for_byte(stage):
    alone = [b"\x1b", b"\x1b[", b"\x1b]", b"\x1bP", b"\x1bO", *SHIFT_ENTER, *OTHERS]
    for key in alone:
        stage.send(key)
        stage.expect(key)
    together = b"".join(CONTROLS) + b"".join(b"\x1b%c." % code for code in range(32, 128))
    stage.send(together)
    stage.expect(together)


def test_a_paste_is_one_paste_whatever_it_holds(stage):
    stage.say_and_settle("\x1b[?2004h")
    for content in (b"a line \x1c \x1b[<0;1;1M\r" * 1000, b"", b"x" * 1_000_000):
        stage.send(b"\x1b[200~" + content + b"\x1b[201~")
        stage.expect(b"\x1b[200~" + content + b"\x1b[201~")
    stage.say_and_settle("\x1b[?2004l")
    stage.send(b"\x1b[200~plain\x1b[201~")
    stage.expect(b"plain")


def test_the_hotkey_opens_the_menu_in_every_encoding_and_twice_sends_it_on(stage):
    for hotkey in (HOTKEY, b"\x1b[92;5u", b"\x1b[92;133u", b"\x1b[92;69:1u", b"\x1b[27;5;92~", b"\x1b[1105::92;5u"):
        stage.send(b"a" + hotkey + b"\x1b[92;5:3u" + hotkey + b"\x1b[92;5:3ub")
        stage.expect(b"a" + hotkey + b"b")


def test_keys_right_behind_the_hotkey_go_to_the_menu(stage):
    stage.send(HOTKEY + b"ab\x1b[A\x1b[97;1:3u\x1b[13;129u")
    stage.wait_for("MENU a b up enter")
    stage.send(b"\x1b[200~hi\x1b[201~")
    stage.wait_for("paste=hi")
    stage.send(b"\x1b")
    stage.outer.wait_gone("MENU")
    stage.send(b"c")
    stage.expect(b"c")


@pytest.mark.parametrize(
    ("name", "sequences"),
    [
        ("backspace", ["127;2u", "127;130u", "104;5u", "27;2;127~"]),
        ("escape", ["27;129u", "91;5u"]),
        ("enter", ["57414;129u", "109;5u"]),
        ("shift+enter", ["13;130u", "27;2;13~"]),
        ("question_mark", ["47:63;2u", "47;2;63u", "27;2;63~"]),
        ("space", ["32;2u", "32;129u"]),
        ("slash", ["57410;129u"]),
        ("ctrl+underscore", ["45;6u", "45:95;6u", "27;6;95~"]),
    ],
)
def test_a_dialog_reads_a_key_alike_in_every_encoding(name, sequences):
    for sequence in sequences:
        (event,) = key_events(f"\x1b[{sequence}".encode())
        assert event.key == name
        assert event.is_printable == (name in ("question_mark", "space", "slash"))


def test_a_rebound_hotkey_frees_the_default(tmp_path):
    with Stage(tmp_path, HOTKEY="ctrl+g") as stage:
        stage.send(HOTKEY + b"\x07")
        stage.wait_for("MENU")
        stage.expect(HOTKEY)


def test_key_modes_follow_the_agent_and_step_aside_for_a_dialog(stage):
    def modes(emulator):
        return kitty_flags(emulator), emulator.mode(1), emulator.mode(66)

    stage.say("\x1b[>7u\x1b[?1h\x1b=\x1b[>4;1m")
    stage.wait_emulator(modes, (7, True, True))
    stage.wait_sent(b"\x1b[>4;1m")
    stage.send(HOTKEY)
    stage.wait_emulator(modes, (1, False, False))
    stage.send(b"\x1b[27u")
    stage.wait_emulator(modes, (7, True, True))
    stage.say("\x1b[<u\x1b[?1l\x1b>")
    stage.wait_emulator(modes, (0, False, False))


def test_focus_is_reported_only_to_an_agent_that_asked(stage):
    stage.send(b"\x1b[Oa")
    stage.expect(b"a")
    stage.say_and_settle("\x1b[?1004h")
    stage.send(b"b\x1b[I")
    stage.expect(b"b\x1b[I")


def test_only_scrolling_reaches_a_frozen_agent_and_it_learns_of_the_focus_afterwards(stage):
    stage.say_and_settle("\x1b[?1049h\x1b[?1004h")
    stage.send(HOTKEY + b"f")
    stage.wait_for("frozen")
    stage.send(b"\r\x03\x1a\x1b[A\x1b[200~y\x1b[201~\x1b[I" + mouse(64, 3, 3) + b"q")
    stage.wait_for("refused q")
    stage.send(b"\x1b[5~\x1b[6;129~\x1b[5;1:3~\x1b[57421u")
    stage.expect(b"\x1b[5~\x1b[6~\x1b[5~")
    stage.say_and_settle("\x1b[?1003h\x1b[?1006h")
    stage.send(mouse(35, 1, 1) + mouse(0, 1, 1) + mouse(0, 1, 1, "m") + mouse(65, 3, 3) + HOTKEY + b"fz")
    stage.expect(b"\x1b[<65;4;4M\x1b[Iz")


def test_keys_typed_during_the_start_are_kept(tmp_path):
    with hosted(tmp_path, "sh", "-c", 'read line; echo "got $line."; sleep 60') as outer:
        outer.send("early\n")
        outer.wait_for("got early.")
