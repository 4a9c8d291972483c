"""The demo's project: a small shop with two real bugs, and the tests that show them."""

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


def create_project(folder: Path) -> Path:
    project = folder / "shop"
    project.mkdir()
    for name, content in FILES.items():
        (project / name).write_text(content)
    return project
