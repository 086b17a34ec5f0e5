#!/usr/bin/env python3
"""Measures the costs that could grow faster than a job, each at one size and at ten times that.

Usage: bench/costs.py [--fpe PATH]... [--small] [CASE...]

Times are CPU seconds, user and system, of all processes, so the machine need not be quiet. Each
--fpe gives a column; the default is that of the build. --small leaves out the larger size. The case
`numpy` needs numpy and PyYAML in the Python that $PY names, and `espresso` needs Debian's
quantum-espresso and quantum-espresso-data. bench/report-scale has the cost of large reports.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts/lib"))
from harness import FPE  # noqa: E402

HEADERS = "stdio stdlib string sys/wait unistd".split()
PRELUDE = "".join(f"#include <{name}.h>\n" for name in HEADERS) + "volatile double zero, sink;\n"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OMPI_MCA_ess_singleton_isolated": "1"}


@dataclass
class Usage:
    seconds: float
    resident_mb: float
    stored_mb: float


# A row of the table: its title, and how to measure it with one fpe command.
Row = tuple[str, Callable[[str], str]]


def measure(command: Sequence[str], statuses: Sequence[int] = (0,)) -> Usage:
    with open("log", "wb") as log:
        child = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, **ONE_THREAD})
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"{' '.join(command)} failed:\n{Path('log').read_text()[-2000:]}")
    stored = sum(path.stat().st_blocks / path.stat().st_nlink for path in Path("out").rglob("*"))
    shutil.rmtree("out", ignore_errors=True)
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stored / 2048)


def watch(fpe: str, *command: str, flags: Sequence[str] = (), statuses: Sequence[int] = (1,)) -> Usage:
    return measure([fpe, "run", "--keep-going", "--out", "out", *flags, "--", *command], statuses)


def build(source: str, *flags: str, output: str = "./program") -> str:
    Path(output + ".c").write_text(PRELUDE + source)
    subprocess.run(["gcc", "-g", output + ".c", *flags, "-o", output], check=True)
    return output


def divisions(count: int) -> str:
    return "int main(void) {\n" + "".join(f"sink = {n + 1} / zero;\n" for n in range(count)) + "}"


def sites(scale: int) -> Iterator[Row]:
    program = build(divisions(1600 * scale))

    def cost(fpe: str) -> str:
        usage = watch(fpe, program, statuses=(1, 125))
        return f"{usage.stored_mb:.0f} MB, {usage.seconds:.1f} s"

    yield f"Records of {1600 * scale:,} sites", cost


def numpy(scale: int) -> Iterator[Row]:
    python = os.environ.get("PY", sys.executable)
    if subprocess.run([python, "-c", "import numpy, yaml"], capture_output=True).returncode:
        print(f"{python} lacks numpy or PyYAML", file=sys.stderr)
        return
    work = f"""import numpy as np
x = np.random.default_rng(1).normal(size={4_000_000 * scale}); x[::3] = np.nan
print(np.nansum(np.log(x)), np.nansum(np.sqrt(x)), x.astype(int).max())"""

    def cost(fpe: str) -> str:
        alone, beside = (
            watch(fpe, python, "-W", "ignore", "-c", f"{first}\n{work}", statuses=(0,)).seconds
            for first in ("pass", "import yaml")
        )
        return f"{beside:.2f} s, {beside / alone:.1f} times that without"

    yield f"numpy on {4 * scale} million numbers with NaNs, after `import yaml`", cost


def stacks(scale: int) -> Iterator[Row]:
    count, depth, hits = 200 * scale, 100, 400_000
    source = "void level0(void) { sink = 1 / zero; }\n"
    source += "".join(f"void level{n + 1}(void) {{ level{n}(); }}\n" for n in range(depth))
    source += "".join(f"void top{n}(void) {{ level{depth}(); }}\n" for n in range(count))
    source += f"void (*tops[])(void) = {{{', '.join(f'top{n}' for n in range(count))}}};\n"
    source += """
        #include <time.h>
        int main(int count, char **words) {
          int stacks = atoi(words[1]), hits = atoi(words[2]);
          clock_t start = 0;
          for (int i = 0; i < stacks + hits; i++) {
            if (i == stacks) start = clock();
            tops[i % stacks]();
          }
          fprintf(fopen("each", "w"), "%f", (double)(clock() - start) / hits);
        }"""
    program = build(source)

    def microseconds(fpe: str, used: int) -> float:
        watch(fpe, program, str(used), str(hits))
        return float(Path("each").read_text())

    def cost(fpe: str) -> str:
        one, many = microseconds(fpe, 1), microseconds(fpe, count)
        return f"{many:.2f} µs, {many / one:.1f} times that with one"

    yield f"A known hit, among {count:,} stacks of {depth} frames", cost


def packed(scale: int) -> Iterator[Row]:
    members = "".join(f"double d{n}; int i{n}[{n + 1}];" for n in range(20))
    types = "".join(f"struct type{n} {{ {members} }};\n" for n in range(2000))
    unit = build(types, "-c", "-fno-eliminate-unused-debug-types", "-fcommon", output="unit.o")
    copies = [unit] * (190_000_000 // section_size(unit, ".debug_info"))
    program = build(divisions(20 * scale), *copies, "-Wl,--compress-debug-sections=zlib")
    title = f"{20 * scale} findings, with 190 MB of debug information that is stored compressed"
    yield title, lambda fpe: f"{watch(fpe, program).seconds:.2f} s"


def section_size(path: str, name: str) -> int:
    table = subprocess.run(["size", "-A", path], check=True, capture_output=True, text=True).stdout
    return next(int(line.split()[1]) for line in table.splitlines() if line.startswith(name + " "))


def forks(scale: int) -> Iterator[Row]:
    count = 200 * scale
    program = build("""
        void divide(void) { sink = 1 / zero; }
        int main(int count, char **words) {
          for (int i = -atoi(words[2]); i < atoi(words[1]); i++) {
            int child = i < 0 ? 0 : fork();
            if (!child && (i < 1 || count > 3)) divide();
            if (!child && i >= 0) _exit(0);
            wait(NULL);
          }
        }""")
    for first, relative in ("1", "its parent"), ("0", "a sibling"):

        def cost(fpe: str, first: str = first) -> str:
            idle, busy = (watch(fpe, program, str(count), first, *more).seconds for more in ([], ["all"]))
            return f"{(busy - idle) / count * 1e3:.2f} ms"

        yield f"Each of {count:,} forked children, for a fault that {relative} had", cost


def blocks(scale: int) -> Iterator[Row]:
    program = build(f"""
        int main(void) {{
          for (int i = 0; i < {16 * scale}; i++)
            if (!malloc(200 << 20)) return 2;
        }}""")

    def cost(fpe: str) -> str:
        probe = build("int main(void) { return !malloc(200 << 20); }", output="./probe")
        if watch(fpe, probe, flags=["--poison"], statuses=(0,)).resident_mb * 16 * scale > 8000:
            return "Not run: over 8 GB"
        usage = watch(fpe, program, flags=["--poison"], statuses=(0,))
        return f"{usage.resident_mb:.0f} MB resident, {usage.seconds:.2f} s"

    yield f"`--poison` with {16 * scale} blocks of 200 MB that are never touched", cost


def silicon_input(grid: int) -> str:
    return f"""\
&control pseudo_dir='/usr/share/espresso/pseudo', outdir='.', tprnfor=.true., tstress=.true. /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=18 /
&electrons conv_thr=1d-10 /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si .25 .25 .25
K_POINTS automatic
{grid} {grid} {grid} 1 1 1
"""


def espresso(scale: int) -> Iterator[Row]:
    if not shutil.which("pw.x"):
        print("pw.x is not installed", file=sys.stderr)
        return
    grid = 2 if scale == 1 else 10
    Path("si.in").write_text(silicon_input(grid))
    command = ["pw.x", "-in", "si.in"]

    def cost(fpe: str) -> str:
        plain = min(measure(command).seconds for _ in range(5))
        poisoned = min(watch(fpe, *command, flags=["--poison"], statuses=(0,)).seconds for _ in range(5))
        return f"{poisoned:.2f} s, {poisoned / plain:.2f} times that unwatched"

    yield f"`--poison` on Quantum ESPRESSO: silicon, {grid**3:,} k-points", cost


CASES = {case.__name__: case for case in (sites, numpy, stacks, packed, forks, blocks, espresso)}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--fpe", action="append", type=os.path.abspath)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("cases", nargs="*")
    arguments = parser.parse_args()
    if not set(arguments.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    commands = arguments.fpe or [str(FPE)]
    print(f"| Case | {' | '.join(commands)} |\n|---|{'---|' * len(commands)}")
    for name in arguments.cases or CASES:
        for scale in [1] if arguments.small else [1, 10]:
            with tempfile.TemporaryDirectory(prefix="fpe-bench-") as scratch:
                os.chdir(scratch)
                for title, cost in CASES[name](scale):
                    print(f"| {title} | {' | '.join(map(cost, commands))} |", flush=True)


if __name__ == "__main__":
    main()
