#!/usr/bin/env python3
"""Measures `fpe run --origins` against `--keep-going`, on jobs that have no NaN.

Usage: bench/origins.py [--runs N] [CASE...]

Each time is the least of N runs, which alternate, in CPU seconds of all processes. `espresso` needs
Debian's quantum-espresso and quantum-espresso-data, `messages` needs MPI, and `python` needs numpy.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
from costs import measure, silicon_input  # noqa: E402
from harness import FPE  # noqa: E402

NUMBERS = 2_000_000
TWO_RANKS = ["mpirun", "--oversubscribe", "-n", "2"]


def build(compiler: str, name: str, source: str) -> list[str]:
    Path(name).write_text(source)
    subprocess.run([compiler, "-O2", "-g", name, "-o", "program"], check=True)
    return ["./program"]


def write_numbers() -> None:
    Path("numbers").write_text("".join(f"{i * 0.37:.6f}\n" for i in range(NUMBERS)))


def espresso() -> list[str]:
    Path("si.in").write_text(silicon_input(10))
    return [*TWO_RANKS, "pw.x", "-in", "si.in"]


def c() -> list[str]:
    write_numbers()
    return build("gcc", "text.c", r"""#include <stdio.h>
        int main(void) {
          FILE *in = fopen("numbers", "r");
          for (double x; fscanf(in, "%lf", &x) == 1;)
            printf("%g\n", 2 * x);
        }""")


def cxx() -> list[str]:
    write_numbers()
    return build("g++", "text.cc", r"""#include <fstream>
        #include <iostream>
        int main() {
          std::ifstream in("numbers");
          for (double x; in >> x;)
            std::cout << 2 * x << '\n';
        }""")


def fortran() -> list[str]:
    write_numbers()
    return build("gfortran", "text.f90", f"""real(8) x
        open(10, file='numbers')
        do i = 1, {NUMBERS}
          read(10, *) x
          print '(es14.6)', 2 * x
        end do
        end""")


def python() -> list[str]:
    write_numbers()
    Path("text.py").write_text("import numpy\nfor line in open('numbers'):\n    print(f'{2 * float(line):g}')\n")
    return ["env", "-u", "PYTHONUNBUFFERED", os.environ.get("PY", "/usr/bin/python3"), "text.py"]


def messages() -> list[str]:
    return TWO_RANKS + build("mpicc", "halo.c", """#include <mpi.h>
        static double out[1024], in[1024];
        int main(void) {
          int rank;
          MPI_Request request;
          MPI_Init(0, 0);
          MPI_Comm_rank(MPI_COMM_WORLD, &rank);
          for (int i = 0; i < 500000; i++) {
            MPI_Irecv(in, 1024, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, &request);
            MPI_Send(out, 1024, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
          }
          MPI_Finalize();
        }""")


# With the program that each needs.
CASES = {
    "espresso": (espresso, "pw.x", "Quantum ESPRESSO on two ranks: silicon, 1,000 k-points"),
    "c": (c, "gcc", f"C, which only reads and prints {NUMBERS:,} numbers"),
    "cxx": (cxx, "g++", "The same with C++ streams"),
    "fortran": (fortran, "gfortran", "The same in Fortran"),
    "python": (python, "python3", "The same in Python"),
    "messages": (messages, "mpicc", "Two ranks that only exchange 500,000 messages of 8 KB"),
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("cases", nargs="*")
    arguments = parser.parse_args()
    if not set(arguments.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    print("| Job | `--keep-going` | `--origins` | More |\n|---|---|---|---|")
    for name in arguments.cases or CASES:
        prepare, needed, title = CASES[name]
        if not shutil.which(needed):
            print(f"{needed} is not installed", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory(prefix="fpe-bench-") as scratch:
            os.chdir(scratch)
            command = prepare()
            runs = [[measure([str(FPE), "run", flag, "--out", "out", "--", *command]).seconds
                     for flag in ("--keep-going", "--origins")] for _ in range(arguments.runs)]
            without, with_origins = map(min, zip(*runs))
            print(f"| {title} | {without:.2f} s | {with_origins:.2f} s | {with_origins / without - 1:.1%} |", flush=True)


if __name__ == "__main__":
    main()
