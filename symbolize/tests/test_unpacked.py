"""Compressed debug information is unpacked once for a job, and gives the same findings."""

import random
import resource

from harness import FPE, LIBFPE, main
from reporting import ReportTest

PROGRAM = """volatile double zero, sink;
void divide(int by) {
  sink = by / zero;
  sink = (by + 1) / zero;
}
int main(void) {
  divide(7);
}
"""
EXPECTED = [(3, "7"), (4, "7")]


class Unpacked(ReportTest):
    def setUp(self):
        super().setUp()
        noise = random.Random(1)
        names = "".join(f"e{noise.getrandbits(800):x},\n" for _ in range(3000))
        self.call("gcc", "-g", "-c", self.write("bulk.c", f"enum {{ {names} }} bulk;"))
        (self.dir / "tmp").mkdir()

    def copies(self):
        return list(self.dir.glob("tmp/fpe-*/.unpacked/*"))

    def places(self, folder):
        frames = [found["frames"][0] for found in self.findings(folder)]
        return sorted((frame["line"], frame["variables"][0]["value"]) for frame in frames)

    def preload(self, program, options="keep_going=1", **more):
        out = self.dir / f"out{len(list(self.dir.glob('out*')))}"
        env = {"LD_PRELOAD": str(LIBFPE), "FPE_OPTIONS": f"out={out}:{options}"}
        self.call(program, env={**env, "TMPDIR": str(self.dir / "tmp")}, **more)
        return out

    def test_each_form_is_unpacked_once(self):
        for count, flags in enumerate(["-gz", "-gz=zlib-gnu", "-gz -no-pie -gdwarf-4"], 1):
            with self.subTest(flags):
                program = self.build("p.c", PROGRAM, f"-g bulk.o {flags}")
                self.assertEqual(self.places(self.preload(program)), EXPECTED)
                inodes = {copy.stat().st_ino for copy in self.copies()}
                self.assertEqual(len(inodes), count)
                self.assertEqual(self.places(self.preload(program)), EXPECTED)
                self.assertEqual({copy.stat().st_ino for copy in self.copies()}, inodes)

    def test_it_is_the_copy_that_is_read(self):
        program = self.build("p.c", PROGRAM, "-g -gz bulk.o")
        self.preload(program)
        (copy,) = self.copies()
        copy.write_bytes(copy.read_bytes().replace(b"divide\0", b"copied\0"))
        self.assertEqual(self.findings(self.preload(program))[0]["blame"]["function"], "copied")
        copy.write_bytes(b"damaged")
        self.assertEqual(self.places(self.preload(program)), EXPECTED)

    def test_zstd(self):
        program = self.build("p.c", PROGRAM, "-g bulk.o")
        if self.call("objcopy", "--compress-debug-sections=zstd", program).returncode != 0:
            self.skipTest("this objcopy cannot write zstd")
        self.assertEqual(self.places(self.preload(program)), EXPECTED)
        self.assertEqual(len(self.copies()), 1)

    def test_a_separate_debug_file(self):
        program = self.build("p.c", PROGRAM, "-g -gz bulk.o")
        self.call("objcopy", "--only-keep-debug", program, "p.debug")
        self.call("objcopy", "--strip-all", "--add-gnu-debuglink=p.debug", program)
        self.assertEqual(self.places(self.preload(program)), EXPECTED)
        self.assertEqual(len(self.copies()), 1)

    def test_split_debug_information_beside_the_binary(self):
        self.write("p.c", PROGRAM)
        self.call("gcc", "-g", "-gsplit-dwarf", f"-fdebug-prefix-map={self.dir}=/gone", "-c", "p.c")
        self.call("gcc", "-gz", "p.o", "bulk.o", "-o", "p")
        blamed = self.findings(self.preload(self.dir / "p"))[0]["blame"]
        self.assertIn("-gsplit-dwarf", blamed["compiler"])  # which only p.dwo says
        self.assertEqual(len(self.copies()), 1)

    def test_no_copy_is_left_by_a_run_or_by_a_lone_crash(self):
        program = self.build("p.c", PROGRAM, "-g -gz bulk.o")
        self.assertEqual(self.places(self.preload(program, "quiet=1")), EXPECTED[:1])
        self.assertEqual(self.copies(), [])
        command = ["sh", "-c", f"./p; {FPE} run -- true; ls tmp/fpe-*/.unpacked"]
        env = {"TMPDIR": str(self.dir / "tmp")}
        run = self.call(FPE, "run", "--keep-going", "--", *command, env=env)
        self.assertEqual((len(run.stdout.split()), self.copies()), (1, []))

    def test_without_room_the_binary_is_read(self):
        program = self.build("p.c", PROGRAM, "-g -gz bulk.o")
        out = self.preload(program, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 18,) * 2))
        self.assertEqual((self.places(out), self.copies()), (EXPECTED, []))


if __name__ == "__main__":
    main()
