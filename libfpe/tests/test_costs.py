"""What a job costs must not grow faster than the job. Sizes and counts only: bench/costs.py has times."""

from __future__ import annotations

from harness import FPE, LIBFPE, main
from watched import Run, WatchedTest


class RecordSizes(WatchedTest):
    def test_a_record_is_no_larger_for_those_before_it(self) -> None:
        divisions = "sink = one / zero; // FAULT\n" * 60
        run = self.keep_going(self.build(f"int main(void) {{\n{divisions}}}"))
        self.assert_finds(run, "divide-by-zero", 1)
        sizes = [record.stat().st_size for record in run.out.rglob("*.fault")]
        self.assertEqual(len(sizes), 60)
        self.assertLess(max(sizes) - min(sizes), 1000)

    def test_counts_of_many_sites_survive_sigkill_without_a_mapping_each(self) -> None:
        count = 400
        divisions = "".join(f"if (round <= {n % 3}) sink = one / zero; // FAULT\n" for n in range(count))
        program = self.build(f"""int main(void) {{
            for (int round = 0; round < 3; round++) {{\n{divisions}}}
            char line[9999];
            int mapped = 0;
            for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
              mapped += strstr(line, ".fault") != NULL;
            dprintf(1, "%d", mapped);
            raise(SIGKILL);
            }}""", "-O0")
        run = self.watch(program, flags=["--keep-going"])
        self.assertEqual(run.sites, [("divide-by-zero", line, n % 3 + 1) for n, line in enumerate(self.lines)])
        self.assertLess(int(run.stdout), 260)
        next(run.out.rglob("*.tally")).unlink()
        self.assertIn("Some counts are too low", self.call(FPE, "report", run.out).stdout)

    def test_a_record_does_not_list_every_origin_of_poison(self) -> None:
        allocations = "block = malloc(8);\n" * 2000
        program = self.build(f"int main(void) {{ double *volatile block;\n{allocations}sink = *block * 2; }}")
        run = self.watch(program, flags=["--poison"])
        self.assertIn("allocated in main at program.c:2001", run.stderr)
        (record,) = run.out.rglob("*.fault")
        self.assertLess(record.stat().st_size, 40_000)


class ManyStacks(WatchedTest):
    def test_each_stack_keeps_its_own_count(self) -> None:
        """They share an instruction and a stack pointer, and part at two depths."""
        count = 8
        callers = "".join(
            f"void inner{n}(void) {{ descend(200); }}\nvoid outer{n}(call inner) {{ relay(30, inner); }}\n"
            for n in range(count)
        )
        inners, outers = (", ".join(f"{name}{n}" for n in range(count)) for name in ("inner", "outer"))
        program = self.build(f"""
            typedef void call(void);
            static volatile double top = 1;
            void descend(int depth) {{ if (depth) descend(depth - 1); else sink = top / zero; }}
            void relay(int depth, call inner) {{ depth ? relay(depth - 1, inner) : inner(); }}
            {callers}
            int main(void) {{
              call *inners[] = {{{inners}}};
              void (*outers[])(call) = {{{outers}}};
              for (int round = 0; round < {count * count}; round++)
                for (int i = round; i < {count * count}; i++) {{
                  top = i == 20 && round % 3 == 2 ? 0 : 1;
                  outers[i / {count}](inners[i % {count}]);
                }}
            }}""", "-O0")
        counts = {}
        for found in self.keep_going(program).findings:
            names = [frame["function"] or "" for frame in found["frames"]]
            inner, outer = (int(name[5:]) for name in names if name.startswith(("inner", "outer")))
            counts[outer * count + inner, found["kind"]] = found["count"]
        expected = {(i, "divide-by-zero"): i + 1 for i in range(count * count)}
        self.assertEqual(counts, {**expected, (20, "divide-by-zero"): 14, (20, "invalid"): 7})


class ForkedChildren(WatchedTest):
    """Argument N says what process N does: the parent is the first, and the rest its children."""

    def setUp(self) -> None:
        super().setUp()
        self.program = self.build("""
            __attribute__((noinline)) void divide(volatile int *keeps) {
              double ratio = one / zero; // FAULT
              __asm__ volatile("" : "+x"(ratio));
              if (*keeps) sink = ratio;
              __asm__ volatile("pxor %0, %0" : "+x"(ratio)); // or it would be followed further
            }
            int main(int count, char **words) {
              for (int i = 1; i < count; i++) {
                if (i == 1 || !fork()) {
                  for (char *step = words[i]; *step; step++)
                    *step == 'K' ? (void)raise(SIGKILL) : divide(&(int){*step == 'u'});
                  if (i > 1) _exit(0);
                }
                wait(NULL);
              }
            }""", "-O2")

    def explained(self, run: Run) -> int:
        """How many findings the reporter wrote; the rest are links to those."""
        return len({path.stat().st_ino for path in run.out.rglob("*.finding")})

    def summary(self, run: Run) -> list[tuple[str, int, int]]:
        return [(found["verdict"], found["count"], found["process_count"]) for found in run.findings]

    def test_a_known_fault_is_explained_once_and_counted_in_each(self) -> None:
        for verdict, step in ("used", "u"), ("discarded", "d"):
            for parent in step, "":
                with self.subTest(verdict=verdict, parent=parent):
                    run = self.keep_going(self.program, parent, step, step * 3 + "K", step * 2)
                    self.assertEqual(self.summary(run), [(verdict, 6 + len(parent), 3 + len(parent))])
                    self.assertEqual(self.explained(run), 1)

    def test_a_result_that_only_one_child_uses(self) -> None:
        rules = ["--suppressions", self.write("rules", "discarded:*\n")]
        for steps in ["d", "d", "u", "d"], ["", "d", "du", "d"]:
            with self.subTest(steps):
                run = self.keep_going(self.program, *steps, flags=rules)
                self.assertEqual((run.returncode, run.findings[0]["verdict"]), (1, "used"))
                self.assertEqual(sum(found["count"] for found in run.findings), 4)

    def test_a_limit_holds_for_a_child_and_for_all_together(self) -> None:
        rules = ["--suppressions", self.write("rules", "*:divide max=3\n")]
        run = self.watch(self.program, "u", "u", "u", flags=rules)
        self.assertEqual((run.returncode, self.explained(run)), (0, 1))
        self.assert_finds(self.watch(self.program, "u", "u", "u", "u", flags=rules), "divide-by-zero", 1, 4)
        run = self.watch(self.program, "", "u", "uuuuu", flags=rules)  # the fourth hit ends it
        self.assert_finds(run, "divide-by-zero", 1, 5)

    def test_each_child_that_a_fault_ends_is_explained(self) -> None:
        self.assertEqual(self.explained(self.watch(self.program, "", "u", "u")), 2)

    def test_a_bare_preload_prints_it_once(self) -> None:
        env = {"LD_PRELOAD": str(LIBFPE), "FPE_OPTIONS": "keep_going=1:out=out"}
        self.assertEqual(self.call(self.program, "u", "u", "u", env=env).stderr.count("1 / 0"), 1)
        self.assertEqual([found["count"] for found in self.findings(self.dir / "out")], [3])


if __name__ == "__main__":
    main()
