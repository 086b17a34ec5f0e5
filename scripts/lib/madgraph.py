"""Drives stock MadGraph, for the tests and benchmarks that are given its path."""

from __future__ import annotations

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Mapping


def run(*command: str | Path, cwd: Path, may_fail: bool = False, **options: Any) -> str:
    """All that a command prints. It gets no PYTHONPATH, through which MadGraph would take this file for its own package."""
    options = {"input": "", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
    env = {name: value for name, value in options.pop("env", os.environ).items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, text=True, env=env, **options)
    if result.returncode and not may_fail:
        raise RuntimeError(f"{command} ended with {result.returncode}:\n{result.stdout[-3000:]}")
    return str(result.stdout)


def output(madgraph: Path, commands: str, tree: Path) -> None:
    """Writes a madevent directory, unless it is there. This Python must be one that MadGraph runs on."""
    if (tree / "madevent.tar.gz").exists():
        return
    tree.parent.mkdir(parents=True, exist_ok=True)
    script = tree.with_suffix(".mg5")
    script.write_text(f"set automatic_html_opening False\n{commands}\noutput madevent {tree} -f -nojpeg\n")
    said = run(sys.executable, madgraph, script, cwd=tree.parent)
    if not (tree / "madevent.tar.gz").exists():
        raise RuntimeError(said[-3000:])


def set_run_card(tree: Path, settings: Mapping[str, object]) -> None:
    card = tree / "Cards/run_card.dat"
    text = card.read_text()
    for name, value in settings.items():
        text, count = re.subn(rf"(?m)^[^#!=\n]*=\s*{name}\b", f" {value} = {name}", text)
        text += "" if count else f"\n {value} = {name}\n"
    card.write_text(text)


def generate_events(tree: Path) -> tuple[float, float]:
    """Runs on one core. Returns the cross section and its error."""
    said = run(tree / "bin/generate_events", "-f", "--nb_core=1", cwd=tree)
    found = re.findall(r"(?:Cross-section|Width) : +(\S+) \+- (\S+)", said)
    if not found:
        raise RuntimeError(said[-3000:])
    return float(found[-1][0]), float(found[-1][1])


def events_of(path: Path) -> list[str]:
    return re.findall(r"(?s)<event>\n(.*?)</event>", gzip.decompress(path.read_bytes()).decode())


def channel_run(folder: Path, channel: str, points: int, *before: str | Path, **options: Any) -> str:
    """One iteration of one channel of a built P* directory, in a folder of its own."""
    job = folder / "single_channel"
    job.mkdir(exist_ok=True)
    for left in job.iterdir():
        left.unlink()
    return run(*before, "../madevent", cwd=job, input=f"{points} 1 1\n1e-6\n2\n1\n0\n{channel}\n", **options)
