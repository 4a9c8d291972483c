"""JSON as agents accept it in their settings: with comments and trailing commas."""

import json
import re

_STRING = r'"(?:[^"\\]++|\\.)*+"?'

COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?", re.S)
"""A string, which is kept, or a comment: /* off for now */"""

TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])", re.S)
"""A string, which is kept, or the comma in: [1, 2,]"""


def parse_loose_json(text: str) -> object:
    """None if it cannot be read."""
    for pattern in (COMMENT, TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or " ", text.removeprefix("\ufeff"))
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
