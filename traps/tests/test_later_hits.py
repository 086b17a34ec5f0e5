"""A verdict covers every hit that is counted under it, and `discarded:*` excuses nothing else."""

import json
import re
import signal
import tempfile

import harness
from harness import FPE
from judging import JudgingTest

PRELUDE = r"""
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xmmintrin.h>
#define APART __attribute__((noipa))
typedef float quad __attribute__((vector_size(16)));
volatile double zero, kept;
volatile int many = 100000;
quad top = {1, 1, 1, 1}, bottom = {2, 2, 2, 0}, out;
APART void divide(int wanted) {
  double q = 1 / zero;
  __asm__ volatile("" : "+x"(q));
  if (wanted) kept = q;
}
APART void padded(void) { quad q = top / bottom; out[0] = q[0], out[1] = q[1]; }
"""
# Only hit number argv[1], from 0, is used.
ONE_OF_MANY = """int main(int argc, char **argv) {
  const int wanted = atoi(argv[1]);
  for (int i = 0; i < many; i++) divide(i == wanted);
  puts("ran on");
}"""

SELECTED = r"""
enum { N = 100000 };
double a[N], b[N], y[N];
long use[N];
__attribute__((noinline)) void f(void) {
  for (int i = 0; i < N; i++) { double p = a[i], q = b[i]; y[i] = use[i] ? p / q : 0; }
}
int main(void) {
  for (int i = 0; i < N; i++) a[i] = b[i] = use[i] = 1;
  b[0] = use[0] = 0;
  b[N - 9] = 0;
  f();
  printf("%g\n", y[N - 9]);
}"""


class LaterHits(JudgingTest):
    def build(self, text, *flags, compiler="gcc"):
        source = self.write("program.c", PRELUDE + text)
        return self.compile(compiler, source, "-O2", "-g", "-w", "-pthread", "-lm", *flags)

    def excuse(self, *command, rule="discarded:*", options=()):
        rules = self.write("rules", rule + "\n")
        return self.watch(*command, options=("--suppressions", rules, *options))

    def check_excused(self, text, count, *flags):
        run, findings = self.excuse(self.build(text, *flags))
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertEqual({found["verdict"] for found in findings}, {"discarded"})
        self.assertEqual(sum(found["count"] for found in findings), count)

    def test_a_guarded_element_does_not_excuse_a_later_one(self):
        self.need_cpu("avx2")
        program = self.build(SELECTED, "-mavx2", compiler="clang")
        for run, (found,) in [
            self.watch(program),
            self.watch(program, options=("--keep-going",)),
            self.excuse(program),
            self.excuse(program, options=("--keep-going",)),
        ]:
            self.assertEqual((found["verdict"], found["suppressed"]), ("used", False))
            self.assertNotEqual(run.returncode, 0)

    def test_the_program_stops_at_the_hit_that_is_used(self):
        run, (found,) = self.excuse(self.build(ONE_OF_MANY), "76543")
        self.assertEqual((run.returncode, run.stdout), (128 + signal.SIGFPE, ""))
        self.assertEqual((found["verdict"], found["count"]), ("used", 76544))
        self.assertIn("76543 hits were judged", found["verdict_reason"])

    def test_a_use_is_not_forgotten(self):
        program = self.build(ONE_OF_MANY)
        for wanted, rule in [("5", "discarded:*"), ("0", "*:* max=9"), ("5", "*:* max=9")]:
            with self.subTest(wanted=wanted, rule=rule):
                run, (found,) = self.excuse(program, wanted, rule=rule, options=("--keep-going",))
                self.assertEqual(run.stdout, "ran on\n")
                self.assertNotEqual(run.returncode, 0)
                self.assertEqual((found["verdict"], found["count"]), ("used", 100000))

    def test_a_change_while_the_reporter_works_is_seen(self):
        """The program maps its own log, so the report stands in for another thread."""
        text = """#include <fcntl.h>
        #include <sys/mman.h>
        int main(void) {
          dup2(open("log", O_RDWR | O_CREAT, 0600), 2), ftruncate(2, 1);
          volatile char *wanted = mmap(0, 1, PROT_READ, MAP_SHARED, 2, 0);
          double q = 1 / zero;
          __asm__ volatile("" : "+x"(q));
          if (*wanted) kept = q;
          printf("%g", kept);
        }"""
        env = {"LD_PRELOAD": str(harness.LIBFPE), "FPE_OPTIONS": "keep_going=1:out=o"}
        self.assertEqual(self.call(self.build(text), env=env).stdout, "inf")
        (found,) = json.loads(self.call(FPE, "report", "--format", "json", "o").stdout)["findings"]
        self.assertEqual((found["verdict"], found["count"]), ("used", 1))

    def test_harmless_hits_run_on(self):
        self.check_excused(ONE_OF_MANY.replace("atoi(argv[1])", "-argc"), 100000)

    def test_another_lane_is_judged_anew(self):
        text = "int main(void) { for (int i = 0; i < many; i++) bottom[1] = i != 500, padded(); }"
        _, (found,) = self.excuse(self.build(text))
        self.assertEqual((found["verdict"], found["count"]), ("used", 501))

    def test_hits_that_gather_in_a_spare_lane_are_followed_at_once(self):
        text = """APART float sum(int count, int lane) {
          quad s = {0};
          for (int i = 0; i < count; i++) s += top / *(volatile quad *)&bottom;
          return s[lane];
        }
        int main(void) { for (int i = 0; i < many / 20000; i++) kept = sum(50000, LANE); }"""
        self.check_excused(text, 250000, "-DLANE=0")
        _, (found,) = self.excuse(self.build(text, "-DLANE=i"))
        self.assertEqual((found["verdict"], found["count"]), ("used", 150001))

    def test_hits_are_followed_through_printing(self):
        text = 'int main(void) { for (int i = 0; i < many / 20; i++) padded(), printf("%g", out[0]); }'
        self.check_excused(text, 5000)

    def test_hits_are_followed_past_a_timer(self):
        text = """#include <time.h>
        int main(void) { for (int i = 0; i < many / 20; i++) {
          struct timespec now; padded(), clock_gettime(CLOCK_MONOTONIC, &now), kept = now.tv_sec; } }"""
        self.check_excused(text, 5000)

    def test_threads_are_judged_side_by_side(self):
        text = """void *work(void *bad) {
          for (int i = 0; i < many / 4; i++) divide(bad && i == 20000);
        }
        int main(void) {
          pthread_t threads[4];
          for (long i = 0; i < 4; i++) pthread_create(threads + i, 0, work, (void *)(long)(i == BAD));
          for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
        }"""
        self.check_excused(text, 100000, "-DBAD=-1")
        _, (found,) = self.excuse(self.build(text, "-DBAD=2"))
        self.assertEqual(found["verdict"], "used")

    def test_leftovers_in_registers_do_not_outlive_an_openmp_region(self):
        text = """int main(void) {
          for (int i = 0; i < many / 1000; i++) {
            _Pragma("omp parallel num_threads(2)") { padded(); _Pragma("omp barrier") padded(); }
          }
        }"""
        self.check_excused(text, 400, "-fopenmp")

    def test_hits_of_the_x87_are_judged(self):
        text = """APART void extended(int wanted) {
          long double q = 1.0L / zero;
          __asm__ volatile("" : "+t"(q));
          if (wanted) kept = q;
        }
        int main(void) { for (int i = 0; i < many / 500; i++) extended(i == WANTED); }"""
        self.check_excused(text, 200, "-DWANTED=-1")
        _, (found,) = self.excuse(self.build(text, "-DWANTED=150"))
        self.assertEqual((found["verdict"], found["count"]), ("used", 151))

    def test_hits_that_cost_too_much_to_judge_are_not_excused(self):
        ways = "".join(f'case {n}: __asm__ volatile("nop # {n}"); break;' for n in range(100))
        text = f"""APART void wander(int way) {{
          double q = 1 / zero;
          __asm__ volatile("" : "+x"(q));
          switch (way) {{ {ways} }}
          __asm__ volatile("orps %0, %0; xorps %0, %0" : "+x"(q));
        }}
        int main(void) {{ for (int i = 0; i < many / 1000; i++) wander(i), getppid(); }}"""
        run, (found,) = self.excuse(self.build(text))
        self.assertEqual(run.returncode, 128 + signal.SIGFPE)
        self.assertEqual((found["verdict"], found["suppressed"]), ("unknown", False))
        judged = re.search(r"(\d+) hits were judged", found["verdict_reason"])
        self.assertEqual(int(judged[1]), found["count"] - 1)

    def test_a_hit_that_the_reporter_could_not_judge_is_not_excused(self):
        text = """int main(void) {
          for (int i = 0; i < many / 10000; i++) {
            divide(i == 5);
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
          }
        }"""
        run, (found,) = self.excuse(self.build(text))
        self.assertNotEqual(run.returncode, 0)
        self.assertEqual((found["verdict"], found["suppressed"]), ("unknown", False))

    def test_the_gravest_verdict_of_all_processes_wins(self):
        program, rules = self.build(ONE_OF_MANY), self.write("rules", "discarded:*\n")
        for given in [(), ("--suppressions", rules)]:
            out = tempfile.mkdtemp(dir=self.dir)
            script = f"{program} -1; {program} 7; {program} -1"
            self.call(FPE, "run", "--out", out, "--keep-going", *given, "--", "sh", "-c", script)
            report = self.call(FPE, "report", "--suppressions", rules, "--format", "json", out)
            (found,) = json.loads(report.stdout)["findings"]
            self.assertEqual((found["verdict"], found["count"]), ("used", 300000))
            self.assertNotEqual(report.returncode, 0)

    def test_a_program_that_reads_the_flag_is_not_excused(self):
        for test in ["fetestexcept(FE_DIVBYZERO)", "_mm_getcsr() & 4"]:
            with self.subTest(test):
                text = f'int main(void) {{ padded(); if ({test}) puts("failed"); }}'
                _, (found,) = self.excuse(self.build(text))
                self.assertEqual((found["verdict"], found["suppressed"]), ("unknown", False))
                self.assertIn("reads the exception flags", found["verdict_reason"])

    def test_saving_the_flags_is_not_reading_them(self):
        text = "double sin(double); int main(void) { padded(); kept = sin(zero + 1); }"
        self.check_excused(text, 1)

    def test_a_proof_needs_no_later_hit_judged(self):
        text = """int main(void) { for (int i = 0; i < many; i++) {
          double q = 1; __asm__ volatile("divsd %1, %0; orps %0, %0; xorps %0, %0" : "+x"(q) : "x"(zero)); } }"""
        _, (found,) = self.excuse(self.build(text))
        self.assertIn("shown for every input", found["verdict_reason"])


if __name__ == "__main__":
    harness.main()
