"""Reports that name the cause: a stack's limit, why there are no lines, one crash with two signals."""

import json

from harness import SOURCE, main
from reporting import ReportTest

DIVIDES = "volatile double zero, sink;\nvoid divide(void) { sink = 1 / zero; }\n"
MAIN = "void divide(void);\nint main(void) { divide(); }\n"
LARGE = """#include <pthread.h>
void *large(void *unused) { volatile char grid[20 << 20]; grid[0] = 1; return 0; }
int main(int count, char **words) {
  pthread_t other;
  if (count == 1) return !!large(0);
  pthread_create(&other, 0, large, 0);
  return pthread_join(other, 0);
}"""
REDUCTION = """real(8), allocatable :: h(:, :)
allocate(h(1500, 1500), source=0d0)
call pairs(1500, h)
contains
subroutine pairs(n, h)
  real(8) :: h(n, n)
  !$omp parallel do reduction(+:h) num_threads(2)
  do i = 1, n
    h(i, i) = h(i, i) + 1
  end do
end subroutine
end"""


class Overflow(ReportTest):
    def overflows(self, *command):
        found = self.findings(self.record("sh", "-c", 'ulimit -Ss 8192; exec "$@"', "sh", *command))
        self.assertEqual({each["kind"] for each in found}, {"stack-overflow"})
        return found[0]

    def assert_cured(self, settings, *command):
        self.assertEqual(self.call("sh", "-c", f'{settings} exec "$@"', "sh", *command).returncode, 0)

    def test_large_frame(self):
        program = self.build("a.c", LARGE, "-g -pthread -fno-stack-clash-protection")
        for arguments, setting in ([], "run with `ulimit -s 65536`"), (["thread"], "pthread_attr_setstacksize"):
            found = self.overflows(program, *arguments)
            self.assertRegex(found["cause"], r"frame of large takes 20 MB, and the stack's limit is 8 MB")
            self.assertIn(setting, found["fix"])
            self.assertNotIn("similar_case", found)
            self.assert_cured("ulimit -Ss 65536;", program, *arguments)

    def test_openmp_needs_both_settings(self):
        program = self.build("a.f90", REDUCTION, "-g -O2 -fopenmp -fno-stack-clash-protection")
        found = self.overflows(program)
        self.assertIn("takes 17.2 MB", found["cause"])
        self.assertRegex(found["fix"], "`ulimit -s 65536`.*OMP_STACKSIZE=64M")
        self.assert_cured("ulimit -Ss 65536; OMP_STACKSIZE=64M", program)

    def test_recursion(self):
        found = self.overflows(self.build("a.c", "int down(int n) { return down(n + 1) + 1; }\nint main(void) { return down(0); }", "-g -w"))
        self.assertIn("each round of a recursion takes 32 bytes", found["cause"])
        self.assertIn("through down, so it ends about 262144 rounds deep", found["notes"][0])


class Lines(ReportTest):
    def test_each_reason_for_having_none(self):
        without = self.compile("gcc", self.write("divide.c", DIVIDES), "-c", output="divide.o")
        for flags, output, reason in [
            ([], "plain", "build it with -g"),
            (["-s"], "bare", "it is stripped"),
            (["-g"], "mixed", "it has debug information, but none for divide"),
            ([], "SubProcesses/P1_gg/madevent", "= global_flag` to Cards/run_card.dat"),
            (["-s"], "SubProcesses/P0_gg/madevent_mintMC", "run strip in SubProcesses/makefile_fks_dir"),
        ]:
            (self.dir / output).parent.mkdir(parents=True, exist_ok=True)
            text = self.report(self.record(self.compile("gcc", self.write("main.c", MAIN), without, *flags, output=output)))
            self.assertIn(reason, text)
            self.assertEqual("build it with -g" in text, output == "plain")


class Sites(ReportTest):
    def test_a_plain_division_is_like_no_case(self):
        self.assertNotIn("similar_case", self.finding(self.build("a.c", DIVIDES + MAIN)))

    def test_a_division_under_a_root_is_not_like_a_negative_root(self):
        source = "#include <math.h>\nvolatile double x;\nint main(void) { x = sqrt(x / x); }"
        self.assertNotIn("similar_case", self.finding(self.build("a.c", source)))

    def test_madgraphs_rules_excuse_their_line_alone(self):
        for file, line, status in [
            ("mint_module.f90", 1216, 0),
            ("mint_module.f90", 1217, 1),
            ("DiscreteSampler.f", 2062, 0),
            ("DiscreteSampler.f", 2207, 1),
        ]:
            program = self.build("a.c", f'#line {line - 1} "{file}"\n{DIVIDES}{MAIN}')
            self.report(self.record(program), "--suppressions", SOURCE / "report/madgraph.supp", status=status)

    def test_every_case_asks_for_evidence(self):
        for manifest in SOURCE.glob("cases/*/case.json"):
            self.assertTrue(set(json.loads(manifest.read_text()).get("match", "none")) - {"kind"}, manifest)

    def test_segv_and_bus_error_of_one_line_are_one_finding(self):
        program = self.build("a.c", """#include <stdio.h>
            #include <sys/mman.h>
            __attribute__((noipa)) int peek(int *place) { return *place; }
            int main(int count, char **words) {
              return 1 + peek(mmap(0, 4096, count > 1, MAP_SHARED, fileno(tmpfile()), 0));
            }""")
        segv, bus = self.record(program), self.record(program, "bus")
        self.assertEqual([self.findings(each)[0]["kind"] for each in (segv, bus)], ["segv", "bus"])
        self.assertEqual([each["count"] for each in self.findings(segv, bus)], [2])
        self.report(bus, "--baseline", self.write("known", self.report(segv, "--format", "json")), status=0)


if __name__ == "__main__":
    main()
