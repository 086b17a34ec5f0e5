"""The bridge on directories with flavour grouping, decay chains and required propagators."""

import itertools
import random
import shutil
import sys

import test_bridge
from events import lines, three_body
from harness import FPE_ME, main
from test_ufo import TOY


def data(name, subscripts, values, last=None):
    return f"      DATA ({name}({subscripts}),I=1,{last or len(values)})/{','.join(map(str, values))}/\n"


def flavours_of(rows):
    return "".join(data("FLAVOR", f"I,{number}", row, "NEXTERNAL") for number, row in enumerate(rows, 1))


class Processes(test_bridge.BridgeTest):
    form = "flavours"

    def setUp(self):
        super().setUp()
        self.edit("fbridge.inc", "GS, RHEL", "GS, IFLAV_VEC, RHEL")

    def test_each_flavour_is_checked_against_the_library(self):
        self.edit("matrix1.f", "Process: u u~", "Process: _quark _anti_quark")
        self.edit("matrix1.f", "      END", flavours_of([(q, q, 6, 6, 21) for q in (2, 1, 4)]) + "      END")
        self.edit("configs.inc", r"(TPRID.*)/2/", r"\1/81/")
        with (self.process / "leshouche.inc").open("a") as file:
            file.write(data("IDUP", "I,2,1", (4, -4, 6, -6, 21)) + data("IDUP", "I,3,1", (1, -1, 6, -6, 21)))
        ours = self.drive()
        self.assert_same(ours, self.drive(engine=False))
        for quark in "udc":
            self.assertRegex(ours.stderr, f"running {quark} {quark}~ > t t~ g .* agree")
        self.assert_hands_over("mismatch", STAND_IN_FAULT="scale")

    def values_of(self, comments, particles, flavours, flows, configurations, diagram, states=((-1, 1),) * 5):
        """A directory of five massless legs, on which the bridge runs alone. Each flavour has an event."""
        helicities = itertools.product(*states)
        files = {
            "matrix1.f": comments + "C\n" + "".join(data("NHEL", f"I,{n}", h) for n, h in enumerate(helicities, 1)),
            "leshouche.inc": "".join(data("IDUP", f"I,{n},1", row) for n, row in enumerate(particles, 1)),
            "config_subproc_map.inc": "",
            "configs.inc": "",
            "coloramps.inc": "",
        }
        files["matrix1.f"] += "      DATA IDEN/36/\n" + flavours_of(flavours)
        for (n, flow), side in itertools.product(enumerate(flows, 1), (0, 1)):
            files["leshouche.inc"] += data("ICOLUP", f"{side + 1},I,{n},1", flow[side])
        for n, branches in enumerate(configurations, 1):
            files["config_subproc_map.inc"] += data("CONFSUB", f"I,{n}", [n])
            files["coloramps.inc"] += data("ICOLAMP", f"I,{n},1", [".TRUE."] * len(flows))
            for k, (pair, pdg) in enumerate(branches, 1):
                files["configs.inc"] += data("IFOREST", f"I,-{k},{n}", pair) + data("SPROP", f"I,-{k},{n}", [pdg])
        for name, text in files.items():
            (self.process / name).write_text(text)
        self.momenta = three_body(random.Random(1), 0)
        events = [[diagram, flavour, 1.2, 0.5, 0.5, *self.momenta] for flavour in range(len(flavours))]
        result = self.drive(events=events, batch=len(events), engine=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [float(line.split()[0]) for line in result.stdout.splitlines()[1:]]

    def expected(self, text):
        card = self.tree / "Cards/param_card.dat"
        options = ("--gs", "1.2", "--param-card", card, "--t-channel-widths")
        return float(self.call(FPE_ME, "eval", *options, text, input=lines([self.momenta])).stdout.split()[-1])

    def test_a_decay_chain_whose_flavours_have_other_couplings(self):
        self.program = self.link(test_bridge.BRIDGE, "alone")
        comments = "C     Process: _quark _anti_quark > z g\nC      WEIGHTED<=3 @1\n"
        comments += "C     *   Decay: z > _anti_lepton _lepton WEIGHTED<=2\n"
        particles = [(2, -2, -11, 11, 21), (4, -4, -11, 11, 21), (1, -1, -11, 11, 21), (1, -1, -13, 13, 21)]
        flow = ((501, 0, 0, 0, 501), (0, 502, 0, 0, 502))
        configurations = [[((4, 3), 23), ((beam, 5), 81)] for beam in (1, 2)]
        tables = (comments, particles, [(1, 1, 2, 2, 21), (2, 2, 1, 1, 21)], [flow], configurations)
        first, second = (self.values_of(*tables, diagram) for diagram in (1, 2))
        for k, text in enumerate(("d d~ > z g, z > mu+ mu-", "u u~ > z g, z > e+ e-")):
            self.assertAlmostEqual((first[k] + second[k]) / self.expected(text), 1, delta=1e-12)

    def test_a_required_propagator_and_diagrams_that_a_flavour_lacks(self):
        self.program = self.link(test_bridge.BRIDGE, "alone")
        comments = "C     Process: _quark _anti_quark > z | w+ > e+ e- g @1\n"
        flow = ((501, 0, 0, 0, 501), (0, 502, 0, 0, 502))
        configurations = [[((4, 3), boson), ((beam, 5), 81)] for boson in (24, 23) for beam in (1, 2)]
        tables = (comments, [(2, -2, -11, 11, 21)], [(2, 2, 1, 1, 21)], [flow], configurations)
        values = [self.values_of(*tables, diagram)[0] for diagram in (1, 2, 3, 4)]
        self.assertEqual(values[:2], [0, 0])
        self.assertAlmostEqual(sum(values) / self.expected("u u~ > z > e+ e- g"), 1, delta=1e-12)

    def test_a_photon_and_a_z_in_the_t_channel_share_a_configuration(self):
        self.program = self.link(test_bridge.BRIDGE, "alone")
        flow = ((501, 0, 502, 0, 501), (0, 0, 0, 0, 502))
        for boson in (22, 23):
            configurations = [[((leg, 5), 81), ((2, 4), boson)] for leg in (1, 3)]
            tables = ("C     Process: _quark e- > _quark e- g\n", [(2, 11, 2, 11, 21)], [(2, 1, 2, 1, 21)], [flow], configurations)
            values = [self.values_of(*tables, diagram)[0] for diagram in (1, 2)]
            self.assertAlmostEqual(sum(values) / self.expected("u e- > u e- g"), 1, delta=1e-12)

    def test_a_polarisation_that_chirality_forbids(self):
        self.program = self.link(test_bridge.BRIDGE, "alone")
        flow = ((501, 0, 0, 0, 501), (0, 502, 0, 0, 502))
        configurations = [[((4, 3), 24), ((beam, 5), 81)] for beam in (1, 2)]
        tables = ("C     Process: u d~ > e+{R} ve{R} g\n", [(2, -1, -11, 12, 21)], [(2, 1, 1, 1, 21)], [flow], configurations)
        self.assertEqual(self.values_of(*tables, 1, states=[(-1, 1), (-1, 1), (1,), (1,), (-1, 1)]), [0])


class SharedChannels(test_bridge.BridgeTest):
    def test_diagrams_that_differ_only_in_their_couplings(self):
        """Two vertices add up to QCD's, so the Fortran's weights are those of the stand-in. cudacpp has others."""
        model = shutil.copytree(TOY, self.tree / "bin/internal/ufomodel")
        vertices = (model / "vertices.py").read_text()
        whole = 'vertex([U, u, g], ("T(3,2,1)", VECTOR, "I*G"), QCD=1)'
        self.assertIn(whole, vertices)
        parts = whole.replace("I*G", "0.25*I*G") + "\n" + whole.replace("I*G", "0.75*I*G").replace("QCD", "MORE")
        (model / "vertices.py").write_text(vertices.replace(whole, parts))
        with (model / "coupling_orders.py").open("a") as file:
            file.write('MORE = CouplingOrder(name="MORE", expansion_order=99, hierarchy=1)\n')
        self.edit("../../Cards/proc_card_mg5.dat", "model sm", "model toy")
        env = {"FPE_ME_CACHE": str(self.dir / "cache"), "FPE_ME_PYTHON": sys.executable}
        ours = self.drive(STAND_IN_FAULT="weights", **env)
        self.assertRegex(ours.stderr, "running .* agree .* before the weights of shared channels")
        self.assert_same(ours, self.drive(engine=False))
        for fault in ("scale", "flow"):
            self.assert_hands_over("mismatch", STAND_IN_FAULT=fault, **env)
        self.assert_hands_over("by only one of them", FPE_ME_AS_CUDACPP="1", **env)


if __name__ == "__main__":
    main()
