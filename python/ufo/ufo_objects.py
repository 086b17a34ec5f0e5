"""Runs a UFO model's files of declarations, with these classes in place of its object_library.py.

That file differs between models only in what the engine does not use, and is often Python 2.
"""

from __future__ import annotations

import ast
import importlib
import os
import re
import sys
import traceback
from importlib.machinery import FileFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

FIELDS = {
    "Particle": "pdg_code name antiname spin color mass width texname antitexname charge",
    "Parameter": "name nature type value texname lhablock lhacode",
    "Vertex": "name particles color lorentz couplings",
    "Coupling": "name value order",
    "Lorentz": "name spins structure",
    "Function": "name arguments expression",
    "CouplingOrder": "name expansion_order hierarchy",
    "Propagator": "name numerator denominator",
    "FormFactor": "name type value",
    "CTParameter": "name type value texname",
    "CTVertex": "name particles color lorentz couplings type loop_particles",
    "Decay": "particle partial_widths",
}
LISTS = "particles parameters vertices couplings lorentz functions orders propagators form_factors CTparameters CTvertices decays"
NEEDED = ("parameters", "particles", "couplings", "lorentz", "vertices")
OPTIONAL = ("function_library", "coupling_orders")


class Damaged(Exception):
    """The text names the file and the entry."""


class Declaration:
    every: list[Any]
    name: str

    def __init__(self, *values: Any, **named: Any) -> None:
        self.__dict__.update(zip(FIELDS[type(self).__name__].split(), values), **named)
        self.every.append(self)

    def anti(self: Any) -> Any:
        changed = {"pdg_code": -self.pdg_code, "name": self.antiname, "antiname": self.name}
        return type(self)(**{**self.__dict__, **changed, "color": self.color if self.color in (1, 8) else -self.color})

    def __str__(self) -> str:
        return self.name


class Loader(SourceFileLoader):
    """Models import their own files by plain names, relative ones or both, so all are made plain."""

    def get_code(self, fullname: str) -> CodeType:
        text = self.get_data(self.path).decode("utf-8-sig", errors="replace")
        return compile(re.sub(r"\bfrom +\.(?: +(?=import))?", lambda x: "" if x[0][-1] == " " else "from ", text), self.path, "exec")


def load(folder: str) -> ModuleType:
    """Returns the library, whose lists all_particles, all_vertices and so on are then full."""
    library = sys.modules["object_library"] = ModuleType("object_library")
    for kind, plural in zip(FIELDS, LISTS.split()):
        every: list[Any] = []
        setattr(library, kind, type(kind, (Declaration,), {"every": every}))
        setattr(library, "all_" + plural, every)
    sys.path_importer_cache[folder] = FileFinder(folder, (Loader, [".py"]))
    sys.path.insert(0, folder)
    for name in OPTIONAL + NEEDED:
        path = os.path.join(folder, name + ".py")
        if not os.path.exists(path):
            if name in NEEDED:
                raise Damaged(f"{folder} is not a UFO model: it has no {name}.py")
            continue
        try:
            importlib.import_module(name)
        except SyntaxError as fault:
            line = f", line {fault.lineno}" if fault.lineno else ""
            raise Damaged(f"{fault.filename or path}{line}: {fault.msg}") from None
        except (Exception, SystemExit) as fault:
            frames = [x for x in traceback.extract_tb(fault.__traceback__) if x.filename.startswith(folder)]
            place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
            raise Damaged(f"{place}: {type(fault).__name__}: {fault}") from None
    return library


def has_unitary_gauge(folder: str) -> bool:
    try:
        with open(os.path.join(folder, "__init__.py"), errors="replace") as file:
            found = re.search(r"(?m)^gauge\s*=\s*(\[[\d, ]*\])", file.read())
    except FileNotFoundError:
        return True
    return not found or 0 in ast.literal_eval(found[1])
