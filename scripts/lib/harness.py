"""What the command tests share: paths, a scratch folder, compiling, running and skipping."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any, Mapping, NoReturn

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FPE_BUILD_DIR", SOURCE / "build"))
SHARED = SOURCE.parent / "shared"
FPE = BUILD / "bin" / "fpe"
FPE_ME = BUILD / "bin" / "fpe-me"
LIBFPE = BUILD / "lib" / "libfpe.so"
# What a program needs that loads the engine as it was built.
ENGINE_FLAGS = os.environ.get("FPE_ENGINE_FLAGS", "").split()
SKIP_STATUS = 77
# Options of `call` that run a command as a user who is not root.
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


class CommandTest(unittest.TestCase):
    """A test with its own scratch folder, `self.dir`, in which its commands run."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="fpe-test-")
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name).resolve()

    def need_program(self, name: str) -> None:
        if shutil.which(name) is None:
            self.skipTest(f"{name} is not installed")

    def need_cpu(self, feature: str) -> None:
        if feature not in Path("/proc/cpuinfo").read_text().split():
            self.skipTest(f"this processor has no {feature}")

    def need_shared(self, name: str) -> Path:
        if not (SHARED / name).exists():
            self.skipTest(f"there is no ../shared/{name}")
        return SHARED / name

    def write(self, name: str, text: str) -> Path:
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def call(
        self, *command: str | Path, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command and captures its output. `env` adds to the environment."""
        defaults = {"cwd": self.dir, "timeout": 120, "text": True, "capture_output": True}
        return subprocess.run(command, env={**os.environ, **(env or {})}, **{**defaults, **options})

    def compile(self, compiler: str, source: Path, *flags: str | Path, output: str = "") -> Path:
        """Builds one source file into the scratch folder, with the public headers in reach."""
        self.need_program(compiler)
        target = self.dir / (output or source.stem)
        result = self.call(compiler, source, *flags, "-I", BUILD / "include", "-o", target)
        self.assertEqual(result.returncode, 0, result.stderr)
        return target


def main() -> NoReturn:
    """Runs the calling file's tests. CTest shows the file as skipped if all of them were."""
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    skipped_whole = [test for test, _ in result.skipped if not hasattr(test, "test_case")]
    sys.exit(SKIP_STATUS if len(skipped_whole) >= result.testsRun else 0)
