#!/usr/bin/env python3
"""Times the trap, each figure beside its baseline. Usage: bench/trap.py [BUILD_DIR]

The two sides take turns, and the table has the median of each. gdb is used if it is installed.
"""

from __future__ import annotations

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

Measure = Callable[[], float]
Command = list  # of str | Path


def run(command: Command, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, env={**os.environ, **env}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def printed(command: Command, env: dict[str, str]) -> Measure:
    return lambda: float(run(command, env).stdout)


def milliseconds(command: Command, env: dict[str, str], must_print: str = "") -> Measure:
    def measure() -> float:
        start = time.perf_counter()
        done = run(command, env)
        taken = time.perf_counter() - start
        if must_print not in done.stdout + done.stderr:
            sys.exit(f"{command[0]} did not print '{must_print}':\n{done.stderr}")
        return taken * 1e3

    return measure


def compare(title: str, unit: str, baseline: Measure, watched: Measure, turns: int) -> None:
    pairs = [(baseline(), watched()) for _ in range(turns)]
    before, after = (statistics.median(side) for side in zip(*pairs))
    print(
        f"| {title} | {before:.2f} {unit} | {after:.2f} {unit} | {after - before:+.2f} {unit} "
        f"| {after / before:.3g} |",
        flush=True,
    )


def main(build: Path, records: str) -> None:
    work, fpe = build / "bench/trap_workload", build / "bin/fpe"
    preload = {"LD_PRELOAD": str(build / "lib/libfpe.so"), "FPE_OPTIONS": f"out={records}"}
    keep_going = {**preload, "FPE_OPTIONS": f"out={records}:keep_going=1:quiet=1"}
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print("| Case (baseline) | Baseline | libfpe | Difference | Ratio |\n|---|---|---|---|---|")
    compute = [work, "compute", "300000"]
    compare("No exceptions (unwatched)", "ns", printed(compute, {}), printed(compute, preload), 15)
    compare("Start and exit (unwatched)", "ms", milliseconds([work], {}), milliseconds([work], preload), 500)
    # Nothing is patched while underflow is trapped.
    unpatched = {**keep_going, "FPE_OPTIONS": keep_going["FPE_OPTIONS"] + ":trap=divide-by-zero,invalid,underflow"}
    signal = printed([work, "signal", "50000"], {})
    for title, mode in ("Resumed exception", "resume"), ("The same with another flag set", "stale"):
        compare(f"{title} (a bare signal)", "ns", signal, printed([work, mode, "50000"], unpatched), 11)
    for unit, feature in ("scalar", "sse2"), ("avx2", "avx2"), ("avx512", "avx512f"):
        if feature not in Path("/proc/cpuinfo").read_text().split():
            print(f"This processor has no {feature}, so its hot site was not timed.")
            continue
        for threads, in_words in ("1", "one thread"), ("2", "two threads"):
            bare = printed([work, "signal", "20000", unit, threads], {})
            hot = printed([work, "resume", "2000000", unit, threads], keep_going)
            compare(f"Hot site, {unit}, {in_words} (a bare signal)", "ns", bare, hot, 5)
    if not shutil.which("gdb"):
        print("gdb is not installed, so reports were not timed.")
        return
    crash = [work, "crash", "1"]
    gdb = milliseconds(["gdb", "-nx", "-batch", "-ex", "run", "-ex", "bt full", "--args", *crash], {}, "main")
    for title, command, env in [
        ("Report, preloaded", crash, preload),
        ("Report, fpe run", [fpe, "run", "--out", records, "--", *crash], {}),
    ]:
        compare(f"{title} (gdb bt full)", "ms", gdb, milliseconds(command, env, "trap_workload.c:"), 11)


if __name__ == "__main__":
    default = Path(__file__).resolve().parents[1] / "build"
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve() if sys.argv[1:] else default, scratch)
