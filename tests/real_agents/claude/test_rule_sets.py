import json
import sys

from tests.real_agents.bench import ALLOWED, GOAL, command_hook
from tests.real_agents.claude.bench import in_both_modes
from tests.real_agents.claude.model import FINISHED, bash, say, tool
from tests.support.dialogs import APPROVE, ASK, DO_WITHOUT, KEEP_GOING, LIBRARY, direct, flat, wait_for_report
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until


def use_a_pip_that_only_logs(bench):
    pip = bench.home / "bin" / "pip"
    pip.write_text(f'#!/bin/sh\necho "$*" >> "{bench.home}/pip.log"\necho "Successfully installed $2"\n')
    pip.chmod(0o755)
    (log := bench.home / "pip.log").touch()
    bench.write({"requirements.txt": "PyYAML\n"})
    return lambda: log.read_text().splitlines()


@in_both_modes
def test_an_undeclared_install_waits_for_the_users_word(bench):
    installs = use_a_pip_that_only_logs(bench)
    commands = ("pyyaml", "left-pad", "left-pad==2", "right-pad")
    bench.model.scripts["main"] = [[bash(f"pip install {package}")] for package in commands]
    screen = bench.start()
    wait_for_report(screen, LIBRARY)
    bench.assert_still(1)
    assert installs() == ["install pyyaml"]
    assert "requirements.txt" in flat(screen)

    screen.send(APPROVE)
    bench.wait_for_requests(4)
    screen.wait_for("right-pad")
    wait_for_report(screen, LIBRARY)
    screen.send(DO_WITHOUT)
    screen.wait_for(FINISHED)
    assert installs() == ["install pyyaml", "install left-pad", "install left-pad==2"]
    assert "without" in bench.model.news(5)


def test_approving_a_library_leaves_the_agents_own_permission_prompt(bench):
    installs = use_a_pip_that_only_logs(bench)
    bench.model.scripts["main"] = [[bash("pip install left-pad")]]
    screen = bench.start(args=("--permission-mode", "default"))
    wait_for_report(screen, LIBRARY)
    screen.send(APPROVE)
    screen.wait_for("Do you want to proceed?")
    assert installs() == []


def test_asking_about_a_library_and_then_approving(bench):
    installs = use_a_pip_that_only_logs(bench)
    install = [bash("pip install left-pad")]
    bench.model.scripts["main"] = [install, [say("1. padder: pads strings")], install]
    screen = bench.start()
    wait_for_report(screen, LIBRARY)
    screen.send(ASK)
    screen.wait_for("agent's own words")
    wait_for_report(screen, LIBRARY)
    assert "padder: pads strings" in flat(screen)
    assert (bench.model.count(), installs()) == (2, [])
    screen.send(APPROVE)
    screen.wait_for(FINISHED)
    assert installs() == ["install left-pad"]


def test_a_monitor_that_installs_waits_for_the_users_word(bench):
    installs = use_a_pip_that_only_logs(bench)
    monitor = tool("Monitor", command="pip install left-pad", description="Install", timeout_ms=5000)
    bench.model.scripts["main"] = [[monitor]]
    screen = bench.start(args=(*ALLOWED, "--allowedTools=Monitor"))
    wait_for_report(screen, LIBRARY)
    bench.assert_still(1)
    assert installs() == []
    screen.send(APPROVE)
    wait_until(lambda: installs() == ["install left-pad"], screen.text)


def test_three_network_failures_point_at_the_documentation(bench):
    url = "https://docs.example.com/network"
    bench.write({"rigour.yml": f"gates:\n  retry_loop_breaker:\n    doc_sources:\n      network: {url}\n"})
    errors = ("connect ECONNREFUSED 127.0.0.1:5432", "request failed: ETIMEDOUT", "curl: (7) Connection refused")
    bench.write({f"probe{number}.sh": f"echo 'Error: {error}'; exit 1" for number, error in enumerate(errors)})
    bench.model.scripts["main"] = [[bash(f"sh probe{number}.sh")] for number in range(3)]
    screen = bench.start()
    screen.wait_for(FINISHED)
    assert [url in bench.model.news(number) for number in (2, 3, 4)] == [False, False, True]
    assert bench.supervise("gate").returncode == 1


def test_the_agent_is_asked_once_and_runs_no_tool(bench):
    answer = [say("Hypothesis one: the operator is wrong."), bash("touch ran-while-held")]
    bench.model.scripts["main"] = [*bench.loop(4), answer, [say("Second thoughts: check the import.")], *bench.fix()]
    screen = bench.start()
    wait_for_report(screen)
    screen.send(ASK)
    screen.wait_for("agent's own words")
    bench.assert_still()
    assert "the operator is wrong" in flat(screen)
    assert bench.model.count() == 10
    assert not (bench.project / "ran-while-held").exists()

    screen.send(ASK)
    bench.wait_for_requests(11)
    screen.wait_gone("Hypothesis one")
    screen.wait_for("agent's own words")
    bench.assert_still()
    assert "check the import" in flat(screen)

    screen.send(KEEP_GOING)
    screen.wait_for("The test passes now.")
    assert "Keep going" in bench.model.news(12)


def send_back(bench, rounds):
    """A Stop hook of the user's that sends the agent back to one task."""
    script = bench.home / "send_back.py"
    script.write_text(
        "import json, pathlib\n"
        f"log = pathlib.Path({str(bench.home / 'rounds')!r})\n"
        "log.write_text(done := (log.read_text() if log.exists() else '') + 'x')\n"
        f"if len(done) <= {rounds}: print(json.dumps(dict(decision='block', reason='Finish the playtest')))\n"
    )
    bench.set_user_settings(command_hook("Stop", f"{sys.executable} -SI {script}"))


def test_a_stop_hook_that_repeats_one_task_is_held_at_the_third_time(bench):
    send_back(bench, rounds=7)
    bench.model.scripts["main"] = [[say(f"All done, round {number}.")] for number in range(8)]
    screen = bench.start()
    wait_for_report(screen)
    bench.assert_still()
    assert bench.model.count() == 3
    assert "Finish the playtest" in flat(screen)
    direct(screen, "Skip the playtest today")
    bench.wait_for_requests(4)
    assert "Skip the playtest today" in bench.model.news(4)


def test_a_stop_hook_whose_rounds_make_progress_is_left_alone(bench):
    send_back(bench, rounds=4)
    for number in range(5):
        write = tool("Write", file_path=str(bench.project / f"level{number}.py"), content=f"LEVEL = {number}\n")
        bench.model.scripts["main"] += [[write], [say(f"Level {number} is built.")]]
    screen = bench.start()
    screen.wait_for("Level 4 is built.")
    assert b"STUCK" not in screen.received


def test_the_to_do_list_shows_in_the_task_panel(bench):
    bench.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    create = tool("TaskCreate", subject="Fix token refresh", description="The refresh fails.")
    bench.model.scripts["main"] = [[create], [tool("TaskUpdate", taskId="1", status="in_progress")]]
    screen = bench.start()
    screen.wait_for(FINISHED)
    screen.wait_for("▸ Fix token refresh")


def run_with_our_mcp_server(bench):
    servers = json.dumps({"mcpServers": {"supervise": {"command": SUPERVISE, "args": ["mcp"]}}})
    done = bench.supervise("claude-code", f"--mcp-config={servers}", *ALLOWED, "-p", stdin=GOAL)
    assert (done.returncode, done.stdout.strip()) == (0, FINISHED), done.stderr


def test_a_failure_that_the_session_sees_and_the_agent_reports_counts_once(bench):
    errors = ("connect ECONNREFUSED", "request failed: ETIMEDOUT", "Could not resolve host")
    bench.write({"rigour.yml": ""})
    for number, error in enumerate(errors):
        bench.write({f"probe{number}.sh": f"echo 'Error: {error}'; exit 1"})
        report = tool("mcp__supervise__rigour_record_failure", error_message=error, cwd=str(bench.project))
        bench.model.scripts["main"] += [[bash(f"sh probe{number}.sh")], [report]]
    bench.model.scripts["main"] += [[tool("mcp__supervise__check_impasse")]]
    run_with_our_mcp_server(bench)
    assert ["fix_packet" in bench.model.news(number) for number in (3, 5, 7)] == [False, False, True]
    assert json.loads(bench.supervise("gate").stdout)["counts"] == {"network": 3}
    assert "UNKNOWN" not in bench.model.news(8)


def test_the_agent_calls_the_mcp_tools(bench):
    where = {"cwd": str(bench.project)}
    record = [tool("mcp__supervise__rigour_record_failure", error_message="connect ECONNREFUSED", **where)]
    clear = [tool("mcp__supervise__rigour_clear_failure", category="all", **where)]
    bench.model.scripts["main"] = [record, clear, [tool("mcp__supervise__check_impasse")]]
    run_with_our_mcp_server(bench)
    assert "network" in bench.model.news(2)
    assert "error" not in bench.model.news(3).lower()
    assert '"status"' in bench.model.news(4)
    assert "not running under supervise" not in bench.model.news(4)
