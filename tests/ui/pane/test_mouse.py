import base64

from tests.ui.pane.stage import mouse

NUMBERS = "".join(f"line {number}.\r\n" for number in range(10_020))


def copied(text):
    return b"\x1b]52;c;" + base64.b64encode(text.encode()) + b"\a"


def test_an_agent_that_asks_gets_the_mouse_in_its_own_cells_and_encoding(stage):
    stage.say_and_settle("\x1b[?1002h\x1b[?1006h")
    stage.send(mouse(35, 1, 1) + mouse(16, 4, 2) + mouse(32, 90, 2) + mouse(0, 90, 2, "m") + mouse(64, 0, 0))
    stage.expect(b"\x1b[<16;5;3M\x1b[<32;80;3M\x1b[<0;80;3m\x1b[<64;1;1M")
    stage.say_and_settle("\x1b[?1006l")
    stage.send(mouse(2, 0, 0) + mouse(2, 0, 0, "m"))
    stage.expect(b'\x1b[M"!!\x1b[M#!!')
    stage.send(mouse(0, 85, 2) + mouse(0, 85, 2, "m") + b"k")
    stage.wait_for("clicked")
    stage.expect(b"k")


def test_the_wheel_is_arrow_keys_on_the_alternate_screen(stage):
    stage.say_and_settle("\x1b[?1049h\x1b[?1h")
    stage.send(mouse(65, 1, 1))
    stage.expect(b"\x1bOB" * 3)


def test_the_scrollback_is_long_holds_still_and_ends_on_typing(stage):
    stage.say_and_settle(NUMBERS)
    stage.send(mouse(64, 1, 1) * 2)
    stage.wait_for("back 6.")
    stage.wait_for("line 9991.")
    before = stage.text().splitlines()[1:]
    stage.say_and_settle("more\r\n" * 4)
    stage.wait_for("back 10.")
    assert stage.text().splitlines()[1:] == before
    stage.send(b"\x1b[5;2~" * 500)
    stage.wait_for("line 0.")
    stage.send(b"k")
    stage.wait_for("more")
    stage.expect(b"k")


def test_a_selection_stays_in_the_pane_and_joins_wrapped_lines(stage):
    long_line = "wrap " * 20 + "end"
    stage.say_and_settle(f"{long_line}\r\nsome/path.py here")
    stage.send(mouse(0, 0, 1) + mouse(32, 5, 2) + mouse(32, 95, 3) + mouse(0, 95, 3, "m"))
    stage.wait_sent(copied(f"{long_line}\nsome/path.py here"))
    stage.wait_emulator(lambda outer: [outer.style(x, 2)["inverse"] for x in (2, 81, 82)], [True, True, False])
    click = mouse(0, 2, 3) + mouse(0, 2, 3, "m")
    stage.send(click * 2)
    stage.wait_sent(copied("some/path.py"))
    stage.send(click)
    stage.send((mouse(0, 2, 2) + mouse(0, 2, 2, "m")) * 3)
    stage.wait_sent(copied(long_line))
    stage.send(b"k")
    stage.wait_emulator(lambda outer: outer.style(2, 2)["inverse"], False)


def test_dragging_above_the_pane_scrolls_back(stage):
    stage.say_and_settle("".join(f"{number}\r\n" for number in range(30)))
    stage.send(mouse(0, 9, 1) + mouse(32, 0, -1))
    stage.wait_for("ready")
    stage.send(mouse(0, 0, -1, "m"))
    stage.wait_sent(copied("ready\n" + "\n".join(map(str, range(9)))))
