"""Starts an agent under supervision. The agent is spawned before the slow imports, so both start side by side."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from supervisor.agents.base import SESSION_VARIABLE, Agent, Launch, LaunchError
from supervisor.cli.options import CommandError, Options, checked_ui_options
from supervisor.session.plan import Plan

NOT_EXECUTABLE, NOT_FOUND = 126, 127


def launch(agent: Agent, argv: Sequence[str], options: Options, cwd: Path) -> int:
    """Gives the exit status."""
    _require_installed(agent, argv[0])
    if agent.only_prints_about_itself(argv[1:]):
        os.execvp(argv[0], list(argv))
    settings, loosened = options.load_settings(cwd)
    headless = options.headless or agent.is_headless(argv[1:]) or not (os.isatty(0) and os.isatty(1))
    ui_options = None if headless else checked_ui_options(settings)
    session_id = os.urandom(4).hex()
    with _private_folder() as folder:
        try:
            prepared = agent.prepare(Launch(argv, {**os.environ, SESSION_VARIABLE: session_id}, cwd), folder)
            plan = Plan(session_id, agent, prepared, folder, settings, loosened, options.task, options.record)
            if ui_options:
                from supervisor.cli.attended import run_attended

                return run_attended(plan, ui_options)
            from supervisor.session.headless import run_headless

            return run_headless(plan)
        except LaunchError as error:
            raise CommandError(str(error)) from None


def _require_installed(agent: Agent, program: str) -> None:
    if shutil.which(program):
        return
    if agent.install_hint:
        problem, exit_status = f"{program} is not installed. Install it with: {agent.install_hint}", NOT_FOUND
    elif os.sep in program and os.access(program, os.F_OK):
        problem, exit_status = f"{program} is not an executable file.", NOT_EXECUTABLE
    else:
        problem, exit_status = f"{program}: command not found.", NOT_FOUND
    print(f"supervise: {problem}", file=sys.stderr)
    sys.exit(exit_status)


@contextmanager
def _private_folder() -> Iterator[Path]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="supervise-", ignore_cleanup_errors=True)
    except OSError as error:
        raise CommandError(f"No temporary folder could be made ({error.strerror}). Set TMPDIR to one.") from None
    with folder as name:
        yield Path(name)
