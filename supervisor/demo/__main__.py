import argparse
import contextlib
import signal
import sys
import threading
from pathlib import Path

from supervisor.demo.agent import Harness, ScriptedAgent
from supervisor.demo.console import Console


def _run_beside_the_keyboard(agent: ScriptedAgent) -> None:
    with contextlib.suppress(OSError):  # The supervisor is gone, and its hooks with it.
        agent.start()
        agent.serve()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--plugin-dir", action="append", type=Path, default=[])
    parser.add_argument("--transcript", type=Path, required=True)
    arguments = parser.parse_args()
    console = Console()
    agent = ScriptedAgent(Harness(arguments.plugin_dir, arguments.transcript), console)
    if not console.interactive:
        agent.start()
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.Thread(target=_run_beside_the_keyboard, args=(agent,), daemon=True).start()
    try:
        for prompt in console.prompts():
            agent.hear(prompt)
    finally:
        console.close()


main()
