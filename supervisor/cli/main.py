"""The `supervise` command. Subcommands are imported on use, so that the agent starts at once."""

import gc
import io
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from supervisor import __version__
from supervisor.agents.registry import AGENTS, ALIASES, SPECS
from supervisor.cli.options import parse_dollars, parse_duration
from supervisor.errors import UserError
from supervisor.settings.options import Options
from supervisor.view.printing import USER_ERROR_STATUS, error_line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class Listing(NamedTuple):
    """Holds what the help says of a command, and the module of this package that defines it under its name."""

    module: str
    short_help: str


SECTIONS = {
    "Run an agent": {
        **{spec.name: Listing("agents", f"Run {spec.title}, and hold it when it is stuck.") for spec in SPECS},
        "run": Listing("agents", "Run any other program, judged from its output."),
        "demo": Listing("demo", "Watch a scripted agent get stuck, then set it right."),
    },
    "Follow sessions": {
        "ls": Listing("ls", "List live sessions, the neediest first, then recent ones."),
        "watch": Listing("watch", "Watch a live session, or see which of several needs you."),
        "web": Listing("web", "Watch sessions and answer holds from a browser or a phone."),
        "attach": Listing("attach", "Take full control of a live session in this terminal."),
        "stop": Listing("attach", "End a live session and its agent, with no further turn."),
        "hold": Listing("control", "Hold a live session's agent, from another terminal."),
        "release": Listing("control", "End a hold, from another terminal."),
        "diff": Listing("rewinding", "Print what the agent changed since its last progress."),
        "rewind": Listing("rewinding", "Take back what the agent changed since its last progress."),
        "rules": Listing("rules", "List or remove this project's never-hold rules."),
        "report": Listing("report", "Print a session's receipt and postmortems as Markdown."),
        "replay": Listing("replay", "Step through a session, or any agent's transcript."),
    },
    "Judge transcripts": {
        "check": Listing("check", "Say whether a transcript is at an impasse now."),
        "audit": Listing("audit", "Show where past sessions would have been nudged or held."),
    },
    "Connect and set up": {
        "gate": Listing("gate", "Fail while one category of error keeps recurring."),
        "mcp": Listing("mcp_server", "Serve the retry gate and the impasse check over MCP."),
        "setup": Listing("setup", "Link Gemini CLI to supervise, once."),
        "doctor": Listing("doctor", "Say which agents are here, and how each would be supervised."),
        "completion": Listing("completion", "Print the script that completes our commands in a shell."),
        "help": Listing("completion", "Show our help for a command."),
    },
}
COMMANDS = {name: listing for section in SECTIONS.values() for name, listing in section.items()}

EXAMPLES = """\b
Our options go before the agent's name; all after it goes to the agent:
  supervise demo
  supervise claude-code --continue
  supervise --max-turns 20 codex
  supervise run -- ./fix-until-green.sh"""


@cache
def _load(module: str) -> ModuleType:
    """Imports a command's module with the collector off, since all that an import makes lives as long as we do."""
    gc.disable()
    try:
        return import_module(f"supervisor.cli.{module}")
    finally:
        gc.freeze()
        gc.enable()


class LazyGroup(click.Group):
    """Lists and completes the commands from `SECTIONS`, and imports only the one that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = ALIASES.get(cmd_name, cmd_name)
        if name not in COMMANDS:
            return None
        module = _load(COMMANDS[name].module)
        command: click.Command = module.command_for(AGENTS[name]) if name in AGENTS else getattr(module, name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if not ctx.resilient_parsing and not name.startswith("-") and ALIASES.get(name, name) not in COMMANDS:
            from difflib import get_close_matches

            close = get_close_matches(name, COMMANDS, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"For any other program: supervise run -- {name}"
            ctx.fail(f"No such command {name!r}. {hint}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Runs the command, and prints any error that the user can put right."""
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(error_line(error), err=True)
            ctx.exit(USER_ERROR_STATUS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name, listing.short_help) for name, listing in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=COMMANDS[name].short_help) for name in names] + options


@click.group(cls=LazyGroup, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--observe", is_flag=True, help="Show what would happen, but never nudge or hold.")
@click.option("--strict", is_flag=True, help="Count reading and waiting as no progress too.")
@click.option(
    "--max-turns",
    type=click.IntRange(min=1),
    metavar="N",
    help="Intern mode holds after N turns without progress (12).",
)
@click.option("--max-cost", type=parse_dollars, metavar="USD", help="Hold once this much is spent, at list price.")
@click.option("--max-time", type=parse_duration, metavar="DURATION", help="Hold after this much work: 90s, 45m, 2h.")
@click.option("--no-intern", is_flag=True, help="Start with intern mode off.")
@click.option("--second-opinion", is_flag=True, help="Ask your own model whether the agent is stuck.")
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
