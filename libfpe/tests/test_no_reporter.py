"""The fpe command is absent or broken when a fault needs it."""

import shutil
import signal

from harness import FPE, LIBFPE, main
from watched import WatchedTest

PRINTS = """
    int main(void) {
      printf("%g\\n", one / zero); // FAULT
    }"""


class NoReporter(WatchedTest):
    def setUp(self):
        super().setUp()
        for folder in "bin", "lib":
            (self.dir / folder).mkdir()
        self.preload = shutil.copy(LIBFPE, self.dir / "lib")
        self.program = self.build(PRINTS)

    def run_with(self, options):
        return self.call(self.program, env={"LD_PRELOAD": self.preload, "FPE_OPTIONS": options})

    def lose_a_library(self):
        library = self.library("int needed;", name="lost")
        self.build("extern int needed; int main(void) { return needed; }", library, name="bin/fpe.c"
                   ).rename(self.dir / "bin/fpe")
        library.unlink()

    def test_a_later_rule_excuses_no_caller_that_was_merged(self):
        """With no reporter, thousands of stacks take little time."""
        levels = "".join(
            f"void level{n + 1}(int path) {{ if (path >> {n} & 1) level{n}(path); else level{n}(path), sink = 0; }}\n"
            for n in range(13))
        self.program = self.build(f"""
            void level0(int path) {{ sink = one / zero; }}
            {levels}
            void known(void) {{ for (int path = 0; path < 4100; path++) level13(path); }}
            int main(void) {{ known(); level13(0); }}""", "-O0")
        self.assertEqual(self.run_with("keep_going=1:quiet=1:out=records").returncode, 0)
        for rule, status in ("*:under:known", 1), ("*:level0", 0):
            report = self.call(FPE, "report", "records", "--suppressions", self.write("rules", rule))
            self.assertEqual(report.returncode, status, report.stdout[-2000:])
            self.assertEqual("includes other callers" in report.stdout, bool(status))

    def test_the_cause_is_named(self):
        def script(text):
            return lambda: self.write("bin/fpe", text).chmod(0o755)

        for damage, cause in ((lambda: None, "is not in the bin folder"),
                              (script("not a program"), "could not be executed"),
                              (script("#!/bin/sh\nexit 3"), "failed"),
                              (self.lose_a_library, "lacks a library")):
            with self.subTest(cause):
                damage()
                result = self.run_with("")
                self.assertEqual(result.returncode, -signal.SIGFPE)
                self.assertIn(f"because the fpe command {cause}", result.stderr)

    def test_a_suppressed_site_runs_on_and_no_finding_is_lost(self):
        self.lose_a_library()
        self.write("rules", "divide-by-zero:main\n")
        result = self.run_with("suppressions=rules:out=records")
        self.assertEqual((result.returncode, result.stdout), (0, "inf\n"))
        self.assertIn("so the program runs on", result.stderr)
        self.assertEqual(self.call(FPE, "report", "records", "--suppressions", "rules").returncode, 0)

        self.write("rules", "invalid:main\n")
        self.run_with("suppressions=rules:out=others")
        (found,) = self.findings(self.dir / "others")
        self.assertEqual((found["blame"]["line"], bool(found["suppressed"])), (self.lines[0], False))

    def test_a_crash_still_ends_the_program(self):
        self.program = self.build("int main(void) { *(volatile int *)8 = 0; }")
        result = self.run_with(f"suppressions={self.write('rules', '*:main')}")
        self.assertEqual(result.returncode, -signal.SIGSEGV)
        self.assertNotIn("runs on", result.stderr)


main()
