"""The agents that have a command of their own. One entry gives the command, its help and its place in the doctor."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from supervisor.agents.starter import ProgramStarter, Starter

if TYPE_CHECKING:
    from supervisor.agents.base import Agent


class AgentSpec(NamedTuple):
    """All that is known of an agent without importing its adapter. Code is named as "module:name"."""

    name: str
    """As in `supervise NAME`."""
    title: str
    program: str
    install_hint: str
    example: str
    """Arguments, for the help."""
    starter: str
    adapter: str
    observed_by: str
    on_a_hold: str
    tested: tuple[str, ...]
    obstacles: str = ""
    """For the doctor: a function that takes an `Install`, and yields what stands in the way of supervising it."""


SPECS = (
    AgentSpec(
        name="claude-code",
        title="Claude Code",
        program="claude",
        install_hint="npm install -g @anthropic-ai/claude-code",
        example="--continue",
        starter="supervisor.agents.claude.launch:ClaudeStarter",
        adapter="supervisor.agents.claude.adapter:ClaudeCode",
        observed_by="hooks for this launch, and its transcript",
        on_a_hold="its hooks wait",
        tested=("2.1.358",),
        obstacles="supervisor.agents.claude.launch:obstacles",
    ),
    AgentSpec(
        name="codex",
        title="Codex",
        program="codex",
        install_hint="npm install -g @openai/codex",
        example='"make the failing test pass"',
        starter="supervisor.agents.codex.launch:CodexStarter",
        adapter="supervisor.agents.codex.adapter:Codex",
        observed_by="hooks for this launch, and its rollout log",
        on_a_hold="its hooks wait, and its turn is ended",
        tested=("0.177.3",),
        obstacles="supervisor.agents.codex.launch:obstacles",
    ),
    AgentSpec(
        name="gemini",
        title="Gemini CLI",
        program="gemini",
        install_hint="npm install -g @google/gemini-cli",
        example="--model gemini-2.5-pro",
        starter="supervisor.agents.gemini.launch:GeminiStarter",
        adapter="supervisor.agents.gemini.adapter:Gemini",
        observed_by="hooks in a linked extension, and its chat log",
        on_a_hold="its hooks wait",
        tested=("0.72.0",),
        obstacles="supervisor.agents.gemini.launch:obstacles",
    ),
    AgentSpec(
        name="opencode",
        title="opencode",
        program="opencode",
        install_hint="npm install -g @opencode/cli",
        example="--continue",
        starter="supervisor.agents.opencode.launch:OpencodeStarter",
        adapter="supervisor.agents.opencode.adapter:Opencode",
        observed_by="a plugin for this launch",
        on_a_hold="the plugin waits",
        tested=("1.19.5", "2.2.5"),
        obstacles="supervisor.agents.opencode.launch:obstacles",
    ),
    AgentSpec(
        name="aider",
        title="aider",
        program="aider",
        install_hint="uv tool install --python 3.12 aider-chat",
        example='--test-cmd "pytest -q" --auto-test',
        starter="supervisor.agents.starter:Starter",
        adapter="supervisor.agents.screen.aider:Aider",
        observed_by="its screen only, which shows less",
        on_a_hold="its processes are stopped",
        tested=("0.86.2",),
    ),
)
AGENTS = {spec.name: spec for spec in SPECS}
ALIASES = {"claude": "claude-code"}


def new_starter(name: str) -> Starter:
    """Gives the starter for one launch. "run" names the one for any other program."""
    if name == "run":
        return ProgramStarter(name, "", "supervisor.agents.screen.agent:ScreenAgent")
    spec = AGENTS[name]
    starter: Starter = resolve_name(spec.starter)(spec.name, spec.program, spec.adapter, spec.install_hint)
    return starter


def new_agent(starter: Starter) -> Agent:
    """Imports and makes the adapter for a launch that has been prepared."""
    agent: Agent = resolve_name(starter.adapter)(starter)
    return agent
