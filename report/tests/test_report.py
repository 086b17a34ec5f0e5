"""fpe report: merging, suppressions, baselines, damaged records and stored samples."""

import json
import random
import shutil

from harness import FPE, SOURCE, main
from reporting import ReportTest

SAMPLES = SOURCE / "report/tests/samples"

PROGRAM = """#include <stdlib.h>
volatile double zero, sink;
__attribute__((noipa)) void divide(void) {
  sink = 1 / zero;
}
__attribute__((noipa)) void twice(void) {
  sink = zero / zero;
  sink = zero / zero;
}
int main(int argc, char **argv) {
  for (int i = atoi(argv[1]); i > 0; i--)
    divide();
  if (argc > 2)
    twice();
  return 0;
}
"""


def sites(findings):
    return [(each["blame"]["function"], each["count"]) for each in findings]


class Program(ReportTest):
    def setUp(self):
        super().setUp()
        self.program = self.build("a.c", PROGRAM)

    def job(self, script, options=""):
        return self.record("sh", "-c", script, options="--keep-going " + options)


class Merging(Program):
    def test_processes_ranks_and_folders_merge_by_site(self):
        ranks = self.job("for r in 10 2 0; do OMPI_COMM_WORLD_RANK=$r ./a 5; done")
        merged = self.findings(ranks, self.job("./a 1 twice"))
        self.assertEqual(sites(merged), [("divide", 16), ("twice", 1), ("twice", 1)])
        self.assertEqual((merged[0]["process_count"], merged[0]["ranks"]), (4, ["0", "2", "10"]))
        self.assertIn("Seen 15 times in 3 processes, ranks 0, 2, 10.", self.report(ranks))

    def test_the_threads_of_an_openmp_loop_share_a_finding(self):
        source = """volatile double zero, sink;
            int main(void) {
            #pragma omp parallel num_threads(4)
              sink = 1 / zero;
            }"""
        self.build("a.c", source, "-g -fopenmp")
        (found,) = self.findings(self.job("./a"))
        self.assertEqual(found["count"], 4)
        self.assertIn("GOMP_parallel", [frame["function"] for frame in found["frames"]])

    def test_json_reports_merge_and_a_used_result_outweighs_a_discarded_one(self):
        report = json.loads(self.report(self.job("./a 2"), "--format", "json"))
        for host, verdict in [("a", "discarded"), ("b", "used"), ("c", "unknown")]:
            report["findings"][0].update(verdict=verdict, hosts=[host])
            self.write(host, json.dumps(report))
        (merged,) = self.findings("a", "b", "c")
        self.assertEqual((merged["verdict"], merged["count"]), ("used", 6))
        self.assertEqual(merged["hosts"], ["a", "b", "c"])

    def test_a_folder_that_is_named_twice_counts_once(self):
        records = self.job("./a 3")
        self.assertEqual(sites(self.findings(records, records, ".")), [("divide", 3)])

    def test_a_clean_run_passes(self):
        self.assertRegex(self.report(self.job("./a 0"), status=0), r"^fpe: passed over 1 run .*\nfpe: no findings\n$")


class Wording(ReportTest):
    def test_march_native_is_not_spelt_out(self):
        text = self.report(self.record(self.build("a.c", PROGRAM, "-g -O2 -march=native"), "1"))
        self.assertRegex(text, r"built by GNU C\S* \S+ -march=\S+( -mtune=\S+)? -g -O2\n")

    def test_a_program_of_the_system_is_not_the_users_to_edit(self):
        self.need_program("/usr/bin/perl")
        (found,) = self.findings(self.record("/usr/bin/perl", "-e", "$x = 1e308; $x *= 10", options="--strict"))
        self.assertIn("came with the system", found["fix"])


class Suppressions(Program):
    def test_a_suppressed_site_runs_on_and_an_unused_rule_is_listed(self):
        self.write("rules", "divide-by-zero:divide\noverflow:nowhere\n")
        records = self.record(self.program, "3", options="--suppressions rules")
        self.assertEqual(self.run_result.returncode, 0)
        (found,) = self.findings(records, status=0)
        self.assertEqual((found["suppressed"], found["count"]), (True, 3))
        for text in self.run_result.stderr, self.report(records, status=0):
            self.assertIn("unused suppression: overflow:nowhere (rules:2)", text)
            self.assertNotIn("unused suppression: divide", text)

    def test_a_largest_count_holds_for_a_process_and_for_the_whole_job(self):
        self.write("rules", "*:a.c:4 max=3")
        for script, status in [("./a 3", 0), ("./a 4", 1), ("./a 2; ./a 2", 1), ("./a 4; ./a 1", 1)]:
            with self.subTest(script):
                records = self.job(script, "--suppressions rules")
                self.assertEqual(self.run_result.returncode, status)
                (found,) = self.findings(records, status=status)
                self.assertEqual(found["suppressed"], not status)
        self.assertIn("more often than the suppression *:a.c:4 max=3", self.run_result.stderr)

    def test_the_command_to_reproduce_has_the_options_that_lead_there(self):
        self.write("rules", "*:divide")
        self.record("./a", "1", "twice", options="--trap divide-by-zero,invalid --suppressions rules")
        self.assertIn(
            "fpe run --trap invalid,divide-by-zero --suppressions rules -- ./a 1 twice\n",
            self.run_result.stderr,
        )

    def test_rules_apply_after_the_run_too(self):
        records = self.job("./a 1 twice")
        found = self.findings(records, "--suppressions", self.write("rules", "invalid:twice"))
        self.assertEqual([each["suppressed"] for each in found], [False, True, True])
        result = self.call(FPE, "report", records, "--suppressions", self.write("bad", "\nnan:f"))
        self.assertEqual(result.returncode, 125)
        self.assertIn("bad:2: unknown kind 'nan'", result.stderr)


class Baselines(Program):
    def fingerprints(self):
        return [each["fingerprint"] for each in self.findings(self.job("./a 1 twice"))]

    def test_fingerprints_survive_rebuilding_and_moving(self):
        before = self.fingerprints()
        self.assertEqual(len(set(before)), 3)
        moved = "\n\n" + PROGRAM.replace("{\n", "{\n  sink = 2;\n").replace("  sink", "\tsink")
        for compiler, flags in [("gcc", "-g -O0 -no-pie"), ("clang", "-g -w")]:
            self.build("elsewhere/a.c", moved, flags, compiler)
            self.assertEqual(self.fingerprints(), before)

    def test_only_new_findings_fail_and_those_gone_are_listed(self):
        old, both, new = self.job("./a 1"), self.job("./a 9 twice"), self.job("./a 0 twice")
        self.write("base.json", "\ufeff" + self.report(old, "--format", "json"))
        self.assertIn("no new findings", self.report(old, "--baseline", "base.json", status=0))
        text = self.report(both, "--baseline", "base.json")
        self.assertIn("fpe: 2 new findings, 1 in the baseline\n", text)
        text = self.report(new, "--baseline", "base.json")
        self.assertIn("gone since the baseline: divide-by-zero in divide at a.c:4", text)

    def test_a_baseline_does_not_excuse_what_was_suppressed_or_harmless(self):
        records = self.job("./a 1")
        for old_state in [{"suppressed": True}, {"verdict": "discarded"}]:
            report = json.loads(self.report(records, "--format", "json"))
            report["findings"][0]["verdict"] = "used"
            self.write("now.json", json.dumps(report))
            report["findings"][0].update(old_state)
            self.report("now.json", "--baseline", self.write("base.json", json.dumps(report)))


class BadInput(Program):
    def test_mistakes_are_named(self):
        for arguments, message in [
            ([], "name a folder"),
            (["absent"], "cannot read absent: No such file"),
            ([".", "--format", "pdf"], "unknown format 'pdf'"),
            ([".", "--colour"], "unrecognized option"),
            ([".", "--debug-dir", "absent"], "cannot read absent"),
            ([".", "--baseline", "a.c"], "not valid JSON (line 1"),
            ([".", "--baseline", self.write("list", "[]")], "not a report from fpe"),
            ([self.write("newer", '{"schema": 2, "findings": []}')], "it has schema 2"),
            ([self.write("odd", '{"schema": 1, "findings": [{"count": "1"}]}')], '"count" has'),
        ]:
            result = self.call(FPE, "report", *arguments)
            self.assertEqual((result.returncode, result.stdout), (125, ""))
            self.assertIn(message, result.stderr)

    def test_a_damaged_file_is_named_and_costs_no_other_finding(self):
        records = self.job("./a 7 twice")
        record = next(p for p in records.rglob("*.finding") if "1 / zero" in p.read_text()[:400])
        for suffixes, expected in [
            ([".fault"], [("divide", 1), ("twice", 1), ("twice", 1)]),
            ([".finding"], [("divide", 7), ("twice", 1), ("twice", 1)]),
            ([".fault", ".finding"], [("twice", 1), ("twice", 1)]),
        ]:
            copy = shutil.copytree(record.parent, self.dir / "".join(["copy"] + suffixes))
            for suffix in suffixes:
                path = copy / (record.stem + suffix)
                path.write_bytes(path.read_bytes()[:300])
            self.assertCountEqual(sites(self.findings(copy)), expected)
            self.assertIn(f"Cannot read {path}: ", self.report(copy))

    def test_a_lost_record_is_not_a_clean_run(self):
        self.write("lost/x.fault", "FPEFAULT")
        self.assertIn("the record is truncated", self.report("lost"))

    def test_randomly_damaged_files_still_give_a_report(self):
        records, generator = self.job("./a 1"), random.Random(3)
        for n, original in enumerate(sorted(records.rglob("*.f*")) * 300):
            data = bytearray(original.read_bytes())
            for _ in range(generator.randint(1, 4)):
                data[generator.randrange(len(data))] = generator.choice(b'\0\xff\x80019"-')
            self.write(f"damaged/{n}.fault", "").with_suffix(original.suffix).write_bytes(data)
        self.assertGreater(len(self.findings("damaged")), 0)
        for name in ["text", "sarif", "junit", "github", "html"]:
            self.report("damaged", "--format", name, env={"GITHUB_STEP_SUMMARY": "summary"})


class StoredSamples(ReportTest):
    """Files that release 0.1 wrote. They are never to be written again."""

    def test_a_record_with_its_finding_and_a_json_report(self):
        for sample in [SAMPLES / "version1", SAMPLES / "version1.json"]:
            (found,) = self.findings(sample)
            self.assertEqual((found["kind"], found["count"]), ("divide-by-zero", 3))
            self.assertEqual((found["blame"]["function"], found["blame"]["line"]), ("rates", 5))
        self.report(SAMPLES / "version1", "--baseline", SAMPLES / "version1.json", status=0)

    def test_a_record_alone(self):
        shutil.copy(SAMPLES / "version1/sample.fault", self.dir)
        (found,) = self.findings(self.dir)
        self.assertEqual((found["kind"], found["count"]), ("divide-by-zero", 3))
        self.assertEqual([(each["index"], each["operands"]) for each in found["lanes"]], [(1, ["2", "0"])])

    def test_the_fingerprint_is_still_the_same(self):
        found = self.finding(self.compile("gcc", SAMPLES / "version1.c", "-g", "-O1"))
        self.assertEqual(found["fingerprint"], self.findings(SAMPLES / "version1")[0]["fingerprint"])


if __name__ == "__main__":
    main()
