"""The preloads call nothing outside the list in libfpe/imports.txt."""

import re

from harness import BUILD, SOURCE, CommandTest, main

COMMON, POISON = (
    set(re.sub("#.*", "", part).split())
    for part in (SOURCE / "libfpe/imports.txt").read_text().split("[libfpe_poison.so]")
)
# What glibc's headers make of a call, by its version and the compiler's flags.
ALIASES = [(r"^__(\w+)_(chk|2)$", r"\1"), (r"^__isoc\d+_", ""), (r"^__([fl]?)x(stat|statat|mknod)$", r"\1\2")]


class Imports(CommandTest):
    def unlisted(self, library, allowed):
        self.need_program("nm")
        names = re.findall(r"[Uw] (\w+)", self.call("nm", "--dynamic", "--undefined-only", library).stdout)
        self.assertTrue(names)
        for pattern, plain in ALIASES:
            names = [re.sub(pattern, plain, name) for name in names]
        return set(names) - allowed

    def test_the_preloads(self):
        self.assertEqual(self.unlisted(BUILD / "lib/libfpe.so", COMMON), set())
        self.assertEqual(self.unlisted(BUILD / "lib/libfpe_poison.so", COMMON | POISON), set())

    def test_a_planted_call_is_seen(self):
        source = self.write("planted.c", '#include <stdio.h>\nvoid say(int n) { printf("%d", n); }')
        library = self.compile("gcc", source, "-shared", "-fPIC", "-nostartfiles")
        self.assertEqual(self.unlisted(library, COMMON), {"printf"})


if __name__ == "__main__":
    main()
