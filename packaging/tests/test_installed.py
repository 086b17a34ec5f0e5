"""The installed product, moved to a path with spaces and run by a user who is not root."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from harness import BUILD, NOBODY, SOURCE, CommandTest, main

FAULTY = """#include <fpe/robust.h>
volatile double zero;
int main(int argc, char **argv) {
  double x = argc > 1 ? fpe_safe_div(1, zero, 0) : 1 / zero;
  return x < 0;
}
"""
ENGINE_USER = """#include <fpe/me.h>
#include <fpe/robust.h>
int main(void) { return !fpe_me_isa_available(FPE_ME_ISA_SCALAR) || fpe_isnan(1.0); }
"""


class Installed(CommandTest):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="fpe-prefix-")
        cls.addClassCleanup(scratch.cleanup)
        os.chmod(scratch.name, 0o755)
        first, cls.prefix = Path(scratch.name, "first"), Path(scratch.name, "moved here")
        subprocess.run(["cmake", "--install", BUILD, "--prefix", first], check=True,
                       capture_output=True)
        first.rename(cls.prefix)
        cls.lib = next(cls.prefix.rglob("libfpe.so")).parent

    def setUp(self):
        super().setUp()
        self.dir.chmod(0o777)

    def succeed(self, *command, **options):
        result = self.call(*command, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def faulty(self):
        return self.compile("gcc", self.write("faulty.c", FAULTY), "-g")

    def assert_main_job(self, prefix):
        fpe, program = prefix / "bin/fpe", self.faulty()
        for options in [], ["--poison"]:
            result = self.call(fpe, "run", *options, "--", program, **NOBODY)
            self.assertEqual(result.returncode, 136, result.stderr)
            self.assertIn("divide-by-zero in main at faulty.c:4", result.stderr)
        value = self.succeed(fpe, "run", "--engine", "--", prefix / "bin/fpe-me", "eval",
                             "e+ e- > mu+ mu- / z", input="5 0 0 5 5 0 0 -5 5 5 0 0 5 -5 0 0", **NOBODY)
        self.assertAlmostEqual(float(value), (4 * 3.141592653589793 / 132.507) ** 2, 15)
        self.assertIn("1 shown", self.succeed(fpe, "cases", "run", "log-of-zero", **NOBODY))

    def test_main_job(self):
        self.assert_main_job(self.prefix)

    def test_python_finds_its_engine_in_an_installation_and_in_a_wheel(self):
        python = "/usr/bin/python3"
        if not Path(python).exists() or self.call(python, "-c", "import numpy").returncode:
            self.skipTest("the system's Python has no numpy")
        self.succeed(python, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
        (site,) = self.dir.glob("venv/lib/python*/site-packages")
        sys.path.append(str(SOURCE / "packaging/wheel"))
        from fpe_wheel import lay_out
        lay_out(self.prefix, site, self.dir / "venv")
        self.assertTrue((site / "libfpe/py.typed").exists())
        program = "import libfpe; print(libfpe.Process('g g > t t~').pdg, libfpe._library.engine._name)"
        for interpreter, path, prefix in (python, self.lib / "python", self.prefix), ("venv/bin/python", "", self.dir):
            found = self.succeed(interpreter, "-c", program, env={"PYTHONPATH": str(path)}, **NOBODY)
            self.assertIn(f"(21, 21, 6, -6) {prefix}/", found)

    def test_umami_needs_only_its_folder(self):
        self.succeed(self.prefix / "bin/fpe-me", "umami", "out", "g g > t t~", **NOBODY)
        self.assertIn(f"=> {self.dir}/out/libfpeme.so.0", self.succeed("ldd", self.dir / "out/libfpeme_umami.so"))
        self.assertTrue(any(self.prefix.glob("share/doc/*/examples/madspace_events.py")))

    def test_bare_preload(self):
        # LD_PRELOAD splits at spaces, and LD_LIBRARY_PATH does not.
        result = self.call(self.faulty(), **NOBODY,
                           env={"LD_LIBRARY_PATH": str(self.lib), "LD_PRELOAD": "libfpe.so"})
        self.assertIn("divide-by-zero in main at faulty.c:4", result.stderr)

    def test_packages(self):
        self.need_program("dpkg-shlibdeps")
        self.succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.dir, timeout=400)
        deb, tarball = next(self.dir.glob("*.deb")), next(self.dir.glob("*.tar.gz"))
        depends = self.succeed("dpkg-deb", "--field", deb, "Depends")
        for library in "libdw1", "libjansson4":
            self.assertIn(library, depends)
        self.succeed("dpkg-deb", "--extract", deb, "deb")
        shutil.unpack_archive(tarball, self.dir / "tar")
        self.assert_main_job(self.dir / "deb/usr")
        self.assert_main_job(next((self.dir / "tar").iterdir()))

    def test_libraries_export_only_their_own(self):
        libc = self.succeed("gcc", "-print-file-name=libc.so.6").strip()
        interposed = self.exports(libc) | self.exports(libc.replace("libc.so.6", "libm.so.6"))
        preload = "fpe_|_gfortran_|__ieee_exceptions_MOD_|__asan_default_options|__gmon_start__"
        allowed = {"libfpeme.so": "fpe_me_", "libfpeme_bridge.so": "fbridge|fpe_me_attached_",
                   "libfpe.so": preload, "libfpe_poison.so": preload, "libfpeme_umami.so": "umami_"}
        self.assertEqual({path.name for path in self.lib.glob("*.so")}, set(allowed))
        for name, pattern in allowed.items():
            exports = self.exports(self.lib / name) - (set() if "fpeme" in name else interposed)
            self.assertEqual([s for s in exports if not re.match(pattern, s)], [], name)
            sonames = re.findall(r"soname: \[(.*)\]", self.succeed("readelf", "-d", self.lib / name))
            self.assertEqual(sonames, [] if "umami" in name else [f"{name}.0"])  # its copies must differ

    def exports(self, library):
        listing = self.succeed("nm", "-D", "--defined-only", "-P", library)
        return {line.split()[0].split("@")[0] for line in listing.splitlines()}

    def test_nothing_needs_the_build_tree(self):
        for path in [*self.lib.glob("*.so"), *self.prefix.glob("bin/fpe"), self.prefix / "bin/fpe-me"]:
            self.assertNotIn(str(BUILD), self.succeed("readelf", "-d", path))
        for path in [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]:
            self.assertNotIn(str(SOURCE), path.read_text())

    def test_pkg_config(self):
        self.write("user.c", ENGINE_USER)
        self.succeed("sh", "-c", 'eval gcc user.c "$(pkg-config --cflags --libs libfpeme)" && ./a.out',
                     env={"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")})

    def test_find_package(self):
        self.write("faulty.c", FAULTY)
        self.write("user.c", ENGINE_USER)
        self.write("CMakeLists.txt", """cmake_minimum_required(VERSION 3.18)
            project(user C)
            find_package(libfpe 0.1 REQUIRED)
            enable_testing()
            add_executable(faulty faulty.c)
            target_link_libraries(faulty libfpe::headers)
            add_executable(user user.c)
            target_link_libraries(user libfpe::fpeme)
            fpe_add_test(NAME bare COMMAND faulty OPTIONS --keep-going)
            fpe_add_test(NAME guarded COMMAND faulty "with guard")
            fpe_add_test(NAME engine COMMAND user)""")
        self.succeed("cmake", "-G", "Ninja", "-B", "b", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.succeed("cmake", "--build", "b")
        output = self.call("ctest", cwd=self.dir / "b").stdout
        self.assertEqual(re.findall(r"#\d: (\w+) \.+\W+(\w+)", output),
                         [("bare", "Failed"), ("guarded", "Passed"), ("engine", "Passed")])
        report = self.call(self.prefix / "bin/fpe", "report", "b/fpe-records")
        self.assertIn("divide-by-zero in main", report.stdout)

    def test_man_pages(self):
        self.need_program("groff")
        for name, text in ("fpe", "--keep-going"), ("fpe-me", "--param-card FILE"):
            page = self.prefix / f"share/man/man1/{name}.1"
            result = self.call("groff", "-man", "-ww", "-Tascii", "-P-cbou", page)
            self.assertEqual(result.stderr, "")
            self.assertIn(text, result.stdout)

    def test_completion(self):
        script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                    _fpe_complete "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
        for line, expected in (("fpe s", "symbolize scan"), ("fpe run --ke", "--keep-going"),
                               ("fpe report x --format j", "json junit"),
                               ("fpe cases show log-of-z", "log-of-zero"),
                               ("fpe run -- ls --ke", ""), ("fpe-me eval --isa av", "avx2 avx512")):
            file = self.prefix / "share/bash-completion/completions" / line.split()[0]
            output = self.succeed("bash", "-c", script, file, *line.split(),
                                  env={"PATH": f"{self.prefix}/bin:{os.environ['PATH']}"})
            self.assertEqual(output.strip(), expected)

    def ci(self, command, **variables):
        variables = {f"FPE_CI_{name}": value for name, value in variables.items()}
        return self.call(self.prefix / "bin/fpe-ci", env={
            "FPE_CI_RUN": command, "GITHUB_ACTIONS": "true",
            "GITHUB_STEP_SUMMARY": str(self.dir / "summary.md"), **variables})

    def test_ci_job(self):
        self.faulty()
        result = self.ci("./faulty")
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertRegex(result.stdout, r"::error file=\S*faulty.c,line=4")
        self.assertIn("divide-by-zero", (self.dir / "summary.md").read_text())
        self.assertEqual(len(ElementTree.parse(self.dir / "fpe-out/report.xml").findall(".//failure")), 1)
        shutil.copy(self.dir / "fpe-out/report.json", self.dir / "known.json")

        self.assertEqual(self.ci("./faulty", BASELINE="known.json").returncode, 0)
        self.assertEqual(self.ci("./faulty; false; true", BASELINE="known.json").returncode, 1)
        self.assertEqual(self.ci("exit 7").returncode, 7)
        self.write("my rules", "divide-by-zero:main\n")
        self.assertEqual(self.ci("./faulty", SUPPRESSIONS="my rules").returncode, 0)
        self.assertEqual(self.ci("./faulty guarded").returncode, 0)
        self.assertEqual(json.loads((self.dir / "fpe-out/report.json").read_text())["findings"], [])

    def test_ci_job_through_a_link(self):
        (self.dir / "fpe-ci").symlink_to(self.prefix / "bin/fpe-ci")
        self.assertEqual(self.call(self.dir / "fpe-ci", env={"FPE_CI_RUN": "exit 7"}).returncode, 7)

    def test_action(self):
        self.need_program("actionlint")
        self.succeed("actionlint", SOURCE / ".github/workflows/ci.yml", cwd=SOURCE)


main()
