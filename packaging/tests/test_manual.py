"""The README's commands, as a new user runs them, and the manual's links."""

import re
import shutil
import sys

from harness import BUILD, NOBODY, SOURCE, CommandTest, main

sys.path.append(str(SOURCE / "matrix_elements/tests"))
from events import lines
from test_bridge import TREE, rows

FINDING = r"invalid in rotxxx at case\.F90:35"
# The start of each command of the README, its exit status, and what it prints.
EXPECTED = {
    "fpe run -- ": (136, FINDING),
    "fpe run --poison": (136, "20 of 20 runs"),
    "fpe run --keep-going": (1, FINDING),
    "fpe run --origins": (1, FINDING),
    "fpe report": (1, r"\A\Z"),
    "fpe symbolize": (0, r"in rotxxx at .*case\.F90:35"),
    "fpe scan": (1, "hoisted-division in rotxxx"),
    "fpe cases": (0, "subroutine rotxxx"),
    "fpe run --engine": (0, "32 events agree"),
    "fpe-me xsec": (0, r"\+- \S+ pb"),
}


def blocks(text, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S)
    return [body.splitlines() for tag, body in found if tag == language]


class Readme(CommandTest):
    launcher = {}

    def shell(self, command, folder, status=0):
        home = self.dir / "a home"
        env = {"HOME": str(home), "PATH": f"{home}/.local/bin:/usr/bin:/bin"}
        env.update(self.launcher)
        result = self.call("bash", "-c", command, cwd=folder, env=env, timeout=500, **NOBODY)
        output = result.stdout + result.stderr
        self.assertEqual(result.returncode, status, f"{command}\n{output}")
        return output

    def give_to_user(self):
        if NOBODY:
            self.assertEqual(self.call("chown", "-R", str(NOBODY["user"]), self.dir).returncode, 0)

    def reuse_objects(self, clone):
        """What scripts/test has compiled from the same text with the same flags is not compiled again."""
        if (BUILD / "ccache").exists() and shutil.which("ccache", path="/usr/bin:/bin"):
            cache = shutil.copytree(BUILD / "ccache", self.dir / "ccache")
            script = shutil.copy(SOURCE / "scripts/lib/cached-compile", self.dir)
            self.launcher = {"CMAKE_C_COMPILER_LAUNCHER": f"{script};{clone};{cache}"}

    def job(self):
        """A folder with a faulty madevent and its old log, and one that calls a cudacpp."""
        folder = shutil.copytree(TREE, self.dir / "a job", symlinks=True) / "SubProcesses/P1_uux_ttxg"
        shutil.copy(SOURCE / "cases/rotxxx-hoisted-division/case.F90", folder)
        shutil.copy(BUILD / "tests/libstand_in_igraph.so", folder)
        (folder / "input.txt").write_text("32 5\n" + lines(rows(32, 1)))
        self.give_to_user()
        flags = "-O3 -ffast-math -fno-tree-sink -fno-inline -fno-ipa-cp -ffpe-trap=invalid"
        self.shell(f"gfortran {flags} case.F90 -o madevent && ./madevent 2> run.log", folder, 136)
        self.assertNotIn("rotxxx", (folder / "run.log").read_text())
        self.shell(f"""gfortran -g {flags} case.F90 -o madevent &&
            gfortran -DHAS_IGRAPH -ffree-line-length-0 ../../driver.F90 -o madevent_cpp \
                -L. -lstand_in_igraph '-Wl,-rpath,$ORIGIN'""", folder)
        return folder

    def test_from_a_clone_to_every_command(self):
        if not (SOURCE / ".git").exists():
            self.skipTest("the source is not a git repository, and cannot be cloned")
        self.need_program("gfortran")
        clone = self.dir / "a home/a clone"
        cloned = self.call("git", "clone", SOURCE.as_uri(), clone)
        self.assertEqual(cloned.returncode, 0, cloned.stderr)
        self.reuse_objects(clone)
        self.give_to_user()
        readme = (clone / "README.md").read_text()
        (pip, _), (demo, test, install, package), uses = blocks(readme, "sh")
        self.assertRegex(f"{pip}\n{package}", "^pip install .*\nscripts/package ")  # see test-portable
        self.assertRegex(test, "^scripts/test ")  # which is running now

        shown = self.shell(demo, clone)
        ((title, *report),) = blocks(readme, "")
        self.assertIn(title.split("pid")[0], shown)
        for line in report:
            self.assertRegex(shown, re.sub(r"xmm\d+", r"xmm\\d+", re.escape(line.removesuffix(" ..."))))
        self.shell(install, clone)
        shutil.rmtree(clone)

        folder = self.job()
        for command in filter(None, uses):
            with self.subTest(command):
                ((status, pattern),) = [it for start, it in EXPECTED.items() if command.startswith(start)]
                self.assertRegex(self.shell(command, folder, status), pattern)
        self.assertIn("rotxxx", (folder / "report.html").read_text())


class Links(CommandTest):
    def test_every_link_leads_somewhere(self):
        linked = set()
        for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]:
            for name, anchor in re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = (page.parent / name).resolve() if name else page
                    self.assertTrue(target.exists())
                    linked.add(target)
                    if anchor and target.suffix == ".md":
                        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings])
        self.assertEqual(set(SOURCE.glob("docs/*.md")) - linked, set())


if __name__ == "__main__":
    main()
