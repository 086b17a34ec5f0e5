"""The tarball and the wheel, run by a user who is not root, where none of the dependencies is.

scripts/test-portable runs this, and names the folders: FPE_DIST has the packages, FPE_TOOLS the
pinned compiler with glibc 2.28, and FPE_DEBIAN_13 a minimal Debian 13.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import SOURCE, CommandTest, main

DIST, TOOLS = Path(os.environ["FPE_DIST"]), Path(os.environ["FPE_TOOLS"])
GCC = str(TOOLS / "bin/x86_64-conda-linux-gnu-gcc")
# The mounts end with the command's namespace.
ENTER = """mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" &&
           exec chroot --userspec=65534:65534 --groups= "$0" "$@" """

FAULTY = """#include <fpe/robust.h>
#include <stdio.h>
#include <stdlib.h>
volatile double zero;
int main(int argc, char **argv) {
  if (argc > 1)
    return *(volatile double *)malloc(8) * 2 > 1e300;
  printf("%g\\n", 1 / zero);
}
"""
# As some compilers translate `y != 0 ? x / y : 0`.
HOISTED = """#include <emmintrin.h>
__m128d scale(__m128d x, __m128d y) {
  return _mm_and_pd(_mm_div_pd(x, y), _mm_cmpneq_pd(y, _mm_setzero_pd()));
}
int main(void) {}
"""
JOB = """#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
volatile double zero;
static void *divide(void *unused) {
  free(malloc(100));
  printf("%g %Lg\\n", 1 / zero, 1e4000L * (zero + 1e4000L));
  return fflush(stdout) ? NULL : unused;
}
int main(int argc, char **argv) {
  pthread_t thread;
  fesetenv(FE_DFL_ENV);
  pthread_create(&thread, NULL, divide, NULL);
  pthread_join(thread, NULL);
  if (argc == 1 && fork() == 0)
    execle(argv[0], argv[0], "child", NULL, (char *[]){NULL});
  wait(NULL);
}
"""
# Loads an OpenMP runtime of its own, late, and says what that sees and what else is loaded.
OBSERVER = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
volatile double zero;
int main(void) {
  int (*count_cores)(void) = dlsym(dlopen("libgomp.so.1", RTLD_NOW), "omp_get_num_procs");
  printf("%d %g\\n", count_cores(), 1 / zero);
  for (struct link_map *map = _r_debug.r_map; map; map = map->l_next)
    puts(map->l_name);
}
"""
GLIBC = r"(linux-vdso|ld-linux-x86-64|lib(c|m|dl|pthread|rt))\.so"


class Package:
    """The tests, for a root file system and a way to install."""

    @classmethod
    def setUpClass(cls):
        if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
            raise unittest.SkipTest("entering another root file system needs root and namespaces")
        scratch = tempfile.TemporaryDirectory(prefix="fpe-root-")
        cls.addClassCleanup(scratch.cleanup)
        cls.root = Path(scratch.name, "root")
        cls.make_root()
        for folder in "proc", "dev", "tmp", "work":
            (cls.root / folder).mkdir(exist_ok=True)
            (cls.root / folder).chmod(0o1777)
        cls.prefix = cls.install()
        cls.outside = cls.root / cls.prefix.lstrip("/")

    @classmethod
    def enter(cls, *command, **env):
        # Only the shell and chroot come before the command, and they must not be preloaded.
        setter = ["/work/env", *(f"{name}={value}" for name, value in env.items())] if env else []
        return subprocess.run(["unshare", "--mount", "sh", "-c", ENTER, cls.root, *setter, *command],
                              env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/work"},
                              text=True, capture_output=True, timeout=300, check=False)

    def setUp(self):
        super().setUp()
        self.fpe, self.fpe_me = f"{self.prefix}/bin/fpe", f"{self.prefix}/bin/fpe-me"
        self.build("env", """#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>
            int main(int n, char **word) { while (strchr(*++word, '=')) putenv(*word);
                                           return execv(*word, word); }""")

    def build(self, name, source, *flags):
        built = self.call(GCC, self.write(f"{name}.c", source), "-g", "-O1", *flags, "-ldl",
                          "-I", self.outside / "include", "-o", self.root / "work" / name)
        self.assertEqual(built.returncode, 0, built.stderr)
        return f"/work/{name}"

    def expect(self, status, *command, **env):
        result = self.enter(*command, **env)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def test_a_fault_has_its_line_and_verdict(self):
        program = self.build("faulty", FAULTY, "-gz=zstd")
        result = self.expect(136, self.fpe, "run", "--out", "/work/records", "--", program)
        self.assertIn("divide-by-zero in main at faulty.c:8", result.stderr)
        report = self.expect(1, self.fpe, "report", "/work/records", "--format", "json")
        self.assertEqual([found["verdict"] for found in json.loads(report.stdout)["findings"]], ["used"])

    def test_bare_preload_among_other_copies_of_our_libraries(self):
        (self.root / "work/others").mkdir()
        for library in (self.outside / "lib/fpe").iterdir():
            self.build(f"others/{library.name}", "", "-shared")
        preload = self.expect(0, self.fpe, "env", "--path").stdout.strip()
        result = self.enter(self.build("faulty", FAULTY), LD_PRELOAD=preload, LD_LIBRARY_PATH="/work/others")
        self.assertIn("divide-by-zero in main at faulty.c:8", result.stderr)

    def test_poison(self):
        program = self.build("faulty", FAULTY)
        self.expect(0, self.fpe, "run", "--", program, "heap")
        result = self.expect(136, self.fpe, "run", "--poison", "--", program, "heap")
        self.assertIn("invalid in main at faulty.c:7", result.stderr)

    def test_a_job_with_threads_and_children_keeps_its_results(self):
        program = self.build("job", JOB, "-pthread", "-lm")
        for number, options in enumerate([[], ["--poison"]]):
            out = f"/work/job{number}"
            result = self.expect(1, self.fpe, "run", "--keep-going", "--out", out, *options, program)
            self.assertEqual(result.stdout, "inf inf\n" * 2)
            findings = json.loads(self.expect(1, self.fpe, "report", out, "--format", "json").stdout)["findings"]
            self.assertEqual(sorted((found["kind"], found["blame"]["line"], found["count"]) for found in findings),
                             [("divide-by-zero", 10, 2), ("overflow", 10, 2)])

    def test_suppression(self):
        (self.root / "work/rules").write_text("divide-by-zero:main\n")
        result = self.expect(0, self.fpe, "run", "--suppressions", "/work/rules", self.build("faulty", FAULTY))
        self.assertEqual(result.stdout, "inf\n")
        self.assertNotIn("raw", result.stderr)

    def test_scan(self):
        program = self.build("hoisted", HOISTED)
        self.assertIn("hoisted-division in scale", self.expect(1, self.fpe, "scan", program).stdout)

    def test_catalog(self):
        self.assertIn("subroutine rotxxx", self.expect(0, self.fpe, "cases", "show", "rotxxx-hoisted-division").stdout)

    def test_selftest(self):
        self.assertRegex(self.expect(0, self.fpe_me, "selftest").stdout, r"(\d+) of \1 processes agree")

    def test_a_umami_library_loads(self):
        self.expect(0, self.fpe_me, "umami", "/work/umami", "g g > t t~")
        self.expect(0, self.build("host", """#include <dlfcn.h>
            int main(void) { void *handle, *library = dlopen("/work/umami/libfpeme_umami.so", RTLD_NOW);
                             int (*start)(void **, const char *) = dlsym(library, "umami_initialize");
                             return start(&handle, "/work/umami/param_card.dat"); }"""))

    def own_openmp(self):
        (self.root / "work/own").mkdir(exist_ok=True)
        shutil.copy(TOOLS / "lib/libgomp.so.1", self.root / "work/own")
        return "/work/own/libgomp.so.1"

    def test_threads_use_the_programs_runtime_or_else_ours(self):
        command = self.fpe_me, "selftest", "--threads", "3", "g g > t t~ g"
        self.assertIn("libgomp-fpe", self.expect(0, *command, LD_DEBUG="files").stderr)
        shared = self.expect(0, *command, LD_DEBUG="files", LD_PRELOAD=self.own_openmp())
        self.assertNotIn("libgomp-fpe", shared.stderr)

    def test_nothing_bundled_is_in_the_program(self):
        own, program = self.own_openmp(), self.build("observer", OBSERVER)
        env = {"LD_LIBRARY_PATH": "/work/own", "OMP_PROC_BIND": "true"}
        plain = self.expect(0, program, **env).stdout.splitlines()
        watched = self.expect(1, self.fpe, "run", "--keep-going", "--poison", "--engine", program, **env)
        seen, *loaded = filter(None, watched.stdout.splitlines())
        self.assertEqual(seen, plain[0])
        self.assertEqual([path for path in loaded if not re.match(f"{GLIBC}|libfpe", Path(path).name)], [own])


class OldGlibc:
    @classmethod
    def make_root(cls):
        shutil.copytree(TOOLS / "x86_64-conda-linux-gnu/sysroot/lib64", cls.root / "lib64", symlinks=True)

    @classmethod
    def pip_install(cls, wheel):
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--ignore-installed",
                        "--root-user-action=ignore", "--prefix", cls.root / "work/venv", wheel], check=True)


class Debian13:
    @classmethod
    def make_root(cls):
        if "FPE_DEBIAN_13" not in os.environ:
            raise unittest.SkipTest("only `scripts/test-portable --all` makes a Debian 13")
        subprocess.run(["cp", "-a", os.environ["FPE_DEBIAN_13"], cls.root], check=True)

    @classmethod
    def pip_install(cls, wheel):
        shutil.copy(wheel, cls.root / "work")
        result = cls.enter("sh", "-c", "python3 -m venv ~/venv && ~/venv/bin/pip install --no-index ~/*.whl")
        assert result.returncode == 0, result.stdout + result.stderr


class Tarball(Package):
    @classmethod
    def install(cls):
        (tarball,) = DIST.glob("libfpe-*-linux-x86_64.tar.gz")
        (cls.root / "moved here").mkdir()
        subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "-C", cls.root / "moved here"], check=True)
        return "/moved here"


class Wheel(Package):
    @classmethod
    def install(cls):
        (wheel,) = DIST.glob("libfpe-*-manylinux_2_28_x86_64.whl")
        cls.pip_install(wheel)
        return "/work/venv"

    def test_the_python_package_is_typed_and_finds_the_engine(self):
        (package,) = self.outside.glob("lib/python*/site-packages/libfpe")
        self.assertTrue((package / "py.typed").exists())
        program = "import _library; print(_library.engine._name)"  # the part that needs no numpy
        found = self.call(sys.executable, "-B", "-c", program, cwd=package)
        self.assertEqual(found.stdout, f"{self.outside.resolve()}/lib/libfpeme.so.0\n", found.stderr)


class TarballOnOldGlibc(Tarball, OldGlibc, CommandTest):
    def binaries(self):
        files = [path for path in self.outside.rglob("*") if path.is_file() and not path.is_symlink()]
        return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]

    def test_the_c_library_is_2_28(self):
        self.assertIn("version 2.28", self.expect(0, "/lib64/libc.so.6").stdout)

    def test_every_binary_loads(self):
        self.assertGreater(len(self.binaries()), 10)
        for path in self.binaries():
            inside = f"/{path.relative_to(self.root)}"
            result = self.expect(0, "/lib64/ld-linux-x86-64.so.2", inside, LD_TRACE_LOADED_OBJECTS=1)
            self.assertNotIn("not found", result.stdout + result.stderr, inside)

    def test_no_symbol_of_a_dependency_is_exported(self):
        for library in self.outside.glob("lib/*.so"):
            exported = self.call(GCC.removesuffix("gcc") + "nm", "-D", "--defined-only", "-j", library).stdout
            self.assertTrue(exported)
            self.assertEqual(re.findall(r"^(?:Zydis|Zyan|_Unwind|GOMP_|omp_|json_).*", exported, re.MULTILINE), [])

    def test_no_path_of_the_build_is_left(self):
        for path in filter(Path.is_file, self.outside.rglob("*")):
            for folder in f"{SOURCE}/", f"{TOOLS}/":
                self.assertFalse(folder.encode() in path.read_bytes(), f"{path} names {folder}")

    def test_licences(self):
        licences = self.outside / "share/doc/libfpe/licences"
        for file in "elfutils/COPYING-LGPLV3", "elfutils/COPYING3", "zydis/LICENSE", "jansson/LICENSE":
            self.assertGreater((licences / file).stat().st_size, 500)


class WheelOnOldGlibc(Wheel, OldGlibc, CommandTest):
    pass


class TarballOnDebian13(Tarball, Debian13, CommandTest):
    pass


class WheelOnDebian13(Wheel, Debian13, CommandTest):
    pass


main()
