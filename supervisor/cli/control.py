"""`supervise hold` and `supervise release`."""

import click

from supervisor.cli.options import CommandError, options_of, plain_errors, working_folder
from supervisor.core import events
from supervisor.core.events import Command, LibraryAnswer, LibraryChoice

RELEASE_EXAMPLES = """\b
Examples:
  supervise release --direction "Read money.py before the next edit"
  supervise release 5e1a --keep-going
  supervise release --use httpx"""

ANSWERS: dict[str, Command] = {
    "keep_going": events.KeepGoing(),
    "ignore": events.IgnoreFailure(),
    "approve": LibraryAnswer(LibraryChoice.APPROVE),
    "allow_all": LibraryAnswer(LibraryChoice.APPROVE_ALL),
    "decline": LibraryAnswer(LibraryChoice.DECLINE),
}
CHOICES = "--direction TEXT, --keep-going, --ignore, --approve, --use PACKAGE, --allow-all or --decline"


@click.command(epilog="\b\nExample:\n  supervise hold 5e1a")
@click.argument("session_id", metavar="[ID]", required=False)
def hold(session_id: str | None) -> None:
    """Hold a live session's agent, from another terminal.

    ID may be shortened, or left out when one session is the obvious one.
    """
    from supervisor.session.catalogue import choose_live, here, running
    from supervisor.session.ipc.client import send_command

    with plain_errors():
        address = choose_live(session_id, here, running)
        send_command(address, events.HoldRequest())
    click.echo(f"Session {address.id} is held. Go on with: supervise release {address.id} --keep-going")


@click.command(epilog=RELEASE_EXAMPLES)
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--direction", metavar="TEXT", help="Tell the agent what to do next.")
@click.option("--keep-going", is_flag=True, help="Let it go on, with twice the limit.")
@click.option("--ignore", is_flag=True, help="Let it go on, and stop counting this failure.")
@click.option("--intern-off", is_flag=True, help="Turn intern mode off, held or not.")
@click.option("--approve", is_flag=True, help="Library question: allow what it asked for.")
@click.option("--use", metavar="PACKAGE", multiple=True, help="Library question: name another package.")
@click.option("--allow-all", is_flag=True, help="Library question, with no manifest: stop asking.")
@click.option("--decline", is_flag=True, help="Library question: it must do without.")
@click.option("--task", metavar="NAME", help="Clear this task's launch count in the current project.")
@click.pass_context
def release(
    ctx: click.Context,
    /,
    session_id: str | None,
    direction: str | None,
    use: tuple[str, ...],
    intern_off: bool,
    task: str | None,
    **flags: bool,
) -> None:
    """End a hold, from another terminal.

    ID may be shortened, or left out when one session is the obvious one. The agent's own processes are refused.
    """
    commands = [ANSWERS[name] for name, given in flags.items() if given]
    commands += [] if direction is None else [events.Direction(direction)]
    commands += [LibraryAnswer(LibraryChoice.OTHER, use)] if use else []
    if len(commands) > 1:
        ctx.fail(f"Give only one of {CHOICES}.")
    commands += [events.InternSwitch(False)] if intern_off else []
    if task and (commands or session_id):
        ctx.fail("--task clears a launch count, and takes no ID and no other option.")
    if commands:
        _send(session_id, commands)
    elif task := task or options_of(ctx).task:
        _clear(task)
    else:
        ctx.fail(f"Say how to go on: --intern-off, or one of {CHOICES}.")


def _send(session_id: str | None, commands: list[Command]) -> None:
    from supervisor.session.catalogue import choose_live, held, here
    from supervisor.session.ipc.client import send_command

    needs_a_hold = not isinstance(commands[0], events.InternSwitch)
    with plain_errors():
        address = choose_live(session_id, held, here) if needs_a_hold else choose_live(session_id, here, held)
        for command in commands:
            is_held = send_command(address, command)
            done = "intern mode is off" if isinstance(command, events.InternSwitch) else "released"
            click.echo(f"Session {address.id}: {done}{', but another rule holds the agent' if is_held else ''}.")


def _clear(task: str) -> None:
    from supervisor.session.ipc.client import own_address
    from supervisor.session.task_loop import clear_count

    if own_address():
        raise CommandError("Refused: this command was started by an agent. Only a person may clear a launch count.")
    try:
        cleared = clear_count(task, working_folder())
    except OSError as error:
        raise CommandError(f"The launch count could not be cleared: {error.strerror}.") from None
    click.echo(f"The launch count of {task!r} is cleared." if cleared else f"{task!r} has no launch count here.")
