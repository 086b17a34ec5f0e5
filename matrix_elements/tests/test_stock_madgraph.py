"""Whole runs of stock MadGraph, attached and not. Opt-in: it takes several minutes.

FPE_MADGRAPH names the folder MG5_aMC. FPE_MADGRAPH_CACHE may name a folder that keeps the generated
directories and the results without the engine.
"""

import json
import math
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import madgraph
from harness import FPE, FPE_ME, CommandTest, main

PARTONS = "define p = g u u~\ndefine j = g u u~\n"
EVENTS = 300


def choices_of(events):
    """How often each set of helicities and each colour flow occurs."""
    legs = [[line.split() for line in event.splitlines()[1 : 1 + int(event.split()[0])]] for event in events]
    outer = [[leg for leg in event if leg[1] != "2"] for event in legs]
    return [Counter(" ".join(leg[k] for leg in event for k in kept) for event in outer) for kept in ((12,), (4, 5))]


def numbers_of(event):
    return [float(word) for word in re.findall(r"[-+]?\d[\d.]*(?:[eE][-+]\d+)?", event)]


def shared_events(ours, theirs):
    """Pairs with the same momenta. The jobs of both runs have the same seeds, but the last unweighting has not."""
    by_momenta = [{f"{n[15]:.6g} {n[28]:.6g} {n[38]:.5g}": n for n in map(numbers_of, run)} for run in (ours, theirs)]
    return [(by_momenta[0][key], by_momenta[1][key]) for key in by_momenta[0].keys() & by_momenta[1].keys()]


class StockMadGraph(CommandTest):
    def setUp(self):
        super().setUp()
        if "FPE_MADGRAPH" not in os.environ:
            self.skipTest("FPE_MADGRAPH does not name a folder MG5_aMC")
        self.cache = Path(os.environ.get("FPE_MADGRAPH_CACHE", self.dir)) / self._testMethodName

    def tree_make(self, commands, settings, name):
        madgraph.output(Path(os.environ["FPE_MADGRAPH"], "bin/mg5_aMC").resolve(), commands, self.cache / "output")
        tree = shutil.copytree(self.cache / "output", self.dir / name, symlinks=True)
        madgraph.set_run_card(tree, {"nevents": EVENTS, "iseed": 21, "systematics_program": "none", **settings})
        return tree

    def generate(self, tree):
        value, error = madgraph.generate_events(tree)
        path = tree / "Events/run_01/unweighted_events.lhe.gz"
        if (tree / "run_01_gridpack.tar.gz").exists():
            elsewhere = self.dir / f"{tree.name}-elsewhere"
            shutil.unpack_archive(tree / "run_01_gridpack.tar.gz", elsewhere)
            madgraph.run("bin/clean4grid", cwd=elsewhere / "madevent", may_fail=True)
            self.assertFalse(list(elsewhere.glob("madevent/SubProcesses/P*/*.f")))
            hidden = tree.rename(tree.with_name("hidden"))
            madgraph.run("./run.sh", str(EVENTS), "5", cwd=elsewhere)
            said = madgraph.channel_run(min(elsewhere.glob("madevent/SubProcesses/P*")), "1", 100)
            self.assertEqual("libfpeme: running" in said, tree.name == "attached")
            hidden.rename(tree)
            path = elsewhere / "events.lhe.gz"
        return {"value": value, "error": error, "events": madgraph.events_of(path)}

    def compare(self, commands, **settings):
        kept = self.cache / "stock.json"
        if not kept.exists():
            result = self.generate(self.tree_make(commands, settings, "stock"))
            kept.write_text(json.dumps(result))
        theirs = json.loads(kept.read_text())
        tree = self.tree_make(commands, settings, "attached")
        self.assertNotIn("stays", madgraph.run(FPE_ME, "attach", tree, cwd=self.dir))
        ours = self.generate(tree)
        shared = shared_events(ours["events"], theirs["events"])
        results = " and ".join(f"{run['value']} +- {run['error']}" for run in (ours, theirs))
        print(f"{results}; {len(shared)} of {len(ours['events'])} events are in both")
        self.assertLessEqual(abs(ours["value"] - theirs["value"]), 3 * math.hypot(ours["error"], theirs["error"]))
        self.assertGreater(len(ours["events"]), EVENTS / 2)
        for a, b in zip(choices_of(ours["events"]), choices_of(theirs["events"])):
            kinds = {*a, *b}
            chi2 = sum((a[kind] - b[kind]) ** 2 / (a[kind] + b[kind]) for kind in kinds)
            self.assertLess(chi2, len(kinds) + 5 * math.sqrt(2 * len(kinds)))
        for folder in sorted(tree.glob("SubProcesses/P*")):
            self.subprocess_check(folder)
        return shared

    def assert_alike(self, shared):
        """Also in their helicities, colours, scales and weights for systematics."""
        self.assertTrue(shared)
        for ours, theirs in shared:
            self.assertEqual(len(ours), len(theirs))
            for a, b in zip(ours, theirs):
                self.assertAlmostEqual(a, b, delta=1e-4 * abs(b) + 1e-3)  # the grids magnify rounding

    def subprocess_check(self, folder):
        """The jobs ran the engine, and under the trap it agrees with the Fortran on every event of one more."""
        logs = {path.parent.name: path.read_text() for path in sorted(folder.glob("G*/run1_app.log"))}
        self.assertEqual(re.findall(".*stays with the Fortran.*", "".join(logs.values())), [])
        for copy in folder.glob("matrix*_optim.f"):
            self.assertEqual(copy.read_text(), Path(str(copy).replace("_optim", "_orig")).read_text())
        channel = next(name for name, log in logs.items() if "libfpeme: running" in log)[1:]
        records = self.dir / f"records-{folder.name}"
        trap = (FPE, "run", "--engine", "--keep-going", "--out", records, "--") if FPE.exists() else ()
        env = {**os.environ, "FPE_ME_CHECK": "all"}
        said = madgraph.channel_run(folder, channel, 500, *trap, env=env, may_fail=True)  # on madevent's own findings
        checked = re.findall(r"checked (\S+) on (\d+) events: values agree to (\S+), and (\d+) have", said)
        print(folder.name, *(f"{file}: {count} events to {worst};" for file, count, worst, _ in checked))
        self.assertTrue(checked, said[-2000:])
        self.assertNotIn("stays with the Fortran", said)
        for _, _, worst, other_choices in checked:
            self.assertLess(float(worst), 1e-9)
            self.assertEqual(other_choices, "0")
        if trap:
            findings = json.loads(self.call(FPE, "report", "--format", "json", records).stdout)["findings"]
            self.assertNotRegex(json.dumps(findings), "libfpeme|matrix_elements/")
            self.assertNotIn("No process used the engine", said)

    def test_top_pair_and_jet_with_weights_for_systematics(self):
        self.assert_alike(self.compare(PARTONS + "generate p p > t t~ j", use_syst=True))

    def test_drell_yan_with_mlm(self):
        processes = "generate p p > e+ e- @0\nadd process p p > e+ e- j @1\nadd process u u~ > e+ e- g g @2"
        self.assert_alike(self.compare(PARTONS + processes, ickkw=1, xqcut=20, mmll=60))

    def test_decay_chain(self):
        self.compare(PARTONS + "generate p p > t t~, (t > b w+, w+ > e+ ve), t~ > b~ w-")

    def test_vector_boson_fusion(self):
        self.compare("define q = u d\ngenerate q q > h q q $$ w+ w- z QCD=0", sde_strategy=2)

    def test_polarised_beams(self):
        self.compare("generate e+ e- > mu+ mu- a", polbeam1=30, polbeam2=-80)

    def test_gluino_pairs(self):
        self.compare("import model MSSM_SLHA2\ndefine p = g u d u~ d~\ngenerate p p > go go", sde_strategy=1)

    def test_complex_masses_and_diagrams_that_share_a_channel(self):
        self.compare("set complex_mass_scheme True\ngenerate e+ e- > e+ e-", sde_strategy=1)

    def test_gridpack(self):
        self.compare(PARTONS + "generate p p > t t~", gridpack=True)

    def test_helicity_sampling_without_recycling(self):
        self.compare("generate u u~ > w+ w- g", nhel=1, hel_recycling=False)

    def test_subprocesses_that_are_not_grouped(self):
        self.compare("set group_subprocesses False\ngenerate u u~ > t t~ g")

    def test_a_decay(self):
        self.compare("generate t > b e+ ve")

    def test_required_and_vetoed_propagators(self):
        self.compare("generate u u~ > e+ e- g $ z\nadd process u u~ > z > mu+ mu- g / h @2", mmll=40)

    def test_polarised_particles_in_their_own_frame(self):
        self.compare("generate u u~ > w+{0} w-{T} g", me_frame="[3, 4]")

    def test_an_interference(self):
        self.compare("generate u u > u u QED^2==2")

    def test_complex_masses(self):
        self.compare("set complex_mass_scheme True\nimport model sm\ngenerate u d~ > e+ ve a")


if __name__ == "__main__":
    main()
