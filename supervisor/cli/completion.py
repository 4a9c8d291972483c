"""`supervise help` and `supervise completion`."""

import click
from click.shell_completion import get_completion_class


@click.command("help", epilog="\b\nExample:\n  supervise help claude-code")
@click.argument("command", required=False)
@click.pass_context
def help(ctx: click.Context, command: str | None) -> None:
    """Show our help for a command.

    After an agent's name, --help goes to the agent.
    """
    root = ctx.find_root()
    assert isinstance(root.command, click.Group)
    name, found, _ = root.command.resolve_command(root, [command]) if command else (None, None, None)
    click.echo(click.Context(found, root, name).get_help() if found else root.get_help())


@click.command(
    epilog="""\b
Examples:
  supervise completion bash >> ~/.bashrc
  supervise completion zsh >> ~/.zshrc
  supervise completion fish > ~/.config/fish/completions/supervise.fish"""
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes our commands in a shell."""
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "supervise", "_SUPERVISE_COMPLETE").source())
