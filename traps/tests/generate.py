"""Writes small programs with a floating-point fault, and for each an oracle that knows its verdict.

A program crosses an operation that faults in a few elements with what is then done with them. It
calls its kernel twice, with faults in other elements. Its oracle is the same source with another
value in place of each faulting result: the result is used if some value changes the output.

Programs come in batches that share a source file and a build, and run one at a time, by number.
Whether a guarded operation traps at all is up to the compiler, so some run clean.
"""

from __future__ import annotations

import random
from dataclasses import dataclass
from string import Template

BATCH_SIZE = 12
# They reach each class of number, and each value that a shape below tests for.
SUBSTITUTES = "0 1 2 3 -1 17 22.5 30.5 77.5 1e30 -1e30 inf nan".split()


@dataclass(frozen=True)
class Operation:
    """`formula` raises `kind` on `bad` values of x and y, and `guard` is false for just those."""

    formula: str
    guard: str
    bad: tuple[str, str]
    kind: str
    mnemonics: tuple[str, ...]


@dataclass(frozen=True)
class Program:
    shape: str
    operation: Operation


@dataclass(frozen=True)
class Batch:
    compiler: str
    flags: tuple[str, ...]
    programs: tuple[Program, ...]
    source: str
    oracle: str

    @property
    def suffix(self) -> str:
        return ".f90" if self.compiler == "gfortran" else ".c"


OPERATIONS = [
    Operation("$x / $y", "$y > 0", ("3", "0"), "divide-by-zero", ("div",)),
    Operation("$x / $y", "$y > 0", ("0", "0"), "invalid", ("div",)),
    Operation("$x * $y", "$y < 1000", ("$huge", "$huge"), "overflow", ("mul", "fm", "fnm")),
    Operation("$x + $y", "$y < 1000", ("$huge", "$huge"), "overflow", ("add",)),
    Operation("$sqrt($y)", "$y > 0", ("1", "-4"), "invalid", ("sqrt",)),
]

# In a kernel, $f is the operation on element i, and $f_ab that on the variables a and b. want[i] is
# data that has nothing to do with either, and is mostly false where the operation faults.
C_START = """int printf(const char *, ...), atoi(const char *);
double atof(const char *);
typedef $type real;
typedef $integer flag;
typedef real vector __attribute__((vector_size(16)));
typedef real wide __attribute__((vector_size(32)));
typedef real wider __attribute__((vector_size(64)));
typedef float quad __attribute__((vector_size(16)));
typedef int quad_mask __attribute__((vector_size(16)));
typedef struct { real at[2]; } pair;
typedef struct { real a, b, c; } triple;
enum { LANES = sizeof(vector) / sizeof(real), MOST = 64 };
_Alignas(64) real xs[MOST], ys[MOST], outs[MOST];
flag wants[MOST];
int bins[8];
volatile real one = 1, bad_x, bad_y;
volatile int passes = 2;
real substitute;
#define APART __attribute__((noinline))
#define ARGUMENTS const real *restrict x, const real *restrict y
#define HIT(b, q) ((b) == bad_y ? substitute : (q))
#define HITS(b, q) ({ __typeof__(q) r = q; \\
  for (unsigned k = 0; k < sizeof r / sizeof r[0]; k++) r[k] = HIT((b)[k], r[k]); r; })
APART real twice(real v) { return v + v; }
APART void prepare(const char *faults, const char *wanted) {
  for (int i = 0; i < MOST; i++) xs[i] = (i + 2) * one, ys[i] = (i + 1) * one, wants[i] = 1;
  for (; *faults; faults++, wanted++)
    xs[*faults - 'A'] = bad_x, ys[*faults - 'A'] = bad_y, wants[*faults - 'A'] = *wanted == 'y';
}
APART void show(void) {
  for (int i = 0; i < MOST; i++) printf("%g %d ", (double)outs[i], bins[i % 8]);
}
"""
C_PROGRAM = """#define N $count
$helper
$linkage $result kernel$number(ARGUMENTS, const flag *restrict want, real *restrict out) {
  $body
}
APART void program$number(void) {
  static const char *const faults[] = {"$faults0", "$faults1"}, *const wanted[] = {"$wanted0", "$wanted1"};
  bad_x = $bad_x, bad_y = $bad_y;
  for (int pass = 0; pass < passes; pass++) {
    prepare(faults[pass], wanted[pass]);
    $call
    show();
  }
}
#undef N
"""
C_END = """void (*const programs[])(void) = {$names};
int main(int argc, char **argv) {
  if (argc == 2) programs[atoi(argv[1])]();
  for (int i = 2; i < argc; i++) {
    for (int k = 0; k < MOST; k++) outs[k] = bins[k % 8] = 0;
    substitute = atof(argv[i]), programs[atoi(argv[1])](), printf("\\n");
  }
}
"""
EACH = "for (int i = 0; i < N; i++) "
BOTH = EACH + "{ real a = x[i], b = y[i]; "
PACKED = "vector n = *(const vector *)x, d = *(const vector *)y, q = $f_nd; "
FLOATS = "quad n = {x[0], x[1], x[2], x[3]}, d = {y[0], y[1], y[2], y[3]}, q = $f_nd; "
SIGNS = "__builtin_ia32_movmskps((quad)(q == n))"


@dataclass(frozen=True)
class Shape:
    """Only elements below `reach` fault, if that is given. `helper` goes before the kernel."""

    result: str
    body: str
    reach: str = ""
    helper: str = ""


def returning(kind: str, reach: str) -> Shape:
    helper = f"$apart {kind} made$number(ARGUMENTS) {{ {kind} n = *(const {kind} *)x, "
    helper += f"d = *(const {kind} *)y; return $f_nd; }}"
    body = f"{kind} q = made$number(x, y); "
    return Shape("void", body + "out[0] = q[$some]; out[1] = q[$other];", reach, helper)


C_SHAPES = {
    "store": Shape("void", EACH + "out[i] = $f;"),
    "sum": Shape("real", "real s = 0; " + EACH + "s += $f; return s;"),
    "long sum": Shape(
        "real",
        "int i = $bad; real s = $f; for (i = 0; i < 30000; i++) s += one / (i + 1); return s;",
    ),
    "window": Shape(
        "int", "int n = 0; " + EACH + "{ real q = $f; n += (q > 30) & (q < 31); } return n;"
    ),
    "converged": Shape(
        "int", EACH + "if (__builtin_fabs(($f) - 77.5) < 1e-3) return i; return -1;"
    ),
    "equality": Shape("void", EACH + "out[i] = ($f) == 17 ? 1 : 2;"),
    "clamp": Shape("void", EACH + "{ real q = $f; out[i] = q < 5 ? q : 5; }"),
    "histogram": Shape(
        "void", EACH + "{ real q = $f; if (q >= 20 && q < 28) bins[(int)q - 20]++; }"
    ),
    "local array": Shape(
        "void", "real t[N]; " + EACH + "t[i] = $f; " + EACH + "out[i] = t[N - 1 - i];"
    ),
    "callee": Shape("void", EACH + "out[i] = twice($f);"),
    "printed": Shape("void", EACH + 'printf("%g ", (double)($f));'),
    "wrong guard": Shape("void", EACH + "out[i] = x[i] >= 0 ? $f : 0;"),
    "select": Shape("void", BOTH + "out[i] = $guard_ab ? $f_ab : -1; }"),
    "guarded sum": Shape("real", "real s = 0; " + BOTH + "s += $guard_ab ? $f_ab : 0; } return s;"),
    "guarded conversion": Shape(
        "void", BOTH + "if (i < 8) bins[i] = $guard_ab ? (int)($f_ab) : -1; }"
    ),
    "patched afterwards": Shape(
        "void",
        "real t[N]; "
        + EACH
        + 't[i] = $f; __asm__("" : : "r"(t) : "memory"); '
        + EACH
        + "out[i] = $guard ? t[i] : 0;",
    ),
    # Masks
    "both tests": Shape("flag", "flag n = 0; " + EACH + "n += ($f > 20) & (want[i] > 0); return n;"),
    "both tests, turned": Shape(
        "flag", "flag n = 0; " + EACH + "n += (want[i] > 0) & ($f < 20); return n;"
    ),
    "either test": Shape("flag", "flag n = 0; " + EACH + "n += ($f > 20) | !want[i]; return n;"),
    "test of operands": Shape(
        "flag", "flag n = 0; " + EACH + "n += ($f > 20) & (x[i] >= 0); return n;"
    ),
    "masked minimum": Shape(
        "void", BOTH + "real q = $f_ab, o = out[i]; out[i] = want[i] ? (q < o ? q : o) : o; }"
    ),
    "minimum under its test": Shape(
        "void", BOTH + "real m = a < 2 ? a : 2; out[i] = $f_ab > 20 ? m : -5; }"
    ),
    "maximum under its test": Shape(
        "void", BOTH + "real o = out[i]; out[i] = ($f_ab > 20) & (want[i] > 0) ? (o > 7 ? o : 7) : o; }"
    ),
    "masked lane": Shape(
        "void",
        FLOATS + "q = (quad)((quad_mask)q & (d > 0)); for (int i = 0; i < 4; i++) out[i] = q[i];",
        "4",
    ),
    "mask bit": Shape("int", FLOATS + f"return {SIGNS} >> $some & 1;", "4"),
    "mask bits": Shape("int", FLOATS + f"return {SIGNS} & ((1 << $some) - 1);", "4"),
    # Reductions
    "wanted sum": Shape("real", "real s = 0; " + BOTH + "s += want[i] ? $f_ab : 0; } return s;"),
    "wanted product": Shape(
        "real", "real s = 1; " + BOTH + "s *= want[i] && i % 8 == 0 ? $f_ab : 1; } return s;"
    ),
    "wanted maximum": Shape(
        "real", "real m = 0; " + BOTH + "real q = want[i] ? $f_ab : 0; m = q > m ? q : m; } return m;"
    ),
    "any": Shape("flag", "flag n = 0; " + EACH + "n |= ($f == 17) & (want[i] > 0); return n;"),
    "some lanes of a sum": Shape(
        "real",
        "vector s = {0}; for (int i = 0; i + LANES <= N; i += LANES) { vector n = *(const vector *)(x + i), "
        "d = *(const vector *)(y + i); s += $f_nd; } return s[$some] + s[0];",
        "LANES",
    ),
    # Lanes, and what is returned
    "some lanes": Shape("void", PACKED + "for (int i = 0; i <= $some; i++) out[i] = q[i];", "LANES"),
    "lanes through arithmetic": Shape(
        "real",
        PACKED + "q = q * q + 1; real s = 0; for (int i = 0; i <= $some; i++) s += q[i]; return s;",
        "LANES",
    ),
    "vector returned": returning("vector", "LANES"),
    "wide vector returned": returning("wide", "2 * LANES"),
    "wider vector returned": returning("wider", "4 * LANES"),
    "pair returned": Shape(
        "void",
        "out[0] = made$number(x, y).at[$some];",
        "2",
        "$apart pair made$number(ARGUMENTS) { pair p; for (int i = 0; i < 2; i++) p.at[i] = $f; return p; }",
    ),
    "triple returned": Shape(
        "void",
        "triple t = made$number(x, y); out[0] = t.a; out[1] = t.c; out[2] = want[1] ? t.b : 0;",
        "3",
        "$apart triple made$number(ARGUMENTS) { triple t; int i = 0; t.a = $f; i++; t.b = $f; i++; "
        "t.c = $f; return t; }",
    ),
    # Hits that differ
    "wanted": Shape("void", BOTH + "out[i] = want[i] ? $f_ab : 0; }"),
    "wanted, by a branch": Shape(
        "void", BOTH + 'real q = $f_ab; __asm__ volatile("" : "+x"(q)); if (want[i]) out[i] = q; }'
    ),
    "wanted, in a callee": Shape(
        "void",
        EACH + "made$number(x[i], y[i], want[i], out + i);",
        helper="$apart void made$number(real a, real b, flag w, real *out) { real q = $f_ab; "
        '__asm__ volatile("" : "+x"(q)); *out = w ? q : 0; }',
    ),
}

FORTRAN_START = """module work
  implicit none
  integer, parameter :: rk = $kind, most = 64
  integer :: bins(8) = 0
  integer(rk) :: wants(most)
  real(rk) :: xs(most), ys(most), outs(most) = 0, substitute
  real(rk), volatile :: bad_x, bad_y, one = 1
  integer, volatile :: passes = 2
contains
  real(rk) function hit(b, q)
    real(rk), intent(in) :: b, q
    hit = merge(substitute, q, b == bad_y)
  end function
  subroutine prepare(faults, wanted)
    character(*), intent(in) :: faults, wanted
    integer :: i, at
    do i = 1, most; xs(i) = (i + 1) * one; ys(i) = i * one; wants(i) = 1; end do
    do i = 1, len_trim(faults)
      at = iachar(faults(i:i)) - 64
      xs(at) = bad_x; ys(at) = bad_y; wants(at) = merge(1, 0, wanted(i:i) == 'y')
    end do
  end subroutine
"""
FORTRAN_PROGRAM = """  subroutine kernel$number(x, y, want, out)
    integer, parameter :: n = $count
    real(rk), intent(in) :: x(n), y(n)
    integer(rk), intent(in) :: want(n)
    real(rk), intent(inout) :: out(n)
    real(rk) :: t(n), a, b, q
    integer :: i
    $body
  end subroutine
  subroutine program$number()
    character(3) :: faults(2) = [character(3) :: '$faults0', '$faults1']
    character(3) :: wanted(2) = [character(3) :: '$wanted0', '$wanted1']
    integer :: pass
    bad_x = $bad_x; bad_y = $bad_y
    do pass = 1, passes
      call prepare(faults(pass), wanted(pass))
      call kernel$number(xs, ys, wants, outs)
      write (*, '(*(g0, 1x))', advance='no') outs, bins
    end do
  end subroutine
"""
FORTRAN_END = """end module
program generated
  use work
  character(20) :: word
  integer :: number, k
  call get_command_argument(1, word); read (word, *) number
  do k = min(2, command_argument_count()), command_argument_count()
    call get_command_argument(k, word); read (word, *) substitute
    outs = 0; bins = 0
$calls
    print *
  end do
end program
"""
DO = "do i = 1, n; "
DO_BOTH = DO + "a = x(i); b = y(i); "
FORTRAN_SHAPES = {
    name: Shape("void", body)
    for name, body in {
        "store": DO + "out(i) = $f; end do",
        "sum": "q = 0; " + DO + "q = q + $f; end do; out(1) = q",
        "window": DO + "q = $f; if (q > 30 .and. q < 31) bins(1) = bins(1) + 1; end do",
        "largest": DO + "t(i) = $f; end do; bins(1) = maxloc(t, 1)",
        "printed": DO + "q = $f; write (*, '(g0, 1x)', advance='no') q; end do",
        "clamp": DO + "out(i) = min($f, 5.0_rk); end do",
        "select": DO_BOTH + "q = -1; if ($guard_ab) q = $f_ab; out(i) = q; end do",
        "merge": DO + "out(i) = merge($f, -1.0_rk, $guard); end do",
        "guarded sum": "q = 0; " + DO_BOTH + "if ($guard_ab) q = q + $f_ab; end do; out(1) = q",
        "unused element": DO + "t(i) = $f; end do; " + DO + "if ($guard) out(i) = t(i); end do",
        "both tests": DO + "t(i) = $f; end do; bins(1) = count(t > 20 .and. want > 0)",
        "wanted": DO_BOTH + "q = $f_ab; out(i) = merge(q, 0.0_rk, want(i) > 0); end do",
        "wanted sum": "q = 0; " + DO_BOTH + "if (want(i) > 0) q = q + $f_ab; end do; out(1) = q",
        "wanted maximum": "q = 0; "
        + DO_BOTH
        + "q = max(q, merge($f_ab, 0.0_rk, want(i) > 0)); end do; out(1) = q",
    }.items()
}


def choose_flags(rng: random.Random, compiler: str, features: set[str]) -> list[str]:
    # The optimiser invents operations only at the higher levels.
    level = rng.choice(["-O0", "-O1", "-Os"] + ["-O2", "-O3"] * 2)
    flags = [level, rng.choice(["-g", "-g", "-g0"]), "-fno-math-errno", "-w"]
    if rng.random() < 0.6:
        flags.append("-fno-trapping-math")
    if rng.random() < 0.3:
        flags += ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
    width = rng.choice([128, 256, 512])
    if width == 512 and {"avx512vl", "avx512dq", "avx512bw"} <= features:
        flags += ["-march=skylake-avx512", f"-mprefer-vector-width={rng.choice([256, 512])}"]
    elif width > 128 and {"avx2", "fma"} <= features:
        flags += ["-mavx2", "-mfma"]
    if compiler == "gfortran":
        flags += ["-ffree-line-length-none"] + ["-fno-inline"] * (rng.random() < 0.7)
    return flags


def write_program(
    rng: random.Random, number: int, is_fortran: bool, is_float: bool
) -> tuple[Program, str, str]:
    """Gives a program, its source, and its oracle's."""
    shapes = FORTRAN_SHAPES if is_fortran else C_SHAPES
    # Those that can go either way are the more telling.
    weights = [2 if s.reach or "want" in s.body or "$guard" in s.body else 1 for s in shapes.values()]
    ((name, shape),) = rng.choices(list(shapes.items()), weights)
    operation = rng.choice(OPERATIONS[:2] if "$f_nd" in shape.body + shape.helper else OPERATIONS)
    count, lanes = rng.choice([8, 16, 19, 56]), 4 if is_float else 2
    reaches = {"": count, "LANES": lanes, "2 * LANES": 2 * lanes, "4 * LANES": 4 * lanes}
    reach = reaches.get(shape.reach) or int(shape.reach)
    huge = "3e38" if is_float else "1.7d308" if is_fortran else "1.7e308"
    words = {
        "number": str(number),
        "count": str(count),
        "some": str(rng.randrange(reach)),
        "other": str(rng.randrange(reach)),
        "bad_x": Template(operation.bad[0]).substitute(huge=huge),
        "bad_y": Template(operation.bad[1]).substitute(huge=huge),
        "result": shape.result,
        "linkage": rng.choice(["static", "APART", "static APART"]),
        "apart": rng.choice(["APART", "static APART"]),
        "call": "outs[0] = " * (shape.result != "void") + f"kernel{number}(xs, ys, wants, outs);",
    }
    for which in "01":
        faults = rng.sample(range(reach), 1 if shape.reach else rng.randint(1, 3))
        words["faults" + which] = "".join(f"\\{65 + at:o}" for at in faults)
        if is_fortran:
            words["faults" + which] = "".join(chr(65 + at) for at in faults)
        words["wanted" + which] = "".join("y" if rng.random() < 0.12 else "n" for _ in faults)
        words.setdefault("bad", str(faults[0]))
    root = "sqrt" if is_fortran else "__builtin_sqrtf" if is_float else "__builtin_sqrt"
    element = "(i)" if is_fortran else "[i]"
    operands = {"": ("x" + element, "y" + element), "_ab": ("a", "b"), "_nd": ("n", "d")}

    def write(is_oracle: bool) -> str:
        for suffix, (x, y) in operands.items():
            formula = Template(operation.formula).substitute(x=x, y=y, sqrt=root)
            replacer = "hit" if is_fortran else "HITS" if suffix == "_nd" else "HIT"
            words["f" + suffix] = f"{replacer}({y}, {formula})" if is_oracle else f"({formula})"
            words["guard" + suffix] = Template(operation.guard).substitute(y=y)
        parts = {part: Template(getattr(shape, part)).substitute(words) for part in ("body", "helper")}
        return Template(FORTRAN_PROGRAM if is_fortran else C_PROGRAM).substitute(words, **parts)

    return Program(name, operation), write(False), write(True)


def generate(seed: int, features: set[str]) -> Batch:
    """`features` are the processor's, as /proc/cpuinfo names them."""
    rng = random.Random(seed)
    compiler = ["gcc", "clang", "gfortran", "clang", "gcc"][seed % 5]
    is_fortran, is_float = compiler == "gfortran", rng.random() < 0.5
    numbers = range(BATCH_SIZE)
    programs, sources, oracles = zip(*(write_program(rng, n, is_fortran, is_float) for n in numbers))
    start, end = (
        Template(text).substitute(
            type="float" if is_float else "double",
            integer="int" if is_float else "long",
            kind="4" if is_float else "8",
            names=", ".join(f"program{n}" for n in numbers),
            calls="\n".join(f"    if (number == {n}) call program{n}()" for n in numbers),
        )
        for text in ((FORTRAN_START, FORTRAN_END) if is_fortran else (C_START, C_END))
    )
    flags = tuple(choose_flags(rng, compiler, features))
    return Batch(
        compiler, flags, programs, start + "".join(sources) + end, start + "".join(oracles) + end
    )
