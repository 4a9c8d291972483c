"""`supervise demo`."""

import sys

import click

from supervisor.agents.demo import DemoStarter
from supervisor.cli.options import options_of
from supervisor.demo.script import create_project
from supervisor.host.launch import launch, temporary_folder, writing_temporary_files


@click.command(epilog="\b\nExample:\n  supervise --theme dark demo")
@click.pass_context
def demo(ctx: click.Context) -> None:
    """Watch a scripted agent get stuck, then set it right.

    It works in a temporary project with really failing tests. No account and no network are needed.
    """
    with temporary_folder("supervise-demo-") as folder:
        with writing_temporary_files():
            project = create_project(folder)
        exit_status = launch(DemoStarter(), [sys.executable], options_of(ctx), project)
    ctx.exit(exit_status)
