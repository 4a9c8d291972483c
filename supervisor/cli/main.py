"""The `supervise` command. Subcommands are imported on use, so that the agent starts at once."""

from importlib import import_module

import click

from supervisor import __version__

# Each is a click command of that name in that module of this package.
COMMANDS = {
    "check": ("check", "check"),
    "audit": ("audit", "audit"),
    "gate": ("gate", "gate"),
    "mcp": ("mcp", "mcp"),
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f"supervisor.cli.{module}"), name)
        return command


@click.group(cls=LazyGroup)
@click.version_option(__version__, prog_name="supervise")
def main() -> None:
    """Run a coding agent, and hold it when it is stuck."""
