"""A UFO's Lorentz structure as a sum of products that have no summed index.

A factor is a dot product, an epsilon tensor of four vectors, or a chain B(row, v1 ... vn column) of
slashed vectors between two Weyl spinors: see matrix_elements/model/structure.h. A vector is a leg's
own (0 to 5), or its incoming momentum (6 to 11). Here a negative one is a summed index.
"""

from __future__ import annotations

import itertools
from typing import Iterator, NamedTuple, Sequence, Tuple

from ufo_tensor import Sum, Symbol, Unsupported, multiply, parse, words

MOMENTUM = 6
MOST_GAMMAS, MOST_FACTORS = 8, 12
LEFT, RIGHT = 0, 1
SPINOR_SYMBOLS = {"Gamma": 3, "Gamma5": 2, "Identity": 2, "ProjM": 2, "ProjP": 2}
MISFIT = "Lorentz indices that do not fit its particles"
YANG_MILLS = "(P(3,1)-P(3,2))*Metric(1,2) + (P(1,2)-P(1,3))*Metric(2,3) + (P(2,3)-P(2,1))*Metric(1,3)"

Vectors = Tuple[int, ...]


class Factor(NamedTuple):
    kind: str  # dot, epsilon, chain or triple
    vectors: Vectors
    row: int = -1
    column: int = -1


class Product(NamedTuple):
    right: int  # bit i: leg i is a right-handed spinor
    factors: tuple[Factor, ...]


Terms = Iterator[Tuple[complex, Product]]


def vector_of(index: int) -> int:
    return index - 1 if index > 0 else index


def flipped(chain: Factor) -> tuple[int, Factor]:
    return (-1) ** len(chain.vectors), Factor("chain", chain.vectors[::-1], chain.column, chain.row)


def parity(order: Sequence[int]) -> int:
    return -1 if sum(a > b for a, b in itertools.combinations(order, 2)) % 2 else 1


def in_gammas(terms: Sum) -> Sum:
    """Writes out PSlash, and Sigma, which is i/4 times the commutator, as in MadGraph."""
    result: Sum = []
    for coefficient, symbols in terms:
        product: Sum = [(coefficient, ())]
        for inner, (name, at) in enumerate(symbols, -1000):
            if name == "PSlash" and len(at) == 3:
                product = multiply(product, [(1, (("Gamma", (inner, at[0], at[1])), ("P", (inner, at[2]))))])
                continue
            if name != "Sigma":
                product = multiply(product, [(1, ((name, at),))])
                continue
            orders = ((0.25j, at[0], at[1]), (-0.25j, at[1], at[0]))
            product = multiply(
                product, [(x, (("Gamma", (a, at[2], inner)), ("Gamma", (b, inner, at[3])))) for x, a, b in orders]
            )
        result += product
    return result


def chains_of(matrices: Sequence[Symbol], handed: Sequence[int]) -> Terms:
    """Multiplies out the matrices, given each column's chirality. A projector may leave nothing."""
    by_column = {at[-1]: (name, at) for name, at in matrices}
    if len(by_column) != len(matrices):
        raise Unsupported(MISFIT)
    sign, right, chains = 1, 0, []
    for column, chirality in zip(sorted(index for index in by_column if index > 0), handed):
        right |= chirality << column - 1
        index, vectors = column, []
        while not (index > 0 and index != column):
            if index not in by_column:
                raise Unsupported(MISFIT)
            name, at = by_column.pop(index)
            index = at[-2]
            if name == "Gamma":
                vectors.append(vector_of(at[0]))
                chirality ^= 1
            elif name == "Gamma5":
                sign *= 1 if chirality == RIGHT else -1
            elif name != "Identity" and (name == "ProjP") != (chirality == RIGHT):
                return
        right |= chirality << index - 1
        chains.append(Factor("chain", tuple(vectors[::-1]), index - 1, column - 1))
    if by_column:
        raise Unsupported("a trace of gamma matrices")
    yield sign, Product(right, tuple(chains))


def products_of(symbols: Sequence[Symbol]) -> Terms:
    sign, factors, matrices = 1, [], []
    for name, at in symbols:
        if SPINOR_SYMBOLS.get(name) == len(at):
            matrices.append((name, at))
        elif name == "P" and len(at) == 2 and 0 < at[1] <= MOMENTUM:
            sign = -sign  # a UFO's momenta are outgoing
            factors.append(Factor("dot", (vector_of(at[0]), MOMENTUM + at[1] - 1)))
        elif (name, len(at)) in (("Metric", 2), ("Epsilon", 4)):
            factors.append(Factor("dot" if name == "Metric" else "epsilon", tuple(map(vector_of, at))))
        else:
            raise Unsupported(f"the Lorentz symbol or form factor {name}")
    for handed in itertools.product((LEFT, RIGHT), repeat=sum(at[-1] > 0 for _, at in matrices)):
        for weight, chains in chains_of(matrices, handed):
            yield sign * weight, Product(chains.right, (*factors, *chains.factors))


def fierz(right: int, index: int, chains: Sequence[Factor]) -> tuple[int, tuple[Factor, ...]]:
    """B(r, gamma l) B(r', gamma l') = 2 B(r, r') B(l, l'), for right-handed r and left-handed l."""
    weight, parts = 2, []
    for chain in chains:
        if (right >> chain.column) + len(chain.vectors) - chain.vectors.index(index) & 1 == 0:
            sign, chain = flipped(chain)
            weight *= sign
        place = chain.vectors.index(index)
        parts.append((chain.row, chain.vectors[:place], chain.vectors[place + 1 :], chain.column))
    (row, before, after, column), (other_row, other_before, other_after, other_column) = parts
    rows = Factor("chain", before + other_before[::-1], row, other_row)
    columns = Factor("chain", after[::-1] + other_after, column, other_column)
    return weight * (-1) ** (len(other_before) + len(after)), (rows, columns)


def rewrite(right: int, index: int, held: Sequence[Factor]) -> Iterator[tuple[complex, tuple[Factor, ...]]]:
    """One step towards the end of a summed index, on the factors that hold it, in order of kind."""
    first, last = held[0], held[-1]
    place = first.vectors.index(index)
    before, after = first.vectors[:place], first.vectors[place + 1 :]
    dot = next((factor for factor in held if factor.kind == "dot"), None)
    if dot and len(held) == 1:
        yield 4, ()
    elif dot:
        other = last if dot is first else first
        yield 1, (other._replace(vectors=tuple(sum(dot.vectors) - v if v == index else v for v in other.vectors)),)
    elif len(held) == 1 and first.kind == "chain" and after[0] == index:
        yield 4, (first._replace(vectors=before + after[1:]),)
    elif len(held) == 1 and first.kind == "chain":  # anticommute it to the right
        yield 2, (first._replace(vectors=before + after[1:]), Factor("dot", (index, after[0])))
        yield -1, (first._replace(vectors=(*before, after[0], index, *after[1:])),)
    elif last.kind == "chain":
        yield fierz(right, index, held)
    elif first.kind == "chain":  # e(mu, a, b, c) gamma(mu) is the antisymmetric product of three, times -+i
        chirality = (right >> first.column) + len(after) & 1
        weight = (1j if chirality == LEFT else -1j) * (-1) ** last.vectors.index(index) / 6
        three = [v for v in last.vectors if v != index]
        for order in itertools.permutations(range(3)):
            yield weight * parity(order), (first._replace(vectors=(*before, *(three[k] for k in order), *after)),)
    elif len(held) == 2:  # two epsilon tensors are a determinant of metrics
        for order in itertools.permutations(range(4)):
            yield -parity(order), tuple(Factor("dot", (v, last.vectors[k])) for v, k in zip(first.vectors, order))


def contract(product: Product) -> Terms:
    summed = [v for factor in product.factors for v in factor.vectors if v < 0]
    if not summed:
        yield 1, product
        return
    # Metrics go first, so that an index which is being anticommuted is the next one again.
    index = next((v for factor in product.factors if factor.kind == "dot" for v in factor.vectors if v < 0), max(summed))
    if summed.count(index) != 2:
        raise Unsupported("an index that is not summed over exactly two places")
    rest = tuple(factor for factor in product.factors if index not in factor.vectors)
    held = sorted(factor for factor in product.factors if index in factor.vectors)
    for weight, factors in rewrite(product.right, index, held):
        for inner, result in contract(Product(product.right, rest + factors)):
            yield weight * inner, result


def normal_form(product: Product) -> tuple[int, Product]:
    sign, factors = 1, []
    for factor in product.factors:
        if factor.kind == "epsilon":
            sign *= parity(factor.vectors) * (len(set(factor.vectors)) == 4)
        if factor.kind != "chain":
            factor = factor._replace(vectors=tuple(sorted(factor.vectors)))
        elif factor.row < factor.column:
            flip, factor = flipped(factor)
            sign *= flip
        factors.append(factor)
    return sign, Product(product.right, tuple(sorted(factors)))


def reduce(text: str) -> dict[Product, complex]:
    sums: dict[Product, complex] = {}
    for coefficient, symbols in in_gammas(parse(text)):
        for weight, product in products_of(symbols):
            for inner, contracted in contract(product):
                sign, normal = normal_form(contracted)
                sums[normal] = sums.get(normal, 0) + coefficient * weight * inner * sign
    return {product: weight for product, weight in sums.items() if abs(weight) > 1e-13}


def with_kernels(sums: dict[Product, complex]) -> dict[Product, complex]:
    """The vertex of three gauge bosons has a kernel of its own."""
    triple = reduce(YANG_MILLS) if len(sums) == 6 else {}
    ratios = {sums.get(product, 0) / weight for product, weight in triple.items()}
    if len(ratios) == 1 and 0 not in ratios:
        return {Product(0, (Factor("triple", (0, 1, 2)),)): -ratios.pop()}
    return sums


def lower(text: str, spins: Sequence[int]) -> str:
    """COUNT, and for each product: its coefficient, its right-handed legs, COUNT, and its factors."""
    if any(spin not in (1, 2, 3) for spin in spins):
        raise Unsupported("spin 3/2 or 2")
    sums, terms = reduce(text), []
    for product, weight in (with_kernels(sums) if len(spins) == 3 else sums).items():
        vectors = [v for factor in product.factors for v in factor.vectors]
        spinors = [leg for factor in product.factors if factor.kind == "chain" for leg in factor[2:]]
        if (
            sorted(v for v in vectors if v < MOMENTUM) != [leg for leg, spin in enumerate(spins) if spin == 3]
            or sorted(spinors) != [leg for leg, spin in enumerate(spins) if spin == 2]
            or max(vectors, default=0) >= MOMENTUM + len(spins)
        ):
            raise Unsupported(MISFIT)
        if len(product.factors) > MOST_FACTORS or any(len(factor.vectors) > MOST_GAMMAS for factor in product.factors):
            raise Unsupported(f"a product of more than {MOST_GAMMAS} gamma matrices or {MOST_FACTORS} tensors")
        line = [words(weight), product.right, len(product.factors)]
        for factor in product.factors:
            line += [factor.kind, factor.row, factor.column, len(factor.vectors), *factor.vectors]
        terms.append(" ".join(map(str, line)))
    return " ".join([str(len(terms)), *terms])
