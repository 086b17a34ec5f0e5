"""Running on: the same results, every hit counted, and suppressions."""

import shutil

from harness import LIBFPE, main
from watched import WatchedTest

LOOP = """
    __attribute__((noipa)) void probe(void) {
      sink = one / zero; // FAULT
    }
    int main(int argc, char **argv) {
      for (int i = 0; i < atoi(argv[1]); i++) probe();
      printf("%g\\n", sink);
    }"""

# Every pair of special values through every kind of instruction, with the flags after each.
OPERATIONS = """
    volatile TYPE values[] = {0, -1, 3, MAXIMUM, -MAXIMUM, INFINITY, NAN, 1e-30};
    static const TYPE constant = 1e30;
    #define SHOW(x) (printf("%La ", (long double)(x)), printf("%x\\n", fetestexcept(FE_ALL_EXCEPT)))
    int main(void) {
      for (int i = 0; i < 64; i++) {
        volatile TYPE a = values[i / 8], b = values[i % 8];
        if (i % 3 == 0) feclearexcept(FE_ALL_EXCEPT);
        SHOW(a / b); SHOW(a * b + a); SHOW(a - b); SHOW(a * constant); SHOW(a < b); SHOW((long)a);
        VECTORS
      }
    }"""
VECTORS = """
    typedef TYPE vector __attribute__((vector_size(64)));
    volatile vector x = {a, b, 1}, y = {b, a, 2, 3}, z = x / y;
    SHOW(z[0]); SHOW(z[1]); SHOW(z[7]);""".replace("\n", " ")


def operations(kind, maximum, vectors=""):
    return OPERATIONS.replace("VECTORS", vectors).replace("TYPE", kind).replace("MAXIMUM", maximum)


class KeepGoing(WatchedTest):
    def test_results_and_flags_are_identical(self):
        for kind, maximum, feature, flags in [
            ("double", "DBL_MAX", "sse2", ["-fno-pie", "-no-pie"]),
            ("float", "FLT_MAX", "avx2", ["-O2", "-mavx2", "-mfma"]),
            ("double", "DBL_MAX", "avx512f", ["-O2", "-mavx512f"]),
        ]:
            with self.subTest(feature):
                self.need_cpu(feature)
                run = self.keep_going(self.build(operations(kind, maximum, VECTORS), *flags))
                self.assertEqual({site[0] for site in run.sites}, {"invalid", "divide-by-zero", "overflow"})

    def test_long_double(self):
        run = self.keep_going(self.build(operations("long double", "LDBL_MAX")))
        self.assertEqual({site[0] for site in run.sites}, {"invalid", "divide-by-zero", "overflow"})

    def test_an_exact_subnormal_result_leaves_no_flag(self):
        run = self.keep_going(self.build("""
            volatile double least = DBL_MIN;
            void scale(double by) {
              sink = least * by; // FAULT
              printf("%a %x\\n", sink, fetestexcept(FE_ALL_EXCEPT));
            }
            int main(void) {
              for (int i = 0; i < 3; i++) {
                scale(0.5); scale(0.3); scale(0.5);
                feclearexcept(FE_INEXACT); scale(0.5);
                feclearexcept(FE_UNDERFLOW); scale(0.25);
                feraiseexcept(FE_UNDERFLOW); scale(0.25);
                fesetenv(FE_DFL_ENV);
              }
            }"""), flags=["--trap", "underflow"])
        self.assertEqual({site[:2] for site in run.sites}, {("underflow", self.lines[0])})

    def test_lanes_that_raise_different_exceptions_lose_none(self):
        program = self.build("""
            typedef double vector __attribute__((vector_size(32)));
            volatile vector above = {0, 1, 1, 1}, below = {0, 1, 1, 1e-300}, out;
            int main(void) {
              for (int i = 0; i < 100; i++) {
                if (i == 70) below[1] = 0;
                if (i == 90) above[3] = 1e300;
                out = above / below; // FAULT
              }
            }""", "-mavx")
        self.need_cpu("avx")
        line = self.lines[0]
        self.assertEqual(self.keep_going(program).sites,
                         [("divide-by-zero", line, 30), ("invalid", line, 100), ("overflow", line, 10)])
        rules = self.write("rules", "invalid:main\ndivide-by-zero:main\n")
        self.assert_finds(self.watch(program, flags=["--suppressions", rules]), "overflow", 136)

    def test_long_double_overflow_is_completed_for_a_handler_that_returns(self):
        run = self.watch(self.build("""
            void carry_on(int number) {}
            volatile long double big = LDBL_MAX, three = 3;
            int main(void) {
              signal(SIGFPE, carry_on);
              printf("%Lg\\n", -big * three); // FAULT
            }"""))
        self.assert_finds(run, "overflow", 1)
        self.assertEqual(run.stdout, "-inf\n")

    def test_single_steps_without_the_fpe_command(self):
        program = self.build(operations("double", "DBL_MAX", VECTORS))
        alone = shutil.copy(LIBFPE, self.dir)
        result = self.call(program, env={"LD_PRELOAD": alone, "FPE_OPTIONS": "keep_going=1:out=raw"})
        self.assertEqual((result.stdout, result.returncode), (self.call(program).stdout, 0))
        sites = {(found["kind"], found["blame"]["line"]) for found in self.findings(self.dir / "raw")}
        self.assertEqual(sites, {site[:2] for site in self.keep_going(program).sites})

    def test_each_stack_and_kind_is_counted_apart(self):
        run = self.keep_going(self.build("""
            __attribute__((noipa)) void divide(double x) {
              sink = x / zero; // FAULT
            }
            __attribute__((noipa)) void first(void) { divide(1); sink = 0; }
            __attribute__((noipa)) void second(double x) { divide(x); sink = 0; }
            int main(void) {
              for (int i = 0; i < 3000; i++) {
                first();
                second(i % 3);
              }
            }"""))
        line = self.lines[0]
        self.assertEqual(
            run.sites, [("divide-by-zero", line, 2000), ("divide-by-zero", line, 3000), ("invalid", line, 1000)]
        )

    def test_recursion_and_many_hits_take_bounded_space(self):
        run = self.watch(self.build("""
            __attribute__((noipa)) void tree(int depth) {
              if (!depth) { sink = one / zero; return; }
              tree(depth - 1); tree(depth - 1); sink = 0;
            }
            long resident(void) { struct rusage use; getrusage(RUSAGE_SELF, &use); return use.ru_maxrss; }
            int main(void) {
              tree(10);
              long before = resident();
              for (int i = 0; i < 15; i++) tree(10);
              return resident() - before > 512 ? 9 : 0;
            }"""), flags=["--keep-going"])
        self.assertEqual((run.returncode, sum(site[2] for site in run.sites)), (1, 16 * 1024))
        self.assertLessEqual(len(run.sites), 8)

    def test_counts_survive_sigkill(self):
        program = self.build(LOOP.replace('printf("%g\\n", sink)', "raise(SIGKILL)"))
        self.assert_finds(self.watch(program, "500", flags=["--keep-going"]), "divide-by-zero", 137, 500)

    def test_64_threads(self):
        run = self.keep_going(self.build("""
            void *work(void *unused) {
              for (int i = 0; i < 500; i++)
                sink = one / zero; // FAULT
            }
            int main(void) {
              pthread_t ids[64];
              for (int i = 0; i < 64; i++) pthread_create(&ids[i], 0, work, 0);
              for (int i = 0; i < 64; i++) pthread_join(ids[i], 0);
            }"""))
        self.assert_finds(run, "divide-by-zero", 1, 32000)

    def test_fork_while_other_threads_are_unwinding(self):
        run = self.watch(self.build("""
            __attribute__((noipa)) void divide(int depth) { volatile char a[16 * depth + 1]; sink = one / zero; }
            void *work(void *unused) { for (int i = 0;; i++) divide(i % 5000); }
            int main(void) {
              pthread_t id;
              pthread_create(&id, 0, work, 0);
              for (int i = 0; i < 10; i++) {
                while (!sink) {}
                if (fork() == 0) { sink = zero / zero; _exit(0); }
                wait(0);
              }
            }""", "-O0", "-w"), flags=["--keep-going"])
        self.assertEqual(sum(site[2] for site in run.sites if site[0] == "invalid"), 10)

    def test_openmp(self):
        run = self.keep_going(self.build("""
            int main(void) {
              #pragma omp parallel for num_threads(4)
              for (int i = 0; i < 1000; i++)
                sink = one / zero; // FAULT
            }""", "-fopenmp"))
        self.assertEqual({site[1] for site in run.sites}, set(self.lines))
        self.assertEqual(sum(site[2] for site in run.sites), 1000)

    def test_timer_signals_that_trap_too(self):
        run = self.watch(self.build("""
            #include <sys/time.h>
            volatile int ticks;
            void tick(int number) { ticks++; volatile double x = huge * huge; }
            int main(void) {
              signal(SIGALRM, tick);
              setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, 0);
              int wrong = 0;
              for (int i = 0; i < 20000; i++) wrong += one / zero != INFINITY;
              setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
              printf("%d %d", wrong, ticks);
            }"""), flags=["--keep-going"])
        totals = [sum(s[2] for s in run.sites if s[0] == kind) for kind in ("divide-by-zero", "overflow")]
        self.assertEqual((totals[0], run.stdout), (20000, f"0 {totals[1]}"))

    def test_other_library_at_the_same_address(self):
        first = self.library("void work(void) { sink = one / zero; }", name="first")
        second = self.library("void work(void) { sink = huge / zero; }", name="second")
        run = self.keep_going(self.build("""
            int main(int argc, char **argv) {
              for (int i = 0; i < 30; i++) {
                void *library = dlopen(argv[1 + (i % 3 > 0)], RTLD_NOW);
                ((void (*)(void))dlsym(library, "work"))();
                dlclose(library);
              }
            }"""), first, second)
        counts = {found["blame"]["file"].split("/")[-1]: found["count"] for found in run.findings}
        self.assertEqual(counts, {"first.c": 10, "second.c": 20})

    def test_bare_preload_says_where_the_counts_are(self):
        options = {"LD_PRELOAD": str(LIBFPE), "FPE_OPTIONS": "keep_going=1:out=records"}
        result = self.call(self.build(LOOP), "9", env=options)
        self.assertEqual((result.stdout, result.returncode), ("inf\n", 0))
        self.assertEqual(result.stderr.count("fpe: divide-by-zero"), 1)
        self.assertIn(f"past 9 exceptions; see: fpe report {self.dir}/records", result.stderr)


class Suppressions(WatchedTest):
    def suppressing(self, rules, *command):
        return self.watch(*command, flags=["--suppressions", self.write("rules", rules).name])

    def test_suppressed_site_runs_on_and_unused_rules_are_listed(self):
        run = self.suppressing("divide-by-zero:probe\ninvalid:absent\n", self.build(LOOP), "100")
        self.assertEqual((run.returncode, run.stdout, run.sites), (0, "inf\n", []))
        self.assertEqual(run.findings[0]["count"], 100)
        self.assertIn("invalid:absent", run.stderr)

    def test_largest_count(self):
        program = self.build(LOOP)
        self.assertEqual(self.suppressing("divide-by-zero:probe max=5", program, "5").returncode, 0)
        run = self.suppressing("divide-by-zero:probe max=5", program, "9")
        self.assert_finds(run, "divide-by-zero", 136, 6)

    def test_another_kind_at_a_suppressed_site_still_stops(self):
        run = self.suppressing("divide-by-zero:main", self.build("""
            int main(void) {
              feraiseexcept(FE_INVALID);
              for (volatile int i = 9; i >= 0; i--)
                sink = i / zero; // FAULT
            }"""))
        self.assert_finds(run, "invalid", 136)

    def test_malformed_rule_stops_the_run_before_it_starts(self):
        run = self.suppressing("invalid:fine\nnonsense\n", "echo", "ran")
        self.assertEqual((run.returncode, run.stdout), (125, ""))
        self.assertIn("rules:2", run.stderr)


if __name__ == "__main__":
    main()
