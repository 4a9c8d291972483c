"""For hook definitions that must stay the same from launch to launch: they run a script that a variable names."""

import shlex
import sys
from pathlib import Path

from supervisor.agents.hooks.endpoint import RELAY, Endpoint


def write_relay_script(endpoint: Endpoint, folder: Path) -> Path:
    """Run it as `sh SCRIPT HOOK`, which works where the temporary folder forbids programs."""
    script = folder / "hook.sh"
    relay = shlex.join([sys.executable, "-SI", str(RELAY)])
    script.write_text(f'exec {relay} "$1" {shlex.quote(str(endpoint.address_file))}\n')
    return script
