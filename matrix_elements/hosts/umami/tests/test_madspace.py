"""The example, with the real madspace. FPE_MADSPACE names a Python that has it, and FPE_MADGRAPH a folder MG5_aMC."""

import gzip
import math
import os
import re
import sys
from pathlib import Path

import ensure_numpy  # noqa: F401
import madgraph
import numpy as np
from harness import BUILD, FPE_ME, SOURCE, CommandTest, main

from libfpe import Process

sys.path.append(str(SOURCE / "bench"))
import whole_job  # noqa: E402

EXAMPLE = SOURCE / "examples/madspace_events.py"
WITH_FPE_ME = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
PARTONS = {21: 3, 2: 1, -2: 0.2, 1: 0.5, -1: 0.3}  # the toy set's x f(x) is each of these times 1 - x


class Example(CommandTest):
    def setUp(self):
        super().setUp()
        self.python = os.environ.get("FPE_MADSPACE") or self.skipTest("FPE_MADSPACE names no Python with madspace")

    def cross_section(self, *command):
        result = self.call(*command, env=WITH_FPE_ME)
        self.assertEqual(result.returncode, 0, result.stderr)
        return tuple(map(float, re.search(r"(\S+) \+- (\S+) pb", result.stdout).groups()))

    def example(self, text, *options):
        return self.cross_section(self.python, EXAMPLE, text, "--events", "2000", *options)

    def assert_agree(self, first, second, errors=4):
        self.assertLess(abs(first[0] - second[0]), errors * math.hypot(first[1], second[1]), (first, second))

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

    def test_the_card_gives_the_coupling_and_tells_a_jet(self):
        card = self.write("card.dat", "Block sminputs\n 3 0.2\nBlock mass\n 5 0\n")
        both = "g g > b b~", "--param-card", card, "--pt", "100"
        self.assert_agree(self.example(*both), self.cross_section(FPE_ME, "xsec", *both))

    def test_a_resonance_keeps_to_its_window(self):
        self.example("e+ e- > z h, z > mu+ mu-", "--bwcutoff", "1")
        masses = np.array([np.sqrt(rows[abs(rows[:, 0]) == 13, 6:10].sum(0) ** 2 @ [-1, -1, -1, 1])
                           for rows in self.events()])
        self.assertAlmostEqual(abs(masses - 91.188).max(), 2.441404, delta=0.05)

    def test_the_file_lists_each_process_and_says_if_weights_are_negative(self):
        def init(text, *options):
            self.example(text, "--out", "events.lhe.gz", *options)
            lines = re.search("<init>\n(.*?)</init>", gzip.open(self.dir / "events.lhe.gz", "rt").read(), re.S)[1]
            return [list(map(float, line.split())) for line in lines.splitlines()]

        beams, *rows = init("e+ e- > z h @3; add process e+ e- > t t~ @5; add process e+ e- > t t~ h", "--energy", "400")
        self.assertEqual((beams[8:], [row[3] for row in rows]), ([3, 2], [3, 5]))
        for row, text in zip(rows, ("e+ e- > z h", "e+ e- > t t~")):
            self.assert_agree(row, self.cross_section(FPE_ME, "xsec", text, "--energy", "400"))
        self.assertEqual(init("u u~ > u u~ QED^2==2")[0][8], -3)

    def test_what_cannot_be_done_is_refused(self):
        for words, arguments in [("not above the threshold", ["g g > t t~", "--energy", "300"]),
                                 ("no folder none", ["g g > t t~", "--out", "none/events.lhe"]),
                                 ("must be positive", ["g g > t t~", "--events", "0"]),
                                 ("two outgoing particles", ["e+ e- > z"])]:
            result = self.call(self.python, EXAMPLE, *arguments, env=WITH_FPE_ME)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(words, result.stderr)
            self.assertNotIn("Traceback", result.stderr)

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
        """With its usual 1000 points a channel, madevent's result is low by more than the error that it states."""
        folder = os.environ.get("FPE_MADGRAPH") or self.skipTest("FPE_MADGRAPH does not name a folder MG5_aMC")
        tree = self.dir / "stock"
        madgraph.output(Path(folder, "bin/mg5_aMC").resolve(), f"generate {whole_job.PROCESS}", tree)
        madgraph.set_run_card(tree, whole_job.RUN_CARD)
        card = tree / "Cards/param_card.dat"
        card.write_text(card.read_text().replace("1.180000e-01 # aS", "0.13 # aS"))
        script = self.write("survey", "set nb_core 1\nsurvey -f --points=5000 --iterations=3\n")
        said = madgraph.run(tree / "bin/madevent", script, cwd=tree)
        theirs = tuple(map(float, re.findall(r"Cross-section : +(\S+) \+- (\S+)", said)[-1]))
        ours = whole_job.with_madspace(self.python, self.dir, events=50000)[:2]
        print(f"madspace {ours}, madevent {theirs}")
        self.assertLess(math.hypot(ours[1], theirs[1]), 0.003 * theirs[0], "or it would miss a difference of 1%")
        self.assert_agree(ours, theirs, errors=3)


if __name__ == "__main__":
    main()
