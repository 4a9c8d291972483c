"""`supervise audit`."""

import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from supervisor.cli.collector import collect_seldom
from supervisor.cli.options import options_of, settings_of
from supervisor.core.limits import Limits
from supervisor.errors import UserError
from supervisor.journal.store import refuse_session_id
from supervisor.settings.schema import Settings
from supervisor.transcripts.audit import Audit, Consult, audit_file, count_once
from supervisor.transcripts.errors import FormatError
from supervisor.transcripts.open import history_paths, transcripts_in


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(readable=False, path_type=Path), metavar="[PATH]...")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each file.")
@click.option("--second-opinion", is_flag=True, help="Ask your own model too, once you have seen the likely cost.")
@click.option("--yes", is_flag=True, help="With --second-opinion, go ahead without asking.")
@click.pass_context
def audit(ctx: click.Context, paths: tuple[Path, ...], as_json: bool, second_opinion: bool, yes: bool) -> None:
    """Show where past sessions would have been nudged or held.

    Each PATH is a transcript or a folder of them. With no PATH, reads your own history of Claude Code, Codex,
    Gemini CLI and opencode. Nothing is changed, and without --second-opinion nothing is sent anywhere. Exits with 2
    if a file could not be read.

    \b
    Examples:
      supervise audit
      supervise --strict audit runs/ --json
    """
    limits = settings_of(ctx)
    paths = paths or _history()
    for path in paths:
        refuse_session_id(str(path))
    files = _files(paths)
    if not files:
        click.echo(f"No transcripts in {', '.join(map(click.format_filename, paths))}.", err=True)
        return
    # The setting does not count here: it was agreed to for live sessions, and not for a whole history.
    consult = _agreed_consult(files, limits, yes) if second_opinion or options_of(ctx).second_opinion else None
    with _auditing(files, limits, consult) as each_alone:
        results = count_once(each_alone, set(files))
        # Lines of JSON on the terminal show the progress themselves, and a bar would be drawn across them.
        if sys.stderr.isatty() and not (as_json and sys.stdout.isatty()):
            results = _with_progress(results, len(files))
        if as_json:
            audits = [_print_json(each) for each in _transcripts(results, paths)]
        else:
            # The table's library is slow to import, and a script that reads JSON should not wait for it.
            from supervisor.cli.audit_table import print_table

            audits = list(_transcripts(results, paths))
            print_table(audits, passed_over=len(files) - len(audits), options=_judging_options(ctx))
    if consult:
        from supervisor.cli.audit_opinions import sum_up

        sum_up(audits)
    ctx.exit(2 if any(each.error for each in audits) else 0)


def _with_progress(audits: Iterable[Audit], total: int) -> Iterator[Audit]:
    """Draws a bar on standard error while the audits come, and leaves no trace of it."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(audits, total, description="Auditing")


def _agreed_consult(files: Sequence[Path], settings: Settings, is_agreed: bool) -> Consult:
    from supervisor.cli.audit_opinions import AuditConsultant, ask_first  # A plain audit does not need it.

    if any(map(_is_pipe, files)):
        raise UserError("--second-opinion reads each transcript twice, so it needs files and not a pipe.")
    with _auditing(files, settings, AuditConsultant(settings, is_trial=True)) as trial:
        audits = list(trial)
    ask_first(audits, settings, is_agreed)
    return AuditConsultant(settings, is_trial=False)


def _judging_options(ctx: click.Context) -> list[str]:
    """Gives those of our own options that a replay needs to come to the same findings."""
    given = ctx.find_root().params
    words = [flag for flag, name in (("--strict", "strict"), ("--no-intern", "no_intern")) if given.get(name)]
    for flag, name in (("--max-turns", "max_turns"), ("--max-cost", "max_cost"), ("--config", "config")):
        if given.get(name):
            words += [flag, str(given[name])]
    return words


def _history() -> tuple[Path, ...]:
    paths = history_paths(os.environ)
    if existing := tuple(filter(os.path.exists, paths)):
        return existing
    looked_in = ", ".join(map(click.format_filename, paths))
    click.echo(f"No agent's history in {looked_in}. Name a transcript or a folder to audit.", err=True)
    raise click.exceptions.Exit


def _files(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(file for path in paths for file in transcripts_in(path, _warn)))


def _warn(error: OSError) -> None:
    click.echo(f"Could not list {error.filename!r}: {error.strerror}", err=True)


@contextmanager
def _auditing(files: Sequence[Path], limits: Limits, consult: Consult | None) -> Iterator[Iterator[Audit]]:
    """Gives each file's audit as soon as it is ready, in the order of the files. Every core is used."""
    audit_one = partial(audit_file, limits=limits, consult=consult)
    workers = min(len(files), _cores())
    # A pipe, such as `<(zcat log)`, may be open in this process only.
    if workers < 2 or any(map(_is_pipe, files)):
        yield map(audit_one, files)
        return
    pool = ProcessPoolExecutor(workers, initializer=_prepare_worker)
    try:
        futures = [pool.submit(audit_one, file) for file in files]
        yield (future.result() for future in futures)
    except BrokenProcessPool:
        click.echo("The audit is incomplete: one of its processes was killed, perhaps for lack of memory.", err=True)
        raise click.exceptions.Exit(2) from None
    finally:
        # After Ctrl+C or a closed pipe, shutting down alone would wait for the files in hand.
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _is_pipe(file: Path) -> bool:
    return os.path.exists(file) and not os.path.isfile(file)  # noqa: PTH110, PTH113 (these never raise)


def _prepare_worker() -> None:
    """Ctrl+C is left to the parent, and a worker does not outlive it."""
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _transcripts(audits: Iterable[Audit], named: Iterable[Path]) -> Iterator[Audit]:
    """Folders hold other JSON too, so only a file that was named is faulted for not being a transcript."""
    named = set(named)
    return (each for each in audits if each.file in named or not isinstance(each.error, FormatError))


def _print_json(result: Audit) -> Audit:
    line: dict[str, object] = {
        "file": str(result.file),
        "format": result.format,
        "steps": result.steps,
        "findings": [asdict(finding) for finding in result.findings],
        "flags": [asdict(flag) for flag in result.flags],
        "turns": result.spent.turns,
        "tokens": result.spent.tokens,
        "turns_after_hold": result.after_hold.turns,
        "tokens_after_hold": result.after_hold.tokens,
        "cost_usd": result.spent.cost_usd,
        "cost_usd_after_hold": result.after_hold.cost_usd,
        "cost_usd_in_loops": None if result.spent.cost_usd is None else result.loops_usd,
        "unpriced_models": result.unpriced_models,
        "uncounted": result.uncounted,
        "copied_replies": result.copied_replies,
        "skipped_lines": result.skipped_lines,
    }
    if result.opinions:
        line["second_opinions"] = [asdict(each) for each in result.opinions]
    if result.lacks_results:
        line["lacks_results"] = True
    if result.faulty_rules:
        line["faulty_rules"] = sorted(result.faulty_rules)
    if result.error:
        line["error"] = str(result.error)
    click.echo(json.dumps(line))
    return result
