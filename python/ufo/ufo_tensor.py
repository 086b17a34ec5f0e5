"""The text of a UFO's Lorentz or colour structure, as a sum of products of indexed symbols."""

from __future__ import annotations

import ast
import re
from typing import List, Tuple

Symbol = Tuple[str, Tuple[int, ...]]
Sum = List[Tuple[complex, Tuple[Symbol, ...]]]

MOST_TERMS = 100_000
FIRST_NAMED_INDEX = -500


class Unsupported(Exception):
    """A structure that may be valid, but that the engine lacks. The text names what it has."""


def multiply(a: Sum, b: Sum) -> Sum:
    if len(a) * len(b) > MOST_TERMS:
        raise Unsupported(f"more than {MOST_TERMS} terms")
    return [(x * y, p + q) for x, p in a for y, q in b]


def number_of(node: ast.expr) -> complex:
    terms = expand(node)
    if any(symbols for _, symbols in terms):
        raise Unsupported("a form factor")
    return sum(coefficient for coefficient, _ in terms)


def expand(node: ast.expr) -> Sum:
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float, complex)):
        return [(node.value, ())]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.USub, ast.UAdd)):
        return multiply([(-1 if isinstance(node.op, ast.USub) else 1, ())], expand(node.operand))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        arguments = [number_of(argument) for argument in node.args]
        if node.func.id == "complex":
            return [(complex(*arguments), ())]
        return [(1, ((node.func.id, tuple(int(x.real) for x in arguments)),))]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "sqrt":
        return [(number_of(node.args[0]) ** 0.5, ())]
    if not isinstance(node, ast.BinOp):
        raise Unsupported("a form factor")
    left = expand(node.left)
    if isinstance(node.op, (ast.Add, ast.Sub)):
        return left + multiply([(-1 if isinstance(node.op, ast.Sub) else 1, ())], expand(node.right))
    if isinstance(node.op, ast.Mult):
        return multiply(left, expand(node.right))
    if isinstance(node.op, ast.Div):
        return multiply(left, [(1 / number_of(node.right), ())])
    if isinstance(node.op, ast.Pow) and number_of(node.right) == 2:
        return multiply(left, left)
    raise Unsupported("a form factor")


def parse(text: str) -> Sum:
    """Early models write an index that is summed as a name in quotes, and not as a negative number."""
    names: dict[str, int] = {}
    text = re.sub(r"""['"](\w+)['"]""", lambda x: str(names.setdefault(x[1], FIRST_NAMED_INDEX - len(names))), text)
    return expand(ast.parse(text.strip(), mode="eval").body)


def words(number: complex) -> str:
    return f"{float(number.real)!r} {float(number.imag)!r}"
