"""`supervise audit`."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

import click

from supervisor.cli.options import settings_of
from supervisor.core.limits import Limits
from supervisor.transcripts.audit import Audit, audit_file
from supervisor.transcripts.errors import FormatError
from supervisor.transcripts.history import files_under, history_folders


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(readable=False, path_type=Path), metavar="[PATH]...")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each file.")
@click.pass_context
def audit(ctx: click.Context, paths: tuple[Path, ...], as_json: bool) -> None:
    """Show where past sessions would have been nudged or held.

    Each PATH is a transcript or a folder of them. With no PATH, reads your own Claude Code and Codex history.
    Nothing is changed or sent anywhere. Exits with 2 if a file could not be read.

    \b
    Examples:
      supervise audit
      supervise --strict audit runs/ --json
    """
    limits = settings_of(ctx)
    paths = paths or _history()
    files = _files(paths)
    if not files:
        click.echo(f"No transcripts in {', '.join(map(click.format_filename, paths))}.", err=True)
        return
    if as_json:
        audits = [_print_json(each) for each in _audits(files, paths, limits)]
    else:
        from supervisor.cli.audit_table import print_table, with_progress

        audits = list(_audits(with_progress(files), paths, limits))
        print_table(audits, passed_over=len(files) - len(audits))
    ctx.exit(2 if any(each.error for each in audits) else 0)


def _history() -> tuple[Path, ...]:
    folders = history_folders(os.environ)
    if existing := tuple(filter(os.path.isdir, folders)):
        return existing
    looked_in = ", ".join(map(click.format_filename, folders))
    click.echo(f"No Claude Code or Codex history in {looked_in}. Name a transcript or a folder to audit.", err=True)
    raise click.exceptions.Exit


def _files(paths: Iterable[Path]) -> list[Path]:
    found = (files_under(path, _warn) if os.path.isdir(path) else [path] for path in paths)  # noqa: PTH112
    return list(dict.fromkeys(file for files in found for file in files))


def _warn(error: OSError) -> None:
    click.echo(f"Could not list {error.filename!r}: {error.strerror}", err=True)


def _audits(files: Iterable[Path], named: Iterable[Path], limits: Limits) -> Iterator[Audit]:
    """Folders hold other JSON too, so only a file that was named is faulted for not being a transcript."""
    named = set(named)
    for file in files:
        result = audit_file(file, limits)
        if file in named or not isinstance(result.error, FormatError):
            yield result


def _print_json(result: Audit) -> Audit:
    line: dict[str, object] = {
        "file": str(result.file),
        "format": result.format,
        "steps": result.steps,
        "findings": [asdict(finding) for finding in result.findings],
        "turns": result.spent.turns,
        "tokens": result.spent.tokens,
        "turns_after_hold": result.after_hold.turns,
        "tokens_after_hold": result.after_hold.tokens,
        "skipped_lines": result.skipped_lines,
    }
    if result.faulty_rules:
        line["faulty_rules"] = sorted(result.faulty_rules)
    if result.error:
        line["error"] = str(result.error)
    click.echo(json.dumps(line))
    return result
