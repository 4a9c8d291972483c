import json
import os
import resource
import select
import shutil
import signal
import subprocess
import sys

import pytest

from supervisor import __version__
from supervisor.agents.registry import new_starter
from supervisor.cli.main import COMMANDS
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cold

TELLS_ALL = """\
import json, os, sys
told = dict(args=sys.argv[1:], cwd=os.getcwd(), mark=os.environ.get("MARK"), on_terminal=os.isatty(0))
json.dump(told, open("told.json", "w"))
print("the agent's last words")
sys.exit(7)
"""


@pytest.fixture
def env(tmp_path):
    """With a folder of our own as the whole PATH, no agent of this machine can be found."""
    (tmp_path / "bin").mkdir()
    return scratch_environment(tmp_path, PATH=str(tmp_path / "bin"), MARK="passed on")


def install(tmp_path, name, source):
    (program := tmp_path / "bin" / name).write_text(f"#!{sys.executable}\n{source}")
    program.chmod(0o755)


def supervise(env, *args, **more):
    return subprocess.run([SUPERVISE, *args], env=env, cwd=env["HOME"], capture_output=True, **{"input": b"", **more})


def test_arguments_environment_folder_and_status_pass_through(env, tmp_path):
    install(tmp_path, "claude", TELLS_ALL)
    args = ["--strict", "--", "two words", "", "--max-turns"]
    with OuterTerminal([SUPERVISE, "--strict", "claude", *args], env=env, cwd=tmp_path) as screen:
        assert screen.wait_exit() == 7
        assert "the agent's last words\nsupervise: claude-code exited with status 7" in screen.text()
    told = json.loads((tmp_path / "told.json").read_text())
    assert [arg for arg in told.pop("args") if not arg.startswith("--plugin-dir=")] == args
    assert told == {"cwd": str(tmp_path), "mark": "passed on", "on_terminal": True}


@pytest.mark.parametrize("flag", ["--help", "--version", "-p"])
def test_printing_forms_get_no_interface(env, tmp_path, flag):
    install(tmp_path, "claude", TELLS_ALL)
    with OuterTerminal([SUPERVISE, "claude-code", flag], env=env, cwd=tmp_path) as screen:
        assert screen.wait_exit() == 7
        assert bytes(screen.received) == b"the agent's last words\r\n"


@pytest.mark.parametrize("command", [["claude-code", "-p"], ["run", "--", "claude"]])
def test_headless_streams_pass_byte_for_byte(env, tmp_path, command):
    install(tmp_path, "claude", "import os, sys\nsys.stdout.buffer.write(sys.stdin.buffer.read())\nos.write(2, b'e')")
    every_byte = bytes(range(256)) * 2000
    done = supervise(env, *command, input=every_byte)
    assert (done.returncode, done.stdout, done.stderr) == (0, every_byte, b"e")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_headless_agent_gets_our_signals(env, tmp_path, number):
    install(tmp_path, "claude", "import signal\nsignal.signal(2, signal.SIG_DFL)\nopen('up', 'w')\nsignal.pause()")
    process = subprocess.Popen([SUPERVISE, "claude-code", "-p"], env=env, cwd=tmp_path, start_new_session=True)
    wait_until((tmp_path / "up").exists)
    process.send_signal(number)
    assert process.wait(60) == 128 + number


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "opencode", "aider"])
def test_a_missing_agent_gets_one_line_on_how_to_install_it(env, agent):
    done = supervise(env, agent)
    assert done.returncode == 127
    assert done.stderr.count(b"\n") == 1
    assert b"Install it with:" in done.stderr


def test_a_wrong_setting_stops_the_launch_and_is_named(env, tmp_path):
    install(tmp_path, "claude", TELLS_ALL)
    (tmp_path / ".supervise.toml").write_text("[intern]\nmax_turn = 5\n")
    done = supervise(env, "claude-code")
    assert done.returncode == 2
    assert all(part in done.stderr for part in (b".supervise.toml", b"max_turn", b"max_turns"))
    assert not (tmp_path / "told.json").exists()


def test_a_mistyped_command_gets_a_suggestion(env):
    assert b"Did you mean 'claude-code'?" in supervise(env, "claude_code").stderr
    assert b"supervise run -- goose" in supervise(env, "goose").stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(command):
    from click.testing import CliRunner

    from supervisor.cli.main import main

    result = CliRunner().invoke(main, ["help", command], prog_name="supervise")
    assert result.exit_code == 0
    assert "supervise " in result.output.partition("Example")[2]
    assert COMMANDS[command].short_help in result.output


@pytest.mark.parametrize(
    ("args", "spared"),
    [
        (["--help"], "supervisor.client.catalogue"),
        (["ls"], "asyncio"),
        (["hold", "none"], "asyncio"),
        (["release", "none", "--keep-going"], "asyncio"),
    ],
)
def test_a_short_command_makes_no_slow_import(env, args, spared):
    report = supervise({**env, "PYTHONPROFILEIMPORTTIME": "1"}, *args).stderr.decode()
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in imported
    assert not {spared, "textual", "mcp"} & imported


def test_version_and_completion(env):
    assert __version__.encode() in supervise(env, "--version").stdout
    assert b"_SUPERVISE_COMPLETE" in supervise(env, "completion", "zsh").stdout
    words = {"_SUPERVISE_COMPLETE": "bash_complete", "COMP_WORDS": "supervise re", "COMP_CWORD": "1"}
    assert supervise({**env, **words}).stdout.split() == [
        b"plain,release",
        b"plain,rewind",
        b"plain,report",
        b"plain,replay",
    ]


@pytest.mark.parametrize(
    ("args", "headless"),
    [(["-cp", "go on"], True), (["fix the -p flag"], False), (["--", "-p"], False), (["--model", "x", "-p"], True)],
)
def test_only_a_real_print_flag_means_headless(args, headless):
    assert new_starter("claude-code").is_headless(args) == headless


def test_a_subcommand_runs_bare(env, tmp_path):
    install(tmp_path, "claude", TELLS_ALL)
    with OuterTerminal([SUPERVISE, "claude", "mcp", "list"], env=env, cwd=tmp_path) as screen:
        assert screen.wait_exit() == 7
        assert bytes(screen.received) == b"the agent's last words\r\n"
    assert json.loads((tmp_path / "told.json").read_text())["args"] == ["mcp", "list"]


@pytest.mark.parametrize("command", [["claude-code", "--bare", "-p"], ["run", "--", "claude"]])
@pytest.mark.parametrize(("closing", "output"), [("<&- 2>&-", b"words"), (">&-", b"")])
def test_a_closed_stream_costs_nothing(env, tmp_path, command, closing, output):
    install(tmp_path, "claude", "import sys\nprint('words', end='')\nsys.exit(7)")
    argv = ["/bin/sh", "-c", f'"$@" {closing}', "sh", SUPERVISE, *command]
    done = subprocess.run(argv, env=env, cwd=tmp_path, capture_output=True, input=b"", timeout=60)
    assert (done.returncode, done.stdout) == (7, output)
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("command", ["claude-code", "demo"])
def test_no_room_for_temporary_files_gets_one_line(env, tmp_path, command):
    install(tmp_path, "claude", TELLS_ALL)
    env["PYTHONDONTWRITEBYTECODE"] = "1"  # A cut file of bytecode would outlive the test.
    done = supervise(env, command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16)))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"TMPDIR" in done.stderr
    assert not [*tmp_path.glob("tmp/*"), *tmp_path.rglob("running/*")]


def test_a_reader_that_leaves_early_ends_the_program_as_it_would_bare(env):
    argv = [SUPERVISE, "run", "--", shutil.which("yes")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, env=env, cwd=env["HOME"], **pipes) as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (128 + signal.SIGPIPE, b"")


def test_output_that_cannot_be_written_is_named(env):
    argv = ["/bin/sh", "-c", '"$@" 1< /dev/null', "sh", SUPERVISE, "run", "--", shutil.which("yes")]
    done = subprocess.run(argv, env=env, cwd=env["HOME"], capture_output=True, input=b"", timeout=60)
    assert done.returncode
    assert b"the output could not be written" in done.stderr


def test_a_slow_reader_of_a_non_blocking_pipe_loses_nothing(env):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    argv = [SUPERVISE, "run", "--", sys.executable, "-c", "print('x' * 500_000)"]
    with os.fdopen(reader, "rb") as output, subprocess.Popen(argv, env=env, cwd=env["HOME"], stdout=writer) as process:
        wait_until(lambda: not select.select([], [writer], [], 0)[1], "a full pipe")
        os.close(writer)
        assert (len(output.read()), process.wait(60)) == (500_001, 0)


@pytest.mark.parametrize("flag", ["-p", "--version"])
def test_a_wrapper_that_starts_supervise_again_is_named(env, tmp_path, flag):
    # It gives up by itself, so that a failure of this test cannot fill the machine.
    wrapper = f'[ "$ROUNDS" = xxxxxxx ] && exit 9; ROUNDS=x$ROUNDS exec "{SUPERVISE}" claude {flag}'
    (program := tmp_path / "bin" / "claude").write_text(f"#!/bin/sh\n{wrapper}\n")
    program.chmod(0o755)
    done = supervise(env, "claude", flag)
    assert done.returncode == 2
    assert f"If {program} is a wrapper".encode() in done.stderr
