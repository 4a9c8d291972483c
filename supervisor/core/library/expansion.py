"""Expands a shell word as far as the command itself allows. What it cannot know keeps its "$" form."""

import re
from collections.abc import Mapping
from itertools import islice, product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

Variables = Mapping[str, list[str]]

MAX_WORDS = 500
MAX_WORD_LENGTH = 1_000_000
UNKNOWN = "$(…)"
# A backslash and what it protects: "\ " outside quotes.
ESCAPE = re.compile(r"\\(.)", re.DOTALL)
# The same inside double quotes, where only a few characters need it: "\$".
QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
# A variable, whole or with a default: "$PKG", "${PKGS[@]}", "${PKG:-flask}".
VARIABLE = re.compile(r"\$(\w+|[@*])|\$\{(\w+|[@*])(?:\[[@*]\])?(?::?[-=]([^$`}]*))?\}")
# One brace list: "{react,react-dom}".
BRACES = re.compile(r"\{([^{},$]*+,[^{}$]*+)\}")


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def expand(node: "Node", variables: Variables, split: bool = True) -> list[str]:
    text = text_of(node)
    match node.type:
        case "raw_string":
            return [text[1:-1]]
        case "ansi_c_string":
            return [text[2:-1].replace("\\n", "\n")]
        case "string":
            return _quoted(node, variables)
        case "simple_expansion" | "expansion":
            values = _variable(text, variables)
            return [word for value in values for word in _split(value)] if split else values
        case "concatenation" | "command_name":
            words = _joined([expand(child, variables, split) for child in node.children])
            braced = any(child.type == "word" and child.text == b"{" for child in node.children)
            return [each for word in words for each in _braces(word)] if braced else words
        case "array":
            return [
                word for child in node.named_children if child.type != "comment" for word in expand(child, variables)
            ]
        case "process_substitution":
            return [UNKNOWN]
    return [ESCAPE.sub(r"\1", text)]


def _quoted(node: "Node", variables: Variables) -> list[str]:
    """Text is cut from the source, because the parser's children leave out line ends."""
    source, parts, position = node.text or b"", [], 1
    for child in node.named_children:
        if child.type != "string_content":
            start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
            parts += [_literal(source[position:start]), _variable(text_of(child).lstrip(), variables) or [""]]
            position = child.end_byte - node.start_byte
    return _joined([*parts, _literal(source[position:-1])])


def _literal(source: bytes) -> list[str]:
    return [QUOTED_ESCAPE.sub(r"\1", source.decode(errors="replace"))]


def _variable(text: str, variables: Variables) -> list[str]:
    match = VARIABLE.fullmatch(text)
    if not match:
        return [text]
    return variables.get((match[1] or match[2]).replace("*", "@"), [text] if match[3] is None else [match[3]])


def _split(value: str) -> list[str]:
    return [value] if value.startswith(("$(", "`")) else value.split()


def _joined(parts: list[list[str]]) -> list[str]:
    words = ["".join(word) for word in islice(product(*(part or [""] for part in parts)), MAX_WORDS + 1)]
    return [UNKNOWN] if len(words) > MAX_WORDS or sum(map(len, words)) > MAX_WORD_LENGTH else words


def _braces(word: str) -> list[str]:
    parts = BRACES.split(word)
    return _joined([part.split(",") if index % 2 else [part] for index, part in enumerate(parts)])
