"""Builds small programs and runs them under the trap. A line that a report must blame says FAULT."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any, Mapping, Sequence

from harness import FPE, CommandTest

HEADERS = """assert dlfcn errno fcntl fenv float math pthread setjmp signal spawn stdint stdio stdlib
string sys/mman sys/resource sys/wait time unistd""".split()
PRELUDE = "".join(f"#include <{name}.h>\n" for name in HEADERS) + (
    "static volatile double zero, one = 1, huge = 1e300, sink;\n"
)
DIVIDES = """
    int main(void) {
      sink = one / zero; // FAULT
    }"""
COMPILERS = {".c": "gcc", ".cc": "g++", ".f90": "gfortran"}


class Run(subprocess.CompletedProcess):
    findings: list[dict[str, Any]]
    out: Path

    @property
    def sites(self) -> list[tuple[str, int, int]]:
        """The kind, line and count of each finding that is not suppressed."""
        failing = (found for found in self.findings if not found["suppressed"])
        return sorted((f["kind"], f["blame"]["line"], f["count"]) for f in failing)


class WatchedTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.lines: list[int] = []

    def call(self, *command, env=None, **options):  # type: ignore[no-untyped-def]
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return super().call(*command, env={"TMPDIR": str(self.dir), **(env or {})}, **options)

    def build(self, source: str, *flags: str | Path, name: str = "program.c", compiler: str = "") -> Path:
        """Sets `self.lines` to the marked lines, if there are any."""
        source = textwrap.dedent(source)
        marked = [i for i, line in enumerate(source.split("\n"), 1) if "FAULT" in line.split()]
        self.lines = marked or self.lines
        path = self.write(name, source)
        if path.suffix != ".f90":
            flags = ("-O1", "-D_GNU_SOURCE", "-include", self.write("prelude.h", PRELUDE), *flags)
        return self.compile(compiler or COMPILERS[path.suffix], path, "-g", *flags, "-lm", "-pthread")

    def library(self, source: str, *flags: str, name: str = "plugin") -> Path:
        built = self.build(source, "-shared", "-fPIC", *flags, name=f"{name}.c")
        return built.rename(self.dir / f"lib{name}.so")

    def python_with_numpy(self) -> str:
        for python in sys.executable, "/usr/bin/python3":
            if Path(python).exists() and not self.call(python, "-c", "import numpy").returncode:
                return python
        self.skipTest("numpy is not installed")

    def findings(self, folder: Path) -> list[dict[str, Any]]:
        report = self.call(FPE, "report", folder, "--format", "json")
        self.assertIn(report.returncode, (0, 1, 125), report.stderr)
        return json.loads(report.stdout)["findings"]

    def watch(
        self, *command: str | Path, flags: Sequence[str | Path] = (), env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Run:
        out = Path(tempfile.mkdtemp(dir=self.dir))
        done = self.call(FPE, "run", "--out", out, *flags, "--", *command, env=env, **options)
        run = Run(done.args, done.returncode, done.stdout, done.stderr)
        run.out, run.findings = out, self.findings(out)
        return run

    def passed(self, run: Run, reason: str) -> dict[str, int]:
        """The counts of what was passed over, from a later report, by the module's name."""
        report = json.loads(self.call(FPE, "report", run.out, "--format", "json").stdout)
        counts = (each for each in report["passed_over"] if each["reason"] == reason)
        return {Path(each["module"]).name: each["count"] for each in counts}

    def assert_finds(self, run: Run, kind: str, status: int, count: int = 1) -> None:
        """Each marked line, and nothing else."""
        expected = [(kind, line, count) for line in self.lines]
        self.assertEqual((run.sites, run.returncode), (expected, status), run.stderr)

    def assert_clean(self, *command: str | Path, flags: Sequence[str] = ()) -> None:
        """It succeeds, and behaves exactly as when it is not watched."""
        plain, run = self.call(*command), self.watch(*command, flags=flags)
        self.assertEqual(plain.returncode, 0, plain.stderr)
        stderr = re.sub(r"(?m)^fpe: passed over .*\n", "", run.stderr)
        self.assertEqual((stderr, run.stdout, run.returncode), (plain.stderr, plain.stdout, 0))
        self.assertEqual(run.findings, [])

    def keep_going(self, *command: str | Path, flags: Sequence[str | Path] = ()) -> Run:
        """Checks that the output is that of an unwatched run."""
        plain, run = self.call(*command), self.watch(*command, flags=["--keep-going", *flags])
        self.assertEqual(plain.returncode, 0, plain.stderr)
        self.assertEqual(run.stdout, plain.stdout, run.stderr)
        return run
