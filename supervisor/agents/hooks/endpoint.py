"""Where one launch's hooks report: a loopback port and a secret."""

import os
import shlex
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

RELAY = Path(__file__).with_name("relay.py")


@dataclass(frozen=True, slots=True)
class Endpoint:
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
        return endpoint

    def url(self, hook: str) -> str:
        return f"http://127.0.0.1:{self.listener.getsockname()[1]}/{hook}"

    @property
    def authorization(self) -> str:
        return f"Bearer {self.token}"

    def relay_command(self, hook: str) -> str:
        """A shell command that passes a command hook's input to the endpoint and prints the answer."""
        return shlex.join([sys.executable, "-SI", str(RELAY), hook, str(self.address_file)])
