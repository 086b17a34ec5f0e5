#!/usr/bin/env python3
"""The time from the string g g > t t~ g g to 10,000 unweighted events on one core, by madspace and by MadGraph.

Run it with a Python that has madspace. For MadGraph, python3 on the PATH must have six.
"""

from __future__ import annotations

import argparse
import os
import re
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE / "scripts/lib"))
from madgraph import run  # noqa: E402

BUILD = Path(os.environ.get("FPE_BUILD_DIR", SOURCE / "build")).resolve()
PROCESS = "g g > t t~ g g"
EVENTS = 10000
# MadGraph takes alpha_s(MZ) = 0.13 from its default parton densities, even where the beams have none.
OPTIONS = ["--energy", "1000", "--pt", "50", "--eta", "5", "--dr", "0.4", "--scale", "91.188", "--alpha-s", "0.13"]
RUN_CARD = {"lpp1": 0, "lpp2": 0, "ebeam1": 500, "ebeam2": 500, "ptj": 50, "etaj": 5, "drjj": 0.4, "scale": 91.188,
            "fixed_ren_scale": True, "fixed_fac_scale": True, "nevents": EVENTS, "iseed": 1, "use_syst": False}


class Outcome(NamedTuple):
    picobarns: float
    error: float
    cpu_seconds: float
    wall_seconds: float


def timed(command: list[str], folder: Path, pattern: str) -> Outcome:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = cpu(), time.monotonic()
    output = run(*command, cwd=folder, env={**os.environ, "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"})
    value, error = map(float, re.findall(pattern, output)[-1])
    return Outcome(value, error, cpu() - start[0], time.monotonic() - start[1])


def with_madspace(python: str, folder: Path, events: int = EVENTS) -> Outcome:
    example = SOURCE / "examples/madspace_events.py"
    return timed([python, str(example), PROCESS, *OPTIONS, "--events", str(events)], folder, r"(\S+) \+- (\S+) pb")


def with_madgraph(madgraph: Path, folder: Path) -> Outcome:
    lines = ["set automatic_html_opening False", "set run_mode 2", "set nb_core 1", f"generate {PROCESS}",
             "output madevent job -nojpeg", "launch job", *(f"set {key} {value}" for key, value in RUN_CARD.items())]
    (folder / "job.mg5").write_text("\n".join([*lines, "done\n"]))
    return timed(["python3", str(madgraph.resolve() / "bin/mg5_aMC"), "job.mg5"], folder,
                 r"Cross-section : +(\S+) \+- (\S+) pb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("madgraph", nargs="?", type=Path, help="the folder MG5_aMC; without it only madspace runs")
    madgraph = parser.parse_args().madgraph
    with tempfile.TemporaryDirectory() as folder:
        outcomes = {"madspace with libfpe": with_madspace(sys.executable, Path(folder))}
        if madgraph:
            outcomes["stock MadGraph"] = with_madgraph(madgraph, Path(folder))
    for name, each in outcomes.items():
        print(f"{name:22} {each.picobarns:.2f} +- {each.error:.2f} pb {each.cpu_seconds:7.1f} s of CPU "
              f"{each.wall_seconds:7.1f} s in all")
    if madgraph:
        ours, stock = outcomes.values()
        print(f"ratio: {stock.cpu_seconds / ours.cpu_seconds:.1f} in CPU time, "
              f"{stock.wall_seconds / ours.wall_seconds:.1f} in all")


if __name__ == "__main__":
    main()
