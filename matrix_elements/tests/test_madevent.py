"""Real madevent with and without the engine. Opt-in, since it needs a peer that is already built.

FPE_MADEVENT names a folder of X.mad trees with madevent_cpp built in double precision. The
tests against madevent_fortran change the cards of copies of ee_mumu and gg_tt, and run make there.
FPE_GENERATE_EVENTS names one X.mad tree whose run card asks for double precision.
"""

import gzip
import os
import re
import shutil
from pathlib import Path

from harness import BUILD, CommandTest, main

ENGINE = {"LD_PRELOAD": str(BUILD / "lib" / "libfpeme_bridge.so")}
RUN_CARD, PARAM_CARD = "../../Cards/run_card.dat", "../../Cards/param_card.dat"
CHANNELS = {
    "ee_mumu": [1, 2],
    "gg_tt": [1, 2, 3],
    "gg_ttg": [1, 2, 7, 15],
    "gg_ttgg": [1, 13, 104, 105],
    "gg_ttggg": [1, 500, 945],
    "gq_ttq": [1, 2, 4, 5],
}


class Madevent(CommandTest):
    def given(self, variable):
        if variable not in os.environ:
            self.skipTest(f"{variable} does not name a built madevent")
        return Path(os.environ[variable])

    def programs(self, name):
        tree = shutil.copytree(self.given("FPE_MADEVENT") / f"{name}.mad", self.dir / name, symlinks=True)
        found = sorted(tree.glob("SubProcesses/P*/madevent_cpp"))
        self.assertTrue(found, f"{name}.mad has no madevent_cpp")
        return found

    def job(self, program, channel, events, batch, env, samples_helicities=0):
        """Runs in a new G folder, since madevent starts from what an earlier run left."""
        folder = program.parent / "G"
        folder.mkdir()
        env = {**env, "CUDACPP_RUNTIME_VECSIZEUSED": str(batch)}
        text = f"{events} 1 1\n0.000001\n0\n1\n{samples_helicities}\n{channel}\n"
        result = self.call(program, cwd=folder, env=env, input=text, timeout=500)
        self.assertEqual(result.returncode, 0, result.stderr)
        cross_section = float(re.search(r"Actual xsec +(\S+)", result.stdout)[1])
        lhe = (folder / "events.lhe").read_bytes()
        shutil.rmtree(folder)
        self.assertIn(b"<event>", lhe)
        return cross_section, lhe, [x for x in result.stderr.splitlines() if "libfpeme" in x]

    def compare(self, program, channel, events, batch, message):
        theirs, their_events, _ = self.job(program, channel, events, batch, {})
        ours, our_events, said = self.job(program, channel, events, batch, ENGINE)
        self.assertEqual(len(said), 1, said)
        self.assertIn(message, said[0])
        self.assertLess(abs(ours / theirs - 1), 1e-12)
        self.assertTrue(our_events == their_events, "events.lhe differs")
        count = our_events.count(b"<event>")
        print(f"{program.parent.name} channel {channel}: {count} events, {ours / theirs - 1:.0e}")

    def test_same_events_and_cross_section(self):
        for name, channels in CHANNELS.items():
            events = 1024 if name == "gg_ttggg" else 8192
            for program in self.programs(name):
                for channel in channels:
                    with self.subTest(process=program.parent.name, channel=channel):
                        batch = events if channel == 1 else 32
                        self.compare(program, channel, events, batch, "32 events agree")

    def assert_gives_the_fortran(self, name, channel, edits, said, cudacpp_misses=0):
        (program,) = self.programs(name)
        for file, pattern, replacement in edits:
            path = program.parent / file
            text, count = re.subn(pattern, replacement, path.read_text())
            self.assertTrue(count, pattern)
            path.write_text(text)
        made = self.call("make", "BACKEND=cppavx2", "FPTYPE=d", "USEGTEST=0", cwd=program.parent, timeout=900)
        self.assertEqual(made.returncode, 0, made.stderr[-2000:])
        truth, true_events, _ = self.job(program.with_name("madevent_fortran"), channel, 8192, 32, {})
        theirs, _, _ = self.job(program, channel, 8192, 32, {})
        ours, our_events, (line,) = self.job(program, channel, 8192, 32, ENGINE)
        print(f"{name}: Fortran {truth}, engine {ours}, cudacpp {theirs}; {line}")
        self.assertIn(said, line)
        self.assertLess(abs(ours / truth - 1), 1e-9)
        self.assertEqual(our_events.count(b"<event>"), true_events.count(b"<event>"))
        self.assertGreaterEqual(abs(theirs / truth - 1), cudacpp_misses)
        return program, truth

    def test_polarised_beams(self):
        edits = [(RUN_CARD, r"\S+(\s*= polbeam1)", r"-80\1"), (RUN_CARD, r"\S+(\s*= polbeam2)", r"30\1")]
        program, truth = self.assert_gives_the_fortran("ee_mumu", 1, edits, "(-80%, 30%)", 0.05)
        sampled, _, _ = self.job(program, 1, 8192, 32, ENGINE, samples_helicities=1)
        self.assertAlmostEqual(sampled / truth, 1, delta=0.02)

    def test_a_tiny_width(self):
        edits = [(PARAM_CARD, r"(DECAY +23) \S+", r"\1 1e-9"), (RUN_CARD, r"\S+(\s*= ebeam)", r"45.59401\1")]
        self.assert_gives_the_fortran("ee_mumu", 2, edits, "with small_width_treatment", 1)

    def test_t_channel_widths_kept(self):
        self.assert_gives_the_fortran("gg_tt", 2, [], "precision; 32 events agree")

    def test_t_channel_widths_dropped(self):
        """The edit is what MadGraph does to these calls under zerowidth_tchannel."""
        edits = [("matrix1.f", r"MDL_MT, FK_MDL_WT,", "MDL_MT, ZERO,")]
        self.assert_gives_the_fortran("gg_tt", 2, edits, "with zerowidth_tchannel", 1e-5)

    def test_a_negative_yukawa_coupling(self):
        edits = [(PARAM_CARD, r"\S+( # ymt\b)", r"-173\1"), (PARAM_CARD, r"\S+( # ymb)", r"0\1")]
        self.assert_gives_the_fortran("gg_tt", 1, edits, "32 events agree")

    def test_ufo_models(self):
        for name in ("susy_gg_t1t1", "susy_gg_tt", "heft_gg_bb", "smeft_gg_tttt"):
            for program in self.programs(name):
                self.compare(program, 1, 8192, 32, "32 events agree")

    def generate(self, env):
        tree = shutil.copytree(self.given("FPE_GENERATE_EVENTS"), self.dir / "tree", symlinks=True)
        card = tree / "Cards/run_card.dat"
        card.write_text(re.sub(r"\d+(\s*= iseed)", r"21\1", card.read_text()))
        env = {**env, "CUDACPP_RUNTIME_VECSIZEUSED": "32"}  # or each small job fills a large batch
        result = self.call("bin/generate_events", "-f", "compared", cwd=tree, env=env, input="", timeout=7200)
        self.assertEqual(result.returncode, 0, result.stdout[-2000:])
        lhe = gzip.decompress((tree / "Events/compared/unweighted_events.lhe.gz").read_bytes())
        logs = [log.read_text() for log in tree.glob("SubProcesses/P*/G*/compared_log.txt")]
        shutil.rmtree(tree)
        init = lhe[lhe.index(b"<init>") : lhe.index(b"</init>")].decode().splitlines()[2:]
        parts = [[float(x) for x in line.split()[:2]] for line in init if not line.startswith("<")]
        return parts, lhe.count(b"<event>"), logs

    def test_generate_events(self):
        """The events differ: adapting grids magnifies even a change in the last bit of a value."""
        ours, our_count, logs = self.generate(ENGINE)
        self.assertTrue(logs and ours)
        for log in logs:
            self.assertRegex(log, r"libfpeme: running .* events agree")
        theirs, their_count, _ = self.generate({})
        self.assertEqual(len(ours), len(theirs))
        self.assertAlmostEqual(our_count, their_count, delta=3 * their_count**0.5)
        for (value, error), (expected, _) in zip(ours, theirs):
            self.assertAlmostEqual(value, expected, delta=3 * error)
        print(f"{len(logs)} jobs, {our_count} events, cross sections {ours} and {theirs}")


if __name__ == "__main__":
    main()
