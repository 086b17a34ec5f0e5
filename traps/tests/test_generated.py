"""Verdicts on generated programs whose answer is known by construction.

FPE_GENERATED_COUNT and FPE_GENERATED_SEED ask for more programs, or for others.
"""

import itertools
import os
from collections import Counter
from pathlib import Path

import harness
from generate import generate
from judging import JudgingTest

COUNT = int(os.environ.get("FPE_GENERATED_COUNT", 210))
FIRST_SEED = int(os.environ.get("FPE_GENERATED_SEED", 0))


class Generated(JudgingTest):
    def judge(self, program):
        """Gives the finding, or None if the compiler left no fault in the program."""
        source = self.write("generated" + program.suffix, program.source)
        run, findings = self.watch(self.compile(program.compiler, source, *program.flags, "-lm"))
        if not findings:
            self.assertEqual((run.returncode, program.verdict), (0, "discarded"), program)
        return findings[0] if findings else None

    def test_no_real_bug_is_discarded_and_nine_in_ten_verdicts_are_right(self):
        has_avx2 = {"avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().split())
        tally, builds = Counter(), set()
        for seed in itertools.count(FIRST_SEED):
            program = generate(seed, has_avx2)
            found = self.judge(program)
            if found is None:
                continue
            tally[program.verdict, found["verdict"]] += 1
            builds.add((program.compiler, program.flags[0]))
            if found["verdict"] != program.verdict:
                print(f"seed {seed}, {program.shape}, {program.compiler}", *program.flags)
                print(f"  {found['instruction']}: {found['verdict_reason']}")
            if sum(tally.values()) == COUNT:
                break
        for (truth, verdict), count in sorted(tally.items()):
            print(f"{truth} by construction, judged {verdict}: {count}")
        self.assertEqual(tally["used", "discarded"], 0)
        self.assertGreaterEqual(
            tally["used", "used"] + tally["discarded", "discarded"], 0.9 * COUNT
        )
        self.assertGreater(min(tally["used", "used"], tally["discarded", "discarded"]), COUNT / 4)
        self.assertEqual(len(builds), 3 * 5)


if __name__ == "__main__":
    harness.main()
