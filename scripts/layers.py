#!/usr/bin/env python3
"""Fails on an #include that goes up the table of layers. Usage: scripts/layers.py [ROOT]"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top. A file is in the longest folder here that holds it. It may include from its own layer
# and from those below. Tests, and folders with no row, are above all of these.
LAYERS = [
    "cli",
    "cases",
    "report/store",
    "report/formats",
    "report/explain",
    "report",
    "traps",
    "symbolize",
    "libfpe/poison",
    "libfpe",
    "common",
    "matrix_elements/fpe-me",
    "matrix_elements/hosts/attached",
    "matrix_elements/hosts/umami",
    "matrix_elements/hosts/fbridge",
    "matrix_elements/hosts/madevent",
    "matrix_elements/hosts",
    "matrix_elements/interface",
    "matrix_elements/kinematics",
    "matrix_elements/backends/cuda/emulator",
    "matrix_elements/backends/cuda",
    "matrix_elements/backends/cpu",
    "matrix_elements/backends",
    "matrix_elements/plan",
    "matrix_elements/process",
    "matrix_elements/colour",
    "matrix_elements/model",
    "matrix_elements/base",
    "matrix_elements/include",
    "libfpe/include",
]
TOP = -1
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(path: Path) -> int:
    holders = [str(folder) for folder in path.parents if str(folder) in LAYERS]
    return LAYERS.index(holders[0]) if holders and "tests" not in path.parts else TOP


def includes(root: Path, path: Path) -> Iterator[tuple[int, Path]]:
    """Each line's number and the file of this project that it includes."""
    folders = [path.parent, Path(), *(Path(layer) for layer in LAYERS if layer.endswith("/include"))]
    for number, line in enumerate((root / path).read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            found = [folder / match[1] for folder in folders if (root / folder / match[1]).is_file()]
            if found:
                yield number, Path(os.path.normpath(found[0]))


def faults(root: Path) -> Iterator[str]:
    yield from (f"{layer}: the layer has no folder" for layer in LAYERS if not (root / layer).is_dir())
    for path in sorted({file.relative_to(root) for layer in LAYERS for file in (root / layer).rglob("*.[ch]")}):
        for number, included in includes(root, path):
            if layer_of(included) < layer_of(path):
                yield f"{path}:{number}: {included} is above the layer {LAYERS[layer_of(path)]}"


def main() -> int:
    found = list(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]))
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
