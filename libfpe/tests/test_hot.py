"""An instruction that keeps faulting is patched, and that changes no result, count or finding."""

import os
import re

from harness import main
from watched import WatchedTest

# A program sees that the instruction at a label is patched by its first byte: a jump or its prefix.
PATCHED = """
    static int is_patched(const void *code) {
      return *(volatile unsigned char *)code == 0xe9 || *(volatile unsigned char *)code == 0x2e;
    }
    #define SHOW(label) ({ extern const char label[]; fprintf(stderr, "[%d]", is_patched(label)); })
    #define APART __attribute__((noipa))
    APART double divide(double x, double y) {
      asm volatile("division: divsd %1, %0" : "+x"(x) : "x"(y));
      return x;
    }
"""
ROUNDS = int(os.environ.get("FPE_STRESS_ROUNDS", "1000"))

# What the processor needs, and an instruction with all that it overwrites. %xmm1 and (%rax) have the
# first operand, %xmm2 and `second` the other. The next instruction is a branch target.
FORMS = [
    ("sse2", "", "divps %xmm2, %xmm1", ""),
    ("sse2", "", "divpd second(%rip), %xmm1", ""),
    ("sse2", "", "cvttsd2si (%rax), %rax", ""),
    ("sse2", "", "comisd %xmm2, %xmm1", "setp %al; setc %ah"),
    ("sse2", "movaps %xmm1, -24(%rsp); movaps %xmm2, %xmm9; stc", "mulpd -24(%rsp), %xmm9",
     "setc %al; movaps %xmm9, %xmm1"),
    ("fma", "vbroadcastsd (%rax), %ymm12", "vfmadd231pd %ymm12, %ymm2, %ymm12",
     "vextractf128 $1, %ymm12, %xmm1; xorps %xmm12, %xmm1; vzeroupper"),
    ("avx512f", "vbroadcastsd (%rax), %zmm17; vbroadcastsd %xmm2, %zmm2", "vdivpd %zmm2, %zmm17, %zmm17",
     "vextractf32x4 $3, %zmm17, %xmm1; vzeroupper"),
    ("avx512f", "kxnorw %k1, %k1, %k1", "vcmpltpd %zmm2, %zmm1, %k1{%k1}", "kmovw %k1, %eax; vzeroupper"),
]

# `out = d > 0 ? m / d : 0` as compilers write it, with m in %xmm0, d in %xmm1 and 0 in %xmm3.
GUARDED = [
    ("sse2", "movaps %xmm3, %xmm2; cmpltpd %xmm1, %xmm2", "divpd %xmm1, %xmm0", "andpd %xmm2, %xmm0"),
    ("avx", "", "vdivpd %xmm1, %xmm0, %xmm5", "vcmpltpd %xmm1, %xmm3, %xmm2; vandpd %xmm5, %xmm2, %xmm0"),
    ("sse2", "ucomisd %xmm3, %xmm1", "divsd %xmm1, %xmm0", "ja 1f; xorps %xmm0, %xmm0; 1:"),
    ("avx512vl", "vcmpltpd %xmm1, %xmm3, %k2", "vdivpd %xmm1, %xmm0, %xmm0", "vmovapd %xmm0, %xmm0{%k2}{z}"),
]


def function(name, body):
    """Assembly for a function with an unwind table, as C source."""
    return (f'asm(".text; .globl {name}; .type {name}, @function; {name}: .cfi_startproc; {body}; ret;"'
            f'".cfi_endproc; .size {name}, . - {name}");\n')


class Hot(WatchedTest):
    def build_hot(self, source, *flags):
        return self.build(source, "-include", self.write("patched.h", PATCHED), *flags)

    def assert_shows(self, run, states):
        self.assertIn("".join(f"[{state}]" for state in states), run.stderr)

    def counts(self, run):
        """By kind and by the caller of the faulting function."""
        return sorted((f["kind"], f["frames"][1]["function"], f["count"]) for f in run.findings)

    def test_each_hit_keeps_its_kind_and_stack(self):
        run = self.keep_going(self.build_hot("""
            APART void often(double x) { sink = divide(x, 0); }
            APART void seldom(double x) { sink = divide(x, 0); }
            int main(void) {
              for (int i = 0; i < 100000; i++) {
                if (i % 1000 == 0) feclearexcept(FE_ALL_EXCEPT);
                often(i % 9000 != 8999);
                if (i % 7000 == 6999) seldom(1);
                if (i % 999 == 0) printf("%g %x\\n", sink, fetestexcept(FE_ALL_EXCEPT));
              }
              SHOW(division);
            }"""))
        self.assert_shows(run, [1])
        self.assertEqual(self.counts(run), [("divide-by-zero", "often", 99989), ("divide-by-zero", "seldom", 14),
                                            ("invalid", "often", 11)])

    def test_any_instruction_can_be_undone_to_trap(self):
        for feature, before, instruction, after in FORMS:
            with self.subTest(instruction):
                self.need_cpu(feature)
                body = (f"lea -1(%rsi), %ecx; mov %rdi, %rax; movaps (%rax), %xmm1; movaps second(%rip), %xmm2; {before};"
                        f"jrcxz again; hot: {instruction}; again: {after};"
                        "movaps %xmm1, (%rdi); mov %rax, 16(%rdi)")
                program = self.build_hot(function("work", body) + """
                    _Alignas(16) double second[2];
                    void work(double *, int skips);
                    APART unsigned long run(double x, double y, int skips) {
                      static _Alignas(16) union { double real[3]; unsigned long bits[3]; } data;
                      data.real[0] = data.real[1] = x;
                      second[0] = second[1] = y;
                      work(data.real, skips);
                      return data.bits[0] * 3 + data.bits[1] + (skips ? 0 : (unsigned char)data.bits[2]);
                    }
                    APART void rare(void) { printf("%lx\\n", run(__builtin_nans(""), 0, 0)); }
                    int main(void) {
                      unsigned long sum = 0;
                      for (int i = 0; i < 3000; i++)
                        sum = sum * 31 + run(__builtin_nans(""), 0, 0) + run(1, 1, 1);
                      SHOW(hot);
                      rare();
                      printf("%lx %x\\n", sum, fetestexcept(FE_ALL_EXCEPT));
                    }""")
                run = self.keep_going(program)
                self.assert_shows(run, [1])
                self.assertEqual({found["count"] for found in run.findings if found["kind"] == "invalid"}, {1, 3000})

    def test_rules_hold_after_the_patch(self):
        program = self.build_hot("""
            APART void excused(void) { sink = divide(1, 0); }
            APART void other(void) { sink = divide(1, 0); }
            APART void tell(int i) {
              if (i == 20000) SHOW(division);
              if (i >= 30000) dprintf(1, "%d\\n", i);
            }
            int main(void) {
              for (int i = 0; i < 50000; i++) tell(i), excused();
              other();
            }""")
        run = self.watch(program, flags=["--suppressions", self.write("rules", "divide-by-zero:under:excused\n")])
        self.assert_shows(run, [1])
        self.assertEqual((run.returncode, self.counts(run)),
                         (136, [("divide-by-zero", "excused", 50000), ("divide-by-zero", "other", 1)]))
        rules = self.write("rules", "divide-by-zero:under:excused max=30100\n")
        run = self.watch(program, flags=["--suppressions", rules])
        self.assert_shows(run, [1])
        self.assertEqual((run.returncode, run.stdout.split()[-1]), (136, "30100"))

    def test_an_old_return_address_in_an_array_excuses_no_caller(self):
        """Both callers reach the division with the same stack pointer."""
        rules = self.write("rules", "divide-by-zero:under:excused\n")
        for step in ("asm volatile(\"divsd %1, %0\" : \"+x\"(x) : \"x\"(0.0))", "divide(x, 0)", "borrow(x)"):
            for repeats in ("1", "2000"):
                with self.subTest(step=step, repeats=repeats):
                    program = self.build_hot("""
                        APART double borrow(double x) {
                          asm volatile("xor %%ebp, %%ebp; divsd %1, %0" : "+x"(x) : "x"(0.0) : "rbp");
                          return x;
                        }
                        static char *bottom;
                        APART void work(void) {
                          char *frame = __builtin_frame_address(0);
                          if (!bottom) bottom = frame - 64;
                          char array[frame - bottom];
                          asm volatile("" : : "r"(array) : "memory");
                          double x = 1;
                          STEP;
                          sink = x;
                        }
                        APART void excused(void) { volatile char pad[512]; pad[0] = 0; work(); pad[1] = 0; }
                        APART void other(void) { work(); sink = 0; }
                        void (*volatile callers[])(void) = {excused, other};
                        int main(int count, char **arguments) {
                          const int repeats = atoi(arguments[1]);
                          for (volatile int i = 0; i <= repeats; i++) callers[i / repeats]();
                        }""".replace("STEP", step), "-O2", "-fomit-frame-pointer")
                    run = self.watch(program, repeats, flags=["--suppressions", rules])
                    self.assertEqual((run.returncode, sorted(found["count"] for found in run.findings)),
                                     (136, [1, int(repeats)]))

    def test_a_used_hit_is_found_at_a_discarded_site(self):
        for feature, before, instruction, after in GUARDED:
            with self.subTest(instruction):
                self.need_cpu(feature)
                body = (f"movupd (%rdi), %xmm0; movupd (%rsi), %xmm1; xorps %xmm3, %xmm3; {before};"
                        f"hot: {instruction}; {after}; movupd %xmm0, (%rdx)")
                program = self.build_hot(function("work", body) + """
                    void work(const double *m, const double *d, double *out);
                    int main(int count, char **arguments) {
                      static double m[2], d[2], out[2];
                      for (int i = 0; i < 100000; i++) {
                        m[0] = d[0] = i == 99991 && count > 1 ? INFINITY : 0;
                        m[1] = d[1] = i % 3 ? i : 0;
                        work(m, d, out);
                        if (i == 99990) SHOW(hot);
                        if (i > 99980) dprintf(1, "%d\\n", i);
                      }
                    }""")
                flags = ["--suppressions", self.write("rules", "discarded:*\n")]
                run = self.watch(program, flags=flags)
                self.assert_shows(run, [1])
                self.assertEqual((run.returncode, self.counts(run)), (0, [("invalid", "main", 100000)]))
                run = self.watch(program, "used", flags=flags)
                self.assertEqual((run.returncode, run.stdout.split()[-1], run.findings[0]["verdict"]),
                                 (136, "99990", "used"))

    def test_a_result_that_memory_decides_on_is_judged_each_time(self):
        body = "xorps %xmm0, %xmm0; hot: divpd %xmm0, %xmm0; andpd (%rdi), %xmm0; movaps %xmm0, (%rsi)"
        run = self.keep_going(self.build_hot(function("work", body) + """
            void work(const long *mask, double *out);
            int main(void) {
              static _Alignas(16) long mask[2];
              static _Alignas(16) double out[2];
              for (int i = 0; i < 5000; i++) mask[1] = -(i == 4990), work(mask, out);
            }"""))
        self.assertEqual([(found["verdict"], found["count"]) for found in run.findings], [("used", 5000)])

    def test_a_quiet_site_gets_its_instruction_back(self):
        run = self.keep_going(self.build_hot("""
            APART void repeat(int count, double by) { while (count--) sink = divide(1, by); }
            int main(void) {
              for (volatile int round = 0; round < 4; round++) {
                repeat(round % 2 ? 200000 : 5000, round % 2);
                SHOW(division);
              }
            }"""))
        self.assert_shows(run, [1, 0, 1, 0])
        self.assertEqual(self.counts(run), [("divide-by-zero", "repeat", 10000)])

    def test_the_programs_own_trap_still_arrives(self):
        run = self.keep_going(self.build_hot("""
            sigjmp_buf back;
            void caught(int number) { siglongjmp(back, 1); }
            int main(void) {
              for (volatile int i = 0; i < 3000; i++) {
                if (i == 2999) SHOW(division), signal(SIGFPE, caught), feenableexcept(FE_DIVBYZERO);
                if (sigsetjmp(back, 1)) puts("caught"); else sink = divide(1, 0);
              }
            }"""))
        self.assert_shows(run, [1])

    def test_signals_unwind_through_a_stub_and_may_run_it(self):
        run = self.keep_going(self.build_hot("""
            #include <execinfo.h>
            #include <sys/time.h>
            static volatile int ticks, lost, strangers;
            static void *outermost;
            APART void tick(int number) {
              void *frames[32];
              int count = backtrace(frames, 32);
              lost += frames[count - 1] != outermost;
              strangers += divide(-1, 0) != -INFINITY;
              ticks++;
            }
            int main(void) {
              void *frames[32];
              outermost = frames[backtrace(frames, 32) - 1];
              for (long i = 0; i < 3000000; i++) {
                if (i == 1000) {
                  signal(SIGALRM, tick);
                  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
                }
                strangers += divide(1 + i % 2, i % 2) != (i % 2 ? 2 : INFINITY);
                if (i == 2999990) setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
              }
              SHOW(division);
              fprintf(stderr, "ticks %d, lost %d;", ticks, lost);
              printf("%d\\n", strangers);
            }"""), flags=["--suppressions", self.write("rules", "divide-by-zero:under:tick\n")])
        self.assert_shows(run, [1])
        ticks, lost = map(int, re.search(r"ticks (\d+), lost (\d+);", run.stderr).groups())
        self.assertEqual(sum(found["count"] for found in run.findings), 1500000 + ticks)
        self.assertLess(lost * 10, ticks)  # in the jump to a stub, and before the patch

    def test_a_bad_address_is_the_instructions_own(self):
        run = self.keep_going(self.build_hot(function("work", "hot: divsd (%rdi), %xmm0") + """
            #include <ucontext.h>
            double work(const double *, double);
            extern const char hot[];
            double *page;
            void mend(int number, siginfo_t *info, void *context) {
              printf("%d\\n", ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (long)hot);
              mprotect(page, 1, PROT_READ);
            }
            int main(void) {
              page = mmap(0, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
              sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = mend, .sa_flags = SA_SIGINFO}, 0);
              for (int i = 0; i < 3000; i++) {
                if (i == 2000) SHOW(hot), mprotect(page, 1, PROT_NONE);
                sink = work(page, 1);
              }
              printf("%g\\n", sink);
            }"""))
        self.assert_shows(run, [1])
        self.assertEqual(self.counts(run), [("divide-by-zero", "main", 3000)])

    def test_other_code_may_take_an_unloaded_librarys_place(self):
        paths = [self.library(function("work", f"{operation} %xmm1, %xmm0"), name=operation)
                 for operation in ("divsd", "mulsd")]
        run = self.keep_going(self.build_hot("""
            int main(int count, char **paths) {
              for (int round = 0; round < 4; round++) {
                void *library = dlopen(paths[1 + round % 2], RTLD_NOW);
                double (*work)(double, double) = dlsym(library, "work");
                for (int i = 0; i < 3000; i++) sink = work(1e300, round % 2 ? 1e300 : 0);
                printf("%g %g\\n", sink, work(6, 2));
                fprintf(stderr, "[%d]", is_patched(work));
                dlclose(library);
              }
            }""", "-ldl"), *paths)
        self.assert_shows(run, [1, 1, 1, 1])
        self.assertEqual(self.counts(run), [("divide-by-zero", "main", 6000), ("overflow", "main", 6000)])

    def test_under_poison(self):
        run = self.keep_going(self.build_hot("""
            APART double outer(double x) { volatile double y = x; return y * 2 / zero; }
            int main(void) {
              for (int i = 0; i < 5000; i++) sink = divide(1, 0) + outer(1);
              printf("%g\\n", sink);
            }"""), flags=["--poison"])
        self.assertEqual(self.counts(run), [("divide-by-zero", "main", 5000)] * 2)

    def test_patching_under_running_threads_and_forks(self):
        """In each round a new process patches two neighbours while two threads run them and one forks."""
        body = ("movaps %xmm0, %xmm3; first: divps %xmm1, %xmm0; divps %xmm1, %xmm3; divps %xmm2, %xmm1;"
                "xorps %xmm3, %xmm0; orps %xmm3, %xmm0; orps %xmm1, %xmm0")
        program = self.build_hot(function("work", body) + """
            typedef float vector __attribute__((vector_size(16)));
            vector work(vector, vector, vector);
            APART void *repeat(void *count) {
              const vector ones = {1, 1, 1, 1};
              for (long i = 0; i < (long)count; i++) {
                const int is_rare = i == 799;
                volatile vector got = work(ones, (vector){0, 1, 1, 1}, (vector){!is_rare, 1, 1, 1});
                if (got[1] != 1 || (is_rare ? !isnan(got[0]) : got[0] != INFINITY)) abort();
              }
              return 0;
            }
            static void await(pid_t child) {
              int status;
              if (waitpid(child, &status, 0) != child || status) abort();
            }
            int main(int count, char **arguments) {
              extern const char first[];
              for (int round = 0; round < atoi(arguments[1]); round++) {
                pid_t child = fork();
                if (child) { await(child); continue; }
                pthread_t threads[2];
                for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, repeat, (void *)1000);
                usleep(round % 40 * 50);
                if (!(child = fork())) repeat((void *)2), _exit(0);
                for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
                await(child);
                fprintf(stderr, "[%d]", is_patched(first));
                _exit(0);
              }
            }""")
        run = self.watch(program, str(ROUNDS), flags=["--keep-going"], timeout=900)
        self.assertEqual(run.stderr.count("[1]"), ROUNDS, run.stderr[-2000:])
        totals = {kind: sum(found["count"] for found in run.findings if found["kind"] == kind)
                  for kind in {found["kind"] for found in run.findings}}
        self.assertEqual(totals, {"divide-by-zero": ROUNDS * 2 * 2002, "invalid": ROUNDS * 2})


if __name__ == "__main__":
    main()
