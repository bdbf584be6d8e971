"""Stands in for a coding agent in the demo's repository. It reads a card's prompt, and edits files as one would.

The harness runs this file as a script, so it imports nothing of Dispatcher's.
"""

import os
import sys
import time
from pathlib import Path

ANSWER = "Use euros"
EXPORTS = Path("shop/__init__.py")
_TEST = """\
import unittest

import shop.{0}


class Test(unittest.TestCase):
    def test(self):
        self.assertEqual(shop.{0}.{1})
"""


def add_module(name: str, source: str, asserted: str) -> None:
    Path(f"shop/{name}.py").write_text(source)
    Path(f"test_{name}.py").write_text(_TEST.format(name, asserted))


def add_export(name: str, other: str) -> str:
    """Two cards rewrite the same line, each from a worktree that lacks the other's change."""
    conflicted = "<<<<<<<" in EXPORTS.read_text()
    names = sorted(file.stem for file in EXPORTS.parent.glob("[a-z]*.py") if file.stem in (name, other))
    EXPORTS.write_text(f"__all__ = {names}\n")
    if conflicted:
        return "Kept both names in __all__."
    meeting = Path(os.environ["DISPATCHER_DEMO_MEETING"])
    (meeting / name).touch()
    deadline = time.monotonic() + 20
    while not (meeting / other).exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return f"Added shop.{name}."


def work(key: str, prompt: str) -> str:
    match key:
        case "T001":
            EXPORTS.parent.mkdir()
            EXPORTS.write_text("__all__ = []\n")
            return "Made the package."
        case "T002":
            add_module("cart", "def total(prices):\n    return sum(prices)\n", "total([2, 3]), 5")
            return add_export("cart", "tax")
        case "T003":
            add_module("tax", "def with_tax(cents):\n    return cents * 120 // 100\n", "with_tax(100), 120")
            return add_export("tax", "cart")
        case "T004":
            # Wrong at first, and right once the check's output has come back.
            sign = "-" if "AssertionError" in prompt else "+"
            source = f"def discounted(cents):\n    return cents {sign} cents // 10\n"
            add_module("discount", source, "discounted(100), 90")
            return "Took 10% off."
        case "T005" if ANSWER not in prompt:
            return "Which currency should prices be shown in?\nDISPATCHER: question"
        case "T005":
            add_module("money", 'def shown(cents):\n    return f"EUR {cents / 100:.2f}"\n', 'shown(250), "EUR 2.50"')
            return "Prices are shown in euros."
        case "T006":
            source = (
                "from shop import cart, discount, money, tax\n\n\ndef receipt(prices):\n"
                "    return money.shown(tax.with_tax(discount.discounted(cart.total(prices))))\n"
            )
            add_module("checkout", source, 'receipt([400, 600]), "EUR 10.80"')
            return "The receipt uses all four modules."
    return "This stand-in only knows the demo's own cards.\nDISPATCHER: failed"


if __name__ == "__main__":
    print(work(os.environ["DISPATCHER_CARD_KEY"], sys.stdin.read()))
