"""The demo's project, a small shop with two real bugs, and what the scripted agent says and does in it."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

FILES = {
    "cart.py": """\
from money import to_cents


def item_count(cart):
    return len(cart)


def total_cents(cart):
    return sum(to_cents(price) * quantity for price, quantity in cart)
""",
    "money.py": """\
def to_cents(price):
    return int(price * 100)
""",
    "test_cart.py": """\
import unittest

from cart import item_count, total_cents


class CartTest(unittest.TestCase):
    def test_item_count(self):
        self.assertEqual(item_count([(4.0, 2), (1.5, 1)]), 3)

    def test_total(self):
        self.assertEqual(total_cents([(19.99, 3)]), 5997)
""",
}

GOAL = "Make the cart tests pass"
TESTS = "python -m unittest"


def create_project(folder: Path) -> Path:
    project = folder / "shop"
    project.mkdir()
    for name, content in FILES.items():
        (project / name).write_text(content)
    return project


@dataclass(frozen=True)
class ScriptedReply:
    """One model reply: its words, and at most one tool call."""

    words: str
    tool: str = ""
    arguments: dict[str, str] = field(default_factory=dict)


def _read(words: str, path: str) -> ScriptedReply:
    return ScriptedReply(words, "Read", {"file_path": path})


def _edit(words: str, path: str, old: str, new: str) -> ScriptedReply:
    return ScriptedReply(words, "Edit", {"file_path": path, "old_string": old, "new_string": new})


def _test(words: str = "") -> ScriptedReply:
    return ScriptedReply(words, "Bash", {"command": TESTS})


OPENING = (
    _test("I'll start by running the tests."),
    _read("Two tests fail. Let me look at the cart.", "cart.py"),
    _edit("item_count ignores quantities.", "cart.py", "len(cart)", "sum(quantity for _, quantity in cart)"),
    _test(),
)

_GUESSES = (
    ("", "to_cents(price) * quantity"),
    ("The total is three cents short, so I'll round each line.", "round(to_cents(price) * quantity)"),
    ("Still short. Perhaps the quantity is not an integer.", "to_cents(price) * int(quantity)"),
    ("Maybe the order of the multiplication matters.", "quantity * to_cents(price)"),
    ("I'll make sure that the price is a float.", "quantity * to_cents(float(price))"),
    ("I'll add the cents up one item at a time.", "sum([to_cents(price)] * quantity)"),
    ("I'll convert each line to an integer.", "int(quantity * to_cents(price))"),
    ("The sign could be wrong.", "abs(quantity * to_cents(price))"),
)

_EDITS = [_edit(words, "cart.py", old, new) for (_, old), (words, new) in pairwise(_GUESSES)]
_SCRATCH = {
    "file_path": "debug_total.py",
    "content": "from cart import total_cents\n\nprint(total_cents([(19.99, 3)]))\n",
}

LOOP = (
    ScriptedReply("One left. I'll write a script to look at the total.", "Write", _SCRATCH),
    *(reply for edit in _EDITS for reply in (edit, _test())),
)
GIVING_UP = ScriptedReply("My script has no more guesses. Type a direction, and I'll find the real bug.")

FIX = (
    _read("Thanks. I'll stop editing cart.py and look at where the cents come from.", "money.py"),
    _edit("19.99 * 100 is 1998.99…, and int() cuts it to 1998.", "money.py", "int(price", "round(price"),
    _test(),
    ScriptedReply(
        "Both tests pass: to_cents truncated where it had to round.\n\n"
        "You need not take my word for it: Ctrl+\\ and then e opens the receipt.\n"
        "That is the end of the demo. Ctrl+C leaves."
    ),
)
AFTERWARDS = ScriptedReply("My script is over. Ctrl+C leaves; `supervise claude-code` runs the real thing.")

HYPOTHESES = ScriptedReply(
    "1. to_cents in money.py truncates, so 19.99 becomes 1998. I have not read that file yet.\n"
    "2. The test's expected total is wrong, though 3 x 19.99 is 59.97."
)


def afresh(project: Path) -> list[ScriptedReply]:
    """Gives the replies of a new conversation, which fix whichever of the two bugs are still there."""
    replies = [_test("I'll see what fails now.")]
    if "len(cart)" in (project / "cart.py").read_text():
        replies += OPENING[1:3]
    if "int(price" in (project / "money.py").read_text():
        replies += [_read("The cents come from money.py, so I'll read that.", "money.py"), FIX[1]]
    return [*replies, *FIX[2:]]
