"""What the panel, the footer and the receipt say of the real agent's work."""

from tests.real_agents.bench import RUN_TESTS
from tests.real_agents.claude.model import bash, say
from tests.support.dialogs import MENU, REWIND
from tests.support.waiting import wait_until


def test_all_tests_pass_after_a_later_edit_shows_as_a_stale_check(bench):
    bench.model.scripts["main"] = [
        bench.read("calc.py"),
        bench.edit("a - b", "a + b"),
        [bash(RUN_TESTS)],
        bench.edit("a + b", "a * b"),
        [say("All tests pass.")],
    ]
    screen = bench.start()
    screen.wait_for("All tests pass.")
    screen.wait_for("1 edit since")
    panel = " ".join(" ".join(line[-36:] for line in screen.text().split("\n")).split())
    checks = panel.partition("Checks")[2].partition("Changes")[0]
    assert "~ " in checks
    assert "passed, 1 edit since" in checks
    assert "✓" not in checks
    assert "calc.py +1 −1" in panel

    screen.send(f"{MENU}p")
    wait_until(lambda: "passed, 1 edit since" in screen.text().rstrip().split("\n")[-1], screen.text)

    screen.send(f"{MENU}e")
    screen.wait_for("│ All tests pass.")
    screen.send(REWIND)
    screen.wait_for("Rewind 1 file…")
    screen.send("\r")
    screen.wait_for("Rewind 1 file?")
    screen.send("y")
    screen.wait_gone("Rewind 1 file?")
    screen.wait_gone("Receipt ·")
    assert "a - b" in (bench.project / "calc.py").read_text()
