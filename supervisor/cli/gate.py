"""`supervise gate`, the retry gate for scripts."""

import json

import click

from supervisor.cli.options import settings_of
from supervisor.places import working_folder
from supervisor.workspace.rigour import RetryCounts


@click.command()
@click.option("--record", "error", metavar="ERROR", help="First count this error as one more failure.")
@click.option("--category", metavar="NAME", help="With --record: use this category, not the error's own.")
@click.option("--clear", metavar="CATEGORY", help='First clear this category, or "all".')
@click.pass_context
def gate(ctx: click.Context, error: str | None, category: str | None, clear: str | None) -> None:
    """Fail while one category of error keeps recurring.

    Reads the project's .rigour/state.json and prints, as JSON, a fix packet for each category that has reached its
    limit. Exits with 0, with 1 while the gate fails, or with 2 on an error.

    \b
    Examples:
      supervise gate || echo "read the documentation first"
      supervise gate --record "connect ECONNREFUSED 127.0.0.1:5432"
      supervise gate --clear network
    """
    if category is not None and error is None:
        raise click.UsageError("--category goes with --record.")
    retry_gate = RetryCounts(working_folder(), settings_of(ctx).retry_gate)
    try:
        if clear is not None and not retry_gate.clear(clear):
            click.echo(f"Nothing was counted under {json.dumps(clear)}.", err=True)
        if error is not None:
            retry_gate.record(error, category)
        counts = retry_gate.counts()
    finally:
        for message in retry_gate.take_problems():
            click.echo(message, err=True)
    packets = [packet for packet in map(retry_gate.packet, counts) if packet]
    by_category = {failures.category: failures.count for failures in counts}
    click.echo(json.dumps({"status": "FAIL" if packets else "PASS", "failures": packets, "counts": by_category}))
    ctx.exit(1 if packets else 0)
