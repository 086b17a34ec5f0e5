#!/usr/bin/env python3
"""Times whole jobs of stock MadGraph on one core, attached and not, and then their matrix routines.

Run it with a Python that MadGraph runs on. A job starts from a directory in which nothing is compiled,
and the attached one includes `fpe-me attach`.
"""

from __future__ import annotations

import argparse
import array
import os
import re
import resource
import shutil
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "scripts/lib"))
import madgraph  # noqa: E402


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def routine_time(tree: Path, momenta: Path) -> float:
    """Microseconds of CPU for one call of SMATRIX1 with a channel's weight."""
    folder = min(tree.glob("SubProcesses/P*"))
    madgraph.run("cc", "-O", "-c", HERE / "attach_timer.c", cwd=folder)
    (folder / "madevent").unlink(missing_ok=True)
    madgraph.run("make", "madevent", "BIASDEPENDENCIES=attach_timer.o -Wl,--wrap=sample_full_", cwd=folder)
    said = madgraph.channel_run(folder, "1", 1000, env={**os.environ, "FPE_BENCH_MOMENTA": str(momenta)})
    (folder / "madevent").unlink()
    if "stays with the Fortran" in said:
        sys.exit(said)
    return float(re.findall(r"timed (\S+)", said)[0])


def momenta_write(tree: Path, path: Path) -> None:
    events = madgraph.events_of(tree / "Events/run_01/unweighted_events.lhe.gz")[:100]
    legs = int(events[0].split()[0])
    rows = [line.split() for event in events for line in event.splitlines()[1 : 1 + legs]]
    path.write_bytes(array.array("d", [legs, *(float(row[k]) for row in rows for k in (9, 6, 7, 8))]).tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("madgraph", type=Path, help="bin/mg5_aMC")
    parser.add_argument("work", type=Path, help="a folder for the directories")
    parser.add_argument("processes", nargs="+", help="such as 'g g > t t~ g g'")
    parser.add_argument("--events", type=int, default=1000)
    parser.add_argument("--sides", nargs="+", choices=("stock", "attached"), default=("stock", "attached"))
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    given = parser.parse_args()
    print("| Process | Side | Cross section, pb | CPU, s | Wall, s | Matrix routine, us |")
    print("|---|---|--:|--:|--:|--:|")
    for process in given.processes:
        work = given.work.resolve() / re.sub(r"\W", "", process)
        madgraph.output(given.madgraph.resolve(), f"generate {process}", work / "output")
        for side in given.sides:
            shutil.rmtree(work / side, ignore_errors=True)
            tree = shutil.copytree(work / "output", work / side, symlinks=True)
            madgraph.set_run_card(tree, {"nevents": given.events, "iseed": 7, "use_syst": False})
            cpu, wall = cpu_seconds(), time.perf_counter()
            if side == "attached":
                madgraph.run(given.build.resolve() / "bin/fpe-me", "attach", tree, cwd=work)
            value, error = madgraph.generate_events(tree)
            row = f"| {process} | {side} | {value} ± {error} | {cpu_seconds() - cpu:.1f} | {time.perf_counter() - wall:.1f}"
            if not (work / "momenta").exists():
                momenta_write(tree, work / "momenta")
            microseconds = routine_time(tree, work / "momenta")
            print(f"{row} | {microseconds} |", flush=True)


if __name__ == "__main__":
    main()
