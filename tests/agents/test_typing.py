import asyncio

import pytest

from supervisor.agents.claude.prompt import ClaudePrompt, box_rows
from supervisor.agents.keyboard import SentWords, as_plain_words
from supervisor.terminal.terminal import Terminal

RULE = "─" * 40


@pytest.mark.parametrize(
    ("words", "typed"),
    [
        ("Check the sign", "Check the sign"),
        ("!rm -r build", "Direction: !rm -r build"),
        ("  /clear", "Direction: /clear"),
        ("\x1b!ls", "Direction: !ls"),
        ("a\x1b[201~\rb\x03\x9b", "a[201~\nb"),
        ("one\r\n\ttwo", "one\n    two"),
    ],
)
def test_words_never_act_as_keys_or_commands(words, typed):
    assert as_plain_words(words) == typed


@pytest.mark.parametrize(
    ("lines", "cursor_row", "rows"),
    [
        (["❯ earlier prompt", RULE, "❯ ", RULE, "  ? for shortcuts"], 2, slice(2, 3)),
        ([RULE, "❯ a long", "  draft", RULE], 2, slice(1, 3)),
        ([RULE, " Do you want to proceed?", " ❯ 1. Yes", "   2. No"], 2, None),
        ([RULE, " ☐ Approach", "❯ 1. Rewrite", RULE, "  3. Chat about this"], 2, None),
        ([RULE, "! ls", RULE], 1, None),
        ([RULE, "❯ ", RULE, "❯ a subagent in the list"], 3, None),
    ],
    ids=["empty", "draft", "permission", "question", "shell mode", "focus elsewhere"],
)
def test_only_the_prompt_box_counts_as_one(lines, cursor_row, rows):
    assert box_rows(lines, cursor_row) == rows


@pytest.mark.parametrize(
    ("first_half", "second_half"),
    [(b"\x1b[1;1HBaked", b"\x1b[3;3H"), (b"\x1b[?2026h\x1b[3;3Hstale", b"\x1b[3;3H\x1b[K\x1b[?2026l")],
    ids=["cursor outside the box", "cursor inside the box"],
)
async def test_a_half_drawn_frame_is_neither_a_dialog_nor_a_draft(first_half, second_half):
    terminal, keys = Terminal((40, 6)), []
    terminal.write = keys.append
    terminal.feed(f"\r\n{RULE}\r\n❯ \r\n{RULE}".encode() + first_half)
    asyncio.get_running_loop().call_soon(terminal.feed, second_half)
    obstacle = await ClaudePrompt(terminal, SentWords()).put_draft_aside()
    assert (obstacle, keys) == (None, [])


@pytest.mark.parametrize(
    ("sent", "prompt", "is_ours"),
    [
        ("Check the\nsign", "Check the sign ", True),
        ("Read @a.py", "Read @a.py\n--- Content from a.py ---", True),
        ("👎", "👎 ", True),
        ("👎", "Carry on", False),
        ("Check the sign", "Do not check the sign", False),
    ],
)
def test_our_words_are_recognised_once(sent, prompt, is_ours):
    words = SentWords()
    words.add(sent)
    assert [words.is_echo(prompt), words.is_echo(prompt)] == [is_ours, False]
