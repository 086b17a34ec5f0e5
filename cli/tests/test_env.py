"""`fpe env`, as a batch script uses it."""

from harness import FPE, LIBFPE, main
from reporting import ReportTest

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
                             env={"LD_PRELOAD": "libm.so.6"})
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
