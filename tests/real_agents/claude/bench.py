"""The real Claude Code with a scratch home, a small project with a failing test, and a scripted model."""

import json
import subprocess
from pathlib import Path

from tests.real_agents.claude.model import ScriptedModel, bash, say, tool
from tests.real_agents.installed import installed
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import stays, wait_until

KEY = "dummy-key-for-a-scripted-model"
GOAL = "Make the failing addition test pass"
ALLOWED = ("--permission-mode", "default", "--allowedTools=Bash,Edit,Write,Read,Agent,mcp__supervise")
RUN_TESTS = "python -B -m unittest"

FILES = {
    "calc.py": "# attempt 0\ndef add(a, b):\n    return a - b\n",
    "test_calc.py": (
        "import unittest\n\nfrom calc import add\n\n\nclass CalcTest(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
    ),
}


def command_hook(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


class Bench:
    def __init__(self, folder):
        self.home, self.project = Path(folder) / "home", Path(folder) / "project"
        self.config = self.home / ".claude"
        self.model = ScriptedModel()
        self._terminals = []
        for path in (self.config, self.project, self.home / "bin"):
            path.mkdir(parents=True)
        (self.home / "bin" / "claude").symlink_to(installed("@anthropic-ai/claude-code-linux-*/claude"))
        self.write(FILES)
        self.skip_first_run_dialogs()
        self.env = scratch_environment(
            self.home,
            CLAUDE_CONFIG_DIR=str(self.config),
            ANTHROPIC_API_KEY=KEY,
            ANTHROPIC_BASE_URL=self.model.url,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        )
        self.env["PATH"] = f"{self.home / 'bin'}:{self.env['PATH']}"

    def skip_first_run_dialogs(self, *, trusted=True):
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": trusted}},
        }
        (self.config / ".claude.json").write_text(json.dumps(answers))

    def close(self):
        for terminal in self._terminals:
            terminal.close()
        self.model.close()

    def write(self, files):
        for name, content in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(content)

    def set_user_settings(self, settings):
        (self.config / "settings.json").write_text(json.dumps(settings, indent=3))

    def open(self, *argv, size=(160, 48)):
        self._terminals.append(OuterTerminal(argv, env=self.env, cwd=self.project, size=size))
        return self._terminals[-1]

    def start(self, *options, args=ALLOWED, prompt=GOAL, size=(160, 48)):
        """Runs `supervise OPTIONS claude-code ARGS`, and types the prompt if there is one."""
        screen = self.open(SUPERVISE, *options, "claude-code", *args, size=size)
        screen.wait_for("❯")
        if prompt:
            self.submit(screen, prompt)
        return screen

    def submit(self, screen, prompt):
        screen.send(prompt)
        screen.wait_for(prompt)
        screen.send("\r")

    def supervise(self, *args, stdin=""):
        """Runs a command that needs no terminal."""
        return subprocess.run(
            [SUPERVISE, *args], env=self.env, cwd=self.project, input=stdin, capture_output=True, text=True, timeout=120
        )

    def wait_for_requests(self, count, script="main"):
        wait_until(
            lambda: self.model.count(script) >= count,
            lambda: f"request {count}, after {self.model.count(script)}:\n{self._terminals[0].text()}",
        )

    def assert_still(self, seconds=2.0):
        """No model request of any script goes out."""
        assert stays(lambda: {name: len(sent) for name, sent in self.model.requests.items() if sent}, seconds)

    # Replies for scripts.

    def read(self, name):
        return [tool("Read", file_path=str(self.project / name))]

    def edit(self, old, new, name="calc.py"):
        return [tool("Edit", file_path=str(self.project / name), old_string=old, new_string=new)]

    def loop(self, rounds, start=0):
        """A different useless edit before each run of the failing test."""
        replies = [self.read("calc.py")]
        for number in range(start, start + rounds):
            replies += [self.edit(f"# attempt {number}", f"# attempt {number + 1}"), [bash(RUN_TESTS)]]
        return replies

    def fix(self):
        return [self.edit("a - b", "a + b"), [bash(RUN_TESTS)], [say("The test passes now.")]]

    def read_new_files(self, count, start=0):
        names = [f"notes/part{number}.txt" for number in range(start, start + count)]
        self.write({name: f"The contents of {name}.\n" for name in names})
        return [self.read(name) for name in names]
