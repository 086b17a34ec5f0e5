"""The bridge gives what the directory's Fortran gives, or stops the job and says why."""

import math

from events import lines
from harness import ENGINE_FLAGS, FPE_ME, main
from test_bridge import BRIDGE, BridgeTest, rows

RUN_CARD, PARAM_CARD = "../../Source/run_card.inc", "../../Source/param_card.inc"
COMMANDS = "../../Cards/proc_card_mg5.dat"
BOTH_BEAMS = "      DO JJ=1,NINCOMING\n        T=T*ABS(POL(JJ))\n      ENDDO\n"
DROPPED_WIDTH = "      CALL FFV1_1(W(1,3),W(1,1),GC_11(IVEC),MDL_MT,\n     $  ZERO,W(1,5))\n"
KEPT_WIDTHS = (
    "      CALL FFV1_1(W(1,3),W(1,1),GC_11(IVEC),MDL_MT, FK_MDL_WT,W(1,5))\n"
    "      CALL FFV1_1(W(1,3),W(1,1),GC_11(IVEC),MDL_MB, FK_ZERO,W(1,5))\n"
    "      CALL VVV1P0_1(W(1,1),W(1,2),GC_10(IVEC),ZERO, ZERO,W(1,5))\n"
)


class PhysicsTest(BridgeTest):
    def setUp(self):
        super().setUp()
        (self.tree / "Source").mkdir()
        self.add(RUN_CARD, "      PB1 = 0.000000000000000D+00\n      PDLABEL = 'none'\n")
        self.add(PARAM_CARD, "      MDL_MT = 1.650000D+02\n      MDL_WT = 2.000000D+00\n")
        self.add("props.inc", "      PRMASS(-1,5)  = ABS(MDL_MT)\n      PRWIDTH(-1,5) = ABS(MDL_WT)\n")

    def add(self, name, text):
        with open(self.process / name, "a") as file:
            file.write(text)

    def polarise(self, code=BOTH_BEAMS):
        self.add("matrix1.f", code)
        self.add(RUN_CARD, "      PB1 = -8.000000000000000D+01\n      PB2 = 3.0D+01\n")

    def assert_gives(self, said, **truth):
        """`truth` makes the stand-in compute as the Fortran would."""
        ours = self.drive()
        self.assertRegex(ours.stderr, f"running .*, with {said}; 32 events agree .* without that")
        self.assert_same(ours, self.drive(engine=False, **truth))

    def assert_stops(self, cause, **env):
        ours = self.drive(**env)
        self.assertEqual(ours.returncode, 1, ours.stderr)
        self.assertRegex(ours.stderr, f"libfpeme: error: .*{cause}.*FBRIDGEMODE=0")
        self.assertLessEqual(len(ours.stdout.splitlines()), 1)  # no event has a value


class Applied(PhysicsTest):
    def test_polarised_beams(self):
        self.polarise()
        self.assert_gives(r"beam polarisation \(-80%, 30%\)", STAND_IN_BEAM1="-0.8", STAND_IN_BEAM2="0.3")

    def test_only_the_beams_that_the_fortran_polarises(self):
        self.polarise("")
        self.assert_runs()
        self.add("matrix1.f", "      T=T*ABS(POL(2))\n")
        self.assert_gives(r"beam polarisation \(0%, 30%\)", STAND_IN_BEAM2="0.3")
        self.add(RUN_CARD, "      PDSUBLABEL(2) = 'eva'\n")
        self.assert_gives(r"beam polarisation \(0%, -65%\)", STAND_IN_BEAM2="-0.65")

    def test_a_small_width(self):
        self.add(RUN_CARD, "      SMALL_WIDTH_TREATMENT = 1.000000000000000D-01\n")
        self.assert_gives("small_width_treatment", STAND_IN_WIDTH="16.5")

    def test_files_saved_on_windows(self):
        self.polarise()
        for path in [*self.process.glob("*.*"), *self.tree.glob("Source/*")]:
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().rstrip().replace(b"\n", b"\r\n"))
        self.assert_gives(".*", STAND_IN_BEAM1="-0.8", STAND_IN_BEAM2="0.3")

    def test_cudacpps_values_on_request(self):
        self.polarise()
        self.assert_runs(FPE_ME_AS_CUDACPP="1")
        self.assert_hands_over("mismatch", FPE_ME_AS_CUDACPP="1", STAND_IN_FAULT="scale")

    def test_both_settings_of_zerowidth_tchannel(self):
        """In a directory for g g > t t~, with no other library."""
        helicities = [",".join(str((row >> leg & 1) * 2 - 1) for leg in range(4)) for row in range(16)]
        data = {
            "matrix1.f": [f"(NHEL(I,{n + 1}),I=1,4)/{row}/" for n, row in enumerate(helicities)]
            + ["IDEN/256/"],
            "leshouche.inc": ["(IDUP(I,1,1),I=1,4)/21,21,6,-6/"]
            + ["(ICOLUP(1,I,1,1),I=1,4)/1,2,1,0/", "(ICOLUP(2,I,1,1),I=1,4)/2,3,0,3/"]
            + ["(ICOLUP(1,I,2,1),I=1,4)/3,1,1,0/", "(ICOLUP(2,I,2,1),I=1,4)/2,3,0,2/"],
            "config_subproc_map.inc": [f"(CONFSUB(I,{n}),I=1,1)/{n}/" for n in (1, 2, 3)],
            "configs.inc": ["(IFOREST(I,-1,1),I=1,2)/4,3/", "(SPROP(I,-1,1),I=1,1)/21/"]
            + [x for n in (2, 3) for x in (f"(IFOREST(I,-1,{n}),I=1,2)/1,{n + 1}/", f"TPRID(-1,{n})/6/")],
            "coloramps.inc": [f"(ICOLAMP(I,{n},1),I=1,2)/.TRUE.,.TRUE./" for n in (1, 2, 3)],
        }
        for name, statements in data.items():
            text = "".join(f"      DATA {statement}\n" for statement in statements)
            (self.process / name).write_text("C     Process: g g > t t~\nC\n" + text)
        program = self.link(BRIDGE, "alone")
        p = math.sqrt(300**2 - 165**2)
        event = [300, 0, 0, 300, 300, 0, 0, -300, 300, 0.6 * p, 0, 0.8 * p, 300, -0.6 * p, 0, -0.8 * p]
        evaluate = [FPE_ME, "eval", "g g > t t~", "--gs", "1", "--param-card", self.tree / "Cards/param_card.dat"]
        values = []
        for code, options in [(KEPT_WIDTHS, ["--t-channel-widths"]), (DROPPED_WIDTH, [])]:
            self.add("matrix1.f", code)
            ours = self.call(program, input="1 4\n" + lines([[0, 0, 1, 0.5, 0.5, *event]]), cwd=self.process)
            self.assertEqual(ours.returncode, 0, ours.stderr)
            values.append(float(ours.stdout.split()[3]))
            expected = float(self.call(*evaluate, *options, input=lines([event])).stdout)
            self.assertAlmostEqual(values[-1] / expected, 1, 12)
        self.assertGreater(abs(values[0] / values[1] - 1), 1e-5)


class Stopped(PhysicsTest):
    def test_a_mismatch_does_not_bring_cudacpps_values_back(self):
        self.polarise()
        self.assert_stops("mismatch.*ignores beam polarisation", STAND_IN_FAULT="scale")

    def test_another_model_is_handed_over_only_if_that_is_right(self):
        self.edit(COMMANDS, "model sm", "model MSSM_SLHA2")
        self.add("matrix1.f", KEPT_WIDTHS + BOTH_BEAMS)
        self.assert_hands_over("MSSM_SLHA2")
        for name, text, cause in [
            (RUN_CARD, "      PB2 = 1D2\n", "ignores beam polarisation"),
            (PARAM_CARD, "      MDL_WT = 1D-9\n", "ignores small_width_treatment"),
            ("matrix1.f", DROPPED_WIDTH, "ignores zerowidth_tchannel"),
            ("matrix1.f", "      CALL FFV1P1D_3(W(1,1),MDL_MZ, FK_MDL_WZ, BWCUTOFF, W(1,5))\n", "vetoes"),
            ("matrix1.f", "      DATA CHOSEN_SO_CONFIGS/.FALSE.,.TRUE./\n", "squared coupling orders"),
        ]:
            with self.subTest(cause=cause):
                original = (self.process / name).read_text()
                self.add(name, text)
                self.assert_stops(cause)
                (self.process / name).write_text(original)

    def test_a_gridpack_has_no_matrix1_f(self):
        (self.process / "matrix1.f").unlink()
        self.assert_hands_over("matrix1.f")
        self.add("configs.inc", "      DATA TPRID(-1,5)/6/\n")
        self.assert_stops("ignores zerowidth_tchannel")
        self.add(COMMANDS, "set zerowidth_tchannel F\n")
        self.assert_hands_over("matrix1.f")
        self.add(RUN_CARD, "      PB1 = 5D1\n")
        self.assert_stops("ignores beam polarisation")

    def test_a_card_that_changed_after_the_build(self):
        self.add(PARAM_CARD, "      MDL_YMT = 1.730001D+02\n")
        self.assert_runs()
        self.add(PARAM_CARD, "      MDL_MT = 1.730000D+02\n")
        self.assert_stops("has mass 6 = 165, but madevent was built with 173")

    def test_tmin_for_channel_where_it_has_an_effect(self):
        self.add(RUN_CARD, "      TMIN_FOR_CHANNEL = -5D-2\n")
        self.assert_runs()
        self.add("configs.inc", "".join(f"      DATA TPRID(-{n},3)/21/\n" for n in (1, 2, 3)))
        self.assert_stops("tmin_for_channel")

    def test_polarisation_that_cannot_be_known(self):
        self.add("matrix1.f", BOTH_BEAMS)
        self.add(RUN_CARD, "      PB1 = LEFT\n")
        self.assert_stops("PB1 .* cannot be read")
        (self.process / RUN_CARD).unlink()
        self.assert_stops("not known without Source/run_card.inc")

    def test_a_job_that_uses_only_the_fortran_goes_on(self):
        self.polarise()
        self.edit(COMMANDS, "model sm", "model MSSM_SLHA2")
        ours = self.call(self.program, input="32 5\n", cwd=self.process, env={"LD_PRELOAD": str(BRIDGE)})
        self.assertEqual((ours.returncode, ours.stderr), (0, ""))


OTHER_FORM = """#include <stdio.h>
#define TWELVE int **handle, int *a, int *b, int *c, int *d, int *e, int *f, int *g, int *h, int *i, int *j
void fbridgecreate_(int **handle, int *a, int *b, int *c, int *d);
void fbridgesequence_(TWELVE, int *k), fbridgesequence_nomultichannel_(TWELVE);
void fbridgeflavours_(int **handle), fbridgedelete_(int **handle);
#ifdef LIBRARY
void fbridgecreate_(int **handle, int *a, int *b, int *c, int *d) { *handle = d; }
void fbridgesequence_(TWELVE, int *k) {
  printf("%d %d %d %d %d %d %d %d %d %d %d %d\\n", **handle, *a, *b, *c, *d, *e, f ? *f : -1, *g, *h, *i, *j, *k);
}
void fbridgesequence_nomultichannel_(TWELVE) { fbridgesequence_(handle, a, b, c, d, e, 0, f, g, h, i, j); }
void fbridgeflavours_(int **handle) { printf("flavours %d\\n", **handle); }
void fbridgedelete_(int **handle) { printf("deleted %d\\n", **handle); }
#else
int main(void) {
  int *handle, n[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  fbridgecreate_(&handle, n + 8, n + 5, n + 4, n + 12);
  fbridgesequence_nomultichannel_(&handle, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9, n + 10);
  fbridgesequence_(&handle, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9, n + 10, n + 11);
  fbridgeflavours_(&handle);
  fbridgedelete_(&handle);
}
#endif
"""


class Check(BridgeTest):
    def test_a_value_that_only_the_engine_lacks_is_a_mismatch(self):
        events = rows(32, 1)
        events[2][5] = -events[2][5]
        for fault in ["finite", "finite-float"]:
            with self.subTest(fault=fault):
                ours = self.drive(events=events, STAND_IN_FAULT=fault)
                self.assertRegex(ours.stderr, "the engine has no value for some; handing every call")
                self.assertEqual(ours.stdout, self.drive(events=events, engine=False, STAND_IN_FAULT=fault).stdout)

    def test_a_gpu_library_gets_no_graphs_in_host_memory(self):
        theirs = self.drive(engine=False)
        library = self.dir / "libmg5amc_uux_ttxg_cuda.so"
        library.write_bytes(self.stand_in.read_bytes())
        self.program = self.link(library, "madevent_cuda")
        self.assertEqual(self.drive(engine=False, STAND_IN_FAULT="gpu").returncode, -6)
        ours = self.drive(STAND_IN_FAULT="gpu", FPE_ME_DEVICE="cpu")
        self.assertIn("32 events agree", ours.stderr)
        self.assert_same(ours, theirs)

    def test_an_unknown_form_gets_every_call_untouched(self):
        self.edit("fbridge.inc", "GS, RHEL", "GS, FLAVOURS, RHEL")
        source = self.write("other.c", OTHER_FORM)
        library = self.compile("gcc", source, "-DLIBRARY", "-shared", "-fPIC", output=self.dir / "libother.so")
        program = self.compile("gcc", source, *ENGINE_FLAGS, library, output=self.process / "other")
        ours = self.call(program, env={"LD_PRELOAD": str(BRIDGE)})
        self.assertIn("no known FBRIDGESEQUENCE; handing every call to libother.so", ours.stderr)
        expected = "12 1 2 3 4 5 -1 6 7 8 9 10\n12 1 2 3 4 5 6 7 8 9 10 11\nflavours 12\ndeleted 12\n"
        self.assertEqual((ours.returncode, ours.stdout), (0, expected))


if __name__ == "__main__":
    main()
