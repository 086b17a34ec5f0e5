#!/usr/bin/env python3
"""From a process string to a cross section and unweighted Les Houches events.

libfpe gives the matrix elements. Phase space, parton densities and unweighting are madspace 0.2.1's.
Options that are not listed here, such as --model and --param-card, go to `fpe-me umami`.
"""

from __future__ import annotations

import argparse
import gzip
import json
import math
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import madspace as ms  # type: ignore[import-not-found]


def read_options() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("process", help="in MadGraph's syntax")
    parser.add_argument("--energy", type=float, default=1000, help="of the collision, in GeV (1000)")
    parser.add_argument("--pdf", type=Path, help="an LHAPDF set's folder, for proton beams and a running alpha_s")
    parser.add_argument("--alpha-s", type=float, help="the fixed value without --pdf (the card's)")
    parser.add_argument("--scale", type=float, help="a fixed scale in GeV (half the sum of the transverse masses)")
    parser.add_argument("--pt", type=float, default=20, help="the least of a jet, photon or charged lepton (20)")
    parser.add_argument("--eta", type=float, default=5, help="their largest pseudorapidity (5)")
    parser.add_argument("--dr", type=float, default=0.4, help="the least distance between two of them (0.4)")
    parser.add_argument("--bwcutoff", type=float, default=15, help="a resonance's window, in widths (15)")
    parser.add_argument("--events", type=int, default=10000)
    parser.add_argument("--out", type=Path, default="events.lhe", help="gzipped if it ends in .gz (events.lhe)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    options, for_engine = parser.parse_known_args()
    if options.events < 1 or options.threads < 1:
        parser.error("--events and --threads must be positive")
    if not options.out.parent.is_dir():
        parser.error(f"--out: there is no folder {options.out.parent}")
    if any(word.startswith("--dev") for word in for_engine):
        parser.error("this example runs on the CPU")
    return options, [*for_engine, "--bwcutoff", str(options.bwcutoff)]


def make_cuts(entry: dict[str, Any], options: argparse.Namespace) -> Any:
    pids = entry["incoming"] + entry["outgoing"]
    seen = [pid for pid in {*pids[2:]}
            if abs(pid) in (1, 2, 3, 4, 11, 13, 15, 21, 22) or abs(pid) == 5 and not entry["masses"][str(pid)]]
    count = sum(pid in seen for pid in pids[2:])
    items = [ms.CutItem(ms.Observable(pids, "pt", [seen]), min=options.pt),
             ms.CutItem(ms.Observable(pids, "eta_abs", [seen]), max=options.eta)] if count else []
    if count > 1:  # The second follows from the others. It keeps the sampling away from masses that cannot pass.
        items += [ms.CutItem(ms.Observable(pids, "delta_r", [seen]), min=options.dr),
                  ms.CutItem(ms.Observable(pids, "pair_mass", [seen]), min=2 * options.pt * math.sin(options.dr / 2))]
    return ms.Cuts(items) if items else None


def make_topology(entry: dict[str, Any], channel: dict[str, Any], bwcutoff: float) -> Any:
    incoming, outgoing = ([entry["masses"][str(pid)] for pid in entry[side]] for side in ("incoming", "outgoing"))
    thresholds = {"i1": -math.inf, **{f"o{leg}": mass for leg, mass in enumerate(outgoing)}}
    propagators = []
    for index, (pid, (*products, line)) in enumerate(zip(channel["propagators"], channel["vertices"])):
        mass, width = entry["masses"][str(pid)], entry["widths"][str(pid)]
        thresholds[line] = sum(thresholds[product] for product in products)
        if mass <= thresholds[line]:  # as in t > t g, whose pole lies where the cuts leave nothing
            mass = width = 0
        window = max(mass - bwcutoff * width, 0), mass + bwcutoff * width
        least, most = window if index in channel["on_shell_propagators"] else (0, 0)
        propagators.append(ms.Propagator(mass, width, e_min=least, e_max=most, pdg_id=pid))
    return ms.Topology(ms.Diagram(incoming, outgoing, propagators, channel["vertices"]))


def column(entry: dict[str, Any], key: str) -> list[list[Any]]:
    """One member of each diagram, by channel."""
    return [[diagram[key] for diagram in channel["diagrams"]] for channel in entry["channels"]]


def make_integrands(entry: dict[str, Any], library: Any, job: Job) -> list[Any]:
    """One for each channel. madspace weights an event by its diagram's share, which the library gives."""
    flavours, pids = entry["flavors"], [flavour["options"][0] for flavour in entry["flavors"]]
    matrix_element = ms.MatrixElement(library, ms.Integrand.matrix_element_inputs,
                                      ms.Integrand.matrix_element_outputs, sample_random_inputs=True)
    pdf = ms.CachedPdf() if job.pdf else None
    cross_section = ms.DifferentialCrossSection(matrix_element, job.options.energy, None, ms.CachedScale(), pids,
                                                pdf, pdf)
    scale = ms.EnergyScale(len(pids[0]), *[job.options.scale] if job.options.scale else [])
    cuts = make_cuts(entry, job.options)
    integrands = []
    for channel, permutations, diagrams, active_flavours in zip(
            entry["channels"], *(column(entry, key) for key in ("permutation", "diagram", "active_flavors"))):
        mapping = ms.PhaseSpaceMapping(make_topology(entry, channel, job.options.bwcutoff), job.options.energy,
                                       leptonic=not job.pdf, cuts=cuts, permutations=permutations)
        grid = ms.VegasMapping(mapping.random_dim(), 32, f"{entry['me_path']}.{diagrams[0]}")
        grid.initialize_globals(job.context)
        integrands.append(ms.Integrand(
            mapping, [cross_section], grid, pid_options=pids, pdf_grid=job.pdf, running_coupling=job.coupling,
            energy_scale=scale, channel_indices=diagrams, active_flavors=active_flavours,
            flavor_remap=[flavour["index"] for flavour in flavours], flavor_factors=[1] * len(flavours),
            flavor_mirror=[flavour["mirror"] for flavour in flavours]))
    return integrands


def make_completer(entries: list[dict[str, Any]], bwcutoff: float) -> Any:
    """It turns the library's choices into particles, colours, helicities and resonances."""
    return ms.LHECompleter([ms.SubprocArgs(
        entry["process_id"], [make_topology(entry, channel, bwcutoff) for channel in entry["channels"]],
        column(entry, "permutation"), column(entry, "diagram"), column(entry, "active_colors"), entry["color_flows"],
        {int(pid): colour for pid, colour in entry["pdg_color_types"].items()}, entry["helicities"],
        [flavour["options"] for flavour in entry["flavors"]]) for entry in entries], bwcutoff)


def make_processes(entries: list[dict[str, Any]], channels: list[Any], weight: float) -> list[Any]:
    """The file's lines of cross sections, one for each @N."""
    by_number: dict[int, list[Any]] = {}
    for status in channels:
        by_number.setdefault(entries[status.subprocess]["process_id"], []).append(status)
    return [ms.LHEProcess(sum(each.mean for each in own), math.hypot(*(each.error for each in own)), weight, number)
            for number, own in by_number.items()]


class Job:
    """What all subprocesses share."""

    def __init__(self, options: argparse.Namespace, scratch: Path, cards_alpha_s: float) -> None:
        self.options, self.context, self.pdf = options, ms.Context(options.threads), None
        if options.pdf:
            name = options.pdf.resolve().name
            self.pdf, info = ms.PdfGrid(str(options.pdf / f"{name}_0000.dat")), options.pdf / f"{name}.info"
            self.pdf.initialize_globals(self.context)
        else:
            info, alpha_s = scratch / "fixed.info", cards_alpha_s if options.alpha_s is None else options.alpha_s
            info.write_text(f"AlphaS_Qs: [1e-6, 1, 1e4, 1e9]\nAlphaS_Vals: {[alpha_s] * 4}\n")
        grid = ms.AlphaSGrid(str(info))
        grid.initialize_globals(self.context)
        self.coupling = ms.RunningCoupling(grid)


def generate(options: argparse.Namespace, folder: Path) -> None:
    entries, card = json.loads((folder / "subprocesses.json").read_text()), folder / "param_card.dat"
    beams = [2212, 2212] if options.pdf else entries[0]["incoming"]
    if len(entries[0]["incoming"]) != 2 or not options.pdf and any(
            flavour["mirror"] or flavour["options"][0][:2] != beams for each in entries for flavour in each["flavors"]):
        sys.exit("This example takes collisions of one pair of particles, or of protons with --pdf.")
    if any(len(entry["outgoing"]) < 2 for entry in entries):
        sys.exit("madspace needs at least two outgoing particles.")
    entries = [entry for entry in entries
               if sum(entry["masses"][str(pid)] for pid in entry["outgoing"]) < options.energy]
    if not entries:
        sys.exit(f"{options.energy:g} GeV is not above the threshold.")
    job, config = Job(options, folder, entries[0]["alpha_s"]), ms.GeneratorConfig()
    config.target_count, config.combine_thread_count = options.events, options.threads
    config.start_batch_size, config.survey_min_iters, config.survey_max_iters = 500, 2, 2
    config.cut_efficiency_threshold = 0  # madspace would hang on a channel in which no point passes the cuts
    channels: list[Any] = []
    for number, entry in enumerate(entries):
        library = job.context.load_matrix_element(str(folder / entry["me_path"]), str(card))
        for integrand in make_integrands(entry, library, job):
            name = str(len(channels))
            channels.append(ms.ChannelEventGenerator([job.context], integrand, f"{folder}/events.{name}.npy",
                                                     f"{folder}/weights.{name}.npy", config, number, name, None))
    generator = ms.EventGenerator([job.context], channels, options.seed, config=config)
    generator.survey()
    if not generator.status().mean_abs > 0:
        sys.exit("The cross section is 0 or not a number, with this energy and these cuts.")
    generator.generate()
    total = generator.status()
    meta = ms.LHEMeta(*beams, options.energy / 2, options.energy / 2,
                      weight_mode=3 if math.isclose(total.mean, total.mean_abs) else -3,  # with negative weights
                      processes=make_processes(entries, generator.channel_status(), total.mean_abs),
                      headers=[ms.LHEHeader(name="slha", content=card.read_text())])
    # madspace says nothing if it cannot write a file.
    generator.combine_to_lhe(str(folder / "events.lhe"), make_completer(entries, options.bwcutoff), meta)
    with open(folder / "events.lhe", "rb") as events, open(options.out, "wb") as file:
        with gzip.GzipFile(fileobj=file) if options.out.suffix == ".gz" else file as out:
            shutil.copyfileobj(events, out)
    print(f"{total.mean:.6g} +- {total.error:.2g} pb from {total.count} points; events in {options.out}")


def main() -> None:
    options, for_engine = read_options()
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call(["fpe-me", "umami", *for_engine, folder, options.process], stdout=subprocess.DEVNULL):
            sys.exit(1)
        generate(options, Path(folder))


if __name__ == "__main__":
    main()
