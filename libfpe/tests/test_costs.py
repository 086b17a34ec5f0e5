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


if __name__ == "__main__":
    main()
