"""Infinities and NaNs that libraries make on purpose stop no program, and hide no fault."""

import os
import re
from pathlib import Path

from harness import main
from watched import WatchedTest

LIBRARY = """
    double limits[3];
    static int is_ready;
    void set_up(void) { double zero = 0, one = 1; limits[0] = zero / zero; limits[1] = one / zero; }
    void set_up_once(void) { if (!is_ready) { double zero = 0; limits[2] = -1 / zero; is_ready = 1; } }
    double infinity(void) { volatile double zero = 0; return 1 / zero; }

    double setting;
    __attribute__((noinline)) void fetch(double *value) { *value = setting; }
    double of_argument(double x) { return 1 / x; }
    double of_global(double x) { return 1 / setting; }
    double of_callee(double x) { double h = 0; fetch(&h); return 1 / h; }
    double of_choice(double x) { double h = 0; if (x > 0) h = 2; return 1 / h; }
    double of_pole(double x) { double zero = 0; if (x == 0) return -1 / zero; return x; }
    double of_empty_mean(double x) {
      double sum = 0, count = 0;
      for (int i = 0; i < (int)x; i++) sum += limits[i], count += 1;
      return sum / count;
    }"""
FAULTS = re.findall(r"of_\w+", LIBRARY)
SETS_UP = """
    void set_up(void), set_up_once(void);
    double infinity(void);
    int main(void) { set_up(); set_up(); set_up_once(); printf("%g\\n", infinity()); }"""

# Each exception of a scalar function must be raised inside libm by its vector form too. The overflow of
# powf is not, and has a test of its own.
LIBMVEC_HANDS_OVER = r"""
    #include <ucontext.h>
    static volatile int raised_in_libm;
    static void on_trap(int number, siginfo_t *info, void *data) {
      mcontext_t *machine = &((ucontext_t *)data)->uc_mcontext;
      Dl_info where;
      if (number == SIGFPE && dladdr(info->si_addr, &where) && strstr(where.dli_fname, "libm.so"))
        raised_in_libm |= machine->fpregs->mxcsr & 13;
      machine->fpregs->mxcsr = number == SIGFPE ? 0x1f80 : 0x1f80 & ~(13 << 7);
      machine->gregs[REG_EFL] ^= 0x100;
    }
    #define CHECK(T, BYTES, ISA, suffix) do { \
      typedef T V __attribute__((vector_size(BYTES))); \
      char symbol[64]; \
      sprintf(symbol, "%s" suffix, name); \
      T (*scalar)(T, T) = dlsym(libm, symbol); \
      sprintf(symbol, "_ZGV" ISA "N%zu%s_%s" suffix, BYTES / sizeof(T), two ? "vv" : "v", name); \
      V (*vector)(V, V) = dlsym(libmvec, symbol); \
      for (int i = 0; vector && i < COUNT * (two ? COUNT : 1); i++, calls++) { \
        V x = (V){0} + (T)(strcmp(name, "acosh") ? 0.5 : 2), y = x; \
        volatile T a = x[1] = values[i % COUNT], b = y[1] = values[i / COUNT]; \
        __builtin_ia32_ldmxcsr(0x1f80 & ~(13 << 7)); \
        raised_in_libm = 0; scalar(a, b); \
        int wanted = raised_in_libm & ~(strstr(symbol, "powf") ? FE_OVERFLOW : 0); \
        raised_in_libm = 0; vector(x, y); \
        __builtin_ia32_ldmxcsr(0x1f80); \
        if (wanted & ~raised_in_libm) printf("%s(%g, %g) loses %d\n", symbol, a, b, wanted); \
      } } while (0)
    int main(void) {
      static const double values[] = {0, -0.0, 1, -1, 2, -2.5, 40, 89, 130, 310, 711, -711, 1030, 1e-40, 1e-310,
                                      38.6, 88.8, 128, 308.3, 709.9, 1024, 3e38, -3e38,
                                      1.7e308, -1.7e308, INFINITY, -INFINITY, NAN};
      enum { COUNT = sizeof values / sizeof *values };
      struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
      sigaction(SIGFPE, &action, 0), sigaction(SIGTRAP, &action, 0);
      void *libm = dlopen("libm.so.6", RTLD_NOW), *libmvec = dlopen("libmvec.so.1", RTLD_NOW);
      char names[] = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 "
                     "hypot log log10 log1p log2 pow sin sinh tan tanh";
      int calls = 0;
      for (char *name = strtok(names, " "); name; name = strtok(0, " ")) {
        int two = strstr("atan2 hypot pow", name) && strcmp(name, "atan") && strcmp(name, "tan");
        CHECK(double, WIDTH, LETTER, "");
        CHECK(float, WIDTH, LETTER, "f");
      }
      return calls < 100;
    }"""

EXPONENTIALS = """
    program attenuation
      real(8) :: depth(64), through(64)
      integer :: k, n
      do n = 0, command_argument_count()
        depth = [(1d3 * 10d0**(k * 4), k = 1, 64)]
        if (n > 0) depth(37) = -depth(37)
        call transmit(64, depth, through)
      end do
      print *, sum(through)
    end program
    subroutine transmit(n, depth, through)
      integer :: n, k
      real(8) :: depth(n), through(n)
      do k = 1, n
        through(k) = exp(-depth(k)) ! FAULT
      end do
    end subroutine"""

# Named as Intel's: two doubles, and an overflow on the way for any large argument.
SVML = """
    #include <emmintrin.h>
    __attribute__((noipa)) __m128d __svml_exp2(__m128d x) {
      return _mm_and_pd(_mm_cmpgt_pd(x, _mm_set1_pd(-1e3)), x * x);
    }"""
CALLS_SVML = """
    #include <emmintrin.h>
    __m128d __svml_exp2(__m128d);
    int main(int argc, char **argv) {
      for (int i = 0; i < 1000; i++)
        sink = __svml_exp2((__m128d){1, i == 900 && argc > 1 ? huge : -LARGE})[1]; // FAULT
    }"""


class Constants(WatchedTest):
    def installed(self, level: str, compiler: str = "gcc") -> Path:
        """As conda would have it."""
        self.write("env/conda-meta/limits-1.json", '{"files": ["liblimits.so"]}')
        source = self.write("limits.c", LIBRARY)
        return self.compile(compiler, source, level, "-shared", "-fPIC", output="env/liblimits.so")

    def test_a_librarys_constants_are_counted(self):
        for level in "-O0", "-O2":
            with self.subTest(level):
                run = self.watch(self.build(SETS_UP, self.installed(level)))
                self.assertEqual((run.stdout, run.returncode), ("inf\n", 0), run.stderr)
                self.assertIn(self.passed(run, "deliberate")["liblimits.so"], (6, 4))  # 4 if vectorised

    def test_what_depends_on_an_input_is_reported(self):
        calls = "".join(f"double {name}(double); sink = {name}(zero); // FAULT\n" for name in FAULTS)
        for level in "-O0", "-O2", "-O3":
            with self.subTest(level):
                run = self.keep_going(self.build(f"int main(void) {{\n{calls}}}", self.installed(level)))
                self.assertEqual(sorted(line for _, line, _ in run.sites), self.lines, run.stderr)

    def test_the_users_own_constants_are_reported(self):
        library = self.installed("-O2")
        program = self.build(SETS_UP, library)
        self.assertEqual(self.watch(program, flags=["--strict"]).returncode, 136)
        self.write("env/conda-meta/limits-1.json", '{"files": ["libother.so"]}')
        self.assertEqual(self.watch(program).returncode, 136)
        self.assertEqual(self.watch(program, flags=["--library", "env", "--library", "/opt"]).returncode, 0)

    def test_a_trap_of_the_programs_own_is_explained(self):
        program = self.build(SETS_UP.replace("{ set_up();", "{ feenableexcept(FE_DIVBYZERO); set_up();"),
                             self.installed("-O0"))
        run = self.watch(program)
        self.assertEqual((self.call(program).returncode, run.returncode), (-8, 136))
        self.assertIn("Fix: the library does this on purpose", run.stderr)

    def test_hwloc_starts_libxml2(self):
        if not Path("/usr/include/hwloc.h").exists():
            self.skipTest("hwloc is not installed")
        self.assert_clean(self.build("""
            #include <hwloc.h>
            int main(void) {
              hwloc_topology_t topology; char *xml; int size;
              hwloc_topology_init(&topology); hwloc_topology_load(topology);
              return hwloc_topology_export_xmlbuffer(topology, &xml, &size, 0);
            }""", "-lhwloc"))

    def test_petsc_marks_a_domain_error(self):
        self.need_program("pkg-config")
        flags = self.call("pkg-config", "--cflags", "--libs", "petsc")
        if flags.returncode:
            self.skipTest("PETSc is not installed")
        program = self.build("""
            #define one petsc_one
            #define zero petsc_zero
            #include <petscsnes.h>
            static PetscErrorCode residual(SNES snes, Vec x, Vec f, void *is_polite) {
              const PetscScalar *h; PetscScalar *r;
              VecGetArrayRead(x, &h); VecGetArray(f, &r);
              if (is_polite && h[0] < 0) SNESSetFunctionDomainError(snes);
              else r[0] = sqrt(h[0]) - 0.1; // FAULT
              VecRestoreArrayRead(x, &h); VecRestoreArray(f, &r);
              return 0;
            }
            int main(int argc, char **argv) {
              SNES snes; Vec x, f; Mat J;
              PetscInitialize(0, 0, 0, 0);
              VecCreateSeq(PETSC_COMM_SELF, 1, &x); VecDuplicate(x, &f); VecSet(x, 4);
              MatCreateSeqDense(PETSC_COMM_SELF, 1, 1, 0, &J);
              SNESCreate(PETSC_COMM_SELF, &snes); SNESSetFunction(snes, f, residual, argv[1]);
              SNESSetJacobian(snes, J, J, SNESComputeJacobianDefault, 0);
              SNESSolve(snes, 0, x);
              return PetscFinalize();
            }""", *flags.stdout.split(), compiler="mpicc")
        self.assert_clean(program, "polite")
        self.assertEqual([site[:2] for site in self.watch(program).sites], [("invalid", self.lines[0])])


class VectorFunctions(WatchedTest):
    def test_only_the_hit_that_is_an_error_is_reported(self):
        self.need_cpu("avx2")
        program = self.build(EXPONENTIALS, "-O3", "-march=x86-64-v3", "-fno-inline", name="exp.f90")
        self.assert_clean(program)
        self.assertGreater(self.passed(self.watch(program), "inner")["libmvec.so.1"], 0)
        self.assert_finds(self.watch(program, "later"), "overflow", 136)
        self.assertIn("libmvec's own", self.watch(program, flags=["--strict"]).findings[0]["fix"])

    def check_svml(self, *flags: str | Path) -> None:
        program = self.build(CALLS_SVML, *flags)
        run = self.watch(program)
        self.assertEqual((run.returncode, run.findings), (0, []), run.stderr)
        hits = sum(self.passed(run, "inner").values())
        self.assertTrue(hits >= 1000 and hits % 1000 == 0, hits)
        run = self.watch(program, "later")
        self.assertEqual(([site[1:] for site in run.sites], run.returncode), ([(self.lines[0], 1)], 136), run.stderr)
        self.assertEqual(sum(self.passed(run, "inner").values()) // 900, hits // 1000)

    def test_svml_is_judged_by_each_calls_result(self):
        self.check_svml("-DLARGE=huge", self.compile("gcc", self.write("svml.c", SVML), "-O1", "-c"))

    def test_intels_svml(self):
        library = os.environ.get("FPE_SVML")
        if not library:
            self.skipTest("FPE_SVML does not name Intel's libsvml.so")
        self.check_svml("-DLARGE=INFINITY", library, f"-Wl,--disable-new-dtags,-rpath,{Path(library).parent}")

    def test_overflow_of_powf(self):
        self.need_cpu("avx2")
        for flags in [], ["-mavx2"]:
            program = self.build("""
                float base[8] = {1, 1, 1, 2, 1, 1, 1, 1}, power[8];
                int main(int argc, char **argv) {
                  for (int i = 0; i < 8; i++) power[i] = powf(base[i], 130 * argc); // FAULT
                }""", "-O3", "-ffast-math", *flags)
            self.assert_finds(self.watch(program), "overflow", 136)

    def test_libmvec_hands_every_error_to_libm(self):
        for feature, width, letter in ("sse2", 16, "b"), ("avx", 32, "c"), ("avx2", 32, "d"), ("avx512f", 64, "e"):
            with self.subTest(feature):
                self.need_cpu(feature)
                flags = f"-m{feature}", f"-DWIDTH={width}", f'-DLETTER="{letter}"', "-ldl"
                result = self.call(self.build(LIBMVEC_HANDS_OVER, *flags))
                self.assertEqual((result.stdout, result.returncode), ("", 0))


if __name__ == "__main__":
    main()
