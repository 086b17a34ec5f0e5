"""A UFO's colour structure as colour flows: links from each colour index to an anticolour index.

Legs are outgoing. An octet has both indices, with generators t = sqrt(2) T, for which
t(a,i,j) t(a,k,l) = d(i,l) d(k,j) - d(i,j) d(k,l) / N.
"""

from __future__ import annotations

import itertools
from typing import Dict, Iterator, Sequence, Tuple

from ufo_tensor import Symbol, Unsupported, parse, words

End = Tuple[int, int]  # an index, and which of its symbols this is if it is a summed octet
Links = Dict[End, End]

NAMES = {"Epsilon": "a colour epsilon", "EpsilonBar": "a colour epsilon", "K6": "a sextet", "K6Bar": "a sextet"}
MISFIT = "colour indices that do not fit its particles"


def strings_of(symbol: Symbol, colours: Sequence[int]) -> list[tuple[complex, int, tuple[int, ...], bool]]:
    """Its terms: a coefficient, a power of 1 / sqrt(2), indices that link in turn, and whether they close."""
    name, at = symbol
    if name == "T" and len(at) >= 3:
        return [(1, len(at) - 2, (at[-2], *at[:-2], at[-1]), False)]
    if name in ("f", "d") and len(at) == 3:
        weight = -1j if name == "f" else 1
        return [(weight, 1, at, True), (weight.conjugate(), 1, at[::-1], True)]
    if name == "Identity" and len(at) == 2 and min(at) > 0:
        first = colours[at[0] - 1]
        return [(1, 0, at if first == 3 else at[::-1], first == 8)]
    raise Unsupported(NAMES.get(name, f"the colour symbol {name}"))


def follow(links: Links, through: Links, legs: int) -> tuple[tuple[int, ...], int]:
    """Where each leg's colour ends, or -1, and the number of closed loops."""
    links, ends = dict(links), [-1] * legs
    for leg in range(legs):
        if (leg + 1, 0) in links:
            at = links.pop((leg + 1, 0))
            while at[0] < 0:
                at = links.pop(through.get(at, at))
            ends[leg] = at[0] - 1
    loops = 0
    while links:
        at, loops = next(iter(links)), loops + 1
        while at in links:
            at = links.pop(at)
            at = through.get(at, at)
    return tuple(ends), loops


def flows_of(strings: Sequence[tuple[tuple[int, ...], bool]], legs: int) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """The sign, the power of N and the ends of each term, once the summed octets are gone."""
    links: Links = {}
    uses: dict[int, int] = {}
    for indices, closes in strings:
        ends = []
        for place, index in enumerate(indices):
            if index < 0 and (closes or 0 < place < len(indices) - 1):
                uses[index] = uses.get(index, 0) + 1
                ends.append((index, uses[index]))
            else:
                ends.append((index, 0))
        for start, end in zip(ends, ends[1:] + ends[:closes]):
            if links.setdefault(start, end) != end:
                raise Unsupported(MISFIT)
    if any(count != 2 for count in uses.values()) or len(set(links.values())) != len(links):
        raise Unsupported(MISFIT)
    for swaps in itertools.product((True, False), repeat=len(uses)):
        through = {(index, k): (index, 3 - k) for index, swap in zip(uses, swaps) if swap for k in (1, 2)}
        try:
            reached, loops = follow(links, through, legs)
        except KeyError:
            raise Unsupported(MISFIT) from None
        yield (-1) ** swaps.count(False), loops - swaps.count(False), reached


def lower(text: str, colours: Sequence[int]) -> str:
    """IS_OF_F, COUNT, and for each term: its coefficient, its power of N, and where each leg's colour ends."""
    if any(colour not in (1, 3, -3, 8) for colour in colours):
        raise Unsupported("a sextet")
    sums: dict[tuple[int, int, tuple[int, ...]], complex] = {}
    for coefficient, symbols in parse(text):
        for choice in itertools.product(*(strings_of(symbol, colours) for symbol in symbols)):
            weight, roots = coefficient, sum(term[1] for term in choice)
            for term in choice:
                weight *= term[0]
            for sign, power, ends in flows_of([term[2:] for term in choice], len(colours)):
                sums[roots, power, ends] = sums.get((roots, power, ends), 0) + sign * weight
    terms = []
    for (roots, power, ends), weight in sums.items():
        starts_fit = all((end >= 0) == (colour in (3, 8)) for end, colour in zip(ends, colours))
        if not starts_fit or set(ends) - {-1} != {leg for leg, colour in enumerate(colours) if colour in (-3, 8)}:
            raise Unsupported(MISFIT)
        if weight:
            terms.append(" ".join([words(weight * 2 ** (-roots / 2)), str(power), *map(str, ends)]))
    is_of_f = set(colours) == {8} and all([name for name, _ in x] == ["f"] * (len(colours) - 2) for _, x in parse(text))
    return " ".join([str(int(is_of_f)), str(len(terms)), *terms])
