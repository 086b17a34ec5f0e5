"""What a report makes of origins: stories, their order, and each format."""

import json
import re

from harness import FPE, main
from reporting import ReportTest, line_of

STORY = """#include <stdio.h>
volatile double zero, huge = 1e300, sink;
static double ratio(double x) {
  return x / x; // ORIGIN
}
int main(void) {
  sink = zero * (huge * huge); // UNRELATED
  double mean = ratio(zero); // CALL
  sink = mean < 1; // COMPARES
  printf("%f\\n", mean + 1); // PRINTS
}
"""
INFINITE = """#include <stdio.h>
volatile double zero, huge = 1e300, sink;
int main(void) {
  double flux = 1 / zero; // FIRST
  printf("%f\\n", flux); // PRINTS
  sink = huge * huge; // LATER
}
"""
STOPS = """module sea
  type cell
    real(8) :: depth = 1, heat = 2
  end type
  real, allocatable :: h(:,:)
  type(cell) :: cells(50)
end module
program p
  use sea
  real, volatile :: zero = 0, other
  allocate(h(100,100), source=1.0)
  other = sqrt(zero - 1)
  TARGET = zero / zero ! ORIGIN



  if (any(h /= h) .or. any(cells%heat /= cells%heat)) error stop 'NaN'
end
"""


class Stories(ReportTest):
    def tell(self, source=STORY, name="story.c", options="--origins", flags="-g"):
        self.source = source
        return self.record(self.build(name, source, flags), options=options)

    def line(self, mark):
        return line_of(self.source, mark)

    def test_the_story_that_reached_the_output_is_first_and_starts_with_its_cause(self):
        records = self.tell()
        findings = self.findings(records)
        order = ["ORIGIN", "COMPARES", "PRINTS", "UNRELATED", "UNRELATED"]
        self.assertEqual([found["blame"]["line"] for found in findings], [self.line(mark) for mark in order])
        cause, compares, prints, overflow, invalid = findings
        self.assertEqual([found.get("reached_output") for found in findings], [True, None, True, None, None])
        for found in compares, prints:
            self.assertEqual((found["origin"]["function"], found["origin"]["line"]), ("ratio", self.line("ORIGIN")))
            self.assertEqual(found["follows_from"][0]["fingerprint"], cause["fingerprint"])
        self.assertEqual(invalid["may_follow_from"][0]["fingerprint"], overflow["fingerprint"])
        text = self.report(records)
        self.assertIn(f"Its NaN reaches the output in main at story.c:{self.line('PRINTS')}.", text)
        self.assertIn("2 later findings follow from it.", text)
        self.assertIn(f"The NaN was made in ratio at story.c:4, called from main at story.c:{self.line('CALL')}.", text)
        self.assertEqual(text.count("No printed NaN was traced to it. It may still have changed other results."), 1)

        stored = self.write("stored.json", self.report(records, "--format", "json"))
        self.assertEqual(self.report(stored), text)
        self.findings(records, "--baseline", stored, status=0)
        for name in "html", "junit", "github":
            self.assertIn("made in ratio at story.c:4", self.report(records, "--format", name), name)
        results = json.loads(self.report(records, "--format", "sarif"))["runs"][0]["results"]
        steps = results[2]["codeFlows"][0]["threadFlows"][0]["locations"]
        self.assertEqual([step["location"]["physicalLocation"]["region"]["startLine"] for step in steps],
                         [self.line(mark) for mark in ("CALL", "ORIGIN", "PRINTS")])

        self.tell(STORY.replace("mean + 1", "sink = zero / zero"))
        [_, later] = sorted(self.dir.glob("records*"))
        [printed] = [each for each in self.findings(later, "--baseline", stored) if each["kind"] == "printed"]
        self.assertNotIn("is_in_baseline", printed)

    def test_a_suppressed_cause_is_still_the_origin_and_printing_can_be_suppressed(self):
        self.write("rules", "invalid:*\noverflow:*\n")
        records = self.tell(options="--origins --suppressions rules")
        [found] = [each for each in self.findings(records) if not each["suppressed"]]
        self.assertEqual((found["kind"], found["origin"]["line"]), ("printed", self.line("ORIGIN")))
        self.findings(records, "--suppressions", self.write("more", "printed:main\n"), status=0)

    def test_an_infinity_is_traced_by_inference(self):
        records = self.tell(INFINITE)
        first, prints, later = self.findings(records)
        self.assertEqual([each["blame"]["line"] for each in prints["may_follow_from"]], [self.line("FIRST")])
        self.assertEqual([each.get("origin") or each.get("reached_output") for each in (first, later)], [None, None])
        self.assertIn("By inference, it could be from the divide-by-zero in main at story.c:4.", self.report(records))

    def test_without_the_option_a_nan_operand_names_it(self):
        findings = self.findings(self.tell(options="--keep-going"))
        hinted = [each["blame"]["line"] for each in findings if "--origins" in "".join(each.get("notes", []))]
        self.assertEqual((hinted, len(findings)), ([self.line("COMPARES")], 4))
        self.assertFalse(any("origin" in each for each in findings))

    def test_a_nan_in_a_variable_at_an_error_stop(self):
        for target in "h(37,12)", "cells(41)%heat":
            findings = self.findings(self.tell(STOPS.replace("TARGET", target), "stops.f90"))
            [stop] = [each for each in findings if each["kind"] == "stop"]
            self.assertEqual((stop["holder"], stop["origin"]["line"]), (target, self.line("ORIGIN")))
            self.assertEqual(findings[0]["blame"]["line"], self.line("ORIGIN"))

    def test_a_nan_in_a_variable_at_an_abort(self):
        source = """#include <cassert>
            #include <vector>
            volatile double zero;
            int main() {
              std::vector<double> flux(5000);
              flux[4321] = zero / zero; // ORIGIN
              assert(flux[4321] == flux[4321]);
            }"""
        text = self.report(self.tell(source, "aborts.cc"))
        self.assertRegex(text, re.escape("flux[4321] is a NaN, which was made in main at aborts.cc:6."))

    def test_a_nan_behind_this_and_a_run_that_tells_the_cause_before_the_abort(self):
        source = """#include <cassert>
            volatile double zero;
            struct Cell {
              double heat[50] = {};
              void check() { assert(heat[41] == heat[41]); }
            };
            int main() {
              auto *cell = new Cell;
              cell->heat[41] = zero / zero;
              cell->check();
            }"""
        text = self.call(FPE, "run", "--origins", "--", self.build("cell.cc", source, "-g")).stderr
        self.assertIn("(*this).heat[41] is a NaN, which was made in main at cell.cc:9.", text)
        self.assertEqual(re.findall(r"(?m)^fpe: (\w+) in ", text), ["invalid", "abort"])


if __name__ == "__main__":
    main()
