"""A user with a scratch home, a project, and a stand-in installed as `claude`."""

import json
import shlex
import sys
from pathlib import Path

from tests.support import starting
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import wait_until

LOOP = ["fail"] * 4


class User:
    def __init__(self, folder, home="home", project="my projét"):
        self.home, self.project = folder / home, folder / project
        self.state = self.home / "state" / "supervise"
        self.env = scratch_environment(
            self.home, XDG_STATE_HOME=str(self.state.parent), XDG_CONFIG_HOME=str(self.home / "config")
        )
        self.env["PATH"] = f"{self.home}:{self.env['PATH']}"
        self.project.mkdir(exist_ok=True)
        stand_in = shlex.join([sys.executable, str(Path(__file__).with_name("fake_claude.py"))])
        (self.home / "claude").write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
        (self.home / "claude").chmod(0o755)
        self.program = SUPERVISE
        self._terminals = []

    def close(self):
        for terminal in self._terminals:
            terminal.close()
        for session in self.sessions():  # This also clears away the sockets of those that were killed.
            if session["state"] != "ended":
                self.run("stop", session["id"])

    def configure(self, text):
        (self.home / "config" / "supervise").mkdir(parents=True, exist_ok=True)
        (self.home / "config" / "supervise" / "config.toml").write_text(text)

    def open(self, *args, size=(160, 48)):
        return self.open_program(self.program, *args, size=size)

    def open_program(self, *argv, size=(160, 48)):
        self._terminals.append(OuterTerminal(argv, env=self.env, cwd=self.project, size=size))
        return self._terminals[-1]

    def start(self, *options, args=(), lines=()):
        screen = self.open(*options, "claude-code", *args)
        screen.wait_for("stand-in ready")
        screen.send("".join(f"{line}\r" for line in lines))
        return screen

    def run(self, *args, **options):
        return starting.run([self.program, *args], **{"env": self.env, "cwd": self.project, **options})

    def headless(self, *lines, options=(), resume=False, **more):
        return self.run(*options, "claude-code", *(["--resume", "first"] if resume else []), "-p", *lines, **more)

    def sessions(self):
        return json.loads(self.run("ls", "--json").stdout)

    def wait_until_held(self):
        return wait_until(lambda: next((each for each in self.sessions() if each["state"] == "held"), None), "a hold")

    def journal(self):
        """The latest."""
        return max(self.state.glob("sessions/*/journal.jsonl"), key=lambda path: path.stat().st_mtime_ns)
