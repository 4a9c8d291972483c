"""Expands a shell word as far as the script itself allows. What only the shell can know keeps its "$" form."""

import re
from collections.abc import Mapping
from itertools import islice, product
from typing import TYPE_CHECKING

from supervisor.core.patterns import pattern

if TYPE_CHECKING:
    from tree_sitter import Node

Variables = Mapping[str, list[str]]

MAX_WORDS = 500
MAX_WORD_LENGTH = 1_000_000
UNKNOWN = "$(…)"
# A backslash and what it protects: "\ " outside quotes.
ESCAPE = pattern(r"\\(.)", re.DOTALL)
# The same inside double quotes, where only a few characters need it: "\$".
QUOTED_ESCAPE = pattern(r'\\([$`"\\])')
# A variable, whole or with a default: "$PKG", "${PKGS[@]}", "${PKG:-flask}".
VARIABLE = pattern(r"\$(\w+|[@*])|\$\{(\w+|[@*])(?:\[[@*]\])?(?::?[-=]([^$`}]*))?\}")
# One brace list: "{react,react-dom}".
BRACES = pattern(r"\{([^{},$]*+,[^{}$]*+)\}")


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def expand(node: "Node", variables: Variables, split: bool = True) -> list[str]:
    """The words that a node stands for. An assignment's value is not `split` at spaces."""
    kind = node.type
    if kind in ("concatenation", "command_name"):
        return _concatenation(node.children, variables, split)
    text = text_of(node)
    match kind:
        case "raw_string":
            return [text[1:-1]]
        case "string":
            return _quoted(node, variables) if "$" in text else [_unescaped(text[1:-1], QUOTED_ESCAPE)]
        case "ansi_c_string":
            return [text[2:-1].replace("\\n", "\n")]
        case "simple_expansion" | "expansion":
            values = _variable(text, variables)
            return _split(values) if split else values
        case "array":
            items = [child for child in node.named_children if child.type != "comment"]
            return [word for item in items for word in expand(item, variables)]
        case "process_substitution":
            return [UNKNOWN]
    return [_unescaped(text, ESCAPE)]


def _unescaped(text: str, escape: re.Pattern[str]) -> str:
    return escape.sub(r"\1", text) if "\\" in text else text


def _concatenation(parts: list["Node"], variables: Variables, split: bool) -> list[str]:
    if len(parts) == 1:
        return expand(parts[0], variables, split)
    words = _combinations([expand(part, variables, split) for part in parts])
    if any(part.text == b"{" for part in parts):
        return [each for word in words for each in _braces(word)]
    return words


def _quoted(node: "Node", variables: Variables) -> list[str]:
    """Text is cut from the source, because the parser's children leave out line ends."""
    source = node.text or b""
    parts: list[list[str]] = []
    position = 1
    for child in node.named_children:
        if child.type != "string_content":
            expansion = (child.text or b"").lstrip()
            end = child.end_byte - node.start_byte
            parts.append(_literal(source[position : end - len(expansion)]))
            parts.append(_variable(expansion.decode(errors="replace"), variables))
            position = end
    parts.append(_literal(source[position:-1]))
    return _combinations(parts)


def _literal(source: bytes) -> list[str]:
    return [_unescaped(source.decode(errors="replace"), QUOTED_ESCAPE)]


def _variable(text: str, variables: Variables) -> list[str]:
    match = VARIABLE.fullmatch(text)
    if not match:
        return [text]
    name = (match[1] or match[2]).replace("*", "@")
    default = text if match[3] is None else match[3]
    return variables.get(name, [default])


def _split(values: list[str]) -> list[str]:
    words: list[str] = []
    for value in values:
        is_substitution = value.startswith(("$(", "`"))
        words += [value] if is_substitution else value.split()
    return words


def _combinations(parts: list[list[str]]) -> list[str]:
    """Every word that takes one value from each part."""
    choices = product(*(part or [""] for part in parts))
    words: list[str] = []
    length = 0
    for choice in islice(choices, MAX_WORDS + 1):
        length += sum(map(len, choice))
        if length > MAX_WORD_LENGTH or len(words) == MAX_WORDS:
            return [UNKNOWN]
        words.append("".join(choice))
    return words


def _braces(word: str) -> list[str]:
    parts = BRACES.split(word)
    return _combinations([part.split(",") if index % 2 else [part] for index, part in enumerate(parts)])
