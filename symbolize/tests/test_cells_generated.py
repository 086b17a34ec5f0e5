"""The element behind an operand, in generated programs whose answer is known by construction.

FPE_CELL_ROUNDS and FPE_CELL_SEED ask for more programs, or for others.
"""

import itertools
import os
from collections import Counter

from cells import generate
from harness import main
from reporting import ReportTest

ROUNDS = int(os.environ.get("FPE_CELL_ROUNDS", 1))
FIRST_SEED = int(os.environ.get("FPE_CELL_SEED", 0))
KERNELS = 12
COMPILERS = [
    ("gcc", ".c"), ("clang", ".c"), ("g++", ".cc"), ("clang++", ".cc"),
    ("gfortran", ".f90"), ("gfortran", ".f90"),
]  # fmt: skip
GOALS = {"-O0": 0.95, "-O2": 0.70, "-O3 -march=native": 0.70}


def grade(kernel, found):
    """ "named" is by the line's own spelling; "other" is true, but a caller's name or a count."""
    owner = kernel.function.replace("divide", "own")
    owners = {kernel.callers_name, f"{kernel.callers_name} in {owner}"}
    owners.add(f"{kernel.callers_name} in kernels::{owner}")
    elements = [each for lane in found["lanes"] for each in lane.get("elements", [])]
    if not elements:
        return "unnamed"
    (element,) = elements
    name = element["name"] + (f" in {element['function']}" if "function" in element else "")
    if element.get("from", kernel.name) not in {kernel.name, *owners}:
        return "wrong"
    if name == kernel.name:
        return "named"
    return "other" if name in {kernel.counted_name, *owners} else "wrong"


class Generated(ReportTest):
    def test_most_elements_are_named_and_none_wrongly(self):
        tally = {level: Counter() for level in GOALS}
        builds = itertools.product(range(ROUNDS), GOALS, COMPILERS)
        for seed, (_, level, (compiler, suffix)) in enumerate(builds, FIRST_SEED):
            program = generate(seed, suffix, KERNELS)
            flags = f"-g {level} -w" + (" -fno-inline -fno-backtrace" if compiler == "gfortran" else "")
            built = self.build(f"cells{seed}{suffix}", program.source, flags, compiler)
            for number, kernel in enumerate(program.kernels):
                found = self.finding(built, *"x" * number)
                self.assertIn(kernel.function, found["blame"]["function"], (seed, self.run_result.stderr))
                result = grade(kernel, found)
                tally[level][result] += 1
                if result != "named":
                    print(f"{result}: seed {seed}, {compiler} {level}, {kernel.function},", end=" ")
                    print(f"{kernel.storage}, {kernel.name}:", found["lanes"][0].get("elements"))
        for level, counts in tally.items():
            print(level, dict(counts))
        for level, counts in tally.items():
            self.assertEqual(counts["wrong"], 0, level)
            self.assertGreaterEqual(counts["named"], GOALS[level] * sum(counts.values()), level)


if __name__ == "__main__":
    main()
