"""The project's own install of the agents. No other copy on the machine is ever run."""

from pathlib import Path

import pytest

PACKAGES = Path(__file__).parents[2] / ".agents" / "node_modules"


def installed(pattern):
    """The file under the install that matches, such as a platform's native program."""
    matches = sorted(PACKAGES.glob(pattern), key=lambda path: len(str(path)))
    if not matches:
        pytest.skip(f"{pattern} is not installed: use `make test-agents`")
    return matches[0]
