"""`--origins`: the tags that instructions and libm give to their NaNs, and how far those hold."""

import re
import sys
import textwrap
from pathlib import Path

from harness import LIBFPE, main
from watched import WatchedTest

# Each lane is one of four kinds in turn: it makes a NaN, is ordinary, or passes on a NaN that has no
# payload or the program's own. There are enough rounds for the instruction to be patched.
LANES = """
    #include <immintrin.h>
    typedef union { T x[64 / sizeof(T)]; BITS bits[64 / sizeof(T)]; __m128 v16; __m256 v32; __m512 v64; } vector;
    enum { N = 64 / sizeof(T), QUIET = sizeof(T) == 8 ? 51 : 22 };
    static vector a, b, c;
    static unsigned short mask;
    static void check(const char *name, void (*run)(void), int count, int is_masked, int is_broadcast) {
      long made = 0, tagged = 0;
      unsigned long sum = 0;
      BITS tag = 0, payload = ((BITS)1 << QUIET) - 1;
      for (int round = 0; round < 1500; round++) {
        int kinds[N];
        mask = is_masked ? rand() : -1;
        for (int i = 0; i < N; i++) {
          kinds[i] = i || round % 2 ? rand() % 5 : 0;
          a.x[i] = kinds[i] == 0 ? 0 : 2, b.x[i] = kinds[i] == 0 ? INFINITY : 3, c.x[i] = -NAN;
          if (kinds[i] == 2 || kinds[i] == 3) a.x[i] = -NAN, a.bits[i] |= kinds[i] == 3 ? 1954 : 0;
          if (kinds[i] == 4) b.x[i] = -NAN;
        }
        run();
        for (int i = 0; i < N; i++) {
          int is_made = i < count && (mask >> i & 1) && kinds[i] == 0 && (!is_broadcast || kinds[0] == 0);
          made += is_made;
          if (is_made && !tag) tag = c.bits[i] & payload;
          tagged += is_made && tag && (c.bits[i] & payload) == tag;
          sum = sum * 31 + (is_made ? c.bits[i] & ~payload : c.bits[i]);
        }
      }
      printf("%s %lx %ld\\n", name, sum, made);
      fprintf(stderr, "untagged %s %ld\\n", name, made - tagged);
    }
    #define FORM(name, code, bytes, count, is_masked, is_broadcast) { \\
      void run(void) { \\
        __typeof__(c.v##bytes) result = c.v##bytes; \\
        __asm__ volatile(code : [c] "+&x"(result) : [a] "x"(a.v##bytes), [b] "x"(b.v##bytes), [m] "m"(b), \\
                         [k] "m"(mask), [p] "r"(&b), [z] "r"(0L) : CLOBBERS); \\
        c.v##bytes = result; \\
      } \\
      check(name, run, count, is_masked, is_broadcast); }
"""
FORMS = {
    "sse2": [("movups %[a], %[c]; mulS %[b], %[c]", 16, True), ("movups %[a], %[c]; mulP %[m], %[c]", 16, False)],
    "fma": [("vmulP (%[p],%[z],8), %[a], %[c]", 32, False), ("vmulS %[m], %[a], %[c]", 16, True),
            ("vxorps %[c], %[c], %[c]; vfmadd231P %[b], %[a], %[c]", 32, False)],
    "avx512f": [("kmovw %[k], %%k2; vmulP %[m], %[a], %[c]%{%%k2%}", 64, False),
                ("vmulP (%[p])%{1toW%}, %[a], %[c]", 64, False),
                ("vmovups %[a], %%zmm20; vmulP %[b], %%zmm20, %%zmm21; vmovups %%zmm21, %[c]", 64, False)],
}
# Each call is out of its domain, often enough to be patched, and then given a NaN to pass on.
CALLS = ["acos(x + 2)", "asin(x + 2)", "log(x - 1)", "log2(x - 1)", "log10(x - 1)", "log1p(x - 2)", "sqrt(x - 1)",
         "acosh(x)", "atanh(x + 2)", "pow(x - 1, 0.5)", "fmod(1, x)", "remainder(1, x)", "y0(x - 1)", "y1(x - 1)",
         "yn(2, x - 1)", "tgamma(x - 1)", "sin(x + INFINITY)", "tan(x + INFINITY)"]
QUADRUPLE = {"sqrt", "log", "log10", "pow", "acos", "asin"}
PAYLOAD = """
    static uint64_t payload(double x) { uint64_t bits; memcpy(&bits, &x, 8); return bits << 13; }
"""
RESTART = """
    int main(int count, char **words) {
      FILE *file = fopen("restart", count > 1 ? "w" : "r");
      TYPE made = zero / zero; // ORIGIN
      if (count > 1)
        return !fwrite(&made, sizeof made, 1, file);
      volatile TYPE copy;
      fread((void *)&copy, sizeof copy, 1, file);
      sink = copy < 1; // FAULT
    }"""


class OriginsTest(WatchedTest):
    def build(self, source, *flags, **options):
        lines = enumerate(textwrap.dedent(source).split("\n"), 1)
        self.origins = [number for number, line in lines if "ORIGIN" in line.split()]
        return super().build(source, *flags, **options)

    def follow(self, *command, flags=(), **options):
        return self.watch(*command, flags=["--origins", *flags], **options)

    def at(self, run, line):
        [found] = [each for each in run.findings if each["blame"]["line"] == line and each.get("is_on_nan")]
        return found

    def assert_traced(self, run):
        """The finding on each line that says FAULT names the line that says ORIGIN, in order."""
        named = [self.at(run, line).get("origin", {}).get("line") for line in self.lines]
        self.assertEqual(named, self.origins, run.stderr)


class Making(OriginsTest):
    def check_lanes(self, feature):
        if feature not in Path("/proc/cpuinfo").read_text().split():
            self.skipTest(f"this processor lacks {feature}")
        for name, bits, letter, size in ("double", "uint64_t", "d", 8), ("float", "uint32_t", "s", 4):
            forms = ""
            for number, (code, width, is_scalar) in enumerate(FORMS[feature]):
                code = code.replace("S ", f"s{letter} ").replace("P ", f"p{letter} ").replace("W", str(64 // size))
                count = 1 if is_scalar else width // size
                forms += f'FORM("{number}", "{code}", {width}, {count}, {int("k2" in code)}, {int("1to" in code)})\n'
            clobbers = '"k2", "xmm20", "xmm21"' if feature == "avx512f" else '"cc"'
            program = self.build(f"{LANES}\nint main(void) {{\n{forms}}}", f"-DT={name}", f"-DBITS={bits}",
                                 f"-m{feature}", f"-DCLOBBERS={clobbers}")
            run = self.follow(program)
            self.assertEqual(run.stdout, self.call(program).stdout, name)
            self.assertEqual(re.findall(r"untagged \d+ (\d+)", run.stderr), ["0"] * len(FORMS[feature]), name)

    def test_lanes_of_sse(self):
        self.check_lanes("sse2")

    def test_lanes_of_avx(self):
        self.check_lanes("fma")

    def test_lanes_of_avx512(self):
        self.check_lanes("avx512f")

    def test_a_patched_instruction_tells_its_callers_apart(self):
        self.assert_traced_callers("double")

    def test_the_x87_does_so_too(self):
        self.assert_traced_callers("long double")

    def assert_traced_callers(self, name):
        program = self.build("""
            __attribute__((noipa)) T ratio(T x) { return x / x; }
            int main(void) {
              volatile T first, second;
              for (int i = 0; i < 3000; i++) {
                first = ratio(zero); // ORIGIN
                second = ratio(zero); // ORIGIN
              }
              sink = first < 1; // FAULT
              sink = (float)second < 1; // FAULT
            }""", f"-DT={name}")
        run = self.follow(program)
        callers = [self.at(run, line)["origin"]["frames"][1]["line"] for line in self.lines]
        self.assertEqual(callers, self.origins, run.stderr)

    def test_signals_tear_no_tag(self):
        program = self.build(PAYLOAD + """
            #include <sys/time.h>
            static void tick(int number) {}
            int main(void) {
              long wrong = 0;
              uint64_t first[2];
              signal(SIGALRM, tick);
              setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
              for (int i = 0; i < 300000; i++) {
                uint64_t tags[] = {payload(zero / zero), payload(acos(one + 1))};
                if (i == 0) memcpy(first, tags, sizeof tags);
                wrong += !tags[0] || !tags[1] || memcmp(first, tags, sizeof tags);
              }
              printf("%ld", wrong);
            }""")
        self.assertEqual(self.follow(program).stdout, "0")

    def test_libm(self):
        calls = [(name, call.replace("(", f"{suffix}(", 1)) for call in CALLS
                 for name, suffix in (("double", ""), ("float", "f"), ("long double", "l"))]
        calls += [("__float128", call.replace("(", "q(", 1)) for call in CALLS if call.split("(")[0] in QUADRUPLE]
        checks = "".join(f'CHECK({name}, {call}, {600 if name in ("double", "float") else 300})\n' for name, call in calls)
        program = self.build(PAYLOAD + """
            #include <quadmath.h>
            #define CHECK(T, call, rounds) \\
              for (int i = 0, told = 0; i < rounds + 2; i++) { \\
                volatile T x = i < rounds ? 0 : i % 2 ? NAN : -NAN, y = call; \\
                if (i == 0 || i == rounds - 1) printf("%d %d %d\\n", signbit(y) != 0, isnan(y) != 0, errno); \\
                if (!payload(y) == (i < rounds) && !told++) fprintf(stderr, "wrong: %s in round %d\\n", #call, i); \\
              }
            int main(void) {\n""" + checks + "}", "-fno-builtin", "-lquadmath")
        run = self.follow(program, flags=["--suppressions", self.write("all.supp", "*:under:main\n")])
        self.assertEqual(re.findall("wrong: .*", run.stderr), [])
        self.assertEqual(run.stdout, self.call(program).stdout)

    def test_a_constant_from_libm_names_the_call(self):
        program = self.build("""
            int main(void) {
              double angle = acos(one + 1); // ORIGIN
              float digits = log10f(zero - 1); // ORIGIN
              sink = angle < 1; // FAULT
              sink = digits < 1; // FAULT
            }""")
        self.assert_traced(self.follow(program))

    def test_quadruple_precision(self):
        program = self.build("""
            real(16), volatile :: zero = 0, ratio, root
            real(8), volatile :: sink
            ratio = zero / zero ! ORIGIN
            root = sqrt(zero - 1) ! ORIGIN
            if (real(ratio, 8) < 1) sink = 1 ! FAULT
            if (real(root) < 1) sink = 2 ! FAULT
            end""", name="program.f90")
        self.assert_traced(self.follow(program))

    def test_numpy_names_the_line_of_the_script(self):
        python = self.python_with_numpy()
        plugin = self.library("int look_up(double x) { return x; }")
        script = self.write("script.py", textwrap.dedent(f"""\
            import ctypes, sys, numpy as np
            np.seterr(all="ignore")
            zeros = np.zeros(50000)
            first = zeros / zeros
            second = zeros / zeros
            third = np.arccos(zeros + 2)
            ctypes.CDLL("{plugin}").look_up(ctypes.c_double([first, second, third][int(sys.argv[1])][-1]))"""))
        for index in 1, 2:
            run = self.follow(python, script, str(index))
            [found] = run.findings
            self.assertEqual((found["origin"]["file"], found["origin"]["line"]), (str(script), 4 + index), run.stderr)

    def test_code_whose_address_is_used_again_names_its_own_line(self):
        plugin = self.library("int look_up(double x) { return x; }")
        script = self.write("script.py", textwrap.dedent(f"""\
            import ctypes, math
            for blank in range(5):
                exec("\\n" * blank + "made = math.inf - math.inf")
            ctypes.CDLL("{plugin}").look_up(ctypes.c_double(made))"""))
        [found] = self.follow(sys.executable, script).findings
        self.assertEqual((found["origin"]["file"], found["origin"]["line"]), ("<string>", 5))


class Holding(OriginsTest):
    def test_across_threads_and_forks(self):
        program = self.build("""
            static volatile double *shared;
            static void *work(void *unused) {
              shared[0] = zero / zero; // ORIGIN
              return 0;
            }
            int main(void) {
              shared = mmap(0, 16, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
              pthread_t thread;
              pthread_create(&thread, 0, work, 0);
              pthread_join(thread, 0);
              if (fork() == 0) {
                shared[1] = zero * INFINITY; // ORIGIN
                _exit(0);
              }
              wait(0);
              sink = shared[0] < 1; // FAULT
              sink = shared[1] < 1; // FAULT
            }""")
        self.assert_traced(self.follow(program))

    def test_a_restart_file_within_the_job_and_from_another(self):
        for name in "double", "float":
            program = self.build(RESTART, f"-DTYPE={name}")
            self.assert_traced(self.follow("sh", "-c", f"{program} write; {program}"))
            run = self.follow(program)  # which makes a NaN at the same line
            self.assertNotIn("origin", self.at(run, self.lines[0]))
            self.assertIn("has no known origin", run.stderr)

    def test_half_precision_and_the_programs_own_payloads_name_nothing(self):
        program = self.build("""
            int main(void) {
              union { float x; uint32_t bits; } half = {zero / zero}, own = {.bits = 0x7fc007a2};
              half.bits &= ~0x1fff;
              sink = *(volatile float *)&half.x < 1; // FAULT
              own.x *= (float)one;
              sink = own.x < 1; // FAULT
              printf("%x", own.bits);
            }""")
        run = self.follow(program)
        self.assertEqual([self.at(run, line).get("origin") for line in self.lines], [None, None])
        self.assertEqual(run.stdout, "7fc007a2")

    def test_a_full_or_missing_ledger_gives_no_tags(self):
        program = self.build(PAYLOAD + "int main(void) { printf(\"%d\", payload(zero / zero) != 0); }")
        fill = "printf '\\0\\0\\2\\0' | dd bs=4 seek=1 conv=notrunc status=none of=$(echo $OUT/*.origins)"
        out = "OUT=${FPE_OPTIONS#out=}; OUT=${OUT%%:*}"
        self.assertEqual(self.follow(program).stdout, "1")
        self.assertEqual(self.follow("sh", "-c", f"{out}; {program}; {program}").stdout, "11")
        idle = self.build("int main(void) {}", name="idle.c")
        self.assertEqual(self.follow("sh", "-c", f"{out}; {idle}; {fill}; {program}").stdout, "0")
        self.assertEqual(self.follow("sh", "-c", f"ulimit -f 4096; {program}").stdout, "0")

    def test_each_of_many_thousands_of_origins_gets_a_tag(self):
        program = self.build(PAYLOAD + """
            static double parse(int depth, unsigned path) {
              if (depth == 0) return strtod("nan", NULL);
              if (path & 1) return parse(depth - 1, path / 2) + zero;
              return parse(depth - 1, path / 2) * one;
            }
            int main(void) {
              int tagged = 0;
              for (unsigned path = 0; path < 1 << 14; path++) tagged += payload(parse(14, path)) != 0;
              printf("%d", tagged);
            }""", "-O0")
        self.assertEqual(self.follow(program).stdout, str(1 << 14))

    def test_without_the_option_nothing_is_tagged(self):
        program = self.build(PAYLOAD + "int main(void) { printf(\"%lx\", payload(zero / zero) | payload(acos(one + 1))); }")
        self.assertEqual(self.keep_going(program).stdout, "0")

    def test_r_keeps_its_na(self):
        program = self.build("""
            double R_NaReal;
            int main(void) {
              union { uint64_t bits; double x; } na = {0x7ff80000000007a2}, sum;
              volatile long double total = zero / zero;
              sum.x = total + *(volatile double *)&na.x;
              printf("%d", (int)sum.bits);
            }""", "-rdynamic")
        run = self.follow(program)
        self.assertEqual(run.stdout, "1954")
        self.assertIn("runs R", run.stderr)

    def test_real_r_prints_the_same_and_its_nan_is_a_finding(self):
        self.need_program("Rscript")
        command = "Rscript", "--default-packages=NULL", "-e", "x <- c(0 / 0, NA); print(c(sum(x), sum(rev(x)), x))"
        run = self.follow(*command)
        self.assertEqual(run.stdout, self.call(*command).stdout)
        self.assertIn("NA  NA NaN  NA", run.stdout)
        self.assertEqual([(each["kind"], each.get("origin")) for each in run.findings], [("printed", None)])

    def test_a_bare_preload_makes_a_folder_for_the_job(self):
        program = self.build(RESTART, "-DTYPE=double")
        done = self.call("sh", "-c", f"{program} write; {program}",
                         env={"LD_PRELOAD": str(LIBFPE), "FPE_OPTIONS": "origins=1"})
        self.assertIn(f"The NaN was made in main at program.c:{self.origins[0]}.", done.stderr)

    def test_with_poison_the_origin_is_the_allocation(self):
        program = self.build("""
            int main(void) {
              volatile double *thick = malloc(800); // ORIGIN
              sink = thick[50] * 2; // FAULT
            }""")
        for flags in ["--poison"], ["--poison", "--origins"]:
            run = self.watch(program, flags=flags)
            self.assert_traced(run)
            self.assertEqual(run.findings[0]["origin"]["kind"], "heap")


if __name__ == "__main__":
    main()
