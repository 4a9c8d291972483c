import sys

from tests.support.outer_terminal import OuterTerminal, scratch_environment

NAMES = """
import os
from supervisor.terminal.outer import OuterTerminal
with OuterTerminal():
    print("same device:", os.ttyname(0) == os.ttyname(1) == os.ttyname(2))
"""


def test_a_terminal_given_as_dev_tty_is_reopened_by_its_real_name(tmp_path):
    """macOS's kqueue cannot watch /dev/tty. Standard error is left on the real device, to compare with."""
    argv = ["/bin/sh", "-c", '"$@" </dev/tty >/dev/tty; read _', "sh", sys.executable, "-c", NAMES]
    with OuterTerminal(argv, env=scratch_environment(tmp_path), cwd=tmp_path) as terminal:
        terminal.wait_for("same device:")
        terminal.wait_for("same device: True", timeout=5)
