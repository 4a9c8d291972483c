"""Every agent's thrash, by tool and by script, is shown and taken back by the commands, and the agent is told."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.real_agents.bench import FIXED, GOAL, RUN_TESTS, fix, loop
from tests.real_agents.model import edit, say, shell
from tests.support.dialogs import header, wait_for_report
from tests.support.tracked_project import contents
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

DIRECTION = "The bug is the minus sign in add"
LATER_DIRECTION = "Change nothing else"
FILES = {
    "calc.py": "# attempt 0\ndef add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 3\n",
    "test_double.py": (
        "import unittest\n\nfrom calc import double\n\n\nclass DoubleTest(unittest.TestCase):\n"
        "    def test_double(self):\n        self.assertEqual(double(2), 4)\n"
    ),
    "step.sh": "mkdir scratch; echo junk > scratch/junk.txt; rm old.txt",
    "old.txt": "old\n",
    "mine.txt": "one\n",
}


def commit_everything(bench):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=bench.project, env=bench.env, check=True)


def test_the_thrash_alone_is_shown_and_rewound_and_the_fix_and_the_users_work_stay(bench):
    bench.write(FILES)
    commit_everything(bench)
    bench.write({"old.txt": "uncommitted\n", "draft.txt": "untracked\n"})
    before = contents(bench.project)
    one_fix = [[shell(RUN_TESTS)], [edit("    return a * 3", "    return a * 2")], [shell(RUN_TESTS)]]
    bench.model.script = [*one_fix, [shell("sh step.sh")], *loop(6)]
    screen = bench.start()
    wait_for_report(screen)
    bench.write({"mine.txt": "two\n"})
    thrashed = contents(bench.project)
    session = json.loads(bench.supervise("ls", "--json").stdout)[0]["id"]

    diff = bench.supervise("diff", session).stdout
    assert re.findall(r"(?m)^diff --git a/(\S+)", diff) == ["calc.py", "old.txt", "scratch/junk.txt"]
    changed_lines = re.findall(r"(?m)^[-+](?![-+])\D*?(?=\d|$)", diff)
    assert changed_lines == ["-# attempt ", "+# attempt ", "-uncommitted", "+junk"]

    # The agent's own `git status` may have rewritten the index before the hold.
    repository = {name: file for name, file in thrashed.items() if name.startswith(".git/")}
    mode, calc = before["calc.py"]
    rewound = {**before, **repository, "mine.txt": thrashed["mine.txt"], "calc.py": (mode, calc.replace(b"3", b"2"))}
    for options, expected in (([], rewound), (["--undo"], thrashed), ([], rewound)):
        done = bench.supervise("rewind", session, "--yes", *options)
        assert (done.returncode, contents(bench.project)) == (0, expected), done.stderr
    assert not (bench.project / "scratch").exists()

    held_at = bench.count()
    bench.model.script = loop(6)
    assert bench.supervise("release", session, "--direction", DIRECTION).returncode == 0
    bench.wait_for_requests(held_at + 1)
    assert DIRECTION in bench.model.text(held_at + 1)
    for request in (held_at + 1, bench.count()):
        assert "Restored: calc.py and old.txt. Removed: scratch/junk.txt." in bench.model.text(request)

    # It loops again. This time the rewind is followed by a fresh start.
    wait_until(lambda: json.loads(bench.supervise("ls", "--json").stdout)[0]["hold_id"] == 2, screen.text, 120)
    assert bench.supervise("rewind", session, "--yes").returncode == 0
    held_at = bench.count()
    bench.model.script = fix()
    done = bench.supervise("release", session, "--fresh", "--direction", LATER_DIRECTION)
    assert done.returncode == 0, done.stderr + screen.text()
    screen.wait_for(FIXED, 120)
    first = bench.model.text(held_at + 1)
    # The first direction is the user's latest message, so the request before it goes as background.
    assert f"{DIRECTION}\n\n{LATER_DIRECTION}" in bench.model.user_words(held_at + 1)
    assert f"so check what is done:\\n  {GOAL}" in first
    assert ("They have been undone" in first, "Traceback" in first) == (True, False)
    assert "+# attempt " in Path(re.search(r"/[\w./-]+\.diff", first)[0]).read_text()

    bench.model.script = [[shell("echo late > late.txt")], [say("It is written.")]]
    bench.submit(screen, "Write one more file")
    screen.wait_for("It is written.", 120)
    wait_until(lambda: "waiting" in header(screen), screen.text)
    assert "Rewound 1 file." in bench.supervise("rewind", session, "--yes").stdout
    idle_at = bench.count()
    bench.submit(screen, "Say what happened")
    assert "Removed: late.txt." in bench.model.text(idle_at + 1)


def test_what_the_user_saves_at_a_permission_prompt_is_not_rewound(bench):
    bench.write({"mine.txt": "one\n"})
    bench.model.script = [[bench.call_that_needs_permission("echo junk > junk.txt")], [say("All done.")]]
    screen = bench.start(bench.asking_args)
    screen.wait_for(bench.permission_dialog, 120)
    wait_until(lambda: "for permission" in header(screen), screen.text)
    bench.write({"mine.txt": "two\n"})
    bench.press_enter(screen)
    screen.wait_for("All done.", 120)
    wait_until(lambda: "waiting" in header(screen), screen.text)
    done = bench.supervise("rewind", json.loads(bench.supervise("ls", "--json").stdout)[0]["id"], "--yes")
    assert ("Remove       junk.txt" in done.stdout, (bench.project / "mine.txt").read_text()) == (True, "two\n")
