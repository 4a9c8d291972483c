"""Turns words into the bytes that type them, and nothing but them."""

import asyncio
import re
import time
from collections.abc import Callable

ENTER = b"\r"

CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
"""Would act as keys, or end a paste: the ESC of "\\x1b[201~"."""

PROMPT_COMMAND_MARKS = ("!", "/", "#", "&", "$", "?")
"""At the start of a prompt, these switch one agent or another to a shell, a command or a menu."""


def as_plain_words(words: str) -> str:
    text = CONTROL_CHARACTERS.sub("", words.replace("\r\n", "\n").replace("\r", "\n")).expandtabs(4).strip()
    return f"Direction: {text}" if text.startswith(PROMPT_COMMAND_MARKS) else text


def paste(text: str) -> bytes:
    return b"\x1b[200~" + text.encode() + b"\x1b[201~"


async def eventually(condition: Callable[[], object], seconds: float) -> bool:
    """Waits for something that only polling can see, such as an echo on the screen."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True
