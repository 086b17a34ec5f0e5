"""Prints a UFO model as the lines that matrix_elements/model/ufo/parse.c reads, or one line "error ...".

These files are part of libfpeme, which runs them. On their own: python3 ufo_reader.py FOLDER.
A structure or particle that the engine lacks is no error: its line ends in "! " and what it has.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable, Iterator, Sequence

import ufo_colour
import ufo_lorentz
import ufo_objects
from ufo_formulas import Formulas
from ufo_objects import Damaged
from ufo_tensor import Unsupported

MOST_LEGS, MOST_PROCESS_LEGS = 6, 10


def usual_names() -> dict[int, str]:
    """What MadGraph calls these particles, whatever the model does."""
    coloured = dict(enumerate("d u s c b t".split(), 1))
    coloured.update(enumerate("dl ul sl cl b1 t1".split(), 1000001))
    coloured.update(enumerate("dr ur sr cr b2 t2".split(), 2000001))
    neutral = {12: "ve", 14: "vm", 16: "vt", 1000012: "sve", 1000014: "svm", 1000016: "svt"}
    negative = {11: "e", 13: "mu", 15: "ta", -24: "w", -37: "h", -1000024: "x1", -1000037: "x2"}
    negative.update({1000011: "el", 1000013: "mul", 1000015: "ta1", 2000011: "er", 2000013: "mur", 2000015: "ta2"})
    names = {21: "g", 22: "a", 23: "z", 35: "h2", 36: "h3", 1000021: "go"}
    names.update({1000022: "n1", 1000023: "n2", 1000025: "n3", 1000035: "n4"})
    for pdg, name in {**coloured, **neutral}.items():
        names.update({pdg: name, -pdg: name + "~"})
    for pdg, name in negative.items():
        names.update({pdg: name + "-", -pdg: name + "+"})
    return names


@contextlib.contextmanager
def reading(folder: str, file: str, entry: Any) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, SyntaxError, ArithmeticError, RecursionError) as fault:
        name = getattr(entry, "name", "an entry without a name")
        raise Damaged(f"{folder}/{file}, {name}: {type(fault).__name__}: {fault}") from None


def is_physical(particle: Any) -> bool:
    """In the unitary gauge."""
    marks = ("goldstone", "goldstoneboson", "GoldstoneBoson")
    return particle.spin > 0 and not any(getattr(particle, mark, False) for mark in marks)


def particle_obstacle(particle: Any, mixes: bool) -> str:
    if particle.spin > 3:
        return f" ! spin {'3/2' if particle.spin == 4 else '2 or more'}"
    if particle.color not in (1, 3, -3, 8):
        return " ! a sextet's colour" if abs(particle.color) == 6 else f" ! the colour {particle.color}"
    if getattr(particle, "propagator", None):
        return " ! a propagator of its own"
    return " ! a vertex of two legs" if mixes else ""


class Reader:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.library = ufo_objects.load(folder)
        self.formulas = Formulas(folder, self.library)
        self.orders: dict[str, int] = {}
        self.particles: dict[int, int] = {}
        self.structures: dict[str, dict[tuple[str, tuple[int, ...]], int]] = {"colour": {}, "lorentz": {}}
        self.lines: list[str] = []

    def add_order(self, name: str, weight: int, most: int) -> None:
        if name not in self.orders:
            self.orders[name] = len(self.orders)
            self.lines.append(f"order {name} {int(weight)} {int(most)}")

    def add_particles(self) -> None:
        kept: list[Any] = []
        for particle in self.library.all_particles:
            with reading(self.folder, "particles.py", particle):
                if particle.spin != int(particle.spin) or particle.spin == 0:
                    raise ValueError(f"its spin is {particle.spin!r}, and must be 2 s + 1")
                if is_physical(particle):
                    if any(other.name == particle.name for other in kept):
                        raise ValueError("another particle has that name")
                    if self.particles.setdefault(int(particle.pdg_code), len(kept)) != len(kept):
                        raise ValueError(f"another particle has the code {particle.pdg_code}")
                    kept.append(particle)
        mixing: set[int] = set()
        for vertex in self.library.all_vertices:
            with reading(self.folder, "vertices.py", vertex):
                if len(vertex.particles) == 2 and all(map(is_physical, vertex.particles)):
                    mixing.update(abs(particle.pdg_code) for particle in vertex.particles)
        usual, taken = usual_names(), {str(particle).lower() for particle in kept}
        is_case_sensitive = len(taken) < len(kept)
        for particle in kept:
            with reading(self.folder, "particles.py", particle):
                pdg, own = particle.pdg_code, particle.name if is_case_sensitive else particle.name.lower()
                if (particle.name != particle.antiname) != (-pdg in self.particles):
                    raise ValueError(f"its antiparticle {particle.antiname} must be the one with the code {-pdg}")
                name = usual[pdg] if pdg in usual and usual[pdg] not in taken else own
                mass, width = (self.formulas.index_of_named(x) for x in (particle.mass, particle.width))
                obstacle = particle_obstacle(particle, abs(pdg) in mixing)
                self.lines.append(f"particle {name} {own} {pdg} {particle.spin} {particle.color} {mass} {width}{obstacle}")

    def structure(self, kind: str, lower: Callable[[str, Sequence[int]], str], text: str, legs: Sequence[int]) -> int:
        known, key = self.structures[kind], (text, tuple(legs))
        if key not in known:
            try:
                if len(legs) > MOST_LEGS:
                    raise Unsupported(f"more than {MOST_LEGS} legs")
                self.lines.append(f"{kind} {len(known)} {len(legs)} {lower(text, legs)}")
            except Unsupported as obstacle:
                self.lines.append(f"{kind} {len(known)} {len(legs)} {'0 0' if kind == 'colour' else 0} ! {obstacle}")
            known[key] = len(known)
        return known[key]

    def add_vertex(self, vertex: Any) -> None:
        """As in MadGraph, couplings of different orders make different vertices."""
        if not all(map(is_physical, vertex.particles)) or not 3 <= len(vertex.particles) <= MOST_PROCESS_LEGS:
            return
        legs = [self.particles[particle.pdg_code] for particle in vertex.particles]
        by_orders: dict[tuple[tuple[int, int], ...], list[str]] = {}
        for (colour, lorentz), couplings in vertex.couplings.items():
            colour = self.structure("colour", ufo_colour.lower, vertex.color[colour], [p.color for p in vertex.particles])
            entry = vertex.lorentz[lorentz]
            with reading(self.folder, "lorentz.py", entry):
                lorentz = self.structure("lorentz", ufo_lorentz.lower, entry.structure, [p.spin for p in vertex.particles])
            for coupling in couplings if isinstance(couplings, list) else [couplings]:
                for name in coupling.order:
                    self.add_order(name, 2 if name == "QED" else 1, 99)
                orders = tuple(sorted((self.orders[name], int(count)) for name, count in coupling.order.items()))
                by_orders.setdefault(orders, []).append(f"{colour} {lorentz} {self.formulas.index_of(coupling)}")
        for orders, terms in by_orders.items():
            counts = [f"{order} {count}" for order, count in orders]
            line = ["vertex", vertex.name, len(legs), *legs, len(counts), *counts, len(terms), *terms]
            self.lines.append(" ".join(map(str, line)))

    def read(self) -> list[str]:
        if not ufo_objects.has_unitary_gauge(self.folder):
            raise Damaged(f"{self.folder}/__init__.py, gauge: a model without the unitary gauge is not supported")
        for order in self.library.all_orders:
            with reading(self.folder, "coupling_orders.py", order):
                self.add_order(order.name, order.hierarchy, order.expansion_order)
        self.add_particles()
        for vertex in self.library.all_vertices:
            with reading(self.folder, "vertices.py", vertex):
                self.add_vertex(vertex)
        return [*self.formulas.lines, *self.lines, "end"]


def main(folder: str) -> None:
    sys.setrecursionlimit(10_000)  # a sum of n terms is n deep
    try:
        with contextlib.redirect_stdout(sys.stderr):
            lines = Reader(folder).read()
    except Damaged as fault:
        lines = ["error " + " ".join(str(fault).splitlines())]
    sys.stdout.buffer.write("".join(line + "\n" for line in lines).encode(errors="surrogateescape"))


if __name__ == "__main__":
    main(sys.argv[1])
