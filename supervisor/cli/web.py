"""`supervise web`."""

import contextlib
import errno
import os
import socket

import click

from supervisor.cli.options import settings_of
from supervisor.cli.output import warn
from supervisor.client.catalogue import choose_live
from supervisor.client.web_links import Access, Link, add_link, address_of, hash_of, new_key
from supervisor.errors import UserError
from supervisor.web import server
from supervisor.web.guard import Guard, session_that_started
from supervisor.web.running import RunningServer, recorded, running_servers
from supervisor.web.server import is_local, listen, qr_code

NICENESS = 10
LOOPBACK = "127.0.0.1"
EXAMPLES = """\b
Examples:
  supervise web
  supervise web --share 5e1a
  ssh -L 7878:127.0.0.1:7878 -t host supervise web"""
NO_TLS = (
    "{} has no TLS. Anyone on the network between can read the page, copy the link and direct your agents, which "
    "run commands as you. Prefer Tailscale's `tailscale serve`, or `ssh -L`."
)


@click.command(epilog=EXAMPLES)
@click.option("--host", metavar="H", help="Listen on this address instead of loopback.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Listen on this port (7878); 0 picks one.")
@click.option("--share", is_flag=False, flag_value="", metavar="[ID]", help="Print a view-only link to one session.")
@click.option("--new-links", is_flag=True, help="End every link that was handed out, and print a new one.")
@click.pass_context
def web(ctx: click.Context, host: str | None, port: int | None, share: str | None, new_links: bool) -> None:
    """Watch sessions and answer holds from a browser or a phone.

    It prints a link for you, with a QR code. Earlier links keep working. If the page is being served already, it only
    prints the link.
    """
    settings = settings_of(ctx)
    agents_session = session_that_started(os.getpid())
    if agents_session and new_links:
        raise UserError("Refused: this command was started by an agent. Only a person may replace the links.")
    if agents_session:
        # An agent gets none of the user's links, but a view-only one that ends with this server.
        link, key = Link(Access.VIEW, agents_session), new_key()
    else:
        link = Link(Access.CONTROL) if share is None else Link(Access.VIEW, _session_to_share(share))
        key = _add_link(link, new_links)  # First, so that a leaked link ends even if the port cannot be had.
        wants_only_a_link = new_links or share is not None
        if running := _running_server(host, port if port is not None or wants_only_a_link else settings.web.port):
            _print_link(running.origin, link, key)
            click.echo(f"`supervise web` is running already, on port {running.port}, and takes this link.")
            return
    host = host or LOOPBACK
    with _listener(host, settings.web.port if port is None else port) as listener:
        port = listener.getsockname()[1]
        own, public = server.own_origin(host, port), server.origin_of(settings.web.url)
        if agents_session:
            address = address_of(public or own, key, agents_session)
            click.echo(f"An agent started this command, so the page can only show its session:\n  {address}")
        else:
            _print_link(public or own, link, key)
        for origin in dict.fromkeys((own, public)):
            if server.is_exposed(origin) or (origin == own and host in server.EVERY_ADDRESS):
                warn(NO_TLS.format(origin))
        if settings.alerts.ntfy and server.origin_of(settings.web.address) != (public or own):
            warn(f"Pushes link to {settings.web.address}. For this address, set web.url in your config.toml.")
        # Where processors are few, the owner's typing comes before the page.
        with contextlib.suppress(OSError):
            os.nice(NICENESS)
        guard = Guard(host, public, {hash_of(key): link} if agents_session else None)
        with contextlib.nullcontext() if agents_session else recorded(RunningServer(host, port, public or own)):
            click.echo(f"Listening on {own}. Ctrl+C stops the page, and no session.")
            server.serve(listener, guard, settings.alerts.ntfy)


def _session_to_share(prefix: str) -> str:
    return choose_live(prefix).id


def _running_server(host: str | None, port: int | None) -> RunningServer | None:
    """Finds one that listens there. None stands for any host, or any port."""
    return next((each for each in running_servers() if host in (None, each.host) and port in (None, each.port)), None)


def _listener(host: str, port: int) -> socket.socket:
    try:
        return listen(host, port)
    except (socket.gaierror, UnicodeError):
        raise UserError(f"Cannot listen on {host!r}: there is no such host.") from None
    except OSError as error:
        advice = " Stop what is running there, or give --port." if error.errno == errno.EADDRINUSE else ""
        raise UserError(f"Cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}.{advice}") from None


def _add_link(link: Link, ends_the_others: bool) -> str:
    key = add_link(link, ends_the_others=ends_the_others)
    if ends_the_others:
        click.echo("The old links have ended.", err=True)
    return key


def _print_link(origin: str, link: Link, key: str) -> None:
    address = address_of(origin, key, link.session)
    for line in qr_code(address):
        # A camera needs dark on light, whatever the terminal's colours.
        click.echo("  " + click.style(line, fg=16, bg=231))
    if link.session:
        name = click.style("This view-only link", bold=True)
        click.echo(f"{name} lets a partner watch session {link.session}, and suggest:\n  {address}")
    else:
        click.echo(f"{click.style('Your link', bold=True)} answers holds. Keep it to yourself:\n  {address}")
        click.echo("Every link keeps working, after a restart too, until `supervise web --new-links`.")
        click.echo("For a partner: Share on a session's page, or `supervise web --share ID`.")
    if is_local(origin):
        click.echo("For a phone: `tailscale serve`, with web.url in your config.toml, or `ssh -L`.")
