"""e+ e- > x1+ x1- through a Z in the toy model, by Denner's rules (Nucl. Phys. B387, 467).

In the t channel the vertices break the flow of two Dirac fermions. Each chain runs from its vertex's
first leg to its second, and the spinors (2 4 3 1) are an even permutation of the s channel's (1 2 3 4).
"""

import itertools
import math

METRIC = (1, -1, -1, -1)
PAULI = (((1, 0), (0, 1)), ((0, 1), (1, 0)), ((0, -1j), (1j, 0)), ((1, 0), (0, -1)))


def gamma(mu, spinor):
    """In the chiral basis, the left-handed pair first."""
    top, bottom = ([sum(a * b for a, b in zip(row, half)) for row in PAULI[mu]] for half in (spinor[2:], spinor[:2]))
    return top + [METRIC[mu] * x for x in bottom]


def u(p, mass, spin):
    rest = [spin == 0, spin == 1] * 2
    slashed = [sum(METRIC[mu] * p[mu] * gamma(mu, rest)[i] for mu in range(4)) for i in range(4)]
    return [(x + mass * y) / math.sqrt(2 * (p[0] + mass)) for x, y in zip(slashed, rest)]


def v(p, mass, spin):
    return [1j * x for x in gamma(2, [x.conjugate() for x in u(p, mass, spin)])]


def current(row, left, right, column):
    coupled = [left * x for x in column[:2]] + [right * x for x in column[2:]]
    return [sum(a.conjugate() * b for a, b in zip(row, gamma(0, gamma(mu, coupled)))) for mu in range(4)]


def dot(a, b):
    return sum(g * x * y for g, x, y in zip(METRIC, a, b))


def value(p, mx=150.0, mz=90.0, wz=2.5, ca=0.7, cb=-0.3, cc=0.45):
    def exchange(a, b, k):
        return (dot(a, b) - dot(a, k) * dot(b, k) / mz**2) / (dot(k, k) - mz**2 + 1j * mz * wz)

    total = 0
    for spins in itertools.product((0, 1), repeat=4):
        us, vs = ([make(*leg) for leg in zip(p, (0, 0, mx, mx), spins)] for make in (u, v))
        s = current(vs[0], ca, cb, us[1]), current(us[2], ca, cb, vs[3]), [x + y for x, y in zip(p[0], p[1])]
        t = current(vs[1], cc, 0, vs[3]), current(us[2], cc, 0, us[0]), [x - y for x, y in zip(p[0], p[2])]
        total += abs(exchange(*s) + exchange(*t)) ** 2
    return total / 4
