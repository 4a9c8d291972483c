"""The demo's scripted agent speaks Claude Code's hook protocol, so it gets that adapter."""

from dataclasses import replace
from pathlib import Path

from supervisor.agents.base import Launch
from supervisor.agents.claude.adapter import ClaudeCode


class DemoAgent(ClaudeCode):
    name = program = "demo"
    mode = "scripted"

    def resume_command(self) -> str:
        return ""

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        """The launch names only the Python to run it with."""
        hooked = super().add_hooks(launch, folder)
        python, *flags = hooked.argv
        return replace(hooked, argv=[python, "-m", "supervisor.demo", f"--transcript={folder / 'demo.jsonl'}", *flags])
