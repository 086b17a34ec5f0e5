#!/usr/bin/env python3
"""Events per second of CPU time from Python and through UMAMI, beside those of `fpe-me bench`.

Each has that command's batch, alpha_s for each event, and the choice of helicity and colour. Python names a channel
as the command does. UMAMI does more, as madspace asks: it writes every diagram's share, and draws a diagram.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

SOURCE = Path(__file__).resolve().parents[1]
sys.path += [str(SOURCE / "scripts/lib"), str(SOURCE / "matrix_elements/hosts/umami/tests")]

import ensure_numpy  # noqa: E402, F401
import numpy as np  # noqa: E402
from harness import FPE_ME  # noqa: E402
from host import OUTPUTS, Instance  # type: ignore  # noqa: E402

import libfpe  # noqa: E402

PROCESSES = ["e+ e- > mu+ mu-", "g g > t t~", "g u > t t~ u", "g g > t t~ g", "g g > t t~ g g", "g g > t t~ g g g"]
TURNS = 15  # The best one counts. Many short ones find a quiet moment on a busy machine.


def rate(call: Callable[[], object], count: int, seconds: float) -> float:
    call()
    start, calls = time.thread_time(), 0
    while not calls or time.thread_time() - start < seconds:
        call()
        calls += 1
    return calls * count / (time.thread_time() - start)


def bench(text: str, seconds: float) -> tuple[int, float]:
    """Its batch and its rate."""
    output = subprocess.check_output([FPE_ME, "bench", "--cpu-time", "--seconds", str(seconds), text], text=True)
    words = output.splitlines()[1].split()
    return int(words[-5]), float(words[-4])


def compare(text: str, seconds: float, folder: Path) -> None:
    count, process = bench(text, 0)[0], libfpe.Process(text)
    momenta, random = process.rambo(count, 1500)[0], np.random.default_rng(1).random((4, count))
    alpha_s, channel = 0.1 + 0.05 * random[3], (np.arange(count, dtype=np.int32) // 32) % len(process.channels)

    def from_python() -> object:
        return process.evaluate(momenta, alpha_s, helicity_random=random[0], flow_random=random[1], channel=channel)

    subprocess.run([FPE_ME, "umami", folder, text], check=True, stdout=subprocess.DEVNULL)
    instance = Instance(folder / "libfpeme_umami.so", folder / "param_card.dat")
    inputs = {"momenta": np.asfortranarray(momenta), "alpha_s": alpha_s, "flavour": np.zeros(count, np.int32),
              "helicity_random": random[0], "flow_random": random[1], "diagram_random": random[2]}
    outputs = instance.make_outputs(OUTPUTS[:5], count)
    through_umami = instance.bind(inputs, outputs, count, count, 0)
    command, python, umami = np.max([(bench(text, seconds)[1], rate(from_python, count, seconds),
                                      rate(through_umami, count, seconds)) for _ in range(TURNS)], axis=0)
    print(f"| {text} | {count} | {command:.2e} | {python / command:.0%} | {umami / command:.0%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("processes", nargs="*", default=PROCESSES)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each measurement (0.1)")
    options = parser.parse_args()
    print("| Process | Batch | `fpe-me bench` | Python | UMAMI |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for number, text in enumerate(options.processes):
            compare(text, options.seconds, Path(scratch, str(number)))


if __name__ == "__main__":
    main()
