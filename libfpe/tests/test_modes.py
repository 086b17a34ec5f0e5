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


class Runtimes(WatchedTest):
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
