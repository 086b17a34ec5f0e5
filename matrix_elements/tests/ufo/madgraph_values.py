"""Writes values of MadGraph's `output standalone`, for test_ufo.py to compare with.

Usage: madgraph_values.py [--complex-masses] MG5_DIR MODEL OUT_DIR (COUNT SEED | PROCESS...)

It needs a Python that can run MadGraph. OUT_DIR gets a card that differs from the model's defaults,
and values.txt, whose lines are "process | g_s | value | momenta". A process with multiparticles has a
line for each of a few subprocesses, whose PDG codes follow the momenta after a semicolon.
"""

import itertools
import logging
import math
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import random_processes

FLAGS = "-w -O0 -ffixed-line-length-132"
GS = 1.37
MOST_DIAGRAMS = 60  # of a random process: MadGraph's time grows with them
DRIVER = f"""      program driver
      implicit none
      include 'coupl.inc'
      include 'nexternal.inc'
      real*8 p(0:3,nexternal), pmass(nexternal), value, zero
      parameter (zero=0d0)
      call setpara('param_card.dat')
      g = {GS}d0
      call update_as_param()
      include 'pmass.inc'
      write(*, '(a,10es26.17e3)') 'MASSES', abs(pmass)
    1 read(*, *, end=2) p
      call smatrix(p, value)
      write(*, '(a,es26.17e3)') 'VALUE', value
      goto 1
    2 end
"""


def vary_card(text, rng):
    """Changes every entry by a few per cent, also those that MadGraph ignores."""
    return re.sub(r"(?m)^([^#\n]*\s)(-?\d\.\d+e[-+]\d+)", lambda m: f"{m[1]}{float(m[2]) * rng.uniform(0.97, 1):.6e}", text)


def draw_event(masses, incoming, rng):
    """In the rest frame, with the beams along z."""
    vectors = [[rng.gauss(0, 1) for _ in range(3)] for _ in masses[incoming:]]
    vectors = [[x - sum(axis) / len(axis) for x, axis in zip(v, zip(*vectors))] for v in vectors]
    energy = masses[0] if incoming == 1 else masses[2] if len(masses) == 3 else 300 + 1.4 * sum(masses)

    def outgoing(scale):
        return [[math.hypot(m, *(scale * x for x in v)), *(scale * x for x in v)] for m, v in zip(masses[incoming:], vectors)]

    low, high = 0.0, 1e3 * energy
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if sum(p[0] for p in outgoing(middle)) < energy else (low, middle)
    if incoming == 1:
        return [[energy, 0, 0, 0], *outgoing(low)]
    first = (energy**2 + masses[0] ** 2 - masses[1] ** 2) / (2 * energy)
    pz = math.sqrt(first**2 - masses[0] ** 2)
    return [[first, 0, 0, pz], [math.hypot(pz, masses[1]), 0, 0, -pz], *outgoing(low)]


def words(event):
    return " ".join(repr(float(x)) for p in event for x in p)


def evaluate(folder, incoming, rng):
    """A value and its event. The value is None if it is 0, or if rounding moves it in a rotation about z."""
    (folder / "driver.f").write_text(DRIVER + (folder / "matrix.f").read_text())
    subprocess.run(["gfortran", *FLAGS.split(), "driver.f", "-L../../lib", "-ldhelas", "-lmodel"], cwd=folder, check=True)

    def run(text, mark):
        printed = subprocess.run(["./a.out"], cwd=folder, input=text, check=True, capture_output=True, text=True).stdout
        return [float(x) for line in printed.splitlines() if line.startswith(mark) for x in line.split()[1:]]

    event = draw_event(run("", "MASSES"), incoming, rng)
    rotated = [[e, 0.6 * x - 0.8 * y, 0.8 * x + 0.6 * y, z] for e, x, y, z in event]
    value, again = run(f"{words(event)}\n{words(rotated)}\n", "VALUE")
    return value if abs(value - again) < 1e-11 * abs(value) else None, event


def generate(shell, processes, count, most_diagrams):
    """The first `count` that have diagrams, but not too many, by their numbers."""
    planned, known = {}, 0
    for number, process in enumerate(processes, 1):
        numbered = process.replace("@1", f"@{number}") if "@1" in process else f"{process} @{number}"
        try:
            shell.exec_cmd(f"{'add process' if planned else 'generate'} {numbered}", precmd=True)
            amplitudes = shell._curr_amps
            if sum(x.get_number_of_diagrams() for x in amplitudes[known:]) > most_diagrams:
                del amplitudes[known:]
                raise ValueError("it has too many diagrams")
            planned[number], known = process, len(amplitudes)
        except Exception as refusal:
            print(f"{process}: {refusal}".splitlines()[0])
        if len(planned) == count:
            break
    return planned


def main():
    has_complex_masses = "--complex-masses" in sys.argv
    madgraph, model, out, *wanted = (x for x in sys.argv[1:] if x != "--complex-masses")
    sys.path.insert(0, madgraph)
    from madgraph.interface.master_interface import MasterCmd

    logging.disable(logging.CRITICAL)
    shell, out, rng = MasterCmd(), Path(out).resolve(), random.Random(wanted[-1])
    shell.no_notification()
    if has_complex_masses:
        shell.exec_cmd("set complex_mass_scheme True", precmd=True)
    shell.exec_cmd(f"import model {model}", precmd=True)
    out.mkdir(parents=True, exist_ok=True)
    os.chdir(out)  # MadGraph leaves files where it runs
    if wanted[0].isdigit():
        planned = generate(shell, random_processes.draw(shell._curr_model, rng), int(wanted[0]), MOST_DIAGRAMS)
    else:
        planned = generate(shell, wanted, len(wanted), math.inf)
    shell.exec_cmd("output standalone standalone -f --noeps=True", precmd=True)

    card = out / "standalone/Cards/param_card.dat"
    lines = (line.split("#")[0].rstrip() for line in vary_card(card.read_text(), random.Random(0)).splitlines())
    card.write_text("".join(line + "\n" for line in lines if line))
    shutil.copy(card, out)
    subprocess.run(["make", f"FFLAGS={FLAGS}"], cwd=out / "standalone/Source", check=True, capture_output=True)
    subprocesses = [element.get("processes")[0] for element in shell._curr_matrix_elements.get_matrix_elements()]
    rows = []
    for number, process in planned.items():
        own = [x for x in subprocesses if x.get("id") == number]
        has_multiparticles = any(word in shell._multiparticles for word in re.split(r"[/$]", process)[0].split())
        for x in itertools.islice(own, 3):
            value, event = evaluate(out / f"standalone/SubProcesses/P{x.shell_string()}", x.get_ninitial(), rng)
            codes = "; " + " ".join(str(leg.get("id")) for leg in x.get_legs_with_decays())
            if value is None:
                print(f"{process}: it is 0, or rounding decides its value")
            else:
                rows.append(f"{process} | {GS} | {value!r} | {words(event)}{codes * has_multiparticles}\n")
    (out / "values.txt").write_text("".join(rows))


if __name__ == "__main__":
    main()
