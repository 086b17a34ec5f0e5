"""What the tests of symbolizing and reporting share: building, running and reading a report."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from harness import FPE, CommandTest

COMPILERS = {".c": "gcc", ".cc": "g++", ".f90": "gfortran"}


def line_of(source: str, mark: str = "FAULT") -> int:
    return next(number for number, line in enumerate(source.splitlines(), 1) if mark in line)


class ReportTest(CommandTest):
    def build(self, name: str, source: str, flags: str = "-g -O2", compiler: str = "") -> Path:
        path = self.write(name, source)
        return self.compile(compiler or COMPILERS[path.suffix], path, *flags.split(), "-lm")

    def record(self, *command: str | Path, options: str = "") -> Path:
        """Runs a command under the trap. Gives the new folder of records."""
        folder = self.dir / f"records{len(list(self.dir.glob('records*')))}"
        self.run_result = self.call(FPE, "run", "--out", folder, *options.split(), "--", *command)
        return folder

    def report(self, *arguments: str | Path, status: int = 1, **options: Any) -> str:
        result = self.call(FPE, "report", *arguments, **options)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def findings(self, *arguments: str | Path, status: int = 1) -> list[dict[str, Any]]:
        return json.loads(self.report(*arguments, "--format", "json", status=status))["findings"]

    def finding(self, *command: str | Path) -> dict[str, Any]:
        """The one finding of a command."""
        (found,) = self.findings(self.record(*command))
        return found
