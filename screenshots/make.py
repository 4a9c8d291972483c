"""Redraws the screenshots from `supervise demo`, run in a real pseudo-terminal: python -m screenshots.make"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from screenshots.picture import DARK, LIGHT, Palette, picture
from tests.support.dialogs import ESC, MENU, REWIND
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.user import User

WIDE, NARROW = (140, 42), (80, 24)
REPORT_IS_READY = "Enter sends"
STILL_SECONDS = 0.25
OTHER_SESSIONS = {
    "billing": ("Move the invoice export to a background job", ["ask alembic upgrade head"]),
    "storefront": ("Add a dark theme to the checkout pages", ["pass", "run echo x > theme.css", "hook Stop"]),
    "handbook": ("Fix the broken links in the install guide", ["run echo x > install.md", "pass", "hook Stop"]),
    "search": ("Index product titles in every language", ["pass"]),
}
"""For the board: each project's goal, and what the tests' stand-in for an agent does last."""


@contextmanager
def demo(size: tuple[int, int], *options: str) -> Iterator[OuterTerminal]:
    with tempfile.TemporaryDirectory() as folder:
        # The demo's project is made under this home, so its path shows from "~".
        home = Path(folder).resolve()
        with OuterTerminal(
            [SUPERVISE, *options, "demo"], env=scratch_environment(home), cwd=home, size=size
        ) as running:
            yield running


def save(terminal: OuterTerminal, name: str, once_it_shows: str, palette: Palette = DARK, title: str = "demo") -> None:
    terminal.wait_for(once_it_shows)
    before = ""
    while before != (before := terminal.text()):
        time.sleep(STILL_SECONDS)
    with terminal.lock:
        drawn = picture(terminal.emulator, palette, f"supervise {title}")
    path = Path(__file__).with_name(f"{name}.svg")
    path.write_text(drawn, encoding="utf-8")
    print(path.name)


def start_sessions(user: User) -> None:
    """Returns once the demo is held, beside the other sessions."""
    stuck = user.open("demo", size=WIDE)
    for name, (goal, ending) in OTHER_SESSIONS.items():
        user.project = user.home / name
        user.project.mkdir()
        user.start(lines=["hook Stop", f"prompt {goal}", *ending]).wait_for(f"done {2 + len(ending)}.")
    stuck.wait_for(REPORT_IS_READY)


def save_boards() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(User(Path(folder).resolve())) as user:
        start_sessions(user)
        for name, size in {"board": (160, 48), "narrow-board": NARROW}.items():
            board = user.open("watch", size=size)
            board.wait_for("5 live")
            save(board, name, "FAIL", title="watch")


def main() -> None:
    with demo(WIDE) as terminal:
        save(terminal, "working", "✓")
        save(terminal, "near-limit", "3/4 ▲")
        save(terminal, "held", REPORT_IS_READY)
        terminal.resize(124, 26)
        terminal.send(REWIND)
        save(terminal, "diff", "Rewind 2 files")
        terminal.resize(*WIDE)
        terminal.send(ESC)
        terminal.wait_for(REPORT_IS_READY)
        terminal.send("Look at money.py\r")
        terminal.wait_for("waiting for your next prompt")
        terminal.send(f"{MENU}e")
        save(terminal, "receipt", "Receipt ·")
    with demo(NARROW) as terminal:
        save(terminal, "narrow", "3/4 ▲")
        save(terminal, "narrow-held", REPORT_IS_READY)
    with demo(WIDE, "--theme", "light") as terminal:
        save(terminal, "light", REPORT_IS_READY, LIGHT)
    save_boards()


if __name__ == "__main__":
    main()
