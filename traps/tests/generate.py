"""Writes small programs with one floating-point fault, whose verdict is known by construction.

A program crosses an operation that faults in one element with what is then done with that element.
Whether a guarded operation traps at all is up to the compiler, so some programs run clean.
"""

from __future__ import annotations

import random
from dataclasses import dataclass
from string import Template


@dataclass(frozen=True)
class Program:
    shape: str
    verdict: str
    compiler: str
    flags: tuple[str, ...]
    source: str

    @property
    def suffix(self) -> str:
        return ".f90" if self.compiler == "gfortran" else ".c"


@dataclass(frozen=True)
class Operation:
    """`formula` faults on `bad` values of x and y, and `guard` is false for just those."""

    formula: str
    guard: str
    bad: tuple[str, str]


OPERATIONS = [
    Operation("$x / $y", "$y > 0", ("3", "0")),
    Operation("$x / $y", "$y > 0", ("0", "0")),
    Operation("$x * $y", "$y < 1000", ("$huge", "$huge")),
    Operation("$x + $y", "$y < 1000", ("$huge", "$huge")),
    Operation("$sqrt($y)", "$y > 0", ("1", "-4")),
]

C_FRAME = """#include <xmmintrin.h>
#include <math.h>
#include <stdio.h>
typedef $type real;
typedef real vector __attribute__((vector_size(16)));
enum { N = $count, LANES = sizeof(vector) / sizeof(real) };
_Alignas(32) real xs[N], ys[N], outs[N];
int bins[8];
volatile real bad_x = $bad_x, bad_y = $bad_y, one = 1;
__attribute__((noinline)) real twice(real v) { return v + v; }
$linkage $result kernel(const real *restrict x, const real *restrict y, real *restrict out) {
  $body
}
int main(void) {
  for (int i = 0; i < N; i++) xs[i] = (i + 2) * one, ys[i] = (i + 1) * one;
  xs[$bad] = bad_x, ys[$bad] = bad_y;
  $call
  for (int i = 0; i < N; i++) printf("%g %d\\n", (double)outs[i], bins[i % 8]);
}
"""
EACH = "for (int i = 0; i < N; i++) "
PACKED = "vector q = *(const vector *)x / *(const vector *)y; "
FLOATS = "__m128 n = _mm_setr_ps(x[0], x[1], x[2], x[3]), d = _mm_setr_ps(y[0], y[1], y[2], y[3]); "

# Each shape has the type that the kernel returns, and its body.
C_USED = {
    "store": ("void", EACH + "out[i] = $f;"),
    "sum": ("real", "real s = 0; " + EACH + "s += $f; return s;"),
    "long sum": (
        "real",
        "int i = $bad; real s = $f; for (i = 0; i < 300000; i++) s += x[N - 1] / (i + 1); return s;",
    ),
    "window": (
        "int",
        "int n = 0; " + EACH + "{ real q = $f; n += (q > 30) & (q < 31); } return n;",
    ),
    "converged": ("int", EACH + "if (fabs(($f) - 77.5) < 1e-3) return i; return -1;"),
    "equality": ("void", EACH + "out[i] = ($f) == 17 ? 1 : 2;"),
    "clamp": ("void", EACH + "{ real q = $f; out[i] = q < 5 ? q : 5; }"),
    "histogram": ("void", EACH + "{ real q = $f; if (q >= 20 && q < 28) bins[(int)q - 20]++; }"),
    "local array": ("void", "real t[N]; " + EACH + "t[i] = $f; " + EACH + "out[i] = t[N - 1 - i];"),
    "callee": ("void", EACH + "out[i] = twice($f);"),
    "printed": ("void", EACH + 'printf("%g\\n", (double)($f));'),
    "wrong guard": ("void", EACH + "out[i] = x[i] >= 0 ? $f : 0;"),
    "live lane": ("void", PACKED + "for (int i = 0; i <= $bad; i++) out[i] = q[i];"),
    "live mask bit": (
        "int",
        FLOATS + "return _mm_movemask_ps(_mm_cmpeq_ps(n / d, n)) >> $bad & 1;",
    ),
}
C_DISCARDED = {
    "select": ("void", EACH + "{ real a = x[i], b = y[i]; out[i] = $guard_ab ? $f_ab : -1; }"),
    "guarded sum": (
        "real",
        "real s = 0; "
        + EACH
        + "{ real a = x[i], b = y[i]; s += $guard_ab ? $f_ab : 0; } return s;",
    ),
    "guarded conversion": (
        "void",
        "for (int i = 0; i < 8; i++) { real a = x[i], b = y[i]; bins[i] = $guard_ab ? (int)($f_ab) : -1; }",
    ),
    "patched afterwards": (
        "void",
        "real t[N]; "
        + EACH
        + 't[i] = $f; __asm__("" : : "r"(t) : "memory"); '
        + EACH
        + "out[i] = $guard ? t[i] : 0;",
    ),
    "padding lane": ("void", PACKED + "for (int i = 0; i < $bad; i++) out[i] = q[i];"),
    "padding through arithmetic": (
        "real",
        PACKED + "q = q * q + 1; real s = 0; for (int i = 0; i < $bad; i++) s += q[i]; return s;",
    ),
    "masked lane": (
        "void",
        FLOATS
        + "__m128 q = _mm_and_ps(n / d, _mm_cmpgt_ps(d, _mm_setzero_ps())); for (int i = 0; i < 4; i++) out[i] = q[i];",
    ),
    "padding mask bit": (
        "int",
        FLOATS + "return _mm_movemask_ps(_mm_cmpeq_ps(n / d, n)) & ((1 << $bad) - 1);",
    ),
}

FORTRAN_FRAME = """module work
  implicit none
  integer, parameter :: n = $count, rk = $kind
  integer :: bins(8) = 0
contains
  subroutine kernel(x, y, out)
    real(rk), intent(in) :: x(n), y(n)
    real(rk), intent(inout) :: out(n)
    real(rk) :: t(n), a, b, q
    integer :: i
    $body
  end subroutine
end module
program generated
  use work
  real(rk), volatile :: bad_x = $bad_x, bad_y = $bad_y, one = 1
  real(rk) :: x(n), y(n), out(n)
  x = [((i + 1) * one, i = 1, n)]; y = [(i * one, i = 1, n)]; out = 0
  x($bad + 1) = bad_x; y($bad + 1) = bad_y
  call kernel(x, y, out)
  print *, out, bins
end program
"""
DO = "do i = 1, n; "
FORTRAN_USED = {
    "store": DO + "out(i) = $f; end do",
    "sum": "q = 0; " + DO + "q = q + $f; end do; out(1) = q",
    "window": DO + "q = $f; if (q > 30 .and. q < 31) bins(1) = bins(1) + 1; end do",
    "largest": DO + "t(i) = $f; end do; bins(1) = maxloc(t, 1)",
    "printed": DO + "q = $f; print *, q; end do",
    "clamp": DO + "out(i) = min($f, 5.0_rk); end do",
}
FORTRAN_DISCARDED = {
    "select": DO + "a = x(i); b = y(i); q = -1; if ($guard_ab) q = $f_ab; out(i) = q; end do",
    "merge": DO + "out(i) = merge($f, -1.0_rk, $guard); end do",
    "guarded sum": "q = 0; "
    + DO
    + "a = x(i); b = y(i); if ($guard_ab) q = q + $f_ab; end do; out(1) = q",
    "unused element": DO + "t(i) = $f; end do; " + DO + "if ($guard) out(i) = t(i); end do",
}


def choose_flags(rng: random.Random, compiler: str, verdict: str, has_avx2: bool) -> list[str]:
    # The optimiser invents operations only at the higher levels, so those get more of the guards.
    levels = ["-O0", "-O1", "-O2", "-O3", "-Os"] + ["-O2", "-O3"] * (verdict == "discarded")
    flags = [rng.choice(levels), rng.choice(["-g", "-g", "-g0"]), "-fno-math-errno"]
    if rng.random() < (0.7 if verdict == "discarded" else 0.3):
        flags.append("-fno-trapping-math")
    if rng.random() < 0.3:
        flags += ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
    if rng.random() < 0.5 and has_avx2:
        flags += ["-mavx2", "-mfma"]
    if compiler == "gfortran" and rng.random() < 0.7:
        flags.append("-fno-inline")
    return flags


def generate(seed: int, has_avx2: bool) -> Program:
    rng = random.Random(seed)
    compiler = ["gcc", "clang", "gfortran"][seed % 3]
    is_fortran = compiler == "gfortran"
    verdict = rng.choice(["used", "used", "discarded", "discarded", "discarded"])
    is_float = rng.random() < 0.5
    if is_fortran:
        shape, body = rng.choice(
            list((FORTRAN_USED if verdict == "used" else FORTRAN_DISCARDED).items())
        )
        result = "void"
    else:
        shape, (result, body) = rng.choice(
            list((C_USED if verdict == "used" else C_DISCARDED).items())
        )
    is_packed = "$f" not in body
    operation = rng.choice(OPERATIONS[:2] if is_packed else OPERATIONS)
    element = "(i)" if is_fortran else "[i]"
    words = {
        "sqrt": "sqrtf" if is_float and not is_fortran else "sqrt",
        "huge": "3e38" if is_float else "1.7d308" if is_fortran else "1.7e308",
        "x": "x" + element,
        "y": "y" + element,
    }
    scalars = {**words, "x": "a", "y": "b"}
    words.update(
        f=Template(operation.formula).substitute(words),
        guard=Template(operation.guard).substitute(words),
        f_ab=Template(operation.formula).substitute(scalars),
        guard_ab=Template(operation.guard).substitute(scalars),
        bad_x=Template(operation.bad[0]).substitute(words),
        bad_y=Template(operation.bad[1]).substitute(words),
        bad=str(rng.randrange(1, (4 if is_float else 2) if is_packed else 7)),
        count=str(rng.choice([8, 16, 19, 64])),
        type="float" if is_float else "double",
        kind="4" if is_float else "8",
        result=result,
        linkage=rng.choice(
            ["static", "__attribute__((noinline))", "static __attribute__((noinline))"]
        ),
        call=("" if result == "void" else "outs[0] = ") + "kernel(xs, ys, outs);",
    )
    words["body"] = Template(body).substitute(words)
    source = Template(FORTRAN_FRAME if is_fortran else C_FRAME).substitute(words)
    return Program(
        shape, verdict, compiler, tuple(choose_flags(rng, compiler, verdict, has_avx2)), source
    )
