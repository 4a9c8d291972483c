"""Gemini CLI's arguments: which kind of run they ask for."""

from collections.abc import Sequence

from supervisor.agents.gemini.extension import NAME
from supervisor.agents.programs import flags_in

COMMANDS = ("mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma", "models")
NO_TURNS = "-h --help -v --version -l --list-extensions --list-models --list-sessions --delete-session"
SERVES_AN_EDITOR = frozenset({"--acp", "--experimental-acp"})
HEADLESS = SERVES_AN_EDITOR | {"-p", "--prompt"}
CHOOSE_EXTENSIONS = frozenset({"-e", "--extensions"})


def has_no_turns(args: Sequence[str]) -> bool:
    return (bool(args) and args[0] in COMMANDS) or not flags_in(args).isdisjoint(NO_TURNS.split())


def is_headless(args: Sequence[str]) -> bool:
    return bool(flags_in(args) & HEADLESS)


def serves_an_editor(args: Sequence[str]) -> bool:
    return bool(flags_in(args) & SERVES_AN_EDITOR)


def with_our_extension(args: Sequence[str]) -> list[str]:
    """A list of extensions switches all others off. It cannot be added to `none`, which the silence then shows."""
    is_limited = flags_in(args) & CHOOSE_EXTENSIONS and not any(
        argument.rpartition("=")[2] == "none" for argument in args
    )
    return [f"--extensions={NAME}", *args] if is_limited else list(args)
