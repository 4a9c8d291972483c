"""The pane, launched and attached, beside tmux: start-up, echo, floods, redraws, idling and memory.

Exits 1 if a target is missed.

python benchmarks/pane.py [--keys 300] [--megabytes 20] [--attaches 100] [--launches 9] [--baseline SUPERVISE]
"""

import argparse
import contextlib
import os
import signal
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import probe
from probing import SUPERVISE, Probed, probed

WRAPPERS = {
    "tmux": ["tmux", "-u", "-f", os.devnull, "new-session"],
    "launched": [SUPERVISE, "run", "--"],
    "attached": ["/bin/sh", "-c", 'id=$("$0" --detach run -- "$@") && exec "$0" attach "$id"', SUPERVISE],
}
KEYS = [
    *(b"\x1bb", b"\x1b\r", b"\x1b[13;2u", b"\x1b[Z", b"\x1b[1;5D", b"\x1b\x7f"),
    *(b"\n", b"\x03", b"\t", b"\x08", b"\0", b"\x1f", b"\x10", b"\x11"),
]
TIMES_TMUX = {"echo, median (ms)": 1.8, "flood, CPU (s)": 1, "redraws, CPU (%)": 2.5}
AT_MOST = {
    "idle, CPU (%)": 0.5,
    "memory after the flood (MB)": 100,
    "keys changed, of 14": 0,
    "detached and idle, CPU (%)": 0.1,
    "growth over the attaches (MB)": 2,
}
PROMPT = "until the prompt shows (ms)"
TIMES_BASELINE = 1.05
"""No slower, within the noise of a median."""
IDLE_SECONDS = 5
DETACHED_SECONDS = 20
WARM_UP_ROUNDS = 10
ROUNDS = 10


def prompt_milliseconds(wrappers: dict[str, list[str]], launches: int) -> dict[str, float]:
    """Medians, with the wrappers taking turns. "attached" is a detached start and then an attach."""
    times: dict[str, list[float]] = {name: [] for name in wrappers}
    for _ in range(launches):
        for name, wrapper in wrappers.items():
            with probed(wrapper, megabytes=0, settle_seconds=0.3) as run:
                times[name].append(run.start_seconds * 1e3)
    return {name: statistics.median(each) for name, each in times.items()}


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
    return figures


def detached_figures(run: Probed, rounds: int) -> dict[str, float]:
    run.detach()
    time.sleep(2)
    before = run.cpu_seconds()
    time.sleep(DETACHED_SECONDS)
    figures = {"detached and idle, CPU (%)": (run.cpu_seconds() - before) / DETACHED_SECONDS * 100}
    megabytes = []
    for _ in range(WARM_UP_ROUNDS + rounds):
        run.attach()
        run.detach()
        megabytes.append(run.megabytes())
    run.attach()
    return figures | {"growth over the attaches (MB)": megabytes[-1] - megabytes[WARM_UP_ROUNDS - 1]}


def report(columns: dict[str, dict[str, float]]) -> bool:
    """The last column has every figure."""
    tmux, *ours = columns.values()
    limits = AT_MOST | {name: tmux[name] * factor for name, factor in TIMES_TMUX.items()}
    missed = {name for name, limit in limits.items() if any(each.get(name, 0) > limit for each in ours)}
    print(f"{'':30}{''.join(f'{title:>10}' for title in columns)}{'limit':>10}")
    for name in ours[-1]:
        values = "".join(f"{each[name]:10.2f}" if name in each else " " * 10 for each in columns.values())
        verdict = f"{limits[name]:10.2f}  {'MISSED' if name in missed else 'ok'}" if name in limits else ""
        print(f"{name:30}{values}{verdict}")
    return not missed


def report_baseline(prompts: dict[str, float]) -> bool:
    ratio = prompts["launched"] / prompts["baseline"]
    verdict = "ok" if ratio <= TIMES_BASELINE else "MISSED"
    print(
        f"The baseline's prompt shows after {prompts['baseline']:.0f} ms; ours takes {ratio:.2f} times that: {verdict}"
    )
    return ratio <= TIMES_BASELINE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keys", type=int, default=300, help="echoes to time")
    parser.add_argument("--megabytes", type=float, default=20, help="size of the flood")
    parser.add_argument("--attaches", type=int, default=100, help="rounds of attach and detach")
    parser.add_argument("--launches", type=int, default=9, help="launches to time")
    parser.add_argument("--baseline", type=Path, metavar="SUPERVISE", help="another release, to compare launches with")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Or tmux and a detached session would stay behind.
    baseline = {"baseline": [str(options.baseline.absolute()), "run", "--"]} if options.baseline else {}
    prompts = prompt_milliseconds(WRAPPERS | baseline, max(options.launches, 1))
    with contextlib.ExitStack() as stack:
        runs = {name: stack.enter_context(probed(wrapper, options.megabytes)) for name, wrapper in WRAPPERS.items()}
        echoes = echo_figures(list(runs.values()), max(options.keys, ROUNDS * 2))
        columns = {name: echo | other_figures(runs[name]) for name, echo in zip(runs, echoes, strict=True)}
        columns["attached"] |= detached_figures(runs["attached"], options.attaches)
    is_met = report({name: {PROMPT: prompts[name]} | figures for name, figures in columns.items()})
    if baseline:
        is_met &= report_baseline(prompts)
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
