import pytest

from supervisor.terminal.finished_lines import MOST_ROWS, FinishedLines
from supervisor.terminal.terminal import Terminal


@pytest.fixture
def terminal():
    return Terminal((30, 6))


@pytest.fixture
def after(terminal):
    reader = FinishedLines(terminal)

    def after(output, **options):
        terminal.feed(output.replace("\n", "\r\n").encode())
        return reader.read(**options)

    return after


def test_a_line_is_given_when_it_ends_with_its_wraps_joined(after):
    assert after("one\n" + "w" * 70) == ["one"]
    assert after("!\nlast") == ["w" * 70 + "!"]
    assert after("") == []
    assert after("", final=True) == ["last"]


def test_real_repeats_are_all_given_as_they_scroll(after):
    assert [after("Error: again\n" * count) for count in (1, 1, 9, 2, 1)] == [
        ["Error: again"] * count for count in (1, 1, 9, 2, 1)
    ]


def test_spinners_are_not_repeats(after):
    assert after("start\n⠋ Working (1s)\n") == ["start", "⠋ Working (1s)"]
    assert after("\x1b[A\x1b[K⠙ Working (2s)\n") == []
    assert after("\x1b[A\x1b[K") == []
    assert after("⠋ Working (3s)\n10%\r50%\r") == []


def test_output_above_a_redrawn_prompt_box_is_given_without_the_box(after):
    assert after("> prompt\nstatus\n") == ["> prompt", "status"]
    for _ in range(10):
        assert after("\x1b[2A\x1b[JError: again\n> prompt\nstatus\n") == ["Error: again"]


def test_a_resize_or_a_reprint_of_the_history_is_no_repeat(after, terminal):
    history = "".join(f"{word} is a line that is rather long\n" for word in "abcdefghijklmnop")
    assert len(after(history)) == 16
    for size in ((12, 3), (80, 20), (30, 6)):
        terminal.resize(*size)
        assert after("\x1b[m") == []
    assert after("\x1b[2J\x1b[3J\x1b[H" + history[:99]) == []
    assert after(history[99:] + "new\n") == ["new"]


def test_the_alternate_screen_gives_nothing(after):
    assert after("a\n") == ["a"]
    assert after("\x1b[?1049hhidden\n") == []
    assert after("\x1b[?1049lb\n") == ["b"]


def test_a_flood_gives_its_end(after):
    assert after("first\n") == ["first"]
    lines = after("".join(f"line {number}\n" for number in range(50_000)))
    assert (len(lines), lines[-1]) == (MOST_ROWS, "line 49999")
    assert after("line 50000\n") == ["line 50000"]
