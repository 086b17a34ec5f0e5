"""Each piece of advice is given where it fits, and following it removes the trap."""

import re

import harness
from judging import JudgingTest

# The source is correct: only the optimiser computes the lanes that the condition excludes.
GUARDED_C = """#include <fpe/robust.h>
#include <math.h>
double a[8] = {1, 2, 1e300, 4, 5, 6, 7, 8}, b[8] = {1, 2, BAD, 4, 5, 6, 7, 8}, out[8];
__attribute__((noinline)) void kernel(int n) {
#pragma clang loop vectorize(enable)
  for (int i = 0; i < n; i++) {
    double x = a[i], y = b[i], r = -1;
    if (y > 0) { STATEMENT; }
    out[i] = r;
  }
}
int main(int argc, char **argv) { kernel(7 + argc); }
"""
GUARDED_FORTRAN = """subroutine kernel(a, b, out)
  USE
  real(8) :: a(8), b(8), out(8), x, y, r
  do i = 1, 8
    x = a(i); y = b(i); r = -1
    if (y > 0) then
      STATEMENT
    end if
    out(i) = r
  end do
end subroutine
real(8), volatile :: bad = BAD
real(8) :: a(8), b(8), out(8)
a = 1d300; b = 1; b(3) = bad
call kernel(a, b, out)
print *, out
end
"""
PLAIN_C = """#include <fpe/robust.h>
#include <limits.h>
#include <math.h>
volatile double zero, negative = -4, huge = 1e300, tiny = 1e-300, not_a_number = NAN, endless = INFINITY;
volatile double unset = __builtin_nans(""), out;
volatile float large = 1e30f;
volatile int none, least = INT_MIN, minus_one = -1;
int main(void) { STATEMENT; }
"""


class Advice(JudgingTest):
    def build(self, compiler, text, statement, *flags, bad="0"):
        text = text.replace("STATEMENT", statement).replace("BAD", bad)
        if compiler != "gfortran":
            return self.compile(compiler, self.write("unit.c", text), *flags, "-lm")
        uses_module = "fpe_" in statement
        source = self.write("unit.f90", text.replace("USE", "use fpe_robust" * uses_module))
        if uses_module:
            module = harness.BUILD / "include" / "fpe" / "robust.f90"
            flags = (*flags, self.compile(compiler, module, "-c", *flags))
        return self.compile(compiler, source, "-fno-inline", *flags)

    def assert_clean(self, *command):
        run, findings = self.watch(*command)
        self.assertEqual((run.returncode, findings), (0, []))

    def fix_of_discarded(self, *command):
        found = self.only_finding(*command)
        self.assertEqual(found["verdict"], "discarded", found["verdict_reason"])
        self.assertNotIn("Flush-to-zero", " ".join(found.get("notes", [])))
        return found["fix"]

    def test_the_flag_fits_the_compiler_and_works(self):
        gcc, clang = "-ftrapping-math", "-ffp-exception-behavior=maytrap"
        for compiler, flags, advice in [
            ("gcc", "-g -O3 -ffast-math", f"unit.c with {gcc} after its -ffast-math"),
            ("gcc", "-g -Ofast", f"unit.c with {gcc} after its -Ofast"),
            ("gcc", "-g -O3 -fno-trapping-math", f"{gcc} after its -fno-trapping-math"),
            ("gcc", f"-g -O3 {gcc} -funsafe-math-optimizations", "after its -funsafe-math"),
            ("gcc", "-O3 -ffast-math", f"this code with {gcc} after any -ffast-math (GCC)"),
            ("gfortran", "-g -O3 -ffast-math", f"unit.f90 with {gcc} after its -ffast-math"),
            ("clang", "-g -O2", f"unit.c with {clang}"),
            ("clang", "-g -O2 -ffast-math -grecord-command-line", f"unit.c with {clang}"),
            ("clang", "-O2", f"{clang} (clang)"),
        ]:
            with self.subTest(compiler=compiler, flags=flags):
                text = GUARDED_FORTRAN if compiler == "gfortran" else GUARDED_C
                fix = self.fix_of_discarded(self.build(compiler, text, "r = x / y", *flags.split()))
                self.assertIn(advice, fix)
                flag = clang if compiler == "clang" else gcc
                self.assert_clean(self.build(compiler, text, "r = x / y", *flags.split(), flag))

    def test_the_helper_fits_the_operation_and_works(self):
        for compiler, bad, statement, fixed in [
            ("gcc", "0", "r = x / y", "r = fpe_safe_div(x, y, 0.0)"),
            ("clang", "0", "r = x / y", "r = fpe_safe_div(x, y, 0.0)"),
            ("gfortran", "0", "r = x / y", "r = fpe_safe_div(x, y, 0d0)"),
            ("gcc", "-4", "r = sqrt(y)", "r = fpe_safe_sqrt(y)"),
            ("gfortran", "-4", "r = sqrt(y)", "r = fpe_safe_sqrt(y)"),
            ("gcc", "-1e300", "r = x * y", "FPE_BARRIER(y); r = x * y"),
            ("clang", "-1e300", "r = y * y", "FPE_BARRIER(y); r = y * y"),
            ("gfortran", "-1d300", "r = x * y", "call fpe_barrier(y); r = x * y"),
        ]:
            with self.subTest(compiler=compiler, statement=statement):
                text = GUARDED_FORTRAN if compiler == "gfortran" else GUARDED_C
                flags = ("-g", "-O3", "-ffast-math")
                fix = self.fix_of_discarded(self.build(compiler, text, statement, *flags, bad=bad))
                self.assertIn(re.search(r"fpe_\w+\(", fixed, re.IGNORECASE).group(), fix)
                self.assertIn("fpe_robust" if compiler == "gfortran" else "fpe/robust.h", fix)
                self.assert_clean(self.build(compiler, text, fixed, *flags, bad=bad))

    def test_no_flag_is_offered_to_a_compiler_that_respects_traps(self):
        vectors = "typedef double pair __attribute__((vector_size(16))); volatile pair a = {1, 1}, b = {1, 0};"
        sent = vectors + 'pair x = a, y = b, q = {}; __asm__("" : "+x"(q)); out = q[0]'
        for compiler, flags in [
            ("gcc", "-g -O2"),
            ("gcc", "-g -O2 -ffast-math -ftrapping-math"),
            ("clang", "-g -O2 -grecord-command-line -ffp-exception-behavior=maytrap"),
        ]:
            with self.subTest(compiler=compiler, flags=flags):
                unsafe, safe = (
                    sent.replace("{}", q) for q in ["x / y", "FPE_VECTOR_SAFE_DIV(x, y, 0)"]
                )
                fix = self.fix_of_discarded(self.build(compiler, PLAIN_C, unsafe, *flags.split()))
                self.assertRegex(fix, r"^use .*FPE_VECTOR_SAFE_DIV")
                self.assert_clean(self.build(compiler, PLAIN_C, safe, *flags.split()))

    def test_both_fixes_work_on_stale_lanes(self):
        self.need_cpu("avx512vl")
        text = (self.need_shared("faults") / "stale_lanes.c").read_text()
        guarded = "#include <fpe/robust.h>\n" + text.replace(
            "cum[k][e] / cum[3][e]", "({ float c = cum[k][e]; FPE_BARRIER(c); c / cum[3][e]; })"
        )
        flags = ("-g", "-O3", "-ffast-math", "-march=skylake-avx512")
        fix = self.fix_of_discarded(self.build("gcc", text, "", *flags), "7fa00000")
        self.assertRegex(fix, "-ftrapping-math.*FPE_BARRIER")
        self.assert_clean(self.build("gcc", text, "", *flags, "-ftrapping-math"), "7fa00000")
        self.assert_clean(self.build("gcc", guarded, "", *flags), "7fa00000")

    def test_advice_on_real_bugs_works(self):
        for statement, advice, fixed in [
            ("out = 1 / zero", "fpe_safe_div()", "out = fpe_safe_div(1.0, zero, 0.0)"),
            ("out = sqrt(negative)", "fpe_safe_sqrt()", "out = fpe_safe_sqrt(negative)"),
            (
                "out = not_a_number > 1",
                "fpe_isnan()",
                "if (!fpe_isnan(not_a_number)) out = not_a_number > 1",
            ),
            (
                "out = endless - endless",
                "fpe_isfinite()",
                "if (fpe_isfinite(endless)) out = endless - endless",
            ),
            ("none = huge", "range before converting", "if (huge < INT_MAX) none = huge"),
            ("out = large * large", "in double precision", "out = (double)large * large"),
            ("out = huge * huge * tiny", "scale the operands", "out = huge * (huge * tiny)"),
            ("out = 2 * unset", "set the operand", "unset = 1; out = 2 * unset"),
            ("out = log(zero)", "before calling log", "if (zero > 0) out = log(zero)"),
            ("out = least / none", "divisor for 0", "if (none) out = least / none"),
            ("out = least / minus_one", "wider type", "out = (long)least / minus_one"),
        ]:
            with self.subTest(statement):
                found = self.only_finding(self.build("gcc", PLAIN_C, statement, "-g", "-O2"))
                self.assertIn(advice, found["fix"])
                self.assert_clean(self.build("gcc", PLAIN_C, fixed, "-g", "-O2"))

    def test_linking_without_fast_math_ends_the_flushing(self):
        statement = "volatile double a = 4e-310, b = 2e-310; out = a / b"
        unit = self.build("gcc", PLAIN_C, statement, "-g", "-O2", "-ffast-math", "-c")
        found = self.only_finding(self.compile("gcc", unit, "-ffast-math", output="flushing"))
        self.assertIn("Flush-to-zero is on", " ".join(found["notes"]))
        self.assertRegex(found["fix"], "^link .* without -ffast-math")
        self.assert_clean(self.compile("gcc", unit, output="plain"))


if __name__ == "__main__":
    harness.main()
