"""fpe symbolize, on backtraces that gfortran and glibc really print."""

import random
import re

from harness import FPE, main
from reporting import ReportTest, line_of

# Code before and after the fault spreads it over many pages, so that there is a choice to make.
FILLER = """subroutine filler{n}(x)
  real(8) :: x(9)
  print *, x(1:{n}), sin(x(2)), {n}
  print *, x, cos(x(3))
end subroutine
"""
LIBRARY = (
    "".join(FILLER.format(n=n) for n in range(30))
    + """subroutine rotate(q, r)
  real(8) :: q, r
  r = q / q ! FAULT
end subroutine
subroutine boost(q, r)
  real(8) :: q, r
  call rotate(q, r) ! MIDDLE
  print *, r
end subroutine
"""
    + "".join(FILLER.format(n=n) for n in range(30, 60))
)
PROGRAM = """program demo
  real(8), volatile :: q = 0, r
  call boost(q, r) ! OUTER
end program
"""
GLIBC = """#include <execinfo.h>
#include <signal.h>
#include <unistd.h>
static void die(int signal) {
  void *calls[16];
  backtrace_symbols_fd(calls, backtrace(calls, 16), 2); // HANDLER
  _exit(1);
}
__attribute__((noipa)) int *nothing(void) { return 0; }
static inline __attribute__((always_inline)) int load(int *p) {
  return 3 * *p; // FAULT
}
__attribute__((noipa)) int exported(void) {
  int *p = nothing();
  return load(p); // MIDDLE
}
int main(void) {
  signal(SIGSEGV, die);
  return exported() + 1; // OUTER
}
"""


class Logs(ReportTest):
    def crash(self, program):
        """The log of a stripped copy."""
        self.call("strip", program, "-o", program.with_name("stripped"), check=True)
        return self.call(program.with_name("stripped")).stderr

    def symbolize(self, log, *files):
        options = [word for file in files for word in ("--exe", file)]
        result = self.call(FPE, "symbolize", *options, input=log.encode("latin-1"), text=False)
        self.assertEqual(result.returncode, 0)
        self.messages = result.stderr.decode()
        return result.stdout.decode("latin-1")

    def places(self, text):
        return [(name, int(line)) for name, line in re.findall(r"([a-z]+) at /\S+:(\d+)", text)]

    def fortran(self, flags=""):
        source = LIBRARY + PROGRAM
        self.expected = [
            (name, line_of(source, mark))
            for name, mark in [("rotate", "FAULT"), ("boost", "MIDDLE"), ("demo", "OUTER")]
        ]
        return self.build("a.f90", source, "-g -ffpe-trap=invalid " + flags)

    def test_gfortran_frames_of_a_program_at_a_fixed_address(self):
        program = self.fortran("-no-pie")
        text = self.symbolize(self.crash(program), program)
        self.assertEqual(self.places(text)[:3], self.expected)

    def test_gfortran_frames_of_a_position_independent_program(self):
        program = self.fortran("-pie -fPIE")
        log = self.crash(program)
        with self.subTest("plain"):
            self.assertEqual(self.places(self.symbolize(log, program))[:3], self.expected)
            self.assertEqual(self.messages, "")
        with self.subTest("timestamps, colours, CRLF and other bytes stay"):
            lines = [f"2024-06-03T10:00:00Z \x1b[31m{line}\x1b[0m\r\n" for line in log.split("\n")]
            noisy = "".join(lines).replace("in ???", "in\x1b[1m ???\x1b[m") + "caf\xe9\0 0x no newline"
            text = self.symbolize(noisy, program)
            self.assertEqual(self.places(text)[:3], self.expected)
            self.assertEqual(re.sub(r"\w+ at /\S+:\d+|_start\+0x\w+", "???", text), noisy)
        with self.subTest("carriage returns alone"):
            text = self.symbolize(log.replace("\n", "\r"), program)
            self.assertEqual(self.places(text)[:3], self.expected)
        with self.subTest("two processes at once"):
            both = zip(log.splitlines(True), self.crash(program).splitlines(True))
            text = self.symbolize("".join(a + b for a, b in both), program)
            self.assertEqual(self.places(text)[:6], [p for p in self.expected for _ in "ab"])
        with self.subTest("a frame on its own often fits several pages"):
            alone = "".join(f"#3 {0x55EDD8AE6800 + n:#x} in ???\n" for n in range(19))
            self.assertIn("???", self.symbolize(alone, program))
            self.assertRegex(self.messages, r"line \d+: .* ambiguous")
        with self.subTest("another build"):
            self.assertEqual(self.symbolize(log, self.fortran("-pie -fPIE -O1")), log)
            self.assertIn("is it the build that ran?", self.messages)

    def test_gfortran_frames_of_a_library(self):
        library = self.compile(
            "gfortran", self.write("b.f90", LIBRARY), "-g", "-shared", "-fPIC", output="libb.so"
        )
        program = self.build("a.f90", PROGRAM, f"-g -ffpe-trap=invalid {library}")
        unstripped = library.with_name("libb.so.full")
        unstripped.write_bytes(library.read_bytes())
        self.call("strip", library, check=True)
        log = re.sub(r" in \w+_\n", " in ???\n", self.crash(program))
        inside = [("rotate", line_of(LIBRARY)), ("boost", line_of(LIBRARY, "MIDDLE"))]
        self.assertEqual(self.places(self.symbolize(log, unstripped)), inside)
        both = self.places(self.symbolize(log, unstripped, program))
        self.assertEqual(both[:3], inside + [("demo", 3)])

        # Frames of other libraries must not be taken for its own.
        generator = random.Random(1)
        foreign = "".join(
            f"#{n}  {base + generator.randrange(1 << 15):#x} in ???\n"
            for base in range(0x7F0000000000, 0x7F0000000000 + (300 << 24), 1 << 24)
            for n in range(4)
        )
        self.assertEqual(self.symbolize(foreign, unstripped), foreign)

    def test_glibc_frames(self):
        marks = [("die", "HANDLER"), ("load", "FAULT"), ("exported", "MIDDLE"), ("main", "OUTER")]
        for flags in ["-pie -fPIE", "-pie -fPIE -rdynamic", "-no-pie", "-no-pie -rdynamic"]:
            with self.subTest(flags=flags):
                program = self.build("a.c", GLIBC, "-g -O2 " + flags)
                log = self.call(program).stderr
                log = "".join("[node:12] [ 1] " + line for line in log.splitlines(True))
                text = self.symbolize(log, program)
                self.assertEqual(self.places(text), [(f, line_of(GLIBC, m)) for f, m in marks])
                self.assertEqual(re.sub(" in .*", "", text), log)

    def test_bad_input_is_named(self):
        for arguments, message in [
            ([], "--exe FILE"),
            (["--exe", "absent"], "cannot read absent: No such file"),
            (["--exe", self.write("text", "not a program")], "not a valid ELF file"),
            (["--exe", FPE, "absent.log"], "cannot read absent.log"),
            (["--exe", FPE, "."], "cannot read the log"),
        ]:
            result = self.call(FPE, "symbolize", *arguments)
            self.assertEqual(result.returncode, 125)
            self.assertIn(message, result.stderr)

    def test_damaged_logs_lose_no_byte(self):
        program = self.build("a.c", GLIBC)
        generator = random.Random(2)
        pieces = ["#", "3", " ", "0x", "55edd8ae6", "1d9", "ffffffffffffffff", " in ", "???", "a"]
        pieces += ["(", ")", "+", "[", "]", "\x1b[", "m", "\n", "\0", "a(+0x", "#1 0x", "a[0x"]
        log = "".join(generator.choices(pieces, k=50_000))
        remaining = iter(self.symbolize(log, program))
        self.assertTrue(all(byte in remaining for byte in log.replace("?", "")))


if __name__ == "__main__":
    main()
