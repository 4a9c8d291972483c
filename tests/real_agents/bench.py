"""A real agent with a scratch home, a small project with a failing test, and a scripted model."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from supervisor.agents.registry import AGENTS
from tests.agents.hooked.played import link_gemini
from tests.real_agents.dialects import ChatCompletions, GenerateContent, Messages, Responses
from tests.real_agents.model import ScriptedModel, edit, say, shell, tool
from tests.support.dialogs import header
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import stays, wait_until

PACKAGES = Path(__file__).parents[2] / ".agents" / "node_modules"
"""The project's own install of the agents. No other copy on the machine is ever run."""

FIXED = "The test passes now."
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


def installed(pattern):
    """The file under the install that matches, such as a platform's native program."""
    matches = sorted(PACKAGES.glob(pattern), key=lambda path: len(str(path)))
    if not matches:
        pytest.skip(f"{pattern} is not installed: use `make test-agents`")
    return matches[0]


def only(*names):
    """For a test that is not for every agent."""
    return pytest.mark.parametrize("bench", names, indirect=True)


def command_hook(event, command, **more):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, **more}]}]}}


def loop(rounds, start=0):
    """A different useless edit before each run of the failing test."""
    attempts = [edit(f"# attempt {number}", f"# attempt {number + 1}") for number in range(start, start + rounds)]
    return [reply for attempt in attempts for reply in ([attempt], [shell(RUN_TESTS)])]


def fix():
    return [[edit("    return a - b", "    return a + b")], [shell(RUN_TESTS)], [say(FIXED)]]


class Bench:
    name = program = ""
    ready = ""
    """The text that shows once the agent can send a prompt. Some draw their input field well before that."""
    dialect = None
    args = headless_args = resume_args = ()
    interrupt_keys = ("\x1b[27u",)

    def __init__(self, folder):
        self.home, self.project = Path(folder) / "home", Path(folder) / "project"
        self.own_hook_log = self.home / "own-hook.log"
        self.model = self.new_model()
        self._terminals = []
        self.write(FILES)
        (self.home / "bin").mkdir(parents=True)
        (self.home / "bin" / AGENTS[self.name].program).symlink_to(installed(self.program))
        (self.home / "bin" / "node").symlink_to(shutil.which("node"))
        self.env = scratch_environment(self.home)
        self.env["PATH"] = f"{self.home / 'bin'}:{self.env['PATH']}"
        self.configure()

    def new_model(self):
        return ScriptedModel(self.dialect())

    def configure(self):
        """Points the agent at the model, and gives it a hook of the user's own that writes to `own_hook_log`."""

    def call_that_needs_permission(self, command):
        return shell(command)

    def close(self):
        for terminal in self._terminals:
            terminal.close()
        self.model.close()

    def write(self, files, folder=None):
        folder = folder or self.project
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def open(self, *argv, size=(160, 48)):
        self._terminals.append(OuterTerminal(argv, env=self.env, cwd=self.project, size=size))
        return self._terminals[-1]

    def start(self, args=None, prompt=GOAL):
        screen = self.open(SUPERVISE, self.name, *(self.args if args is None else args))
        self.wait_until_ready(screen)
        if prompt:
            self.submit(screen, prompt)
        return screen

    def wait_until_ready(self, screen):
        screen.wait_for(self.ready, 120)

    def submit(self, screen, prompt):
        """Types the prompt and Enter once each, so that a key lost on the way to the agent fails the test."""
        before = self.count()
        screen.send(f"\x1b[200~{prompt}\x1b[201~")
        screen.wait_for(prompt, 120)
        assert self.count() == before, "The paste was sent before Enter."
        self.press_enter(screen)
        wait_until(lambda: self.count() > before, lambda: f"the prompt to be sent:\n{screen.text()}", 120)

    def press_enter(self, screen):
        """Gemini CLI takes an Enter just after a paste for a new line, and Claude Code drops one in a new dialog."""
        assert stays(self.count, self.count(), 0.5), "The agent went on before Enter."
        screen.send("\r")

    def supervise(self, *args, stdin=""):
        """Runs a command with no terminal."""
        argv = [SUPERVISE, *args]
        return subprocess.run(
            argv, env=self.env, cwd=self.project, input=stdin, capture_output=True, text=True, timeout=180
        )

    def count(self):
        return len(self.model.requests)

    def wait_for_requests(self, count):
        wait_until(lambda: self.count() >= count, lambda: f"request {count}:\n{self._terminals[-1].text()}", 120)

    def assert_still(self, seconds=2.0):
        """Asserts that the agent sends no further request."""
        sent = self.count()
        assert stays(self.count, sent, seconds)


class ClaudeBench(Bench):
    name, program, ready = "claude-code", "@anthropic-ai/claude-code-linux-*/claude", "❯"
    dialect = Messages
    args = ALLOWED
    asking_args, permission_dialog = ALLOWED[:2], "Do you want to proceed?"
    headless_args = (*args, "-p", GOAL)
    resume_args = (*args, "--continue")

    def configure(self):
        self.config = self.home / ".claude"
        self.env |= {
            "CLAUDE_CONFIG_DIR": str(self.config),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.skip_first_run_dialogs()
        self.set_own_hook(f"cat >> {self.own_hook_log}")

    def set_own_hook(self, command, seconds=600):
        self.set_user_settings(command_hook("PreToolUse", command, timeout=seconds))

    def skip_first_run_dialogs(self, *, trusted=True):
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": trusted}},
        }
        self.write({".claude.json": answers}, self.config)

    def set_user_settings(self, settings):
        self.write({"settings.json": json.dumps(settings, indent=3)}, self.config)


class CodexBench(Bench):
    name, program = "codex", "@openai/codex/bin/codex.js"
    ready = " · /"  # The footer, with the model and the folder, appears when its session is set up.
    dialect = Responses
    args = ("-a", "never", "-s", "danger-full-access")
    asking_args, permission_dialog = ("-a", "on-request", "-s", "read-only"), "Would you like to run"
    headless_args = ("exec", "--skip-git-repo-check", "-s", "danger-full-access", GOAL)
    resume_args = ("resume", "--last", *args)
    trust_dialog = "Trust all and continue"

    def configure(self):
        self.env["SCRIPTED_KEY"] = "dummy"
        self.trusted = False
        self.set_own_hook(f"cat >> {self.own_hook_log}")

    def set_own_hook(self, command):
        config = f"""
            model_provider = "scripted"
            check_for_update_on_startup = false
            [model_providers.scripted]
            name = "scripted"
            base_url = "{self.model.url}/v1"
            env_key = "SCRIPTED_KEY"
            wire_api = "responses"
            [tools.update_plan]
            enabled = true
            [projects."{self.project}"]
            trust_level = "trusted"
            [[hooks.PreToolUse]]
            hooks = [{{type = "command", command = "{command}"}}]
        """
        # Its commands run in a login shell, which sets PATH afresh.
        self.write({".codex/config.toml": config, ".profile": f"export PATH='{self.env['PATH']}'\n"}, self.home)

    def wait_until_ready(self, screen):
        if not self.trusted:
            self.answer_trust_dialog(screen, "2")
            self.trusted = True
        super().wait_until_ready(screen)

    def call_that_needs_permission(self, command):
        return tool("exec_command", cmd=command, sandbox_permissions="require_escalated", justification="It writes")

    def answer_trust_dialog(self, screen, choice):
        """As the user would. The dialog ignores keys for its first moment."""
        screen.wait_for(self.trust_dialog, 120)

        def selected():
            return [line.strip()[:4] for line in screen.text().splitlines() if line.startswith("›")]

        def is_answered():
            if self.trust_dialog in screen.text():
                before = selected()
                screen.send("\r" if before == [f"› {choice}."] else "\x1b[B")
                stays(selected, before, 5)
            return self.trust_dialog not in screen.text()

        wait_until(is_answered, screen.text)


class GeminiBench(Bench):
    name, program, ready = "gemini", "@google/gemini-cli/bundle/gemini.js", "Type your message"
    dialect = GenerateContent
    args = ("--model", "gemini-2.5-pro", "--yolo")
    asking_args, permission_dialog = args[:2], "Allow once"
    headless_args = (*args, "-p", GOAL)
    resume_args = (*args, "--resume", "latest")
    reply_mark = "✦"

    def configure(self):
        self.env |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        self.set_own_hook(f"cat >> {self.own_hook_log}")
        self.extension = link_gemini(self.env)

    def set_own_hook(self, command, seconds=600):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            **command_hook("BeforeTool", command, timeout=seconds * 1000),
        }
        self.write({".gemini/settings.json": settings}, self.home)

    def wait_until_ready(self, screen):
        """It draws its input field before its session starts, and is ready once the hook for that has ended."""
        super().wait_until_ready(screen)
        wait_until(lambda: "starting" not in header(screen), screen.text, 120)
        screen.wait_gone("Executing Hook", 120)

    def start(self, args=None, prompt=GOAL):
        """A prompt that it gets before it has drawn a resumed conversation's replies goes out with no history."""
        screen = super().start(args, prompt=None)
        if "--resume" in (args or ()):
            screen.wait_for(self.reply_mark, 120)
        if prompt:
            self.submit(screen, prompt)
        return screen


class OpencodeBench(Bench):
    name, program = "opencode", "@opencode/cli-linux-*/bin/opencode"
    ready = "· m scripted"  # It has no model to send to until it shows the name of one.
    dialect = ChatCompletions
    asking_args, permission_dialog = (), "Allow once"
    headless_args = ("run", GOAL)
    resume_args = ("--continue",)
    interrupt_keys = ("\x1b[27u", "\x1b[27u")

    def configure(self):
        """The provider and the user's plugin come through the variable that carries our plugin too."""
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        config = {"model": "scripted/m", "provider": {"scripted": provider}, **self.own_plugin()}
        self.env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }

    def call_that_needs_permission(self, command):
        self.write({"opencode.json": {"permission": {"bash": "ask"}}})
        return shell(command)

    def own_plugin(self):
        hook = f"(call) => appendFileSync('{self.own_hook_log}', JSON.stringify(call))"
        setup = f"async setup(context) {{ await context.tool.hook('execute.before', {hook}) }}"
        source = f"import {{ appendFileSync }} from 'node:fs'\nexport default {{ id: 'own', {setup} }}"
        self.write({"own/index.js": source}, self.home)
        return {"plugins": [(self.home / "own").as_uri()]}


BENCHES = {bench.name: bench for bench in (ClaudeBench, CodexBench, GeminiBench, OpencodeBench)}
