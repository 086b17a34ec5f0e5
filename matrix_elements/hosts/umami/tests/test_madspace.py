"""The example, with the real madspace. FPE_MADSPACE names a Python that has it, and FPE_MADGRAPH a folder MG5_aMC."""

import math
import os
import re
import sys
from pathlib import Path

import ensure_numpy  # noqa: F401
import numpy as np
from harness import BUILD, FPE_ME, SOURCE, CommandTest, main

from libfpe import Process

sys.path.append(str(SOURCE / "bench"))
import whole_job  # noqa: E402

EXAMPLE = SOURCE / "examples/madspace_events.py"
PARTONS = {21: 3, 2: 1, -2: 0.2, 1: 0.5, -1: 0.3}  # the toy set's x f(x) is each of these times 1 - x


class Example(CommandTest):
    def setUp(self):
        super().setUp()
        self.python = os.environ.get("FPE_MADSPACE") or self.skipTest("FPE_MADSPACE names no Python with madspace")

    def cross_section(self, *command):
        result = self.call(*command, env={"PATH": f"{BUILD}/bin:{os.environ['PATH']}"})
        self.assertEqual(result.returncode, 0, result.stderr)
        return tuple(map(float, re.search(r"(\S+) \+- (\S+) pb", result.stdout).groups()))

    def example(self, text, *options):
        return self.cross_section(self.python, EXAMPLE, text, "--events", "2000", *options)

    def assert_agree(self, first, second, allowance=0):
        self.assertLess(abs(first[0] - second[0]), 4 * math.hypot(first[1], second[1]) + allowance, (first, second))

    def events(self):
        """Each one's rows of particles. Every colour line must have its two ends."""
        bodies = re.findall("<event>\n.*?\n(.*?)</event>", (self.dir / "events.lhe").read_text(), re.S)
        events = [np.loadtxt(body.splitlines()) for body in bodies]
        for rows in events:
            coming, going = rows[rows[:, 1] == -1], rows[rows[:, 1] == 1]
            self.assertEqual(*(sorted(filter(None, [*coming[:, 4 + i], *going[:, 5 - i]])) for i in (0, 1)))
        self.assertEqual(len(events), 2000)
        return events

    def test_cross_sections_are_those_of_our_own_integrator(self):
        for text in "e+ e- > mu+ mu-", "g g > t t~ g", "u u~ > g g g":
            with self.subTest(text):
                cuts = "--energy", "1000", "--pt", "50", "--eta", "2.5", "--dr", "0.4"
                self.assert_agree(self.example(text, *cuts),
                                  self.cross_section(FPE_ME, "xsec", text, *cuts, "--accuracy", "0.004"))
                self.events()
                self.assertEqual(len(Process(text).read_events(self.dir / "events.lhe").momenta), 2000)

    def test_a_chain_has_its_resonances_and_helicities(self):
        self.example("g g > t t~, (t > b w+, w+ > e+ ve), t~ > b~ w-")
        for rows in self.events():
            self.assertEqual(sorted(rows[rows[:, 1] == 2, 0]), [-6, 6, 24])
            (positron,) = rows[rows[:, 0] == -11]
            self.assertEqual((rows[int(positron[2]) - 1, 0], positron[12]), (24, 1))

    def test_protons_have_flavours_mirrors_and_a_running_coupling(self):
        xs, scales = np.geomspace(1e-4, 1, 200), [1, 10, 100, 1e3, 1e4]
        partons = [*PARTONS, 3, -3, 4, -4]
        values = [[PARTONS.get(pdg, 1e-9) * (1 - x) for pdg in partons] for x in xs for _ in scales]
        grid = "\n".join(" ".join(map(str, row)) for row in (xs, scales, partons, *values))
        self.write("toy/toy_0000.dat", f"Format: lhagrid1\n---\n{grid}\n---\n")
        self.write("toy/toy.info", f"AlphaS_Qs: {scales}\nAlphaS_Vals: [0.2, 0.15, 0.1, 0.05, 0.01]\n")
        got = self.example("p p > t t~", "--pdf", "toy", "--scale", "1000")
        random, expected, variance = np.random.default_rng(1), 0, 0
        for text, factor in ("g g", 9), ("u u~", 2 * 0.2), ("d d~", 2 * 0.15):
            process, x = Process(f"{text} > t t~"), 0.1 ** random.random((2, 20000))
            energies = 1000 * np.sqrt(x.prod(0))
            points = [process.rambo(1, energy, seed) for seed, energy in enumerate(energies)]
            momenta, volumes = map(np.concatenate, zip(*points))
            weights = np.nan_to_num(process.evaluate(momenta, 0.05).values) * volumes / (2 * energies ** 2)
            weights *= 3.8937937e8 * factor * (1 - x).prod(0) * math.log(10) ** 2
            expected, variance = expected + weights.mean(), variance + weights.var() / len(weights)
        self.assert_agree(got, (expected, math.sqrt(variance)))
        beams = {tuple(rows[np.argsort(-rows[:2, 8]), 0]) for rows in self.events()}
        self.assertEqual(beams, {(21, 21), (2, -2), (-2, 2), (1, -1), (-1, 1)})

    def test_stock_madevent_agrees(self):
        """Its result moves by 2% between its own passes, which is more than the error that it states."""
        madgraph = os.environ.get("FPE_MADGRAPH") or self.skipTest("FPE_MADGRAPH does not name a folder MG5_aMC")
        ours = whole_job.with_madspace(self.python, self.dir)
        self.assert_agree(ours, whole_job.with_madgraph(Path(madgraph), self.dir), allowance=0.01 * ours.picobarns)


if __name__ == "__main__":
    main()
