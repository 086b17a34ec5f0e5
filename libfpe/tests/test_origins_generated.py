"""Seeded programs that make several NaNs and print one: the report names its line, and never another.

FPE_ORIGIN_PROGRAMS says how many to run. One in ten more prints a NaN that has no origin.
"""

import os
import random
import sys

from harness import main
from watched import WatchedTest

# Each sets V. Z is a variable that holds 0, which the compiler cannot know.
C_MAKERS = [
    "V = Z / Z;", "V = Z * INFINITY;", "V = (Z + INFINITY) - (Z + INFINITY);", "V = (float)Z / (float)Z;",
    "V = (long double)Z / Z;", "V = sqrt(Z - 1);", "V = log(Z - 1);", "V = acos(Z + 2);", "V = log10f(Z - 1);",
    "V = pow(Z - 2, 0.3);", "V = fmod(1, Z);", "V = asinl(Z + 2);", "V = ratio(Z);", "V = fma(Z, INFINITY, 1);",
    'V = strtod("nan", 0);', 'V = strtof("-NaN", 0);', '{ double x; sscanf("1 nan", "%*d %lf", &x); V = x; }',
    "fill(Z); for (int i = 0; i < 256; i++) out[i] = in[i] / in[i]; V = pick(out);",
    "for (int i = 0; i < 1500; i++) V = Z / Z;",
]
C_JOURNEYS = [
    "V = V * 2 + 1;", "V = (float)V;", "V = -V;", "V = fabs(V);", "V = exp(V);", "V = sin(V);", "V = sqrt(V);",
    "V = (long double)V + one;", "V = through_file(V);", "V = through_child(V);", "V = through_thread(V);",
    "fill(1); in[77] = V; for (int i = 0; i < 256; i++) out[i] = (in[i] - 1) / (in[i] - 1); V = out[77];",
    "sink = V < 1;", "sink = (int)V;",
]
C_START = """
static double in[256], out[256];
#define OPAQUE __attribute__((noipa))
OPAQUE double ratio(double x) { return x / x; }
OPAQUE void fill(double x) { for (int i = 0; i < 256; i++) in[i] = i % 50 == 27 ? x : 2; }
OPAQUE double pick(double *all) { return all[77]; }
OPAQUE double through_file(double x) {
  FILE *file = tmpfile(); fwrite(&x, 8, 1, file); rewind(file); x = 0;
  return fread(&x, 8, 1, file) ? x : 0;
}
OPAQUE double through_child(double x) {
  int ends[2];
  if (pipe(ends) == 0 && fork() == 0) { x += 1; _exit(write(ends[1], &x, 8) != 8); }
  wait(0);
  return read(ends[0], &x, 8) ? x : 0;
}
OPAQUE void *work(void *x) { *(double *)x *= 3; return 0; }
OPAQUE double through_thread(double x) { pthread_t t; pthread_create(&t, 0, work, &x); pthread_join(t, 0); return x; }
volatile double v0, v1, v2, v3, v4;
int main(void) {"""
FORTRAN_MAKERS = [
    "V = Z / Z", "V = real(Z) / real(Z)", "V = sqrt(Z - 1)", "V = log(Z - 1)", "V = acos(Z + 2)", "V = (Z - 2)**0.3d0",
    "V = log10(real(Z) - 1)", "V = real(Z, 10) / Z", "text = 'NaN'; read(text, *) x; V = x",
    "a = 2; a(77) = Z; b = a / a; V = sum(b)",
]
FORTRAN_JOURNEYS = [
    "V = V * 2 + 1", "V = real(V)", "V = -V", "V = exp(V)", "a = 1; a(9) = V; V = dot_product(a, a)",
    "if (V < 1) sink = 1", "rewind(u); write(u) V; rewind(u); read(u) x; V = x",
]
FORTRAN_START = """
real(8), volatile :: zero = 0, sink, v0, v1, v2, v3, v4, a(256), b(256)
real(8) :: x
character(8) :: text
integer :: u
open(newunit=u, status='scratch', form='unformatted')"""
LANGUAGES = {
    "c": (C_START, C_MAKERS, C_JOURNEYS, ['printf("%g\\n", V);', 'fprintf(stdout, "%d %8.3f\\n", 1, V);'],
          "V = -NAN;", "}"),
    "f90": (FORTRAN_START, FORTRAN_MAKERS, FORTRAN_JOURNEYS, ["print *, V", "write(*, '(es12.4)') real(V)"],
            "V = transfer(-2251799813685248_8, x)", "end"),
}


def generate(seed, has_origin):
    """The file's name, its text, the compiler's flags, and the line at which the printed NaN is made."""
    choose = random.Random(seed)
    suffix = choose.choice(["c", "c", "f90"])
    start, makers, journeys, printers, constant, end = LANGUAGES[suffix]
    names = [f"v{i}" for i in range(choose.randint(3, 5))]
    printed = choose.choice(names)
    plans = {name: [choose.choice(makers), *choose.choices(journeys, k=choose.randint(0, 4))] for name in names}
    if not has_origin:  # a read of a known type would give it one
        plans[printed] = [constant, *(step for step in plans[printed][1:] if "read(u)" not in step)]
    lines, origin = start.split("\n"), None
    while waiting := [name for name in names if plans[name]]:
        name = choose.choice(waiting)
        lines.append(plans[name].pop(0).replace("V", name).replace("Z", "zero"))
        origin = origin or (len(lines) if name == printed else None)
    lines += [choose.choice(printers).replace("V", printed), end]
    flags = choose.choice([["-O0"], ["-O2"], ["-O3", "-march=native"], ["-O2", "-fno-math-errno"]])
    return f"program.{suffix}", "\n".join(lines) + "\n", flags, origin


class Generated(WatchedTest):
    def outcome(self, seed, has_origin):
        name, source, flags, origin = generate(seed, has_origin)
        program = self.build(source, *flags, name=name)
        run = self.watch(program, flags=["--origins"])
        self.assertEqual(run.stdout, self.call(program).stdout, f"seed {seed}")
        [printed] = [found for found in run.findings if found["kind"] == "printed"]
        if "origin" not in printed:
            return "unknown"
        named = next(each["line"] for each in printed["origin"]["frames"]
                     if (each["file"] or "").endswith(name) and each["function"] != "ratio")
        self.assertEqual(named, origin if has_origin else None, f"seed {seed}\n{source}\n{run.stderr}")
        return "right"

    def test_the_printed_nan_names_its_origin(self):
        count = int(os.environ.get("FPE_ORIGIN_PROGRAMS", "10"))
        unknown = [seed for seed in range(count) if self.outcome(seed, True) != "right"]
        for seed in range(count, count + (count + 9) // 10):
            self.outcome(seed, False)
        print(f"{count - len(unknown)} of {count} right; unknown for the seeds {unknown}", file=sys.stderr)
        self.assertLessEqual(len(unknown), count // 20)


if __name__ == "__main__":
    main()
