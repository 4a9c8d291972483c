"""Lists the commands that a shell script runs, in order. Quoted text and comments are not commands.

Both sides of a branch are listed, a loop's body once for each item of a `for` list, and a function's body where it
is defined. Plain variables are filled in. Script files are not followed.
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from supervisor.core.patterns import pattern
from supervisor.core.shell.words import UNKNOWN, expand, text_of
from supervisor.core.shell.wrappers import Inner, Words, program_of, unwrap

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_SCRIPT = 1_000_000
MAX_CACHED_SCRIPT = 10_000
# In nodes visited and words made. Loops and variables can make a short script expand without end.
MAX_WORK = 50_000
# The parser's time grows with the square of a broken pipeline's length.
MAX_PIPES = 1_000
# Each mending parses the whole script again.
MAX_MENDINGS = 20
# A command with nothing to expand, so that its words are what spaces separate: "git log -n 3 --format=%h".
PLAIN_COMMAND = pattern(r"[\w./-]++(?: [\w ./:=,@%+*~^-]*+)?")
# The start of a command inside a word: "$(date)", "`date`", "<(ls)".
SUBSTITUTION = pattern(r"[$<>]\(|`")
# Valid Bash that the parser cannot read: "cat <<EOF > notes.txt; make".
SEMICOLON_AFTER_HEREDOC = pattern(r"""(<<-? ?["']?\w{1,40}["']?[^;\n]{0,200});""")
# A line's end that no backslash joins to the next line: the gap in "make\nls".
LINE_END = pattern(r"(?<![\\\r])\r?\n")
# A redirection of standard output, up to its file: "> ", "1>>", "&>"; but not "2>" or ">&2".
OUTPUT_REDIRECT = pattern(r"[1&]?>(?!&)")
WORD_NODES = ("word", "string", "raw_string", "concatenation", "simple_expansion", "expansion", "command_name")


class TooInvolvedError(Exception):
    """The script is too long, too deep or too repetitive to follow."""


class ShellCommand(NamedTuple):
    """One program that a script runs, with its wrappers peeled off."""

    words: Words
    program: str
    """The base name of the first word, without a version: "pip" for ".venv/bin/pip3"."""
    stdin: str | None = None
    """What it is given to read, where the script alone says so."""
    writes: Words = ()
    """The files that its standard output is redirected to, or that `tee` copies it to."""
    piped: bool = False
    """It reads the previous command's output."""
    remote: str = ""
    """The host or container that it runs in; empty for this machine."""
    wrappers: tuple[Words, ...] = ()
    """The whole commands that it was peeled out of, the outermost first."""

    @property
    def arguments(self) -> Words:
        return self.words[1:]

    @property
    def is_in_a_script(self) -> bool:
        """Says whether a wrapper was given it inside a script, as in `bash -c 'make | tail'`."""
        return any(wrapper[-1] != self.words[-1] for wrapper in self.wrappers)

    @property
    def output(self) -> str | None:
        """What it prints, where the script alone says so."""
        if self.program == "tee" or self.words == ("cat",):
            return self.stdin
        if self.program not in ("echo", "printf"):
            return None
        texts = [word.replace("\\n", "\n") for word in self.arguments if word not in ("-e", "-n")]
        if self.program == "echo":
            return " ".join(texts)
        return "\n".join(texts).replace("%s", "")


def parse(script: str) -> tuple[ShellCommand, ...]:
    """Raises TooInvolvedError, and nothing else: a script with a syntax error is read as far as it can be."""
    return _parse_cached(script) if len(script) <= MAX_CACHED_SCRIPT else _parse(script)


def _parse(script: str) -> tuple[ShellCommand, ...]:
    walker = _Walker()
    try:
        walker.read(script, _Surroundings())
    except RecursionError:
        raise TooInvolvedError from None
    return tuple(walker.commands)


_parse_cached = lru_cache(maxsize=512)(_parse)


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def syntax_tree(script: str) -> "Node":
    if script.count("|") > MAX_PIPES and any(line.count("|") > MAX_PIPES for line in script.split("\n")):
        raise TooInvolvedError
    root = _tree_with_lines_apart(script)
    if root.has_error and (mended := SEMICOLON_AFTER_HEREDOC.sub(r"\1 && ", script)) != script:
        return _tree_with_lines_apart(mended)
    return root


def _tree_with_lines_apart(script: str) -> "Node":
    """After `a | b | c` the parser may take the next lines for arguments of `c`, so that line gets a semicolon."""
    source = script.encode(errors="replace")
    for _ in range(MAX_MENDINGS):
        root = _parser().parse(source).root_node
        ends = sorted(_missed_line_ends(root, source)) if source.count(b"|") > 1 else []
        if not ends:
            return root
        source = b";".join(source[start:end] for start, end in pairwise([0, *ends, len(source)]))
    raise TooInvolvedError


def _missed_line_ends(root: "Node", source: bytes) -> Iterator[int]:
    """Gives the place at which each command that runs on into another line should have ended."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if source.find(b"\n", node.start_byte, node.end_byte) < 0:
            continue
        parts = [child for child in node.children if child.type != "comment"]
        waiting += parts
        for before, after in pairwise(parts) if node.type in ("command", "file_redirect") else ():
            if LINE_END.search(source[before.end_byte : after.start_byte].decode(errors="replace")):
                yield before.end_byte
                break


class _Redirects(NamedTuple):
    """What a statement's redirections say."""

    writes: Words = ()
    here_text: str | None = None
    last_words: Words = ()
    """Arguments after a redirection, which the parser hangs on it: the "b" of "ls a > out b"."""


NO_REDIRECTS = _Redirects()


class _Surroundings(NamedTuple):
    """What a command takes from the pipes, redirections and wrappers round it."""

    piped: bool = False
    piped_text: str | None = None
    redirects: _Redirects = NO_REDIRECTS
    remote: str = ""
    wrappers: tuple[Words, ...] = ()

    def without_pipe(self) -> "_Surroundings":
        return self._replace(piped=False, piped_text=None) if self.piped else self

    def without_redirects(self) -> "_Surroundings":
        return self if self.redirects is NO_REDIRECTS else self._replace(redirects=NO_REDIRECTS)


class _Walker:
    """Walks a syntax tree in the order in which the shell would, and collects the commands."""

    def __init__(self) -> None:
        self.commands: list[ShellCommand] = []
        self._variables: dict[str, list[str]] = {}
        self._branch_depth = 0
        self._work = 0

    def read(self, script: str, context: _Surroundings) -> None:
        self._spend(len(script) * MAX_WORK // MAX_SCRIPT)
        self._visit(syntax_tree(script.replace("\r\n", "\n")), context)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise TooInvolvedError

    def _visit(self, node: "Node", context: _Surroundings) -> None:
        self._spend(1)
        match node.type:
            case "command":
                self._command(node, context)
            case "pipeline" | "list":
                self._sequence(node, context)
            case "redirected_statement":
                self._redirected(node, context)
            case "variable_assignment":
                self._assign(node, context)
            case "for_statement":
                self._loop(node, context)
            case "if_statement" | "case_statement":
                self._branch_depth += 1
                self._children(node, context)
                self._branch_depth -= 1
            case "test_command":
                self._substitutions(node, context)
                self._run(("test", *text_of(node).split()[1:-1]), context)
            case "ERROR":
                self._children(node, context)
                self._run(self._words(child for child in node.children if child.type in WORD_NODES), context)
            case _:
                self._children(node, context)

    def _children(self, node: "Node", context: _Surroundings) -> None:
        for child in node.named_children:
            self._visit(child, context)
            context = context.without_pipe()

    def _substitutions(self, node: "Node", context: _Surroundings) -> None:
        """The commands inside a node's words, which run before it does."""
        if SUBSTITUTION.search(text_of(node)):
            self._children(node, context.without_pipe().without_redirects())

    def _sequence(self, node: "Node", context: _Surroundings) -> None:
        """The parser hangs a redirection on a whole list or pipeline, but it belongs to the last command."""
        children = node.named_children
        is_pipeline = node.type == "pipeline"
        for child in children[:-1]:
            self._visit(child, context.without_redirects())
            context = self._after_pipe(context) if is_pipeline else context.without_pipe()
        for child in children[-1:]:
            self._visit(child, context)

    def _after_pipe(self, context: _Surroundings) -> _Surroundings:
        stdin = self.commands[-1].output if self.commands else None
        return _Surroundings(True, stdin, context.redirects, context.remote, context.wrappers)

    def _redirected(self, node: "Node", context: _Surroundings) -> None:
        redirects: list[Node] = []
        rest_of_line: list[Node] = []
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                redirects.append(child)
            if child.type == "heredoc_redirect":  # The rest of its first line is parsed as part of it.
                redirects += child.children_by_field_name("redirect")
                rest_of_line += child.named_children
        if body := node.child_by_field_name("body"):
            self._visit(body, self._with_redirects(redirects, context))
        for child in rest_of_line:
            if child.type == "pipeline":
                self._visit(child, self._after_pipe(context))
            else:
                self._visit(child, context.without_pipe())

    def _with_redirects(self, redirects: list["Node"], context: _Surroundings) -> _Surroundings:
        writes, here_text, last_words = context.redirects
        for redirect in redirects:
            if redirect.type == "file_redirect":
                targets = redirect.children_by_field_name("destination")
                if OUTPUT_REDIRECT.match(text_of(redirect)):
                    writes += _files(self._words(targets[:1]))
                if len(targets) > 1:
                    last_words += self._words(targets[1:])
            elif redirect.type == "herestring_redirect":
                here_text = " ".join(self._words(redirect.named_children))
            else:
                here_text = "".join(text_of(part) for part in redirect.named_children if part.type == "heredoc_body")
                if _follows_dash(redirect):
                    last_words += ("-",)
                last_words += self._words(redirect.children_by_field_name("argument"))
        return context._replace(redirects=_Redirects(writes, here_text, last_words))

    def _command(self, node: "Node", context: _Surroundings) -> None:
        text = text_of(node)
        if PLAIN_COMMAND.fullmatch(text):
            words = tuple(text.split())
            self._spend(len(words))
        else:
            words = self._words(node.children_by_field_name("name") + node.children_by_field_name("argument"))
            self._substitutions(node, context)
            if redirects := node.children_by_field_name("redirect"):
                context = self._with_redirects(redirects, context)
        self._run(words + context.redirects.last_words, context)

    def _words(self, nodes: Iterable["Node"]) -> Words:
        words: list[str] = []
        for node in nodes:
            words += expand(node, self._variables)
        self._spend(len(words))
        return tuple(words)

    def _run(self, words: Words, context: _Surroundings) -> None:
        if not words:
            return
        program = program_of(words[0])
        writes, here_text, _ = context.redirects
        stdin = context.piped_text if here_text is None else here_text
        if inner := unwrap(program, words, stdin):
            self._run_inner(inner, words, context)
            return
        if program == "tee":
            writes += _files(word for word in words[1:] if not word.startswith("-"))
        elif program == "read":
            self._variables |= {name: [f"${name}"] for name in words[1:]}
        command = ShellCommand(words, program, stdin, writes, context.piped, context.remote, context.wrappers)
        self.commands.append(command)

    def _run_inner(self, inner: Inner, wrapper: Words, outer: _Surroundings) -> None:
        self._spend(len(wrapper))
        context = outer._replace(
            redirects=outer.redirects._replace(last_words=()),
            remote=inner.remote or outer.remote,
            wrappers=(*outer.wrappers, wrapper),
        )
        if inner.script is None:
            self._run(inner.words, context)
            return
        if inner.words:
            self._variables["@"] = list(inner.words)
            self._variables |= {str(number): [word] for number, word in enumerate(inner.words, 1)}
        if inner.script == context.piped_text:
            context = context.without_pipe()
        if inner.script == context.redirects.here_text:
            context = context._replace(redirects=_Redirects(context.redirects.writes))
        self.read(inner.script, context)

    def _assign(self, node: "Node", context: _Surroundings) -> None:
        self._substitutions(node, context)
        target, operator = node.children[:2]
        name = text_of(target).partition("[")[0]
        value = node.child_by_field_name("value")
        values = expand(value, self._variables, split=False) if value else []
        # Either side of a branch may be the one that runs, so the variable keeps both values.
        if self._branch_depth or operator.type == "+=" or target.type == "subscript":
            values = list(dict.fromkeys(self._variables.get(name, []) + values))
        self._variables[name] = values
        self._spend(len(values))

    def _loop(self, node: "Node", context: _Surroundings) -> None:
        variable, body = node.named_children[0], node.named_children[-1]
        items = node.children_by_field_name("value")
        for item in items:
            self._substitutions(item, context)
        for value in self._words(items) or (UNKNOWN,):
            self._variables[text_of(variable)] = [value]
            self._visit(body, context.without_pipe())


def _follows_dash(heredoc: "Node") -> bool:
    """The parser leaves the "-" of "python - <<EOF" out of its tree."""
    statement, before = heredoc.parent, heredoc.prev_sibling
    if statement is None or before is None:
        return False
    start = statement.start_byte
    return b"-" in (statement.text or b"")[before.end_byte - start : heredoc.start_byte - start]


def _files(paths: Iterable[str]) -> Words:
    return tuple(path for path in paths if not path.startswith("/dev/"))
