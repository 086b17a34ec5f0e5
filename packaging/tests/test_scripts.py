"""What the scripts say and decide for a user without root, where something is missing."""

import hashlib
import shutil
import tarfile

from harness import NOBODY, SOURCE, CommandTest, main

UTILITIES = "bash cat cut dirname grep id mkdir mktemp mv nproc rm sed sha256sum tar gzip uname xargs echo"


class Scripts(CommandTest):
    """The system is a folder of programs, which has no apt unless a test adds it."""

    def setUp(self):
        super().setUp()
        shutil.copytree(SOURCE / "scripts", self.dir / "scripts")
        (self.dir / "bin").mkdir()
        (self.dir / "home").mkdir()
        (self.dir / "home").chmod(0o777)
        self.dir.chmod(0o755)
        self.provide(*UTILITIES.split())
        self.archive = self.dir / "mirror/pool/zydis_4.orig.tar.gz"
        self.archive.parent.mkdir(parents=True)
        with tarfile.open(self.archive, "w:gz") as archive:
            archive.add(self.write("LICENSE", "free"), "top/LICENSE")
        self.write("packaging/bundle/debian.txt",
                   f"pool/{self.archive.name} {hashlib.sha256(self.archive.read_bytes()).hexdigest()}\n")

    def provide(self, *names):
        for name in names:
            self.need_program(name)
            (self.dir / "bin" / name).symlink_to(shutil.which(name))

    def pretend(self, **programs):
        for name, script in programs.items():
            self.write(f"bin/{name.replace('_', '-')}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def pretend_to_have_all_but_zydis(self, **others):
        self.pretend(**{"cmake": "", "make": "", "pkg_config": "",
                        "cc": 'case "$*" in *Zydis*) exit 1 ;; -print-file*) echo /lib/found ;; esac', **others})

    def prepare(self, **env):
        return self.call("bash", "-ec", 'source scripts/lib/setup.sh; prepare_build; echo "$toolkit"', **NOBODY,
                         env={"PATH": str(self.dir / "bin"), "XDG_CACHE_HOME": str(self.dir / "home"), "CC": "cc",
                              "PKG_CONFIG": "pkg-config", "DEBIAN_MIRROR": "", **env})

    def test_what_is_missing_is_named_and_the_engine_goes_on(self):
        self.pretend_to_have_all_but_zydis(pkg_config='[ "$2" != jansson ]')
        result = self.prepare()
        self.assertEqual(result.stdout, "OFF\n")
        self.assertIn("Missing: jansson-devel\n  With root:     sudo dnf install jansson-devel\n", result.stderr)
        self.assertRegex(result.stderr, "Without root: .*micromamba")

    def test_on_debian_a_user_who_may_not_use_sudo_is_not_asked_for_a_password(self):
        self.pretend_to_have_all_but_zydis(pkg_config='[ "$2" != libdw ]', apt_get="echo ran apt >&2",
                                           sudo='[ "$1" = -n ] || echo password: >&2; exit 1')
        result = self.prepare()
        self.assertEqual(result.stdout, "OFF\n")
        self.assertIn("sudo apt-get install libdw-dev\n", result.stderr)
        self.assertNotRegex(result.stderr, "password|ran apt")

    def test_without_a_compiler_nothing_is_built(self):
        self.pretend(cmake="", make="")
        result = self.prepare()
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, "Missing: gcc glibc-devel ")

    def test_zydis_needs_a_mirror_once(self):
        self.pretend_to_have_all_but_zydis()
        self.provide("curl")
        result = self.prepare()
        self.assertEqual(result.stdout, "OFF\n")
        self.assertRegex(result.stderr, "Cannot get pool/zydis_4.orig.tar.gz. Set DEBIAN_MIRROR")
        self.assertEqual(self.prepare(DEBIAN_MIRROR=(self.dir / "mirror").as_uri()).stdout, "ON\n")
        self.assertEqual((self.dir / "home/libfpe/zydis_4/LICENSE").read_text(), "free")
        self.assertEqual(self.prepare().stdout, "ON\n")

    def test_a_changed_archive_is_not_used(self):
        self.pretend_to_have_all_but_zydis()
        self.provide("curl")
        self.archive.write_bytes(self.archive.read_bytes() + b"\0")
        result = self.prepare(DEBIAN_MIRROR=(self.dir / "mirror").as_uri())
        self.assertEqual(result.stdout, "OFF\n")
        self.assertIn("wrong checksum", result.stderr)
        self.assertEqual(list((self.dir / "home/libfpe").iterdir()), [])


class Ci(CommandTest):
    """.ci/run, over scripts that say that they ran, and fail if they are told to."""

    STEPS = ("test", "test-portable", "lint")

    def run_ci(self, failing):
        shutil.copytree(SOURCE / ".ci", self.dir / ".ci", dirs_exist_ok=True)
        for name in (*self.STEPS, "package"):
            script = f'#!/bin/sh\necho "ran {name}$1, $FPE_WERROR" >&2\n[ "{name}$1" != "{failing}" ]\n'
            self.write(f"scripts/{name}", script).chmod(0o755)
        result = self.call("sh", "-c", ".ci/run 2>&1")
        return result.returncode, result.stdout

    def test_every_step_runs_and_any_one_fails_the_run(self):
        for failing in (None, *self.STEPS):
            with self.subTest(failing):
                status, output = self.run_ci(failing)
                for step in self.STEPS:
                    self.assertIn(f"==== scripts/{step}\nran {step}, ON\n", output)
                self.assertEqual(status, 1 if failing else 0)
                self.assertRegex(output.splitlines()[-1], f"^FAILED: scripts/{failing}$" if failing else "passed")

    def test_a_failed_build_ends_it(self):
        self.assertEqual(self.run_ci("test--build-only"), (1, "ran test--build-only, ON\nFAILED: the build\n"))


main()
