"""fpe-me attach and detach, on a small directory that is laid out and called as MadGraph's are."""

import itertools
import re
import shutil
import tarfile
from pathlib import Path

from harness import ENGINE_FLAGS, FPE, FPE_ME, CommandTest, main

PARTS = Path(__file__).parent / "attached"
MODEL = Path(__file__).parent / "ufo/toy"
P = "SubProcesses/P1_qq_qq"
SCALAR = {"ARGUMENTS": "ANS", "PLACE": "0", "CHOOSE": "WRITE(TEXT, '(20I5)') NHEL(:,H)"}
RARE_EDIT = ("ANS = ANS/IDEN", "ANS = ANS/IDEN\n      IF (P(0,1).GT.163.5) ANS = 0")
FORMS = {
    "grouped": {**SCALAR, "LISTS": ",2", "DRAW": "CALL RANMAR(T)", "DIAGRAM": "SUBDIAG(@N@)"},
    "single": {**SCALAR, "LISTS": "", "DRAW": "T = XRAN1(SEED)", "DIAGRAM": "MAPCONFIG(ICONFIG)"},
    "vector": {
        "ARGUMENTS": "RHEL, RCOL, CHANNEL, IVEC, ANS, IHEL, ICOL",
        "PLACE": "IVEC",
        "CHOOSE": "IHEL = H\n      CALL SELECT_COLOR(RCOL, JAMP2, ICONFIG, 1, ICOL, IVEC)",
        "LISTS": ",MAXSPROC",
        "DRAW": "T = RHEL",
        "DIAGRAM": "CHANNEL",
    },
}
HELICITIES = "\n".join(
    f"      DATA (NHEL(I,{row}),I=1,4) /{','.join(map(str, signs))}/"
    for row, signs in enumerate(itertools.product((1, -1), repeat=4), 1)
)


def fortran(*statements):
    return "".join(f"      {statement}\n" for statement in statements)


def files_of(form):
    routines = {"grouped": {"1": "u", "2": "d"}, "single": {"": "u"}, "vector": {"1": "u"}}[form]
    count = len(routines)
    files = {
        "Cards/proc_card_mg5.dat": "import model sm\n",
        "Cards/ident_card.dat": "c  names\n\nmass 6 mdl_MT\n\ndecay 6 mdl_WT\n",
        "Source/param_card.inc": fortran("MDL_MT = 1.730000D+02", "MDL_WT = 1.491500D+00"),
        "Source/run_card.inc": fortran("PDLABEL = 'nn23lo1'"),
        "Source/DHELAS/FFV1_0.f": "C     a vertex\n",
        "Source/make_opts": "",
        "lib/Pdfdata": "",
        "SubProcesses/subproc.mg": "P1_qq_qq\n",
        f"{P}/form": f"-DROUTINES={count}" + " -DVECTOR" * (form == "vector"),
        f"{P}/nexternal.inc": fortran("PARAMETER (NEXTERNAL=4)"),
        f"{P}/maxamps.inc": fortran("PARAMETER (MAXAMPS=2, MAXFLOW=2)", "PARAMETER (MAXPROC=1, MAXSPROC=2)"),
        f"{P}/maxconfigs.inc": fortran("PARAMETER(LMAXCONFIGS=2)"),
        f"{P}/leshouche.inc": "",
        f"{P}/config_subproc_map.inc": fortran("DATA (CONFSUB(I,1),I=1,2)/1,1/", "DATA (CONFSUB(I,2),I=1,2)/2,0/"),
        # A group's t-channel particle may be another of the same mass, as this photon is.
        f"{P}/configs.inc": fortran(
            "DATA MAPCONFIG(1)/1/",
            "DATA (IFOREST(I,-1,1),I=1,2)/4,3/",
            f"DATA (SPROP(I,-1,1),I=1,{count})/{','.join(['21'] * count)}/",
            "DATA MAPCONFIG(2)/2/",
            "DATA (IFOREST(I,-1,2),I=1,2)/1,3/",
            "DATA TPRID(-1,2)/22/",
            "DATA MAPCONFIG(0)/2/",
        ),
    }
    for name in ("driver.F90", "support.f90", "makefile"):
        files[f"{P}/{name}"] = (PARTS / name).read_text()
    for index, (number, quark) in enumerate(routines.items(), 1):
        text = (PARTS / "matrix.f.in").read_text()
        for key, value in {**FORMS[form], "N": number, "QUARK": quark, "HELICITIES": HELICITIES}.items():
            text = text.replace(f"@{key}@", value)
        files[f"{P}/matrix{number}.f"] = text
        pdg = 2 if quark == "u" else 1
        files[f"{P}/leshouche.inc"] += fortran(
            f"DATA (IDUP(I,1,{index}),I=1,4)/2,-2,{pdg},-{pdg}/",
            f"DATA (ICOLUP(1,I,1,{index}),I=1,4)/501,0,502,0/",
            f"DATA (ICOLUP(2,I,1,{index}),I=1,4)/0,501,0,502/",
            f"DATA (ICOLUP(1,I,2,{index}),I=1,4)/502,0,502,0/",
            f"DATA (ICOLUP(2,I,2,{index}),I=1,4)/0,501,0,501/",
        )
    return files


def contents_of(tree):
    return {path.relative_to(tree): (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in tree.rglob("*")}


class Attach(CommandTest):
    def lay_out(self, form="grouped", has_archive=True):
        for program in ("gfortran", "make", "cc", "tar"):
            self.need_program(program)
        self.tree = self.dir / form
        for name, text in files_of(form).items():
            self.write(f"{form}/{name}", text)
        if form == "grouped":  # as in MadGraph's, unless a user has made it a file
            (self.tree / P / "makefile").rename(self.tree / "SubProcesses/makefile")
            (self.tree / P / "makefile").symlink_to("../makefile")
        if has_archive:
            with tarfile.open(self.tree / "madevent.tar.gz", "w:gz") as archive:
                for part in ("SubProcesses", "Source"):
                    archive.add(self.tree / part, part)

    def succeed(self, *command, **options):
        result = self.call(*command, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result

    def command(self, name):
        return self.succeed(FPE_ME, name, self.tree).stdout

    def make(self):
        return self.succeed("make", cwd=self.tree / P, env={"LDFLAGS": " ".join(ENGINE_FLAGS)}).stdout

    def edit(self, name, old, new):
        path = self.tree / name
        self.assertIn(old, path.read_text())
        path.write_text(path.read_text().replace(old, new))

    def job(self, settings="1 1 1 F", env=None, before=()):
        """Returns the events' results, how many the Fortran computed, and all that was printed."""
        result = self.succeed(*before, self.tree / P / "madevent", input=f"512 {settings}\n", env=env)
        lines = [line.split() for line in result.stdout.splitlines()]
        events = [[float(word) for word in words[1:]] for words in lines if words[:1] == ["event"]]
        self.assertEqual(len(events), 512)
        return events, int(re.search(r"calls +(\d+)", result.stdout)[1]), result.stdout + result.stderr

    def assert_same(self, ours, theirs):
        for got, expected in zip(itertools.chain(*ours), itertools.chain(*theirs)):
            self.assertAlmostEqual(got, expected, delta=1e-11 * abs(expected))

    def test_each_form_gives_the_results_of_its_fortran(self):
        for form in ("grouped", "vector"):
            with self.subTest(form):
                self.lay_out(form)
                self.make()
                cases = ("1 1 1 F", "2 1 1 F", "1 -1.8 1.3 F")
                expected = [self.job(case)[0] for case in cases]
                self.assertIn("matrix1.f: u u~ > u u~ WEIGHTED<=2\n", self.command("attach"))
                self.make()
                for case, theirs in zip(cases, expected):
                    ours, calls, said = self.job(case)
                    self.assert_same(ours, theirs)
                    self.assertIn(calls, range(4, 12))
                    self.assertIn("running u u~ > u u~ WEIGHTED<=2 in double precision, for matrix1.f; 3 events", said)
                    self.assertNotIn("stays", said)

    def test_subprocesses_that_are_not_grouped(self):
        """Their Fortran draws helicities from another generator, so only the check sees the same ones."""
        self.lay_out("single")
        self.command("attach")
        self.assertIn("-O0 -c matrix.f", self.make())
        theirs, calls, said = self.job(env={"FPE_ME_CHECK": "all"})
        self.assertEqual(calls, 512)
        self.assertRegex(said, r"checked matrix.f on 512 events: values agree to \S+e-1[3-9], and 0 have")
        ours, calls, _ = self.job(env={"FPE_ME_CHECK": "0"})
        self.assertEqual(calls, 1, "only the channel that was guessed")
        self.assert_same([event[:3] for event in ours], [event[:3] for event in theirs])

    def test_helicities_are_recycled_only_for_the_fortran(self):
        self.lay_out()
        self.edit(f"{P}/matrix2.f", "ANS/IDEN", "ANS/IDEN*1D0")
        self.command("attach")
        self.make()
        good = set(re.findall(r"Good Helicity: (\d) +(\d+)", self.job("1 1 1 T")[2]))
        self.assertEqual(sorted(routine for routine, _ in good), ["1", "2", "2", "2", "2"])

    def test_an_edit_stays_with_the_fortran(self):
        for has_archive, is_before in ((True, True), (False, True), (True, False)):
            with self.subTest(has_archive=has_archive, is_before=is_before):
                self.lay_out(has_archive=has_archive)
                if not is_before:
                    self.command("attach")
                    self.make()
                self.edit(f"{P}/matrix2.f", *RARE_EDIT)
                if is_before:
                    self.assertIn("matrix2.f stays with the Fortran: matrix2.f has been", self.command("attach"))
                self.assertRegex(self.make(), r"-O -w +-c matrix2.f")
                events, _, said = self.job()
                self.assertIn("libfpeme: matrix2.f stays with the Fortran: matrix2.f has been edited", said)
                self.assertIn("running u u~ > u u~", said)
                self.assertEqual([event[0] for event in events].count(0), 4)
                shutil.rmtree(self.tree)

    def test_an_edit_of_the_copy_that_is_compiled_stays_with_the_fortran(self):
        self.lay_out(has_archive=False)
        for path in sorted((self.tree / P).glob("matrix?.f")):
            path.rename(path.with_name(f"{path.stem}_orig.f"))
        self.command("attach")
        for path in sorted((self.tree / P).glob("*_orig.f")):
            shutil.copy(path, path.with_name(path.name.replace("_orig", "_optim")))
        self.assertIn("-O0 -c matrix2_optim.f", self.make())
        self.assertNotIn("stays", self.job()[2])
        self.edit(f"{P}/matrix2_optim.f", *RARE_EDIT)
        self.assertNotIn("-O0", self.make())
        events, _, said = self.job()
        self.assertEqual(re.findall("(.*) stays with the Fortran: (.*)", said),
                         [("libfpeme: matrix2_orig.f", "matrix2_optim.f has been edited")])
        self.assertEqual([event[0] for event in events].count(0), 4)

    def test_a_finished_gridpack_keeps_the_program_that_made_its_grids(self):
        self.lay_out()
        for name, other in ("attach", "detach"), ("detach", "attach"):
            for value in ".true.", "True":
                self.write("grouped/Cards/grid_card.dat", f"#  true = GridRun\n  {value}\t=  GridRun !True = grid mode\n")
                before = contents_of(self.tree)
                result = self.call(FPE_ME, name, self.tree)
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, f"is a finished gridpack .*: {name} the directory that it came from")
                self.command(other)
                self.assertEqual(contents_of(self.tree), before)
            self.edit("Cards/grid_card.dat", "  True\t", "  .false. ")
            self.command(name)

    def test_an_edited_vertex_and_a_failed_check_stay_with_the_fortran(self):
        self.lay_out(has_archive=False)
        self.edit(f"{P}/matrix1.f", "AT - AS/3", "AT - AS/4")
        self.edit(f"{P}/matrix2.f", "ANS/IDEN", "ANS/IDEN*1.001D0")
        self.command("attach")
        self.make()
        _, calls, said = self.job()
        self.assertGreaterEqual(calls, 512)
        self.assertRegex(said, "matrix1.f stays with the Fortran: .* 1 have another helicity or colour")
        self.assertRegex(said, "matrix2.f stays with the Fortran: .* differ by up to 1.0e-03")
        self.edit("Source/DHELAS/FFV1_0.f", "vertex", "form factor")
        self.make()
        self.assertIn("matrix1.f stays with the Fortran: Source/DHELAS/FFV1_0.f has been edited", self.job()[2])

    def test_a_gridpack_runs_elsewhere_without_sources_and_even_without_the_engine(self):
        self.lay_out()
        self.command("attach")
        self.make()
        self.tree = self.tree.rename(self.dir / "an other's place")
        (self.tree / P / "fpe_hook.o").unlink()
        self.make()
        for source in (self.tree / P).glob("*.f"):
            source.unlink()
        traps = (FPE, "run", "--engine", "--") if FPE.exists() else ()
        ours, calls, said = self.job(before=traps)
        self.assertLess(calls, 12)
        self.assertNotIn("fpe-me attach", said)
        (self.tree / "lib/fpe-engine/libfpeme.so.0").write_text("for another machine")
        theirs, calls, said = self.job(env={"LD_LIBRARY_PATH": ""})
        self.assertEqual(calls, 512)
        self.assertNotIn("filtered", said, "its channels' weights must be those of the other jobs")
        self.assertRegex(said, "every subprocess stays with the Fortran: .*libfpeme.so.0")
        self.assert_same(ours, theirs)

    def test_detach_restores_every_byte(self):
        self.lay_out()
        self.make()
        before = contents_of(self.tree)
        self.assertIn("is not attached", self.command("detach"))
        self.command("attach")
        self.assertFalse(list((self.tree / P).glob("G*")), "MadGraph takes these for channels")
        self.command("detach")
        self.assertEqual(contents_of(self.tree), before)

        self.command("attach")
        self.make()
        self.command("attach")
        self.assertIn("up to date", self.make())
        self.command("detach")
        self.assertNotIn("-O0", self.make())
        self.assertEqual(contents_of(self.tree), before)
        if FPE.exists():
            self.assertIn("fpe-me attach", self.job(before=(FPE, "run", "--engine", "--"))[2])

    def test_an_interrupted_attach_loses_nothing(self):
        """A library that is preloaded kills it at each of its renames in turn."""
        self.lay_out("vector")
        (self.tree / P / "makefile").chmod(0o640)
        before = contents_of(self.tree)
        self.command("attach")
        whole = contents_of(self.tree)
        source = self.write(
            "stop.c",
            "#include <fcntl.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
            "int rename(const char *from, const char *to) {\n  static int count;\n"
            '  if (count++ == atoi(getenv("STOP"))) _exit(9);\n  return renameat(AT_FDCWD, from, AT_FDCWD, to);\n}\n',
        )
        stopper = self.compile("cc", source, "-shared", "-fPIC")
        for stop in itertools.count():
            for name, expected in (("attach", whole), ("detach", before)):
                self.command("detach")
                env = {"LD_PRELOAD": str(stopper), "STOP": str(stop), "ASAN_OPTIONS": "verify_asan_link_order=0"}
                status = self.call(FPE_ME, "attach", self.tree, env=env).returncode
                self.command(name)
                self.assertTrue(contents_of(self.tree) == expected, f"{name} after stop {stop}")
            if status != 9:
                break
        self.assertGreater(stop, 8)

    def test_a_ufo_model_needs_no_python_in_a_job(self):
        self.lay_out("vector")
        shutil.copytree(MODEL, self.tree / "bin/internal/ufomodel")
        self.write("vector/Cards/proc_card_mg5.dat", "import model mine\n")
        self.assertIn("takes 1 of 1", self.command("attach"))
        self.make()
        self.assertIn("running u u~ > u u~", self.job(env={"FPE_ME_PYTHON": "false"})[2])

    def test_a_veto_is_a_cut_of_madevent_unless_the_propagators_have_it(self):
        self.lay_out(has_archive=False)
        self.edit(f"{P}/matrix1.f", "<=2 @1", "<=2 $ z h / a @1")
        self.edit(f"{P}/matrix2.f", "      END\n", "      CALL FFV2_3(A,B,BWCUTOFF,C)\n      END\n")
        said = self.command("attach")
        self.assertIn("matrix1.f: u u~ > u u~ WEIGHTED<=2 $ z h / a\n", said)
        self.assertIn("matrix2.f stays with the Fortran: it vetoes a resonance", said)

    def test_what_cannot_be_attached_is_named(self):
        self.lay_out()
        for path, cause in ((self.dir, "not a directory from MadGraph's"), (self.dir / "none", "cannot enter")):
            result = self.call(FPE_ME, "attach", path)
            self.assertEqual(result.returncode, 1)
            self.assertIn(cause, result.stderr)
        self.edit(f"{P}/matrix2.f", "(P, ANS)", "(P, ANS, I)")
        self.assertIn("P1_qq_qq stays with the Fortran: its matrix files are of an unknown", self.command("attach"))
        self.edit(f"{P}/matrix2.f", "(P, ANS, I)", "(P, ANS)")
        self.write("grouped/Cards/proc_card_mg5.dat", "set gauge axial\n")
        self.assertIn("stays with the Fortran: the gauge is axial", self.command("attach"))
        self.assertNotIn("-O0", self.make())
        said = self.job()[2]
        self.assertIn("stays with the Fortran: the gauge is axial", said)
        self.assertIn("filtered", said)


if __name__ == "__main__":
    main()
