"""Makes libfpe's wheel: an installation, which pip unpacks into its prefix.

This is pip's build back end. scripts/package runs it as `fpe_wheel.py PREFIX FOLDER PLATFORM`.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
VERSION, SUMMARY = re.findall(r'project\(libfpe VERSION (\S+)[^)]*DESCRIPTION "([^"]*)"',
                              (SOURCE / "CMakeLists.txt").read_text("utf-8"))[0]
NAME = f"libfpe-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: libfpe
Version: {VERSION}
Summary: {SUMMARY}
License: MIT. share/doc/libfpe has it, and the licences of what is bundled.
Provides-Extra: numpy
Requires-Dist: numpy; extra == "numpy"
Description-Content-Type: text/markdown

{(SOURCE / "README.md").read_text("utf-8")}"""


def lay_out(prefix: Path, packages: Path, data: Path) -> None:
    """Copies an installation to `data`, but for its Python package, which goes to `packages`."""
    # The commands are data too, and so stay beside lib/. A wheel has no links: they are copied.
    (binding,) = prefix.glob("lib*/**/python/libfpe")
    shutil.copytree(prefix, data, dirs_exist_ok=True,
                    ignore=lambda folder, _: ["python"] if Path(folder) == binding.parents[1] else [])
    shutil.copytree(binding, packages / "libfpe", ignore=shutil.ignore_patterns("__pycache__"))


def pack(prefix: Path, folder: Path, platform_tag: str) -> str:
    """Writes the wheel of the installation at `prefix` into `folder`, and gives its name."""
    tag = f"py3-none-{platform_tag}"
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(prefix, Path(scratch), Path(scratch, f"{NAME}.data/data"))
        info = Path(scratch, f"{NAME}.dist-info")
        info.mkdir()
        shutil.copy(SOURCE / "LICENSE", info)
        (info / "METADATA").write_text(METADATA, "utf-8")
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: libfpe\nRoot-Is-Purelib: false\nTag: {tag}\n")
        subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", folder, scratch],
                       check=True, stdout=subprocess.DEVNULL)
    return f"{NAME}-{tag}.whl"


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return [tool for tool in ("cmake", "ninja") if not shutil.which(tool)]


def build_wheel(wheel_directory: str, config_settings: Any = None,
                metadata_directory: str | None = None) -> str:
    """Builds for this machine. pip is not expected to change the system, so apt is left alone."""
    with tempfile.TemporaryDirectory() as prefix:
        if subprocess.call([SOURCE / "scripts/install", prefix], env={**os.environ, "FPE_NO_APT": "1"}):
            sys.exit("libfpe could not be built, for the reason above.")
        return pack(Path(prefix), Path(wheel_directory), f"linux_{platform.machine()}")


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    """Archives the last commit."""
    archive = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "PKG-INFO").write_text(METADATA, "utf-8")
        subprocess.run(["git", "archive", f"--prefix={NAME}/", f"--add-file={scratch}/PKG-INFO",
                        f"--output={archive}", "HEAD"], cwd=SOURCE, check=True)
    return archive.name


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
