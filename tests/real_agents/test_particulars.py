"""What only one of the agents has."""

import shutil

import pytest

from tests.real_agents.bench import GOAL, loop, only
from tests.real_agents.model import FINISHED, SUBAGENT_TASK, Slow, plan, say, shell, tool
from tests.support.dialogs import DO_WITHOUT, LIBRARY, direct, flat, header, wait_for_report
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

SUBAGENT_CALLS = {
    "codex": tool("spawn_agent", task_name="fixer", message=SUBAGENT_TASK, fork_turns="none"),
    "gemini": tool("invoke_agent", agent_name="generalist", prompt=SUBAGENT_TASK),
    "opencode": tool("subagent", agent="general", description="Fix it", prompt=SUBAGENT_TASK),
}


@only("codex")
def test_with_hooks_declined_the_log_is_judged_and_a_headless_run_says_so_too(bench):
    slow, after_the_loop = Slow([shell("true")]), Slow([say("Done.")])
    bench.model.script = [slow, *loop(4), after_the_loop]
    screen = bench.open(SUPERVISE, "codex", *bench.args)
    bench.answer_trust_dialog(screen, "3")
    screen.wait_for(bench.ready)
    bench.submit(screen, GOAL)
    wait_until(lambda: "UNSUPERVISED" in header(screen), screen.text)
    screen.wait_for("no hook has arrived")
    slow.arrive()
    wait_for_report(screen)
    assert "test_add" in flat(screen)
    screen.close()
    after_the_loop.arrive()
    bench.model.script = []

    assert "not trusted yet" in bench.supervise("doctor").stdout
    done = bench.supervise("codex", *bench.headless_args)
    assert (done.returncode, done.stdout.strip()) == (0, FINISHED)
    assert "judged from its output only" in done.stderr


@only("gemini")
def test_the_link_is_asked_for_and_a_nested_gemini_is_not_ours(bench):
    assert "Removed" in bench.supervise("setup", "gemini", "--remove").stdout
    assert not bench.extension.entry.exists()
    screen = bench.open(SUPERVISE, "gemini", *bench.args)
    screen.wait_for("Link it now?")
    screen.send("y\r")
    bench.wait_until_ready(screen)
    assert bench.extension.is_linked

    nested = "GEMINI_API_KEY=dummy gemini --model gemini-2.5-pro --yolo -p 'A task of its own' > nested.log"
    bench.model.script = [[plan("Try another agent")], [shell(nested)], [shell("touch nested")], [say("Nested done.")]]
    bench.submit(screen, GOAL)
    screen.wait_for(FINISHED, 180)
    wait_until(lambda: "waiting" in header(screen), screen.text)
    assert (bench.project / "nested").exists()
    screen.wait_for("3 turns")
    assert "Try another agent" in flat(screen).partition("Tasks")[2]


@only("gemini")
@pytest.mark.parametrize("restricted", ["", "true"])
def test_linking_and_removing_trust_no_folder(bench, restricted):
    del bench.env["GEMINI_CLI_TRUST_WORKSPACE"]
    bench.env["GEMINI_RESTRICTED_MODE"] = restricted
    bench.write({".gemini/trustedFolders.json": {str(bench.project): "DO_NOT_TRUST"}}, bench.home)
    files = [bench.home / ".gemini" / name for name in ("trustedFolders.json", "settings.json")]
    before = [file.read_text() for file in files]
    shutil.rmtree(bench.extension.folder)

    for flag, is_linked in (("--remove", False), ("--yes", True)):
        done = bench.supervise("setup", "gemini", flag)
        assert (done.returncode, bench.extension.is_linked) == (0, is_linked), done.stderr
        assert [file.read_text() for file in files] == before


@only("gemini")
def test_our_hooks_hold_in_a_folder_that_is_not_trusted(bench):
    del bench.env["GEMINI_CLI_TRUST_WORKSPACE"]
    bench.write({".gemini/trustedFolders.json": {str(bench.project): "DO_NOT_TRUST"}}, bench.home)
    bench.model.script = [[tool("read_file", file_path="missing.py")]] * 8
    screen = bench.start(prompt=None)
    screen.wait_for("untrusted")
    bench.submit(screen, GOAL)
    wait_for_report(screen)
    bench.assert_still()
    assert bench.count() == 4
    assert "no hook has arrived" not in flat(screen)


@only("codex")
def test_the_plan_is_followed_and_hooks_given_with_a_flag_are_kept(bench):
    own = f"hooks.PostToolUse=[{{hooks=[{{type='command',command='cat >> {bench.home}/flag.log'}}]}}]"
    bench.model.script = [[plan("Find the bug")], [shell("echo hello")]]
    screen = bench.start((*bench.args, "-c", own))
    screen.wait_for(FINISHED, 120)
    wait_until(lambda: "Find the bug" in flat(screen).partition("Tasks")[2], screen.text)
    assert "echo hello" in (bench.home / "flag.log").read_text()


@only(*SUBAGENT_CALLS)
def test_a_looping_subagent_is_held_and_directed(bench):
    bench.model.script = [[SUBAGENT_CALLS[bench.name]]]
    bench.model.subagent_script = [*loop(4), [shell("touch directed")], [say("The subagent is done.")]]
    screen = bench.start()
    wait_for_report(screen)
    bench.assert_still(3)
    assert len(bench.model.subagent_script) == 2
    assert "test_add" in flat(screen), screen.text()

    held_at = bench.count()
    direct(screen, "Look at the operator")
    wait_until(lambda: not bench.model.subagent_script, screen.text, 120)
    assert any("Look at the operator" in bench.model.text(number + 1) for number in range(held_at, bench.count()))
    assert (bench.project / "directed").exists()


@only("gemini")
def test_a_declined_install_beside_a_subagent_does_not_run(bench):
    bench.write({"requirements.txt": "requests\n", "bin/pip": "#!/bin/sh\ntouch installed\n"})
    (bench.project / "bin" / "pip").chmod(0o755)
    bench.model.script = [[SUBAGENT_CALLS["gemini"], shell("bin/pip install pendulum")]]
    bench.model.subagent_script = [[tool("complete_task", result="The subagent is done.")]]
    screen = bench.start()
    wait_for_report(screen, LIBRARY)
    screen.send(DO_WITHOUT)
    screen.wait_for(FINISHED, 120)
    assert not (bench.project / "installed").exists()
    assert "Not run" in bench.model.text(bench.count())


@only("codex")
def test_edits_and_manifests_are_followed_to_the_folder_that_it_is_told_to_work_in(bench):
    other = bench.project.with_name("other")
    bench.write({"requirements.txt": "attrs\n", "step.sh": "echo pendulum >> requirements.txt"}, other)
    with (bench.home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{other}"]\ntrust_level = "trusted"\n')
    install = "pip install --no-index -r requirements.txt"
    bench.model.script = [[shell(install)], [shell("sh step.sh")], [shell(install)]]
    screen = bench.start((*bench.args, "-C", str(other)))
    screen.wait_for("LIBRARY NEEDED", 120)
    assert bench.count() == 3
    assert "pendulum" in flat(screen)
    (log,) = bench.home.rglob("snapshots/v2/*/*.jsonl")
    wait_until(lambda: str(other / "requirements.txt") in log.read_text(), log.read_text)


@only("opencode")
def test_edits_are_followed_to_the_project_named_on_its_command_line(bench):
    other = bench.project.with_name("other")
    bench.write({"step.sh": "echo 1 > made.txt"}, other)
    bench.model.script = [[shell("sh step.sh")]]
    bench.start((str(other),)).wait_for(FINISHED, 120)
    (log,) = bench.home.rglob("snapshots/v2/*/*.jsonl")
    wait_until(lambda: str(other / "made.txt") in log.read_text(), log.read_text)
