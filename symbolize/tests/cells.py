"""Programs that divide by one element each, whose name is known by construction.

A program has many kernels, each on an array of its own that holds a single 0 between equal numbers,
so that a wrong lane, index or array gives a wrong name. Decoy arrays hold nothing but zeros.
"""

from __future__ import annotations

import random
import re
from dataclasses import dataclass, field

C_TYPES = ["double", "double", "float", "float", "int", "long double"]
FORTRAN_TYPES = ["real(8)", "real(8)", "real(4)", "real(4)", "integer", "real(10)"]


@dataclass
class Kernel:
    function: str
    storage: str
    name: str  # as the dividing line spells it
    callers_name: str  # of the same element, in the function that owns the array
    declarations: str
    code: str
    counted_name: str = ""  # without the bounds


@dataclass
class Program:
    suffix: str
    source: str = ""
    kernels: list[Kernel] = field(default_factory=list)


def c_statement(rng: random.Random, element: str) -> str:
    return rng.choice(
        [
            f"out[n] = 7 / {element};",
            f"out[n] += decoy[n] + top[n] / {element};",
            f"sum += top[n] / {element};",
            f"if (top[n] > 1) out[n] = top[n] / {element};",
            f"out[n] = (top[n] + decoy[n]) / {element} + scale;",
        ]
    )


def c_kernel(rng: random.Random, number: int, is_cxx: bool) -> Kernel:
    kind = rng.choice(C_TYPES)
    storages = ["global", "local", "pointer", "rows", "member", "records", "heap member", "matrix"]
    storages += ["vector", "vectors", "array", "method"] * 2 if is_cxx else ["variable length"]
    storage = rng.choice(storages)
    rank = {"rows": 2, "vectors": 2, "matrix": 2, "variable length": 2}.get(storage, 1)
    if storage in ("global", "local", "member"):
        rank = rng.randint(1, 3)
    extents = [rng.randint(2, 6) for _ in range(rank - 1)] + [rng.randint(9, 40)]
    indices = [rng.randrange(extent) for extent in extents]
    a, tag, last = f"a{number}", f"s{number}", extents[-1]
    bounds = "".join(f"[{extent}]" for extent in extents)
    vector = f"std::vector<{kind}>"
    heap = f"({kind} *)malloc({last} * sizeof({kind}))"
    # What the file declares, what the owner does, the parameter, the argument, and the two names.
    declared, owned, parameter, argument, spelling, owners = {
        "global": (f"{kind} {a}{bounds};", "", "int unused", "0", a + "@", a + "@"),
        "local": ("", "", "int unused", "0", "h@", ""),
        "pointer": ("", f"{kind} *{a} = {heap};", f"const {kind} *h", a, "h@", a + "@"),
        "rows": (
            "",
            f"{kind} *{a}[6]; for (int r = 0; r < 6; r++) {a}[r] = {heap};",
            f"{kind} **h", a, "h@", a + "@",
        ),
        "matrix": ("", f"{kind} {a}{bounds};", f"{kind} h[][{last}]", a, "h@", a + "@"),
        "variable length": (
            "", f"{kind} {a}{bounds};", f"int w, {kind} h[][w]", f"{last}, {a}", "h@", a + "@",
        ),
        "member": (
            f"struct {tag} {{ int id; {kind} before[3], h{bounds}; }};",
            f"struct {tag} {a};", f"struct {tag} *g", "&" + a, "g->h@", a + ".h@",
        ),
        "records": (
            f"struct {tag} {{ {kind} x, h, y; }} {a}{bounds};",
            "", "int unused", "0", a + "@.h", a + "@.h",
        ),
        "heap member": (
            f"struct {tag} {{ long id; {kind} *h; }};",
            f"struct {tag} {a} = {{1, {heap}}};", f"struct {tag} *g", "&" + a, "g->h@", a + ".h@",
        ),
        "vector": ("", f"{vector} {a}({last});", f"const {vector} &h", a, "h@", a + "@"),
        "vectors": (
            "", f"std::vector<{vector}> {a}(6, {vector}({last}));",
            f"std::vector<{vector}> &h", a, "h@", a + "@",
        ),
        "array": (
            "", f"std::array<{kind}, {last}> {a};", f"std::array<{kind}, {last}> &h", a, "h@", a + "@",
        ),
        "method": (
            f"struct {tag} {{ int id; {vector} h; void divide{number}(int, int, {kind}); }};",
            f"{tag} {a}; {a}.h.resize({last});", "int unused", "0", "h@", a + ".h@",
        ),
    }[storage]  # fmt: skip
    letters = "ijk"[:rank]
    by_letter = "".join(f"[{letter}]" for letter in letters)
    by_number = "".join(f"[{index}]" for index in indices)
    limits = [*map(str, extents[:-1]), rng.choice(["count", str(last)])]
    loops = "".join(f"for (int {v} = 0; {v} < {end}; {v}++) " for v, end in zip(letters, limits))
    filled = owners or spelling
    fill = f"{loops}{filled.replace('@', by_letter)} = 2; {filled.replace('@', by_number)} = zero;"
    statement = c_statement(rng, spelling.replace("@", by_letter)).replace("[n]", f"[{letters[-1]}]")
    if rank > 1:  # or the optimiser keeps only the last row's divisions
        statement = statement.replace("] = ", "] += ")
    for shared in ("out", "top", "decoy"):
        statement = statement.replace(shared, f"{shared}{number}")
    is_method = storage == "method"
    code = f"""
{kind} out{number}[40], top{number}[40], decoy{number}[40];
NOINLINE void {tag + "::" if is_method else ""}divide{number}({parameter}, int count, {kind} scale) {{
  {kind} sum = 0;
  {f'{kind} h{bounds}; {fill} __asm__ volatile("" : : "r"(h) : "memory");' if not owners else ""}
  {loops}
    {statement}
  sink = sum;
}}
NOINLINE void own{number}(void) {{
  int count = {last} + zero;
  for (int i = 0; i < 40; i++) top{number}[i] = 3 + zero;
  {owned}
  {fill if owners else ""}
  {a + "." if is_method else ""}divide{number}({argument}, count, 5 + zero);
  sink = out{number}[1];
}}"""
    names = (name.replace("@", by_number) for name in (spelling, owners))
    return Kernel(f"divide{number}", f"{storage} of {kind}", *names, declared, code)


def fortran_kernel(rng: random.Random, number: int) -> Kernel:
    kind = rng.choice(FORTRAN_TYPES)
    storage = rng.choice(
        ["module", "allocatable", "pointer", "common", "explicit shape", "assumed size"]
        + ["assumed shape", "section", "component", "class", "records", "local"]
    )
    rank = rng.randint(1, 3)
    extents = [rng.randint(9, 40)] + [rng.randint(2, 6) for _ in range(rank - 1)]
    lowers = [rng.choice([1, 1, 0, -3, 5]) for _ in extents]
    steps = [rng.randrange(extent) for extent in extents]
    uppers = [lower + extent - 1 for lower, extent in zip(lowers, extents)]
    a, tag = f"a{number}", f"t{number}"
    bounds = ",".join(f"{lower}:{upper}" for lower, upper in zip(lowers, uppers))
    colons, starts = ",".join(":" * rank), ",".join(f"{lower}:" for lower in lowers)
    varying = [f"{lowers[0]}:last", *bounds.split(",")[1:]]
    open_ended = ",".join([*varying[:-1], f"{lowers[-1]}:*"])
    stride = rng.choice([2, -1]) if storage == "section" else 1
    whole = ",".join([f"{abs(stride) * extents[0]}", *map(str, extents[1:])])
    section = ",".join([f"{extents[0]}:1:-1" if stride < 0 else f"::{stride}", *":" * (rank - 1)])
    holder = f"type {tag}\n integer :: id\n {kind}, allocatable :: h({colons})\nend type"
    passed = f"{kind} :: {a}({whole})"
    # What the module declares, the owner declares and does, the kernel declares, and the two names.
    declared, owned, setup, dummy, spelling, owners = {
        "module": (f"{kind} :: {a}({bounds})", "", "", "", a + "@", a + "@"),
        "allocatable": (
            f"{kind}, allocatable :: {a}({colons})", "", f"allocate({a}({bounds}))", "",
            a + "@", a + "@",
        ),
        "pointer": (
            f"{kind}, pointer :: {a}({colons})", "", f"allocate({a}({bounds}))", "", a + "@", a + "@",
        ),
        "common": (
            "", f"{kind} :: pad(3), {a}({bounds})\ncommon /c{number}/ pad, {a}", "",
            f"{kind} :: pad(3), h({bounds})\ncommon /c{number}/ pad, h", "h@", a + "@",
        ),
        "explicit shape": ("", passed, "", f"{kind} :: h({','.join(varying)})", "h@", a + "@"),
        "assumed size": ("", passed, "", f"{kind} :: h({open_ended})", "h@", a + "@"),
        "assumed shape": ("", passed, "", f"{kind} :: h({starts})", "h@", a + "@"),
        "section": ("", passed, "", f"{kind} :: h({starts})", "h@", a + "@"),
        "component": (
            f"{holder}\ntype({tag}) :: {a}", "", f"allocate({a}%h({bounds}))", "",
            a + "%h@", a + "%h@",
        ),
        "class": (
            holder, f"type({tag}) :: {a}", f"allocate({a}%h({bounds}))", f"class({tag}) :: h",
            "h%h@", a + "%h@",
        ),
        "records": (
            f"type {tag}\n {kind} :: x, h, y\nend type\ntype({tag}) :: {a}({bounds})", "", "", "",
            a + "@%h", a + "@%h",
        ),
        "local": ("", "", "", f"{kind}, allocatable :: h({colons})", "h@", ""),
    }[storage]  # fmt: skip
    is_passed = owned == passed
    places = [step + (1 if is_passed else lower) for step, lower in zip(steps, lowers)]
    if storage == "section":
        places[0] = extents[0] - steps[0] if stride < 0 else 2 * steps[0] + 1
    by_number = "(" + ",".join(str(step + lower) for step, lower in zip(steps, lowers)) + ")"
    owners_name = owners.replace("@", "(" + ",".join(map(str, places)) + ")")
    name = spelling.replace("@", by_number)
    fill = f"{(owners or spelling).replace('@', '')} = 2\n{owners_name or name} = zero"
    letters = "ijk"[:rank]
    element = spelling.replace("@", f"({','.join(letters)})")
    statement = rng.choice(
        [
            f"out(i) = 7 / {element}",
            f"out(i) = out(i) + decoy(i) + top(i) / {element}",
            f"total = total + top(i) / {element}",
            f"if (top(i) > 1) out(i) = top(i) / {element}",
            f"out({lowers[0]}:last) = top({lowers[0]}:last) / " + element.replace("(i", f"({lowers[0]}:last"),
        ]
    )
    if rank > 1:
        statement = re.sub(r"(out\(\S*\)) = (?!out)", r"\1 = \1 + ", statement)
    looped = list(zip(letters, lowers, ["last", *uppers[1:]]))[":last" in statement :]
    loops = "".join(f"do {letter} = {lower}, {upper}\n" for letter, lower, upper in looped[::-1])
    takes = is_passed or storage == "class"
    argument = f"{a}({section})" if storage == "section" else a
    local = f"allocate(h({bounds}))\n{fill}\ncall escape(h)" if not owners else ""
    ends = "end do\n" * len(looped)
    code = f"""
subroutine divide{number}(last, out, top, decoy{", h" if takes else ""})
integer :: last, i, j, k
{kind} :: out(-3:50), top(-3:50), decoy(-3:50), total
{dummy}
{local}
total = 0
{loops}{statement}
{ends}sink = total
end subroutine
subroutine own{number}()
{kind} :: out(-3:50), top(-3:50), decoy(-3:50)
{owned}
{setup}
{fill if owners else ""}
out = zero; top = 3 + zero; decoy = zero
call divide{number}({uppers[0]} + zero, out, top, decoy{", " + argument if takes else ""})
sink = out(1)
end subroutine"""
    position = 0
    for step, extent in zip(steps[::-1], extents[::-1]):
        position = position * extent + step
    counted = f"element {position + 1} of h"
    return Kernel(f"divide{number}", f"{storage} of {kind}", name, owners_name, declared, code, counted)


def generate(seed: int, suffix: str, count: int) -> Program:
    """The program runs the kernel whose number is the count of its arguments."""
    rng = random.Random(seed)
    numbers = range(count)
    if suffix == ".f90":
        kernels = [fortran_kernel(rng, number) for number in numbers]
        head = "module kernels\ninteger, volatile :: zero = 0\nreal, volatile :: sink"
        middle = "contains\nsubroutine escape(x)\ntype(*) :: x(..)\nsink = rank(x)\nend subroutine"
        calls = [f"if (command_argument_count() == {n}) call own{n}()" for n in numbers]
        tail = ["end module\nuse kernels", *calls, "end"]
    else:
        kernels = [c_kernel(rng, number, suffix == ".cc") for number in numbers]
        head = "#include <stdlib.h>\n#define NOINLINE __attribute__((noinline))"
        head += "\n#include <array>\n#include <vector>" if suffix == ".cc" else ""
        middle = "volatile int zero;\nvolatile float sink;"
        calls = [f"if (argc == {n + 1}) own{n}();" for n in numbers]
        tail = ["int main(int argc, char **argv) {", *calls, "}"]
    parts = [head, *(k.declarations for k in kernels), middle, *(k.code for k in kernels), *tail]
    return Program(suffix, "\n".join(parts) + "\n", kernels)
