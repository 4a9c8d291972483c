"""The scripted agent's tools. They really read, edit and run."""

import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path


def run_tool(tool: str, arguments: Mapping[str, str]) -> tuple[str, bool]:
    """Gives the output, and whether the tool failed."""
    if tool == "Bash":
        return _run(arguments["command"])
    path = Path(arguments["file_path"])
    content = path.read_text()
    if tool == "Read":
        return content, False
    if arguments["old_string"] not in content:
        return "<tool_use_error>String to replace not found in file.</tool_use_error>", True
    path.write_text(content.replace(arguments["old_string"], arguments["new_string"]))
    return f"The file {path} has been updated.", False


def _run(command: str) -> tuple[str, bool]:
    # No bytecode: an edit of the same length within a second would be missed.
    argv = [sys.executable, "-B", *shlex.split(command)[1:]]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return (f"Exit code {done.returncode}\n{done.stdout}", True) if done.returncode else (done.stdout, False)
