"""Draws processes from a model that MadGraph has imported, with each kind of its syntax in turn."""

import itertools

KINDS = ("plain", "orders", "excluded", "required", "forbidden", "vetoed", "polarised", "squared", "chain", "multiparticle")
MAIN_ORDERS = ("QCD", "QED", "NP", "HIG", "HIW")
LIGHT = (21, 1, 2, 3, 4)


class Diagram:
    """Vertices joined at random. Its legs are outgoing, but for the first two."""

    def __init__(self, drawer, size):
        rng, anti = drawer.rng, drawer.anti
        ends, lines, self.orders = [], [], {}  # each end has the lines that lead to it
        while len(ends) < size:
            vertex = rng.choice(rng.choice(drawer.kinds))
            more, (joint, path) = codes(vertex), rng.choice(ends) if ends else (None, ())
            if len(ends) + len(more) - 2 * bool(ends) > size or (ends and anti(joint) not in more):
                continue
            if ends:
                ends.remove((joint, path))
                more.remove(anti(joint))
                path = (*path, len(lines))
                lines.append(joint)
            ends += [(pdg, path) for pdg in more]
            for name, count in vertex["orders"].items():
                self.orders[name] = self.orders.get(name, 0) + count
        rng.shuffle(ends)
        self.legs = [anti(pdg) if leg < 2 else pdg for leg, (pdg, _) in enumerate(ends)]
        beams_behind = [(line in ends[0][1]) + (line in ends[1][1]) for line in range(len(lines))]
        self.s_channels = [anti(pdg) if beams else pdg for pdg, beams in zip(lines, beams_behind) if beams != 1]


def codes(vertex):
    return [particle.get_pdg_code() for particle in vertex["particles"]]


class Drawer:
    def __init__(self, model, rng):
        self.model, self.rng = model, rng
        self.is_effective = "NP" in model.get("coupling_orders")
        self.vertices = [v for v in model["interactions"] if all(p["propagator"] in ("", 0, None) for p in v["particles"])]
        kinds = {}  # each kind of vertex is as likely as another
        for vertex in self.vertices:
            kind = tuple(sorted((p["spin"], p["color"] != 1, p["self_antipart"]) for p in vertex["particles"]))
            kinds.setdefault(kind, []).append(vertex)
        self.kinds = list(kinds.values())

    def anti(self, pdg):
        return self.model.get_particle(pdg).get_anti_pdg_code()

    def name(self, pdg):
        return self.model.get_particle(pdg).get_name()

    def has_width(self, pdg):
        return self.model.get_particle(pdg)["width"].upper() != "ZERO"

    def polarised(self, pdg):
        particle = self.model.get_particle(pdg)
        choices = {1: [], 2: ["L", "R", "+", "-"], 3: ["+", "-", "T"] + ["0", "0"] * (particle["mass"].upper() != "ZERO")}
        return self.name(pdg) + self.rng.choice([f"{{{x}}}" for x in choices[particle["spin"]]] or [""])

    def decay(self, pdg, depth):
        vertices = [v for v in self.vertices if len(v["particles"]) == 3 and self.anti(pdg) in codes(v)]
        candidates = [codes(v) for v in vertices if "NP" not in v["orders"] and pdg not in codes(v)[codes(v).index(self.anti(pdg)) + 1 :]]
        products = self.rng.choice(candidates or [codes(v) for v in vertices])
        products.remove(self.anti(pdg))
        text = f"{self.name(pdg)} > {' '.join(map(self.name, products))}" + " NP<=1" * self.is_effective
        unstable = [x for x in products if self.has_width(x)]
        return f"({text}, {self.decay(unstable[0], depth - 1)})" if unstable and depth else text

    def limits(self, diagram, kind):
        main = [name for name in MAIN_ORDERS if name in diagram.orders and name != "NP"]
        chosen = self.rng.sample(main, self.rng.randint(1, len(main))) if main and kind == "orders" else []
        limits = [f"{name}{self.rng.choice(['<=', '=', '=='])}{diagram.orders[name]}" for name in chosen]
        if self.is_effective:
            limits.append(f"NP<={2 if len(diagram.legs) == 4 and kind == 'orders' else 1}")
        if kind == "squared" and self.is_effective:
            limits.append(self.rng.choice(["NP^2==1", "NP^2==1", "NP^2<=1", "NP^2==2", "NP^2>0"]))
        elif kind == "squared":
            name = self.rng.choice(main or sorted(diagram.orders))
            limits.append(f"{name}^2{self.rng.choice(['==', '<='])}{diagram.orders[name] * self.rng.choice([1, 2])}")
        return limits

    def attempt(self, kind):
        """A process, or None if the diagram that was drawn does not suit that kind."""
        rng = self.rng
        sizes = [4] if kind in ("chain", "multiparticle") else [4, 4, 4, 5] if self.is_effective else [4, 4, 5, 5, 5]
        diagram = Diagram(self, rng.choice(sizes + [6] * (kind == "plain" and not self.is_effective)))
        names, required, tail, decays = [self.name(pdg) for pdg in diagram.legs], [], [], []
        resonances = [self.name(pdg) for pdg in diagram.s_channels if kind != "vetoed" or self.has_width(pdg)]
        unstable = sorted({pdg for pdg in diagram.legs[2:] if self.has_width(pdg)})
        if diagram.orders.get("NP", 0) > 1 or (kind in ("required", "forbidden", "vetoed") and not resonances):
            return None
        if kind == "excluded":
            tail = ["/", *rng.sample(["z", "a", "w+", "t", "g"], rng.randint(1, 2))]
        elif kind == "required":
            required = [rng.choice(resonances), ">"]
        elif kind in ("forbidden", "vetoed"):
            tail = ["$$" if kind == "forbidden" else "$", rng.choice(resonances)]
        elif kind == "polarised":
            marked = {pdg: self.polarised(pdg) for pdg in rng.sample(diagram.legs, 2)}
            names = [marked.get(pdg, self.name(pdg)) for pdg in diagram.legs]
        elif kind == "chain":
            if not unstable:
                return None
            decays = [self.decay(pdg, len(unstable) == 1 and diagram.legs[2] != diagram.legs[3]) for pdg in unstable]
        elif kind == "multiparticle":
            if abs(diagram.legs[0]) not in LIGHT or all(abs(pdg) in LIGHT for pdg in diagram.legs[2:]):
                return None
            names = [("p" if leg == 0 else "j") if abs(pdg) in LIGHT and leg != 1 else names[leg] for leg, pdg in enumerate(diagram.legs)]
        core = " ".join([*names[:2], ">", *required, *names[2:], *tail, *self.limits(diagram, kind)])
        return ", ".join([core, *decays])


def draw(model, rng):
    """Yields processes without end. Some have no diagram left."""
    drawer = Drawer(model, rng)
    for kind in itertools.cycle(KINDS):
        yield next(filter(None, (drawer.attempt(kind) for _ in itertools.count())))
