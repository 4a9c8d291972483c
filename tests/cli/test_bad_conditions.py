"""The commands in a locale that is not UTF-8, and with little memory."""

import json
import resource
import subprocess
import sys

import pytest

from tests.support.outer_terminal import SUPERVISE

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce ulimit -v")


def with_memory(megabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))


def test_what_the_locale_cannot_encode_is_replaced(user):
    assert user.headless(*['fail "\\u2192"'] * 4).returncode == 75
    user.env["PYTHONIOENCODING"] = "iso-8859-1"  # What that locale gives, without its being installed.
    for command, expected in [("ls", "? ended while held"), ("report", "? is not 5"), ("replay", "held: ")]:
        done = user.run(command, encoding="iso-8859-1")
        assert (done.returncode, done.stderr) == (0, "")
        assert expected in done.stdout
    screen = user.open("replay")
    screen.wait_for("1 of 5")
    assert "\\u" not in screen.text().replace("\\u2192", "")


@pytest.mark.skipif(sys.platform != "linux", reason="macOS spells file names in UTF-8 in every locale")
def test_a_session_whose_folder_the_locale_cannot_spell_breaks_no_command(user, tmp_path):
    assert user.headless("run echo 1 > a.py").returncode == 0
    [session] = user.sessions()
    user.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "No session is known in this project" in user.run("diff", cwd=tmp_path).stderr
    assert "cannot be spelled in this locale" in user.run("diff", session["id"]).stderr


@only_on_linux
@pytest.mark.parametrize("command", ["report", "replay"])
@pytest.mark.parametrize("filler", ["x" * 100, "[]," * 15], ids=["a line past the limit", "too much to parse"])
def test_a_journal_that_does_not_fit_in_memory_is_named(user, command, filler):
    header = '{"type":"supervise_journal","version":1}\n'
    (path := user.project / "journal.jsonl").write_text(f"{header}[{filler * (1 << 20)}[]]\n")
    done = user.run(command, str(path), preexec_fn=with_memory(300))
    path.unlink()
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "Could not read" in done.stderr


@only_on_linux
def test_an_mcp_request_past_the_limit_is_refused_and_the_next_is_served(user):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "preexec_fn": with_memory(800)}
    with subprocess.Popen([SUPERVISE, "mcp"], env=user.env, cwd=user.project, text=True, **pipes) as server:

        def ask(number, method, **params):
            print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, "id": number}), file=server.stdin)
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        ask(1, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
        refusal = ask(2, "tools/call", name="check_impasse", arguments={"content": "x" * (200 << 20)})
        assert refusal["id"] == 2
        assert "limit of 64 MB" in json.dumps(refusal["error"])
        assert "result" in ask(3, "tools/call", name="check_impasse", arguments={"content": "All is well."})


@pytest.mark.parametrize("command", ["audit", "check"])
def test_a_session_given_in_place_of_a_transcript_is_pointed_to_replay_and_report(user, command):
    user.headless("pass")
    for session in (user.journal().parent.name[:4], str(user.journal())):
        done = user.run(command, session)
        assert all(words in done.stdout + done.stderr for words in ("supervise replay", "report"))
