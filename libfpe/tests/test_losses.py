"""What could not be stored never lets a job pass: not `fpe run`, `fpe-ci` or a later `fpe report`."""

import os
import shutil

from harness import FPE, LIBFPE, SOURCE, main
from watched import DIVIDES, WatchedTest

FULL = "cat /dev/zero >scratch 2>/dev/null || true"
NO_INODES = "mkdir scratch; i=0; while touch scratch/$i 2>/dev/null; do i=$((i + 1)); done"


class Losses(WatchedTest):
    def setUp(self):
        super().setUp()
        self.bug = self.build(DIVIDES, name="bug.c")
        (self.dir / "bin").mkdir()
        (self.dir / "bin/fpe").symlink_to(FPE)
        shutil.copy(SOURCE / "packaging/fpe-ci", self.dir / "bin")
        self.path = f"{self.dir}/bin:{os.environ['PATH']}"

    def statuses(self, *commands, job="", small_disk=False):
        """Of each command, run in turn by one shell. They find the job in $FPE_CI_RUN."""
        script = "".join(f"{{ {command}; }} >&2; echo $?\n" for command in commands)
        prefix = []
        if small_disk:
            prefix = ["unshare", "--map-root-user", "--mount"]
            mount = "mkdir -p disk && mount -t tmpfs -o size=1m,nr_inodes=40 none disk && cd disk"
            if self.call(*prefix, "sh", "-c", mount).returncode:
                self.skipTest("a small file system cannot be mounted")
            script = f"{mount} || exit\n{script}"
        variables = {"PATH": self.path, "FPE_CI_RUN": job, "BARE": f"env LD_PRELOAD={LIBFPE} FPE_OPTIONS=keep_going=1:out=out"}
        self.result = self.call(*prefix, "bash", "-c", script, env=variables)
        return [int(status) for status in self.result.stdout.split()]

    def assert_never_passes(self, job, small_disk=False):
        for commands, expected in [
            (['fpe run --keep-going --out out -- bash -c "$FPE_CI_RUN"', "fpe report out"], [1, 1]),
            (["fpe-ci", "fpe report fpe-out", "fpe report fpe-out/report.json"], [1, 1, 1]),
            (['mkdir out; $BARE bash -c "$FPE_CI_RUN"', "fpe report out"], [0, 1]),
        ]:
            with self.subTest(commands[0]):
                statuses = self.statuses(*commands, "rm -rf out fpe-out", job=job, small_disk=small_disk)
                self.assertEqual(statuses[:-1], expected, self.result.stderr)
                self.assertIn("could not be stored", self.result.stderr)

    def test_full_disk(self):
        self.assert_never_passes(f"{FULL}; {self.bug}; rm scratch", small_disk=True)

    def test_no_inodes(self):
        self.assert_never_passes(f"{NO_INODES}; {self.bug}; rm -r scratch", small_disk=True)

    def test_file_size_limit(self):
        self.assert_never_passes(f"(ulimit -f 0; {self.bug})")

    def test_no_descriptors(self):
        limit = "setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});"
        self.assert_never_passes(str(self.build(DIVIDES.replace("{", "{" + limit))))

    def test_gap_on_a_full_disk(self):
        static = self.build("int main(void) {}", "-static")
        self.assert_never_passes(f"{FULL}; {static}; rm scratch", small_disk=True)

    def test_folder_that_the_job_empties(self):
        removal = 'return system("rm -rf out/* fpe-out");'
        self.assert_never_passes(str(self.build(f"int main(void) {{ sink = one / zero; {removal} }}")))

    def test_disk_that_stays_full(self):
        run = 'fpe run --out out -- bash -c "$FPE_CI_RUN"'
        self.assertEqual(self.statuses(run, "fpe report out", job=f"{FULL}; {self.bug}; true", small_disk=True), [1, 1])
        self.assertEqual(self.statuses(run, "fpe report out", job=FULL, small_disk=True), [0, 0])

    def test_report_that_cannot_be_written(self):
        ci = "mkdir fpe-out; echo old >fpe-out/report.json; fpe-ci"
        self.assertEqual(self.statuses(ci, "grep -q old fpe-out/report.json", job=FULL, small_disk=True), [125, 0])
        summary = "GITHUB_STEP_SUMMARY=/dev/full fpe report bin --format github"
        self.assertEqual(self.statuses("fpe report bin >/dev/full", summary), [125, 125])

    def test_failed_command_without_inodes(self):
        job = f"trap 'rm -r scratch' EXIT; {NO_INODES}; false"
        self.assertEqual(self.statuses("fpe-ci", job=job, small_disk=True), [1])

    def test_killed(self):
        for victim in "$PPID", "$$":
            run = f"rm -rf out; fpe run --out out -- sh -c 'kill -KILL {victim}'"
            self.assertEqual(self.statuses(run, "fpe report out"), [137, 125])
            self.assertIn("was killed", self.result.stderr)
        self.write("half/host-1-2.fault.part", "FPEFAULT")
        self.assertEqual(self.statuses("fpe report half"), [1])

    def test_child_that_changes_user(self):
        if os.getuid() != 0:
            self.skipTest("only root can change user")
        program = self.build("int main(void) { if (setuid(12345)) abort(); sink = one / zero; }")
        run = self.watch(program, flags=["--keep-going"])
        self.assertEqual((run.returncode, self.call(FPE, "report", run.out).returncode), (1, 1))


if __name__ == "__main__":
    main()
