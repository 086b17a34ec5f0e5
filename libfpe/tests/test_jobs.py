"""Whole jobs: child processes, interpreters, and programs that cannot be watched."""

import os
import sys

from harness import FPE, LIBFPE, NOBODY, main
from watched import DIVIDES, WatchedTest

PLUGIN = """
    double invert(void) {
      return one / zero; // FAULT
    }"""
DAEMON = """
    #include <pthread.h>
    #include <sys/prctl.h>
    extern char **environ;
    static int step;
    static void *finish(void *command) {
      usleep(100000);
      if (!strcmp(command, "pause")) pause();
      exit(system(command));
    }
    static void *relay(void *command) {
      pthread_t next;
      pthread_detach(pthread_self());
      return step++ < 500 ? (void *)(long)pthread_create(&next, NULL, relay, command) : finish(command);
    }
    #define IS(way) !strcmp(words[1], way)
    int main(int count, char **words) {
      char next[16];
      pthread_t thread;
      step = atoi(words[3]);
      if (IS("hide")) prctl(PR_SET_DUMPABLE, 0);
      for (char **entry = environ; IS("title") && *entry; entry++) {
        char *first = *entry;
        *entry = strdup(first);
        memset(first, ' ', strlen(first));
      }
      if (step == 0 && fork()) return 0;
      setsid();
      sprintf(next, "%d", step + 1);
      if (IS("exec") && step < 50) execl(*words, *words, "exec", words[2], next, NULL);
      while (IS("fork") && step++ < 50) if (fork()) _exit(0);
      pthread_create(&thread, NULL, IS("relay") ? relay : finish, words[2]);
      if (IS("thread") || IS("relay")) pthread_exit(NULL);
      pause();
    }"""


class Children(WatchedTest):
    def test_every_way_to_start_a_program(self):
        child = self.build(DIVIDES, name="child.c")
        starts = """execl(path, path, NULL); execlp(path, path, NULL); execle(path, path, NULL, none);
            execv(path, list); execvp(path, list); execve(path, list, none); execvpe(path, list, none);
            fexecve(open(path, 0), list, none)""".split(";")
        forks = "".join(f"if (!vfork()) {{ {start}; _exit(1); }}" for start in starts)
        run = self.watch(self.build(f"""
            int main(int argc, char **argv) {{
              char *path = argv[1], *list[] = {{path, 0}}, *none[] = {{0}};
              pid_t pid;
              chdir("/");
              {forks}
              posix_spawn(&pid, path, 0, 0, list, none);
              posix_spawnp(&pid, path, 0, 0, list, environ);
              while (wait(0) > 0) {{}}
              system(path);
              pclose(popen(path, "r"));
            }}""", "-w"), child)
        self.assert_finds(run, "divide-by-zero", 1, len(starts) + 4)

    def test_forked_children_have_their_own_records(self):
        run = self.keep_going(self.build("""
            int main(void) {
              for (int i = 0; i < 20; i++) {
                sink = one / zero; // FAULT
                if (fork() > 0) return wait(0) < 0;
              }
            }"""))
        self.assert_finds(run, "divide-by-zero", 1, 20)
        self.assertEqual(len(list(run.out.glob("*/*.fault"))), 20)

    def test_report_survives_a_lost_standard_error(self):
        child = self.build(DIVIDES)
        for redirection in "2>&-", "2>/dev/null", "<&- >&- 2>&-", "2>&1 | true":
            run = self.watch("sh", "-c", f"{child} {redirection}; true")
            self.assert_finds(run, "divide-by-zero", 1)
            self.assertEqual(run.stderr.count("| sink = one / zero"), 1, run.stderr)

    def test_file_that_took_descriptor_2_is_not_spoilt(self):
        for closing, prefix, env in [
            ("close(2)", [FPE, "run"], {}),
            ("fclose(stderr)", [], {"LD_PRELOAD": str(LIBFPE)}),
        ]:
            program = self.build(f'int main(void) {{ {closing}; creat("data", 0600); sink = one / zero; }}')
            result = self.call(*prefix, program, env=env)
            self.assertEqual((self.dir / "data").read_text(), "")
            self.assertEqual("divide-by-zero" in result.stderr, bool(prefix))
        self.assertEqual(sum(found["count"] for found in self.findings(*self.dir.glob("fpe-*"))), 2)

    def test_relative_paths_outlast_a_change_of_directory(self):
        child = self.build(DIVIDES)
        options = {"LD_PRELOAD": os.path.relpath(LIBFPE, self.dir), "FPE_OPTIONS": "out=a\\:b"}
        self.call("sh", "-c", f"cd /usr/share && {child}", env=options)
        self.assertEqual(len(self.findings(self.dir / "a:b")), 1)

    def test_only(self):
        wanted, other = self.build(DIVIDES, name="wanted.c"), self.build(DIVIDES, name="other.c")
        run = self.watch("sh", "-c", f"{other} && echo alive; {wanted}", flags=["--only", "want*"])
        self.assert_finds(run, "divide-by-zero", 136)
        self.assertEqual(run.stdout, "alive\n")
        run = self.watch(other, flags=["--only", "misspelt"])
        self.assertEqual(run.returncode, 125)
        self.assertIn("matched no program", run.stderr)

    def test_static_program_is_named(self):
        program = self.build(DIVIDES, "-static")
        script = self.write("script", f"#! {program} -x\n")
        script.chmod(0o755)
        for command in [program], ["sh", "-c", f"{program}; true"]:
            run = self.watch(*command)
            self.assertEqual((run.returncode, self.call(FPE, "report", run.out).returncode), (125, 125))
            self.assertIn(f"{program} is statically linked", run.stderr)
        self.assertEqual(self.watch("env", script).returncode, 125)

    def test_static_utility_of_the_system_is_only_mentioned(self):
        if "static" not in self.call("ldd", "/sbin/ldconfig").stdout:
            self.skipTest("/sbin/ldconfig is not static")
        for flags, status in ([], 0), (["--strict"], 125):
            run = self.watch("env", "/sbin/ldconfig", "--version", flags=flags)
            self.assertEqual(run.returncode, status)
            self.assertIn("ldconfig is statically linked", run.stderr)

    def test_ldd_leaves_no_gap(self):
        if not os.path.exists("/lib/ld-linux.so.2"):
            self.skipTest("there is no 32-bit loader")
        program = self.build("int main(void) {}")
        self.assertEqual(self.watch("ldd", program).returncode, 0)
        self.assertIn("not an x86-64 program", self.watch("env", "/lib/ld-linux.so.2", program).stderr)

    def test_setuid_program_is_named(self):
        if os.getuid() != 0:
            self.skipTest("only root can give a file away")
        program = self.build("int main(void) {}")
        os.chown(program, 12345, 0)
        program.chmod(0o4755)
        run = self.watch("env", program)
        self.assertIn(f"{program} is setuid", run.stderr)
        self.assertEqual(run.returncode, 125)

    def test_shell_without_the_preload_is_watched(self):
        child = self.build(DIVIDES, name="child.c")
        for removal in "clearenv()", 'unsetenv("FPE_OPTIONS")', 'setenv("FPE_OPTIONS", "quiet=1", 1)':
            program = self.build(f"""int main(int count, char **words) {{
                {removal};
                pclose(popen(words[1], "w"));
                return system(words[1]) != 7 << 8;
            }}""")
            run = self.watch(program, f"""{child}; echo "it's $0"; exit 7""")
            self.assert_finds(run, "divide-by-zero", 1, 2)
            self.assertEqual(run.stdout, "it's sh\n" * 2)

    def test_child_in_the_background_is_waited_for(self):
        child = self.build(DIVIDES)
        for script in f"{child} &", f"(sleep 0.2; setsid env -i {child}) &":
            self.assert_finds(self.watch("sh", "-c", script), "divide-by-zero", 1)

    def test_child_in_the_background_is_not_lost_from_sight(self):
        child, program = self.build(DIVIDES, name="child.c"), self.build(DAEMON, "-pthread")
        for way in ["exec", "fork", "thread", "relay"] * 3 + ["title"]:
            with self.subTest(way):
                self.assert_finds(self.watch(program, way, child, "0"), "divide-by-zero", 1)
        for flags in ["--repeat", "2"], ["--only", "child"]:
            with self.subTest(flags[0]):
                self.assertEqual(self.watch(program, "title", f"sleep 0.3; {child}", "0", flags=flags).returncode, 1)

    def test_child_that_hides_from_its_user_is_waited_for(self):
        child, program = self.build(DIVIDES, name="child.c"), self.build(DAEMON, "-pthread")
        self.dir.chmod(0o777)
        if self.call("test", "-x", FPE, **NOBODY).returncode:
            self.skipTest("other users cannot read the build")
        run = self.call(FPE, "run", "--out", "out", "--", program, "hide", child, "0", **NOBODY)
        self.assertEqual((run.returncode, "divide-by-zero in main" in run.stderr), (1, True), run.stderr)

    def test_timeout_ends_a_child_with_a_title(self):
        script = f"{self.build(DAEMON, '-pthread')} title pause 0; sleep 60"
        run = self.watch("sh", "-c", script, flags=["--timeout", "1"])
        self.assertEqual(run.returncode, 124)
        self.assertNotIn("outlived", run.stderr)

    def test_open_mpi(self):
        self.need_program("mpirun.openmpi")
        program = self.build("""
            #include <mpi.h>
            int main(void) {
              int rank;
              double sum, mine;
              MPI_Init(0, 0);
              MPI_Comm_rank(MPI_COMM_WORLD, &rank);
              mine = one / (rank % 2); // FAULT
              MPI_Reduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
              if (!rank) printf("%g\\n", sum);
              MPI_Finalize();
            }""", compiler="mpicc.openmpi")
        launcher = """mpirun.openmpi --allow-run-as-root --oversubscribe -n 4
            --mca pml ob1 --mca btl self,vader""".split()
        run = self.keep_going(*launcher, program)
        self.assert_finds(run, "divide-by-zero", 1, 2)
        self.assertEqual(sorted(run.findings[0]["ranks"]), ["0", "2"])


class SafeDefaults(WatchedTest):
    def test_interpreters_and_tools_run_unchanged(self):
        self.write("numbers", "nan\n1e5000\n2\n")
        for command in [
            (sys.executable, "-c", "n = float('nan'); print(sum(n < 1 for _ in range(99999)), 1e308 * 10)"),
            ("perl", "-e", "$x = 9**9**9; print $x - $x, $x * 0 < 1"),
            ("awk", "BEGIN { print log(0), 1e308 * 10 }"),
            ("node", "-e", "let s = 0; for (let i = 0; i < 1e6; i++) s += (i / (i % 1)) | 0; console.log(s)"),
            ("sort", "-g", "numbers"),
            ("bash", "-c", "printf '%g' 1e4000"),
        ]:
            with self.subTest(command[0]):
                self.need_program(command[0])
                self.assert_clean(*command)

    def test_numpy(self):
        script = "import numpy; a = numpy.zeros(100000); print((a / a).sum(), numpy.finfo('g').max)"
        self.assert_clean(self.python_with_numpy(), "-c", script)

    def test_strict(self):
        run = self.watch(sys.executable, "-c", "x = 1e308; x * 10", flags=["--strict"])
        self.assertEqual(([site["kind"] for site in run.findings], run.returncode), (["overflow"], 136))

    def test_native_code_under_python(self):
        script = f"""import ctypes
for _ in range(9999): float('nan') < 1
ctypes.CDLL('{self.library(PLUGIN)}').invert()"""
        self.assert_finds(self.watch(sys.executable, "-c", script), "divide-by-zero", 136)

    def test_java_carries_on_and_its_native_code_is_watched(self):
        self.need_program("javac")
        library = self.library(PLUGIN.replace("invert", "Java_Main_invert"))
        self.write("Main.java", f"""
            public class Main {{
              static {{ System.load("{library}"); }}
              static native double invert();
              public static void main(String[] words) {{
                String none = null;
                double zero = words.length;
                try {{ none.length(); }} catch (NullPointerException e) {{ System.out.println("null"); }}
                try {{ zero = 1 / words.length; }} catch (ArithmeticException e) {{}}
                System.out.println(invert() + " " + (int) (zero / zero));
              }}
            }}""")
        self.assert_clean("javac", "Main.java")
        self.assert_finds(self.keep_going("java", "-cp", ".", "Main"), "divide-by-zero", 1)

    def test_users_program_with_a_tools_name_is_watched(self):
        self.assert_finds(self.watch(self.build(DIVIDES, name="sort.c")), "divide-by-zero", 136)

    def test_lapack_probe(self):
        self.assert_clean(self.build("""
            integer function ieeeck(zero)
              real :: zero
              real, volatile :: x
              x = 1 / zero
              x = x * zero
              ieeeck = 1
            end function
            program probes
              print *, ieeeck(0.0)
            end program""", name="probes.f90"))


if __name__ == "__main__":
    main()
