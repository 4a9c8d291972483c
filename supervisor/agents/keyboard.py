"""Turns words into the bytes that type them and nothing else, and recognises them when they come back."""

import asyncio
import contextlib
import time
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator

from supervisor.text import replace_unprintable

ENTER = b"\r"
# In the kitty protocol's form, which cannot be taken for the start of another key.
ESCAPE = b"\x1b[27u"

PROMPT_COMMAND_MARKS = ("!", "/", "#", "&", "$", "?")
"""At the start of a prompt, these switch one agent or another to a shell, a command or a menu."""


def as_plain_words(words: str) -> str:
    """Control characters would act as keys, or end a paste: the ESC of "\\x1b[201~"."""
    lines = words.replace("\r\n", "\n").replace("\r", "\n").expandtabs(4).split("\n")
    text = "\n".join(replace_unprintable(line, "") for line in lines).strip()
    return f"Direction: {text}" if text.startswith(PROMPT_COMMAND_MARKS) else text


def paste(text: str) -> bytes:
    return b"\x1b[200~" + text.encode() + b"\x1b[201~"


def letters(text: str) -> str:
    """What is sure to survive being typed, wrapped and drawn."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text))) or text.strip()


class SentWords:
    """What we have sent in the user's name, until the agent reports it as a prompt.

    The core has had those words as a direction already, and must not get them again as the user's message.
    """

    def __init__(self) -> None:
        self._awaited: deque[str] = deque(maxlen=16)
        self._reply = ""

    def __contains__(self, words: str) -> bool:
        return letters(words) in self._awaited

    def add(self, words: str) -> None:
        if words.strip() and words not in self:
            self._awaited.append(letters(words))

    def is_echo(self, prompt: str) -> bool:
        """True once for each message. An agent may append to it, such as a file that it names."""
        matches = list(filter(letters(prompt).startswith, self._awaited))
        if not matches:
            return False
        self._awaited.remove(match := max(matches, key=len))
        return match != self._reply

    @contextlib.contextmanager
    def as_reply(self, words: str) -> Iterator[None]:
        """These words are awaited like any others, but are no echo: the core has yet to hear them."""
        self._reply = letters(words)
        try:
            yield
        finally:
            if self._reply in self._awaited:
                self._awaited.remove(self._reply)
            self._reply = ""


async def eventually(condition: Callable[[], object], seconds: float) -> bool:
    """Waits for something that only polling can see, such as an echo on the screen."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True
