"""Writes values of MadGraph's `output standalone`, for test_ufo.py to compare with.

Usage: madgraph_values.py MG5_DIR MODEL OUT_DIR (COUNT SEED | PROCESS...)

It needs a Python that can run MadGraph. OUT_DIR gets a card that differs from the model's
defaults, and values.txt, whose lines are "process | g_s | value | momenta".
"""

import logging
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

FLAGS = "-w -O0 -ffixed-line-length-132"
GS = 1.37
DRIVER = f"""      program driver
      implicit none
      include 'coupl.inc'
      include 'nexternal.inc'
      real*8 p(0:3,nexternal), pmass(nexternal), value, energy, zero
      parameter (zero=0d0)
      integer i
      call setpara('param_card.dat')
      g = {GS}d0
      call update_as_param()
      include 'pmass.inc'
      pmass = abs(pmass)
      energy = 300 + 1.4d0 * sum(pmass)
      if (nincoming .eq. 1) energy = pmass(1)
      do i = 1, 2
        call get_momenta(energy, pmass, p)
      enddo
      call smatrix(p, value)
      write(*, '(a,41es26.17e3)') 'VALUE', value, p
      end
"""


def draw_process(model, rng):
    """Joins vertices at random, so that there is a diagram. Each kind of vertex is as likely as another."""
    kinds = {}
    for vertex in model["interactions"]:
        if all(p["propagator"] in ("", 0, None) for p in vertex["particles"]):
            kind = tuple(sorted((p["spin"], p["color"] != 1, p["self_antipart"]) for p in vertex["particles"]))
            kinds.setdefault(kind, []).append(vertex)
    anti = lambda pdg: model.get_particle(pdg).get_anti_pdg_code()  # noqa: E731
    codes = lambda vertex: [p.get_pdg_code() for p in vertex["particles"]]  # noqa: E731
    size = rng.choice([4, 4, 4, 5, 5] if "NP" in model.get("coupling_orders") else [4, 4, 5, 5, 5, 6])
    legs, orders = [], {}
    while len(legs) < size:
        vertex = rng.choice(rng.choice(list(kinds.values())))
        more, joint = codes(vertex), rng.choice(legs) if legs else None
        if len(legs) + len(more) - 2 * bool(legs) > size or (legs and anti(joint) not in more):
            continue
        if legs:
            legs.remove(joint)
            more.remove(anti(joint))
        legs += more
        for name, count in vertex["orders"].items():
            orders[name] = orders.get(name, 0) + count
    rng.shuffle(legs)
    names = [model.get_particle(pdg).get_name() for pdg in [anti(legs[0]), anti(legs[1]), *legs[2:]]]
    main = sorted(set(orders) & {"QCD", "QED", "NP", "HIG", "HIW"})
    limits = [f"{name}{rng.choice(['<=', '=', '=='])}{orders[name]}" for name in main if rng.random() < 0.4]
    if "NP" in model.get("coupling_orders") and (limits or "NP" in orders):
        limits = [x for x in limits if not x.startswith("NP")] + [f"NP<={min(orders.get('NP', 0), 6 - size)}", "NPprop=0"]
        limits = [x for x in limits if re.match(r"\w+", x)[0] in model.get("coupling_orders")]
    excluded = ["/", rng.choice(["z", "a", "w+", "t"])] if rng.random() < 0.15 else []
    return " ".join([*names[:2], ">", *names[2:], *excluded, *limits])


def vary_card(text, rng):
    """Changes every entry by a few per cent, also those that MadGraph ignores."""
    return re.sub(r"(?m)^([^#\n]*\s)(-?\d\.\d+e[-+]\d+)", lambda m: f"{m[1]}{float(m[2]) * rng.uniform(0.97, 1):.6e}", text)


def main():
    madgraph, model, out, *wanted = sys.argv[1:]
    sys.path.insert(0, madgraph)
    from madgraph.interface.master_interface import MasterCmd

    logging.disable(logging.CRITICAL)
    shell, out = MasterCmd(), Path(out).resolve()
    shell.no_notification()
    shell.exec_cmd(f"import model {model}", precmd=True)
    rng = random.Random(wanted[-1])
    if wanted[0].isdigit():
        wanted = [draw_process(shell._curr_model, rng) for _ in range(int(wanted[0]))]
    planned = {}
    for number, process in enumerate(wanted, 1):
        try:
            shell.exec_cmd(f"{'add process' if planned else 'generate'} {process} @{number}", precmd=True)
            planned[number] = process
        except Exception as refusal:
            print(f"{process}: {refusal}".splitlines()[0])
    shell.exec_cmd(f"output standalone {out}/standalone -f", precmd=True)

    card = out / "standalone/Cards/param_card.dat"
    lines = (line.split("#")[0].rstrip() for line in vary_card(card.read_text(), random.Random(0)).splitlines())
    card.write_text("".join(line + "\n" for line in lines if line))
    shutil.copy(card, out)
    subprocess.run(["make", f"FFLAGS={FLAGS}"], cwd=out / "standalone/Source", check=True, capture_output=True)
    with (out / "values.txt").open("w", buffering=1) as values:
        for number, process in planned.items():
            for folder in out.glob(f"standalone/SubProcesses/P{number}_*"):
                check = (folder / "check_sa.f").read_text()
                (folder / "driver.f").write_text(DRIVER + check[re.search(r"(?im)^\s+SUBROUTINE GET_MOMENTA", check).start() :])
                build = ["gfortran", *FLAGS.split(), "driver.f", "matrix.f", "-L../../lib", "-ldhelas", "-lmodel"]
                subprocess.run(build, cwd=folder, check=True)
                printed = subprocess.run(["./a.out"], cwd=folder, check=True, capture_output=True, text=True).stdout
                value, *momenta = (repr(float(x)) for x in printed.split("VALUE")[1].split())
                print(process, GS, value, " ".join(momenta), sep=" | ", file=values)


if __name__ == "__main__":
    main()
