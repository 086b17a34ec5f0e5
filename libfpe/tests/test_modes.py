"""Code that sets the floating-point modes itself stays watched, and sees none of our traps."""

import os
import shutil

from harness import BUILD, main
from watched import WatchedTest

INTRINSICS = ["-include", "xmmintrin.h"]
FLUSHES_A_WHILE = """
    void work(void) {
      unsigned saved = _mm_getcsr();
      _mm_setcsr(0x9fc0);
      sink = one / zero; // FAULT
      printf("%x %x %g\\n", saved, _mm_getcsr(), 1e-300 / huge * 1e290);
      _mm_setcsr(saved);
    }
    """


class Intrinsics(WatchedTest):
    def test_in_each_encoding(self):
        for flags in ["-O0", "-O2", "-O0 -no-pie -fno-pie", "-O2 -mavx", "-O0 -mavx -no-pie -fno-pie"]:
            with self.subTest(flags):
                if "avx" in flags:
                    self.need_cpu("avx")
                program = self.build(FLUSHES_A_WHILE + "int main(void) { work(); }", *INTRINSICS, *flags.split())
                self.assert_finds(self.watch(program), "divide-by-zero", 136)
                self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_without_unwind_tables(self):
        for level in "-O0", "-O2", "-Os":
            with self.subTest(level):
                source = FLUSHES_A_WHILE + "int main(void) { work(); }"
                program = self.build(source, *INTRINSICS, level, "-fno-asynchronous-unwind-tables")
                self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_under_poison(self):
        program = self.build(FLUSHES_A_WHILE + "int main(void) { work(); work(); }", *INTRINSICS, "-O2")
        run = self.keep_going(program, flags=["--poison"])
        self.assertEqual({(kind, line) for kind, line, _ in run.sites}, {("divide-by-zero", *self.lines)})

    def test_in_a_plugin_that_is_loaded_twice(self):
        plugin = self.library(FLUSHES_A_WHILE + "__attribute__((constructor)) void start(void) { work(); }", *INTRINSICS)
        loader = self.build(
            "int main(int n, char **w) { for (volatile int i = 0; i < 2; i++) dlclose(dlopen(w[1], RTLD_NOW)); }"
        )
        self.assert_finds(self.keep_going(loader, plugin), "divide-by-zero", 1, count=2)

    def test_short_instructions_side_by_side_and_a_branch_between_them(self):
        source = r"""
            int main(int count, char **words) {
              unsigned modes = 0x7f80, seen = 0;
              for (volatile int skip = 0; skip < 2; skip++) {
                __asm__ volatile("test %2, %2; jnz 1f; ldmxcsr (%0); 1: stmxcsr (%1); ldmxcsr (%1); stmxcsr (%0)"
                                 : : "D"(&modes), "S"(&seen), "r"(skip) : "memory", "cc");
                printf("%x %x %.17g\n", modes, seen, one / 10);
              }
              sink = one / zero; // FAULT
            }"""
        for flags in [], ["-no-pie", "-fno-pie"]:
            self.assert_finds(self.keep_going(self.build(source, *flags)), "divide-by-zero", 1)

    def test_bytes_that_only_look_like_it_are_left_alone(self):
        self.assert_clean(
            self.build(
                r"""
                extern const unsigned char table[];
                __asm__(".text; table: .byte 0x0f, 0xae, 0x54, 0x24, 0xfc, 0xc3");
                int main(void) {
                  volatile unsigned long inside = 0xc3fc2454ae0f;
                  printf("%lx %x\n", inside, *(const unsigned *)table);
                }"""
            )
        )

    def test_the_programs_own_trap_and_handler(self):
        program = self.build(
            """
            static void caught(int number) { puts("caught"); exit(0); }
            int main(void) {
              signal(SIGFPE, caught);
              feenableexcept(FE_DIVBYZERO);
              unsigned saved = _mm_getcsr();
              _mm_setcsr(saved | 0x1f80);
              sink = one / zero; // FAULT
              puts("masked");
              _mm_setcsr(saved);
              sink = one / zero; // FAULT
            }""",
            *INTRINSICS,
        )
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_a_bad_address_is_blamed_on_its_line(self):
        program = self.build(
            """
            int main(void) {
              __asm__ volatile("ldmxcsr (%0)" : : "r"(0L)); // FAULT
            }"""
        )
        self.assert_finds(self.watch(program), "segv", 139)

    def test_a_module_that_cannot_be_patched_is_a_gap(self):
        (self.dir / "lib").mkdir()
        alone = shutil.copy(BUILD / "lib" / "libfpe.so", self.dir / "lib")
        program = self.build(FLUSHES_A_WHILE + "int main(void) { work(); }", *INTRINSICS)
        run = self.call(program, env={"LD_PRELOAD": alone})
        self.assertIn("could not be patched", run.stderr)


class Holds(WatchedTest):
    def fortran(self, body, *flags):
        declarations = "use ieee_exceptions\nreal, volatile :: x = 0, y\nlogical :: old, all(5)\n"
        source = f"program p\n{declarations}type(ieee_status_type) :: status\n{body}\nend program"
        return self.build(source, *flags, name="halting.f90")

    def assert_held(self, program):
        run = self.watch(program)
        self.assertEqual((run.returncode, run.findings), (0, []), run.stderr)
        self.assertRegex(run.stderr, f"held its traps off.*{program.name}|{program.name}.*held its traps off")

    def assert_gap(self, *command):
        run = self.watch(*command)
        self.assertEqual((run.returncode, run.findings), (125, []), run.stderr)
        self.assertIn("switched traps off", run.stderr)

    def test_fortran_sees_only_its_own_halting_modes(self):
        for flags in [], ["-ffpe-trap=zero"], ["-static-libgfortran"]:
            self.assert_clean(self.fortran("call ieee_get_halting_mode(ieee_all, all)\nprint *, all", *flags))

    def test_watching_outlasts_fortrans_holds(self):
        get, off = "call ieee_get_halting_mode(ieee_divide_by_zero, old)", "call ieee_set_halting_mode(ieee_divide_by_zero, .false.)"
        back = "call ieee_set_halting_mode(ieee_divide_by_zero, old)"
        for steps in [
            [get, off, "y = 1 / x", back],
            [get, off, get, off, back, "y = 1 / x", back],
            ["call ieee_get_status(status)", off, "y = 1 / x", "call ieee_set_status(status)"],
        ]:
            with self.subTest(steps):
                self.assert_held(self.fortran("\n".join(steps)))
                program = self.fortran("\n".join([*steps, "print *, 2 / x ! FAULT"]))
                self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_a_hold_that_ends_is_counted(self):
        for statements in [
            "fenv_t saved; feholdexcept(&saved); sink = one / zero; fesetenv(&saved);",
            "int old = fedisableexcept(FE_ALL_EXCEPT); sink = one / zero; feclearexcept(FE_ALL_EXCEPT); feenableexcept(old);",
            "fpe_pause(); sink = one / zero; fpe_resume();",
        ]:
            with self.subTest(statements):
                self.assert_held(self.build(f"#include <fpe/fpe.h>\nint main(void) {{ {statements} }}"))

    def test_a_mask_that_is_set_by_name_is_a_hold(self):
        start = """
            #include <xmmintrin.h>
            int main(void) {
              unsigned saved = _mm_getcsr();
              _mm_setcsr(saved | MASK);
              sink = zero / zero;"""
        end = "\n_mm_setcsr(saved | (_mm_getcsr() & _MM_EXCEPT_MASK));\n"
        for compiler, level, mask in [("gcc", "-O0", 0x80), ("gcc", "-O2", 0x480), ("clang", "-O2", 0x80)]:
            with self.subTest(compiler=compiler, level=level):
                flags = level, f"-DMASK={mask}"
                self.assert_gap(self.build(start + "}", *flags, compiler=compiler))
                self.assert_held(self.build(start + end + "}", *flags, compiler=compiler))
                program = self.build(start + end + "sink = zero / zero; // FAULT\n}", *flags, compiler=compiler)
                self.assert_finds(self.watch(program), "invalid", 136)

    def test_a_hold_that_never_ends_is_a_gap(self):
        self.assert_gap(self.fortran("call ieee_set_halting_mode(ieee_all, .false.)\nprint *, 1 / x"))
        self.assert_gap(
            self.build("int main(void) { fedisableexcept(FE_ALL_EXCEPT); sink = one / zero; feclearexcept(FE_ALL_EXCEPT); }")
        )
        self.assert_gap(
            self.build(
                """
                int main(void) {
                #pragma omp parallel num_threads(2)
                  if (gettid() != getpid()) {
                    fedisableexcept(FE_ALL_EXCEPT);
                    sink = one / zero;
                  }
                }""",
                "-fopenmp",
            )
        )

    def test_however_the_process_ends(self):
        program = self.build(
            """
            static int ends[2];
            static void *hold(void *waits) {
              fenv_t saved;
              feholdexcept(&saved);
              sink = one / zero;
              if (waits && write(ends[1], "", 1))
                pause();
              return NULL;
            }
            int main(int count, char **words) {
              pthread_t thread;
              pid_t child = 0;
              pipe(ends);
              switch (*words[1]) {
              case 'e': hold(NULL); execlp("true", "true", NULL); break;
              case 'q': hold(NULL); quick_exit(0);
              case 't': pthread_create(&thread, NULL, hold, ends); break;
              case 'k': if (!(child = fork())) hold(ends);
              }
              read(ends[0], &(char){0}, 1);
              return child && (kill(child, SIGTERM) || wait(NULL) < 0);
            }"""
        )
        for ending in "exec", "quick_exit", "thread", "kill":
            with self.subTest(ending):
                self.assert_gap(program, ending)

    def test_a_thread_does_not_inherit_a_hold(self):
        program = self.build(
            """
            static void *divide(void *unused) {
              sink = one / zero; // FAULT
              return unused;
            }
            int main(void) {
              fenv_t saved;
              pthread_t thread;
              feholdexcept(&saved);
              pthread_create(&thread, NULL, divide, NULL);
              fesetenv(&saved);
              pthread_join(thread, NULL);
            }"""
        )
        self.assert_finds(self.watch(program), "divide-by-zero", 136)


class Runtimes(WatchedTest):
    def test_a_plugin_that_binds_deeply(self):
        loader = self.build(
            """
            int main(int count, char **words) {
              int mode = *words[2] == 'l' ? RTLD_LAZY : RTLD_NOW;
              ((void (*)(void))dlsym(dlopen(words[1], mode | RTLD_DEEPBIND), "work"))();
            }"""
        )
        plugin = self.library(
            """
            void work(void) {
              sigset_t all;
              sigfillset(&all);
              sigprocmask(SIG_BLOCK, &all, NULL);
              signal(SIGFPE, SIG_DFL);
              printf("%x %x ", fetestexcept(FE_ALL_EXCEPT), fegetexcept());
              printf("%Lg\\n", one / 3.0L);
              fesetenv(FE_DFL_ENV);
              sink = one / zero; // FAULT
            }""",
            "-Wl,-z,relro",
        )
        for mode, flags in ("lazy", []), ("now", []), ("now", ["--poison"]):
            self.assert_finds(self.keep_going(loader, plugin, mode, flags=flags), "divide-by-zero", 1)

    def test_another_namespace_is_a_gap(self):
        plugin = self.library("void work(void) { fesetenv(FE_DFL_ENV); sink = one / zero; feclearexcept(FE_ALL_EXCEPT); }")
        loader = self.build(
            """
            int main(int count, char **words) {
              ((void (*)(void))dlsym(dlmopen(LM_ID_NEWLM, words[1], RTLD_NOW), "work"))();
            }"""
        )
        run = self.watch(loader, plugin)
        self.assertEqual(run.returncode, 125, run.stderr)
        self.assertIn("dlmopen", run.stderr)

    def test_fenv_by_name_from_libm(self):
        program = self.build(
            """
            int main(void) {
              void *libm = dlopen("libm.so.6", RTLD_NOW);
              printf("%x\\n", ((int (*)(void))dlsym(libm, "fegetexcept"))());
              ((int (*)(const fenv_t *))dlsym(libm, "fesetenv"))(FE_DFL_ENV);
              sink = one / zero; // FAULT
            }"""
        )
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_a_static_libgfortran(self):
        program = self.build(
            """
            program p
              real, volatile :: x = 0
              print *, 1 / x ! FAULT
            end program""",
            "-static-libgfortran",
            name="static.f90",
        )
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_intels_fortran(self):
        folder = os.environ.get("FPE_INTEL_RUNTIME") or self.skipTest(
            "FPE_INTEL_RUNTIME does not name a folder with libifcoremt.so.5"
        )
        program = self.build(
            """
            int for_set_fpe_(const int *);
            int main(void) {
              for_set_fpe_(&(int){0x10000});
              sink = one / zero; // FAULT
            }""",
            f"{folder}/libifcoremt.so.5",
            f"-Wl,-rpath,{folder},--disable-new-dtags",
        )
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)


if __name__ == "__main__":
    main()
