"""fpe/robust.h and fpe_robust under each compiler, optimisation level and target."""

import ctypes
import itertools
import os
import re
import shutil
from pathlib import Path

import harness

HERE = Path(__file__).parent
INCLUDE = harness.BUILD / "include"
LEVELS = ["-O0", "-O1", "-O2", "-O3", "-Os", "-Ofast"]
FORMS = ["-UFPE_ROBUST_VOLATILE", "-DFPE_ROBUST_VOLATILE"]
STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wdouble-promotion -Werror -Wno-psabi".split()


class Header(harness.CommandTest):
    def check(self, compiler, *flags, linker="gcc", runner=()):
        """Builds ways.c as asked, and has check.c judge it."""
        self.need_program(linker)
        judge = self.dir / "check.o"
        if not judge.exists():
            self.compile(linker, HERE / "check.c", "-c", output=judge.name)
        with self.subTest(compiler=compiler, flags=flags):
            ways = self.dir / "ways.o"
            built = self.call(compiler, *flags, *STRICT, "-I", INCLUDE, "-c", HERE / "ways.c")
            self.assertEqual(built.returncode, 0, built.stderr)
            # Linking with -Ofast also turns on flush-to-zero, as it does for users.
            mode = [flag for flag in flags if flag == "-Ofast"] + ["-static"] * len(runner)
            program = self.compile(linker, judge, ways, *mode, "-lm")
            result = self.call(*runner, program)
            self.assertEqual((result.returncode, result.stdout), (0, "10 ways, 0 failures\n"))

    def test_gcc_at_every_level(self):
        for level, form in itertools.product(LEVELS, FORMS):
            self.check("gcc", "-std=c99", level, form)

    def test_clang_at_every_level(self):
        self.need_program("clang")
        for level, form in itertools.product(LEVELS, FORMS):
            self.check("clang", "-std=c99", level, form)

    def test_cxx(self):
        for compiler, level in itertools.product(["g++", "clang++"], ["-O0", "-Ofast"]):
            self.need_program(compiler)
            self.check(compiler, "-xc++", "-std=c++11", level)

    def check_wide(self, feature, *flags):
        self.need_cpu(feature)
        self.need_program("clang")
        for compiler, level in itertools.product(["gcc", "clang"], ["-O0", "-Ofast"]):
            self.check(compiler, level, *flags)

    def test_avx2(self):
        self.check_wide("avx2", "-mavx2", "-mfma")
        self.check("gcc", "-O2", "-mavx2", "-masm=intel")

    def test_avx512(self):
        self.check_wide("avx512vl", "-march=skylake-avx512")

    def test_aarch64_under_qemu(self):
        cross = "aarch64-linux-gnu-gcc"
        self.need_program("qemu-aarch64")
        self.need_program("clang")
        tools = {"linker": cross, "runner": ["qemu-aarch64"]}
        for level in "-O0", "-Ofast":
            self.check(cross, level, **tools)
            self.check("clang", "--target=aarch64-linux-gnu", level, **tools)
        self.check(cross, "-O2", "-DFPE_ROBUST_VOLATILE", **tools)

    def test_compiles_for_msvc(self):
        # Only Windows has the headers of its C library, so these stand in for them.
        self.write("sdk/string.h", "#include <stddef.h>\nvoid *memcpy(void *, const void *, size_t);\n")
        self.write("sdk/math.h", "double sqrt(double);\n")
        for language in "-xc", "-xc++":
            flags = ["--target=x86_64-pc-windows-msvc", "-isystem", "sdk", "-Ofast", *STRICT]
            self.need_program("clang")
            built = self.call("clang", language, *flags, "-I", INCLUDE, "-c", HERE / "ways.c", "-o", "w.obj")
            self.assertEqual(built.returncode, 0, built.stderr)
            self.assertEqual((self.dir / "w.obj").read_bytes()[:2], b"\x64\x86")  # COFF, x86-64

    def assembly(self, compiler, body, *flags):
        source = self.write("small.c", f"#include <fpe/robust.h>\n{body}\n")
        text = self.compile(compiler, source, "-S", "-O2", "-fcf-protection=none", *flags).read_text()
        return re.findall(r"^\t([a-z]\w*)", text, re.MULTILINE)

    def test_barrier_is_free_and_volatile_is_not(self):
        for compiler, size in itertools.product(["gcc", "clang"], [4, 16, 32, 64]):
            body = "typedef float T" + f" __attribute__((vector_size({size})))" * (size > 4)
            body += ";\nT f(T x) { FPE_BARRIER(x); return x; }"
            with self.subTest(compiler=compiler, size=size):
                self.assertEqual(len(self.assembly(compiler, body, "-mavx512f")), 1)
        self.assertGreater(len(self.assembly("gcc", body, "-mavx512f", "-DFPE_ROBUST_VOLATILE")), 1)

    def test_barrier_stops_speculation(self):
        body = """void f(double *restrict x, double *restrict y) {
          for (int i = 0; i < 64; i++) { double a = x[i], b = y[i], q = 0;
            if (b > 0) { GUARD; q = a / b; }
            x[i] = q; } }"""
        self.assertIn("vdivpd", self.assembly("clang", body, "-Ofast", "-mavx2", "-DGUARD="))
        for compiler, form in itertools.product(["gcc", "clang"], FORMS):
            code = self.assembly(compiler, body, "-Ofast", "-mavx2", form, "-DGUARD=FPE_BARRIER(b)")
            self.assertEqual({name for name in code if "div" in name}, {"vdivsd"})

    def test_needs_no_library(self):
        ways = self.compile("gcc", HERE / "ways.c", "-c", "-O2", "-fno-stack-protector", "-Wno-psabi")
        needed = self.call("nm", "--undefined-only", "--format=just-symbols", ways).stdout.split()
        self.assertLessEqual(set(needed), {"memcpy", "memmove", "memset"})

    def test_refuses_types_that_it_would_have_to_convert(self):
        for use in "fpe_isnan(1.0L)", "fpe_same_bits(1.0f, 1.0)":
            source = self.write("bad.c", f"#include <fpe/robust.h>\nint f(void) {{ return {use}; }}\n")
            self.assertIn("negative", self.call("gcc", "-I", INCLUDE, "-c", source).stderr)


class Cuda(harness.CommandTest):
    def assert_exact(self, ptx):
        for instruction in "div.rn.f64", "sqrt.rn.f64":
            self.assertIn(instruction, ptx)
        self.assertNotIn(".approx", ptx)

    def test_nvcc_compiles_it(self):
        flags = ["--use_fast_math", "-Werror", "all-warnings", "--keep", "-c"]
        self.compile("nvcc", HERE / "kernel.cu", *flags)
        self.assert_exact(next(self.dir.glob("*.ptx")).read_text())

    def test_nvrtc_compiles_it(self):
        self.need_program("nvcc")
        found = sorted(Path(shutil.which("nvcc")).resolve().parents[1].glob("lib*/**/libnvrtc.so"))
        if not found:
            self.skipTest("there is no libnvrtc.so beside nvcc")
        nvrtc, program = ctypes.CDLL(str(found[0])), ctypes.c_void_p()
        source = (HERE / "kernel.cu").read_bytes()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None)
        options = (ctypes.c_char_p * 2)(b"-I" + os.fsencode(INCLUDE), b"--use_fast_math")
        status = nvrtc.nvrtcCompileProgram(program, 2, options)
        text = ctypes.create_string_buffer(1 << 20)
        nvrtc.nvrtcGetProgramLog(program, text)
        self.assertEqual((status, text.value), (0, b""))
        nvrtc.nvrtcGetPTX(program, text)
        self.assert_exact(text.value.decode())


class Module(harness.CommandTest):
    def test_gfortran_at_every_level(self):
        # In one file, so that the module's procedures can be inlined into their callers.
        both = self.write("both.F90", f'#include "fpe/robust.f90"\n#include "{HERE}/check.F90"\n')
        flags = ["-std=f2008", "-Wall", "-Wextra", "-Werror", "-ffpe-trap=invalid,zero,overflow"]
        for level, kind in itertools.product(LEVELS, [4, 8]):
            with self.subTest(level=level, kind=kind):
                result = self.call(self.compile("gfortran", both, level, f"-DKIND={kind}", *flags))
                self.assertEqual((result.returncode, result.stdout), (0, "passed\n"), result.stderr)


if __name__ == "__main__":
    harness.main()
