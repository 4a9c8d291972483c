"""Opens the place where an agent's hooks report, before the agent starts."""

import os
import shlex
import shutil
import socket
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from supervisor.agents.starter import Launch, Starter

RELAY = Path(__file__).with_name("relay.py")
PYTHON: str = getattr(sys, "_base_executable", sys.executable)
"""The interpreter outside our virtual environment, which an uninstall removes."""


class Endpoint(NamedTuple):
    """Where one launch's hooks report."""

    listener: socket.socket
    token: str
    address_file: Path
    """Holds the port and the token for the relay, which keeps the token out of `ps` and the environment."""

    @classmethod
    def open(cls, folder: Path) -> "Endpoint":
        """Listens at once, so that a hook which comes before the server is up waits instead of failing."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        endpoint = cls(listener, os.urandom(32).hex(), folder / "endpoint")
        endpoint.address_file.write_text(f"{listener.getsockname()[1]} {endpoint.token}")
        shutil.copyfile(RELAY, folder / RELAY.name)  # An upgrade must not take it from a running agent.
        return endpoint

    def url(self, hook: str) -> str:
        return f"http://127.0.0.1:{self.listener.getsockname()[1]}/{hook}"

    @property
    def authorization(self) -> str:
        return f"Bearer {self.token}"

    @property
    def _relay(self) -> str:
        return shlex.join([PYTHON, "-SI", str(self.address_file.with_name(RELAY.name))])

    def relay_command(self, hook: str, *, names_the_caller: bool = False) -> str:
        """A shell command that passes a command hook's input to the endpoint and prints the answer.

        With `names_the_caller`, the hook arrives as "HOOK/PID".
        """
        suffix = "/$PPID" if names_the_caller else ""
        return f"{self._relay} {shlex.quote(hook)}{suffix} {shlex.quote(str(self.address_file))}"

    def write_relay_script(self) -> Path:
        """For hook definitions that must stay the same from launch to launch: they run a script that a variable names.

        Run it as `sh SCRIPT HOOK`, which works where the session's folder forbids programs.
        """
        script = self.address_file.with_name("hook.sh")
        script.write_text(f'exec {self._relay} "$1" {shlex.quote(str(self.address_file))}\n')
        return script


class HookedStarter(Starter, ABC):
    """Starts an agent whose hooks can wait. A subclass knows how that agent takes them."""

    endpoint: Endpoint
    obstacle = ""
    """Why this launch has no hooks, if it has none."""

    def obstacle_to_hooks(self, launch: Launch) -> str:
        """Why this launch cannot have hooks, if that is known before it starts."""
        return ""

    @abstractmethod
    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        """Makes the launch report to `self.endpoint`."""

    def prepare(self, launch: Launch, folder: Path) -> Launch:
        super().prepare(launch, folder)
        self.obstacle = self.obstacle_to_hooks(launch)
        if self.obstacle:
            return launch
        self.endpoint = Endpoint.open(folder)
        return self.add_hooks(launch, folder)
