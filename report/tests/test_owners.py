"""Whose code a fault is in: libraries, Python, Rust, generated code, and who switched a trap on."""

import shutil
import sys
from pathlib import Path

from harness import main
from reporting import ReportTest, line_of

INVERTS = "double invert(double x) { return 1 / x; }"
CALLS = """
double invert(double);
int main(int argc, char **argv) {
  return invert(argc - 1) > 0; // FAULT
}"""

# Runs an object file's code from the heap, and describes it to gdb, or with an argument to perf.
COMPILES = r"""
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
struct entry { struct entry *next, *previous; void *object; size_t size; } entry;
struct { unsigned version, action; struct entry *relevant, *first; } __jit_debug_descriptor = {1};
int main(int argc, char **argv) {
  char *object = mmap(0, 1 << 20, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
  entry = (struct entry){0, 0, object, fread(object, 1, 1 << 20, fopen("kernel", "r"))};
  Elf64_Shdr *text = (Elf64_Shdr *)(object + ((Elf64_Ehdr *)object)->e_shoff) + 1;
  for (int i = 0; i + 1 < ((Elf64_Ehdr *)object)->e_shnum; i++)
    if (text[i].sh_flags & SHF_ALLOC) text[i].sh_addr = (Elf64_Addr)object + text[i].sh_offset;
  sprintf(path, "/tmp/perf-%d.map", getpid());
  if (argc > 1) dprintf(fileno(fopen(path, "w")), "%lx %lx mapped\n", text->sh_addr, text->sh_size);
  else __jit_debug_descriptor.first = &entry;
  ((double (*)(double, double))text->sh_addr)(1, 0);
  return argc > 1 && unlink(path);
}"""

PLUGIN = """
#include <fenv.h>
__attribute__((constructor)) static void debug_aid(void) { feenableexcept(FE_DIVBYZERO); } // ORIGIN
"""

NUMBA = """
import numba, numpy
@numba.njit(debug=True, boundscheck=False)
def deposit(grid, cell):
    grid[cell] += 1  # FAULT
deposit(numpy.zeros(8), 1 << 40)
"""


def blame(found):
    return found["blame"]["function"], found["blame"]["line"]


class Libraries(ReportTest):
    def program_with(self, library: str) -> Path:
        (self.dir / library).parent.mkdir(parents=True, exist_ok=True)
        built = self.compile("gcc", self.write("invert.c", INVERTS), "-g", "-shared", "-fPIC", output=library)
        return self.compile("gcc", self.write("calls.c", CALLS), "-g", built)

    def test_what_an_installer_has_a_record_of(self):
        for library, listing, text, undoing, undone in [
            ("conda/lib/libi.so", "conda/conda-meta/i-1.json", '["lib/libi.so"]', "conda/conda-meta/i-1.json", "[]"),
            ("spack/i/lib/libi.so", "spack/i/.spack/spec.json", '{"spec": 1}', "spack/i/.spack/spec.json",
             '{"spec": {"dev_path": "."}}'),
            ("site-packages/i/libi.so", "site-packages/i-1.dist-info/RECORD", "i/libi.so,,",
             "site-packages/i-1.dist-info/direct_url.json", "{}"),
        ]:
            with self.subTest(library):
                program = self.program_with(library)
                self.write(listing, text)
                found = self.finding(program)
                self.assertEqual((blame(found), found["called"]), (("main", line_of(CALLS)), "invert"))
                self.write(undoing, undone)
                self.assertEqual(blame(self.finding(program)), ("invert", 1))

    def test_the_option_keeps_an_older_baseline_working(self):
        program = self.program_with("third party/libi.so")
        baseline = self.write("baseline.json", self.report(self.record(program), "--format", "json"))
        self.call("ln", "-s", "third party", "link")
        records = self.record(program, options="--library /opt --library link/")
        self.assertEqual(blame(self.findings(records)[0]), ("main", line_of(CALLS)))
        self.assertNotIn("gone", self.report(records, "--baseline", baseline, status=0))

    def test_a_copy_of_a_header_only_library(self):
        self.write("copy/Eigen/src/LU/Inverse.h", "static inline " + INVERTS)
        source = '#include "copy/Eigen/src/LU/Inverse.h"' + CALLS
        self.assertEqual(blame(self.finding(self.build("calls.c", source))), ("main", line_of(source)))


class Languages(ReportTest):
    def test_python_lines_are_above_the_native_frames(self):
        self.compile("gcc", self.write("invert.c", INVERTS), "-g", "-shared", "-fPIC", output="libi.so")
        script = self.write("job.py", "import ctypes\ndef go():\n"
                            "    ctypes.CDLL('./libi.so').invert(ctypes.c_double(0))\ngo()\n")
        for python in {sys.executable, *filter(None, map(shutil.which, ["python3.13", "python3.14"]))}:
            if self.call(python, "-V").returncode:
                continue  # a shim for a version that is not there
            found = self.finding(python, script)
            calls = [(f["function"], f["file"], f["line"]) for f in found["frames"] if f.get("is_script")]
            self.assertEqual(calls, [("go", str(script), 3), ("<module>", str(script), 4)])
            self.assertEqual(blame(found), ("invert", 1))
            self.assertRegex(self.run_result.stderr, r"#\d+ +go +job.py:3\n")

    def test_a_crash_in_the_interpreter_is_blamed_on_the_python_line(self):
        script = self.write("job.py", "import ctypes\nctypes.string_at(8)\n")
        self.assertEqual(blame(self.finding(sys.executable, script)), ("<module>", 2))

    def test_rust(self):
        source = self.write("bins.rs", """
            #[inline(never)]
            fn mean(bin: &[f64]) -> f64 { bin.iter().sum::<f64>() / bin.len() as f64 }
            fn main() { println!("{}", mean(&vec![1.0; std::env::args().count() - 1])); }""")
        self.need_program("rustc")
        for mangling in [], ["-Csymbol-mangling-version=v0"]:
            if self.call("rustc", "-g", *mangling, source).returncode:
                self.skipTest("rustc does not work")
            found = self.finding("./bins")
            self.assertEqual(blame(found), ("bins::mean", 3))
            self.assertNotIn("fpe_", found["fix"])


class Generated(ReportTest):
    def test_the_interfaces_for_debuggers_and_profilers(self):
        self.build("kernel.c", "\ndouble ratio(double a, double b) { return a / b; }", "-g -O1 -c")
        program = self.build("compiles.c", COMPILES)
        self.assertEqual(blame(self.finding(program)), ("ratio", 2))
        self.call("strip", program)
        self.assertEqual(blame(self.finding(program)), ("ratio", 2))
        (found,) = self.findings(self.record(program, "perf", options="--keep-going"))
        self.assertEqual(blame(found), ("mapped", 0))

    def test_root(self):
        self.need_program("root")
        macro = self.write("share.C", "void share() { volatile double all = 0;\nprintf(\"%g\", all / all); }")
        self.assertIn("CLING_DEBUG=1", self.finding("root", "-l", "-b", "-q", macro)["notes"][0])
        self.assertEqual(blame(self.finding("env", "CLING_DEBUG=1", "CLING_JITLINK=0", "root", "-l", "-b", "-q", macro)), ("share", 2))

    def test_numba(self):
        if self.call(sys.executable, "-c", "import numba").returncode:
            self.skipTest("numba is not installed")
        found = self.finding(sys.executable, self.write("grid.py", NUMBA))
        self.assertEqual(blame(found), ("__main__::deposit", line_of(NUMBA)))

    def test_julia(self):
        self.need_program("julia")
        script = self.write("strain.jl", "@noinline strain(a, b) = a / b\nprintln(strain(0.0, 1.0 * length(ARGS)))")
        self.assertEqual(self.findings(self.record("julia", script), status=0), [])
        self.assertIn("in code compiled at run time (julia)", self.run_result.stderr)
        found = self.findings(self.record("julia", script, options="--strict --keep-going"))
        self.assertIn(("strain", 1), map(blame, found))


class Setters(ReportTest):
    def note(self, program: Path) -> str:
        return " ".join(self.finding(program).get("notes", []))

    def test_a_plugins_constructor(self):
        loads = '#include <dlfcn.h>\nint main(int n, char **v) { dlopen("./plugin", 2); return 1.0 / (n - 1) > 0; }'
        program = self.build("loads.c", loads, "-g -Wl,--no-as-needed -ldl")
        self.assertEqual(self.note(program), "")
        self.build("plugin.c", PLUGIN, "-g -O1 -D_GNU_SOURCE -shared -fPIC")
        self.assertIn(f"on, in debug_aid at plugin.c:{line_of(PLUGIN, 'ORIGIN')} (plugin).", self.note(program))
        self.build("plugin.c", PLUGIN, "-g -O2 -D_GNU_SOURCE -shared -fPIC")  # the call is then a jump
        self.assertIn("on, with feenableexcept in plugin.", self.note(program))

    def test_gfortrans_flag(self):
        source = "print *, 1.0 / command_argument_count()\nend"
        self.assertIn("built with -ffpe-trap", self.note(self.build("traps.f90", source, "-g -ffpe-trap=zero")))


if __name__ == "__main__":
    main()
