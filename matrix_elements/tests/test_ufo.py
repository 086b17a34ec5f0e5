"""UFO models, as a user loads them, against MadGraph's `output standalone`.

ufo/madgraph_values.py wrote the values in ufo/values/ with MadGraph5_aMC@NLO 3.5.7.
"""

import math
import os
import re
import shutil
import sys
from pathlib import Path

from harness import FPE_ME, CommandTest, main
from ufo import denner

HERE = Path(__file__).resolve().parent / "ufo"
TOY = HERE / "toy"
EVENT = "500 0 0 500  500 0 0 -500  500 300 0 400  500 -300 0 -400"
PLAIN = "u u~ > e+ e-"


def references(folder):
    for line in (folder / "values.txt").read_text().splitlines():
        process, gs, value, momenta = line.rsplit(" | ", 3)
        yield process, gs, float(value), momenta


def les_houches(momenta, codes):
    numbers = momenta.split()
    rows = [
        f"{code} {-1 if leg < 2 else 1} 0 0 0 0 {' '.join(numbers[4 * leg + 1 : 4 * leg + 4])} {numbers[4 * leg]} 0 0 9\n"
        for leg, code in enumerate(codes.split())
    ]
    return f'<LesHouchesEvents version="1.0">\n<event>\n{len(rows)} 1 1 91 0.0078 0.1\n{"".join(rows)}</event>\n</LesHouchesEvents>\n'


class ModelTest(CommandTest):
    def engine(self, *arguments, model=TOY, env=None, **options):
        env = {"FPE_ME_CACHE": str(self.dir / "cache"), "FPE_ME_PYTHON": sys.executable, **(env or {})}
        return self.call(FPE_ME, *arguments, *(["--model", model] if model else []), env=env, **options)

    def value(self, process, *arguments, momenta=EVENT, **options):
        result = self.engine("eval", process, *arguments, input=momenta, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return float(result.stdout)

    def refusal(self, process, *arguments, **options):
        result = self.engine("info", process, *arguments, **options)
        self.assertEqual(result.returncode, 1, result.stdout)
        return result.stderr

    def compare(self, model, folder, *arguments, tolerance=1e-9, step=1):
        cases = list(references(folder))[::step]
        self.assertTrue(cases)
        for process, gs, expected, momenta in cases:
            with self.subTest(process=process, arguments=arguments):
                card = ["--param-card", folder / "param_card.dat", "--t-channel-widths", "--gs", gs]
                event = les_houches(*momenta.split(";")) if ";" in momenta else momenta
                found = self.value(process, *card, *arguments, momenta=event, model=model)
                self.assertLessEqual(abs(found - expected), tolerance * abs(expected))
        return {case[0] for case in cases}

    def edited(self, name, old, new):
        """A copy of the toy model in which a file has `new` in place of `old`, or at its end."""
        model = self.dir / "my-model"
        if not model.exists():
            shutil.copytree(TOY, model)
        text = (model / name).read_text()
        self.assertIn(old, text)
        (model / name).write_text(text.replace(old, new) if old else text + new + "\n")
        return model


class Values(ModelTest):
    def test_each_structure(self):
        self.compare(TOY, HERE / "values/toy")
        self.compare(TOY, HERE / "values/toy-dipole")

    def test_restriction(self):
        self.compare(f"{TOY}-plain", HERE / "values/toy-plain")

    def test_the_built_in_model_with_decay_chains_and_s_channels(self):
        self.compare(None, HERE / "values/sm")

    def test_complex_masses(self):
        self.compare(None, HERE / "values/sm-complex", "--complex-masses")
        self.compare(TOY, HERE / "values/toy-complex", "--complex-masses")

    def test_complex_masses_take_the_w_mass_and_no_yukawa_coupling(self):
        def value(card):
            return self.value("u d~ > w+ h", "--complex-masses", "--param-card", self.write("card.dat", card), model=None)

        default = value("block mass\n 24 80.419\n")
        self.assertEqual(self.value("u d~ > w+ h", "--complex-masses", model=None), default)
        self.assertEqual(value("block mass\n 24 80.419\nblock sminputs\n 2 1.3e-5\nblock yukawa\n 6 1\n"), default)
        mass = 91.188 * (0.5 + (0.25 - math.pi / 132.507 / (2**0.5 * 1.3e-5 * 91.188**2)) ** 0.5) ** 0.5
        self.assertAlmostEqual(value("block sminputs\n 2 1.3e-5\n") / value(f"block mass\n 24 {mass!r}\n"), 1, 12)

    def test_a_complex_mass_keeps_its_sign(self):
        """So the two schemes meet as the widths vanish. MadGraph takes the positive root."""
        card = ["--param-card", self.write("card.dat", "".join(f"decay {pdg} 1e-6\n" for pdg in (23, 25, 1000022)))]
        self.assertAlmostEqual(self.value("n1 h > n1 z", *card, "--complex-masses") / self.value("n1 h > n1 z", *card), 1, 6)

    def test_a_vector_that_breaks_the_flow_of_dirac_fermions(self):
        pz = (500**2 - 300**2 - 150**2) ** 0.5
        p = [[500, 0, 0, 500], [500, 0, 0, -500], [500, 300, 0, pz], [500, -300, 0, -pz]]
        found = self.value("e+ e- > x1+ x1- / a", "--t-channel-widths", momenta=" ".join(repr(x) for leg in p for x in leg))
        self.assertAlmostEqual(found / denner.value(p), 1, 12)

    def test_other_spellings(self):
        """Each pair is one vertex. Numbers count to seven digits, as in MadGraph."""
        values = []
        for structure, coupling in (
            ("Gamma(-1,2,1)*P(-1,1)", "0.3333333*ca"),
            ("PSlash(2,1,1)", "0.33333333333*min(ca, 2)*(1 if cb < 0 and (cc or cb > 0) else 5)"),
        ):
            model = self.edited("vertices.py", "", f'vertex([E, e, h], ("1", "{structure}", "{coupling}"), QED=1)')
            values.append(self.value("e+ e- > z h", model=model))
            shutil.rmtree(model)
        self.assertAlmostEqual(values[0] / values[1], 1, 13)

    def test_other_precisions(self):
        for precision, tolerance in (("extended", 1e-9), ("mixed", 1e-5), ("float", 1e-3)):
            self.compare(TOY, HERE / "values/toy", "--precision", precision, tolerance=tolerance, step=3)

    def test_simd_widths_with_channels_and_choices(self):
        result = self.engine("selftest", "g g > h g", "t t~ > go go", "e+ e- > t t~ NEW=1", "g g > g g QED=2")
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_selftest_with_a_diagram_that_vanishes(self):
        """The operator is a total derivative, so its channels get only rounding."""
        model = self.edited("vertices.py", "", 'vertex([z, W, w], ("1", "Epsilon(1,2,3,-1)*(P(-1,1) + P(-1,2) + P(-1,3))", "I"), NEW=1)')
        result = self.engine("selftest", "e+ e- > w+ w- NEW=1", model=model)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_emulated_gpu(self):
        process = "g g > h g"
        self.assertAlmostEqual(self.value(process, "--device", "cuda-emulated") / self.value(process), 1, 11)

    def test_no_exception(self):
        for process in ("z h > z h NEW=2", "g g > t t~ NEW=2", "t t > t1 t1"):
            result = self.engine("stress", process, "--events", "64")
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_no_exception_from_a_high_dimension(self):
        structure = "*".join(f"P(-{k},1)*P(-{k},2)" for k in range(1, 9))
        model = self.edited("vertices.py", "", f'vertex([h, h, h], ("1", "{structure}", "I/scale**15"), QED=1)')
        result = self.engine("stress", "h h > h h h", "--events", "64", model=model)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)


class RandomProcesses(ModelTest):
    """Opt-in. FPE_MADGRAPH is MadGraph's folder, and FPE_UFO_MODELS has further models, with colons between.

    MadGraph's values are kept in FPE_MADGRAPH_VALUES, if that is set, and then need it no more.
    """

    def madgraph_values(self, model, name, count, *options):
        seed = f"{name}.{os.environ.get('FPE_SEED', '1')}"
        out = Path(os.environ.get("FPE_MADGRAPH_VALUES", self.dir)).resolve() / seed
        if not (out / "values.txt").exists():
            script = [os.environ.get("FPE_MADGRAPH_PYTHON", sys.executable), "-B", HERE / "madgraph_values.py", *options]
            result = self.call(*script, os.environ["FPE_MADGRAPH"], model, out, str(count), seed, timeout=3600)
            self.assertEqual(result.returncode, 0, result.stderr)
        return out

    def test_each_syntax_in_each_model(self):
        if "FPE_MADGRAPH" not in os.environ:
            self.skipTest("FPE_MADGRAPH is not set")
        models = [Path(os.environ["FPE_MADGRAPH"]) / "models" / name for name in ("sm", "sm-ckm", "MSSM_SLHA2")]
        models += [Path(x) for x in os.environ.get("FPE_UFO_MODELS", "").split(":") if x]
        drawn = []
        for model in models:
            processes = self.compare(model, self.madgraph_values(model, model.name, 40))
            self.assertGreaterEqual(len(processes), 30)
            drawn += processes
        for syntax in (", ", r"> \S+ >", " / ", r" \$ ", r" \$\$ ", "{", r"\^2", "^p "):
            self.assertRegex("\n".join(drawn), "(?m)" + syntax)
        self.compare(None, self.madgraph_values(models[0], "sm", 40))
        complex_values = self.madgraph_values(models[0], "sm.complex", 20, "--complex-masses")
        self.compare(None, complex_values, "--complex-masses")
        drawn += self.compare(models[0], complex_values, "--complex-masses")
        print(f"{len(drawn)} processes")


class Loading(ModelTest):
    def test_cache_needs_no_python_and_sees_edits(self):
        model, no_python = self.edited("vertices.py", "", ""), {"FPE_ME_PYTHON": str(self.dir / "none")}
        self.assertIn("FPE_ME_PYTHON", self.refusal(PLAIN, model=model, env=no_python))
        value = self.value(PLAIN, model=model)
        card = self.write("card.dat", "Block mixing\n 1 2 0.5\n")
        self.assertNotEqual(self.value(PLAIN, "--param-card", card, model=model, env=no_python), value)
        self.assertNotEqual(self.value(PLAIN, model=f"{model}-plain", env=no_python), value)
        self.assertEqual(self.value(PLAIN, model=f"{model}-full", env=no_python), value)
        self.assertNotEqual(self.value(PLAIN, model=self.edited("parameters.py", "0.7,", "0.8,")), value)
        self.assertFalse((model / "__pycache__").exists())

    def test_default_restriction_and_its_card(self):
        model = self.edited("vertices.py", "", "")
        shutil.copy(model / "restrict_plain.dat", model / "restrict_default.dat")
        self.assertEqual(self.value(PLAIN, model=model), self.value(PLAIN, model=f"{TOY}-plain"))
        card = self.write("my-model/param_default.dat", (TOY / "restrict_plain.dat").read_text().replace("23 90", "23 95"))
        self.assertEqual(self.value(PLAIN, model=model), self.value(PLAIN, "--param-card", card, model=f"{TOY}-plain"))

    def test_a_zero_coupling_keeps_its_diagrams_unless_restricted(self):
        card = self.write("card.dat", "Block new\n 4 0\n")
        self.assertEqual(self.value("u u > t1 t1", "--param-card", card), 0)
        self.assertIn("no tree-level diagrams", self.refusal("u u > t1 t1", model=f"{TOY}-plain"))

    def test_a_zero_coupling_keeps_its_channels_but_not_their_cost(self):
        def info(*card):
            said = self.engine("info", "--channels", "e+ e- > t t~ z QED=3", *card).stdout
            return [int(re.search(rf"(?m)^{word} +(\d+)", said)[1]) for word in ("channels", "flops")]

        channels, flops = info()
        fewer = info("--param-card", self.write("card.dat", "Block new\n 2 0\n 3 0\n"))
        self.assertEqual(fewer[0], channels)
        self.assertLess(fewer[1], flops / 2)

    def test_names(self):
        self.assertEqual(self.value("e+ e- > n1 n1"), self.value("E+ 11 > chi N1"))

    def test_relative_imports_beside_plain_ones(self):
        self.edited("particles.py", "import parameters as P", "from . import parameters as P")
        model = self.edited("vertices.py", "from lorentz", "from .lorentz")
        self.assertEqual(self.value(PLAIN, model=model), self.value(PLAIN))

    def test_the_spellings_of_early_models(self):
        """Masses go by their names, ZERO is not declared, and an index that is summed is a name in quotes."""
        self.edited("parameters.py", 'ZERO = internal("ZERO", "0.0")', "")
        self.edited("particles.py", "P.ZERO", '"ZERO"')
        self.edited("particles.py", "P.MZ", '"MZ"')
        self.edited("vertices.py", "Gamma(3,2,-1)*ProjM(-1,1)", "Gamma(3,2,'s1')*ProjM('s1',1)")
        model = self.edited("vertices.py", "f(-1,1,2)*f(3,4,-1)", "f('a1',1,2)*f(3,4,'a1')")
        for process in (PLAIN, "g g > g g"):
            self.assertEqual(self.value(process, model=model), self.value(process))

    def test_one_entry_sets_all_the_parameters_that_have_its_address(self):
        model = self.edited("parameters.py", '-0.3, "NEW", 3', '-0.3, "NEW", 2')
        found = self.value(PLAIN, "--param-card", self.write("one.dat", "Block new\n 2 0.2\n"), model=model)
        self.assertEqual(found, self.value(PLAIN, "--param-card", self.write("two.dat", "Block new\n 2 0.2\n 3 0.2\n")))

    def test_cards_as_people_save_them(self):
        clean = self.write("clean.dat", "Block mixing\n 1 2 0.5\nDECAY 23 3\n")
        saved = self.dir / "saved.dat"
        saved.write_bytes(b"\xef\xbb\xbfBLOCK MIXING Q= 1\r\n\t1\t2\t5.0D-1 # \xe9\r\ndecay 23 3.\r\n 1. 2 11 -11")
        self.assertEqual(self.value(PLAIN, "--param-card", saved), self.value(PLAIN, "--param-card", clean))

    def test_damaged_cards(self):
        for text, words in (
            ("Block mixing\n 1 2 x\n", "card.dat, line 2: mixing 1 2"),
            ("Block mixing\n 1 0.5\n", "card.dat, line 2: expected an index of mixing"),
            ("DECAY 23 Auto\n", "card.dat, line 1: decay 23"),
            ("Block other\n 1 1\n", "card.dat is not a parameter card"),
            ("Block new\n 1 0\n", "has no finite value"),
            ("Block new\n 1 1e-40\n", "is too large"),
        ):
            self.assertIn(words, self.refusal("g g > h", "--param-card", self.write("card.dat", text)))

    def test_a_card_that_is_cut_short_is_refused_or_whole(self):
        """Wherever it is cut, if it is a restriction or has MadGraph's heading."""
        lines = [line for line in (TOY / "restrict_plain.dat").read_text().splitlines() if line[0] != "#"]
        whole = "".join(f"{line}e+00 # a comment\n" if line[-1].isdigit() else f"{line}\n" for line in lines)
        heading = "## PARAM_CARD AUTOMATICALY GENERATED BY MG5 FOLLOWING UFO MODEL ##\n"
        model = self.edited("vertices.py", "", "")
        for end, words in (
            (whole.index("  1000006"), r" lacks decay 6 \(WT\) and \d+ more"),
            (whole.rindex("\n", 0, -1), r" lacks \w+ [\d ]+\(\w+\), so it is cut short"),
            (whole.rindex("e+00"), r", line \d+: the card seems cut short in the value of \w+ \d"),
        ):
            self.write("my-model/restrict_cut.dat", whole[:end])
            self.assertRegex(self.refusal(PLAIN, model=f"{model}-cut"), "restrict_cut.dat" + words)
            card = self.write("card.dat", heading + whole[:end])
            self.assertRegex(self.refusal(PLAIN, "--param-card", card), "card.dat" + words)
            self.value(PLAIN, "--param-card", self.write("card.dat", whole[:end]))
        self.write("my-model/restrict_cut.dat", whole[:-1])
        self.assertEqual(self.value(PLAIN, model=f"{model}-cut"), self.value(PLAIN, model=f"{TOY}-plain"))

        card = heading + (HERE / "values/sm/param_card.dat").read_text()
        self.value(PLAIN, "--param-card", self.write("card.dat", card), model=None)
        cut = self.write("card.dat", card[: card.index("DECAY")])
        self.assertIn("card.dat lacks decay 6 (WT) and 3 more", self.refusal(PLAIN, "--param-card", cut, model=None))

    def test_an_automatic_width_in_a_restriction(self):
        model = self.edited("vertices.py", "", 'vertex([U, u, h], (DELTA, "ProjM(2,1)", "I*WO"), QED=1)')
        whole = (TOY / "restrict_plain.dat").read_text()
        self.write("my-model/restrict_default.dat", re.sub(r"(?im)^(decay +(23|9000001)) .*", r"\1 Auto", whole))
        self.assertGreater(self.value("g g > g g", model=model), 0)
        self.assertRegex(self.refusal(PLAIN, model=model), r"width of z .*restrict_default.dat leaves decay 23 \(WZ\) as Auto")
        self.assertRegex(self.refusal("u u~ > h", model=model), r"coupling GC_\d+ .* leaves decay 9000001 \(WO\) as Auto")
        self.assertIn("decay 23 (WZ) as Auto", self.refusal("w+ w- > h", "--complex-masses", model=model))
        card = ["--param-card", self.write("card.dat", "decay 23 3\n")]
        self.assertEqual(self.value(PLAIN, *card, model=model), self.value(PLAIN, *card, model=f"{TOY}-plain"))

    def test_a_text_may_import_the_model_in_use(self):
        self.assertEqual(self.value(f"import model toy-plain; {PLAIN}", model=f"{TOY}-plain"), self.value(PLAIN, model=f"{TOY}-plain"))
        self.assertIn("the one in use is toy-plain", self.refusal(f"import model toy; {PLAIN}", model=f"{TOY}-plain"))

    def test_damaged_models(self):
        self.assertIn("there is no model", self.refusal(PLAIN, model=self.dir / "none"))
        self.assertIn("restrict_none.dat", self.refusal(PLAIN, model=f"{TOY}-none"))
        self.assertIn("is not a UFO model", self.refusal(PLAIN, model=self.dir))
        for name, old, new, words in (
            ("parameters.py", "MZ*cmath", "MY*cmath", "parameters.py, MW: there is no parameter MY"),
            ("parameters.py", "MZ*cmath", "MW*cmath", "parameters.py, MW: it is defined by itself"),
            ("parameters.py", '"cb", -0.3', '"ca", -0.3', "parameters.py, ca: another parameter has that name"),
            ("parameters.py", '"external", "real"', '"extern", "real"', "parameters.py, aS: its nature"),
            ("parameters.py", '"NEW", 4', '"MY NEW", 4', "parameters.py, external cc has"),
            ("particles.py", "P.MT,", "P.MT,,", "particles.py, line 11"),
            ("particles.py", "P.MT,", "170.0,", "particles.py, t: ValueError: there is no parameter 170.0"),
            ("particles.py", '"o", "o", 1', '"H", "H", 1', "particles.py, H: ValueError: another particle has that name"),
            ("particles.py", '"o", "o", 1', '"o", "o", 0', "particles.py, o: ValueError: its spin is 0"),
            ("vertices.py", "", "raise SystemExit", "vertices.py, line"),
            ("vertices.py", "[h, h, h]", "[h, h, k]", "vertices.py, line"),
            ("vertices.py", "-I*MH", "-I*", "couplings.py, GC_"),
            ("vertices.py", '"1", "1"', '"1", "1 +"', "lorentz.py, SSS"),
        ):
            self.assertIn(words, self.refusal(PLAIN, model=self.edited(name, old, new)))
            shutil.rmtree(self.dir / "my-model")

    def test_what_is_lacking_is_refused_only_when_needed(self):
        self.edited("particles.py", "", 'y = particle(39, "y", "y", 5, 1)\ns, S = particle(7, "s", "s~", 1, 6)')
        self.edited("particles.py", "", 'd, D = particle(8, "d", "d~", 1, -3)')
        self.edited("particles.py", "", 'k, K = particle(9, "k", "k~", 1, 1)')
        self.edited("particles.py", "", 'm = particle(10, "m", "m", 1, 1)\nq = particle(12, "q", "q", 1, 1)')
        self.edited("particles.py", "", 'q.propagator = "its own"')
        model = self.edited(
            "vertices.py",
            "",
            "from particles import y, s, S, d, D, k, K, m, q\n"
            'vertex([h] * 7, ("1", "1", "I"), QED=5)\n'
            'vertex([m, m], ("1", "1", "I"), QED=1)\n'
            'vertex([w, W, m], ("1", "Metric(1,2)", "I"), QED=1)\n'
            'vertex([x, X, q], ("1", "Identity(2,1)", "I*cc"), QED=1)\n'
            'vertex([a, a, y], ("1", "Metric(1,1003)*Metric(2,2003)", "I"), QED=1)\n'
            'vertex([t, t, S], ("K6Bar(3,1,2)", "ProjP(2,1)", "I"), QED=1)\n'
            'vertex([u, u, D], ("Epsilon(1,2,3)", "ProjP(2,1)", "I"), QED=1)\n'
            'vertex([T, T, s], ("K6(3,1,2)", "ProjM(2,1)", "I"), QED=1)\n'
            'vertex([U, U, d], ("EpsilonBar(1,2,3)", "ProjM(2,1)", "I"), QED=1)\n'
            'vertex([k, K, h], ("1", "shape*P(-1,1)**2", "I"), QED=1)\n'
            'vertex([k, K, z], ("1", "P(3,1)", "cmath.log(G)"), QED=1)',
        )
        self.assertEqual(self.value(PLAIN, model=model), self.value(PLAIN))
        self.assertEqual(self.engine("info", "g g > t t~ g g g", model=model).returncode, 0)
        self.assertIn("more than 6 legs", self.refusal("h h > h h h h h / k", model=model))
        zero = ["x1+ x1- > x1+ x1-", "--param-card", self.write("card.dat", "Block new\n 4 0\n")]
        self.assertAlmostEqual(self.value(*zero, model=model) / self.value(*zero), 1, 13)
        for process, words in (
            ("w+ w- > w+ w-", "a vertex of two legs"),
            ("x1+ x1- > x1+ x1-", "a propagator of its own"),
            ("a a > a a", "spin"),
            ("t t > t t", "sextet"),
            ("u u > u u", "colour epsilon"),
            ("h > k k~", "form factor"),
            ("z > k k~", "no polynomial in g_s"),
        ):
            self.assertIn(words, self.refusal(process + " QED=2", model=model))


if __name__ == "__main__":
    main()
