"""A UFO's parameters and couplings, each after those that it uses, with formulas in postfix form."""

from __future__ import annotations

import ast
import cmath
from typing import Any, Mapping

from ufo_objects import Damaged

OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
COMPARISONS = {ast.Eq: "==", ast.NotEq: "== 0 ==", ast.Lt: "<", ast.Gt: ">", ast.LtE: "> 0 ==", ast.GtE: "< 0 =="}
FUNCTIONS = {name: name for name in "sqrt exp log sin cos asin acos sinh cosh tanh asinh acosh atanh abs re im".split()}
FUNCTIONS.update(tan="re tan", atan="re atan", float="re", complex="", phase="log im")  # MadGraph's tangents are real
FUNCTIONS.update(complexconjugate="conj", conjugate="conj", real="re", imag="im", log10=f"log {cmath.log(10).real!r} /")
OF_TWO = {"complex": "i * +", "pow": "^"}
CONSTANTS = {"pi": repr(cmath.pi), "e": repr(cmath.e)}


class Formulas:
    def __init__(self, folder: str, library: Any) -> None:
        self.folder = folder
        self.parameters: dict[str, Any] = {}
        for parameter in library.all_parameters:
            name = getattr(parameter, "name", "an entry without a name")
            if self.parameters.setdefault(name, parameter) is not parameter:
                raise Damaged(f"{folder}/parameters.py, {name}: another parameter has that name")
            if getattr(parameter, "nature", "") not in ("external", "internal"):
                raise Damaged(f"{folder}/parameters.py, {name}: its nature must be 'external' or 'internal'")
        if "ZERO" not in self.parameters:  # MadGraph has its own
            self.parameters["ZERO"] = library.Parameter("ZERO", "internal", "real", "0")
        self.functions = {function.name: function for function in library.all_functions}
        self.indices: dict[int, int] = {}
        self.started: set[int] = set()
        self.lines: list[str] = []
        self.addresses: dict[tuple[str, str], Any] = {}
        for parameter in library.all_parameters:
            if parameter.nature == "external":
                self.index_of(parameter)

    def index_of_named(self, entry: Any) -> int:
        """Early models give a particle's mass and width by their names."""
        if str(entry) not in self.parameters:
            raise ValueError(f"there is no parameter {entry}")
        return self.index_of(self.parameters[str(entry)])

    def index_of(self, entry: Any) -> int:
        """A parameter's or a coupling's place among the lines."""
        if id(entry) not in self.indices:
            file = "couplings.py" if type(entry).__name__ == "Coupling" else "parameters.py"
            try:
                if id(entry) in self.started:
                    raise ValueError("it is defined by itself")
                self.started.add(id(entry))
                line = self.line_of(entry)
            except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError) as fault:
                raise Damaged(f"{self.folder}/{file}, {getattr(entry, 'name', entry)}: {fault}") from None
            self.indices[id(entry)] = len(self.lines)
            self.lines.append(line)
        return self.indices[id(entry)]

    def line_of(self, entry: Any) -> str:
        if getattr(entry, "nature", "") == "external":
            value = float(complex(entry.value).real)
            code = " ".join(str(int(index)) for index in entry.lhacode)
            first = self.addresses.setdefault((entry.lhablock.lower(), code), entry)
            if first is not entry:  # a card's one entry sets both
                return f"real {entry.name} ${self.index_of(first)}"
            return f"external {entry.name} {value!r} {entry.lhablock.lower()} {len(entry.lhacode)} {code}"
        formula = self.postfix(ast.parse(str(entry.value).strip(), mode="eval").body, {})
        if type(entry).__name__ == "Coupling":
            return f"coupling {entry.name} {formula}"
        return f"{'real' if entry.type == 'real' else 'internal'} {entry.name} {formula}"

    def call(self, name: str, arguments: list[str]) -> str:
        table = {1: FUNCTIONS, 2: OF_TWO}.get(len(arguments), {})
        if name in table:
            return " ".join([*arguments, table[name]]).strip()
        if name in ("min", "max") and len(arguments) == 2:
            return "{0} {1} {2} {0} {1} if".format(*arguments, "<" if name == "min" else ">")
        if name not in self.functions:
            raise ValueError(f"there is no function {name} of {len(arguments)} arguments")
        function = self.functions[name]
        names = [function.arguments] if isinstance(function.arguments, str) else function.arguments
        return self.postfix(ast.parse(function.expression.strip(), mode="eval").body, dict(zip(names, arguments)))

    def postfix(self, node: ast.expr, bound: Mapping[str, str]) -> str:
        def of(*nodes: ast.expr) -> str:
            return " ".join(self.postfix(each, bound) for each in nodes)

        def is_module(value: ast.expr) -> bool:
            return isinstance(value, ast.Name) and value.id in ("cmath", "math")

        if isinstance(node, ast.Constant) and isinstance(node.value, (int, float, complex)):
            return f"{node.value.imag:e} i *" if node.value.imag else f"{node.value.real:e}"  # MadGraph's seven digits
        if isinstance(node, ast.Name):
            if node.id in bound:
                return bound[node.id]
            if node.id not in self.parameters:
                raise ValueError(f"there is no parameter {node.id}")
            return f"${self.index_of(self.parameters[node.id])}"
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.USub, ast.UAdd)):
            return f"0 {of(node.operand)} -" if isinstance(node.op, ast.USub) else of(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
            return f"{of(node.left, node.right)} {OPERATORS[type(node.op)]}"
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in COMPARISONS:
            return f"{of(node.left, *node.comparators)} {COMPARISONS[type(node.ops[0])]}"
        if isinstance(node, ast.BoolOp):
            joint = " *" if isinstance(node.op, ast.And) else " +"
            return " ".join(f"{of(value)} 0 == 0 ==" for value in node.values) + joint * (len(node.values) - 1)
        if isinstance(node, ast.IfExp):
            return f"{of(node.test, node.body, node.orelse)} if"
        if isinstance(node, ast.Attribute) and is_module(node.value) and node.attr in CONSTANTS:
            return CONSTANTS[node.attr]
        if isinstance(node, ast.Attribute):
            return self.call(node.attr, [of(node.value)])
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return self.call(node.func.id, [of(argument) for argument in node.args])
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            arguments = node.args if is_module(node.func.value) else [node.func.value, *node.args]
            return self.call(node.func.attr, [of(argument) for argument in arguments])
        raise ValueError(f"its formula has a {type(node).__name__}, which is not supported")
