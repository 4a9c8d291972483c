"""`supervise setup`."""

import os
import shutil

import click

from supervisor.agents.gemini.launch import Extension, agrees_to_link, can_ask
from supervisor.agents.registry import AGENTS
from supervisor.errors import UserError


@click.command(epilog="\b\nExamples:\n  supervise setup gemini --yes\n  supervise setup gemini --remove")
@click.argument("agent", type=click.Choice(["gemini"]), metavar="gemini")
@click.option("-y", "--yes", is_flag=True, help="Link without asking.")
@click.option("--remove", is_flag=True, help="Undo the link and delete the extension.")
def setup(agent: str, yes: bool, remove: bool) -> None:
    """Link Gemini CLI to supervise, once.

    Gemini CLI takes hooks only from an extension. Ours does nothing outside `supervise gemini`. No other agent needs
    setting up.
    """
    extension = Extension(os.environ)
    click.echo(_remove(extension) if remove else _link(extension, yes))


def _remove(extension: Extension) -> str:
    was_linked = extension.is_linked
    extension.remove()
    return "Removed the link and the extension." if was_linked else "Gemini CLI was not linked."


def _link(extension: Extension, agreed: bool) -> str:
    spec = AGENTS["gemini"]
    if extension.is_linked:
        extension.write()
        return "Gemini CLI is already linked."
    if not shutil.which(spec.program):
        raise UserError(f"{spec.program} is not installed. Install it with: {spec.install_hint}")
    if not agreed and not can_ask():
        raise UserError("There is no terminal to ask on. To agree to the link, add --yes.")
    if not agreed and not agrees_to_link(extension):
        return "Nothing was changed."
    extension.link()
    return "Linked. Run it with: supervise gemini"
