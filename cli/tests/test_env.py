"""`fpe env`, as a batch script uses it."""

import os
import sys

from harness import FPE, LIBFPE, main
from reporting import ReportTest

CLEAN = "int main(void) { return 0; }\n"
FAULTY = """#include <stdlib.h>
volatile double zero, sink;
int main(int argc, char **argv) {
  sink = argc > 1 ? *(volatile double *)malloc(8) * 2 : 1 / zero;
  return 0;
}
"""


class Env(ReportTest):
    def script(self, text, **options):
        return self.call("sh", "-ec", text, FPE, **options)

    def test_settings_hold_in_another_folder(self):
        self.build("faulty.c", FAULTY)
        result = self.script("""eval "$("$0" env --keep-going --out "it's: \\$here")"
                                mkdir elsewhere; cd elsewhere; ../faulty""")
        self.assertEqual(result.returncode, 0, result.stderr)
        (found,) = self.findings(self.dir / "it's: $here")
        self.assertEqual((found["kind"], found["blame"]["line"]), ("divide-by-zero", 4))

    def status_after(self, job, options="--out records", folder="records"):
        """That of `fpe report`, which runs under the settings too."""
        result = self.script(f'''rm -rf {folder}; eval "$("$0" env {options})"; {job}; "$0" report {folder}''',
                             env={"TMPDIR": str(self.dir)})
        self.assertEqual("No program has been watched" in result.stdout + result.stderr, result.returncode == 125)
        return result.returncode

    def test_a_job_in_which_nothing_was_watched_does_not_pass(self):
        self.build("clean.c", CLEAN)
        self.build("static.c", CLEAN, "-static")
        self.build("srun.c", "#include <unistd.h>\nint main(int n, char **v) { execve(v[1], v + 1, v + n); }")
        for job in (":", "./static", "LD_PRELOAD= ./clean", "FPE_OPTIONS= ./clean", "./srun ./static",
                    "mkdir -p work; cat clean.c; sh -c 'sleep 0'; ./static"):
            with self.subTest(job):
                self.assertEqual(self.status_after(job), 125)
        self.assertEqual(self.status_after("./clean", "--out records --only solver"), 125)
        self.assertEqual(self.status_after("./static", "", f"fpe-{os.geteuid()}"), 125)

    def test_a_clean_job_passes(self):
        self.build("clean.c", CLEAN)
        for job in ("./clean", "(cd /; $OLDPWD/clean)", f"{sys.executable} -c pass", "env ./clean",
                    'LD_PRELOAD= FPE_OPTIONS= "$0" run --out records -- ./clean'):
            with self.subTest(job):
                self.assertEqual(self.status_after(job), 0)
        self.assertEqual(self.status_after("cat clean.c", "--out records --only cat"), 0)
        self.assertEqual(self.status_after("./clean", "", f"fpe-{os.geteuid()}"), 0)

    def test_a_program_of_the_system_counts_if_it_does_mathematics(self):
        self.need_program("/usr/bin/troff")
        self.assertEqual(self.status_after("/usr/bin/troff --version"), 0)

    def test_csh(self):
        self.need_program("tcsh")
        self.build("faulty.c", FAULTY)
        folder = "it's:  $here!now *"
        script = self.write("job", f'eval "`{FPE} env --csh --keep-going`"\n./faulty\n')
        result = self.call("tcsh", "-fe", script, env={"FPE_OPTIONS": "out=" + folder.replace(":", "\\:")})
        self.assertEqual(result.returncode, 0, result.stderr)
        (found,) = self.findings(self.dir / folder)
        self.assertEqual(found["kind"], "divide-by-zero")

    def test_a_node_with_its_own_tmpdir_finds_an_installation_with_a_space(self):
        self.build("faulty.c", FAULTY)
        result = self.script("""mkdir -p "a b/bin" "a b/lib" node; cp "$0" "a b/bin"; cp "$LIBRARY" "a b/lib"
                                eval "$(TMPDIR=$PWD/node "a b/bin/fpe" env --keep-going --out records)"
                                rm -r node; ./faulty""", env={"LIBRARY": str(LIBFPE)})
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(len(self.findings(self.dir / "records")), 1)

    def test_poison(self):
        self.build("faulty.c", FAULTY, "-g -O0")
        result = self.script('./faulty heap; eval "$("$0" env --poison --out r)"; ./faulty heap')
        self.assertEqual(result.returncode, 136, result.stderr)
        self.assertIn("invalid in main at faulty.c:4", result.stderr)

    def test_path(self):
        self.assertEqual(self.call(FPE, "env", "--path").stdout, f"{LIBFPE}\n")

    def test_other_preloads_stay_and_ours_is_there_once(self):
        result = self.script('eval "$("$0" env)"; eval "$("$0" env)"; echo "$LD_PRELOAD"',
                             env={"LD_PRELOAD": "libm.so.6", "TMPDIR": str(self.dir)})
        self.assertEqual(result.stdout, f"{LIBFPE}:libm.so.6\n")

    def test_a_mistake_stops_the_script(self):
        for arguments, cause in (("--repeat 3", "--repeat works only with `fpe run`"),
                                 ("--suppressions absent", "absent"), ("--trap all-of-them", "--trap"),
                                 ("--out /dev/null/x", "/dev/null/x"), ("./job", "takes no command")):
            with self.subTest(arguments):
                result = self.script(f'eval "$("$0" env {arguments})"; echo unwatched')
                self.assertEqual((result.returncode, result.stdout), (1, ""))
                self.assertIn(cause, result.stderr)


main()
