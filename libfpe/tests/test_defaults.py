"""The safe defaults: what is passed over, on what evidence, and how it is counted."""

import json
import resource
import sys
from pathlib import Path

from harness import FPE, main
from watched import Run, WatchedTest

COMPARES = "n = float('nan')\nfor _ in range({}): n < 1\n"


class DefaultsTest(WatchedTest):
    def passed(self, run: Run, reason: str) -> dict[str, int]:
        """The counts of a later report, by the module's name."""
        report = json.loads(self.call(FPE, "report", run.out, "--format", "json").stdout)
        counts = (each for each in report["passed_over"] if each["reason"] == reason)
        return {Path(each["module"]).name: each["count"] for each in counts}


class Counts(DefaultsTest):
    def test_are_exact_across_processes_and_survive_sigkill(self):
        script = self.write("job.py", "import os\npid = os.fork()\n" + COMPARES.format(60)
                            + "if pid: os.wait()\nos.kill(os.getpid(), 9)")
        run = self.watch("sh", "-c", f"{sys.executable} {script}; sort </dev/null; sort </dev/null")
        self.assertEqual((run.returncode, run.findings), (0, []))
        self.assertEqual(list(self.passed(run, "interpreter").values()), [120])
        self.assertEqual(self.passed(run, "tool")["sort"], 2)
        self.assertIn("fpe: passed over 120 exceptions in an interpreter", run.stderr)
        self.assertIn("fpe: passed over 3 runs of a shell or tool, unwatched (sort 2, ", run.stderr)

    def test_reports_merge(self):
        run = self.watch(sys.executable, "-c", COMPARES.format(7))
        stored = self.write("stored.json", self.call(FPE, "report", run.out, "--format", "json").stdout)
        merged = self.call(FPE, "report", run.out, stored)
        self.assertEqual(merged.returncode, 0)
        self.assertIn("passed over 14 exceptions", merged.stdout)

    def test_a_count_that_cannot_be_stored_is_named_and_ends_no_program(self):
        run = self.watch("sh", "-c", "echo alive",
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
        self.assertEqual((run.returncode, run.stdout), (0, "alive\n"))
        self.assertIn("a count of what was passed over is missing", run.stderr)

    def test_nothing_is_said_if_nothing_was_passed_over(self):
        self.assertEqual(self.watch(self.build("int main(void) {}")).stderr, "")


if __name__ == "__main__":
    main()
