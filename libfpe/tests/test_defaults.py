"""The safe defaults: what is passed over, on what evidence, and how it is counted."""

import resource
import shutil
import sys
from pathlib import Path

from harness import FPE, main
from watched import DIVIDES, Run, WatchedTest

COMPARES = "n = float('nan')\nfor _ in range({}): n < 1\n"
PLUGIN = """
    double invert(void) {
      return one / zero; // FAULT
    }"""
SYSTEM_PYTHON = "/usr/bin/python3"


class Counts(WatchedTest):
    def test_are_exact_across_processes_and_survive_sigkill(self):
        script = self.write("job.py", "import os\npid = os.fork()\n" + COMPARES.format(60)
                            + "if pid: os.wait()\nos.kill(os.getpid(), 9)")
        run = self.watch("sh", "-c", f"{sys.executable} {script}; sort </dev/null; sort </dev/null")
        self.assertEqual((run.returncode, run.findings), (0, []))
        self.assertEqual(list(self.passed(run, "interpreter").values()), [120])
        self.assertEqual(self.passed(run, "tool")["sort"], 2)
        self.assertIn("fpe: passed over 120 exceptions in an interpreter", run.stderr)
        self.assertIn("fpe: passed over 3 runs of a shell or tool, unwatched (sort 2, ", run.stderr)

    def test_reports_merge(self):
        run = self.watch(sys.executable, "-c", COMPARES.format(7))
        stored = self.write("stored.json", self.call(FPE, "report", run.out, "--format", "json").stdout)
        merged = self.call(FPE, "report", run.out, stored)
        self.assertEqual(merged.returncode, 0)
        self.assertIn("passed over 14 exceptions", merged.stdout)

    def test_a_count_that_cannot_be_stored_is_named_and_ends_no_program(self):
        run = self.watch("sh", "-c", "echo alive",
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
        self.assertEqual((run.returncode, run.stdout), (0, "alive\n"))
        self.assertIn("a count of what was passed over is missing", run.stderr)

    def test_nothing_is_said_if_nothing_was_passed_over(self):
        self.assertEqual(self.watch(self.build("int main(void) {}")).stderr, "")


class Evidence(WatchedTest):
    def place(self, built: Path, path: str | Path) -> Path:
        target = self.dir / path
        target.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(built, target))

    def call_from_python(self, library: Path, python: str = sys.executable) -> Run:
        return self.watch(python, "-c", f"import ctypes; ctypes.CDLL('{library}').invert()")

    def test_programs_named_like_interpreters_and_tools(self):
        program = self.build(DIVIDES)
        for name in "julia2d", "julia", "python3", "R", "node", "java", "awk", "cmake", "clang-3", "dash":
            with self.subTest(name):
                self.assert_finds(self.watch(self.place(program, f"bin/{name}")), "divide-by-zero", 136)

    def test_library_named_like_an_interpreters(self):
        library = self.library(PLUGIN, name="R_matrix")
        program = self.build("double invert(void); int main(void) { sink = invert(); }", library)
        self.assert_finds(self.watch(program), "divide-by-zero", 136)

    def test_libraries_under_python_with_borrowed_names(self):
        library = self.library(PLUGIN)
        self.write("site-packages/numpy-2.0.dist-info/RECORD", "numpy/core.so,,\n")
        for path in [
            "libblas.so.3", "libm.so.7", "libpython3.so", "libR.so", "libm-fit.so", "jvm/libjava.so",
            "lib-dynload/mine.so", "site-packages/numpy/mine.so", "site-packages/mine.libs/libmine.so",
            "dist-packages/scipy/mine.so",
        ]:
            with self.subTest(path):
                self.assert_finds(self.call_from_python(self.place(library, path)), "divide-by-zero", 136)
        run = self.call_from_python(self.place(library, "site-packages/numpy/../numpy/core.so"))
        self.assertEqual((run.returncode, self.passed(run, "interpreter")), (0, {"core.so": 1}))

    def test_users_code_in_the_systems_folders(self):
        mounted = ["unshare", "-rm", "sh", "-c", 'mount --bind usr /usr/libexec && exec "$@"', "sh"]
        self.place(self.build(DIVIDES), "usr/bin/convert")
        if self.call(*mounted, "true").returncode:
            self.skipTest("a folder cannot be mounted in private")
        self.assert_finds(self.watch(*mounted, "/usr/libexec/bin/convert"), "divide-by-zero", 136)
        library = self.library(PLUGIN)
        for path in "libmine.so", "dist-packages/mine.so":
            self.place(library, f"usr/{path}")
            script = f"import ctypes; ctypes.CDLL('/usr/libexec/{path}').invert()"
            self.assert_finds(self.watch(*mounted, sys.executable, "-c", script), "divide-by-zero", 136)

    def test_a_tool_is_known_wherever_it_is_installed(self):
        run = self.watch(self.place(Path(shutil.which("bash")), "bin/bash"), "-c", "printf %g 1e5000")
        self.assertEqual((run.findings, self.passed(run, "tool")), ([], {"bash": 1}))

    def test_a_function_that_ends_with_a_call_of_libm(self):
        library = self.library("double invert(void) { return log(zero); }", "-O2")
        self.assertEqual([found["kind"] for found in self.call_from_python(library).findings], ["divide-by-zero"])

    def test_a_function_that_ends_with_a_call_of_another_library(self):
        source = "double __powidf2(double, int); double invert(void) { return __powidf2(huge, 2); }"
        library = self.library(source, "-O2", "-lgcc_s")
        self.assertEqual([found["kind"] for found in self.call_from_python(library).findings], ["overflow"])

    def test_other_interpreters(self):
        for command in [
            ("ruby", "-e", "p 0.0 / 0 < 1"),
            ("lua5.4", "-e", "print(0 / tonumber('0.0') < 1)"),
            ("julia", "-e", "println(length(ARGS) / 0, exp(1e3 + length(ARGS)), inv(ones(1, 1) * Inf))"),
            (SYSTEM_PYTHON, "-c", "import scipy.linalg as l, numpy as n; print(l.eigh(n.eye(9))[0] / 0)"),
        ]:
            with self.subTest(command[0]):
                self.need_program(command[0])
                if self.call(*command).returncode:
                    self.skipTest("it lacks a package")
                self.assert_clean(*command)


class FullTables(WatchedTest):
    def test_a_suppression_excuses_only_its_own_stacks(self):
        library = self.library(
            r"""
            __attribute__((noinline)) static void divide(void) {
              sink = one / zero; // FAULT
            }
            __attribute__((noinline)) static void probe(void) { divide(); sink = 0; }
            void invert(void) {
              enum { SITES = 4100 }; // generated code fills the table with no report
              char *code = mmap(NULL, 8 * SITES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
              for (int i = 0; i < SITES; i++) // divsd %xmm1, %xmm0; ret
                ((double (*)(double, double))memcpy(code + 8 * i, "\xf2\x0f\x5e\xc1\xc3", 5))(1, 0);
              probe();
              divide();
              sink = 0;
            }"""
        )
        rules = self.write("rules", "*:under:probe\n")
        call = f"import ctypes; ctypes.CDLL('{library}').invert()"
        self.assert_finds(self.watch(sys.executable, "-c", call, flags=["--suppressions", rules]), "divide-by-zero", 136)


class Threads(WatchedTest):
    def test_a_resting_thread_sees_code_that_another_loads(self):
        self.need_program(SYSTEM_PYTHON)
        library = self.library(PLUGIN)
        for wait in "loaded.wait()", "while not loaded.is_set(): n < 1":
            run = self.watch(SYSTEM_PYTHON, "-c", f"""import ctypes, threading
{COMPARES.format(50000)}
loaded, found = threading.Event(), []
threading.Thread(target=lambda: (found.append(ctypes.CDLL('{library}').invert), loaded.set())).start()
{wait}
found[0]()""")
            self.assert_finds(run, "divide-by-zero", 136)
            self.assertIn("passed over at least 10", run.stderr)

    def test_registered_java_method(self):
        self.need_program("javac")
        include = Path(shutil.which("javac")).resolve().parents[1] / "include"
        library = self.library("""
            #include <jni.h>
            static double invert(void) {
              return one / zero; // FAULT
            }
            jint JNI_OnLoad(JavaVM *machine, void *unused) {
              JNIEnv *env;
              (*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_6);
              JNINativeMethod method = {"invert", "()D", invert};
              (*env)->RegisterNatives(env, (*env)->FindClass(env, "Main"), &method, 1);
              return JNI_VERSION_1_6;
            }""", f"-I{include}", f"-I{include}/linux")
        self.write("Main.java", f"""
            public class Main {{
              static {{ System.load("{library}"); }}
              static native double invert();
              public static void main(String[] words) {{
                new Thread(() -> System.out.println(invert() * words.length)).start();
              }}
            }}""")
        self.assertEqual(self.call("javac", "Main.java").returncode, 0)
        self.assert_finds(self.keep_going("java", "-cp", ".", "Main"), "divide-by-zero", 1)


if __name__ == "__main__":
    main()
