"""Each format of fpe report, read back by a parser of that format."""

import gzip
import json
import os
import pty
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from harness import FPE, main
from reporting import ReportTest

FILE = "src/a b,<i>%.cc"
MARKUP = "</pre><script>alert(1)</script> ]]> &amp; %0A {0} | [x](y) é"
SOURCE = f"""typedef double pair __attribute__((vector_size(16)));
volatile pair top = {{1, 0}}, bottom = {{1, 0}}, sink;
template <class T> __attribute__((noinline)) void divide(T scale) {{
  sink = top / bottom; // {MARKUP} \x1b[2J
}}
int main() {{
  divide(7);
  sink = (top + 1e308) * 1e308;
  return 0;
}}
"""
TITLE = "invalid in divide<int> at a b,<i>%.cc:4"


class Formats(ReportTest):
    def setUp(self):
        super().setUp()
        (self.dir / ".git").mkdir()
        source = self.write(FILE, "")
        source.write_bytes(SOURCE.encode().replace(b"[2J", b"[2J \xe9"))
        program = self.compile("g++", source, "-g", "-O1", output="prog")
        self.write("rules", "overflow:main\nunderflow:<b>\n")
        self.records = self.record(
            "env", "TOKEN=hunter2", program, options="--keep-going --suppressions rules"
        )

    def output(self, name, *arguments, **options):
        text = self.report(self.records, "--format", name, *arguments, **options)
        self.assertNotRegex(text, "hunter2|\x1b")
        return text

    def test_text_leads_with_the_answer(self):
        lines = self.output("text").splitlines()
        self.assertTrue(lines[0].startswith("fpe: " + TITLE), lines[0])
        self.assertEqual(lines[1], f"  4 | sink = top / bottom; // {MARKUP} \ufffd[2J \ufffd")
        self.assertRegex(lines[2], r"^  divpd .* lane \d of 2: \d / 0")
        self.assertLessEqual(len(lines), 24)
        self.assertEqual(lines[-1], "fpe: 1 finding, 1 suppressed")
        self.assertIn("Suppressed by overflow:main (rules:1)", self.output("text", "--full"))

    def test_text_has_colour_only_on_a_terminal_that_wants_it(self):
        for settings, expected in [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]:
            reader, writer = pty.openpty()
            settings = {"TERM": "xterm", **settings}
            with subprocess.Popen([FPE, "report", self.records], stdout=writer, env=settings):
                os.close(writer)
                self.assertEqual(b"\x1b[" in os.read(reader, 1 << 16), expected)
            os.close(reader)

    def test_json_reads_back_as_it_was_written(self):
        text = self.output("json")
        found = json.loads(text)["findings"][0]
        self.assertEqual(found["blame"]["file"], str(self.dir / FILE))
        self.assertEqual(found["frames"][0]["variables"][0]["name"], "scale")
        self.assertEqual(self.report(self.write("again", text), "--format", "json"), text)

    def test_sarif(self):
        (run,) = json.loads(self.output("sarif", "--full", cwd=self.dir / "src"))["runs"]
        rules = [rule["id"] for rule in run["tool"]["driver"]["rules"]]
        self.assertEqual(rules, [result["ruleId"] for result in run["results"]])
        self.assertEqual([len(result["suppressions"]) for result in run["results"]], [0, 1])
        place = run["results"][0]["locations"][0]["physicalLocation"]
        self.assertEqual(place["artifactLocation"]["uri"], "src/a%20b%2C%3Ci%3E%25.cc")
        self.assertEqual(place["region"]["startLine"], 4)
        self.assertIn(MARKUP, place["region"]["snippet"]["text"])
        self.assertIn('"uri": "a%20b', self.output("sarif", "--root", "src/"))
        self.assertIn('"uri": "src/a%20b', self.output("sarif", cwd="/"))

    def github_results(self, *arguments):
        """Checks what GitHub's page "SARIF support for code scanning" requires."""
        text = self.report(*arguments, "--format", "sarif")
        (run,) = json.loads(text)["runs"]
        self.assertLessEqual(len(run["results"]), 25000)
        self.assertLess(len(gzip.compress(text.encode(), 1)), 10**7)
        for rule in run["tool"]["driver"]["rules"]:
            for member in "shortDescription", "fullDescription", "help":
                self.assertIn(len(rule[member]["text"]), range(1, 1025))
        hashes = {result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}
        self.assertEqual(len(hashes), len(run["results"]))
        for result in run["results"][:10]:
            self.assertEqual((result["suppressions"], len(result["locations"])), ([], 1))
            for location in result["locations"] + [step["location"] for step in result["stacks"][0]["frames"]]:
                place = location["physicalLocation"]
                self.assertTrue(place["artifactLocation"]["uri"])
                for member in "startLine", "startColumn", "endLine", "endColumn":
                    self.assertGreater(place["region"][member], 0)
        return run

    def test_sarif_for_github(self):
        (result,) = self.github_results(self.records)["results"]
        steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
        self.assertEqual([step["location"]["message"]["text"] for step in steps], ["main", "divide<int>"])
        self.github_results(self.record(self.build("b.cc", SOURCE, "-s")))
        (self.dir / "link.c").symlink_to(self.write("real.c", "int main(void) { ((void (*)(void))8)(); }"))
        (result,) = self.github_results(self.record(self.compile("gcc", self.dir / "link.c", "-g")))["results"]
        self.assertEqual(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "real.c")

    def test_sarif_with_more_results_than_github_takes(self):
        findings = [{"kind": "segv", "fingerprint": "0", "frames": [{"line": n + 1}]} for n in range(25003)]
        run = self.github_results(self.write("many", json.dumps({"schema": 1, "findings": findings})))
        self.assertIn("the last 3 findings", run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"])

    def test_sarif_is_valid(self):
        if "FPE_SARIF_SCHEMA" not in os.environ:
            self.skipTest("FPE_SARIF_SCHEMA does not name a copy of sarif-schema-2.1.0.json")
        import jsonschema

        schema = json.loads(Path(os.environ["FPE_SARIF_SCHEMA"]).read_text())
        baseline = self.write("base", self.output("json"))
        for text in [
            self.output("sarif", "--full"),
            self.output("sarif", "--baseline", baseline, "--root", "/nowhere", status=0),
            self.report(self.record(self.build("b.cc", SOURCE, "-s")), "--format", "sarif"),
            self.report("src", "--format", "sarif", status=0),
        ]:
            jsonschema.validate(json.loads(text), schema, format_checker=jsonschema.FormatChecker())

    def test_junit(self):
        suite = ElementTree.fromstring(self.output("junit")).find("testsuite")
        for count, tag in [("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")]:
            self.assertEqual(int(suite.get(count)), len(list(suite.iter(tag))))
        case = suite.find("testcase")
        self.assertEqual((case.get("file"), case.get("line")), (FILE, "4"))
        self.assertEqual(case.find("failure").get("message"), TITLE)
        self.assertIn(MARKUP, case.find("failure").text)

    def test_github(self):
        summary = self.write("summary", "earlier\n")
        error, warning, _ = self.output("github", env={"GITHUB_STEP_SUMMARY": str(summary)}).splitlines()
        properties, message = re.fullmatch("::error (.*?)::(.*)", error).groups()
        self.assertEqual([unquote(each) for each in properties.split(",")], [f"file={FILE}", "line=4", f"title={TITLE}"])
        self.assertIn(MARKUP, unquote(message))
        self.assertRegex(warning, "^::warning .*unused suppression")
        self.assertRegex(summary.read_text(), r"^earlier\n### fpe: 1 finding")
        self.assertIn("| invalid | divide&#60;int&#62; | src/a b,", summary.read_text())
        self.assertNotIn("<", summary.read_text())

    def test_html(self):
        tags, text, parser = [], [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
        parser.handle_data = text.append
        parser.feed(self.output("html"))
        for tag, attributes in tags:
            self.assertNotIn(tag, ["script", "i", "link", "img"])
            self.assertEqual(attributes.get("href", "#")[0], "#")
        self.assertIn(FILE, text)
        for part in [TITLE, MARKUP, "1 of 2", "scale=7", "underflow:<b>"]:
            self.assertIn(part, "".join(text))


if __name__ == "__main__":
    main()
