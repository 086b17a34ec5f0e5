"""The fpe run command, its options, and what is left when things go wrong."""

import os
import shlex
import shutil
import signal
import subprocess

from harness import BUILD, ENGINE_FLAGS, FPE, LIBFPE, main
from watched import DIVIDES, WatchedTest


class Command(WatchedTest):
    def test_exit_statuses(self):
        plain = self.write("plain.txt", "")
        for words, status in [
            (["sh", "-c", "exit 7"], 7),
            (["sh", "-c", "kill -TERM $$"], 143),
            (["--", "no-such-program"], 127),
            (["--", plain], 126),
            (["--no-such-option", "true"], 125),
            (["--trap", "invalid,", "true"], 125),
            (["--repeat", "0", "true"], 125),
            (["--out", plain, "true"], 125),
            (["--suppressions", "absent", "true"], 125),
            ([], 125),
        ]:
            with self.subTest(words):
                result = self.call(FPE, "run", *words)
                self.assertEqual(result.returncode, status)
                remarks = [line for line in result.stderr.splitlines() if "passed over" not in line]
                self.assertEqual(bool(remarks), 125 <= status <= 127)

    def test_clean_run_is_silent_and_leaves_nothing(self):
        result = self.call(FPE, "run", "--", "cat", input="text")
        self.assertEqual((result.stdout, result.stderr, result.returncode), ("text", "", 0))
        self.assertEqual(list(self.dir.glob("fpe-*/*")), [])

    def test_bad_variable_is_refused(self):
        for options, message in [
            ("keep_gonig=1", "unknown option 'keep_gonig'"),
            ("keep_going=maybe", "keep_going needs 0 or 1, not 'maybe'"),
            ("repeat=2", "fpe run --repeat"),
            ("suppressions=absent", "cannot read the suppressions"),
        ]:
            result = self.call("true", env={"LD_PRELOAD": str(LIBFPE), "FPE_OPTIONS": options})
            self.assertEqual(result.returncode, 125)
            self.assertIn(message, result.stderr)

    def test_earlier_records_do_not_fail_a_later_run(self):
        self.assertEqual(self.call(FPE, "run", "--out", "kept", self.build(DIVIDES)).returncode, 136)
        self.assertEqual(self.call(FPE, "run", "--out", "kept", "true").returncode, 0)
        self.assertEqual(len(self.findings(self.dir / "kept")), 1)

    def test_terminated_job_is_still_reported(self):
        program = self.build('int main(void) { printf("%g\\n", one / zero); fflush(stdout); pause(); }')
        command = [FPE, "run", "--keep-going", "--out", self.dir, program]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
            self.assertEqual(job.stdout.readline(), "inf\n")
            job.send_signal(signal.SIGTERM)
            self.assertIn("divide-by-zero in main", job.stderr.read())
        self.assertEqual(job.returncode, 143)

    def test_child_that_outlives_the_run_prints_for_itself(self):
        program = self.build("""
            int main(void) {
              pid_t fpe = getppid();
              if (fork()) return 0;
              char path[64];
              sprintf(path, "/proc/%d/exe", fpe);
              while (access(path, F_OK) == 0) usleep(1000);
              sink = one / zero;
            }""")
        run = self.watch(program, flags=["--keep-going"])
        self.assertRegex(run.stderr, "(?s)program outlived the command.*divide-by-zero in main")
        self.assertEqual(run.returncode, 125)

    def test_repeat_gives_each_run_the_same_input(self):
        program = self.build("""
            int main(void) {
              char line[9];
              fputs(fgets(line, 9, stdin), stdout);
              if (unlink("toggle") != 0) creat("toggle", 0600);
              else sink = one / zero; // FAULT
            }""")
        with self.write("input", "first\nsecond\n").open() as file:
            for source in {"input": "first\nsecond\n"}, {"stdin": file}:
                run = self.watch(program, flags=["--repeat", "4", "--keep-going"], **source)
                self.assert_finds(run, "divide-by-zero", 1, 2)
                self.assertEqual(run.stdout, "first\n" * 4)
                self.assertRegex(run.stderr, r"(?s)2 of 4 runs.*Reproduce: .* < \S*input")

    def test_repeat_does_not_wait_for_input_to_end(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        self.assertEqual(self.watch("true", flags=["--repeat", "3"], stdin=reader).returncode, 0)

    def test_engine(self):
        if not (BUILD / "lib/libfpeme_bridge.so").exists():
            self.skipTest("the engine is not built")
        program = self.build('int main(void) { return !dlsym(RTLD_DEFAULT, "fbridgecreate_"); }', *ENGINE_FLAGS)
        self.assertEqual([self.watch(program, flags=f).returncode for f in ([], ["--engine"])], [1, 0])
        run = self.watch("env", "-i", program, flags=["--engine"])
        self.assertEqual(run.returncode, 0)
        self.assertIn("No process used the engine", run.stderr)
        self.assertIn(" --engine -- ", self.watch(self.build(DIVIDES, *ENGINE_FLAGS), flags=["--engine"]).stderr)

    def test_reproduce_line_keeps_the_options_that_matter(self):
        self.write("my rules", "overflow:other\n")
        kept = ["--trap", "divide-by-zero", "--keep-going", "--suppressions", "my rules", "--only", "prog*", "--strict"]
        (found,) = self.watch(self.build(DIVIDES), flags=[*kept, "--quiet"]).findings
        self.assertIn(f"fpe run {shlex.join(kept)} -- ", found["reproduce"])

    def test_path_with_spaces(self):
        for file in FPE, LIBFPE:
            target = self.dir / "my tools" / file.relative_to(BUILD)
            target.parent.mkdir(parents=True)
            shutil.copy(file, target)
        result = self.call(self.dir / "my tools/bin/fpe", "run", self.build(DIVIDES))
        self.assertIn("divide-by-zero in main at program.c", result.stderr)


class Failures(WatchedTest):
    def test_raw_frames_without_the_fpe_command(self):
        program = self.build(DIVIDES, "-Wl,--build-id=0x0123456789abcdef")
        result = self.call(program, env={"LD_PRELOAD": shutil.copy(LIBFPE, self.dir)})
        self.assertEqual(result.returncode, -signal.SIGFPE)
        self.assertRegex(result.stderr, rf"#0 {program}\(\+0x[0-9a-f]+\)  build ID 0123456789abcdef\n")
        self.assertRegex(result.stderr, r"#1 \S*libc.so")

    def test_record_that_cannot_be_written(self):
        program = self.build("""
            int main(void) {
              setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});
              printf("%g\\n", one / zero);
            }""")
        run = self.keep_going(program)
        self.assertEqual(run.returncode, 1)
        self.assertRegex(run.stderr, "(?s)cannot store.*divide-by-zero in main")
        self.assertEqual([path.suffix for path in run.out.glob("*/*")], [".notice"])

    def test_no_descriptor_is_left(self):
        run = self.watch(self.build("""
            int main(void) {
              setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
              printf("%g\\n", one / zero);
            }"""), flags=["--keep-going"])
        self.assertEqual((run.returncode, run.stdout), (1, "inf\n"))
        self.assertRegex(run.stderr, r"(?s)divide-by-zero in program.*#0 \S*program")

    def test_folder_planted_by_another_user_is_refused(self):
        if os.getuid() != 0:
            self.skipTest("only root can give a file away")
        self.dir.chmod(0o1777)
        planted = self.dir / "fpe-0"
        planted.mkdir()
        os.chown(planted, 12345, 0)
        result = self.call(self.build(DIVIDES), env={"LD_PRELOAD": str(LIBFPE)})
        self.assertRegex(result.stderr, "(?s)cannot store.*divide-by-zero in main")
        self.assertEqual(list(planted.iterdir()), [])

    def test_records_are_private(self):
        run = self.watch(self.build(DIVIDES))
        self.assertEqual({path.stat().st_mode & 0o077 for path in run.out.rglob("*")}, {0})


if __name__ == "__main__":
    main()
