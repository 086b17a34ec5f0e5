"""libfpeme_bridge.so under a Fortran driver, in place of a stand-in for cudacpp's library."""

import random
import re
import shutil

from events import lines, three_body
from harness import BUILD, ENGINE_FLAGS, FPE, FPE_ME, SOURCE, CommandTest, main

TREE = SOURCE / "matrix_elements/tests/madevent"
BRIDGE = BUILD / "lib/libfpeme_bridge.so"
DIAGRAMS, CONFIGURATIONS = [7, 2, 1, 5, 4], [1, 2, 4, 5, 6]


def rows(batch, count):
    """Batches with channels and without, with MLM graphs and without, in every combination."""
    source = random.Random(batch)
    return [
        [
            source.choice(DIAGRAMS) if i // batch % 4 < 2 else 0,
            source.choice([0, *CONFIGURATIONS]) if i // batch % 2 == 0 else 0,
            1 + source.random(),
            source.random(),
            source.random(),
            *three_body(source, 165),
        ]
        for i in range(batch * count)
    ]


class BridgeTest(CommandTest):
    form = "igraph"

    def setUp(self):
        super().setUp()
        self.tree = shutil.copytree(TREE, self.dir / "a tree", symlinks=True)
        self.process = self.tree / "SubProcesses/P1_uux_ttxg"
        self.stand_in = BUILD / f"tests/libstand_in_{self.form}.so"
        if self.form != "igraph":
            self.edit("fbridge.inc", r".*IGRAPH.*\n", "")
        self.program = self.link(self.stand_in, "madevent")

    def link(self, library, name):
        flags = ["-ffpe-trap=invalid,zero,overflow", "-ffpe-summary=none", "-ffree-line-length-0"]
        flags += [*ENGINE_FLAGS, library, f"-Wl,-rpath,{library.parent}", f"-DHAS_{self.form.upper()}"]
        return self.compile("gfortran", TREE / "driver.F90", *flags, output=self.process / name)

    def edit(self, name, pattern, replacement):
        path = self.process / name
        text, count = re.subn(pattern, replacement, path.read_text())
        self.assertTrue(count)
        path.write_text(text)

    def drive(self, *prefix, events=None, batch=32, engine=True, cwd=None, **env):
        text = f"{batch} 5\n" + lines(events or rows(batch, 4))
        env = {**env, "LD_PRELOAD": str(BRIDGE)} if engine else env
        return self.call(*prefix, self.program, input=text, cwd=cwd or self.process, env=env)

    def assert_same(self, ours, theirs, tolerance=1e-10):
        self.assertEqual((ours.returncode, theirs.returncode), (0, 0), ours.stderr + theirs.stderr)
        self.assertEqual(ours.stdout.split()[:3], ["16", "32", "0"])
        got, expected = ([x.split() for x in r.stdout.splitlines()[1:]] for r in (ours, theirs))
        self.assertTrue(got)
        self.assertEqual([row[1:] for row in got], [row[1:] for row in expected])
        for a, b in zip(got, expected):
            self.assertLess(abs(float(a[0]) / float(b[0]) - 1), tolerance)

    def assert_runs(self, batch=8, **options):
        ours = self.drive(batch=batch, **options)
        self.assertRegex(ours.stderr, r"\Alibfpeme: running u u~ > t t~ g WEIGHTED<=3 .* agree .*\n")
        self.assertEqual(ours.stderr.splitlines()[1:], ["stand-in: 32 events"])
        self.assert_same(ours, self.drive(engine=False, batch=batch))

    def assert_hands_over(self, cause, batch=4, **env):
        ours, theirs = self.drive(batch=batch, **env), self.drive(batch=batch, engine=False, **env)
        said = [line for line in ours.stderr.splitlines() if not line.startswith("stand-in")]
        self.assertEqual(len(said), 1, ours.stderr)
        self.assertRegex(said[0], f"^libfpeme: .*{cause}.*; handing every call to libstand_in_")
        self.assertEqual(ours.stderr.splitlines()[-1], f"stand-in: {4 * batch} events")
        self.assertEqual((ours.returncode, ours.stdout), (0, theirs.stdout))


class Calls(BridgeTest):
    def test_the_engine_gives_the_same_results(self):
        for batch in [1, 7, 32, 45]:
            with self.subTest(batch=batch):
                self.assert_runs(batch=batch)

    def test_any_mismatch_hands_over(self):
        for fault in ["scale", "one-value", "helicity", "flow"]:
            with self.subTest(fault=fault):
                self.assert_hands_over("mismatch", 21, STAND_IN_FAULT=fault)

    def test_with_no_files_the_form_need_not_be_known(self):
        for path in self.process.glob("*.*"):
            path.unlink()
        self.assert_hands_over("no leshouche.inc")

    def test_alone_it_runs_or_stops(self):
        theirs = self.drive(engine=False)
        self.program = self.link(BRIDGE, "alone")
        ours = self.drive(engine=False)
        self.assert_same(ours, theirs)
        self.assertIn("not checked against another library", ours.stderr)
        wrong = self.drive(engine=False, events=[[3, *row[1:]] for row in rows(32, 1)])
        self.assertEqual(wrong.returncode, 1)
        self.assertIn("error: diagram 3 has no configuration", wrong.stderr)
        (self.process / "configs.inc").unlink()
        stopped = self.drive(engine=False)
        self.assertEqual((stopped.returncode, stopped.stdout), (1, ""))
        self.assertRegex(stopped.stderr, r"\Alibfpeme: error: cannot open configs.inc.*\n\Z")

    def test_bench_compares_with_a_peer(self):
        command = [FPE_ME, "bench", "--seconds", "0", "--batch", "32", "--round", "64"]
        command += ["--peer", self.stand_in, self.process]
        result = self.call(*command)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"\nu u~ > t t~ g +\w+ double +32 .* same\n")
        result = self.call(*command, env={"STAND_IN_FAULT": "scale"})
        self.assertEqual(result.returncode, 1)
        self.assertIn("do not agree", result.stderr)


class CallsWithoutGraphs(Calls):
    form = "plain"


class Directory(BridgeTest):
    def test_from_a_job_folder_through_a_link(self):
        folder = self.process / "G1"
        folder.mkdir()
        (self.process / "build.avx2").mkdir()
        self.program.symlink_to(self.program.rename(self.process / "build.avx2/madevent_cpp"))
        self.assert_runs(cwd=folder)
        self.program = self.program.resolve().rename(self.dir / "elsewhere")
        self.assert_runs(cwd=folder)
        self.assert_runs(cwd=self.dir, FPE_ME_SUBPROCESS=str(self.process))

    def test_files_saved_on_windows(self):
        for path in [*self.process.glob("*.*"), *self.tree.glob("Cards/*")]:
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().rstrip().replace(b"\n", b"\r\n"))
        self.assert_runs()

    def test_each_missing_file_is_named(self):
        for path in sorted([*self.process.glob("*.*"), *self.tree.glob("Cards/*")]):
            with self.subTest(file=path.name):
                hidden = path.rename(path.with_name("hidden"))
                self.assert_hands_over(path.name)
                hidden.rename(path)

    def test_what_the_engine_cannot_do_is_handed_over(self):
        commands, card = "../../Cards/proc_card_mg5.dat", "../../Cards/param_card.dat"
        for name, pattern, replacement, cause in [
            (commands, "model sm", "model MSSM_SLHA2", "model MSSM_SLHA2"),
            (commands, "model sm", "model sm-ckm", "model sm-ckm"),
            (commands, "model sm", "model_v4 sm", r"model sm \(v4\)"),
            (commands, "generate", "customize_model\ngenerate", "model customized"),
            (commands, "unitary", "Feynman", "gauge is Feynman"),
            (card, r"2\.0+e\+00", "Auto", "line 3: decay 6 is 'Auto'"),
            (card, r"1\.65", "1.66", "mismatch"),
            ("matrix1.f", "@1\n", "@1\nC       Decay: t > b w+\n", "other legs"),
            ("matrix1.f", "t t~ g\n", "t{L} t~ g\n", "polarised|helicit"),
            ("matrix1.f", "t t~ g\n", "t t~ g g\n", "other legs"),
            ("matrix1.f", "t t~ g\n", "c c~ g\n", "channel|other legs"),
            ("matrix1.f", "IDEN/36", "IDEN/72", "72 states"),
            ("matrix1.f", r".*NHEL\(I,  32.*\n", "", "helicit"),
            ("leshouche.inc", "503,502/", "503/", "ICOLUP data"),
            ("configs.inc", "/-6/", "/5/", "channel|diagram"),
            ("configs.inc", "/5,4/", "/5,9/", "IFOREST data"),
            ("coloramps.inc", r".*ICOLAMP\(I,4.*\n", "", "lacks a part of ICOLAMP"),
            ("config_subproc_map.inc", "I=1,1\\)/7/", "I=1,2)/7,1/", "CONFSUB data"),
            ("fbridge.inc", "HELONLY\\)", "HELONLY, MORE)", "no known FBRIDGESEQUENCE"),
        ]:
            with self.subTest(cause=cause):
                original = (self.process / name).read_text()
                self.edit(name, pattern, replacement)
                try:
                    self.assert_hands_over(f"({cause})")
                finally:
                    (self.process / name).write_text(original)


class Running(BridgeTest):
    def test_options_in_the_environment(self):
        self.assert_runs(FPE_ME_ISA="scalar", FPE_ME_THREADS="2", FPE_ME_DEVICE="cpu")
        theirs = self.drive(engine=False)
        for precision, tolerance in [("mixed", 1e-5), ("float", 1e-2)]:
            ours = self.drive(FPE_ME_PRECISION=precision)
            self.assertRegex(ours.stderr, f"in {precision} precision; 32 events agree")
            self.assert_same(ours, theirs, tolerance)
        self.assertEqual(self.drive(FPE_ME_CHECK="0", FPE_ME_QUIET="1").stderr, "")
        self.assert_hands_over("FPE_ME_PRECISION: 'half' is not one of", FPE_ME_PRECISION="half")

    def test_a_float_library_is_no_mismatch(self):
        self.assertIn("32 events agree", self.drive(STAND_IN_FAULT="float").stderr)

    def test_the_check_does_not_inherit_a_crash(self):
        self.assertEqual(self.drive(engine=False, STAND_IN_FAULT="exception").returncode, -8)
        self.assert_runs(STAND_IN_FAULT="exception")

    def test_a_flagged_event_gets_no_weight_and_is_reported(self):
        events = rows(32, 2)
        clean = self.drive(events=events).stdout.splitlines()
        events[2][5:] = [800, 0, 0, 800, 800, 0, 0, -800, 500, 400, 0, -300, 500, -400, 0, -300]
        events[2] += [600, 0, 0, 600]
        events[40][10] = float("nan")
        result = self.drive(events=events)
        self.assertEqual(result.returncode, 0, result.stderr)
        for number, (got, expected) in enumerate(zip(result.stdout.splitlines(), clean)):
            if number in (3, 41):
                value, helicity, flow = map(float, got.split())
                self.assertTrue(value == 0 and 1 <= helicity <= 32 and 1 <= flow <= 4)
            else:
                self.assertEqual(got, expected)
        self.assertRegex(result.stderr, "that is singular, .* momenta 800 0 0 800 800 0 0 -800 ")
        self.assertRegex(result.stderr, "with bad input.* nan ")
        self.assertIn("2 flagged events got weight 0", result.stderr)

    def test_fpe_run_swaps_it_in(self):
        if not (BUILD / "lib/libfpe_poison.so").exists():
            self.skipTest("this build has no fpe run --poison")
        ours = self.drive(FPE, "run", "--engine", "--poison", "--", "env", "-i", engine=False)
        self.assertNotIn("No process used the engine", ours.stderr)
        self.assertIn("32 events agree", ours.stderr)
        self.assert_same(ours, self.drive(engine=False))


if __name__ == "__main__":
    main()
