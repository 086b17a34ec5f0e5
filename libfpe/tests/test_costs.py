"""What a job costs must not grow faster than the job. Sizes and counts only: bench/costs.py has times."""

from __future__ import annotations

from harness import main
from watched import WatchedTest


class RecordSizes(WatchedTest):
    def test_a_record_is_no_larger_for_those_before_it(self) -> None:
        divisions = "sink = one / zero; // FAULT\n" * 60
        run = self.keep_going(self.build(f"int main(void) {{\n{divisions}}}"))
        self.assert_finds(run, "divide-by-zero", 1)
        sizes = [record.stat().st_size for record in run.out.rglob("*.fault")]
        self.assertEqual(len(sizes), 60)
        self.assertLess(max(sizes) - min(sizes), 1000)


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


if __name__ == "__main__":
    main()
