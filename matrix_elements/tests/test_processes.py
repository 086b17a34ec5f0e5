"""Polarisations, squared orders, '$' and multiparticles, as a user gives them to fpe-me.

ufo/madgraph_values.py wrote the values in ufo/values/ with MadGraph5_aMC@NLO 3.5.7.
"""

import math
import random

from harness import main
from test_ufo import HERE, TOY, ModelTest, les_houches

BEAMS = [[700, 0, 0, 700], [700, 0, 0, -700]]


def split(parent, masses, cosine, azimuth):
    """The two momenta of a decay, given the direction in the parent's frame."""
    mass = math.sqrt(parent[0] ** 2 - sum(x * x for x in parent[1:]))
    size = math.sqrt((mass**2 - sum(masses) ** 2) * (mass**2 - (masses[0] - masses[1]) ** 2)) / (2 * mass)
    sine = math.sqrt(1 - cosine**2)
    for own, sign in zip(masses, (size, -size)):
        rest = [sign * sine * math.cos(azimuth), sign * sine * math.sin(azimuth), sign * cosine]
        energy = (parent[0] * math.hypot(size, own) + sum(a * b for a, b in zip(parent[1:], rest))) / mass
        yield [energy, *(x + p * (math.hypot(size, own) + energy) / (parent[0] + mass) for x, p in zip(rest, parent[1:]))]


def text(*momenta):
    return " ".join(repr(x) for momentum in momenta for x in momentum)


class Values(ModelTest):
    def test_madgraph(self):
        self.compare(None, HERE / "values/sm-syntax")
        self.compare(TOY, HERE / "values/toy-syntax")

    def test_a_polarised_decay_on_shell_is_production_times_decay(self):
        """MadGraph's own value breaks this where the fermion's flow is reversed."""
        for beams, parent, other, products, masses, width in (
            ("e+ e-", "x1+", "x1-", "e+ z", (150, 150, 0, 90), 1.25),
            ("e+ e-", "x1-", "x1+", "e- z", (150, 150, 0, 90), 1.25),
            ("u g", "n1", "t1", "u t1~", (400, 260, 0, 260), 0.25),
            ("u g", "n1", "t1", "u~ t1", (-400, 260, 0, 260), 0.25),
        ):
            card = ["--param-card", self.write("card.dat", f"Block mass\n 1000022 {masses[0]}\n")]
            made, spectator = split([1400, 0, 0, 0], (abs(masses[0]), masses[1]), 0.3, 0.4)
            daughters = list(split(made, masses[2:], -0.5, 1.7))
            for helicity in ("{L}", "{R}"):
                core = f"{beams} > {parent}{helicity} {other}"
                chain = self.value(f"{core}, {parent} > {products}", *card, momenta=text(*BEAMS, *daughters, spectator))
                production = self.value(core, *card, momenta=text(*BEAMS, made, spectator))
                decay = self.value(f"{parent}{helicity} > {products}", *card, momenta=text(made, *daughters))
                self.assertAlmostEqual(chain * (masses[0] * width) ** 2 / (production * decay), 1, 8, core)

    def test_simd_widths_and_the_emulated_gpu(self):
        squared, chain = "g g > t{L} t~ NEW^2<=1", "e+ e- > t{R} t~, (t > u z{0}, z > e+ e-)"
        for arguments in ([squared, chain], [squared, chain, "--device", "cuda-emulated"]):
            result = self.engine("selftest", *arguments)
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_what_chirality_forbids_is_zero(self):
        """The last has no polarisation: the vertices want opposite chiralities of one massless line."""
        model = self.edited("vertices.py", "", 'vertex([U, u, h], (DELTA, "ProjM(2,1)", "I"), QED=1)')
        self.assertEqual(self.value("e+{R} e-{R} > t t~", "--device", "cuda-emulated"), 0)
        self.assertEqual(self.value("u{R} u~ > t t~ / g a z", model=model), 0)
        self.assertGreater(self.value("u{L} u~ > t t~ / g a z", model=model), 0)
        self.assertEqual(self.value("u u~ > h h / h", model=model), 0)
        self.assertRegex(self.engine("info", "--channels", "u u~ > h h / h", model=model).stdout, r"channels +2\n")

    def test_no_exception(self):
        for process in ("g g > t t~ NEW^2==1", "e+ e- > t{L} t~, (t > u z{0}, z > e+ e-)", "u u~ > z{A} z{T}, z > t t~"):
            result = self.engine("stress", process, "--events", "128")
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_a_decaying_vector_at_rest_is_polarised_along_z(self):
        products = [[45, 27, 0, 36], [45, -27 + 1e-14, 0, -36]]
        event = text([45, 0, 0, 45], [45, 0, 0, -45], *products)
        whole = self.value("u u~ > z, z > e+ e-", momenta=event, model=None)
        for precision in ("double", "float"):
            part = self.value("u u~ > z{T}, z > e+ e-", "--precision", precision, momenta=event, model=None)
            self.assertAlmostEqual(part / whole, 1, 10)


class CrossSections(ModelTest):
    def xsec(self, *arguments):
        result = self.engine("xsec", *arguments, model=None)
        self.assertEqual(result.returncode, 0, result.stderr)
        value, _, error, _, _, events = result.stdout.splitlines()[-1].split()[:6]
        return float(value), float(error), int(events)

    def test_a_negative_one_converges(self):
        parts = [self.xsec(f"u u > u u {x}", "--pt", "200") for x in ("QED^2==2", "QED^2<=2", "QED=0")]
        self.assertLess(abs(parts[0][0] + parts[2][0] - parts[1][0]), 4 * math.hypot(*(x[1] for x in parts)))
        value, _, events = self.xsec("u d~ > u d~ QED^2==2", "--pt", "200")
        self.assertLess(value, 0)
        self.assertLess(events, 2e6)

    def test_a_contact_term_where_chirality_forbids_every_channel(self):
        results = [self.engine("xsec", f"e+{{R}} e-{{R}} > t t~ NEW=1 {vetoes}", "--energy", "900") for vetoes in ("", "/ a z")]
        self.assertEqual([x.returncode for x in results], [0, 0], results[0].stderr + results[1].stderr)
        with_channels, without = (float(x.stdout.splitlines()[-1].split()[0]) for x in results)
        self.assertAlmostEqual(with_channels / without, 1, delta=0.01)

    def test_dollar(self):
        arguments = ["--energy", "110"]
        madevent, error = 7.621, 0.022  # pb, of version 3.5.7; without the '$' it is 18.3
        self.assertAlmostEqual(self.xsec("e+ e- > mu+ mu- $ z", *arguments)[0], madevent, delta=3 * error)
        self.assertEqual(self.xsec("e+ e- > mu+ mu- $ z", *arguments, "--bwcutoff", "5"), self.xsec("e+ e- > mu+ mu-", *arguments))


class MixedEvents(ModelTest):
    PROCESS = "p p > t t~ @0; add process p p > t t~ j @1"

    def events(self):
        """Each has its subprocess, its momenta in that order, and its lines in any order."""
        rng = random.Random(1)
        for subprocess, codes in (
            ("g g > t t~", (21, 21, 6, -6)),
            ("g u > t t~ u", (21, 2, 6, -6, 2)),
            ("d~ g > t t~ d~", (-1, 21, 6, -6, -1)),
            ("s~ s > t t~", (-3, 3, 6, -6)),
            ("g g > t t~ g", (21, 21, 6, -6, 21)),
            ("g g > b b~", (21, 21, 5, -5)),
        ) * 2:
            pair, jet = split([1400, 0, 0, 0], (900, 0), rng.uniform(-0.9, 0.9), 1)
            pair, jets = (pair, [jet]) if len(codes) == 5 else ([1400, 0, 0, 0], [])
            momenta = [*BEAMS, *split(pair, (173, 173), rng.uniform(-0.9, 0.9), 2), *jets]
            lines = [f"{c} {1 if i > 1 else -1} 0 0 0 0 {text([*p[1:], p[0]])} 0 0 9" for i, (c, p) in enumerate(zip(codes, momenta))]
            lines[2:] = rng.sample([*lines[2:], f"23 2 1 2 0 0 {text([*pair[1:], pair[0]])} 0 0 9"], len(codes) - 1)
            yield subprocess, text(*momenta), "\n".join(["<event>", f"{len(lines)} {len(jets)} 1 90 0.007 0.1", *lines, "</event>\n"])

    def test_each_event_gets_its_subprocess_value_in_order(self):
        events = list(self.events())
        expected = [math.nan if "b" in p else self.value(p, momenta=momenta, model=None) for p, momenta, _ in events]
        copies = 2800  # more events than are held at once
        body = "".join(x[2] for x in events)
        path = self.write("events.lhe", f"<LesHouchesEvents>\n{body * copies}</LesHouchesEvents>\n")
        result = self.engine("eval", self.PROCESS, path, "--skip-others", model=None)
        self.assertEqual(result.returncode, 0, result.stderr)
        found = result.stdout.split()
        self.assertEqual(len(found), len(events) * copies)
        for value, wanted in zip(found, expected * copies):
            self.assertTrue(value == "nan" if math.isnan(wanted) else math.isclose(float(value), wanted, rel_tol=1e-11))

        result = self.engine("eval", self.PROCESS, path, model=None)
        self.assertEqual((result.returncode, len(result.stdout.split())), (1, 5))
        self.assertIn("of another process", result.stderr)

    def test_some_subprocesses_may_vanish(self):
        momenta = [*BEAMS, *split([1400, 0, 0, 0], (0, 0), 0.3, 1)]
        files = [les_houches(text(*momenta), codes) for codes in ("2 -2 21 21", "21 21 21 21")]
        values = [self.value("p{L} p{L} > g g", momenta=file, model=None) for file in files]
        self.assertEqual(values, [0, self.value("g{L} g{L} > g g", momenta=text(*momenta), model=None)])

    def test_momenta_alone_name_no_subprocess(self):
        result = self.engine("eval", "p p > t t~", input=next(self.events())[1], model=None)
        self.assertEqual(result.returncode, 1)
        self.assertIn("which of the 5 subprocesses", result.stderr)

    def test_info_lists_them(self):
        printed = self.engine("info", "p p > t t~ j", model=None).stdout
        self.assertRegex(printed, r"(?s) 1   g g > t t~ g WEIGHTED<=3\n +2 \* g u > t t~ u .*13 subprocesses")
        self.assertIn("lacks particle 4 of 'p'", self.refusal("p p > t t~"))


if __name__ == "__main__":
    main()
