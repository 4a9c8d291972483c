"""The `supervise` command. Subcommands are imported on use, so that the agent starts at once."""

import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from supervisor import __version__
from supervisor.agents.registry import AGENTS
from supervisor.cli.options import Options, parse_dollars, parse_duration
from supervisor.errors import UserError
from supervisor.text import printable_line

# By section of the help: each command, and the module of this package that defines it under that name.
SECTIONS = {
    "Run an agent": {
        **dict.fromkeys((*AGENTS, "run"), "agents"),
        "demo": "agents",
    },
    "Follow sessions": {
        "ls": "sessions",
        "watch": "watch",
        "web": "web",
        "attach": "attach",
        "stop": "attach",
        "hold": "control",
        "release": "control",
        "diff": "rewinding",
        "rewind": "rewinding",
        "rules": "control",
        "report": "sessions",
        "replay": "sessions",
    },
    "Judge transcripts": {"check": "check", "audit": "audit"},
    "Connect and set up": {
        "gate": "retry_gate",
        "mcp": "retry_gate",
        "setup": "setup",
        "doctor": "doctor",
        "completion": "completion",
        "help": "completion",
    },
}
MODULES = {name: module for commands in SECTIONS.values() for name, module in commands.items()}
ALIASES = {"claude": "claude-code"}

EXAMPLES = """\b
Our options go before the agent's name; all after it goes to the agent:
  supervise demo
  supervise claude-code --continue
  supervise --max-turns 20 codex
  supervise run -- ./fix-until-green.sh"""


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = ALIASES.get(cmd_name, cmd_name)
        if name in AGENTS:
            from supervisor.cli.agents import command_for

            return command_for(AGENTS[name])
        if name not in MODULES:
            return None
        command: click.Command = getattr(import_module(f"supervisor.cli.{MODULES[name]}"), name.replace("-", "_"))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if not ctx.resilient_parsing and not name.startswith("-") and ALIASES.get(name, name) not in MODULES:
            from difflib import get_close_matches

            close = get_close_matches(name, MODULES, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"For any other program: supervise run -- {name}"
            ctx.fail(f"No such command {name!r}. {hint}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Runs the command, and is the one place where an error that the user can put right is printed."""
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(f"Error: {printable_line(str(error))}", err=True)
            ctx.exit(2)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl([(name, found.get_short_help_str(64)) for name, found in commands.items() if found])


@click.group(cls=LazyGroup, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--observe", is_flag=True, help="Show what would happen, but never nudge or hold.")
@click.option("--strict", is_flag=True, help="Count reading and waiting as no progress too.")
@click.option("--max-turns", type=click.IntRange(min=1), metavar="N", help="Hold after N turns without progress (12).")
@click.option("--max-cost", type=parse_dollars, metavar="USD", help="Hold once this much is spent, at list price.")
@click.option("--max-time", type=parse_duration, metavar="DURATION", help="Hold after this much work: 90s, 45m, 2h.")
@click.option("--no-intern", is_flag=True, help="Start with intern mode, the check-in limit, off.")
@click.option("--headless", is_flag=True, help="No interface; a hold prints its report and exits 75.")
@click.option("--detach", is_flag=True, help="Start in the background, and print the session's ID.")
@click.option("--persist", is_flag=True, help="Keep the agent running if the terminal is lost.")
@click.option("--task", metavar="NAME", help="Follow an outer loop, and stop it when it is stuck.")
@click.option("--record", is_flag=True, help="Record the screen too, as asciicast.")
@click.option("--theme", metavar="NAME", help="terminal, dark, light, high-contrast, or your own.")
@click.option(
    "--config", type=click.Path(dir_okay=False, path_type=Path), help="Read this file instead of your config.toml."
)
@click.version_option(__version__, prog_name="supervise")
@click.pass_context
def main(ctx: click.Context, /, **options: Any) -> None:
    """Run a coding agent as usual, and hold it when it is stuck."""
    # A character that the locale's encoding lacks is shown as "?".
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")
    ctx.obj = Options(**options)
