import subprocess
import sys

# The real leader exits at once, so the hang-up is raised here where it could otherwise only come by a race.
HUNG_UP_AFTER_THE_END = """
import signal, subprocess
from supervisor.terminal.job_leader import lead

agent = subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0)
left_running = subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=agent.pid)
agent.stdin.close()
lead(agent.pid, 1)
signal.raise_signal(signal.SIGHUP)
left_running.communicate()
print("left running:", left_running.returncode)
"""


def test_a_hang_up_after_the_agents_end_spares_what_it_left_running():
    output = subprocess.check_output(
        [sys.executable, "-c", HUNG_UP_AFTER_THE_END], stdin=subprocess.DEVNULL, text=True, timeout=60
    )
    assert output.splitlines() == ["exited 0", "left running: 0"]
