"""Events for the command tests."""

from __future__ import annotations

import math
import random


def three_body(source: random.Random, mass: float) -> list[float]:
    """The momenta of a 2 -> 3 event with massless beams, two legs of `mass` and a massless one."""
    first, second = ([source.uniform(-400, 400) for _ in range(3)] for _ in range(2))
    third = [-a - b for a, b in zip(first, second)]
    legs = [[math.hypot(m, *p), *p] for m, p in [(mass, first), (mass, second), (0, third)]]
    beam = sum(leg[0] for leg in legs) / 2
    return [beam, 0, 0, beam, beam, 0, 0, -beam, *legs[0], *legs[1], *legs[2]]


def lines(rows: list[list[float]], separator: str = " ") -> str:
    return "".join(separator.join(map(repr, row)) + "\n" for row in rows)
