"""`supervise rules`."""

import json

import click

from supervisor.cli.output import print_line
from supervisor.errors import UserError
from supervisor.places import working_folder
from supervisor.session.never_hold import NeverHoldStore
from supervisor.view.printing import moment


@click.command(epilog="\b\nExamples:\n  supervise rules\n  supervise rules --remove 3fa9")
@click.option("--remove", metavar="ID", multiple=True, help="Hold for this again. ID may be shortened.")
@click.option("--clear", is_flag=True, help="Remove all of this project's rules.")
@click.option("--json", "as_json", is_flag=True, help="Print the rules, or those removed, as a JSON list.")
def rules(remove: tuple[str, ...], clear: bool, as_json: bool) -> None:
    """List or remove this project's never-hold rules.

    "Never hold for this here" in a stuck report makes one, as does `supervise release --never-hold`. A change is in
    force at once, in running sessions too.
    """
    store = NeverHoldStore(working_folder())
    is_removal = clear or bool(remove)
    shown = store.rules()
    if remove and not clear:
        ids = {_only_rule(prefix, [rule.id for rule in shown]) for prefix in remove}
        shown = [rule for rule in shown if rule.id in ids]
    if is_removal and shown:
        store.remove({rule.key for rule in shown})
    if as_json:
        listed = [{"id": rule.id, "description": rule.description, "added_at": rule.added_at} for rule in shown]
        click.echo(json.dumps(listed))
    elif not shown:
        print_line(f"{store.project} has no never-hold rules.")
    else:
        print_line(f"{'Removed, and held again' if is_removal else 'Never held'} in {store.project}:")
        for rule in shown:
            print_line(f"{rule.id}  {moment(rule.added_at)}  {rule.description}")


def _only_rule(prefix: str, ids: list[str]) -> str:
    matches = [rule_id for rule_id in ids if prefix and rule_id.startswith(prefix)]
    if len(matches) != 1:
        how_many = "More than one" if matches else "No"
        raise UserError(f"{how_many} rule of this project has the ID {prefix!r}. See: supervise rules")
    return matches[0]
