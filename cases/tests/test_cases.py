"""fpe cases: the catalog as the toolkit's end-to-end test, and the command around it."""

import json
import re
import shutil
import sys

import harness

CASES = harness.SOURCE / "cases"
MANIFESTS = {path.parent.name: json.loads(path.read_text()) for path in sorted(CASES.glob("*/case.json"))}
NO_CHOICE = dict.fromkeys(["CC", "CXX", "FC", "CUDACXX"], "")


def results(output):
    return {name: (status, why) for status, name, why in re.findall(r"^(shown|skipped|FAILED) +(\S+) +(.*)", output, re.M)}


class Catalog(harness.CommandTest):
    def has_known_compiler(self, case):
        needs = case.get("needs", {})
        if "version" not in needs:
            return False
        return shutil.which(needs["compiler"]) and f" {needs['version']}." in self.call(needs["compiler"], "--version").stdout

    def test_every_case_fails_as_expected_and_is_clean_when_fixed(self):
        run = self.call(harness.FPE, "cases", "run", "--out", "out", env=NO_CHOICE, timeout=500)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        seen = results(run.stdout)
        self.assertEqual(list(seen), list(MANIFESTS))
        self.assertGreaterEqual(sum(status == "shown" for status, _ in seen.values()), 30)
        for name, (status, why) in seen.items():
            case = MANIFESTS[name]
            with self.subTest(name):
                if status == "skipped":
                    self.assertFalse("does not make" in why and self.has_known_compiler(case), why)
                    print(f"skipped: case {name}: {why}")
                elif "match" in case:
                    report = json.loads((self.dir / "out" / name / "faulty.json").read_text())
                    self.assertEqual(report["findings"][0]["similar_case"], name)

    def build(self, name, extra_flags=""):
        case = MANIFESTS[name]
        compiler = case.get("needs", {}).get("compiler", "nvcc")
        flags = case["library_flags"] + " -DLIBRARY -shared -fPIC" if "library_flags" in case else case["flags"]
        return self.compile(compiler, CASES / name / case["source"], "-g", *f"{flags} {extra_flags} -lm".split())

    def test_the_scan_finds_the_faulty_form_only(self):
        for name, case in MANIFESTS.items():
            if "scan" not in case["expect"]:
                continue
            with self.subTest(name):
                if not self.has_known_compiler(case):
                    self.skipTest("it needs {compiler} {version}".format(**case["needs"]))
                scan = self.call(harness.FPE, "scan", "--format", "json", self.build(name))
                found = {(each["kind"], each["similar_case"]) for each in json.loads(scan.stdout)["findings"]}
                self.assertEqual(found, {(case["expect"]["scan"], name)})
                # A library's hazard remains when it is the program that defends itself.
                for fix in case["fixes"][: 1 if "library_flags" in case else None]:
                    self.assertEqual(self.call(harness.FPE, "scan", self.build(name, fix["flags"])).returncode, 0, fix)

    def test_the_cuda_cases_compile(self):
        for name, case in MANIFESTS.items():
            if case["source"].endswith(".cu"):
                for flags in "", *(fix["flags"] for fix in case["fixes"]):
                    self.assertTrue(self.build(name, f"{flags} -c").stat().st_size)

    def test_manifests_point_at_the_marked_line(self):
        self.assertGreaterEqual(len(MANIFESTS), 40)
        for name, case in MANIFESTS.items():
            lines = (CASES / name / case["source"]).read_text().splitlines()
            marked = [number for number, line in enumerate(lines, 1) if line.endswith("FAULT")]
            self.assertEqual(marked, [case["expect"]["line"]], name)

    def test_the_page_is_current(self):
        page = self.call(sys.executable, harness.SOURCE / "scripts" / "write-catalog").stdout
        self.assertEqual(page, (harness.SOURCE / "docs" / "catalog.md").read_text(),
                         "run: scripts/write-catalog > docs/catalog.md")


class Installed(harness.CommandTest):
    """An installed copy, moved to a path with a space, in which cases can be changed."""

    def setUp(self):
        super().setUp()
        done = self.call("cmake", "--install", harness.BUILD, "--prefix", self.dir / "first")
        self.assertEqual(done.returncode, 0, done.stderr)
        prefix = (self.dir / "first").rename(self.dir / "our tools")
        self.fpe, self.cases = prefix / "bin" / "fpe", prefix / "share" / "libfpe" / "cases"

    def fpe_cases(self, *arguments, **environment):
        return self.call(self.fpe, "cases", *arguments, env={**NO_CHOICE, **environment})

    def add_case(self, **changes):
        shutil.copytree(self.cases / "beam-rapidity", self.cases / "mine", dirs_exist_ok=True)
        manifest = self.cases / "mine" / "case.json"
        manifest.write_text(json.dumps({**MANIFESTS["beam-rapidity"], **changes}, indent=2))
        return manifest

    def test_list_show_and_run(self):
        self.assertEqual([line.split()[0] for line in self.fpe_cases("list").stdout.splitlines()], list(MANIFESTS))
        shown = self.fpe_cases("show", "log-of-zero").stdout
        self.assertIn("Expect   divide-by-zero at line 8, used", shown)
        self.assertIn(">   8 |   return -p * log(p);", shown)
        scratch = self.dir / "scratch"
        scratch.mkdir()
        run = self.fpe_cases("run", "--verbose", "beam-rapidity", TMPDIR=str(scratch))
        self.assertIn("fpe: divide-by-zero in rapidity", run.stdout)
        self.assertIn("1 shown, 0 skipped, 0 failed", run.stdout)
        self.assertEqual(list(scratch.glob("fpe-cases*")), [])

    def test_the_users_compiler_is_used(self):
        self.write("tools/cc", f'#!/bin/sh\necho "$1" >>"{self.dir}/calls"\nexec gcc "$@"\n').chmod(0o755)
        run = self.fpe_cases("run", "log-of-zero", "padding-lanes", CC="tools/cc -pipe")
        self.assertEqual([status for status, _ in results(run.stdout).values()], ["shown", "skipped"])
        self.assertIn("does not make this fault; clang 14.0 does", run.stdout)
        self.assertEqual((self.dir / "calls").read_text().split(), ["-pipe"] * 3)
        self.assertIn("absent is not installed", self.fpe_cases("run", "ieee-probe", FC="absent").stdout)

    def test_a_new_folder_is_a_case_and_is_judged(self):
        expect = MANIFESTS["beam-rapidity"]["expect"]
        trials = [
            ({}, "shown", "clean when fixed"),
            ({"expect": {**expect, "kind": "overflow"}}, "FAILED", "expected overflow"),
            ({"expect": {**expect, "line": 1}}, "FAILED", "saw divide-by-zero at case.c:9"),
            ({"expect": {**expect, "verdict": "discarded"}}, "FAILED", "saw divide-by-zero"),
            ({"flags": "-DFIX"}, "FAILED", "saw no finding"),
            ({"flags": "-fnonsense"}, "FAILED", "cannot build it"),
            ({"fixes": [{"flags": "-O1", "how": "Hope."}]}, "FAILED", "-O1 does not fix it"),
            ({"fixes": [{"flags": "-fnonsense", "how": "Hope."}]}, "FAILED", "0 of its 1 fixes"),
            ({"needs": {"cpu": ["avx1024"]}}, "skipped", "this processor has no avx1024"),
        ]
        for changes, status, why in trials:
            with self.subTest(changes):
                self.add_case(**changes)
                run = self.fpe_cases("run", "mine")
                self.assertEqual((results(run.stdout)["mine"][0], run.returncode), (status, status == "FAILED"))
                self.assertIn(why, results(run.stdout)["mine"][1])

    def test_a_manifest_from_windows_reads_the_same(self):
        manifest = self.add_case()
        clean = self.fpe_cases("show", "mine").stdout
        manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(self.fpe_cases("show", "mine").stdout, clean)

    def test_mistakes_are_named(self):
        self.write("old/log-of-zero/keep", "")
        for arguments, cause in ([], "say 'fpe cases list'"), (["show", "x"], "no case 'x'"), (["run", "--out", "old"], "already exists"):
            result = self.fpe_cases(*arguments)
            self.assertEqual(result.returncode, 125)
            self.assertIn(cause, result.stderr)
        for changes, cause in ({"flagz": ""}, "flagz"), ({"fixes": []}, "at least one fix"), ({"source": "a.rs"}, "must end in"):
            self.add_case(**changes)
            result = self.fpe_cases("list")
            self.assertEqual(result.returncode, 125)
            self.assertRegex(result.stderr, f"mine/case.json: .*{cause}")


if __name__ == "__main__":
    harness.main()
