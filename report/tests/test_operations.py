"""A report shows the operation that the user wrote, and advice that suits its types and language."""

import re
import shutil

from harness import main
from reporting import ReportTest

# Each statement, and the cause that a report must give for it.
CALLS = """
#include <complex.h>
#include <math.h>
double v[] = {3, -2.5, 1000, 1.0000001}, none, out[4];
float narrow = -7;
long double wide = -3;
double complex za = 2.5 + I, zb;
float complex fa = 1 + 2 * I, fb;
__float128 qa = 2.5, qb;
volatile double sink;
#define APART __attribute__((noinline))
APART double of_argument(double x) { return log(x) + 1; }                   // log(-2.5)
APART double mass(const double *p) { return 2 * sqrt(p[0] * p[0] - p[2] * p[2]); } // sqrt(-999991)
APART void each(const double *a, int n) {
  for (int i = 0; i < n; i++) out[i] = log(2 * a[i]);                       // log(-5)
}
int main(int argc, char **argv) {
  sink = of_argument(v[1]);
  sink = mass(v);
  each(v, 2 + argc);
  sink = log(none);                                                         // log(0)
  sink = exp(v[2]);                                                         // exp(1000)
  sink = acos(v[3]);                                                        // acos(1.0000001)
  sink = pow(v[1], v[0] / 2);                                               // pow(-2.5, 1.5)
  sink = log10(sin(v[1]));                                                  // log10(-0.5984721441039565)
  sink = logf(narrow);                                                      // log(-7)
  sink = logl(wide);                                                        // log(-3)
  sink = creal(za / zb);                                                    // (2.5, 1) / (0, 0)
  sink = crealf(fa / fb);                                                   // (1, 2) / (0, 0)
  sink = creal(clog(zb));                                                   // log((0, 0))
  sink = qa / qb;                                                           // 2.5 / 0
}"""

OVERWRITES = """
#include <math.h>
double v[] = {-2.5}, sink;
__attribute__((noipa)) void take(double *a, double *b) { double x = *a; *b = -99; sink = log(x); }
int main(void) { take(v, v); }"""

QUADRUPLE = """
module jac
contains
  real(16) function weight(a, tau)
    real(16), intent(in) :: a, tau
    weight = a / (1 - tau)
  end function
  complex(16) function propagator(a, s)
    complex(16), intent(in) :: a, s
    propagator = a / (s - 1)
  end function
  real(16) function soft(tau)
    real(16), intent(in) :: tau
    soft = log(1 - tau)
  end function
  complex(8) function propagator8(a, s)
    complex(8), intent(in) :: a, s
    propagator8 = a / (s - 1)
  end function
end module
program p
  use jac
  real(16), volatile :: tau = 1
  select case (command_argument_count())
  case (0); print *, weight(2.5_16, tau)
  case (1); print *, soft(tau)
  case (2); print *, propagator((2.5_16, 1), cmplx(tau, 0, 16))
  case (3); print *, propagator8((2.5d0, 1), cmplx(tau, 0, 8))
  end select
end program"""

LOGS = """#include <math.h>
double x[4] = {1, 0, 2, 3}, y[4];
int main(void) {
  for (int i = 0; i < 4; i++)
    y[i] = log(x[i]);
}
"""
GUARDED_LOGS = """#include <math.h>
double x[8] = {1, 0, 2, 3, 1, 1, 1, 1}, y[8];
int main(void) {
  for (int i = 0; i < 8; i++) {
    const double value = log(x[i]);
    y[i] = x[i] > 0 ? value : 0;
  }
}
"""
FINITE_LOG = """double log(double) __asm__("__log_finite");
__asm__(".symver __log_finite, __log_finite@GLIBC_2.15");
"""
# With the jump that libmvec_nonshared.a links into the program.
FINITE_VECTOR_LOG = FINITE_LOG + r"""__asm__(".pushsection .text.finite, \"ax\"\n"
  ".type _ZGVbN2v___log_finite, @function\n_ZGVbN2v___log_finite: jmp _ZGVbN2v_log@PLT\n"
  ".size _ZGVbN2v___log_finite, . - _ZGVbN2v___log_finite\n.popsection");
"""
GUARDED = """
program mix
  real(8) :: p(64), s(64)
  p = [(0.01d0 * mod(k, 7), k = 1, 64)]
  call entropy(64, p, s)
  print *, sum(s)
end program
subroutine entropy(n, p, s)
  real(8) :: p(n), s(n)
  do k = 1, n
    s(k) = 0
    if (p(k) > 0 %s) s(k) = -p(k) * log(p(k))
  end do
end subroutine"""

INDEX = """
#include <stdlib.h>
volatile double table[181];
__attribute__((noinline)) double look_up(const double *angle) { return table[(int)*angle]; }
int main(void) { double angle = atof("nan"); return look_up(&angle) > 0; }"""


class Arguments(ReportTest):
    def test_calls_of_math_functions(self):
        marks = (re.search(r"// (.*)", line) for line in CALLS.splitlines())
        expected = {(number, mark[1]) for number, mark in enumerate(marks, 1) if mark}
        for compiler, level in ("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2"):
            with self.subTest(compiler + level):
                records = self.record(self.build("calls.c", CALLS, f"-g {level}", compiler), options="--keep-going")
                causes = {(f["blame"]["line"], f["lanes"][0]["cause"]) for f in self.findings(records)}
                self.assertEqual(causes, expected)

    def test_an_argument_that_was_overwritten_is_not_guessed(self):
        found = self.finding(self.build("overwrites.c", OVERWRITES))
        self.assertEqual((found["called"], found["lanes"][0]["cause"]), ("log", "0 / 0"))

    def test_a_root_that_ends_its_function(self):
        source = """#include <math.h>
            __attribute__((noipa)) double mass(double e, double p) { return sqrt(e * e - p * p); }
            int main(void) { return mass(1, 2) > 0; }"""
        found = self.finding(self.build("mass.c", source))
        self.assertEqual(found["lanes"][0]["cause"], "square root of a negative number")
        self.assertIn("fpe_safe_sqrt()", found["fix"])

    def test_fortran_in_quadruple_precision_and_complex(self):
        program = self.build("quadruple.f90", QUADRUPLE, "-g -O1 -fno-inline")
        for count, cause in enumerate(["2.5 / 0", "log(0)", "0 / 0", "0 / 0"]):
            found = self.finding(program, *"x" * count)
            self.assertEqual((found["lanes"][0]["cause"], found["verdict"]), (cause, "used"))
            self.assertNotIn("fpe_", found["fix"])
            self.assertEqual("abs(z) > 0" in found["fix"], count > 1)
            self.assertEqual("division by (0, 0)" in " ".join(found.get("notes", [])), count > 1)

    def test_a_conversion_from_memory(self):
        found = self.finding(self.build("index.c", INDEX, "-g -O1"))
        self.assertEqual(found["lanes"][0]["cause"], "NaN does not fit an int")
        self.assertIn("fpe_isnan", found["fix"])

    def test_a_vector_call_is_judged_by_its_result_at_every_hit(self):
        self.need_cpu("avx512f")
        flags = "-g -O3 -march=x86-64-v4 -fno-inline"
        for leak, verdict in (".or. k > 60", "used"), ("", "discarded"):
            program = self.build("mix.f90", GUARDED % leak, flags)
            findings = self.findings(self.record(program, options="--keep-going"))
            (found,) = (each for each in findings if each["kind"] == "divide-by-zero")
            self.assertEqual((found["lanes"][0]["cause"], found["verdict"], found["count"]), ("log(0)", verdict, 9))
        cured = self.build("mix.f90", GUARDED % "", flags + " " + re.search(r"with (\S+)\.$", found["fix"])[1])
        self.assertEqual(self.findings(self.record(cured), status=0), [])

    def as_in_old_glibc(self, name, old_name):
        """Up to glibc 2.33, which includes AlmaLinux 8, a library's usual name is a link."""
        shutil.copy(self.call("gcc", f"-print-file-name={name}").stdout.strip(), self.dir / old_name)
        (self.dir / name).symlink_to(old_name)
        return self.dir / name

    def test_libmvec_is_known_by_its_old_name(self):
        self.need_cpu("avx2")
        self.as_in_old_glibc("libmvec.so.1", "libmvec-2.28.so")
        program = self.build("logs.c", GUARDED_LOGS, "-g -O3 -ffast-math -mavx2")
        usual, old = (self.finding("env", f"LD_LIBRARY_PATH={path}", program) for path in ("/", self.dir))
        self.assertIn("libmvec-2.28.so", self.run_result.stderr)
        self.assertIn("-fno-tree-vectorize", usual["fix"])
        self.assertEqual((old["verdict"], old["fix"]), (usual["verdict"], usual["fix"]))

    def test_the_names_that_fast_math_calls_in_old_glibc(self):
        for source, flags in (FINITE_LOG, "-g -O1"), (FINITE_VECTOR_LOG, "-g -O3 -ffast-math"):
            found = self.finding(self.build("logs.c", source + LOGS, flags))
            self.assertEqual((found["blame"]["function"], found["lanes"][0]["cause"]), ("main", "log(0)"))

    def test_the_loader_is_known_by_its_old_name(self):
        program = self.build("logs.c", LOGS, "-g -O0")
        loader = self.as_in_old_glibc("ld-linux-x86-64.so.2", "ld-2.28.so")
        self.assertEqual(self.finding(loader, program)["process"]["program"], str(program))


class Advice(ReportTest):
    def test_the_test_of_a_complex_divisor_compiles_and_cures(self):
        for name, start in [
            ("divides.c", "#include <complex.h>\ndouble complex"),
            ("divides.cc", "#include <complex>\nstd::complex<double>"),
            ("divides.cc", "#include <complex>\nstd::complex<float>"),
            ("divides.cc", "_Complex double"),
        ]:
            source = start + " a = 1, z;\nint main(void) { if (%s) a = a / z; }"
            fix = self.findings(self.record(self.build(name, source % "1", "-g")))[0]["fix"]
            cured = self.build(name, source % re.search(r"with (.*)\.$", fix)[1], "-g")
            self.assertEqual(self.findings(self.record(cured), status=0), [])

    def test_the_test_for_a_wide_nan_compiles_and_cures(self):
        source = """#include <cmath>
            __float128 x = NAN; int bin;
            int main() { if (!%s) bin = x; }"""
        fix = self.finding(self.build("bins.cc", source % "0", "-g"))["fix"]
        cured = self.build("bins.cc", source % re.search(r"with (.*)\(\)\.$", fix).expand(r"\1(x)"), "-g")
        self.assertEqual(self.findings(self.record(cured), status=0), [])

    def test_exp_is_given_a_bound_that_holds(self):
        source = "#include <math.h>\nvolatile %s x = %s; int main(void) { x = %s(x); }"
        for kind, function in ("float", "expf"), ("double", "exp"):
            bound = re.search(r"below (.*)\.$", self.finding(self.build("a.c", source % (kind, 900, function)))["fix"])[1]
            self.assertEqual(self.findings(self.record(self.build("a.c", source % (kind, bound, function))), status=0), [])
            self.assertEqual(self.finding(self.build("a.c", source % (kind, f"{bound} + 0.1", function)))["kind"], "overflow")

    def test_rounding_is_no_error(self):
        program = self.build("a.f90", "real, volatile :: x = 1\nx = x / 7\nend", "-g -ffpe-trap=inexact")
        self.assertIn("Leave inexact", self.finding(program)["fix"])

    def test_fortran_operators_that_guard_nothing(self):
        for statement, is_eager in [
            ("if (x > 0 .and. 1 / x > 2) print *, x", True),
            ("if (x == 0 .and. y /= 5) y = 1 / x", False),
        ]:
            found = self.finding(self.build("a.f90", f"real, volatile :: x = 0, y = 0\n{statement}\nend", "-g"))
            self.assertEqual("an if of its own" in found["fix"], is_eager, statement)

    def test_an_array_that_is_not_allocated(self):
        source = "real, allocatable :: co2(:)\ncall chem(co2)\ncontains\nsubroutine chem(c)\nreal :: c(:)\n%s\nend\nend"
        for statement in "x = c(1)", "c(1) = 2":
            found = self.finding(self.build("a.f90", source % statement, "-g"))
            self.assertEqual(found["fix"], "allocate what the caller passes as c before this line.")

    def test_helpers_are_named_only_for_their_types(self):
        source = "volatile %s a = 1, b; int main(void) { a = a / b; }"
        for kind, helpers in ("float", ["fpe_safe_divf"]), ("double", ["fpe_safe_div"]), ("long double", []):
            fix = self.finding(self.build("divides.c", source % kind))["fix"]
            self.assertEqual(re.findall(r"fpe_\w+", fix), helpers)


if __name__ == "__main__":
    main()
