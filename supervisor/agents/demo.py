"""The demo's scripted agent speaks Claude Code's hook protocol, so it gets that adapter."""

from pathlib import Path

from supervisor.agents.claude.adapter import ClaudeCode
from supervisor.agents.claude.launch import ClaudeStarter
from supervisor.agents.starter import Launch


class DemoAgent(ClaudeCode):
    """The adapter for the demo's agent."""

    mode = "scripted"

    def resume_command(self) -> str:
        return ""


class DemoStarter(ClaudeStarter):
    """Starts the demo's agent."""

    def __init__(self) -> None:
        super().__init__("demo", "demo", f"{__name__}:DemoAgent")

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        """The launch names only the Python to run it with."""
        hooked = super().add_hooks(launch, folder)
        python, *flags = hooked.argv
        return hooked._replace(argv=[python, "-m", "supervisor.demo", f"--transcript={folder / 'demo.jsonl'}", *flags])
