"""Frames, names, blame, variables and debug files, through fpe run and fpe report."""

import os
import random
import re
import shutil
import socket

from harness import FPE, main
from reporting import ReportTest, line_of

INLINED = """#include <stdio.h>
#define INLINE static inline __attribute__((always_inline))
volatile double zero;
INLINE double ratio(double a, double b) {
  return a / b; // FAULT
}
INLINE double scaled(double a) {
  return 3 * ratio(a, zero); // MIDDLE
}
__attribute__((noinline)) double outer(double a) {
  return 1 + scaled(a); // OUTER
}
int main(int argc, char **argv) {
  printf("%g\\n", outer(argc)); // MAIN
}
"""
INLINED_STACK = [
    (name, line_of(INLINED, mark), inlined)
    for name, mark, inlined in [
        ("ratio", "FAULT", True),
        ("scaled", "MIDDLE", True),
        ("outer", "OUTER", False),
        ("main", "MAIN", False),
    ]
]


def stack(found):
    user = [frame for frame in found["frames"] if not frame.get("runtime")]
    return [(frame["function"], frame["line"], frame["inlined"]) for frame in user]


def variables(found, function):
    frame = next(frame for frame in found["frames"] if frame["function"] == function)
    return {each["name"]: each["value"] for each in frame["variables"]}


class Frames(ReportTest):
    def test_inlined_calls_with_each_compiler_and_kind_of_debug_information(self):
        for compiler, flags in [
            ("gcc", "-gdwarf-4"),
            ("gcc", "-gdwarf-5 -gz -no-pie"),
            ("gcc", "-g -flto"),
            ("gcc", "-g -gsplit-dwarf"),
            ("gcc", "-g1"),
            ("clang", "-gdwarf-4"),
            ("clang", "-gdwarf-5"),
        ]:
            with self.subTest(compiler=compiler, flags=flags):
                found = self.finding(self.build("a.c", INLINED, "-O2 " + flags, compiler))
                self.assertEqual(stack(found), INLINED_STACK)
                self.assertEqual({f["file"] for f in found["frames"][:4]}, {str(self.dir / "a.c")})
                self.assertEqual(found["source"], "  return a / b; // FAULT")

    def test_sections_compressed_with_zstd(self):
        program = self.build("a.c", INLINED)
        if self.call("objcopy", "--compress-debug-sections=zstd", program).returncode != 0:
            self.skipTest("this objcopy cannot write zstd")
        self.assertEqual(stack(self.finding(program)), INLINED_STACK)

        packed = program.read_bytes()
        frame_start = bytes.fromhex("28b52ffd")
        self.assertIn(frame_start, packed)
        program.write_bytes(packed.replace(frame_start, b"none"))
        self.assertEqual(self.finding(program)["blame"]["line"], 0)

        program.write_bytes(packed)
        self.call("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", program, "a.debug")
        self.assertIn(frame_start, (self.dir / "a.debug").read_bytes())
        self.call("objcopy", "--strip-debug", "--add-gnu-debuglink=a.debug", program, check=True)
        self.assertEqual(stack(self.finding(program)), INLINED_STACK)

    def test_a_report_has_the_command_its_input_and_the_flags(self):
        program = self.build("a.c", INLINED, "-g -O2 -fno-common")
        with self.write("in put", "").open() as given:
            text = self.call(FPE, "run", "--", program, "it's", stdin=given).stderr
        self.assertRegex(text, r"^fpe: divide-by-zero in ratio at a\.c:5 +a, pid \d+\n")
        self.assertIn("  5 | return a / b;", text)
        self.assertIn(f"Command: {program} 'it'\\''s'  in {self.dir}", text)
        self.assertIn("input from in put", text)
        self.assertRegex(text, r"File: a\.c, built by GNU C.* -O2 .*-fno-common")
        command = re.search("Reproduce: (.*)", text)[1]
        again = self.call("sh", "-c", command, cwd="/", env={"PATH": f"{FPE.parent}:/bin"})
        self.assertIn("divide-by-zero in ratio", again.stderr)

    def test_without_debug_information_there_is_a_symbol_and_advice(self):
        found = self.finding(self.build("a.c", INLINED, "-O2"))
        self.assertEqual(stack(found), [("outer", 0, False), ("main", 0, False)])
        self.assertRegex(self.run_result.stderr, r"#0 outer\+0x\w+ +a\+0x\w+")
        self.assertRegex(self.run_result.stderr, r"No lines for a \(build ID \w{40}\): .* -g")

    def test_cpp_names_are_qualified_with_and_without_debug_information(self):
        source = """volatile double zero;
            namespace physics {
            namespace { __attribute__((noinline)) double hidden(double x) { return x / zero; } }
            template <class T> struct Box {
              __attribute__((noinline)) T volume(T x) const { return hidden(x) + 1; }
            };
            }
            int main(int argc, char **) { return physics::Box<double>().volume(argc) > 0; }"""
        names = ["physics::(anonymous namespace)::hidden", "physics::Box<double>::volume", "main"]
        for compiler, flags in [("g++", "-g -O2"), ("g++", "-O2"), ("clang++", "-g -O2")]:
            with self.subTest(compiler=compiler, flags=flags):
                found = self.finding(self.build("a.cc", source, flags, compiler))
                self.assertEqual([name for name, _, _ in stack(found)], names)

    def test_fortran_names(self):
        source = """module couplings
            contains
              real(8) function weight(x)
                real(8) :: x
                weight = inner(x)
              contains
                real(8) function inner(y)
                  real(8) :: y
                  inner = 1 / y
                end function
              end function
            end module
            subroutine drive(x)
              use couplings
              real(8) :: x
              print *, weight(x)
            end subroutine
            program demo
              call drive(0d0)
            end program"""
        names = [name for name, _, _ in stack(self.finding(self.build("a.f90", source, "-g")))]
        self.assertEqual(
            names[:4], ["couplings::weight::inner", "couplings::weight", "drive", "demo"]
        )
        names = [name for name, _, _ in stack(self.finding(self.build("a.f90", source, "")))]
        self.assertEqual(names[:3], ["inner", "couplings::weight", "drive"])


class Blame(ReportTest):
    def test_a_fault_in_libm_blames_the_caller_and_names_the_function(self):
        source = """#include <math.h>
            __attribute__((noinline)) double term(double p) {
              return CALL; // FAULT
            }
            int main(int argc, char **argv) { return term(argc - 1) > 0; }"""
        for call, called, flags in [
            ("p * log(p)", "log", ""),
            ("log(p)", "log", ""),  # a tail call: term is not on the stack
            ("1 + acos(p + 2)", "acos", "-fno-plt"),
            ("pow(p - 1, p + .5)", "pow", "-fcf-protection -Wl,-z,ibtplt"),
            ("1 + expf(p + 1000)", "expf", "-no-pie"),
        ]:
            with self.subTest(call=call, flags=flags):
                program = self.build("a.c", source.replace("CALL", call), "-g -O2 " + flags)
                found = self.finding(program)
                self.assertEqual((found["blame"]["function"], found["blame"]["line"]), ("term", 3))
                self.assertEqual(found["called"], called)
                self.assertIn(f"inside {called},", self.run_result.stderr)

    def test_inlined_library_headers_are_not_blamed(self):
        source = """#include <numeric>
            double big[2] = {1e308, 1e308};
            int main(int argc, char **) {
              return std::accumulate(big, big + 1 + argc, 0.0) > 0; // FAULT
            }"""
        for flags in ["-g -O0", "-g -O2"]:
            found = self.finding(self.build("a.cc", source, flags))
            self.assertEqual((found["blame"]["function"], found["blame"]["line"]), ("main", 4))
            self.assertRegex(found["called"], "^std::accumulate")

    def test_a_runtime_that_is_linked_statically_is_not_blamed(self):
        source = """program demo
              real(8), volatile :: big(40, 40) = 1d300
              big = matmul(big, big) ! FAULT
            end program"""
        found = self.finding(self.build("a.f90", source, "-g -static-libgfortran"))
        self.assertEqual((found["blame"]["function"], found["blame"]["line"]), ("demo", 3))


class Screen(ReportTest):
    def test_a_recursion_and_a_runtimes_insides_are_left_out(self):
        source = """#include <stdlib.h>
            volatile double zero;
            int odd(int n);
            int compare(const void *a, const void *b) { return 1 / zero > 0; }
            int even(int n) {
              int many[64] = {0};
              return n ? odd(n - 1) : (qsort(many, 64, sizeof *many, compare), 0);
            }
            int odd(int n) { return even(n - 1); }
            int main(void) { return even(100); }"""
        self.record(self.build("a.c", source, "-g"))
        shown = re.findall(r"^  #\d+ +(\S+)", self.run_result.stderr, re.M)
        self.assertEqual(shown, ["compare", "qsort", "even", "odd", "even", "main"])


class Variables(ReportTest):
    def test_c_values_of_every_shape(self):
        source = """#include <complex.h>
            #include <stdbool.h>
            typedef float four __attribute__((vector_size(16)));
            enum mode { SLOW, FAST };
            struct point { int n; double x; };
            double divide(int count, double by) {
              float single = 0.1f;
              double near = 1.0000000000000002, pair[2][2] = {{1, 2}, {3, 4}}, many[200] = {5};
              long double wide = 2.5L;
              double complex z = 1 - 2 * I;
              four lanes = {1, 2, 3, 4};
              unsigned char byte = 200;
              short below = -7;
              bool yes = true;
              enum mode how = FAST;
              struct point at = {3, 0.5};
              double *none = 0;
              static int calls = 9;
              double sized[count];
              for (int i = 0; i < count; i++) sized[i] = i;
              return count / by;
            }
            int main(void) { int before = 42; return divide(3, 0) > before; }"""
        expected = {
            "count": "3", "by": "0", "single": "0.1", "near": "1.0000000000000002",
            "pair": "{1, 2, 3, 4}", "many": "{5, 0, 0, 0, 0, 0, 0, 0, ...}", "wide": "2.5",
            "z": "(1, -2)", "lanes": "{1, 2, 3, 4}", "byte": "200", "below": "-7", "yes": "true",
            "how": "FAST", "at": "{n=3, x=0.5}", "none": "0x0", "calls": "9", "sized": "{0, 1, 2}",
        }  # fmt: skip
        for compiler in ["gcc", "clang"]:
            for version in "45":
                with self.subTest(compiler=compiler, version=version):
                    found = self.finding(self.build("a.c", source, "-gdwarf-" + version, compiler))
                    self.assertEqual(variables(found, "divide"), expected)
                    self.assertEqual(variables(found, "main"), {"before": "42"})

    def test_optimised_values_come_from_registers_and_from_the_caller(self):
        source = """volatile double zero, sink;
            __attribute__((noipa)) double leaf(double x, int n) { return x / zero + n * x; }
            __attribute__((noipa)) void middle(int lost, int kept) {
              sink = leaf(sink + 1.5, kept + 6);
              sink = kept;
            }
            int main(int argc, char **argv) { middle(17, argc); return 0; }"""
        found = self.finding(self.build("a.c", source))
        self.assertEqual(variables(found, "leaf"), {"x": "1.5", "n": "7", "zero": "0"})
        self.assertEqual(variables(found, "middle"), {"lost": "17", "kept": "1"})

    def test_cpp_references_complex_numbers_and_vectors(self):
        source = """#include <complex>
            #include <vector>
            double f(const std::complex<double> &z, std::vector<int> v, double &by) {
              return z.real() / by;
            }
            int main() { double zero = 0; return f({1, 2}, {3, 4, 5}, zero) > 0; }"""
        found = self.finding(self.build("a.cc", source, "-g"))
        self.assertEqual(variables(found, "f"), {"z": "(1, 2)", "v": "{3, 4, 5}", "by": "0"})

    def test_fortran_arguments_by_reference(self):
        source = """module m
            contains
              subroutine work(n, z, fixed, sized, open, shaped, flag, by)
                integer :: n, grid(2, 0:1), shared
                complex(8) :: z
                real(8) :: fixed(0:2), sized(n), open(*), shaped(:), by
                real(4), allocatable :: heap(:), never(:)
                logical :: flag
                common /block/ shared
                shared = 8
                grid = reshape([1, 2, 3, 4], [2, 2])
                heap = [0.5, 1.5]
                by = n / by
                print *, n, z, fixed, sized, open(1), shaped, flag, heap, grid, allocated(never)
              end subroutine
            end module
            use m
            real(8) :: a(5) = [1, 2, 3, 4, 5], zero = 0
            call work(2, (1d0, -1d0), a, a, a, a(1:5:2), .true., zero)
            end"""
        arguments = {"n": "2", "z": "(1, -1)", "fixed": "{1, 2, 3}", "flag": ".true.", "by": "0"}
        others = {
            "sized": "{1, 2}", "open": "{1, ...}", "shaped": "{1, 3, 5}", "grid": "{1, 2, 3, 4}",
            "heap": "{0.5, 1.5}", "never": "<not allocated>", "shared": "8",
        }  # fmt: skip
        found = self.finding(self.build("a.f90", source, "-g"))
        self.assertEqual(variables(found, "m::work"), {**arguments, **others})
        found = self.finding(self.build("a.f90", source, "-g -O2 -fno-inline -fno-ipa-cp"))
        self.assertLessEqual(arguments.items(), variables(found, "m::work").items())

    def test_optimised_fortran_array_whose_descriptor_is_partly_unset(self):
        source = """module m
            contains
              real(8) function chi2(s)
                real(8) :: s(:)
                chi2 = sum(1 / s)
              end function
            end module
            use m
            real(8) :: s(8)
            s = [(i - command_argument_count(), i = 6, -1, -1)]
            print *, chi2(s(1:7:2))
            end"""
        found = self.finding(self.build("a.f90", source, "-g -O3 -fno-inline -fno-ipa-cp -fno-ipa-sra"))
        self.assertEqual(variables(found, "m::chi2")["s"], "{6, 4, 2, 0}")

    def test_half_an_address_is_flagged_only_where_the_line_reads_it(self):
        source = """int main(int argc, char **argv) {
              int high = (unsigned long)&argc >> 32, unread = high, sound = 32000, zero = 0;
              unread = (high + sound) / zero;
            }"""
        (note,) = self.finding(self.build("a.c", source, "-g"))["notes"]
        self.assertRegex(note, r"^high = \d+ .* high half of a stack address.* uninitialised")


class DebugFiles(ReportTest):
    def strip(self, flags=""):
        program = self.build("a.c", INLINED, "-g -O2 " + flags)
        self.call("objcopy", "--only-keep-debug", program, "a.debug", check=True)
        self.call("strip", program, check=True)
        return program

    def test_a_debuglink_is_followed_unless_the_file_is_another_build(self):
        for flags in ["", "-Wl,--build-id=none"]:
            with self.subTest(flags=flags):
                program = self.strip(flags)
                self.call("objcopy", "--add-gnu-debuglink=a.debug", program, check=True)
                self.assertEqual(stack(self.finding(program)), INLINED_STACK)
                other = self.build("other.c", "\n" + INLINED, "-g -O2 " + flags)
                shutil.copy(other, self.dir / "a.debug")
                self.assertEqual(self.finding(program)["blame"]["line"], 0)

    def test_a_stripped_binary_is_symbolized_later_and_elsewhere_by_build_id(self):
        program = self.strip()
        records = self.record(program)
        (before,) = self.findings(records)
        self.assertIsNone(before["blame"]["function"])
        program.unlink()
        build_id = before["frames"][0]["build_id"]
        for place in [f"tree/.build-id/{build_id[:2]}/{build_id[2:]}.debug", "flat/any/name"]:
            shutil.copy(self.dir / "a.debug", self.write(place, ""))
            (after,) = self.findings(records, "--debug-dir", place.split("/")[0])
            self.assertEqual(stack(after), INLINED_STACK)
            self.assertEqual(after["lanes"], before["lanes"])

    def test_debug_files_by_build_id_serve_a_live_report(self):
        result = self.call(FPE, "run", "--", self.strip(), env={"FPE_DEBUG_PATH": str(self.dir)})
        self.assertIn("in ratio at a.c:5", result.stderr)

    def test_a_rebuilt_binary_never_gives_wrong_lines(self):
        for flags in ["-g -O2", "-g -O2 -Wl,--build-id=none"]:
            with self.subTest(flags=flags):
                records = self.record(self.build("a.c", INLINED, flags))
                self.build("a.c", "\n\n" + INLINED, flags)
                self.assertEqual(stack(self.findings(records)[0]), INLINED_STACK)
                for derived in records.rglob("*.finding"):
                    derived.unlink()
                (found,) = self.findings(records)
                self.assertEqual((found["kind"], found["blame"]["line"]), ("divide-by-zero", 0))
                self.assertIn("rebuilt or replaced since the run", self.report(records))

    def test_an_edited_source_is_pointed_out(self):
        program = self.build("a.c", INLINED)
        os.utime(self.dir / "a.c", (0, program.stat().st_mtime + 10))
        self.assertIn("a.c is newer than a,", " ".join(self.finding(program)["notes"]))

    def test_a_damaged_debug_file_costs_no_finding(self):
        records, generator = self.record(self.strip()), random.Random(4)
        sound = (self.dir / "a.debug").read_bytes()
        for _ in range(int(os.environ.get("FPE_TEST_ROUNDS", "60"))):
            data = bytearray(sound)
            for _ in range(8):
                data[generator.randrange(len(data))] = generator.randrange(256)
            (self.dir / "a.debug").write_bytes(data)
            (found,) = self.findings(records, "--debug-dir", "a.debug")
            self.assertEqual(found["kind"], "divide-by-zero")

    def test_no_debuginfod_server_is_asked(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            url = f"http://127.0.0.1:{server.getsockname()[1]}"
            settings = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": "1", "HOME": str(self.dir)}
            result = self.call(FPE, "run", "--", self.strip(), env=settings)
            self.assertIn("No lines for a", result.stderr)
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)


if __name__ == "__main__":
    main()
