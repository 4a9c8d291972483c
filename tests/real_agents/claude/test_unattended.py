import subprocess

from tests.real_agents.bench import ALLOWED, GOAL
from tests.real_agents.claude.bench import in_both_modes
from tests.real_agents.claude.model import FINISHED
from tests.support.dialogs import STUCK, flat, wait_for_report


@in_both_modes
def test_a_looping_print_run_exits_75_with_the_report_and_can_be_resumed(bench):
    bench.model.scripts["main"] = bench.loop(6)
    done = bench.supervise("claude", *bench.args, "-p", GOAL)
    assert (done.returncode, bench.model.count()) == (75, 9)
    for expected in (STUCK, GOAL, "test_add"):
        assert expected in done.stderr
    assert STUCK not in done.stdout
    assert "while it was held" in bench.supervise("report").stdout

    bench.model.scripts["main"] = [bench.read("calc.py"), *bench.fix()]
    done = bench.supervise("claude", *bench.args, "--continue", "-p", "The bug is the minus sign")
    assert (done.returncode, done.stdout) == (0, "The test passes now.\n")
    assert "counters brought back" in bench.supervise("replay").stdout


def test_a_healthy_print_run_gives_the_bare_agents_output(bench):
    def run(*program):
        bench.write({"calc.py": "def add(a, b):\n    return a - b\n"})
        bench.model.scripts["main"] = [bench.read("calc.py"), *bench.fix()]
        argv = [*program, *ALLOWED, "-p"]
        done = subprocess.run(argv, env=bench.env, cwd=bench.project, input=GOAL.encode(), capture_output=True)
        return done.returncode, done.stdout, done.stderr

    bare = run("claude")
    assert bare[:2] == (0, b"The test passes now.\n")
    assert run("supervise", "claude") == bare


def test_a_resumed_conversation_counts_on(bench):
    bench.model.scripts["main"] = bench.loop(3)
    first = bench.start()
    first.wait_for(FINISHED)
    bench.submit(first, "/exit")
    assert first.wait_exit() == 0

    before = bench.model.count()
    bench.model.scripts["main"] = bench.loop(4, start=3)
    screen = bench.start(args=(*ALLOWED, "--continue"), prompt="")
    screen.wait_for("resumed from session")
    bench.submit(screen, "carry on")
    wait_for_report(screen)
    assert bench.model.count() - before == 3
    assert GOAL in flat(screen)
