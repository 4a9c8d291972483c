"""Where the `supervise` program begins."""

import sys

from supervisor.errors import UserError

INTERRUPTED = 130


def main() -> None:
    """Most of a start goes on imports, so they are made where Ctrl+C leaves no traceback."""
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _run() -> None:
    """With an agent's name first, no argument is ours. Its start then need not wait for the parser to be imported."""
    from supervisor.agents.registry import AGENTS, ALIASES

    first = sys.argv[1] if sys.argv[1:] else ""
    if (name := ALIASES.get(first, first)) in AGENTS:
        sys.exit(_launch(name, sys.argv[2:]))
    from supervisor.cli.main import main as parse_and_run

    parse_and_run()


def _launch(name: str, args: list[str]) -> int:
    from supervisor.host.launch import launch_agent
    from supervisor.settings.options import Options
    from supervisor.view.printing import USER_ERROR_STATUS, error_line, say

    try:
        return launch_agent(name, args, Options())
    except UserError as error:
        say(error_line(error))
        return USER_ERROR_STATUS
