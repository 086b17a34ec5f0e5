#!/usr/bin/env python3
"""Times this engine beside release 0.1.0's. Usage: bench/engine_release.py OLD-FPE-ME [NEW-FPE-ME]

The two take turns, with widths in t-channel propagators, and the median of the turns' ratios counts."""

from __future__ import annotations

import statistics
import subprocess
import sys
from pathlib import Path

TUNED = ["e+ e- > mu+ mu-", "g g > t t~", "g u > t t~ u", "g g > t t~ g", "g g > t t~ g g", "g g > t t~ g g g"]
OTHERS = ["u d > u d g g", "u u~ > a a g g", "g g > g g g g g", "u u~ > g g g g", "g g > b b~ b b~",
          "e+ e- > ve ve~ mu+ mu-", "u u~ > z z g g", "u d~ > w+ g g g"]
WITH_LEPTONS = ["g u > e+ ve d g", "g u > e+ ve d g g", "g u > e+ e- u g g", "g g > e+ ve b mu- vm~ b~"]
SETTINGS = [["--isa", isa, "--batch", "1"][:words] for words in (2, 4) for isa in ("avx512", "avx2")]
TURNS = 5


def rate(program: str, words: list[str]) -> float:
    """Events per second, or 0 if the processor lacks the instruction set."""
    result = subprocess.run([program, "bench", "--cpu-time", "--seconds", "0.1", *words],
                            capture_output=True, text=True, check=False)
    if "this processor has no" in result.stderr:
        return 0
    if result.returncode:
        sys.exit(result.stderr)
    return float(result.stdout.split()[-4])


def gain(old: str, new: str, words: list[str]) -> float:
    turns = [(rate(old, words), rate(new, ["--t-channel-widths", *words])) for _ in range(TURNS)]
    return statistics.median(after / before if before else 0 for before, after in turns)


def main(old: str, new: str = str(Path(__file__).parents[1] / "build/bin/fpe-me")) -> None:
    print("| Process | AVX-512 | AVX2 | One event, AVX-512 | One event, AVX2 |\n|---|--:|--:|--:|--:|")
    for processes in (TUNED, OTHERS, WITH_LEPTONS):
        rows = []
        for process in processes:
            few = ["--round", "32" if len(process.split()) > 7 else "512"]
            rows.append([gain(old, new, [*words, *few * ("--batch" in words), process]) for words in SETTINGS])
            print(f"| {process} |", *(f"{x:.2f} |" if x else "|" for x in rows[-1]), flush=True)
        means = (statistics.geometric_mean(column) if all(column) else 0 for column in zip(*rows))
        print("| *Geometric mean* |", *(f"{x:.2f} |" if x else "|" for x in means))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
