"""An agent that is known at launch to have no hooks is judged from its output."""

import subprocess

from tests.agents.hooked.played import stand_in
from tests.support.dialogs import STUCK
from tests.support.outer_terminal import SUPERVISE, scratch_environment

FOUR_RUNS = "for run in 1 2 3 4; do echo 'FAILED a.py::test_a - assert 1 == 2'; echo '1 failed in 0.1s'; done"


def test_a_gemini_that_is_not_linked_is_held(tmp_path):
    env = scratch_environment(tmp_path) | stand_in(tmp_path, "gemini", f"{FOUR_RUNS}; sleep 30; :")
    done = subprocess.run([SUPERVISE, "gemini"], env=env, cwd=tmp_path, input="", capture_output=True, text=True)
    assert (done.returncode, STUCK in done.stderr) == (75, True), done.stderr
