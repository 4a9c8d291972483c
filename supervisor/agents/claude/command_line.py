"""What Claude Code's arguments mean for supervision."""

import re
from collections.abc import Sequence
from itertools import takewhile

# They manage the installation, and run no conversation here.
SUBCOMMANDS = (
    "accept-program agents attach auth auto-mode doctor gateway import install kill logs mcp plugin plugins purge "
    "respawn rm setup-token stop ultrareview update upgrade"
)

PRINTS_AND_EXITS = re.compile(r"--(?:print|help|version)|-c?[phv]c?")
"""Short flags may be joined: "-cp"."""


def is_headless(args: Sequence[str]) -> bool:
    return any(map(PRINTS_AND_EXITS.fullmatch, takewhile(lambda argument: argument != "--", args)))


def has_no_turns(args: Sequence[str]) -> bool:
    return bool(args) and args[0] in (*SUBCOMMANDS.split(), "-h", "--help", "-v", "--version")
