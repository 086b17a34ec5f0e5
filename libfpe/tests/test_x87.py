"""Long double and software floats, in each of the modes that libfpe/x86_64/x87/x87.h describes."""

import sys

from harness import main
from watched import WatchedTest

# Programs start with warm(), which brings the process into the mode that its last argument names.
WARM = """
    static void healthy(long count) {
      volatile long double x = 1;
      for (long i = 0; i < count; i++) x = x * 1.0000001L / 1.00000005L;
    }
    static void warm(int count, char **arguments) {
      const char *mode = arguments[count - 1];
      if (!strcmp(mode, "masked")) // generated code cannot be surveyed
        *(char *)mmap(0, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0xc3;
      if (strcmp(mode, "stepping")) healthy(1000000);
      feclearexcept(FE_ALL_EXCEPT);
    }
    static volatile long double long_zero, long_huge = 1e400L, long_max = LDBL_MAX;
    #define MAIN int main(int count, char **arguments)
    #define WARM() warm(count, arguments)
    #define APART __attribute__((noipa))
"""
PRECISE = ["stepping", "unmasked"]

# The kind, and a program whose last x87 instruction raises it.
LAST = {
    "sum": ("overflow", """
        double w[100];
        APART double sum(int n) {
          long double s = 0;
          for (int i = 0; i < n; i++) s += w[i];
          return s; // FAULT
        }
        MAIN { WARM(); for (int i = 0; i < 100; i++) w[i] = 1e307; printf("%g\\n", sum(100)); }"""),
    "bin": ("invalid", """
        APART long bin(long double x) {
          return x; // FAULT
        }
        MAIN { WARM(); printf("%ld\\n", bin(long_huge)); }"""),
    "narrow": ("overflow", """
        APART void narrow(float *out, long double x) {
          *out = x; // FAULT
        }
        MAIN { WARM(); float out = 1; narrow(&out, -long_huge); printf("%g\\n", out); }"""),
    "operand": ("divide-by-zero", """
        APART long double divide(long double x, double *by) {
          long double quotient = x / *by; // FAULT
          *(volatile double *)by = 4;
          return quotient;
        }
        MAIN { WARM(); double by = -0.0; printf("%Lg\\n", divide(1, &by)); }"""),
    "product": ("overflow", """
        MAIN {
          WARM();
          fesetround(FE_UPWARD);
          volatile long double product = -long_max * 3; // FAULT
          printf("%La %x\\n", product, fetestexcept(FE_ALL_EXCEPT));
        }"""),
    "half": ("overflow", """
        APART _Float16 squares(const _Float16 *x, int n) {
          _Float16 total = 0;
          for (int i = 0; i < n; i++) total += x[i] * x[i]; // FAULT
          return total;
        }
        MAIN {
          WARM();
          _Float16 x[64];
          for (int i = 0; i < 64; i++) x[i] = 40 + i;
          printf("%g\\n", (double)squares(x, 64));
        }"""),
    "quad": ("overflow", """
        volatile __float128 big = 1e4000Q;
        MAIN {
          WARM();
          big = big * big; // FAULT
          printf("%g %x\\n", (double)big, fetestexcept(FE_ALL_EXCEPT));
        }"""),
    "thread": ("overflow", """
        void *work(void *done) {
          sink = long_huge; // FAULT
          *(volatile int *)done = 1;
          sleep(100);
          puts("woken");
        }
        MAIN {
          WARM();
          static volatile int done;
          pthread_create(&(pthread_t){0}, 0, work, (void *)&done);
          while (!done) usleep(1000);
          printf("%g\\n", sink);
        }"""),
}


class X87(WatchedTest):
    def build_warm(self, source, *flags):
        return self.build(source, "-O2", "-msse3", "-include", self.write("warm.h", WARM), *flags)

    def assert_finds_somewhere(self, run, kind):
        self.assertEqual(([site[0] for site in run.sites], run.returncode), ([kind], 1), run.stderr)

    def need_float16(self):
        if self.call("gcc", "-fsyntax-only", self.write("half.c", "_Float16 x;")).returncode:
            self.skipTest("gcc has no _Float16")

    def test_the_last_instruction_is_exact_and_has_its_line(self):
        for name, (kind, source) in LAST.items():
            with self.subTest(name):
                if name == "half":
                    self.need_float16()
                program = self.build_warm(source)
                for mode in PRECISE:
                    self.assert_finds(self.keep_going(program, mode), kind, 1)
                    self.assert_finds(self.watch(program, mode), kind, 136)
                self.assert_finds_somewhere(self.keep_going(program, "masked"), kind)
                self.assertEqual(self.watch(program, "stepping").findings[0]["verdict"], "used")

    def test_conversions_in_a_loop_go_on_trapping(self):
        """The loop has saved a control word with the tripwire. A trap in each round would take minutes."""
        self.assert_finds(self.keep_going(self.build("""
            volatile long double x = 1.5, huge_x = 1e30L;
            int main(void) {
              long total = 0;
              for (long i = 0; i <= 50000000; i++)
                total += (long)(i < 50000000 ? x : huge_x); // FAULT
              printf("%ld\\n", total);
            }""")), "invalid", 1)

    def test_a_conversion_that_the_program_masks_is_not_done_twice(self):
        program = self.build_warm("""
            MAIN {
              WARM();
              unsigned short masked = 0x37f, saved;
              long out;
              long double kept;
              asm volatile("fld1; fldt %3; fnstcw %1; fldcw %4; fistpq %0; fldcw %1; nop; fstpt %2"
                           : "=m"(out), "=m"(saved), "=m"(kept) : "m"(long_huge), "m"(masked));
              printf("%ld %Lg\\n", out, kept);
            }""")
        for mode in [*PRECISE, "masked"]:
            self.assert_finds_somewhere(self.keep_going(program, mode), "invalid")

    def test_a_library_that_is_loaded_later(self):
        library = self.library("""
            double narrow(long double x) {
              return x; // FAULT
            }""")
        program = self.build_warm(f"""
            MAIN {{
              WARM();
              double (*narrow)(long double) = dlsym(dlopen("{library}", RTLD_NOW), "narrow");
              printf("%g\\n", narrow(long_huge));
            }}""", "-ldl")
        script = f"""if True:
            import ctypes
            print(sum(len(repr(i / 7)) for i in range(5000)))
            narrow = ctypes.CDLL("{library}").narrow
            narrow.argtypes, narrow.restype = [ctypes.c_longdouble], ctypes.c_double
            print(narrow(ctypes.c_longdouble.from_buffer_copy(bytes([255] * 8 + [0, 127] + [0] * 6))))"""
        for command in [[program, mode] for mode in PRECISE] + [[sys.executable, "-c", script]]:
            self.assert_finds(self.keep_going(*command), "overflow", 1)

    def test_code_without_unwind_tables_stays_exact(self):
        program = self.build_warm(LAST["bin"][1], "-fno-asynchronous-unwind-tables")
        self.assert_finds_somewhere(self.keep_going(program, "unmasked"), "invalid")

    def test_a_suppression_hides_only_its_own(self):
        program = self.build_warm("""
            APART double known(void) { return long_huge; }
            MAIN {
              WARM();
              printf("%g\\n", known());
              fflush(stdout);
              sink = -long_huge; // FAULT
            }""")
        for mode in PRECISE:
            run = self.watch(program, mode, flags=["--suppressions", self.write("rules", "overflow:known\n")])
            self.assert_finds(run, "overflow", 136)
            self.assertEqual(run.stdout, "inf\n")

    def test_a_saved_environment(self):
        program = self.build_warm("""
            MAIN {
              WARM();
              volatile long double x = __builtin_nansl("");
              for (volatile int i = 0; i < 3; i++)
                printf("%Lg\\n", nearbyintl(x)); // FAULT
            }""")
        for mode in PRECISE:
            self.assert_finds(self.keep_going(program, mode), "invalid", 1, count=3)

    def test_nothing_loses_a_masked_exception(self):
        for ending in ["_exit(0)", 'execlp("true", "true", NULL)', "feclearexcept(FE_OVERFLOW)",
                       "fesetenv(FE_DFL_ENV)", "pthread_exit(0)"]:
            with self.subTest(ending):
                program = self.build_warm(f"MAIN {{ WARM(); sink = long_huge; {ending}; }}")
                self.assert_finds_somewhere(self.keep_going(program, "masked"), "overflow")

    def test_nor_does_a_context_or_sigterm(self):
        for body in [
            "ucontext_t here; static volatile int is_back; getcontext(&here);"
            "if (!is_back++) { sink = long_huge; setcontext(&here); }",
            "if (!fork()) { sink = long_huge; raise(SIGTERM); } int status; wait(&status); printf(\"%d\", status);",
        ]:
            with self.subTest(body):
                program = self.build_warm(f"MAIN {{ WARM(); {body} }}")
                self.assert_finds_somewhere(self.keep_going(program, "masked"), "overflow")

    def in_child(self, body, fork="fork"):
        return self.build_warm(f"""
            #include <sys/syscall.h>
            static volatile int done;
            void *work(void *value) {{ sink = *(long double *)value; done = 1; sleep(100); puts("woken"); }}
            void in_thread(long double value) {{
              pthread_create(&(pthread_t){{0}}, 0, work, &value);
              while (!done) usleep(1000);
            }}
            MAIN {{
              WARM();
              setbuf(stdout, 0);
              pid_t (*split)(void) = dlsym(RTLD_DEFAULT, "{fork}") ?: fork;
              if (!split()) {{ {body}; _exit(0); }}
              int status;
              wait(&status);
              printf("%d", status);
            }}""", "-ldl")

    def test_an_abrupt_end_with_unread_flags_is_not_clean(self):
        for ending in ["raise(SIGKILL)", "syscall(SYS_exit_group, 0)",
                       'execl(arguments[0], memset(calloc(1, 1 << 20), 1, 1 << 19), NULL); raise(SIGKILL)']:
            with self.subTest(ending):
                program = self.in_child(ending)
                run = self.keep_going(program, "masked")
                self.assertEqual(run.returncode, 125, run.stderr)
                self.assertIn("ended abruptly", run.stderr)
                self.assert_clean(program, "unmasked")
        run = self.watch(self.build_warm("MAIN { WARM(); sink = long_huge; syscall(231, 0); }"), "masked")
        self.assertEqual(run.returncode, 125, run.stderr)

    def test_every_child_and_thread_has_its_last_check(self):
        for body, fork in [("sink = VALUE", "_Fork"), ("in_thread(VALUE); raise(SIGTERM)", "fork"),
                           ('sink = VALUE; execlp("true", "true", NULL)', "fork")]:
            with self.subTest(body):
                run = self.keep_going(self.in_child(body.replace("VALUE", "long_huge"), fork), "masked")
                self.assert_finds_somewhere(run, "overflow")
                self.assert_clean(self.in_child(body.replace("VALUE", "long_zero"), fork), "masked")

    def test_signals_that_are_blocked_through_syscall(self):
        program = self.build_warm("""
            #include <sys/syscall.h>
            void change(int how, uint64_t set) {
              long result = syscall(SYS_rt_sigprocmask, how, &set, &set, 8);
              sigset_t now;
              sigprocmask(SIG_BLOCK, 0, &now);
              printf("%ld %lx %lx %Lg\\n", result, set, *(uint64_t *)&now, long_huge / 3);
            }
            MAIN {
              WARM();
              change(SIG_BLOCK, -1);
              change(SIG_UNBLOCK, 1 << (SIGSEGV - 1));
              change(77, 0);
              printf("%ld", syscall(SYS_rt_sigprocmask, SIG_SETMASK, 8, 0, 8));
              printf("%d\\n", errno);
              sink = one / zero; // FAULT
              change(SIG_SETMASK, 0);
            }""")
        self.assert_finds(self.keep_going(program, "stepping"), "divide-by-zero", 1)

    def test_an_exec_that_fails_wakes_no_thread(self):
        program = self.build_warm("""
            static void *rest(void *unused) { printf("%d\\n", usleep(500000)); return unused; }
            MAIN {
              WARM();
              pthread_t thread;
              pthread_create(&thread, NULL, rest, NULL);
              usleep(100000);
              execlp("no-such-program", "", NULL);
              return pthread_join(thread, NULL);
            }""")
        self.assert_clean(program, "masked")

    def test_code_that_resets_the_unit_is_still_checked(self):
        program = self.build_warm('MAIN { WARM(); asm volatile("fninit"); sink = long_huge; }')
        for mode in PRECISE:
            self.assert_finds_somewhere(self.keep_going(program, mode), "overflow")

    def test_healthy_code_sees_nothing(self):
        program = self.build_warm("""
            #include <ucontext.h>
            void show(void) {
              fenv_t saved;
              fexcept_t flags;
              fegetenv(&saved);
              fegetexceptflag(&flags, FE_ALL_EXCEPT);
              printf("%x %x %x %x\\n", fetestexcept(FE_ALL_EXCEPT), flags, fegetexcept(), saved.__control_word);
            }
            void handle(int number) { show(); sink = long_zero + 1; show(); }
            MAIN {
              show();
              WARM();
              show();
              sink = long_zero + 3;
              show();
              ucontext_t here;
              static volatile int is_back;
              getcontext(&here);
              if (!is_back++) setcontext(&here);
              asm volatile("emms; fwait");
              show();
              signal(SIGUSR1, handle);
              raise(SIGUSR1);
              printf("%La %ld\\n", 1 / (long_zero + 3), lrintl(long_zero + 2.5));
              show();
            }""")
        for mode in [*PRECISE, "masked"]:
            self.assert_clean(program, mode)

    def test_exact_conversions_stay_exact_as_stepping_ends(self):
        self.assert_clean(self.build("""
            volatile long double x = 3;
            int main(void) {
              for (int i = 0; i < 5000; i++)
                if ((long)x != 3 || fetestexcept(FE_ALL_EXCEPT)) return 1;
            }"""))

    def test_an_exact_subnormal_quad_leaves_no_flag(self):
        program = self.build_warm("""
            MAIN {
              WARM();
              for (volatile int i = 3; i < 5; i++) {
                volatile _Float128 x = ldexpf128(1 / (_Float128)(6 - i), -16400);
                printf("%x\\n", fetestexcept(FE_ALL_EXCEPT));
                feclearexcept(FE_ALL_EXCEPT);
              }
            }""")
        for mode in [*PRECISE, "masked"]:
            run = self.keep_going(program, mode, flags=["--trap", "underflow"])
            self.assertEqual((run.stdout, [site[0] for site in run.sites]), ("30\n0\n", ["underflow"]))

    def test_the_programs_own_trap_reaches_its_handler(self):
        program = self.build_warm("""
            sigjmp_buf back;
            void caught(int number, siginfo_t *info, void *context) { siglongjmp(back, info->si_code); }
            MAIN {
              WARM();
              sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = caught, .sa_flags = SA_SIGINFO}, 0);
              feenableexcept(FE_DIVBYZERO);
              int code = sigsetjmp(back, 1);
              if (!code) sink = 1 / long_zero; // FAULT
              printf("%d\\n", code);
            }""")
        for mode in [*PRECISE, "masked"]:
            self.assert_finds(self.keep_going(program, mode), "divide-by-zero", 1)

    def test_fortran_sees_its_own_flags(self):
        for flags in [["-ffpe-summary=all"], ["-static-libgfortran"]]:
            program = self.build("""
                program flags
                  use ieee_exceptions
                  real(10), volatile :: x = 1e400_10
                  real(16), volatile :: q = 1e-4000_16
                  real(8), volatile :: y
                  logical :: raised(5)
                  x = x * 2
                  call ieee_get_flag(ieee_usual, raised(:3))
                  print *, raised(:3)
                  if (command_argument_count() == 0) stop
                  y = x ! FAULT
                  x = x / 2
                  q = q * q
                  call ieee_get_flag(ieee_all, raised)
                  print *, raised, y
                  stop
                end""", *flags, name="flags.f90")
            self.assert_clean(program)
            run = self.keep_going(program, "on")
            self.assert_finds(run, "overflow", 1)
            self.assertIn(self.call(program, "on").stderr, run.stderr)

    def test_numpy(self):
        self.assert_clean(self.python_with_numpy(), "-W", "ignore", "-c", """if True:
            import numpy as np
            x = np.array(["1e400", "nan", "1e30", "-1e400"], dtype=np.longdouble)
            for _ in range(2):
                print(x.astype(np.int64), x.astype(np.float64), x.astype(np.float32), float(x[0]), x < 1)
                print(np.ones(10000, np.longdouble).sum())""")


if __name__ == "__main__":
    main()
