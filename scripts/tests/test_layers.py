"""Includes go down the table in scripts/layers.py, and the script sees one that does not."""

import runpy
import sys
from itertools import combinations

from harness import SOURCE, CommandTest, main

SCRIPT = SOURCE / "scripts/layers.py"
LAYERS = runpy.run_path(str(SCRIPT))["LAYERS"]


class Layers(CommandTest):
    def test_no_include_of_the_project_goes_up(self):
        result = self.call(sys.executable, SCRIPT)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def plant(self):
        """Returns the faults of the scratch folder, given a header in each layer."""
        for layer in LAYERS:
            self.write(f"{layer}/own.h", "")
        result = self.call(sys.executable, SCRIPT, self.dir)
        self.assertEqual(result.returncode, bool(result.stderr))
        return result.stderr.splitlines()

    def test_an_include_between_any_two_layers_may_only_go_down(self):
        pairs = list(enumerate(combinations(LAYERS, 2)))
        for number, (upper, lower) in pairs:
            self.write(f"{upper}/down{number}.c", f'#include "{lower}/own.h"\n')
        self.assertEqual(self.plant(), [])
        for number, (upper, lower) in pairs:
            self.write(f"{lower}/up{number}.c", f'\n#include "{upper}/own.h"\n')
        expected = [f"{lower}/up{n}.c:2: {upper}/own.h is above the layer {lower}" for n, (upper, lower) in pairs]
        self.assertCountEqual(self.plant(), expected)

    def test_other_ways_up(self):
        self.write("matrix_elements/include/fpe/me.h", "")
        self.write("matrix_elements/base/tests/helper.h", '#include "matrix_elements/plan/own.h"\n')
        self.write("unlisted/own.h", "")
        self.write("libfpe/include/fpe/public.h", "#include <fpe/me.h>\n#include <stdio.h>\n")
        ways = ["../plan/own.h", "tests/helper.h", "unlisted/own.h"]
        self.write("matrix_elements/base/up.h", "".join(f' #  include "{way}"\n' for way in ways))
        places = ["libfpe/include/fpe/public.h:1", *(f"matrix_elements/base/up.h:{n}" for n in (1, 2, 3))]
        self.assertEqual([fault.split(": ")[0] for fault in self.plant()], places)


if __name__ == "__main__":
    main()
