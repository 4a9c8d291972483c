"""The agents that have a command of their own."""

from importlib import import_module

from supervisor.agents.base import Agent

# Command name, then the adapter's module and class: only the one in use is imported.
ADAPTERS = {
    "claude-code": ("supervisor.agents.claude.agent", "ClaudeCode"),
    "codex": ("supervisor.agents.codex.agent", "Codex"),
    "gemini": ("supervisor.agents.gemini.agent", "Gemini"),
    "opencode": ("supervisor.agents.opencode.agent", "Opencode"),
    "aider": ("supervisor.agents.screen.aider", "Aider"),
    "run": ("supervisor.agents.screen.agent", "ScreenAgent"),
}


def new_agent(name: str) -> Agent:
    module, adapter = ADAPTERS[name]
    agent: Agent = getattr(import_module(module), adapter)()
    return agent
