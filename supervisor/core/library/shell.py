"""Lists the commands that a shell script would run, in order. Quoted text and comments are not commands."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

from supervisor.core.library.expansion import UNKNOWN, expand, text_of
from supervisor.core.library.wrappers import program_of, shell_script, unwrap

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_SCRIPT = 1_000_000
MAX_WORK = 50_000
# The parser's time grows with the square of a broken pipeline's length.
MAX_PIPES = 1_000
# Valid Bash that the parser cannot read: "cat <<EOF > notes.txt; make".
SEMICOLON_AFTER_HEREDOC = re.compile(r"""(<<-? ?["']?\w{1,40}["']?[^;\n]{0,200});""")
BRANCHES = ("if_statement", "case_statement")
SUBSTITUTIONS = ("command_substitution", "process_substitution")
WORDS = ("word", "string", "raw_string", "concatenation", "simple_expansion", "expansion", "command_name")


class TooInvolvedError(Exception):
    """The script is too long, too deep or too repetitive to follow."""


@dataclass(frozen=True, slots=True)
class ShellCommand:
    words: tuple[str, ...]
    stdin: str | None = None
    """None where it is not known."""
    writes: tuple[str, ...] = ()
    """The files that its output goes to."""

    @property
    def program(self) -> str:
        return program_of(self.words[0])

    @property
    def output(self) -> str | None:
        """What it prints, where the script alone says so."""
        arguments = [word.replace("\\n", "\n") for word in self.words[1:] if word not in ("-e", "-n")]
        if self.program == "echo":
            return " ".join(arguments)
        if self.program == "printf":
            return "\n".join(arguments).replace("%s", "")
        return self.stdin if self.program == "tee" or self.words == ("cat",) else None


def commands_in(script: str) -> list[ShellCommand]:
    """A wrapper is listed, and then the command that it runs."""
    reader = _Reader()
    try:
        reader.read(script)
    except RecursionError:
        raise TooInvolvedError from None
    return reader.commands


def _parse(script: str) -> "Node":
    from tree_sitter import Parser

    if any(line.count("|") > MAX_PIPES for line in script.split("\n")):
        raise TooInvolvedError
    parser = Parser(_bash())
    root = parser.parse(script.encode(errors="replace")).root_node
    if root.has_error and (mended := SEMICOLON_AFTER_HEREDOC.sub(r"\1 && ", script)) != script:
        return parser.parse(mended.encode(errors="replace")).root_node
    return root


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


@dataclass
class _Reader:
    commands: list[ShellCommand] = field(default_factory=list)
    variables: dict[str, list[str]] = field(default_factory=dict)
    functions: dict[str, "Node"] = field(default_factory=dict)
    branches: int = 0
    work: int = 0

    def read(self, script: str) -> None:
        self._spend(len(script) * MAX_WORK // MAX_SCRIPT)
        self._visit(_parse(script.replace("\r\n", "\n")))

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise TooInvolvedError

    def _visit(self, node: "Node", stdin: str | None = None, redirects: Sequence["Node"] = ()) -> None:
        self._spend(1)
        match node.type:
            case "command":
                self._command(node, stdin, redirects)
            case "redirected_statement":
                self._redirected(node, stdin, redirects)
            case "pipeline" | "list":
                self._sequence(node, stdin, redirects)
            case "variable_assignment":
                self._assign(node)
            case "for_statement":
                self._loop(node, redirects)
            case "function_definition":
                self.functions[text_of(node.named_children[0])] = node.named_children[-1]
            case "ERROR":
                self._run(ShellCommand(self._words(child for child in node.children if child.type in WORDS)))
                self._children(node, redirects)
            case _:
                self._children(node, redirects)

    def _children(self, node: "Node", redirects: Sequence["Node"] = ()) -> None:
        self.branches += node.type in BRANCHES
        for child in node.named_children:
            self._visit(child, redirects=() if node.type in SUBSTITUTIONS else redirects)
        self.branches -= node.type in BRANCHES

    def _sequence(self, node: "Node", stdin: str | None, redirects: Sequence["Node"]) -> None:
        """The parser hangs a redirect on a whole list or pipeline, but it belongs to the last command."""
        *firsts, last = node.named_children
        for child in firsts:
            self._visit(child, stdin)
            stdin = self._last_output() if node.type == "pipeline" else None
        self._visit(last, stdin, redirects)

    def _last_output(self) -> str | None:
        return self.commands[-1].output if self.commands else None

    def _redirected(self, node: "Node", stdin: str | None, outer: Sequence["Node"]) -> None:
        own = [child for child in node.named_children if child.type.endswith("_redirect")]
        # The rest of a here-document's first line is parsed as part of it.
        rest = [child for redirect in own if redirect.type == "heredoc_redirect" for child in redirect.named_children]
        own += [child for child in rest if child.type.endswith("_redirect")]
        if body := node.child_by_field_name("body"):
            self._visit(body, stdin, [*outer, *own])
        for child in rest:
            self._visit(child, self._last_output() if child.type == "pipeline" else None)

    def _command(self, node: "Node", stdin: str | None, redirects: Sequence["Node"]) -> None:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        writes: list[str] = []
        for redirect in (*node.children_by_field_name("redirect"), *redirects):
            targets = redirect.children_by_field_name("destination")
            parts += targets[1:] + redirect.children_by_field_name("argument")
            if redirect.type != "file_redirect":
                stdin = self._here_text(redirect)
            elif any(">" in token.type for token in redirect.children):
                writes += self._words(targets[:1])
        words = self._words(parts)
        self._children(node)
        self._run(ShellCommand(words, stdin, tuple(writes)))

    def _here_text(self, redirect: "Node") -> str:
        if redirect.type == "herestring_redirect":
            return " ".join(self._words(redirect.named_children))
        return "".join(text_of(child) for child in redirect.named_children if child.type == "heredoc_body")

    def _words(self, nodes: Iterable["Node"]) -> tuple[str, ...]:
        words = tuple(word for node in nodes for word in expand(node, self.variables))
        self._spend(len(words))
        return words

    def _run(self, command: ShellCommand) -> None:
        if not command.words:
            return
        words = command.words
        self.commands.append(replace(command, writes=command.writes + words[1:]) if words[0] == "tee" else command)
        if words[0] in self.functions:
            self._set_arguments(words[1:])
            self._visit(self.functions[words[0]])
        elif script := shell_script(words, command.stdin, self._written):
            self._set_arguments(script[1])
            self.read(script[0])
        elif text := self._written(words[0] if words[0] not in (".", "source") else words[-1]):
            self.read(text)
        elif words[0] == "read":
            self.variables |= {name: [f"${name}"] for name in words[1:]}
        elif inner := unwrap(words, command.stdin):
            self._run(replace(command, words=tuple(inner)))

    def _written(self, path: str) -> str:
        """What this script has put in a file so far."""
        self._spend(len(self.commands) // 100)
        names = {path, path.removeprefix("./")}
        return "\n".join(command.output or "" for command in self.commands if names.intersection(command.writes))

    def _set_arguments(self, arguments: Sequence[str]) -> None:
        self.variables |= {"@": list(arguments), **{str(number): [word] for number, word in enumerate(arguments, 1)}}

    def _assign(self, node: "Node") -> None:
        self._children(node)
        name, value = text_of(node.children[0]).partition("[")[0], node.child_by_field_name("value")
        values = expand(value, self.variables, split=False) if value else []
        # Either branch may be the one that runs, so the variable keeps both values.
        adds = self.branches or node.children[1].type == "+=" or node.children[0].type == "subscript"
        self.variables[name] = list(dict.fromkeys(self.variables.get(name, []) + values)) if adds else values
        self._spend(len(self.variables[name]))

    def _loop(self, node: "Node", redirects: Sequence["Node"]) -> None:
        items = node.children_by_field_name("value")
        for item in items:
            self._visit(item)
        for value in self._words(items) or (UNKNOWN,):
            self.variables[text_of(node.named_children[0])] = [value]
            self._visit(node.named_children[-1], redirects=redirects)
