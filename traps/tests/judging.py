"""What the tests of verdicts and advice share: running a program and reading its findings."""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import FPE, CommandTest


class JudgingTest(CommandTest):
    def watch(
        self, *command: str | Path, options: tuple[str, ...] = ()
    ) -> tuple[subprocess.CompletedProcess[str], list[dict[str, Any]]]:
        """Runs a command under `fpe run`, and gives how that went and its findings."""
        out = tempfile.mkdtemp(dir=self.dir)
        run = self.call(FPE, "run", "--out", out, *options, "--", *command)
        report = self.call(FPE, "report", "--format", "json", out)
        return run, json.loads(report.stdout)["findings"]

    def only_finding(self, *command: str | Path, options: tuple[str, ...] = ()) -> dict[str, Any]:
        run, findings = self.watch(*command, options=options)
        self.assertEqual(len(findings), 1, run.stderr)
        return findings[0]
