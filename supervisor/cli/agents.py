"""The commands that run an agent."""

import click

from supervisor.agents.registry import AgentSpec, new_starter
from supervisor.cli.options import options_of
from supervisor.host.launch import launch, launch_agent
from supervisor.places import working_folder


class AgentCommand(click.Command):
    """Leaves every argument to the agent, `--help` and `--` included."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return []

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[ARGS]..."]


def command_for(spec: AgentSpec) -> click.Command:
    name, title = spec.name, spec.title

    @click.pass_context
    def run_agent(ctx: click.Context) -> None:
        ctx.exit(launch_agent(name, ctx.args, options_of(ctx)))

    return AgentCommand(
        name,
        callback=run_agent,
        help=f"Run {title}, and hold it when it is stuck.\n\nARGS go to {title} untouched. Its exit status is ours.",
        epilog=f"\b\nExample:\n  supervise {name} {spec.example}",
        add_help_option=False,
    )


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExample:\n  supervise run -- ./fix-until-green.sh --verbose",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.pass_context
def run(ctx: click.Context, command: tuple[str, ...]) -> None:
    """Run any other program, judged from its output.

    A hold stops its whole process tree, and a release continues it. Its exit status is ours.
    """
    ctx.exit(launch(new_starter("run"), command, options_of(ctx), working_folder()))
