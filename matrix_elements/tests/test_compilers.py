"""The robustness tests, on the engine as each compiler builds it with and without -ffast-math."""

import os

from harness import BUILD, FPE, SOURCE, CommandTest, main


class Compilers(CommandTest):
    def succeed(self, *command, **options):
        result = self.call(*command, timeout=500, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def check(self, compiler, flags):
        self.need_program(compiler)
        options = [f"-DCMAKE_C_COMPILER={compiler}", "-DFPE_TOOLKIT=OFF", "-DCMAKE_BUILD_TYPE=Release"]
        options += [f"-DCMAKE_C_FLAGS_RELEASE={flags}"]
        self.succeed("cmake", "-G", "Ninja", "-S", SOURCE, "-B", ".", *options, env={"CFLAGS": "", "LDFLAGS": ""})
        self.succeed("cmake", "--build", ".", "--target", "fpeme")

        program, env = BUILD / "tests/test_me_robustness", {"LD_LIBRARY_PATH": str(self.dir / "lib")}
        self.assertIn(str(self.dir / "lib/libfpeme.so"), self.succeed("ldd", program, env=env))
        poison = [FPE, "run", "--poison", "--"] if (BUILD / "lib/libfpe_poison.so").exists() else []
        self.succeed(*poison, program, env=env)
        self.succeed(BUILD / "tests/test_me_kinematics", env=env)
        self.succeed(BUILD / "tests/test_me_closed_forms", env=env)

    def test_gcc_with_fast_math(self):
        self.check("gcc", "-O3 -ffast-math")

    def test_clang(self):
        if not os.environ.get("FPE_ALL_COMPILERS"):
            self.skipTest("it builds the engine once more: set FPE_ALL_COMPILERS=1")
        self.check("clang", "-O2")

    def test_clang_with_fast_math(self):
        self.check("clang", "-O3 -ffast-math")


if __name__ == "__main__":
    main()
