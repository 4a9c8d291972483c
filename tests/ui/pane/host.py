"""A program with a pane, a header, a side panel and a menu, and nothing else: `host.py COMMAND...`."""

import asyncio
import os
import sys

from textual.app import App
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Static

from supervisor.terminal.child import Child
from supervisor.terminal.outer import OuterTerminal
from supervisor.terminal.terminal import Terminal
from supervisor.ui.pane import Pane, PaneDriver

LEFT, TOP, RIGHT = 2, 1, 18


class Menu(ModalScreen):
    DEFAULT_CSS = "Menu { background: transparent; align: center middle; Static { width: 40; height: 3; } }"

    def compose(self):
        self.seen = ["MENU"]
        yield Static("MENU", markup=False)

    def on_paste(self, event):
        self.show(f"paste={event.text}")

    def show(self, what):
        self.seen.append(what)
        self.query_one(Static).update(" ".join(self.seen))


class Panel(Static):
    def on_click(self):
        self.update("clicked")


class Host(App, inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    CSS = f"Pane {{ margin-left: {LEFT}; }} Panel {{ width: {RIGHT}; height: 1fr; }} #header {{ height: {TOP}; }}"

    def __init__(self, terminal, **pane_options):
        super().__init__(driver_class=PaneDriver, ansi_color=True)
        self.pane = Pane(terminal, **pane_options)
        self.header = Static("header", id="header", markup=False)

    def compose(self):
        yield self.header
        yield Horizontal(self.pane, Panel("panel\n" * 50))

    def on_pane_hotkey_pressed(self):
        self.push_screen(Menu())

    def on_pane_input_refused(self, message):
        self.header.update(f"refused {message.key}")

    def on_pane_scrollback_moved(self, message):
        self.header.update(f"back {message.lines_back}.")

    async def on_event(self, event):
        if type(event).__name__ == "Key" and isinstance(self.screen, Menu):
            self.choose(event.key)
        else:
            await super().on_event(event)

    def choose(self, key):
        actions = {
            "escape": lambda: None,
            self.pane.hotkey: self.pane.send_hotkey,
            "f": self.switch_freeze,
            "n": self.alert,
            "t": lambda: self.notify("TOAST", timeout=600),
            "x": lambda: 1 / 0,
        }
        if key in actions:
            self.pop_screen()
            actions[key]()
        else:
            self.screen.call_later(self.screen.show, key)

    def switch_freeze(self):
        self.pane.terminal.frozen = not self.pane.terminal.frozen
        self.header.update("frozen" if self.pane.terminal.frozen else "thawed")

    def alert(self):
        self.pane.set_title_prefix("HELD\x1b[2J")
        self.pane.notify_desktop("Stuck; badly", "tests\x07\x1b]52;c;eA== fail")
        self.pane.ring()


async def run(size, child, outer):
    read_only = "READ_ONLY" in os.environ
    terminal = Terminal(size, child, None if read_only else outer)
    terminal.start()
    app = Host(terminal, hotkey=os.environ.get("HOTKEY", "ctrl+backslash"), read_only=read_only)
    ended = asyncio.create_task(terminal.wait())
    ended.add_done_callback(lambda _: app.exit())
    await app.run_async()
    return (ended.result(), terminal.last_words()) if ended.done() else (1, "")


if __name__ == "__main__":
    with OuterTerminal() as outer:
        size = max(outer.size[0] - LEFT - RIGHT, 1), outer.size[1] - TOP
        status, words = asyncio.run(run(size, Child.spawn(sys.argv[1:], os.environ, ".", size), outer))
    print(words, end="")
    sys.exit(status)
