"""Prints lines that may quote an agent, a tool or a file's name, none of which may steer the terminal."""

import click

from supervisor.text import printable_line


def print_line(line: str, *, err: bool = False) -> None:
    click.echo(printable_line(line), err=err)


def warn(text: str) -> None:
    print_line(f"supervise: warning: {text}", err=True)
