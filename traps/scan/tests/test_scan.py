"""fpe scan: what it finds is what really traps, and sound code and damaged files are handled."""

import glob
import json
import random
from pathlib import Path

import harness

HERE = Path(__file__).parent

CONDITIONAL_LOAD = """
void scale(int n, float *restrict out, const float *restrict x, const float *restrict y) {
  for (int i = 0; i < n; i++)
    if (x[i] > 0)
      out[i] = x[i] * y[i];
}
"""

DELIBERATE_MERGES = """
#include <immintrin.h>
__m512 from_argument(__m512 old, __mmask16 k, float *x) { return _mm512_mask_loadu_ps(old, k, x) * old; }
void from_ones(int n, float *x, __mmask16 *k) {
  __m512 last = _mm512_set1_ps(1);
  for (int i = 0; i < n; i++) {
    last = _mm512_mask_loadu_ps(last, k[i], x + 16 * i);
    _mm512_storeu_ps(x + 16 * i, 1 / last);
  }
}
"""

UNGUARDED_ON_PURPOSE = """
#include <math.h>
double recovers(double a, double b) { double q = a / b; return isnan(q) && b == 0 ? 0 : q; }
double sets_errno(double x) { return sqrt(x) + 1; }
double after_guard(double a, double b) { if (b == 0) return 0; double q = a / b; return b > 0 ? q : a; }
"""

CONSTRUCTORS = """
#include <pmmintrin.h>
__attribute__((noinline)) void go_fast(void) { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
__attribute__((constructor)) static void start(void) { BODY; }
"""

HOISTED = """double x[64], y[64];
void ratios(void) {
  for (int i = 0; i < 64; i++) {
    double a = x[i], b = y[i];
    x[i] = b > 0 ? a / b : -1;
  }
}
"""


class Scan(harness.CommandTest):
    def scan(self, *files):
        result = self.call(harness.FPE, "scan", "--format", "json", *files)
        findings = json.loads(result.stdout)["findings"]
        self.assertEqual((result.returncode, result.stderr), (int(bool(findings)), ""))
        return findings

    def places(self, *files):
        return [(each["kind"], each["blame"]["function"], each["blame"]["line"]) for each in self.scan(*files)]

    def build(self, compiler, text, *flags, output="code.o"):
        return self.compile(compiler, self.write("code.c", text), "-g", *flags, output=output)

    def hoisted(self, *flags, output="code.o"):
        return self.build("clang", HOISTED, "-O2", "-mavx2", *flags, output=output)

    def compare_with_a_run(self, target):
        for build in "clang -O2 -fno-math-errno", "clang -O3 -ffast-math", "gcc -O3 -ffast-math", "gcc -O3":
            with self.subTest(build=build):
                compiler, *flags = build.split()
                program = self.compile(compiler, HERE / "guarded.c", "-g", *flags, *target, "-lm")
                trapping = set(self.call(program).stdout.split())
                self.assertEqual({name for _, name, _ in self.places(program)}, trapping)
                self.assertEqual(len(trapping) >= 10, build != "gcc -O3")

    def test_finds_just_the_functions_that_trap_with_sse(self):
        self.compare_with_a_run(["-msse4.2"])

    def test_finds_just_the_functions_that_trap_with_avx2(self):
        self.need_cpu("avx2")
        self.compare_with_a_run(["-mavx2", "-mfma"])

    def test_reads_each_type_of_file(self):
        builds = {
            "plain.o": ["-c"],
            "sections.o": ["-c", "-ffunction-sections", "-fdata-sections"],
            "library.so": ["-shared", "-fPIC"],
            "fixed": ["-no-pie", "-nostdlib", "-Wl,-e,ratios"],
        }
        for name, flags in builds.items():
            with self.subTest(name):
                self.assertEqual(self.places(self.hoisted(*flags, output=name)), [("hoisted-division", "ratios", 5)])

    def test_a_stripped_file_gets_an_offset(self):
        library = self.hoisted("-shared", "-fPIC", "-fvisibility=hidden")
        offset = self.scan(library)[0]["frames"][0]["offset"]
        self.call("strip", library)
        self.assertIn(offset, [each["frames"][0]["offset"] for each in self.scan(library)])

    def test_code_without_symbols_or_unwind_table_is_cut_at_its_padding(self):
        # The division ends the first megabyte, which is the most that is taken for one function.
        source = self.write("code.s", """.fill (1 << 20) - 16, 1, 0xcc
            .nops 12; divsd %xmm1, %xmm0
            pxor %xmm2, %xmm2; ucomisd %xmm2, %xmm1; jne 1f; movapd %xmm2, %xmm0; 1: ret
            .fill 1 << 20, 1, 0xcc\n""")
        found = self.scan(self.compile("gcc", source, "-c"))
        self.assertEqual([each["kind"] for each in found], ["hoisted-division"])

    def test_an_instruction_without_a_line_gets_the_one_before(self):
        text = HOISTED.replace("    x[i] =", "#line 0\n    x[i] =")
        found = self.scan(self.build("clang", text, "-c", "-O2", "-mavx2"))
        self.assertRegex(" ".join(found[0]["notes"]), r"no line\. It comes after code\.c:[2-4]\.")

    def test_stale_lanes(self):
        flags = ["-c", "-O3", "-march=skylake-avx512"]
        if int(self.call("gcc", "-dumpversion").stdout.split(".")[0]) > 14:
            self.skipTest("this gcc zeroes the other lanes of a masked load")
        fast = self.build("gcc", CONDITIONAL_LOAD, *flags, "-ffast-math")
        self.assertEqual(self.places(fast), [("stale-lanes", "scale", 5)])
        self.assertEqual(self.places(self.build("gcc", CONDITIONAL_LOAD, *flags)), [])

    def test_quiet_on_sound_code(self):
        for compiler in "gcc", "clang":
            for text in DELIBERATE_MERGES, UNGUARDED_ON_PURPOSE:
                with self.subTest(compiler=compiler, text=text):
                    self.assertEqual(self.places(self.build(compiler, text, "-c", "-O2", "-mavx512f")), [])

    def test_quiet_on_the_system_libraries_and_our_own(self):
        patterns = ["/usr/lib*/x86_64-linux-gnu/lib%s.so.?" % name for name in ("m", "mvec", "gfortran")]
        files = [path for pattern in patterns for path in glob.glob(pattern)]
        self.assertEqual(self.places(harness.FPE, *files, *(harness.BUILD / "lib").glob("*.so")), [])

    def test_flush_to_zero(self):
        bodies = {
            "go_fast()": True,
            "_MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON)": True,
            "_mm_setcsr(0x9fc0)": True,
            "": False,
            "_MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF)": False,
            "_MM_SET_ROUNDING_MODE(_MM_ROUND_UP)": False,
            "unsigned old = _mm_getcsr(); go_fast(); _mm_setcsr(old)": False,
        }
        for body, flushes in bodies.items():
            for build in "gcc -O0 -shared", "gcc -O2 -c", "clang -O2 -shared":
                with self.subTest(body=body, build=build):
                    compiler, *flags = build.split()
                    file = self.build(compiler, CONSTRUCTORS, *flags, "-fPIC", f"-DBODY={body}")
                    self.assertEqual([each["kind"] for each in self.scan(file)], ["flush-to-zero"] * flushes)

    def test_each_fast_math_library_is_named_and_a_program_is_not(self):
        startup = self.call("gcc", "-print-file-name=crtfastmath.o").stdout.strip()
        files = [self.build("gcc", f"int {name};", startup, "-shared", output=f"{name}.so") for name in "ab"]
        files.append(self.build("gcc", "int main(void) {}", startup, output="program"))
        modules = [Path(each["frames"][0]["module"]).name for each in self.scan(*files)]
        self.assertEqual(modules, ["a.so", "b.so"])

    def test_formats_and_suppressions(self):
        code = self.hoisted("-c")
        text = self.call(harness.FPE, "scan", code).stdout
        self.assertIn("fpe: hoisted-division in ratios at code.c:5", text)
        self.assertIn("fpe cases show speculated-division", text)
        sarif = json.loads(self.call(harness.FPE, "scan", "--format", "sarif", code).stdout)
        self.assertEqual([each["ruleId"] for each in sarif["runs"][0]["results"]], ["hoisted-division"])
        rules = self.write("rules", "hoisted-division:ratios\n")
        self.assertEqual(self.call(harness.FPE, "scan", "--suppressions", rules, code).returncode, 0)

    def test_names_what_is_wrong_with_a_file(self):
        library = self.hoisted("-shared", "-fPIC")
        whole = library.read_bytes()
        (self.dir / "short").write_bytes(whole[: len(whole) // 2])
        (self.dir / "stub").write_bytes(whole[:20])
        (self.dir / "arm").write_bytes(whole[:18] + b"\xb7\0" + whole[20:])
        self.write("empty", "")
        self.call("ar", "rc", "archive", library)
        self.call("objcopy", "--only-keep-debug", library, "debug")
        self.build("gcc", HOISTED, "-c", "-O2", "-flto", output="lto")
        causes = {
            "short": "cut short",
            "stub": "not an ELF file|cut short",
            "arm": "not for x86-64",
            "empty": "not an ELF file",
            "archive": "an archive",
            "debug": "no code",
            "lto": "-flto",
            "missing": "No such file",
            ".": "a folder",
            "/dev/null": "not a regular file",
        }
        for name, cause in causes.items():
            with self.subTest(name):
                result = self.call(harness.FPE, "scan", name)
                self.assertEqual((result.returncode, result.stdout), (125, ""))
                self.assertRegex(result.stderr, f"^fpe: cannot scan {name}: .*({cause})")
        result = self.call(harness.FPE, "scan", "--format", "json", "short", library)
        self.assertEqual((result.returncode, len(json.loads(result.stdout)["findings"])), (125, 1))

    def test_survives_damage(self):
        dice = random.Random(4)
        for flags in ["-c"], ["-shared", "-fPIC"]:
            whole = self.hoisted(*flags).read_bytes()
            names = [f"damaged{number}" for number in range(150)]
            for name in names:
                damaged = bytearray(whole)
                for _ in range(8):
                    damaged[dice.randrange(-2000, 1000)] = dice.choice([0, 0xFF, dice.randrange(256)])
                (self.dir / name).write_bytes(damaged)
            result = self.call(harness.FPE, "scan", *names, errors="replace")
            self.assertEqual(result.returncode, 125, result.stderr)
            self.assertIn("hoisted-division", result.stdout)


if __name__ == "__main__":
    harness.main()
