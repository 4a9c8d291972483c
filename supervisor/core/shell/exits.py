"""Works out which commands a script's exit status speaks for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from supervisor.core.patterns import pattern
from supervisor.core.shell.parse import parse, syntax_tree
from supervisor.core.shell.words import text_of
from supervisor.core.shell.wrappers import Words

if TYPE_CHECKING:
    from tree_sitter import Node

# "set -e", "set -euo pipefail"
STOPS_AT_AN_ERROR = pattern(r"set -[a-z]*e")
# "set -o pipefail"
PIPES_PASS_ERRORS_ON = pattern(r"(?m)^[ \t]*set -[a-z]*o pipefail")


def deciding_commands(script: str) -> list[Words]:
    """Lists the commands that must have run and succeeded if the script did. It may raise TooInvolvedError.

    In `a; b && c | d` those are `b` and `d`. An entry is empty for something that is no single command.
    """
    root = syntax_tree(script)
    if root.has_error:
        return [()]
    return list(_deciding(root, whole_pipes=bool(PIPES_PASS_ERRORS_ON.search(script))))


def _deciding(node: "Node", whole_pipes: bool) -> Iterator[Words]:
    children = [child for child in node.named_children if child.type != "comment"]
    match node.type:
        case "command":
            commands = parse(text_of(node))
            yield commands[-1].words if len(commands) == 1 or (commands and not commands[-1].is_in_a_script) else ()
            return
        case "program" | "subshell" | "compound_statement":
            deciding = _deciding_statements(children)
        case "list" if node.children[1].type == "&&":
            deciding = children
        case "pipeline":
            deciding = children if whole_pipes else children[-1:]
        case "redirected_statement" if not any(map(_goes_on, children[1:])):
            deciding = children[:1]
        case "variable_assignment" | "declaration_command":
            return
        case _:
            deciding = []
    if not deciding:
        yield ()
    for child in deciding:
        yield from _deciding(child, whole_pipes)


def _deciding_statements(statements: list["Node"]) -> list["Node"]:
    """Gives the last statement, and after `set -e` each that would end the script by failing."""
    deciding, stops = [], False
    for statement in statements:
        is_in_background = statement.next_sibling is not None and statement.next_sibling.type == "&"
        if not is_in_background and (statement is statements[-1] or (stops and "&&" not in text_of(statement))):
            deciding.append(statement)
        stops = bool(STOPS_AT_AN_ERROR.match(text_of(statement))) or (stops and "set +e" not in text_of(statement))
    return deciding


def _goes_on(redirect: "Node") -> bool:
    """Says whether more commands follow a here-document's marker, which the parser takes for part of it."""
    return any(child.type in ("pipeline", "&&", "||") for child in redirect.children)
