"""Every instruction form that can raise, and libm, give the same bytes watched as unwatched, and each
exception that they raise is a finding.

By default the reporter explains a sample. FPE_DIFFERENTIAL=full has it explain all, on more cases.
"""

import collections
import os
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path
from signal import SIGILL
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))
from harness import BUILD, FPE, LIBFPE, main
from watched import WatchedTest

HERE = Path(__file__).parent
FULL = os.environ.get("FPE_DIFFERENTIAL") == "full"
KINDS = ["invalid", "denormal", "divide-by-zero", "overflow", "underflow"]
DEFAULT_KINDS = ["invalid", "divide-by-zero", "overflow"]
CPU = Path("/proc/cpuinfo").read_text().split()


class Form(NamedTuple):
    code: str
    extension: str
    file: str
    width: str
    mnemonic: str
    text: str


def assemble(forms):
    """A function for each form. It loads struct machine at %rdi, and stores it back unless %sil is set."""
    vector, move = (("zmm", "vmovups") if "avx512f" in CPU else ("ymm", "vmovups") if "avx" in CPU else
                    ("xmm", "movups"))
    registers = [f"{128 + 64 * i}(%rdi)" for i in range(4)]
    load = "".join(f"{move} {at}, %{vector}{i};" for i, at in enumerate(registers))
    store = f"{move} %{vector}0, {registers[0]}; {move} %{vector}2, {registers[2]};"
    if "avx512bw" in CPU:
        load += "kmovq 96(%rdi), %k1; kmovq %k1, %k0;"
        store += "kmovq %k0, 96(%rdi);"
    pop = f"""fwait; fnstsw 104(%rdi); lea {registers[0]}, %rcx
        2: fnstsw %ax; test $0x3800, %ax; jz 3f; fstpt (%rcx); add $16, %rcx; jmp 2b; 3:"""
    around = {
        "x87": (f"fldt {registers[1]}; fldt {registers[0]}", pop),
        "mmx": (f"{load} movq {registers[0]}, %mm0; movq {registers[2]}, %mm2",
                f"{store} movq %mm0, {registers[1]}; emms"),
        "vector": (load, store),
    }
    lines = [".section .note.GNU-stack, \"\", @progbits", ".data; .globl forms; forms:"]
    lines += [f".quad trial_{n}; .long {list(around).index(form.file)}, {form.width}"
              for n, form in enumerate(forms)]
    lines.append(".text")
    for file, (before, after) in around.items():
        lines.append(f"""{file}_before: .cfi_startproc; {before}
            mov 88(%rdi), %rdx; xor %eax, %eax; ret; .cfi_endproc
            {file}_after: .cfi_startproc
            mov %rax, 88(%rdi); pushf; pop 80(%rdi); test %sil, %sil; jnz 1f; {after}; 1: ret; .cfi_endproc""")
    for n, form in enumerate(forms):
        # What it has stored is read at once, and what it has read is overwritten.
        lines.append(f""".type trial_{n}, @function; trial_{n}: .cfi_startproc; call {form.file}_before
            .byte {", ".join(map(str, bytes.fromhex(form.code)))}
            mov (%rdi), %r8; mov %r8, 64(%rdi); movq $-1, (%rdi)
            call {form.file}_after; ret; .cfi_endproc; .size trial_{n}, . - trial_{n}""")
    return "\n".join(lines) + "\n"


WIDTHS = {"float": 32, "double": 64, "long double": 80, "_Float128": 128}
FUNCTIONS = """
    #include <complex.h>
    #include <errno.h>
    #include <math.h>
    #include "driver.h"
    #define REAL(type, width, slot) \\
      ({ type value; special_write(&value, width, choose(index, slot, SPECIAL_COUNT)); value; })
    #define COMPLEX(type, width, slot) __builtin_complex(REAL(type, width, slot), REAL(type, width, slot + 8))
    #define INTEGER(slot) ((int[]){0, 1, -1, 3, 40, -300, 20000, -20000}[choose(index, slot, 8)] / shrink)
    static void keep(const void *result, size_t size, size_t part, int width) {
      for (size_t at = 0; at < size; at += part) digest_add((const char *)result + at, width / 8);
    }
    #define TRIAL(number, divisor, part, width, call) \\
      static __attribute__((noipa)) unsigned trial_##number(unsigned index, bool is_last) { \\
        _Alignas(16) char out[3][16] = {0}; \\
        const int shrink = divisor; \\
        errno = 0; \\
        volatile __auto_type result = (call); \\
        keep((const void *)&result, sizeof result, part, width); \\
        digest_add(&errno, sizeof errno); \\
        digest_add(out, sizeof out); \\
        volatile unsigned flags = is_last ? 0 : flags_read(); \\
        return flags; \\
      }
"""


def argument(declared, slot):
    """An expression for a parameter's type, or None if it takes no special values."""
    real = declared.replace("_Complex", "").strip()
    if real in WIDTHS:
        return f"{'REAL' if real == declared else 'COMPLEX'}({real}, {WIDTHS[real]}, {slot})"
    if declared.endswith("*") and "const" not in declared:
        return f"(void *)out[{slot}]"
    return f"INTEGER({slot})" if declared in ("int", "long int", "unsigned int") else None


def calls(header):
    """The name and TRIAL() arguments of each function that the preprocessed `header` declares."""
    for result, name, parameters in re.findall(r"extern ([\w ]+?) ([a-z]\w*) \(([^()]*)\)", header):
        types = [re.sub(r" ?__\w+$", "", each.strip()) for each in parameters.split(",")]
        arguments = [argument(each, slot) for slot, each in enumerate(types)]
        real = result.replace("_Complex", "").strip()
        if None in arguments or "REAL" not in str(arguments).replace("COMPLEX", "REAL") or (
                "_Float" in real and real not in WIDTHS):
            continue
        call = f"({name})({', '.join(arguments)})" + (", 0" if result == "void" else "")
        part, width = (f"sizeof({real})", WIDTHS[real]) if real in WIDTHS else ("4", 32)
        is_bessel = name[:2] in ("jn", "yn")  # their time grows with the order
        yield name, f"{100 if is_bessel else 1}, {part}, {width}, ({call})"


def lines(trials):
    return "".join(f"{trial}\n" for trial in trials)


def sample(items, count):
    return random.Random(1).sample(list(items), min(count, len(items)))


def counts(output, kinds):
    """How many cases of each trial raised each kind, by a driver's output."""
    return {(int(line[0]), kind): int(column.split(":")[0])
            for line in output for kind, column in zip(KINDS, line[2:]) if kind in kinds}


def raising(output):
    return sorted({trial for (trial, _), count in counts(output, KINDS).items() if count})


class Differential(WatchedTest):
    def call(self, *command, **options):
        return super().call(*command, timeout=36000 if FULL else 600, **options)

    def build_driver(self, *sources):
        return self.compile("gcc", HERE / "driver.c", *sources, "-O1", "-D_GNU_SOURCE", "-I", HERE,
                            "-fno-builtin", "-lm")

    def run_plain(self, driver, cases, mode, trials):
        result = self.call(driver, str(cases), mode, input=lines(trials))
        self.assertEqual(result.returncode, 0, result.stderr)
        return [line.split() for line in result.stdout.splitlines()]

    def assert_same(self, names, plain, run):
        watched = [line.split() for line in run.stdout.splitlines()]
        self.assertEqual([line for line in plain if line[1].startswith("signal")], [])
        self.assertEqual(len(watched), len(plain), run.stderr[-2000:])
        self.assertEqual([names[int(one[0])] for one, other in zip(plain, watched) if one != other], [])

    def assert_found(self, names, expected, out):
        found = collections.Counter()
        for finding in self.findings(out):
            for frame in finding["frames"]:
                trial = re.fullmatch(r"trial_(\d+)", frame.get("function") or "")
                if trial:
                    found[int(trial[1]), finding["kind"]] += finding["count"]
        self.assertGreater(sum(expected.values()), 0)
        self.assertEqual([(names[n], kind) for (n, kind), count in expected.items() if found[n, kind] < count], [])

    def compare(self, driver, names, cases, mode, trials, kinds, expected=None):
        """Runs the trials both ways. `expected` is the least count for each trial and kind."""
        plain = self.run_plain(driver, cases, mode, trials)
        out = tempfile.mkdtemp(dir=self.dir)
        run = self.call(FPE, "run", "--keep-going", "--strict", "--trap", ",".join(kinds), "--out", out, "--",
                        driver, str(cases), mode, input=lines(trials))
        self.assert_same(names, plain, run)
        self.assertEqual(run.returncode, 1, run.stderr[-2000:])
        self.assert_found(names, expected or counts(plain, kinds), out)
        return plain

    def compare_without_reporter(self, driver, names, cases, trials):
        """Much quicker: each instruction is finished as a single step, and the records are read later."""
        plain = self.run_plain(driver, cases, "all", trials)
        out = tempfile.mkdtemp(dir=self.dir)
        options = {"LD_PRELOAD": shutil.copy(LIBFPE, self.dir), "FPE_OPTIONS": f"keep_going=1:strict=1:out={out}"}
        self.assert_same(names, plain, self.call(driver, str(cases), "all", env=options, input=lines(trials)))
        self.assert_found(names, counts(plain, DEFAULT_KINDS), out)

    def compare_as_last(self, driver, names, plain, mode="last"):
        """The first case that raises each kind, as the last floating-point code of its process."""
        firsts = {(int(line[0]), kind): column.split(":")[1]
                  for line in plain for kind, column in zip(KINDS, line[2:])
                  if kind in DEFAULT_KINDS and not column.startswith("0:")}
        trials = sorted({f"{n} {index}" for (n, _), index in firsts.items()})
        self.compare(driver, names, 1, mode, trials, DEFAULT_KINDS, dict.fromkeys(firsts, 1))

    def list_forms(self):
        return [Form(*line.split(" ", 5)) for line in self.call(BUILD / "tests" / "list_forms").stdout.splitlines()]

    def try_forms(self, forms, cases):
        """Gives a driver, and the forms that the processor has and that raise anything."""
        driver = self.build_driver(HERE / "forms.c", self.write("trials.s", assemble(forms)))
        plain = self.run_plain(driver, cases, "all", range(len(forms)))
        self.lacking = {forms[int(line[0])].extension for line in plain if line[1] == f"signal-{SIGILL:d}"}
        return driver, raising(plain)

    def test_vector_forms(self):
        forms = [form for form in self.list_forms() if form.file != "x87"]
        probes = list({form.mnemonic: form for form in reversed(forms)}.values())
        mnemonics = {probes[n].mnemonic for n in self.try_forms(probes, 100)[1]}
        self.assertLessEqual({"addsd", "cvttps2pi", "sqrtps", "ucomiss"}, mnemonics)
        with self.subTest("other extensions"):
            if self.lacking:
                self.skipTest("this processor has no " + ", ".join(sorted(self.lacking)))
        forms = [form for form in forms if form.mnemonic in mnemonics]
        names = [form.text for form in forms]
        driver, trials = self.try_forms(forms, 200 if FULL else 6)
        self.compare_without_reporter(driver, names, 6, trials)
        trials = trials if FULL else sample(trials, 30)
        plain = self.compare(driver, names, 200 if FULL else 40, "all", trials, KINDS)
        self.compare_as_last(driver, names, plain if FULL else sample(plain, 10))
        # Enough cases for most instructions to be patched.
        self.compare(driver, names, 4000, "all", sample(trials, 1500 if FULL else 15), DEFAULT_KINDS)

    def test_x87_forms(self):
        forms = [form for form in self.list_forms() if form.file == "x87"]
        names = [form.text for form in forms]
        driver, trials = self.try_forms(forms, 200)
        self.assertLessEqual({"fbstp", "fisttp", "fprem", "fucomip"}, {forms[n].mnemonic for n in trials})
        # With few cases a process steps throughout; a warm one has unmasked the x87.
        self.compare(driver, names, 60, "all", trials if FULL else sample(trials, 10), KINDS)
        plain = self.compare(driver, names, 2000 if FULL else 200, "warm", trials, DEFAULT_KINDS)
        self.compare_as_last(driver, names, plain if FULL else sample(plain, 20))
        self.compare_as_last(driver, names, plain if FULL else sample(plain, 20), "warm-last")

    def test_libm(self):
        header = self.call("gcc", "-E", "-P", "-D_GNU_SOURCE", "-xc", "-", input="#include <math.h>\n#include <complex.h>")
        functions = dict(calls(" ".join(header.stdout.split())))
        self.assertLessEqual({"powf", "pow", "powl", "powf128", "cexpl", "frexp", "sincos"}, set(functions))
        names = list(functions)
        source = FUNCTIONS + "".join(f"TRIAL({n}, {call})\n" for n, call in enumerate(functions.values()))
        table = ", ".join(f"trial_{n}" for n in range(len(names)))
        source += f"""static unsigned (*const trials[])(unsigned, bool) = {{{table}}};
            unsigned trial_run(size_t n, unsigned index, bool is_last) {{ return trials[n](index, is_last); }}"""
        driver = self.build_driver(self.write("functions.c", source), "-w")
        trials = range(len(names))
        self.compare_without_reporter(driver, names, 24, trials)
        trials = trials if FULL else sample(trials, 16)
        self.compare(driver, names, 300 if FULL else 40, "warm", trials, DEFAULT_KINDS)
        plain = self.compare(driver, names, 40, "all", trials if FULL else sample(trials, 6),
                             [*DEFAULT_KINDS, "underflow"])
        self.compare_as_last(driver, names, plain)


if __name__ == "__main__":
    main()
