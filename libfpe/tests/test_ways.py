"""The ways by which a NaN comes in, and is printed, under --origins.

The programs in ways/ mark their lines. Every finding of a printed number must be marked.
  ORIGIN:LABEL[:FACTS]  brings a NaN in. The facts are its file and variable, or its sender.
  FROM:LABEL            prints that NaN.
  BOTH:KIND[:FACTS]     does both.
  UNKNOWN               prints an infinity, or a NaN that has no origin.
"""

import os
import re
import shlex
from pathlib import Path

from harness import main
from watched import WatchedTest
from ways import file_programs, mpi_programs, text_programs

OPEN_MPI = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader", "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "OMPI_MCA_mpi_yield_when_idle": "1"}


def marks(source):
    """Each printing line, with the line and the facts of its origin."""
    found = [(number, *match.groups("")) for number, line in enumerate(source.splitlines(), 1)
             if (match := re.search(r"(?://|!|#) (ORIGIN|FROM|BOTH|UNKNOWN):?(\w*):?(\S*)", line))]
    origins = {label: (line, facts) for line, mark, label, facts in found if mark == "ORIGIN"}
    return {(line, *{"FROM": origins.get(label), "BOTH": (line, facts), "UNKNOWN": (0, "")}[mark])
            for line, mark, label, facts in found if mark != "ORIGIN"}


def line_in(name, place):
    """The innermost line of that file."""
    frames = [*place.get("python_frames", []), *place.get("frames", [])]
    return next((frame["line"] for frame in frames if (frame.get("file") or "").endswith(name)), -1)


def facts_of(origin):
    facts = [Path(origin.get("input", "")).name, origin.get("variable", ""), str(origin.get("rank", ""))]
    return ":".join(filter(None, facts))


class WaysTest(WatchedTest):
    def assert_marks(self, source, *command, env=None):
        self.write("input.txt", "nan\n")
        plain = self.call(*command, env=env)
        run = self.watch(*command, flags=["--origins"], env=env)
        self.assertEqual(plain.returncode, 0, plain.stderr)
        self.assertEqual(run.stdout, plain.stdout, run.stderr)
        found = {(line_in(source.name, each), line_in(source.name, each["origin"]) if "origin" in each else 0,
                  facts_of(each.get("origin", {})))
                 for each in run.findings if each["kind"] == "printed"}
        self.assertEqual(found, marks(source.read_text()))
        return run

    def assert_program(self, compiler, name, text, *flags):
        source = self.write(name, text)
        return self.assert_marks(source, self.compile(compiler, source, "-g", *flags))

    def flags_of(self, package):
        self.need_program("pkg-config")
        found = self.call("pkg-config", "--cflags", "--libs", package)
        if found.returncode:
            self.skipTest(f"{package} is not installed")
        return shlex.split(found.stdout)


class Text(WaysTest):
    def test_c(self):
        self.assert_program("gcc", "text.c", text_programs.C, "-D_GNU_SOURCE")

    def test_c_fortified_and_bound_at_once(self):
        self.assert_program("gcc", "text.c", text_programs.C, "-D_GNU_SOURCE", "-O1", "-fno-inline", "-D_FORTIFY_SOURCE=2",
                            "-no-pie", "-Wl,-z,now")

    def test_cxx(self):
        self.assert_program("g++", "streams.cc", text_programs.CXX, "-std=c++17")

    def test_fortran(self):
        self.assert_program("gfortran", "units.f90", text_programs.FORTRAN)

    def test_python(self):
        script = self.write("script.py", text_programs.PYTHON)
        self.assert_marks(script, self.python_with_numpy(), script)


class Files(WaysTest):
    def test_netcdf(self):
        self.assert_program("gcc", "wind.c", file_programs.NETCDF, *self.flags_of("netcdf"))

    def test_hdf5(self):
        self.assert_program("gcc", "state.c", file_programs.HDF5, *self.flags_of("hdf5-serial"))


class OpenMpi(WaysTest):
    suffix = ".openmpi"

    def assert_job(self, compiler, name, text, *flags):
        self.need_program("mpirun" + self.suffix)
        source = self.write(name, text)
        program = self.compile(compiler + self.suffix, source, "-g", *flags)
        self.assert_marks(source, "mpirun" + self.suffix, "-n", "2", program, env=OPEN_MPI)

    def test_c(self):
        self.assert_job("mpicc", "messages.c", mpi_programs.C)

    def test_fortran(self):
        for binding in "F08", *["MODULE", "HEADER"] * ("FPE_WAYS" in os.environ):
            with self.subTest(binding):
                self.assert_job("mpif90", "messages.F90", mpi_programs.FORTRAN, "-D" + binding)


class Mpich(OpenMpi):
    suffix = ".mpich"


if __name__ == "__main__":
    main()
