"""The pane beside tmux: echo, floods, redraws, idling and memory. Exits 1 if a target is missed.

python benchmarks/pane.py [--keys 300] [--megabytes 20]
"""

import argparse
import os
import statistics
import sys
from collections.abc import Sequence

import probe
from probing import SUPERVISE, Probed, probed

WRAPPERS = {
    "tmux": ["tmux", "-u", "-f", os.devnull, "new-session"],
    "supervise": [SUPERVISE, "run", "--"],
}
KEYS = [
    *(b"\x1bb", b"\x1b\r", b"\x1b[13;2u", b"\x1b[Z", b"\x1b[1;5D", b"\x1b\x7f"),
    *(b"\n", b"\x03", b"\t", b"\x08", b"\0", b"\x1f", b"\x10", b"\x11"),
]
TIMES_TMUX = {"echo, median (ms)": 2.5, "flood, CPU (s)": 1, "redraws, CPU (%)": 4}
AT_MOST = {"idle, CPU (%)": 0.5, "memory after the flood (MB)": 100, "keys changed, of 14": 0}
IDLE_SECONDS = 5
ROUNDS = 10


def echo_figures(runs: Sequence[Probed], keys: int) -> list[dict[str, float]]:
    """The wrappers take turns, so that a change in the machine's load falls on all alike."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, seconds in zip(runs, times, strict=True):
            seconds += run.echo_seconds(keys // ROUNDS)
    cuts = [statistics.quantiles(seconds, n=100, method="inclusive") for seconds in times]
    return [{"echo, median (ms)": cut[49] * 1e3, "echo, 99th percentile (ms)": cut[98] * 1e3} for cut in cuts]


def other_figures(run: Probed) -> dict[str, float]:
    figures = {"lone Esc (ms)": statistics.median(run.echo_seconds(3, b"\x1b")) * 1e3}
    before = run.cpu_seconds()
    run.rest(IDLE_SECONDS)
    figures["idle, CPU (%)"] = (run.cpu_seconds() - before) / IDLE_SECONDS * 100
    before = run.cpu_seconds()
    seconds = run.timed(probe.REDRAW, probe.REDRAWN)
    figures["redraws, CPU (%)"] = (run.cpu_seconds() - before) / seconds * 100
    before = run.cpu_seconds()
    figures["flood, time (s)"] = run.timed(probe.FLOOD, probe.FLOODED)
    figures["flood, CPU (s)"] = run.cpu_seconds() - before
    figures["memory after the flood (MB)"] = run.megabytes()
    figures["keys changed, of 14"] = sum(not run.arrives_unchanged(key) for key in KEYS)
    figures["first output (ms)"] = run.start_seconds * 1e3
    return figures


def report(tmux: dict[str, float], ours: dict[str, float]) -> bool:
    limits = AT_MOST | {name: tmux[name] * factor for name, factor in TIMES_TMUX.items()}
    print(f"{'':30}{'tmux':>10}{'supervise':>11}{'limit':>10}")
    for name, value in ours.items():
        verdict = f"{limits[name]:10.2f}  {'ok' if value <= limits[name] else 'MISSED'}" if name in limits else ""
        print(f"{name:30}{tmux[name]:10.2f}{value:11.2f}{verdict}")
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    return all(ours[name] <= limit for name, limit in limits.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keys", type=int, default=300, help="echoes to time")
    parser.add_argument("--megabytes", type=float, default=20, help="size of the flood")
    options = parser.parse_args()
    with probed(WRAPPERS["tmux"], options.megabytes) as tmux, probed(WRAPPERS["supervise"], options.megabytes) as ours:
        echoes = echo_figures([tmux, ours], max(options.keys, ROUNDS * 2))
        figures = [echo | other_figures(run) for echo, run in zip(echoes, (tmux, ours), strict=True)]
    return 0 if report(*figures) else 1


if __name__ == "__main__":
    sys.exit(main())
