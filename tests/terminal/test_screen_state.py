import asyncio
import json
import random

import pyghostty
import pytest

from supervisor.terminal.ghostty import cells
from supervisor.terminal.ghostty.library import ffi, lib
from supervisor.terminal.rows import runs
from supervisor.terminal.terminal import Terminal
from tests.ui.pane.cells import differences

BUSY_SCREEN = (
    "shell\r\n\x1b[?1049h\x1b[1;31mred\x1b[2Cgap 日本 \x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\\r\n"
    "\x1b[44m\x1b[K\x1b[m\x1b[2;4r\x1b[4;1Hone\r\ntwo\x1b[?25l\x1b[32m\r\nexactly twenty cellsX\x1b(0lqk\x1b(B\x1b[r"
    "\x1b[2;3r\x1b[?6h\x1b[2;2Horigin\x1b[?6l\x1b[r\x1b[?1049lback"
).encode()


def fed(data, size=(20, 5)):
    terminal = Terminal(size)
    terminal.feed(data.encode() if isinstance(data, str) else data)
    return terminal


def picture(terminal):
    letters = [[(letter, *run[1:]) for run in runs(row) for letter in run.text] for row in terminal.viewport.rows()]
    return letters, terminal.viewport.cursor, terminal.alternate_screen


def test_the_raw_layouts_that_we_read_are_the_librarys():
    types = json.loads(ffi.string(lib.ghostty_type_json()))["types"]
    bits = [types["GhosttyCell"]["bits"][name]["lsb"] for name in ("content", "style_id", "wide", "hyperlink")]
    assert bits == [cells.CONTENT_BIT, cells.STYLE_BIT, cells.WIDTH_BIT, cells.LINK_BIT]
    assert types["GhosttyStyle"]["size"] == cells.STYLE_LAYOUT.size
    assert ffi.sizeof("FlatPoint") == types["GhosttyPoint"]["size"]
    assert ffi.sizeof("FlatScroll") == types["GhosttyTerminalScrollViewport"]["size"]


def test_lines_are_the_live_screen_wherever_the_view_is():
    terminal = fed("".join(f"{number}\r\n" for number in range(20)) + "> \x1b[2mTry this\x1b[22;38;2;2;2;2m!")
    terminal.viewport.scroll(-7)
    assert terminal.lines() == ["16", "17", "18", "19", "> Try this!"]
    assert terminal.lines(without_faint=True)[-1] == ">         !"
    assert terminal.viewport.lines_back == 7
    assert terminal.viewport.rows()[0].startswith("9")


def test_a_resize_reflows():
    terminal = fed("a" * 30)
    terminal.resize(40, 2)
    assert terminal.lines() == ["a" * 30, ""]


def test_a_watcher_may_join_at_any_byte():
    whole = fed(BUSY_SCREEN)
    for cut in range(len(BUSY_SCREEN)):
        owner, watcher = fed(BUSY_SCREEN[:cut]), fed("old \x1b]0;unfinished")
        watcher.feed(owner.redraw())
        assert picture(watcher) == picture(owner), cut
        for terminal in (owner, watcher):
            terminal.feed(BUSY_SCREEN[cut : cut + 12])
        assert picture(watcher) == picture(owner), cut
        watcher.feed(BUSY_SCREEN[cut + 12 :])
        assert picture(watcher) == picture(whole), cut


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("", ""),
        ("\x1b[31mred\x1b[m\r\n\r\nplain\r\n\r\n", "\x1b[0;31mred\x1b[0m\n\nplain\n"),
        ("x" * 45 + "\r\n" + "line\r\n" * 12, "x" * 45 + "\n" + "line\n" * 12),
        ("before\r\n\x1b[?1049h\x1b[Hdied here\x1b[3", "before\ndied here\n"),
        ("before\r\n\x1b[?1049hgone\x1b[?1049l", "before\n"),
    ],
)
def test_last_words(output, words):
    assert fed(output).last_words() == words


async def test_a_failing_listener_is_reported_and_does_not_stop_the_others():
    terminal, heard, reported = Terminal((20, 5)), [], []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: reported.append(type(context["exception"])))
    terminal.on_output(lambda _: 1 / 0)
    stop = terminal.on_output(heard.append)
    terminal.feed(b"a")
    stop()
    terminal.feed(b"b")
    assert heard == [b"a"]
    assert reported == [ZeroDivisionError] * 2


def test_random_output_never_puts_a_control_character_in_the_text():
    chance, terminal = random.Random(0), Terminal((20, 5))
    pieces = [b"\x1b[", b"\x1b]8;;", b"\x07", b"\xc2\x9b", b"\x7f", b"m", b";", b"4", "日\u0301🙂".encode(), b"\n"]
    for _ in range(2000):
        terminal.feed(b"".join(chance.choices([*pieces, chance.randbytes(2)], k=12)))
        assert not any(ord(letter) < 32 or 127 <= ord(letter) < 160 for letter in "".join(terminal.lines()))


def test_rows_recreate_any_screen_cell_for_cell():
    chance = random.Random(0)
    codes = ["", "1", "2;3", "4", "4:3", "7;9", "31", "102", "38;5;9", "48;5;200", "38;2;1;2;3", "58;5;3"]
    pieces = [*(f"\x1b[{style}m" for style in codes), *["item ", "  ", "8;5;1m"] * 4, "\r\n", "日", "\x1b[2C", "\x1b[K"]
    for _ in range(60):
        output, direct, redrawn = (
            "".join(chance.choices(pieces, k=60)),
            pyghostty.Terminal(12, 8),
            pyghostty.Terminal(12, 8),
        )
        direct.feed(output)
        redrawn.feed(fed(output, (12, 8)).redraw())
        assert differences(direct, redrawn, 0, 0) == [], output
