"""Starts an agent under supervision. The agent is spawned before the slow imports, so both start side by side.

Each kind of run imports its own module only once it is chosen.
"""

import gc
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from supervisor.agents.base import SESSION_VARIABLE, Agent, Launch
from supervisor.errors import UserError
from supervisor.host.folder import running_folder
from supervisor.session.plan import Plan
from supervisor.settings.options import Options
from supervisor.settings.schema import Settings

NOT_EXECUTABLE, NOT_FOUND = 126, 127
STANDARD_ERROR = 2
DEPTH_VARIABLE, MAX_DEPTH = "SUPERVISE_DEPTH", 5


def launch(agent: Agent, argv: Sequence[str], options: Options, cwd: Path) -> int:
    """Runs the agent to its end, and gives the exit status."""
    _require_installed(agent, argv[0])
    _go_one_deeper(argv[0])
    if agent.only_prints_about_itself(argv[1:]):
        os.execvp(argv[0], list(argv))
    _fill_closed_streams()
    settings, loosened = options.load_settings(cwd)
    session_id = os.urandom(4).hex()
    if _is_headless(agent, argv, options):
        run: Callable[[Plan], int] = _run_headless
    else:
        run = _host_in_the_background(session_id, settings, options.detach)
    with ExitStack() as cleanup:
        with writing_temporary_files():
            folder = cleanup.enter_context(running_folder())
            prepared = agent.prepare(Launch(argv, _agents_environment(session_id), cwd), folder)
        plan = Plan(session_id, agent, prepared, folder, settings, loosened, options.task, options.record)
        if plan.task and _is_refused(plan):
            return os.EX_TEMPFAIL
        return run(plan)


def _agents_environment(session_id: str) -> dict[str, str]:
    """In a herdr pane we report the state. An agent that saw the pane would claim it, and herdr would ignore us."""
    environment = {**os.environ, SESSION_VARIABLE: session_id}
    if environment.get("HERDR_PANE_ID") and environment.get("HERDR_BIN_PATH"):
        return {name: value for name, value in environment.items() if not name.startswith("HERDR_")}
    return environment


def _is_headless(agent: Agent, argv: Sequence[str], options: Options) -> bool:
    if options.headless or agent.is_headless(argv[1:]):
        if options.detach:
            raise UserError("--detach keeps a screen to attach to, and a headless run has none. Leave one of them out.")
        return True
    has_a_terminal = os.isatty(0) and os.isatty(1)
    return not (options.detach or has_a_terminal)


def _host_in_the_background(session_id: str, settings: Settings, detach: bool) -> Callable[[Plan], int]:
    """Returns in a new process, the session's host. The one that the shell started stays behind as its client."""
    from supervisor.host.attended import fork_host, run_attended
    from supervisor.ui.options import checked_options

    ui_options = checked_options(settings.ui.theme, settings.ui.keys)
    launcher = fork_host(session_id, detach)
    return lambda plan: run_attended(plan, ui_options, launcher)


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


def _require_installed(agent: Agent, program: str) -> None:
    if shutil.which(program):
        return
    if agent.install_hint:
        problem = f"{program} is not installed. Install it with: {agent.install_hint}"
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
    while (lowest_free := os.open(os.devnull, os.O_RDWR)) <= STANDARD_ERROR:
        pass
    os.close(lowest_free)
    # With no standard error, print() would write our words into the agent's output.
    sys.stderr = sys.stderr or os.fdopen(STANDARD_ERROR, "w", closefd=False)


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
