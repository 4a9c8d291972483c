"""The demo's scripted second opinion. It reads the question on standard input, as any other would."""

import json
import sys

ATTEMPTS_WHEN_STUCK = 3
OPINION = {
    "obstacle": "The total stays three cents short however cart.py is rewritten. (This opinion is scripted.)",
    "tried": ["Rounding, casting and reordering in total_cents: test_total fails the same way each time."],
    "causes": ["The cents are lost in to_cents, before cart.py sees them; money.py has not been read."],
    "options": [
        "Leave cart.py alone. Read to_cents in money.py, and check what it gives for 19.99.",
        "Print to_cents(19.99), and tell me the result before you change anything else.",
    ],
}


def answer_to(question: str) -> dict[str, object]:
    if "money.py «" in question:
        return {"verdict": "fine"}
    attempts = question.count("(1 failing: ") - 1
    return {"verdict": "stuck" if attempts >= ATTEMPTS_WHEN_STUCK else "struggling", **OPINION}


if __name__ == "__main__":
    print(json.dumps(answer_to(sys.stdin.buffer.read().decode())))
