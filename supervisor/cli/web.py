"""`supervise web`."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
from typing import TYPE_CHECKING

import click

from supervisor.cli.options import CommandError, settings_of

if TYPE_CHECKING:
    from supervisor.web.guard import Secrets

NICENESS = 10
EXAMPLES = """\b
Examples:
  supervise web
  ssh -L 7878:127.0.0.1:7878 -t host supervise web"""
NO_TLS = (
    "{} has no TLS. Anyone on the network between can read the page, copy the link and direct your agents, which "
    "run commands as you. Prefer Tailscale's `tailscale serve`, or `ssh -L`."
)


@click.command(epilog=EXAMPLES)
@click.option("--host", default="127.0.0.1", metavar="H", help="Listen on this address instead of loopback.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Listen on this port (7878); 0 picks one.")
@click.option("--new-links", is_flag=True, help="Replace both links. The old ones stop working.")
@click.pass_context
def web(ctx: click.Context, host: str, port: int | None, new_links: bool) -> None:
    """Watch sessions and answer holds from a browser or a phone.

    It prints your link, with a QR code, and a view-only link for a partner. Both stay the same after a restart.
    """
    from supervisor.web import server
    from supervisor.web.guard import Guard

    settings = settings_of(ctx)
    secrets = _secrets(replace=new_links)  # First, so that a leaked link ends even while its server has the port.
    if new_links:
        click.echo(
            "The old links have ended. A `supervise web` that is running shows the new ones once restarted.", err=True
        )
    with _listener(host, settings.web.port if port is None else port) as listener:
        own = server.own_origin(host, listener.getsockname()[1])
        public = server.origin_of(settings.web.url)
        _print_links(public or own, secrets)
        for origin in dict.fromkeys((own, public)):
            if server.is_exposed(origin) or (origin == own and host in server.EVERY_ADDRESS):
                _warn(NO_TLS.format(origin))
        if settings.alerts.ntfy and server.origin_of(settings.web.address) != (public or own):
            _warn(f"Pushes link to {settings.web.address}. For this address, set web.url in your config.toml.")
        click.echo(f"Listening on {own}. Ctrl+C stops the page, and no session.")
        # Where processors are few, the owner's typing comes before the page.
        with contextlib.suppress(OSError):
            os.nice(NICENESS)
        server.serve(listener, Guard(secrets, host, public), settings.alerts.ntfy)


def _listener(host: str, port: int) -> socket.socket:
    from supervisor.web.server import listen

    try:
        return listen(host, port)
    except (socket.gaierror, UnicodeError):
        raise CommandError(f"Cannot listen on {host!r}: there is no such host.") from None
    except OSError as error:
        advice = " Is `supervise web` running already? If not, give --port." if error.errno == errno.EADDRINUSE else ""
        raise CommandError(f"Cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}.{advice}") from None


def _secrets(*, replace: bool) -> Secrets:
    """An agent gets neither of the user's links, but a view-only one that ends with this server."""
    from supervisor.web.guard import LinksError, Secrets, is_an_agents, stored_secrets

    if is_an_agents(os.getpid()):
        if replace:
            raise CommandError("Refused: this command was started by an agent. Only a person may replace the links.")
        return Secrets.new(with_control=False)
    try:
        return stored_secrets(replace=replace)
    except LinksError as error:
        raise CommandError(str(error)) from None


def _print_links(origin: str, secrets: Secrets) -> None:
    from supervisor.web.server import is_local, qr_code

    view_link = f"{origin}/#key={secrets.view}"
    if not secrets.control:
        click.echo(f"An agent started this command, so the page can only show:\n  {view_link}")
        return
    link = f"{origin}/#key={secrets.control}"
    for line in qr_code(link):
        # A camera needs dark on light, whatever the terminal's colours.
        click.echo("  " + click.style(line, fg=16, bg=231))
    click.echo(f"{click.style('Your link', bold=True)} answers holds. Keep it to yourself:\n  {link}")
    click.echo(f"{click.style('The view-only link', bold=True)} lets a partner watch and suggest:\n  {view_link}")
    if is_local(origin):
        click.echo("For a phone: `tailscale serve`, with web.url in your config.toml, or `ssh -L`.")


def _warn(text: str) -> None:
    click.echo(f"supervise: warning: {text}", err=True)
