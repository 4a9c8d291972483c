"""The side of Claude Code that a supervisor sees: plugin hooks and a transcript."""

import json
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


class Harness:
    def __init__(self, plugins: Sequence[Path], transcript: Path) -> None:
        self._hooks = [json.loads((plugin / "hooks" / "hooks.json").read_text())["hooks"] for plugin in plugins]
        self._transcript = transcript
        self._session = os.urandom(8).hex()
        self._writing = threading.Lock()

    def fire(self, event: str, **fields: object) -> Mapping[str, Any]:
        """Waits for every hook of the event, and gives their `hookSpecificOutput`."""
        common = {"session_id": self._session, "transcript_path": str(self._transcript), "hook_event_name": event}
        payload = json.dumps({**common, **fields}).encode()
        output: dict[str, Any] = {}
        for group in (group for hooks in self._hooks for group in hooks.get(event, ())):
            for hook in group["hooks"]:
                output.update(json.loads(_call(hook, payload) or b"{}").get("hookSpecificOutput", {}))
        return output

    def log(self, **row: object) -> None:
        with self._writing, self._transcript.open("a") as transcript:
            transcript.write(json.dumps(row) + "\n")


def _call(hook: Mapping[str, Any], payload: bytes) -> bytes:
    if hook["type"] == "command":
        return subprocess.run(hook["command"], shell=True, input=payload, capture_output=True, check=True).stdout
    url = urlsplit(hook["url"])
    connection = HTTPConnection(url.netloc)
    connection.request("POST", url.path, payload, hook["headers"])
    return connection.getresponse().read()
