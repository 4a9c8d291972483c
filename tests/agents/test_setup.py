import subprocess
import sys

import pytest

from supervisor.agents.gemini.launch import Extension
from tests.agents.hooked.played import link_gemini, stand_in
from tests.support.outer_terminal import SUPERVISE, OuterTerminal

GEMINI = """
entry="$HOME/.gemini/extensions/supervise"
case $2 in
  link) mkdir -p "$entry"; echo "{\\"source\\": \\"$3\\"}" > "$entry/.gemini-extension-install.json";;
  uninstall) rm -r "$entry";;
esac
"""


@pytest.fixture
def env(tmp_path):
    return stand_in(tmp_path, "gemini", GEMINI)


def setup_gemini(env, *flags):
    argv = [SUPERVISE, "setup", "gemini", *flags]
    done = subprocess.run(argv, env=env, cwd=env["HOME"], input="y\n", capture_output=True, text=True)
    return done.returncode, (done.stdout + done.stderr).strip()


def test_link_repair_and_remove(env):
    extension = Extension(env)
    assert setup_gemini(env, "--yes") == (0, "Linked. Run it with: supervise gemini")
    hooks = extension.folder / "hooks" / "hooks.json"
    written = hooks.read_text()
    assert sys.prefix not in written, "it has to outlive this install"

    hooks.write_text("from an older release")
    assert setup_gemini(env) == (0, "Gemini CLI is already linked.")
    assert hooks.read_text() == written

    assert setup_gemini(env, "--remove") == (0, "Removed the link and the extension.")
    assert (extension.entry.exists(), extension.folder.exists()) == (False, False)


def test_nothing_is_linked_without_a_yes(env, tmp_path):
    assert setup_gemini(env) == (2, "Error: There is no terminal to ask on. To agree to the link, add --yes.")
    with OuterTerminal([SUPERVISE, "setup", "gemini"], env=env, cwd=tmp_path) as screen:
        screen.wait_for("Link it now? [y/N]")
        screen.send("\r")
        screen.wait_for("Nothing was changed.")
    assert not (tmp_path / ".gemini").exists()


def test_a_failed_link_gives_geminis_reason(tmp_path):
    env = stand_in(tmp_path, "gemini", "echo 'Extensions are disabled by your administrator.' >&2; exit 1")
    status, message = setup_gemini(env, "--yes")
    assert (status, message.endswith("failed: Extensions are disabled by your administrator.")) == (2, True)


def test_someone_elses_extension_of_the_same_name_is_left_alone(env):
    Extension(env).entry.mkdir(parents=True)
    assert "another extension named supervise" in setup_gemini(env, "--yes")[1]
    assert setup_gemini(env, "--remove") == (0, "Gemini CLI was not linked.")
    assert Extension(env).entry.exists()


def test_the_link_can_be_removed_after_gemini_is(tmp_path):
    env = {"HOME": str(tmp_path), "PATH": str(tmp_path)}
    assert "gemini is not installed" in setup_gemini(env, "--yes")[1]
    extension = link_gemini(env)
    assert setup_gemini(env, "--remove")[0] == 0
    assert not extension.entry.exists()
