"""fpe-me, as a user runs it."""

import gzip
import math
import os
import pty
import random
import re
import subprocess

from events import lines, three_body
from harness import BUILD, FPE, FPE_ME, CommandTest, main

PROCESS = "g u > t t~ u"
EVENTS = [three_body(random.Random(seed), 173) for seed in range(4)]
ALPHA, PICOBARNS = 1 / 132.507, 0.3893793721e9


def les_houches_event(momenta, quark=2, alpha_s=0.118):
    """With the legs in another order than the process's, and a resonance among them."""
    legs = [(quark, -1, 1), (21, -1, 0), (23, 2, 2), (quark, 1, 4), (-6, 1, 3), (6, 1, 2)]
    text = f"<event npLO=' 1 '>\n 6 1 +1.0e+00 91.2 0.0075 {alpha_s}\n"
    for pdg, status, leg in legs:
        e, x, y, z = momenta[4 * leg : 4 * leg + 4]
        text += f" {pdg} {status} 0 0 501 0 {x:+.17e} {y:+.17e} {z:+.17e} {e:.17e} 0 0. 9.\n"
    return text + "#aMCatNLO 1 2\n<rwgt>\n<wgt id='1'> 1.0 </wgt>\n</rwgt>\n</event>\n"


def les_houches(*events):
    header = f"<header>\n<event> in a comment\n{'x' * 200000}\n</header>\n<init>\n 1 2\n</init>\n"
    return f'<LesHouchesEvents version="3.0">\n{header}{"".join(events)}</LesHouchesEvents>\n'


class MeTest(CommandTest):
    def succeeds(self, *arguments, **options):
        result = self.call(FPE_ME, *arguments, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def fails(self, message, *arguments, status=1, **options):
        result = self.call(FPE_ME, *arguments, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(message, result.stderr)
        return result.stdout


class Eval(MeTest):
    def setUp(self):
        super().setUp()
        self.expected = self.succeeds("eval", PROCESS, input=lines(EVENTS))

    def test_a_known_value_with_17_digits(self):
        event = "5 0 0 5  5 0 0 -5  5 4 0 3  5 -4 0 -3\n"
        text = self.succeeds("eval", "e+ e- > mu+ mu- / z", input=event)
        self.assertRegex(text, r"\A\d\.\d{16}e-\d\d\n\Z")
        self.assertAlmostEqual(float(text) / ((4 * math.pi * ALPHA) ** 2 * 1.36), 1, 13)
        text = self.succeeds("eval", "u u~ > d d~", "--nc", "5", "--gs", "2", input=event)
        self.assertAlmostEqual(float(text) / (16 * 24 / 100 * 1.36), 1, 13)

    def test_text_as_people_save_it(self):
        plain = lines(EVENTS)
        for name, text in {
            "windows": "\ufeff" + plain.replace("\n", "\r\n"),
            "carriage returns": "# events\r" + plain.replace("\n", "\r"),
            "no last newline": plain.rstrip(),
            "tabs": lines(EVENTS, "\t"),
            "commas": lines(EVENTS, ", "),
            "comments": "# E px py pz\n\n" + plain.replace("\n", "  # an event\n \n"),
            "fortran": "".join(f" {x:+.17E}" for x in EVENTS[0]).replace("E", "D") + "\n" + lines(EVENTS[1:]),
        }.items():
            with self.subTest(name):
                (self.dir / "events").write_bytes(text.encode())
                self.assertEqual(self.succeeds("eval", PROCESS, "events"), self.expected)
        self.assertEqual(self.fails("has no event", "eval", PROCESS, input="", status=0), "")

    def test_a_malformed_line_is_named_after_the_events_before_it(self):
        good = lines(EVENTS[:1]).rstrip()
        for line, message in [
            ("1 2 3", "line 5: expected 20 numbers (E px py pz for each leg), found 3"),
            (good + " 1", "line 5: expected 20 numbers (E px py pz for each leg), found 21"),
            (good + "x", "is not a number"),
            ("1,,2", "line 5: ',2' is not a number"),
            ("1e", "line 5: '1e' is not a number"),
            ("\0" + good, "line 5"),
            (good + " " * 70000 + "1", "line 5: a line may have at most 65535 bytes"),
        ]:
            with self.subTest(message):
                text = lines(EVENTS) + line + "\n" + good
                self.assertEqual(self.fails(message, "eval", PROCESS, input=text), self.expected)

    def test_flagged_events_are_not_numbers(self):
        singular = [800, 0, 0, 800, 800, 0, 0, -800, 500, 400, 0, 300, 500, -400, 0, 300]
        rows = [EVENTS[0], singular + [600, 0, 0, -600], [math.nan] + EVENTS[1][1:], EVENTS[1]]
        text = lines(rows) + "1e999" + " 0" * 19
        result = self.call(FPE_ME, "eval", PROCESS, input=text)
        first, second = self.expected.split()[:2]
        self.assertEqual(result.stdout.split(), [first, "nan", "nan", second, "nan"])
        self.assertRegex(result.stderr, r"line 2: singular.*\n.*line 3: bad input.*\n.*line 5: bad")
        self.assertIn("3 of 5 events are flagged", result.stderr)
        self.assertEqual(result.returncode, 0)

    def test_les_houches_files(self):
        events = [les_houches_event(event) for event in EVENTS]
        for name, text in {
            "whole": les_houches(*events),
            "declared": '<?xml version="1.0"?>\n' + les_houches(*events),
            "windows": "\ufeff" + les_houches(*events).replace("\n", "\r\n"),
            "as madevent leaves them": "".join(events),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.succeeds("eval", PROCESS, input=text), self.expected)
        text = les_houches_event(EVENTS[0], alpha_s=0.236)
        value = self.succeeds("eval", PROCESS, "--gs", "event", input=text)
        self.assertAlmostEqual(float(value) / float(self.expected.split()[0]), 8, 12)

    def test_events_of_another_process(self):
        other = les_houches_event(EVENTS[0], quark=1)
        text = les_houches(other, les_houches_event(EVENTS[0]), other, other)
        self.fails("line 21: the event that ends here is of another", "eval", PROCESS, input=text)
        values = self.succeeds("eval", PROCESS, "--skip-others", input=text).split()
        alone = self.succeeds("eval", PROCESS, input=les_houches(les_houches_event(EVENTS[0])))  # it rounds otherwise
        self.assertEqual(values, ["nan", alone.strip(), "nan", "nan"])
        self.assertAlmostEqual(float(alone) / float(self.expected.split()[0]), 1, 13)
        self.fails("has no event of", "eval", PROCESS, input=les_houches(), status=0)

    def test_a_damaged_les_houches_file(self):
        text = les_houches(*map(les_houches_event, EVENTS))
        for damaged, message in [
            (text[: text.rindex("#aMC")], "ends before </event>"),
            (text[: text.rindex("</Les")], "ends before </LesHouchesEvents>"),
            (text.replace("</event>\n", "", 1), "the event of line 9 has no </event>"),
            (text.replace(" 6 1 +1", " 7 1 +1", 1), "line 18: '<rwgt>' is not a number"),
            (text.replace(" 0. 9.", "", 1), "line 11: expected 13 numbers"),
            (text.replace("<event npLO", "<evnt npLO", 1), "line 21: no line that starts with"),
        ]:
            with self.subTest(message):
                self.fails(message, "eval", PROCESS, input=damaged)

    def test_gzip(self):
        packed = gzip.compress(les_houches(*map(les_houches_event, EVENTS)).encode())
        (self.dir / "events.lhe.gz").write_bytes(packed)
        result = self.call(FPE_ME, "eval", PROCESS, "events.lhe.gz")
        if "has no zlib" in result.stderr:
            self.skipTest("this build has no zlib")
        self.assertEqual(result.stdout, self.expected)
        packed = gzip.compress(lines(EVENTS).encode())
        self.assertEqual(self.succeeds("eval", PROCESS, input=packed, text=False).decode(), self.expected)
        (self.dir / "cut.gz").write_bytes(packed[:-30])
        printed = self.fails("the gzip data is damaged or cut short", "eval", PROCESS, "cut.gz")
        self.assertTrue(self.expected.startswith(printed))

    def test_memory_does_not_grow_with_the_input(self):
        def peak_after(repeats):
            with subprocess.Popen([FPE_ME, "eval", PROCESS], stdin=subprocess.PIPE, stdout=out) as child:
                for _ in range(repeats):
                    child.stdin.write(block)
                child.stdin.flush()
                with open(f"/proc/{child.pid}/status") as status:
                    return int(re.search(r"VmHWM:\s+(\d+)", status.read())[1])

        block = (lines(EVENTS) * 1000).encode()
        with open(self.dir / "out", "w") as out:
            self.assertLess(peak_after(50) - peak_after(2), 2000)  # kB, for 60 MB more input
        self.assertEqual((self.dir / "out").read_text(), self.expected * 52000)

    def test_files_that_fail(self):
        self.fails("cannot open missing: No such file", "eval", PROCESS, "missing")
        self.fails("Is a directory", "eval", PROCESS, ".")
        self.write("card", "DECAY 6 Auto\n")
        self.fails("card, line 1: decay 6 is 'Auto'", "eval", PROCESS, "--param-card", "card", input="")
        with open("/dev/full", "w") as full:
            options = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
            self.fails("No space left", "eval", PROCESS, input=lines(EVENTS), **options)


class Usage(MeTest):
    def test_help(self):
        for name in ["eval", "info", "xsec", "stress", "bench", "selftest"]:
            self.assertIn(f"\n  {name} ", self.succeeds("--help"))
            self.assertRegex(self.succeeds(name, "--help"), rf"(?s)\AUsage: fpe-me {name} .*--threads N")

    def test_mistakes(self):
        for arguments, message in [
            (["evaluate"], "'evaluate' is not a command"),
            (["info", "g", "g"], "needs quotes"),
            (["info", PROCESS, "--fast"], "--fast is not an option"),
            (["info", PROCESS, "--nc"], "--nc needs a value"),
            (["info", PROCESS, "--nc", "0"], "--nc: '0' is not a positive whole number"),
            (["info", PROCESS, "--precision", "half"], "is not one of double, mixed, float"),
            (["eval", PROCESS, "--gs", "nan"], "--gs: 'nan' is not a number"),
            (["xsec", PROCESS, "--events", "1.5"], "not a whole number"),
            (["bench", "--peer", "library.so"], "needs the P* directory"),
        ]:
            with self.subTest(message):
                self.fails(message, *arguments, status=2)

    def test_info(self):
        text = self.succeeds("info", "g g > t t~ g", "--channels", "--tables")
        self.assertRegex(text, r"helicities +32,.*\ncolour flows +6\nchannels +15\naveraged over +256\n")
        self.assertRegex(text, r"\nchannel 15: \S+\(\d,\d.*\) \S+\(")


class CrossSections(MeTest):
    def integral(self, *arguments):
        text = self.succeeds("xsec", *arguments)
        return map(float, re.search(r"\n(\S+) \+- (\S+) (?:pb|GeV)", text).groups())

    def assert_integral(self, expected, *arguments):
        value, error = self.integral(*arguments)
        self.assertLess(error, 1.05e-3 * expected)
        self.assertLess(abs(value - expected), 4 * error + 1e-6 * expected)

    def test_closed_forms(self):
        point_like = 4 * math.pi * ALPHA**2 / 3 / 10**2 * PICOBARNS
        self.assert_integral(point_like, "e+ e- > mu+ mu- / z", "--energy", "10")
        for cut, c in [("--eta=1", math.tanh(1)), ("--pt=4", 0.6)]:
            expected = point_like * (3 * c + c**3) / 4
            self.assert_integral(expected, "e+ e- > mu+ mu- / z", "--energy", "10", cut)
        c = math.sqrt(1 - (20 / 500) ** 2)  # the default cut, since this one diverges
        expected = 2 * math.pi * ALPHA**2 / 1e6 * (2 * math.atanh(c) - c) * PICOBARNS
        self.assert_integral(expected, "e+ e- > a a")

    def test_a_three_body_decay(self):
        self.write("card", "block mass\n 15 0.1\ndecay 24 0\n")
        width = 1.16639e-5**2 * 0.1**5 / (192 * math.pi**3)
        self.assert_integral(width, "ta- > vt e- ve~", "--param-card", "card")

    def test_a_narrow_resonance(self):
        production, _ = self.integral("e+ e- > z h", "--energy", "300")
        width, _ = self.integral("h > b b~")
        value, _ = self.integral("e+ e- > z b b~ / a e- b", "--energy", "300", "--accuracy", "2e-3")
        continuum, _ = self.integral("e+ e- > z b b~ / a e- h", "--energy", "300", "--accuracy", "0.1")
        self.assertLess(continuum, 0.01 * value)
        self.assertAlmostEqual(value / (production * width / 6.382339e-3), 1, delta=0.01)

    def test_errors_are_honest(self):
        options = ["u u~ > e+ e- g", "--mass", "30", "--pt", "20", "--accuracy", "0.01"]
        runs = [tuple(self.integral(*options, "--seed", str(seed))) for seed in range(12)]
        mean = sum(value for value, _ in runs) / len(runs)
        chi_squared = sum(((value - mean) / error) ** 2 for value, error in runs)
        self.assertTrue(2 < chi_squared < 35, runs)

    def test_what_has_no_integral(self):
        self.fails("not above the threshold, 346 GeV", "xsec", "g g > t t~", "--energy", "300")
        self.fails("one outgoing leg", "xsec", "u u~ > z")

    def test_a_divergent_integral_is_not_printed(self):
        self.write("stable", "decay 25 0\n")
        for cause, *arguments in [
            ("is along a beam", "g g > g g", "--pt", "0"),
            ("is along a beam", "u u~ > z g", "--mass", "100"),
            ("is along a beam", "w+ w- > w+ w-", "--dr", "1"),
            ("leg 5 is soft", "u u~ > t t~ g", "--eta", "2"),
            ("leg 5 is soft", "e+ e- > b b~ g", "--pt", "20", "--legs", "b,b~"),
            ("leg 4 is soft", "t > b w+ g", "--dr", "0.4"),
            ("are collinear", "e+ e- > u u~ g", "--pt", "20"),
            ("an s-channel propagator of h", "e+ e- > z b b~", "--param-card", "stable"),
            ("an s-channel propagator of ta-", "e+ e- > ta+ vt mu- vm~", "--events", "20000"),
            ("a t-channel propagator of ve", "w+ e- > e+ e- ve", "--energy", "200"),
        ]:
            with self.subTest(arguments=arguments):
                self.assertNotIn("+-", self.fails(cause, "xsec", *arguments))
        for process in ["e+ e- > ve ve~ z", "w+ w- > w+ w- h", "e+ e- > z z"]:
            self.assertIn(", no cuts\n", self.succeeds("xsec", process, "--events", "2000"))

    def test_cuts_on_massive_legs(self):
        """The square is (1 + c^2) + (1 - beta^2) (1 - c^2), where c is the cosine of the angle."""
        beta = math.sqrt(1 - (173 / 500) ** 2)
        norm = math.pi * ALPHA**2 / 2e6 * (4 / 3) * beta * PICOBARNS
        for cut, c in [("--eta=1", math.tanh(1)), ("--pt=300", math.sqrt(1 - (300 / 500 / beta) ** 2))]:
            expected = norm * (2 * c * (2 - beta**2) + 2 * beta**2 * c**3 / 3)
            for legs in [[], ["--legs", "t~"], ["--legs", "3, 4"]]:
                self.assert_integral(expected, "e+ e- > t t~ / z", cut, *legs)
        whole = self.succeeds("xsec", "e+ e- > t t~").splitlines()[1]
        self.assertIn(whole, self.succeeds("xsec", "e+ e- > t t~", "--mass", "999"))
        self.fails("'2' is not the number or the name", "xsec", "g g > t t~", "--legs", "3,2", status=2)
        self.fails("unless --legs names them", "xsec", "e+ e- > vm vm~", "--pt", "10", status=2)

    def test_t_channel_widths(self):
        for expected, *options in [(5.3,), (12.6, "--t-channel-widths")]:
            value, _ = self.integral("w+ w- > z z h", "--energy", "3000", "--accuracy", "3e-3", *options)
            self.assertAlmostEqual(value / expected, 1, delta=0.02)

    def test_polarised_beams(self):
        """A photon joins only opposite helicities, and a W only a left-handed electron."""
        point_like = 4 * math.pi * ALPHA**2 / 3 / 1e6 * PICOBARNS
        self.assert_integral(1.24 * point_like, "e+ e- > mu+ mu- / z", "--polbeam1", "-80", "--polbeam2=30")
        self.assertEqual(tuple(self.integral("e- vm > mu- ve", "--polbeam1", "100")), (0, 0))
        self.fails("not between -100 and 100", "xsec", "e+ e- > z h", "--polbeam1", "101", status=2)
        self.fails("beam 2 is polarised, but", "xsec", "t > b w+", "--polbeam2", "50")

    def test_a_coupling_of_zero_or_below(self):
        width, _ = self.integral("h > b b~")
        for yukawa, expected in [(-4.7, width), (0, 0)]:
            self.write("card", f"block yukawa\n 5 {yukawa}\n")
            self.assertEqual(next(self.integral("h > b b~", "--param-card", "card")), expected)
        self.write("card", "block mass\n 5 0\n")  # as in sm-no_b_mass
        self.fails("no tree-level diagrams", "xsec", "h > b b~", "--param-card", "card")

    def test_progress_goes_to_a_terminal_only(self):
        self.assertEqual(self.call(FPE_ME, "xsec", "t > b w+").stderr, "")
        screen, terminal = pty.openpty()
        self.call(FPE_ME, "xsec", "t > b w+", capture_output=False, stdout=subprocess.PIPE, stderr=terminal)
        self.assertIn(b" events)\r", os.read(screen, 4096))
        os.close(screen)
        os.close(terminal)


class Checks(MeTest):
    def test_stress_with_channels(self):
        for process in "g u > e+ e- u g", "g u > e+ ve d g g":
            self.assertIn("\n0 events raise an exception", self.succeeds("stress", process, "--channels", "--events", "200"))

    def test_stress_saves_what_eval_reads(self):
        text = self.succeeds("stress", "g g > t t~ g", "--events", "200", "--digits", "6")
        self.assertRegex(text, r"\ncollinear +(\| +\d+ +\d+ +\d+ +\d+ ?){3}\n")
        self.assertIn("\n0 events raise an exception", text)
        saved = int(re.search(r"(\d+) events have fewer than 6", text)[1])
        self.assertGreater(saved, 10)
        low, high = (
            self.succeeds("eval", "g g > t t~ g", "fpe-me-stress.txt", "--precision", precision).split()
            for precision in ["float", "extended"]
        )
        self.assertEqual(len(low), saved)
        inexact = sum(not math.isclose(float(a), float(b), rel_tol=0.99e-6) for a, b in zip(low, high))
        self.assertGreater(inexact, 0.9 * saved)

    def test_selftest_where_terms_cancel(self):
        zero = "g{+} g{+} > g{+} g{-}"
        text = self.succeeds("selftest", "g{+} g{+} > g{+} g{+}", zero)
        self.assertRegex(text, r" ok\n.* unclear: .*\n1 of 2 processes agree\n")
        self.assertEqual(self.call(FPE_ME, "selftest", zero).returncode, 1)

    def test_selftest(self):
        self.assertRegex(self.succeeds("selftest"), r"\n(\d\d) of \1 processes agree\n")

    def test_bench(self):
        text = self.succeeds("bench", "g g > t t~", "--seconds", "0", "--batch", "33")
        self.assertRegex(text, r"events/s.*\ng g > t t~ +\w+ double +33 +\d\.\d+e\+\d+ +\d+ .*%\n\Z")

    def test_no_finding_under_the_trap(self):
        if not (BUILD / "lib/libfpe_poison.so").exists():
            self.skipTest("this build has no fpe run --poison")
        self.write("events", lines(EVENTS) + "1e999 nan" + " 0" * 18)
        for arguments in [
            ["eval", PROCESS, "events"],
            ["selftest", "g g > t t~ g", "e+ e- > w+ w- z"],
            ["stress", "g g > t t~ g", "--events", "200"],
            ["stress", "e+ e- > w+ w- h", "--events", "200", "--threads", "2"],
            ["xsec", "e+ e- > e+ e- z h", "--events", "5000"],
            ["bench", "g g > t t~", "--seconds", "0"],
        ]:
            with self.subTest(arguments[0]):
                result = self.call(FPE, "run", "--poison", "--", FPE_ME, *arguments)
                self.assertEqual(result.returncode, 0, result.stderr)


if __name__ == "__main__":
    main()
