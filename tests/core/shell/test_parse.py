import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.core.shell.parse import TooInvolvedError, parse


def lines(script):
    return [" ".join(command.words) for command in parse(script)]


@pytest.mark.parametrize(
    "wrapper",
    [
        "sudo -u www-data",
        "env -u CI A=1",
        "A=1 B='x y'",
        "timeout -s KILL 60",
        "uv run --with rich",
        "uv --directory api run",
        "npx -y",
        "pnpm --filter web exec",
        "python3.12 -W ignore -m",
        "rtk",
        "rtk proxy",
        "time nice -n 3 poetry run",
    ],
)
def test_a_wrapper_is_peeled_off(wrapper):
    (command,) = parse(f"{wrapper} pytest -q")
    assert (command.program, command.arguments, command.remote) == ("pytest", ("-q",), "")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cd a && make; ls # rm b", ["cd a", "make", "ls"]),
        ("a | b | c -8\ngit commit\ngit push 2>&1 | tail", ["a", "b", "c -8", "git commit", "git push", "tail"]),
        ("a | b | c # note\nfor x in 1; do\nrm $x\ndone\ne > f", ["a", "b", "c", "rm 1", "e"]),
        ("a | b | c \\\n d\ne > f", ["a", "b", "c d", "e"]),
        ("bash -lc 'cd a && make'", ["cd a", "make"]),
        ("bash build.sh -c x", ["bash build.sh -c x"]),
        ("command -v pip", ["which pip"]),
        ("env", ["env"]),
        ("uv sync; pnpm test; docker ps", ["uv sync", "pnpm test", "docker ps"]),
        ('echo "at $(date)"', ["date", "echo at $(date)"]),
        ("echo a b | xargs -n1 rm", ["echo a b", "rm a b"]),
        ("watch -n 5 pip install x", ["pip install x"]),
        ("watch -d 'make | tail'", ["make", "tail"]),
        ("D=src; for f in a b; do cat $D/$f; done", ["cat src/a", "cat src/b"]),
        ("until [ -f done ]; do sleep 1; done", ["test -f done", "sleep 1"]),
        ("ls a > out b", ["ls a b"]),
        ("python - <<'EOF'\nimport os\nEOF\nls", ["python -", "ls"]),
        ("", []),
    ],
)
def test_the_commands_that_run(script, expected):
    assert lines(script) == expected


@pytest.mark.parametrize(
    ("word", "program"),
    [
        (".venv/bin/pip3.12", "pip"),
        ("npx pnpm@9", "pnpm"),
        ("base64", "base64"),
        ("$PYTHON", "python"),
        ("gofmt", "gofmt"),
    ],
)
def test_a_program_has_no_folder_or_version(word, program):
    assert parse(f"{word} x")[0].program == program


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("make > log 2>&1", [("log",)]),
        ("make &>> log", [("log",)]),
        ("make 2> errors > /dev/null", [()]),
        ("echo a >&2", [()]),
        ("cd a && make > log", [(), ("log",)]),
        ("make | tee -a log", [(), ("log",)]),
        ("{ date; make; } > log", [("log",), ("log",)]),
        ("cat <<EOF > notes\nx\nEOF", [("notes",)]),
        ("echo $(date) > log", [(), ("log",)]),
    ],
)
def test_what_each_command_writes(script, expected):
    assert [command.writes for command in parse(script)] == expected


def test_pipes_and_input():
    commands = parse("echo a | sudo grep $(cat b) 2>&1 | head && cat <<EOF | wc\ntext\nEOF")
    assert [(command.program, command.piped, command.stdin) for command in commands] == [
        ("echo", False, None),
        ("cat", False, None),
        ("grep", True, "a"),
        ("head", True, None),
        ("cat", False, "text\n"),
        ("wc", True, "text\n"),
    ]


@pytest.mark.parametrize(
    "script",
    [
        "ssh -p 22 -o BatchMode=yes box 'sudo make test'",
        "ssh box <<EOF\nmake test\nEOF",
        "ssh box bash -s <<EOF\nmake test\nEOF",
        "docker exec -it -u root box sh -c 'make test'",
        "docker compose -f dev.yml exec -T box make test",
        "kubectl -n prod exec box -c app -- make test",
    ],
)
def test_a_remote_command(script):
    assert [(command.words, command.remote) for command in parse(script)] == [(("make", "test"), "box")]


def test_ssh_with_no_command_is_itself():
    assert [(command.program, command.remote) for command in parse("ssh -N box | cat")] == [("ssh", ""), ("cat", "")]


@pytest.mark.parametrize(
    "script",
    ["x" * 2_000_000, "a|" * 20_000, "$(" * 3000 + "a" + ")" * 3000, "sudo " * 20_000, "A=ab;" + "A=($A $A);" * 40],
    ids=lambda script: script[:12],
)
def test_a_script_past_the_limits_is_refused(script):
    with pytest.raises(TooInvolvedError):
        parse(script)


PIECES = "a $X \" ' ( ) { } [ ] | && ; < > <<E <<< E for in do done if X= $( ` \\ bash -c xargs -I ssh env"


@settings(max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*PIECES.split(), "\n", " ", "\0", "\ud800", "é"]), max_size=25),
    st.sampled_from(["", " "]),
)
def test_a_broken_script_is_read_as_far_as_it_can_be(pieces, gap):
    with contextlib.suppress(TooInvolvedError):
        assert lines("make first;\n" + gap.join(pieces))[0].startswith("make first")
