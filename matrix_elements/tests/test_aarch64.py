"""The engine, cross-built for AArch64 and run with NEON under qemu."""

import harness

COMPILER = "aarch64-linux-gnu-gcc"
PROCESSES = ["e+ e- > mu+ mu-", "g u > t t~ u", "e+ e- > w+ w- z"]
GLUON_FUSION = "500 0 0 500  500 0 0 -500  500 {0} {1} {2}  500 {3} {4} {5}\n"


def top_pair(step):
    momentum = (500**2 - 173**2) ** 0.5
    cos = step / 10
    p = [momentum * (1 - cos**2) ** 0.5 * 0.6, momentum * (1 - cos**2) ** 0.5 * 0.8, momentum * cos]
    return GLUON_FUSION.format(*p, *(-each for each in p))


class Neon(harness.CommandTest):
    def succeed(self, *command, **options):
        result = self.call(*command, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def test_neon_agrees_with_scalar_and_with_this_machine(self):
        self.need_program(COMPILER)
        self.need_program("qemu-aarch64")
        options = {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "aarch64",
                   "CMAKE_C_COMPILER": COMPILER, "CMAKE_BUILD_TYPE": "Release",
                   "CMAKE_C_FLAGS_RELEASE": "-O2", "CMAKE_DISABLE_FIND_PACKAGE_ZLIB": "ON"}
        defines = [f"-D{name}={value}" for name, value in options.items()]
        self.succeed("cmake", "-G", "Ninja", "-S", harness.SOURCE, "-B", "arm", *defines,
                     env={"CFLAGS": "", "LDFLAGS": ""})
        self.succeed("cmake", "--build", "arm", "--target", "fpe-me", timeout=500)
        emulated = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "arm/bin/fpe-me"]

        self.assertIn("3 of 3 processes agree", self.succeed(*emulated, "selftest", "--isa", "neon", *PROCESSES))
        self.succeed(*emulated, "stress", "--isa", "neon", "--events", "50", "g g > t t~ g")

        events = "".join(top_pair(step) for step in range(-9, 10))
        here = self.succeed(harness.FPE_ME, "eval", "g g > t t~", input=events).split()
        there = self.succeed(*emulated, "eval", "--isa", "neon", "g g > t t~", input=events).split()
        self.assertEqual((len(here), len(there)), (19, 19))
        for ours, theirs in zip(here, there):
            self.assertAlmostEqual(float(theirs) / float(ours), 1, delta=1e-12)


if __name__ == "__main__":
    harness.main()
