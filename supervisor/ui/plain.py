"""Makes text from an agent, a tool or a user safe to show: what would steer a terminal becomes visible."""

import re

LONGEST_TEXT = 8000
CONTROL_PICTURES = 0x2400

# Controls but the line feed, direction overrides, invisible characters and lone surrogates: ESC, U+202E.
UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e007f]"
)


def plain(text: str, limit: int = LONGEST_TEXT) -> str:
    """Keeps line breaks."""
    shown = UNPRINTABLE.sub(_visible, text[:limit].replace("\r\n", "\n"))
    return shown + "…" if len(text) > limit else shown


def one_line(text: str, limit: int = 400) -> str:
    return " ".join(plain(text, limit).split())


def _visible(match: re.Match[str]) -> str:
    if match[0] == "\t":
        return "    "
    code = ord(match[0])
    return chr(CONTROL_PICTURES + code) if code < ord(" ") else f"<U+{code:04X}>"
