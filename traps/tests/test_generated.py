"""Verdicts on generated programs, against an oracle that changes the faulting value in the source.

FPE_GENERATED_COUNT and FPE_GENERATED_SEED ask for more programs, or for others.
"""

import itertools
import os
from collections import Counter
from pathlib import Path

import harness
from generate import BATCH_SIZE, SUBSTITUTES, generate
from judging import JudgingTest

COUNT = int(os.environ.get("FPE_GENERATED_COUNT", 400))
FIRST_SEED = int(os.environ.get("FPE_GENERATED_SEED", 0))
GRAVITY = ["discarded", "unknown", "used"]


class Generated(JudgingTest):
    def ask_oracle(self, batch):
        """Gives the truth for each program."""
        source = self.write("oracle" + batch.suffix, batch.oracle)
        is_fortran = batch.compiler == "gfortran"
        flags = ["-ffree-line-length-none"] if is_fortran else ["-w", "-lm"]
        oracle = self.compile("gfortran" if is_fortran else "gcc", source, *flags)
        truths = []
        for number in range(BATCH_SIZE):
            outputs = self.call(oracle, str(number), *SUBSTITUTES, check=True).stdout.splitlines()
            self.assertEqual(len(outputs), len(SUBSTITUTES))
            truths.append("used" if len(set(outputs)) > 1 else "discarded")
        return truths

    def judge(self, batch):
        """Gives the findings of each program's operation, and not those that follow from it."""
        source = self.write("generated" + batch.suffix, batch.source)
        built = self.compile(batch.compiler, source, *batch.flags, "-lm")
        script = "; ".join(f"{built} {number}" for number in range(BATCH_SIZE))
        _, findings = self.watch("sh", "-c", script, options=("--keep-going",))
        by_program = [[] for _ in batch.programs]
        for found in findings:
            number = int(found["process"]["command"].split()[-1])
            operation = batch.programs[number].operation
            name = found["instruction"].removeprefix("v")
            if found["kind"] == operation.kind and name.startswith(operation.mnemonics):
                by_program[number].append(found)
        return by_program

    def each_trapping_program(self):
        features = set(Path("/proc/cpuinfo").read_text().split())
        for seed in itertools.count(FIRST_SEED):
            batch = generate(seed, features)
            results = zip(batch.programs, self.ask_oracle(batch), self.judge(batch))
            for number, (program, truth, findings) in enumerate(results):
                title = f"seed {seed}, program {number}, {program.shape}, {batch.compiler} "
                title += " ".join(batch.flags)
                if findings:
                    gravest = max(findings, key=lambda found: GRAVITY.index(found["verdict"]))
                    yield title, batch, truth, gravest
                else:
                    self.assertEqual(truth, "discarded", title)

    def test_no_real_bug_is_discarded_and_nine_in_ten_verdicts_are_right(self):
        tally, builds = Counter(), set()
        for title, batch, truth, found in itertools.islice(self.each_trapping_program(), COUNT):
            tally[truth, found["verdict"]] += 1
            builds.add((batch.compiler, batch.flags[0]))
            if found["verdict"] != truth:
                print(f"{truth}: {title}\n  {found['instruction']}: {found['verdict_reason']}")
        for (truth, verdict), count in sorted(tally.items()):
            print(f"{truth} by the oracle, judged {verdict}: {count}")
        self.assertEqual(tally["used", "discarded"], 0)
        self.assertGreaterEqual(
            tally["used", "used"] + tally["discarded", "discarded"], 0.9 * COUNT
        )
        self.assertGreater(min(tally["used", "used"], tally["discarded", "discarded"]), COUNT / 5)
        self.assertGreaterEqual(len(builds), 12)


if __name__ == "__main__":
    harness.main()
