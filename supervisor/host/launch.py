"""Starts an agent under supervision.

With a screen, the agent is spawned before the slow imports, so that both start side by side. Until then only what can
refuse or change the launch is imported, which is why most imports here are inside functions.
"""

from __future__ import annotations

import gc
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.agents.registry import new_agent, new_starter
from supervisor.agents.starter import SESSION_VARIABLE, Launch, Starter
from supervisor.errors import UserError
from supervisor.host.folder import running_folder
from supervisor.host.forking import STDERR, Launcher, close_streams, fork_host
from supervisor.places import exists, themes_folder, working_folder
from supervisor.processes import EndingSignals
from supervisor.settings.load import SettingsFiles, read_settings_files
from supervisor.settings.options import Options
from supervisor.terminal.outer import STDIN, STDOUT, OuterTerminal, size_of
from supervisor.ui.sizes import pane_size, starts_with_panels

if TYPE_CHECKING:
    from supervisor.session.plan import Plan

NOT_EXECUTABLE, NOT_FOUND = 126, 127
DEPTH_VARIABLE, MAX_DEPTH = "SUPERVISE_DEPTH", 5


def launch_agent(name: str, args: Sequence[str], options: Options) -> int:
    """Runs one of the registry's agents in the working folder."""
    starter = new_starter(name)
    return launch(starter, [starter.program, *args], options, working_folder())


def launch(starter: Starter, argv: Sequence[str], options: Options, cwd: Path) -> int:
    """Runs the agent to its end, and gives the exit status."""
    gc.disable()  # Until the imports are done. They make no garbage, and the agent's prompt waits for them.
    _require_installed(starter, argv[0])
    _go_one_deeper(argv[0])
    if starter.only_prints_about_itself(argv[1:]):
        os.execvp(argv[0], list(argv))
    _fill_closed_streams()
    files = read_settings_files(cwd, options.config)
    session_id = os.urandom(4).hex()
    launcher = None
    if not _is_headless(starter, argv, options):
        _check_screen_options(options, files)
        launcher = fork_host(session_id, options.detach)
    with ExitStack() as cleanup:
        with writing_temporary_files():
            folder = cleanup.enter_context(running_folder())
            prepared = starter.prepare(Launch(argv, _agents_environment(session_id), cwd), folder)

        @cache
        def plan() -> Plan:
            from supervisor.session.plan import Plan

            settings, loosened = options.laid_over(files)
            agent = new_agent(starter)
            return Plan(session_id, agent, prepared, folder, settings, loosened, options.task, options.record)

        if options.task and _is_refused(plan()):
            return os.EX_TEMPFAIL
        return _run_attended(prepared, folder, launcher, plan) if launcher else _run_headless(plan())


def _agents_environment(session_id: str) -> dict[str, str]:
    """In a herdr pane we report the state. An agent that saw the pane would claim it, and herdr would ignore us."""
    environment = {**os.environ, SESSION_VARIABLE: session_id}
    if environment.get("HERDR_PANE_ID") and environment.get("HERDR_BIN_PATH"):
        return {name: value for name, value in environment.items() if not name.startswith("HERDR_")}
    return environment


def _is_headless(starter: Starter, argv: Sequence[str], options: Options) -> bool:
    if options.headless or starter.is_headless(argv[1:]):
        if options.detach:
            raise UserError("--detach keeps a screen to attach to, and a headless run has none. Leave one of them out.")
        return True
    has_a_terminal = os.isatty(0) and os.isatty(1)
    return not (options.detach or has_a_terminal)


def _check_screen_options(options: Options, files: SettingsFiles) -> None:
    """Raises UserError for a wrong theme or key. Only what the user has set can be wrong."""
    keys = [key for values in (files.user_values, *files.project_values.values()) for key in values]
    if options.theme or exists(themes_folder()) or any(key.startswith("ui.") for key in keys):
        from supervisor.ui.options import checked_options

        ui = options.laid_over(files)[0].ui
        checked_options(ui.theme, ui.keys)


def _run_attended(launch: Launch, folder: Path, launcher: Launcher, plan: Callable[[], Plan]) -> int:
    from supervisor.terminal.child import Child

    signals = EndingSignals()
    outer = OuterTerminal(size_of(STDOUT, size_of(STDERR)))
    if not launcher.lends_terminal:
        close_streams(STDIN, STDOUT)
        outer.traits.foreground, outer.traits.background = (255, 255, 255), (0, 0, 0)
    with outer:
        size = pane_size(*outer.size, starts_with_panels())
        try:
            child = Child.spawn(launch.argv, launch.env, launch.cwd, size)
        except OSError as error:
            raise UserError(f"{launch.argv[0]} could not be started: {error.strerror}.") from None
        from supervisor.host.attended import AttendedRun

        return AttendedRun(plan, launcher, outer, signals).run(child, size, folder)


def _run_headless(plan: Plan) -> int:
    from supervisor.host.headless import run_headless

    gc.enable()
    return run_headless(plan)


def _is_refused(plan: Plan) -> bool:
    from supervisor.host.task_loop import refuse_task_loop

    return refuse_task_loop(plan)


def _go_one_deeper(program: str) -> None:
    """A wrapper named after the agent that runs `supervise` would otherwise start copies until memory runs out."""
    outer_sessions = os.environ.get(DEPTH_VARIABLE, "")
    depth = int(outer_sessions) + 1 if outer_sessions.isdecimal() else 1
    if depth > MAX_DEPTH:
        raise UserError(
            f"supervise is already running {MAX_DEPTH} deep inside itself. If {shutil.which(program)} is a wrapper "
            "that starts supervise, rename it or make it a shell alias."
        )
    os.environ[DEPTH_VARIABLE] = str(depth)


def _require_installed(starter: Starter, program: str) -> None:
    if shutil.which(program):
        return
    if starter.install_hint:
        problem = f"{program} is not installed. Install it with: {starter.install_hint}"
        exit_status = NOT_FOUND
    elif os.sep in program and os.access(program, os.F_OK):
        problem = f"{program} is not an executable file."
        exit_status = NOT_EXECUTABLE
    else:
        problem = f"{program}: command not found."
        exit_status = NOT_FOUND
    print(f"supervise: {problem}", file=sys.stderr)
    sys.exit(exit_status)


def _fill_closed_streams() -> None:
    """Keeps a file of ours from taking a closed stream's place. The agent still finds the stream closed."""
    while (lowest_free := os.open(os.devnull, os.O_RDWR)) <= STDERR:
        pass
    os.close(lowest_free)
    # With no standard error, print() would write our words into the agent's output.
    sys.stderr = sys.stderr or os.fdopen(STDERR, "w", closefd=False)


@contextmanager
def temporary_folder(prefix: str) -> Iterator[Path]:
    with writing_temporary_files():
        folder = tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
    with folder as name:
        yield Path(name)


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Make room on the disk, or set XDG_STATE_HOME and TMPDIR to folders on another."
        raise UserError(f"The session could not be set up ({error.strerror}). {advice}") from None
