"""`supervise mcp`."""

import click

from supervisor.cli.options import options_of


@click.command()
@click.pass_context
def mcp(ctx: click.Context) -> None:
    """Serve the retry gate and the impasse check over MCP.

    Speaks on standard input and output, so the agent starts it. Its tools are rigour_record_failure,
    rigour_clear_failure and check_impasse. None of them can release a hold or end intern mode.

    \b
    Example:
      claude mcp add supervise -- supervise mcp
    """
    from supervisor.cli.mcp_server import build_server

    build_server(options_of(ctx)).run("stdio")
