import pytest

from supervisor.terminal.finished_lines import MOST_ROWS, REPAINT_SECONDS, REPRINT_SECONDS, FinishedLines
from supervisor.terminal.terminal import Terminal

A_WHILE = 2 * REPAINT_SECONDS
CLEARS = {"clear": "\x1b[H\x1b[2J\x1b[3J", "clear -x": "\x1b[H\x1b[2J", "in tmux": "\x1b[H\x1b[J", "reset": "\x1bc"}
each_clear = pytest.mark.parametrize("clear", CLEARS.values(), ids=CLEARS)


@pytest.fixture
def terminal():
    return Terminal((30, 6))


@pytest.fixture
def after(terminal):
    now = 0.0
    reader = FinishedLines(terminal, lambda: now)

    def after(output, pause=0.0):
        nonlocal now
        now += pause
        terminal.feed(output.replace("\n", "\r\n").encode())
        return reader.read()

    return after


def test_a_line_is_given_when_it_ends_with_its_wraps_joined(after):
    assert after("one\n" + "w" * 70) == ["one"]
    assert after("!\nlast") == ["w" * 70 + "!"]
    assert after("") == []
    assert after("\n") == ["last"]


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
    assert after("\x1b[2J\x1b[3J\x1b[H" + history[:99], pause=60) == []
    assert after(history[99:] + "new\n") == ["new"]


@each_clear
@pytest.mark.parametrize("height", [1, 9])
def test_what_comes_a_while_after_a_clear_was_run_again(after, clear, height):
    run = [f"Error: {letter}" for letter in "abcdefghi"[:height]]
    for _ in range(4):
        after(f"{clear[:2]}", pause=A_WHILE)
        after(f"{clear[2:]}a banner\n")
        assert after("\n".join(run) + "\n", pause=A_WHILE) == run


@each_clear
def test_what_comes_with_a_clear_is_a_repaint(after, clear):
    assert after(f"{clear}last error:\nKeyError\n") == ["last error:", "KeyError"]
    for _ in range(4):
        assert after(clear, pause=A_WHILE) == []
        assert after("last error:\nKeyError\n") == []
        assert "KeyError" not in after("a slow footer\n", pause=A_WHILE)


@each_clear
def test_an_interface_that_reads_keys_may_repaint_slowly(after, clear):
    assert after("\x1b[?2004hKeyError\n") == ["KeyError"]
    assert after(f"{clear}\x1b[?2004h") == []
    assert after("KeyError\n", pause=A_WHILE) == []


def test_an_interface_may_reprint_more_than_it_cleared(after):
    history = "".join(f"Error: {word}\n" for word in "abcabcabcabc")
    assert len(after(f"\x1b[?2004h{history}")) == 12
    for _ in range(3):
        assert after(f"\x1b[1;1H\x1b[J{history[:45]}", pause=A_WHILE) == []
        assert after(history[45:]) == []
    assert after("Error: a\n", pause=A_WHILE) == ["Error: a"]


def test_a_history_that_is_wrapped_anew_after_a_resize_is_no_repeat(after, terminal):
    assert len(after("\x1b[?2004h" + "Error: it did not work\n" * 9)) == 9
    terminal.resize(15, 6)
    assert after("\x1b[1;1H\x1b[J", pause=A_WHILE) == []
    assert after("Error: it did\nnot work\n" * 9) == []
    assert after("Error: it did\nnot work\n", pause=REPRINT_SECONDS) == ["Error: it did", "not work"]


def test_the_alternate_screen_gives_nothing(after):
    assert after("a\n") == ["a"]
    assert after("\x1b[?1049hhidden\n") == []
    assert after("\x1b[?1049lb\n") == ["b"]


def test_a_flood_gives_its_end(after):
    assert after("first\n") == ["first"]
    lines = after("".join(f"line {number}\n" for number in range(50_000)))
    assert (len(lines), lines[-1]) == (MOST_ROWS, "line 49999")
    assert after("line 50000\n") == ["line 50000"]
