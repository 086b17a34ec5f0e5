"""Each kind of fault is reported, and the process then ends as it would have."""

import re
import signal

from harness import LIBFPE, main
from watched import DIVIDES, WatchedTest


class Crashes(WatchedTest):
    def test_shared_fault_programs(self):
        programs = sorted(self.need_shared("faults").glob("*.[cf]*"))
        self.assertGreater(len(programs), 20)
        for source in programs:
            text = source.read_text()
            compiler, *flags = re.search("build: (.*)", text)[1].split()
            kind = re.search(r"expect: (\S+)", text)[1]
            if kind == "intermittent":
                continue
            with self.subTest(source.name):
                if "-mavx512f" in flags or "-mavx2" in flags:
                    self.need_cpu(flags[-1][2:])
                program = self.compile(compiler, source, *flags)
                if library := re.search("lib: (.*)", text):
                    compiler, *flags = library[1].split()
                    self.compile(compiler, source, *flags, output=f"{source.stem}.so")
                run = self.watch(program, flags=["--trap", kind] * (kind in ("underflow", "denormal")))
                marked = [i for i, line in enumerate(text.split("\n"), 1) if "FAULT" in line]
                self.assertEqual(run.sites, [(kind, line, 1) for line in marked], run.stderr)
                self.assertEqual(run.returncode != 0, kind != "none")

    def test_bare_preload_dies_of_the_same_signal(self):
        result = self.call(self.build(DIVIDES), env={"LD_PRELOAD": str(LIBFPE)})
        self.assertEqual(result.returncode, -signal.SIGFPE)
        self.assertIn(f"divide-by-zero in main at program.c:{self.lines[0]}", result.stderr)
        (folder,) = self.dir.glob("fpe-*")
        self.assertEqual(folder.stat().st_mode & 0o777, 0o700)
        self.assertEqual([found["kind"] for found in self.findings(folder)], ["divide-by-zero"])

    def test_each_signal(self):
        for kind, number, statement in [
            ("segv", signal.SIGSEGV, "*(volatile int *)(long)argc = 1;"),
            ("segv", signal.SIGSEGV, "((void (*)(void))(long)argc)();"),
            ("bus", signal.SIGBUS, 'sink = *(char *)mmap(0, 4096, 1, 1, memfd_create("", 0), 0);'),
            ("illegal-instruction", signal.SIGILL, "__builtin_trap();"),
            ("abort", signal.SIGABRT, "abort();"),
            ("integer-divide", signal.SIGFPE, "sink = 7 / (argc - 1);"),
        ]:
            with self.subTest(statement):
                program = self.build(f"int main(int argc, char **argv) {{\n{statement} // FAULT\n}}")
                self.assert_finds(self.watch(program, flags=["--keep-going"]), kind, 128 + number)

    def test_assertion_text(self):
        run = self.watch(self.build("int main(void) { assert(one < zero); }"))
        self.assertIn("one < zero", run.findings[0]["cause"])

    def test_stack_overflow_in_any_thread(self):
        program = self.build("""
            #include <threads.h>
            int deep(int n) { volatile char a[200]; a[0] = n; return deep(n + 1) + a[0]; } // FAULT
            int start(void *unused) { return deep(0); }
            int main(int argc, char **argv) {
              pthread_t id;
              setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
              if (*argv[1] == 'm') deep(0);
              if (*argv[1] == 'p') pthread_create(&id, 0, (void *)start, 0);
              if (*argv[1] == 'c') thrd_create(&id, start, 0);
              pthread_join(id, 0);
            }""")
        for where in "main", "pthread", "c11":
            self.assert_finds(self.watch(program, where), "stack-overflow", 139)

    def test_large_frame_is_a_stack_overflow(self):
        program = self.build("""
            int main(int argc, char **argv) {
              setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
              volatile char a[argc << 26]; a[5000] = 1; // FAULT
            }""")
        self.assert_finds(self.watch(program), "stack-overflow", 139)

    def test_fortran_runtime_errors(self):
        source = """
            program errors
              character(8) :: word
              integer :: a(3), i
              real, allocatable :: b(:)
              call get_command_argument(1, word)
              i = len_trim(word)
              if (word == 'bounds') a(i) = 1 ! FAULT
              if (word == 'read') read (word, *) i ! FAULT
              if (word == 'allocate') allocate (b(2_8**55)) ! FAULT
              read (word, *, iostat=i) a(1)
              stop 2
            end program"""
        for flags in [], ["-static-libgfortran"]:
            program = self.build(source, "-fcheck=bounds", *flags, name="errors.f90")
            cases = ("bounds", "Index '6'", 2), ("read", "Bad integer", 2), ("allocate", "allocating", 1)
            for line, (word, message, status) in zip(self.lines, cases):
                run = self.watch(program, word)
                self.assertEqual((run.sites, run.returncode), ([("fortran-runtime", line, 1)], status))
                self.assertIn(message, run.findings[0]["cause"])
            run = self.watch(program, "stop")
            self.assertEqual(([site["kind"] for site in run.findings], run.returncode), (["stop"], 2))

    def test_libgfortran_handler_runs_after_one_report(self):
        program = self.build("""
            program divides
              real, volatile :: x = 0
              print *, 1 / x ! FAULT
            end program""", name="divides.f90")
        run = self.watch(program)
        self.assert_finds(run, "divide-by-zero", 136)
        self.assertRegex(run.stderr, "(?s)^fpe: divide-by-zero.*Program received signal SIGFPE")
        self.assertEqual(run.stderr.count("fpe: divide-by-zero"), 1)

    def test_fault_inside_malloc(self):
        program = self.build("""
            void *idle(void *unused) { pause(); }
            int main(void) {
              pthread_t id;
              pthread_create(&id, 0, idle, 0); // so that malloc takes its lock
              volatile long *volatile block = malloc(2000), *volatile guard = malloc(2000);
              free((void *)block);
              block[0] = block[1] = 16;
              guard = malloc(3000); // FAULT
            }""")
        self.assert_finds(self.watch(program), "segv", 139)

    def test_constructor_of_a_library(self):
        library = self.library("""
            __attribute__((constructor)) void start(void) {
              sink = zero / zero; // FAULT
            }""")
        program = self.build("int main(void) {}", "-Wl,--no-as-needed", library)
        self.assert_finds(self.watch(program), "invalid", 136)

    def test_two_threads_at_once(self):
        # The second faults once the first has stored its record, and so while that is explained.
        program = self.build("""
            #include <glob.h>
            void *second(void *pattern) {
              for (glob_t found; glob(pattern, 0, 0, &found);) {}
              sink = one / zero; // FAULT
            }
            int main(void) {
              pthread_t id;
              pthread_create(&id, 0, second, "*/*/*.fault");
              sink = huge / zero; // FAULT
            }""")
        runs = (self.watch(program) for _ in range(5))  # the second may be given no processor
        self.assert_finds(next(run for run in runs if len(run.sites) > 1), "divide-by-zero", 136)

    def test_flush_to_zero_is_traced_to_its_library(self):
        library = self.library("""
            #include <xmmintrin.h>
            __attribute__((constructor)) void start(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }
            """, name="flusher")
        program = self.build("""
            int main(int argc, char **argv) {
              volatile double tiny = 1e-310;
              dlopen(argv[1], RTLD_NOW);
              sink = tiny / tiny; // FAULT
            }""")
        run = self.watch(program, library)
        self.assert_finds(run, "invalid", 136)
        self.assertIn("libflusher.so", " ".join(run.findings[0]["notes"]))


if __name__ == "__main__":
    main()
