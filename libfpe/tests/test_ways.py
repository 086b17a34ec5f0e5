"""The ways by which a NaN comes in, and is printed, under --origins.

The programs in ways/ mark their lines. Every finding of a printed number must be marked.
  ORIGIN:LABEL[:FACTS]  brings a NaN in. The facts are its file and variable, or its sender.
  FROM:LABEL            prints that NaN.
  BOTH:KIND[:FACTS]     does both.
  UNKNOWN               prints an infinity, or a NaN that has no origin.

FPE_WAYS=full adds the tests that take longer, of which one needs Quantum ESPRESSO.
"""

import os
import re
import shlex
import sys
from pathlib import Path

from harness import main
from watched import WatchedTest
from ways import file_programs, mpi_programs, text_programs

IN_FULL = os.environ.get("FPE_WAYS") == "full"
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

    def need_full(self):
        if not IN_FULL:
            self.skipTest("FPE_WAYS is not full")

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

    def assert_streams(self, compiler, *flags):
        self.need_program(compiler)
        macros = self.call(compiler, "-std=c++17", *flags, "-dM", "-E", self.write("probe.cc", "#include <charconv>"))
        if macros.returncode:
            self.skipTest(f"{compiler} {' '.join(flags)} has no C++17 library")
        text = text_programs.CXX
        if "__cpp_lib_to_chars" not in macros.stdout:
            text = re.sub(r"(?s)#ifdef __cpp.*#endif", "", text)
        self.assert_program(compiler, "streams.cc", text, "-std=c++17", *flags)

    def test_cxx(self):
        self.assert_streams("g++")

    def test_fortran(self):
        self.assert_program("gfortran", "units.f90", text_programs.FORTRAN)

    def test_fortran_with_its_runtime_linked_in(self):
        self.assert_program("gfortran", "units.f90", text_programs.FORTRAN, "-static-libgfortran")

    def test_a_stripped_runtime_gets_a_warning(self):
        source = self.write("units.f90", "print *, 1.5; if (command_argument_count() > 0) error stop; end")
        program = self.compile("gfortran", source, "-static-libgfortran", "-s")
        self.assertIn("in a way that is not followed", self.watch(program, flags=["--origins"]).stderr)

    def test_flang(self):
        compiler = str(max(Path("/usr/lib").glob("llvm-*/bin/flang-new"), default="flang"))
        self.assert_program(compiler, "units.f90", text_programs.FORTRAN)

    def test_python(self):
        script = self.write("script.py", text_programs.PYTHON)
        for unbuffered in "", "1":
            self.assert_marks(script, self.python_with_numpy(), script, env={"PYTHONUNBUFFERED": unbuffered})

    def test_words_of_the_program_and_numbers_that_it_formats_itself(self):
        self.assert_program("gcc", "words.c", text_programs.WORDS)
        script = self.write("words.py", text_programs.PYTHON_WORDS)
        self.assert_marks(script, sys.executable, script, env={"PYTHONUNBUFFERED": ""})

    def test_a_utility_that_passes_text_on_is_no_finding(self):
        run = self.watch("cat", self.write("log", "mean NaN\n"), flags=["--origins"])
        self.assertEqual((run.returncode, run.findings), (0, []))

    def test_numpy_is_not_blamed_for_what_it_saves(self):
        script = self.write("saves.py", 'import numpy\nnumpy.savetxt("table", [numpy.inf])\n')
        [found] = self.watch(self.python_with_numpy(), script, flags=["--origins"]).findings
        self.assertEqual((Path(found["blame"]["file"]).name, found["blame"]["line"]), ("saves.py", 2))

    def test_fortran_components_and_values_left_alone(self):
        self.assert_program("gfortran", "components.f90", text_programs.COMPONENTS)

    def test_libcxx(self):
        self.need_full()
        self.assert_streams("clang++", "-stdlib=libc++")

    def test_under_a_sanitizer(self):
        self.need_full()
        source = self.write("text.c", text_programs.C)
        program = self.compile("gcc", source, "-g", "-D_GNU_SOURCE", "-fsanitize=address")
        self.assert_marks(source, program, env={"ASAN_OPTIONS": "detect_leaks=0"})


class Binding(WaysTest):
    def test_no_name_is_defined_and_nothing_is_rebound_without_the_option(self):
        program = self.build(r"""
            extern int MPI_Recv() __attribute__((weak));
            int main(void) {
              Dl_info owner;
              dladdr(dlsym(RTLD_DEFAULT, "strtod"), &owner);
              printf("%d %d %d %d", !MPI_Recv, !dlsym(RTLD_DEFAULT, "H5Dread"),
                     dlsym(RTLD_DEFAULT, "strtod") == (void *)strtod, !!strstr(owner.dli_fname, "libc."));
            }""", "-ldl")
        self.assertEqual(self.watch(program).stdout, "1 1 1 1")
        self.assertRegex(self.watch(program, flags=["--origins"]).stdout, "^1 1 1 ")

    def test_a_runtime_that_is_opened_locally_and_often(self):
        kernel = self.write("kernel.f90", """\
            subroutine show() bind(c)
              character(3) :: text = 'nan'
              read(text, *) x; print *, x ! BOTH:parsed
            end""")
        library = self.compile("gfortran", kernel, "-g", "-shared", "-fPIC", output="kernel.so")
        program = self.build("""
            int main(int count, char **arguments) {
              for (int i = 0; i < 100; i++) {
                void *library = dlopen(arguments[1], RTLD_LOCAL | (i % 2 ? RTLD_DEEPBIND | RTLD_NOW : RTLD_LAZY));
                ((void (*)(void))dlsym(library, "show"))();
                dlclose(library);
              }
            }""", "-ldl")
        run = self.assert_marks(kernel, program, library)
        self.assertEqual([each["count"] for each in run.findings], [100])


class Files(WaysTest):
    def test_netcdf(self):
        self.assert_program("gcc", "wind.c", file_programs.NETCDF, *self.flags_of("netcdf"))

    def test_hdf5(self):
        self.assert_program("gcc", "state.c", file_programs.HDF5, *self.flags_of("hdf5-serial"))

    def test_python(self):
        self.need_full()
        python, script = self.python_with_numpy(), self.write("script.py", file_programs.PYTHON)
        if self.call(python, "-c", "import h5py, netCDF4").returncode:
            self.skipTest("h5py or netCDF4 is not installed")
        self.assert_marks(script, python, script)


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
        for binding in ["F08", "MODULE", "HEADER"] if IN_FULL else ["F08"]:
            with self.subTest(binding):
                self.assert_job("mpif90", "messages.F90", mpi_programs.FORTRAN, "-D" + binding)


class Mpich(OpenMpi):
    suffix = ".mpich"


class Espresso(WaysTest):
    INPUT = """\
&control pseudo_dir='/usr/share/espresso/pseudo', outdir='.', disk_io='none' /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=12 /
&electrons /
ATOMIC_SPECIES
Si NaN Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si .25 .25 .25
K_POINTS tpiba
2
.25 .25 .25 1
.25 .25 .75 3
"""

    def test_a_planted_nan_is_traced_to_its_read(self):
        self.need_full()
        self.need_program("pw.x")
        self.write("si.in", self.INPUT)
        command = "mpirun.openmpi", "-n", "2", "pw.x", "-in", "si.in"
        env = {**OPEN_MPI, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        plain, run = self.call(*command, env=env), self.watch(*command, flags=["--origins"], env=env)
        self.assertIn("NaN", plain.stdout)
        self.assertIn("JOB DONE", plain.stdout)
        clocks = re.compile(r"(?m)^.*(starts on|cpu time|WALL|terminated on|available memory).*\n")
        self.assertEqual(clocks.sub("", run.stdout), clocks.sub("", plain.stdout))
        self.assertIn("printed", [each["kind"] for each in run.findings])
        origins = {(each["origin"]["kind"], each["origin"]["frames"][0]["offset"]) for each in run.findings}
        self.assertEqual([kind for kind, _ in origins], ["parsed"])
        # pw.x has no line numbers. A rank that reads no input has the same origin as the one that does.
        self.assertEqual(max(each["process_count"] for each in run.findings), 2)


if __name__ == "__main__":
    main()
