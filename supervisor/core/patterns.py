"""Regular expressions that cost nothing until they are used, since the agent's prompt waits for our imports."""

import re
from collections.abc import Iterable
from typing import cast


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source = source
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        """Called once a name: from then on the instance has the compiled pattern's own method."""
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, value)
        return value


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    return cast("re.Pattern[str]", _LazyPattern(source, flags))


class CuedPattern:
    """A regular expression that is tried only on a text with one of its cues, since plain search is far quicker.

    Every match must have a cue in it, in any case. The cues are given in lower case.
    """

    def __init__(self, source: str, cues: tuple[str, ...]) -> None:
        self.expression = pattern(source)
        self.cues = cues

    def has_cue(self, text: str) -> bool:
        lowered = lower_case(text)
        for cue in self.cues:  # noqa: SIM110 - any() takes three times as long
            if cue in lowered:
                return True
        return False

    def match(self, text: str) -> re.Match[str] | None:
        return self.expression.match(text) if self.has_cue(text) else None

    def search(self, text: str) -> re.Match[str] | None:
        return self.expression.search(text) if self.has_cue(text) else None

    def finditer(self, text: str) -> Iterable[re.Match[str]]:
        return self.expression.finditer(text) if self.has_cue(text) else ()


def lower_case(text: str) -> str:
    """Lowers a text and keeps its length. As in a pattern that ignores case, every letter for "i" or "s" is that."""
    if text.isascii():
        return text.lower()
    return text.replace("İ", "i").replace("ı", "i").replace("ſ", "s").lower()
