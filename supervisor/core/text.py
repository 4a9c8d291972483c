"""Small cuts of text that came from an agent, a tool or a user."""

from collections.abc import Sequence

from supervisor.core.patterns import pattern
from supervisor.text import replace_unprintable

# "\x1b[31m", "\x1b]0;title\x07"
ESCAPE_SEQUENCE = pattern(r"\x1b(?:\[[0-?]{0,32}[ -/]?[@-~]|\][^\x07\x1b\n]{0,256}\x07?)")
# "test_add", "Sums.adds[2]", "my-app.ts"
PLAIN_NAME = pattern(r"[\w.:/\[\]-]{1,60}")


def without_escapes(text: str) -> str:
    return ESCAPE_SEQUENCE.sub("", text) if "\x1b" in text else text


def one_line(text: str, width: int) -> str:
    """Printable, on one line, and no longer than `width`."""
    line = " ".join(replace_unprintable(without_escapes(text[: width * 8 + 200]), " ").split())
    return line if len(line) <= width else line[: max(width - 1, 0)].rstrip() + "…"


def both_ends(text: str, size: int) -> str:
    """Runners put what matters first or last."""
    return text if len(text) <= size else f"{text[: size // 2]}\n{text[-size // 2 :]}"


def file_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path


def plain_name(name: str, otherwise: str, also: str = "") -> str:
    """For words that go to the agent: a name from a tool's output, unless it could be more than a name."""
    return name if PLAIN_NAME.fullmatch(name.replace(also, "_", 1) if also else name) else otherwise


def same_file(one: str, other: str) -> bool:
    """Tools name one file by absolute and by relative paths."""
    one, other = one.removeprefix("./"), other.removeprefix("./")
    return one == other or one.endswith("/" + other) or other.endswith("/" + one)


def listed(names: Sequence[str], most: int = 2) -> str:
    """ "a", "a and b", "a, b and 3 more"."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number:,} {noun}s"
