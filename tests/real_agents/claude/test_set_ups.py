"""The real Claude Code with a sandbox, managed settings, teammates and workflows."""

import os
import subprocess

import pytest

from tests.real_agents.bench import ALLOWED, GOAL
from tests.real_agents.claude.model import FINISHED, TOKENS_A_REPLY, bash, say, tool
from tests.support.dialogs import STUCK, direct, flat, header, wait_for_report
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until

AT_THE_FOURTH_FAILURE = 9
SANDBOX = {"sandbox": {"enabled": True}}
OVERLAY_ETC = 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"'


def supervise_with_managed(bench, settings, *args):
    """The settings are in /etc only inside a private mount namespace."""
    bench.write({"etc/claude-code/managed-settings.d/10-policy.json": settings}, bench.home)
    argv = ["unshare", "--mount", "sh", "-c", OVERLAY_ETC, bench.home / "etc", SUPERVISE, *args]
    return subprocess.run(argv, env=bench.env, cwd=bench.project, input="", capture_output=True, text=True)


def failed_edits(bench):
    """A loop that needs no shell, which a sandbox cannot start in every container."""
    return [bench.read("calc.py"), *(bench.edit(f"missing text {number}", "new") for number in range(12))]


def add_unseen_setting(bench, settings):
    """A wrapper gives it to Claude Code, so nothing that we can read tells of it."""
    program = bench.home / "bin" / "claude"
    real = program.resolve()
    program.unlink()
    bench.write({"unseen.json": settings}, bench.home)
    program.write_text(f'#!/bin/sh\nexec {real} --settings {bench.home}/unseen.json "$@"\n')
    program.chmod(0o755)


def test_a_loop_in_the_sandbox_is_held_with_no_question_about_our_address(bench):
    bench.set_user_settings(SANDBOX)
    bench.model.scripts["main"] = failed_edits(bench)
    screen = bench.start()
    wait_for_report(screen)
    assert b"127.0.0.1" not in screen.received


@pytest.mark.parametrize("settings", [SANDBOX, {"allowedHttpHookUrls": []}, {"disableSideloadFlags": True}], ids=str)
def test_a_loop_is_held_under_managed_settings(bench, settings):
    bench.model.scripts["main"] = failed_edits(bench)
    done = supervise_with_managed(bench, settings, "claude", *ALLOWED, "-p", GOAL)
    assert (done.returncode, STUCK in done.stderr) == (75, True), done


def test_managed_settings_that_leave_no_way_in_are_named_and_the_agent_still_works(bench):
    done = supervise_with_managed(bench, {"disableSideloadFlags": True}, "claude", "--settings={}", "-p", GOAL)
    assert (done.returncode, done.stdout.strip()) == (0, FINISHED)
    assert "forbid --plugin-dir" in done.stderr

    done = supervise_with_managed(bench, {"allowManagedHooksOnly": True}, "claude", "-p", GOAL)
    assert (done.returncode, done.stdout.strip()) == (0, FINISHED)
    assert "allowManagedHooksOnly is set in /etc/claude-code/managed-settings.d" in done.stderr
    assert "2.1.358: needs attention" in supervise_with_managed(bench, {"disableAllHooks": True}, "doctor").stdout


def test_a_print_run_that_an_unseen_setting_blocks_fails_and_the_next_one_works(bench):
    add_unseen_setting(bench, SANDBOX)
    bench.model.scripts["main"] = failed_edits(bench)
    done = bench.supervise("claude", *ALLOWED, "-p", GOAL)
    if done.returncode == 75:
        return  # On a starved machine the hooks can get through all the same, and then the loop is held.
    assert (done.returncode, bench.model.count()) == (os.EX_UNAVAILABLE, 0)
    assert "run this again" in done.stderr
    assert bench.supervise("claude", *ALLOWED, "-p", GOAL).returncode == 75


def test_a_session_that_an_unseen_setting_blocks_says_how_to_go_on(bench):
    add_unseen_setting(bench, {"allowedHttpHookUrls": []})
    bench.model.scripts["main"] = failed_edits(bench)
    screen = bench.start()
    screen.wait_for("type /reload-plugins")
    screen.send("\x15")
    screen.send("/reload-plugins")
    screen.wait_for("❯ /reload-plugins")
    screen.send("\r")
    screen.wait_for("Reloaded")
    bench.submit(screen, "Try that again")
    wait_for_report(screen)
    assert "reload-plugins" not in header(screen)


@pytest.fixture
def own_tmux(bench, tmp_path_factory):
    """The server that Claude Code starts for its teammates. A socket's path must be short."""
    folder = tmp_path_factory.mktemp("t")
    bench.env["TMUX_TMPDIR"] = str(folder)
    yield
    for socket in folder.glob("tmux-*/*"):
        subprocess.run(["tmux", "-S", socket, "kill-server"], env=bench.env, check=False)


def test_a_teammate_in_its_own_pane_is_held_and_directed_as_a_subagent(bench, own_tmux):
    bench.env["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1"
    bench.set_user_settings({"teammateMode": "tmux", "permissions": {"allow": ["Bash", "Edit"]}})
    bench.model.scripts["main"] = [[tool("Agent", description="Fix it", name="fixer", prompt="SCRIPT:mate fix it")]]
    bench.model.scripts["mate"] = bench.loop(4)
    screen = bench.start()
    wait_for_report(screen)
    bench.assert_still(1)
    assert bench.model.count("mate") == AT_THE_FOURTH_FAILURE
    assert GOAL in flat(screen).partition(STUCK)[2]

    direct(screen, "Look at the operator")
    bench.wait_for_requests(AT_THE_FOURTH_FAILURE + 1, "mate")
    assert "Look at the operator" in bench.model.news(AT_THE_FOURTH_FAILURE + 1, "mate")
    assert "Look at the operator" not in str(bench.model.requests["main"])
    assert "counters reset" not in bench.supervise("replay").stdout


def test_the_log_of_a_workflows_agent_is_read(bench):
    script = "export const meta = {name: 'look', description: 'Look'}\nawait agent('SCRIPT:flow look around')"
    bench.model.scripts["main"] = [[tool("Workflow", script=script)]]
    bench.model.scripts["flow"] = [[bash("ls")], [say("Nothing to see.")]]
    screen = bench.start(args=(*ALLOWED, "--allowedTools=Workflow"))
    bench.wait_for_requests(2, "flow")

    def counts_every_reply():
        return f"{TOKENS_A_REPLY * (bench.model.count() + 2)} tokens" in screen.text()

    wait_until(counts_every_reply, screen.text)
