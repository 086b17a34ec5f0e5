"""The Fortran module, against fpe-me and the C header."""

import sys

from harness import BUILD, ENGINE_FLAGS, FPE_ME, SOURCE, CommandTest, main

LINK = [*ENGINE_FLAGS, "-L", BUILD / "lib", "-lfpeme", f"-Wl,-rpath,{BUILD / 'lib'}"]
SIZES = """#include <fpe/me.h>
#include <stdio.h>
int main(void) { printf("%zu %zu", sizeof(fpe_me_info), sizeof(fpe_me_options)); }
"""


class Module(CommandTest):
    def test_every_procedure(self):
        flags = ["-std=f2008", "-Wall", "-Wextra", "-Werror", "-ffpe-trap=invalid,zero,overflow"]
        user = SOURCE / "matrix_elements/tests/module_user.f90"
        program = self.compile("gfortran", BUILD / "include/fpe/me.f90", user, *flags, *LINK)
        self.write("card.dat", "block mass\n 6 150\n")
        (self.dir / "toy").symlink_to(SOURCE / "matrix_elements/tests/ufo/toy")
        result = self.call(program, env={"FPE_ME_CACHE": str(self.dir / "cache"), "FPE_ME_PYTHON": sys.executable})
        rows = [line.split() for line in result.stdout.splitlines()]
        said = {row[0]: row[1:] for row in rows}
        self.assertEqual([float(x) for x in said["info"][:-1]], [150, 150, -6, 3, 900, 1, 1])
        self.assertEqual(said["info"][-1], "T")
        sizes = self.call(self.compile("gcc", self.write("sizes.c", SIZES))).stdout
        self.assertEqual(said["sizes"], sizes.split())

        events = [row[1:] for row in rows if row[0] == "event"]
        self.assertEqual([event[0] for event in events], ["0", "0", "0", "0", "3"])
        self.write("card.dat", "block mass\n 6 150\ndecay 6 2\n")
        text = "".join(" ".join(event[5:]) + "\n" for event in events[:4])
        options = ["--param-card", "card.dat", "--nc", "4", "--t-channel-widths"]
        options += ["--polbeam1", "25", "--polbeam2", "-50"]
        expected = self.call(FPE_ME, "eval", "g g > t t~", *options, input=text).stdout.split()
        self.assertEqual(len(expected), 4)
        for event, value in zip(events, expected):
            self.assertAlmostEqual(float(event[3]) / float(value), 1, 12)
            self.assertAlmostEqual(float(event[4]) / float(value), 16, 11)
            self.assertEqual(event[1:3], ["1", events[0][2]])  # channel 2 allows one flow

        self.assertEqual(said["short"][:2], ["1", "momenta"])
        self.assertIn("top", " ".join(said["unknown"]))
        self.assertEqual(said["restricted"], ["1"])
        self.assertEqual(" ".join(said["matched"]), "13 2 2 1 5 4 3 0 0")
        self.assertEqual(" ".join(said["subprocess"]), "1 7 5 2 2 T g u > t t~ u WEIGHTED<=3 @7")
        self.assertEqual(said["settings"], ["1", "1", "1"])
        self.assertEqual([float(*said["loaded"]), float(*said["complex"])], [60, 80])
        self.assertIn("1 there is no model none", " ".join(said["absent"]))
        self.assertNotIn("unreached", said)
        self.assertEqual(result.returncode, 1)
        self.assertIn("fpe_me: cannot open missing.dat", result.stderr)


if __name__ == "__main__":
    main()
