"""A program sees its own handlers, masks and floating-point environment."""

from harness import BUILD, FPE, main
from watched import WatchedTest


class Handlers(WatchedTest):
    def test_own_handler_runs_after_the_report(self):
        for install in "signal(SIGFPE, quit)", "sysv_signal(SIGFPE, quit)", "sigset(SIGFPE, quit)":
            run = self.watch(self.build(f"""
                void quit(int number) {{ fputs("own handler\\n", stderr); _exit(3); }}
                int main(void) {{
                  {install};
                  sink = one / zero; // FAULT
                }}""", "-w"))
            self.assert_finds(run, "divide-by-zero", 3)
            self.assertRegex(run.stderr, "(?s)^fpe: divide-by-zero.*own handler")

    def test_sees_its_own_actions_masks_and_stack(self):
        self.assert_clean(self.build("""
            void count(int number) { sink++; }
            void *child(void *unused) {
              sigset_t set;
              stack_t stack;
              pthread_sigmask(SIG_BLOCK, 0, &set);
              sigaltstack(0, &stack);
              printf("%d %d\\n", sigismember(&set, SIGFPE), stack.ss_flags);
            }
            int main(void) {
              for (int number = 1; number < 32; number++) {
                struct sigaction old = {0};
                int first = signal(number, count) == SIG_DFL, error = sigaction(number, 0, &old);
                printf("%d %d %d %x\\n", first, error, old.sa_handler == count,
                       old.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESTART));
              }
              sigset_t set;
              sigfillset(&set);
              sigprocmask(SIG_BLOCK, &set, 0);
              pthread_t id;
              pthread_create(&id, 0, child, 0);
              pthread_join(id, 0);
              raise(SIGFPE);
              printf("%g while blocked\\n", sink);
              sigprocmask(SIG_UNBLOCK, &set, 0);
              printf("%g afterwards, descriptor %d\\n", sink, dup(0));
            }"""))

    def test_a_jump_restores_the_mask(self):
        for flags in [], ["-D_FORTIFY_SOURCE=2"], ["-fsanitize=address"]:
            self.assert_clean(self.build("""
                static sigjmp_buf back;
                static sigset_t all, now;
                void leave(int number) { sigprocmask(SIG_BLOCK, &all, 0); }
                void show(void) { sigprocmask(SIG_BLOCK, 0, &now), printf("%d", sigismember(&now, SIGFPE)); }
                int main(void) {
                  sigfillset(&all);
                  signal(SIGUSR1, leave), raise(SIGUSR1), show();
                  for (volatile int round = 0; round < 4; round++) {
                    sigprocmask(round & 1 ? SIG_BLOCK : SIG_UNBLOCK, &all, 0);
                    if (!sigsetjmp(back, round & 2)) {
                      sigprocmask(round & 1 ? SIG_UNBLOCK : SIG_BLOCK, &all, 0);
                      siglongjmp(back, 1);
                    }
                    show();
                  }
                }""", *flags))

    def test_an_ignored_signal_is_inherited(self):
        run = self.keep_going(self.build("""
            int main(int count, char **arguments) {
              if (count > 1) return printf("%d", raise(SIGFPE)) < 0;
              char *again[] = {arguments[0], "child", NULL};
              signal(SIGFPE, SIG_IGN);
              posix_spawn(&(pid_t){0}, *again, 0, 0, again, environ), wait(0);
              if (!vfork()) execv(*again, again);
              wait(0);
              execv("no-such-program", again);
              sink = one / zero; // FAULT
              execv(*again, again);
            }"""))
        self.assertEqual(run.stdout, "000")
        self.assert_finds(run, "divide-by-zero", 1)

    def test_segv_that_is_handled_is_no_crash(self):
        self.assert_clean(self.build("""
            char *page;
            sigjmp_buf back;
            void repair(int number, siginfo_t *info, void *context) {
              if (info->si_addr != page) siglongjmp(back, 1);
              mprotect(page, 4096, PROT_WRITE);
            }
            int main(void) {
              sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = repair, .sa_flags = SA_SIGINFO}, 0);
              page = mmap(0, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
              *(volatile char *)page = 1;
              if (!sigsetjmp(back, 1)) *(volatile char *)8 = 1;
              puts("carried on");
            }"""))

    def test_segv_whose_handler_ends_the_process(self):
        for ending, status in [
            ("_exit(3)", 3),
            ("exit(4)", 4),
            ("abort()", 134),
            ("signal(number, SIG_DFL)", 139),
            ("signal(number, SIG_DFL); raise(number)", 139),
        ]:
            with self.subTest(ending):
                run = self.watch(self.build(f"""
                    void quit(int number) {{ {ending}; }}
                    int main(void) {{
                      signal(SIGSEGV, quit);
                      *(volatile char *)8 = 1; // FAULT
                    }}"""))
                self.assert_finds(run, "segv", status)

    def test_watching_outlasts_a_jump_from_a_handler(self):
        program = self.build("""
            sigjmp_buf back;
            void leave(int number) { siglongjmp(back, 1); }
            int main(int argc, char **argv) {
              signal(atoi(argv[1]), leave);
              if (!sigsetjmp(back, 1)) raise(atoi(argv[1]));
              signal(atoi(argv[1]), SIG_DFL);
              sink = one / zero; // FAULT
            }""")
        for number in "14", "11", "8":
            self.assert_finds(self.watch(program, number), "divide-by-zero", 136)

    def test_trap_in_a_handler_that_blocks_everything(self):
        run = self.keep_going(self.build("""
            void tick(int number) {
              sink = one / zero; // FAULT
            }
            int main(void) {
              sigset_t set;
              sigfillset(&set);
              sigaction(SIGUSR1, &(struct sigaction){.sa_handler = tick, .sa_mask = set}, 0);
              sigprocmask(SIG_SETMASK, &set, 0);
              raise(SIGUSR1);
              sigdelset(&set, SIGUSR1);
              sigsuspend(&set);
              printf("%g\\n", sink);
            }"""))
        self.assert_finds(run, "divide-by-zero", 1)

    def test_handler_that_returns_does_not_loop(self):
        run = self.watch(self.build("""
            void note(int number) { printf("%g\\n", one / huge); }
            int main(void) {
              signal(SIGFPE, note);
              printf("%g\\n", one / zero); // FAULT
            }"""))
        self.assert_finds(run, "divide-by-zero", 1)
        self.assertEqual(run.stdout, "1e-300\ninf\n")

    def test_own_trap_reaches_own_handler_when_keeping_going(self):
        run = self.keep_going(self.build("""
            sigjmp_buf back;
            void leave(int number) { puts("caught"); siglongjmp(back, 1); }
            int main(void) {
              signal(SIGFPE, leave);
              feenableexcept(FE_DIVBYZERO);
              if (!sigsetjmp(back, 1))
                sink = one / zero; // FAULT
            }"""))
        self.assert_finds(run, "divide-by-zero", 1)

    def test_program_never_sees_the_reporter(self):
        run = self.keep_going(self.build("""
            void child_ended(int number) { puts("SIGCHLD"); }
            int main(void) {
              signal(SIGCHLD, child_ended);
              errno = 77;
              sink = one / zero; // FAULT
              printf("%d ", *(volatile int *)&errno);
              printf("%d %d\\n", waitpid(-1, 0, __WALL), dup(0));
            }"""))
        self.assert_finds(run, "divide-by-zero", 1)


class Environment(WatchedTest):
    def test_proper_use_of_fenv(self):
        self.assert_clean(self.build("""
            volatile long double long_zero;
            void show(void) { printf("%x %x\\n", fegetexcept(), fetestexcept(FE_ALL_EXCEPT)); }
            int main(void) {
              fenv_t outer, inner;
              fexcept_t flags;
              show();
              feholdexcept(&outer);
              sink = zero / zero;
              feholdexcept(&inner);
              sink = 1 / long_zero;
              feupdateenv(&inner);
              sink = huge * huge;
              fegetexceptflag(&flags, FE_ALL_EXCEPT);
              feupdateenv(&outer);
              show();
              sink = long_zero + 1;
              feclearexcept(FE_ALL_EXCEPT);
              feraiseexcept(FE_INVALID | FE_OVERFLOW);
              show();
              fesetexceptflag(&flags, FE_ALL_EXCEPT);
              sink = long_zero + 1;
              int old = fedisableexcept(FE_DIVBYZERO);
              sink = one / zero;
              feenableexcept(old);
              fegetenv(&outer);
              printf("%x %x\\n", outer.__control_word, outer.__mxcsr);
            }"""))

    def test_watching_outlasts(self):
        for statements in [
            "fesetenv(FE_DFL_ENV);",
            "fesetmode(FE_DFL_MODE);",
            "fenv_t saved; feholdexcept(&saved); fesetenv(&saved);",
            "feenableexcept(fedisableexcept(FE_ALL_EXCEPT));",
        ]:
            with self.subTest(statements):
                program = self.build(f"int main(void) {{ {statements}\nsink = one / zero; // FAULT\n}}")
                self.assert_finds(self.watch(program), "divide-by-zero", 136)

    def test_traps_switched_off_for_good_fail_the_run(self):
        run = self.watch(self.build("int main(void) { fedisableexcept(FE_ALL_EXCEPT); sink = one / zero; }"))
        self.assertIn("switched traps off", run.stderr)
        self.assertEqual((run.returncode, self.call(FPE, "report", run.out).returncode), (125, 125))

    def test_fortran_ieee_modules_and_own_traps(self):
        program = self.build("""
            subroutine careful(x)
              use ieee_arithmetic
              real :: x
              real, volatile :: y
              logical :: raised
              call ieee_set_halting_mode(ieee_divide_by_zero, .false.)
              y = 1 / x
              call ieee_get_flag(ieee_divide_by_zero, raised)
              call ieee_set_flag(ieee_overflow, .true.)
              print *, raised, ieee_value(x, ieee_quiet_nan), ieee_value(x, ieee_positive_inf)
            end subroutine
            program ieee
              real, volatile :: x = 0
              call careful(x)
              print *, 2 / x ! FAULT
            end program""", "-ffpe-trap=underflow", name="ieee.f90")
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_fenv_in_a_plugin_of_a_program_without_libm(self):
        library = self.library("""
            void work(void) { fenv_t e; feholdexcept(&e); sink = zero / zero; fesetenv(&e); }""")
        self.assert_clean(self.build("""
            int main(int argc, char **argv) {
              ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "work"))();
            }""", "-Wl,--as-needed"), library)


class Runtimes(WatchedTest):
    def test_exceptions_and_pthread_exit_under_a_c_main(self):
        library = self.build("""
            struct noisy { ~noisy() { puts("unwound"); } };
            void *leave(void *) { noisy n; pthread_exit(0); }
            extern "C" void work() {
              try { noisy n; throw 7; } catch (int n) { printf("%d\\n", n); }
              pthread_t id;
              pthread_create(&id, 0, leave, 0);
              pthread_join(id, 0);
              Dl_info where;
              dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &where);
              puts(where.dli_fname);
            }""", "-shared", "-fPIC", name="plugin.cc")
        run = self.keep_going(self.build("""
            int main(int argc, char **argv) {
              sink = one / zero; // FAULT
              ((void (*)(void))dlsym(dlopen(argv[1], RTLD_LAZY), "work"))();
            }"""), library)
        self.assert_finds(run, "divide-by-zero", 1)

    def test_dlopen_uses_its_callers_run_path(self):
        (self.dir / "private").mkdir()
        self.library("int answer = 42;").rename(self.dir / "private/libplugin.so")
        self.assert_clean(self.build("""
            int main(void) {
              printf("%d %d\\n", *(int *)dlsym(dlopen("libplugin.so", RTLD_NOW), "answer"), !dlerror());
            }""", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/private"))

    def test_address_sanitizer(self):
        source = """
            void *work(void *block) {
              sink = one / zero; // FAULT
              return block;
            }
            int main(int argc, char **argv) {
              pthread_t id;
              volatile char *block = malloc(8);
              pthread_create(&id, 0, work, 0);
              pthread_join(id, 0);
              block[argc * 4] = 1;
              free((void *)block);
            }"""
        quiet = {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
        for compiler in "gcc", "clang":
            with self.subTest(compiler):
                program = self.build(source, "-fsanitize=address", compiler=compiler)
                self.assert_finds(self.watch(program, env=quiet), "divide-by-zero", 1)
                run = self.watch(program, "overrun", flags=["--keep-going"], env=quiet)
                self.assertIn("heap-buffer-overflow", run.stderr)

    def test_other_sanitizers(self):
        source = 'int main(void) {\nprintf("%g", one / zero); // FAULT\nfflush(stdout); _exit(0); }'
        for compiler, sanitizer in ("clang", "thread"), ("gcc", "thread"), ("gcc", "leak"):
            with self.subTest(compiler=compiler, sanitizer=sanitizer):
                program = self.build(source, f"-fsanitize={sanitizer}", compiler=compiler)
                if any(self.call(program).returncode for _ in range(5)):
                    self.skipTest("this sanitizer cannot run on this kernel")
                self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_exception_under_address_sanitizer(self):
        source = "int main() { try { throw 1; } catch (int) {} fflush(stdout); _exit(0); }"
        self.assert_clean(self.build(source, "-fsanitize=address", name="throws.cc"))

    def test_stack_leftovers_are_not_cleared(self):
        self.assert_clean(self.build("""
            __attribute__((noipa)) void litter(void) { volatile int a[999]; for (int i = 0; i < 999; i++) a[i] = i; }
            __attribute__((noipa)) int sum(void) { volatile int a[999], s = 0; for (int i = 0; i < 900; i++) s += a[i] == i; return s; }
            int main(void) {
              signal(SIGUSR1, SIG_IGN);
              litter();
              printf("%d\\n", sum());
            }""", "-w"))


class Header(WatchedTest):
    SOURCE = """
        #include <fpe/fpe.h>
        void *other(void *unused) {
          sink = huge * huge; // FAULT
          return 0;
        }
        int main(void) {
          fpe_label_number("event", 1234);
          fpe_pause();
          fpe_pause();
          fpe_resume();
          sink = zero / zero;
          pthread_t id;
          pthread_create(&id, 0, other, 0);
          pthread_join(id, 0);
          fpe_resume();
          sink = huge * huge; // FAULT
          fprintf(stderr, "loaded %d\\n", fpe_is_loaded());
        }"""

    def test_c_and_cxx(self):
        for name, compiler, flags in [
            ("program.c", "gcc", ["-std=c99", "-pedantic"]),
            ("program.c", "gcc", ["-fno-pie", "-no-pie"]),
            ("program.c", "clang", ["-fno-pie", "-no-pie"]),
            ("program.cc", "g++", []),
        ]:
            with self.subTest(compiler=compiler, flags=flags):
                program = self.build(self.SOURCE, *flags, name=name, compiler=compiler)
                self.assertEqual(self.call(program).stderr, "loaded 0\n")
                run = self.keep_going(program)
                self.assert_finds(run, "overflow", 1)
                labels = {found["blame"]["line"]: found["process"].get("label") for found in run.findings}
                self.assertEqual(labels, dict(zip(self.lines, [None, "event 1234"])))

    def test_fortran(self):
        module = self.compile("gfortran", BUILD / "include/fpe/fpe.f90", "-c", "-std=f2008", "-Wall", "-Werror")
        run = self.keep_going(self.build("""
            program labelled
              use fpe
              real, volatile :: x = 0
              call fpe_pause()
              print *, x / x
              call fpe_resume()
              call fpe_label_number('event', 77)
              print *, 1 / x ! FAULT
            end program""", module, name="labelled.f90"))
        self.assert_finds(run, "divide-by-zero", 1)
        self.assertIn("event 77", run.stderr)


if __name__ == "__main__":
    main()
