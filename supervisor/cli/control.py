"""The commands that begin and end a hold: `hold` and `release`."""

from collections.abc import Callable
from dataclasses import replace

import click

from supervisor.cli.options import options_of
from supervisor.cli.output import print_line, warn
from supervisor.client.catalogue import choose_live, held, here, running
from supervisor.client.connection import COMMAND_SECONDS, SessionClient, own_address
from supervisor.core import events
from supervisor.core.events import Command, LibraryAnswer, LibraryChoice
from supervisor.core.verdicts import Hold, HoldAction
from supervisor.errors import UserError
from supervisor.places import working_folder
from supervisor.view.actions import ACTIONS, command_of

RELEASE_EXAMPLES = """\b
Examples:
  supervise release --direction "Read money.py before the next edit"
  supervise release --fresh --direction "The bug is in the rounding"
  supervise release 5e1a --hold 2 --keep-going
  supervise release --use httpx"""

FLAGS = {name: action for name, action in ACTIONS.items() if action.flag}
ANSWER_FLAGS = [action.flag for name, action in FLAGS.items() if name != HoldAction.INTERN_OFF]
CHOICES = f"--direction TEXT (alone or with --fresh), {', '.join(ANSWER_FLAGS)} or --use PACKAGE"


def _with_action_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each action that names one."""
    for name, action in reversed(FLAGS.items()):
        command = click.option(action.flag, str(name), is_flag=True, help=f"{action.label}. {action.hint}.")(command)
    return command


@click.command(epilog="\b\nExample:\n  supervise hold 5e1a")
@click.argument("session_id", metavar="[ID]", required=False)
def hold(session_id: str | None) -> None:
    """Hold a live session's agent, from another terminal.

    ID may be shortened, or left out when one session of this project is the obvious one.
    """
    address = choose_live(session_id, here, running)
    client = SessionClient(address)
    folder = client.snapshot(COMMAND_SECONDS).cwd
    client.send(events.HoldRequest(source="another terminal"))
    print_line(f"Session {address.id} in {folder} is held. Go on with: supervise release {address.id} --keep-going")


@click.command(epilog=RELEASE_EXAMPLES)
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--direction", metavar="TEXT", help="Tell the agent what to do next.")
@click.option("--use", metavar="PACKAGE", multiple=True, help="Answer the library question with another package.")
@_with_action_flags
@click.option("--hold", "hold_id", type=click.IntRange(min=1), metavar="N", help="Answer hold N, and no later one.")
@click.option("--task", metavar="NAME", help="Clear this task's launch count and spend in the current project.")
@click.pass_context
def release(
    ctx: click.Context,
    /,
    session_id: str | None,
    direction: str | None,
    use: tuple[str, ...],
    intern_off: bool,
    hold_id: int | None,
    task: str | None,
    **flags: bool,
) -> None:
    """End a hold, from another terminal.

    ID may be shortened, or left out when one session of this project is the obvious one.
    --direction may go with --fresh, and --intern-off needs no hold. The agent's own processes are refused.
    """
    commands = [command_of(name, direction or "") for name, is_given in flags.items() if is_given]
    if direction is not None and not flags[HoldAction.FRESH]:
        commands.append(command_of(HoldAction.DIRECT, direction))
    if use:
        commands.append(LibraryAnswer(LibraryChoice.OTHER, use))
    if len(commands) > 1:
        ctx.fail(f"Give only one of {CHOICES}.")
    if intern_off:
        commands.append(command_of(HoldAction.INTERN_OFF))
    if task and (commands or session_id or hold_id):
        ctx.fail("--task clears a launch count, and takes no ID and no other option.")
    if commands:
        _send(session_id, commands, hold_id)
    elif task := task or options_of(ctx).task:
        _clear(task)
    else:
        ctx.fail(f"Say how to go on: --intern-off, or one of {CHOICES}.")


def _send(session_id: str | None, commands: list[Command], hold_id: int | None) -> None:
    needs_a_hold = not isinstance(commands[0], events.InternSwitch)
    address = choose_live(session_id, held, here) if needs_a_hold else choose_live(session_id, here, held)
    client = SessionClient(address)
    session = client.snapshot(COMMAND_SECONDS)
    name = f"Session {address.id} in {session.cwd}"
    seen = session.status.hold
    if problem := _why_not(seen, hold_id, commands[0]):
        raise UserError(f"{name}: {problem}")
    for command in (replace(command, source="supervise release") for command in commands):
        if seen and not isinstance(command, events.InternSwitch):
            outcome = client.send(replace(command, hold_id=seen.id))
            done = f"released from hold {seen.id} ({seen.summary})"
        else:
            outcome = client.send(command)
            done = "intern mode is off"
        print_line(f"{name}: {done}{', but another rule holds the agent' if outcome.held else ''}.")
        if outcome.warning:
            warn(outcome.warning)


def _why_not(seen: Hold | None, hold_id: int | None, command: Command) -> str | None:
    if seen is None:
        return "The agent is not held." if hold_id or not isinstance(command, events.InternSwitch) else None
    if hold_id and hold_id != seen.id:
        return f"Hold {hold_id} is not the one in force. The agent is now in hold {seen.id}: {seen.summary}."
    return None


def _clear(task: str) -> None:
    from supervisor.host.rounds import Rounds  # It loads the analysis, for which no answer to a hold should wait.

    if own_address():
        raise UserError("Refused: this command was started by an agent. Only a person may clear a launch count.")
    try:
        cleared = Rounds(task, working_folder()).release()
    except OSError as error:
        raise UserError(f"The launch count could not be cleared: {error.strerror}.") from None
    click.echo(f"The launch count of {task!r} is cleared." if cleared else f"{task!r} has no launch count here.")
