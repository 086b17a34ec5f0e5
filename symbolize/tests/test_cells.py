"""The variable and element behind an operand, in the ways that programs are written."""

import re
from pathlib import Path

from harness import FPE, main
from reporting import ReportTest

OCEAN = """module state
  type layers
    real(8), allocatable :: h(:,:), heat(:,:)
  end type
  type(layers) :: ocean
  real(8) :: dt = 900, unread = 1
contains
  subroutine warm(o, flux)
    class(layers), intent(inout) :: o
    real(8), intent(in) :: flux(:,:)
    o%heat = o%heat + dt * flux / o%h
  end subroutine
end module
program p
  use state
  real(8) :: flux(50,20) = 2
  allocate(ocean%h(50,20), ocean%heat(50,20))
  ocean%h = 10; ocean%heat = 4; ocean%h(37,12) = 0
  call warm(ocean, flux)
  print *, sum(ocean%heat)
end program
"""

# Each function of these faults once, and its comment has what the report must say.
C_CASES = r"""#include <math.h>
#include <stdlib.h>
#define CASE __attribute__((noinline)) void
volatile double sink, zero;
double a[8], b[8], *heap;
float narrow[8];
int counts[8];
double _Complex z[4];
_Thread_local double own[4];
union { long bits; double real; } either;
struct node { struct node *next; double mass; } second, first = {&second, 1};
struct node row[4], *third = &row[3];


CASE both(int i) { sink = a[i] / b[i + 1]; } // 0 / 0, where a[3] is 0 and b[4] is 0
CASE stepped(int i) { sink = 1 / a[i++]; sink = i; } // 1 / 0, where the 0 is a[3]
CASE copied(int i) { double d = b[i]; sink = 2 / d; } // 2 / 0, where the 0 is d (from b[3])
CASE computed(int i) { sink = 1 / (a[i] - b[i]); } // 1 / 0
CASE replaced(int i) { sink = 1 / (a[i] * 2); } // 1 / 0
CASE widened(int i) { sink = (zero + 1) / narrow[i]; } // 1 / 0, where the 0 is narrow[3]
CASE counted(int i) { sink = 1.0 / counts[i]; } // 1 / 0, where the 0 is counts[3]
CASE part(int i) { sink = 1 / __imag__ z[i]; } // 1 / 0, where the 0 is the imaginary part of z[3]
CASE threads(int i) { sink = 1 / own[i]; } // 1 / 0, where the 0 is own[3]
CASE united(int i) { sink = i / either.real; } // 3 / 0, where the 0 is either.real
CASE linked(int i) { sink = i / first.next->mass; } // 3 / 0, where the 0 is first.next->mass
CASE before(int i) { double *p = heap + i; sink = 1 / p[-1]; } // 1 / 0, where the 0 is p[-1]
CASE library(int i) { sink = log(a[i]); } // log(0), where the 0 is a[3]
CASE switched(int i) { switch (i) { case 0: case 2: sink = 4; case 3: sink = 1 / a[i]; case 5: sink = 2; case 1: sink = 3; case 4:; } } // 1 / 0, where the 0 is a[3]
CASE aliased(int i) { struct node *p = third; sink = 1 / p->mass; } // 1 / 0, where the 0 is p->mass (from row[3].mass)
CASE shadowed(int i) { double a[2] = {1, zero}; sink = 1 / a[i - 2]; } // 1 / 0, where the 0 is a[1]
int main(int argc, char **argv) {
  heap = calloc(8, sizeof *heap);
  CALLS
}
"""

FORTRAN_CASES = """module cases
  use elsewhere, only: private_copy, rate
  type base
    real(8) :: m(3) = 0
  end type
  type, extends(base) :: child
    real(8), allocatable :: u(:)
  end type
  type(child), target :: blocks(5)
  real(8), volatile :: sink
  real(8) :: grid(4,5) = 0
contains
  subroutine renamed(i)
    use elsewhere, only: depth => h
    sink = 1 / depth(i) ! 1 / 0, where the 0 is depth(3)
  end subroutine
  subroutine threads(i)
    sink = rate / private_copy(i) ! 4 / 0, where the 0 is private_copy(3)
  end subroutine
  subroutine inherited(i)
    sink = 1 / blocks(i)%m(2) ! 1 / 0, where the 0 is blocks(3)%m(2)
  end subroutine
  subroutine nested(i)
    allocate(blocks(i)%u(-2:2), source=0d0)
    sink = 1 / blocks(i)%u(-1) ! 1 / 0, where the 0 is blocks(3)%u(-1)
  end subroutine
  subroutine strided(i)
    real(8), pointer :: p(:)
    p => blocks%m(1)
    sink = 1 / p(i) ! 1 / 0, where the 0 is p(3)
  end subroutine
  subroutine invert(x)
    real(8) :: x
    sink = 1 / x ! 1 / 0, where the 0 is x (from grid(3,2))
  end subroutine
end module
  subroutine leading(y, n)
    use cases
    real(8) :: y(2:n,*)
    sink = 1 / y(4,2) ! 1 / 0, where the 0 is element 7 of y (from grid(3,2))
  end subroutine
use cases
i = 3
CALLS
end
"""
ELSEWHERE = """module elsewhere
  real(8) :: h(0:5) = 0, private_copy(4) = 0, rate = 4
  !$omp threadprivate(private_copy)
end module
"""

# The division's registers say nothing true about its operand, unless their history is followed.
TRAPS = r"""double a[4], b[4];
#define CASE(name, code) __attribute__((noinline)) void name(double *p, double *q, long i) { \
  __asm__ volatile("mov $1, %%eax; cvtsi2sd %%eax, %%xmm0;" code "; divsd %%xmm1, %%xmm0" \
                   : "+D"(p), "+S"(q), "+d"(i) : : "rax", "xmm0", "xmm1", "memory"); }
CASE(advanced, "movsd (%%rdi), %%xmm1; add $8, %%rdi") // [0]
CASE(lost, "imul %%rdx, %%rdx; shr $3, %%rdx; popcnt %%rdx, %%rdx; movsd (%%rdi,%%rdx,8), %%xmm1; mov $2, %%edx") // none
CASE(either, "movsd (%%rdi), %%xmm1; test %%rdx, %%rdx; jz 1f; movsd (%%rsi), %%xmm1; 1:") // none
CASE(looped, "movsd (%%rdi), %%xmm1; 1: add $8, %%rdi; dec %%rdx; jnz 1b") // [0]
CASE(tabled, "movsd (%%rsi), %%xmm1; lea 1f(%%rip), %%rax; test %%rdx, %%rdx; jz 2f; jmp *%%rax; 2: movsd (%%rdi), %%xmm1; 1:") // none
CASE(far, "movsd (%%rsi), %%xmm1; test %%rdx, %%rdx; jnz 1f; .fill 40000, 1, 0xf8; movsd (%%rdi), %%xmm1; 1:") // none
CASE(long_one, ".fill 40000, 1, 0xf8; movsd 8(%%rdi), %%xmm1") // [1]
CASE(cleared, "movsd (%%rdi), %%xmm1; xorps %%xmm1, %%xmm1") // none
CASE(upper, "movsd 8(%%rdi), %%xmm1; unpckhpd %%xmm1, %%xmm1") // none
CASE(swapped, "movupd 16(%%rdi), %%xmm1; shufpd $1, %%xmm1, %%xmm1") // [3]
CASE(halves, "movhpd 8(%%rdi), %%xmm1; pshufd $0xee, %%xmm1, %%xmm1") // [1]
int main(int argc, char **argv) {
  CALLS
}
"""


def cause(text):
    """What follows the instruction, in the third line of a report."""
    return re.search(r"(?m)^fpe: .*\n.*\n  .*?    (.*)", text)[1]


class Cells(ReportTest):
    def run_case(self, program, number):
        return self.call(FPE, "run", "--", program, *"x" * number).stderr

    def test_the_element_is_in_every_format_and_the_module_variables_are_shown(self):
        folder = self.record(self.build("ocean.f90", OCEAN, "-g -O0"))
        self.assertEqual(cause(self.run_result.stderr), "1800 / 0, where the 0 is o%h(37,12)")
        for form in ("text", "html", "sarif", "junit", "github"):
            escaped = "o%25h" if form == "github" else "o%h"
            self.assertIn(f"where the 0 is {escaped}(37,12)", self.report(folder, "--format", form))
        (found,) = self.findings(folder)
        self.assertEqual(found["lanes"][0]["cause"], "1800 / 0")
        self.assertEqual(found["lanes"][0]["elements"], [{"operand": 1, "value": "0", "name": "o%h(37,12)"}])
        shown = {each["name"]: each["value"] for each in found["frames"][0]["variables"]}
        self.assertEqual((shown["dt"], "unread" in shown, "ocean" in shown), ("900", False, False))

    def test_c(self):
        cases = re.findall(r"(?m)^CASE (\w+).*// (.*)", C_CASES)
        calls = "".join(f"if (argc == {i + 1}) {name}(3);" for i, (name, _) in enumerate(cases))
        program = self.build("a.c", C_CASES.replace("CALLS", calls), "-g -O0")
        for number, (name, expected) in enumerate(cases):
            with self.subTest(name):
                self.assertEqual(cause(self.run_case(program, number)), expected)

    def test_fortran_with_a_module_in_another_file(self):
        cases = re.findall(r"(?s)  subroutine (\w+).*?! (.*?)\n", FORTRAN_CASES)
        arguments = {"invert": "grid(i,2)", "leading": "grid, 5"}
        calls = "\n".join(
            f"if (command_argument_count() == {i}) call {name}({arguments.get(name, 'i')})"
            for i, (name, _) in enumerate(cases)
        )
        other = self.compile("gfortran", self.write("b.f90", ELSEWHERE), "-g", "-c", "-fopenmp")
        source = FORTRAN_CASES.replace("CALLS", calls)
        program = self.build("a.f90", source, f"-g -O0 -fopenmp {other}")
        for number, (name, expected) in enumerate(cases):
            with self.subTest(name):
                self.assertEqual(cause(self.run_case(program, number)), expected)
        self.assertIn(" elsewhere::rate=4", self.run_case(program, 1))

    def test_the_target_of_an_assignment_is_no_operand(self):
        for statement, expected in [
            ("out = 1 / cshift(w, 3)", "1 / 0"),
            ("out = 1 / &\n cshift(w, 3)", "1 / 0"),
            ("w = &\n 1 / w", "1 / 0, where the 0 is w(7)"),
        ]:
            source = f"module m\nreal(8) :: out(20), w(20) = 1\nend\nuse m\ncall zero(w)\n{statement}\nprint *, out, w\nend"
            source += "\nsubroutine zero(x)\nreal(8) :: x(20)\nx(7) = 0\nend"
            self.record(self.build("a.f90", source, "-g -O1 -fno-inline"))
            self.assertEqual(cause(self.run_result.stderr), expected)

    def test_eigen(self):
        if not Path("/usr/include/eigen3").exists():
            self.skipTest("Eigen is not installed")
        source = """#include <Eigen/Core>
            volatile double sink;
            int main(int argc, char **) {
              Eigen::Matrix<double, 2, 3> fixed;
              Eigen::Matrix<double, -1, -1, Eigen::RowMajor> grown(2, 3);
              fixed << 1, 2, 0, 4, 5, 6;
              grown = fixed;
              sink = argc > 1 ? 1 / grown(0, 2) : 1 / fixed(0, 2);
            }"""
        program = self.build("a.cc", source, "-g -O0 -DNDEBUG -I/usr/include/eigen3")
        for number, name in enumerate(["fixed", "grown"]):
            text = self.run_case(program, number)
            self.assertEqual(cause(text), f"1 / 0, where the 0 is {name}(0,2)")
            self.assertIn(name + "={{1, 2, 0}, {4, 5, 6}}", text)

    def test_a_register_that_has_changed_never_gives_another_element(self):
        cases = re.findall(r"(?m)^CASE\((\w+).*// (.*)", TRAPS)
        calls = "".join(f"if (argc == {i + 1}) {n}(a, b, 3);" for i, (n, _) in enumerate(cases))
        program = self.build("a.c", TRAPS.replace("CALLS", calls), "-g -O0")
        for number, (name, expected) in enumerate(cases):
            with self.subTest(name):
                said = cause(self.run_case(program, number))
                if expected == "none":
                    self.assertEqual(said, "1 / 0")
                else:
                    self.assertRegex(said, rf"^1 / 0, where the 0 is [ap]{re.escape(expected)}$")

    def test_a_global_of_another_file_or_library(self):
        defines = self.write("table.c", "double table[9], rate = 1;\nvolatile double sink;\n"
                             "void inside(int i) { sink = rate / table[i]; }")  # fmt: skip
        uses = """extern double table[9], rate; extern volatile double sink; void inside(int);
            int main(int argc, char **argv) {
              rate = 5;
              if (argc > 1) inside(4);
              sink = rate / table[argc];
            }"""
        library = self.compile("gcc", defines, "-g", "-shared", "-fPIC", output="libtable.so")
        for compiler, other, arguments, index in [
            ("gcc", defines, [], 1),
            ("clang", defines, [], 1),
            ("gcc", library, [], 1),
            ("gcc", library, ["x"], 4),  # the program has the copy that counts
        ]:
            with self.subTest(compiler=compiler, other=other.name, arguments=arguments):
                found = self.finding(self.build("a.c", uses, f"-g {other}", compiler), *arguments)
                self.assertEqual(found["lanes"][0]["elements"][0]["name"], f"table[{index}]")
                if compiler == "gcc":
                    self.assertIn({"name": "rate", "value": "5"}, found["frames"][0]["variables"])

    def test_each_lane_has_its_own_element(self):
        source = """typedef float four __attribute__((vector_size(16)));
            four h[3] = {{1, 1, 1, 1}, {1, 0, 1, 0}};
            volatile four sink;
            int main(int argc, char **argv) { sink = 1 / h[argc]; }"""
        found = self.finding(self.build("a.c", source))
        names = [lane["elements"][0]["name"] for lane in found["lanes"]]
        self.assertEqual(names, ["h[1][1]", "h[1][3]"])
        self.assertEqual(cause(self.run_result.stderr), "lanes 1, 3 of 4: 1 / 0, where the 0 is h[1][1] in lane 1")

    def test_a_variable_that_lives_in_a_register(self):
        source = """volatile double zero;
            __attribute__((noinline)) double ratio(double top, double width) { return top / width; }
            int main(void) { return ratio(zero + 2, zero) > 0; }"""
        self.record(self.build("a.c", source))
        self.assertEqual(cause(self.run_result.stderr), "2 / 0, where the 0 is width")


if __name__ == "__main__":
    main()
