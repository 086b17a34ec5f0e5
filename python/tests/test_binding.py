"""The Python binding, against fpe-me and against what a user of numpy expects."""

import copy
import ctypes
import gzip
import math
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import ensure_numpy  # noqa: F401
import numpy as np
from harness import FPE_ME, SOURCE, CommandTest, main
from numpy.testing import assert_allclose, assert_array_equal

import libfpe
from libfpe import Process, Status, _library, _process

TOY = SOURCE / "matrix_elements/tests/ufo/toy"
TOPS = Process("g g > t t~")
EVENTS = TOPS.rambo(101, 1000)[0]
CARD = "Block mass\n 6 173\nDECAY 6 {}\n"


def les_houches(process, momenta, order):
    lines = [f"<LesHouchesEvents>\n<header>\n<slha>\n{CARD.format(1.5)}</slha>\n<event>\n</header>"]
    for number, event in enumerate(momenta):
        lines.append(f"<event id='{number}'>\n{process.legs + 1} 1 {number + 1} 91 0.007 0.11")
        lines.append("23 2 1 2 0 0 0 0 0 1 1 0 9")
        for leg in order:
            numbers = " ".join(map(str, event[leg][[1, 2, 3, 0]]))
            lines.append(f"{process.pdg[leg]} {-1 if leg < 2 else 1} 0 0 0 0 {numbers} 0 0 9")
        lines.append("<rwgt>\n</rwgt>\n</event>")
    return "\n".join([*lines, "</LesHouchesEvents>\n"])


class Values(CommandTest):
    def assert_as_command(self, process, *options, alpha_s=None):
        momenta = process.rambo(9, 1200)[0]
        text = "\n".join(" ".join(map(str, event.ravel())) for event in momenta)
        result = self.call(FPE_ME, "eval", process.text, *options, input=text)
        self.assertEqual(result.returncode, 0, result.stderr)
        assert_allclose(process(momenta, alpha_s), np.array(result.stdout.split(), float), rtol=1e-13)

    def test_each_option_means_what_the_commands_does(self):
        card = self.write("a card.dat", CARD.format(20))
        self.assert_as_command(TOPS)
        self.assert_as_command(TOPS, "--gs", "1.5", alpha_s=1.5 ** 2 / (4 * math.pi))
        self.assert_as_command(Process("g g > t t~", param_card=card, t_channel_widths=True, nc=4),
                               "--param-card", card, "--t-channel-widths", "--nc", "4")
        self.assert_as_command(Process("g g > t t~ g", parameters={("DECAY", 6): 20}), "--param-card", card)
        self.assert_as_command(Process("g g > t t~ g", parameters={"wt": 20}), "--param-card", card)
        self.assert_as_command(Process("g g > t t~ g", parameters={"mdl_WT": 20}), "--param-card", card)
        self.assert_as_command(Process("e+ e- > u d~ w-", complex_masses=True, polbeam1=30, polbeam2=-80),
                               "--complex-masses", "--polbeam1", "30", "--polbeam2", "-80")
        self.assert_as_command(Process("g g > go go", model=TOY, precision="float", isa="scalar"),
                               "--model", TOY, "--precision", "float", "--isa", "scalar")
        self.assert_as_command(Process("e+ e- > mu+ mu-", device="cuda-emulated"))

    def test_the_closed_form_and_the_volume_of_phase_space(self):
        process = Process("e+ e- > mu+ mu- / z", parameters={"aEWM1": 137})
        momenta, weights = process.rambo(5, 10)
        cosine = momenta[:, 2, 3] / 5
        assert_allclose(process(momenta), (4 * math.pi / 137) ** 2 * (1 + cosine ** 2))
        assert_allclose(weights, 1 / (8 * math.pi))
        self.assertEqual((process.pdg, process.incoming, process.parameters["aEWM1"]), ((-11, 11, -13, 13), 2, 137))

    def test_choices_follow_their_weights_and_tables(self):
        random = np.random.default_rng(1).random((3, 20000))
        result = TOPS.evaluate(np.broadcast_to(EVENTS[0], (20000, 4, 4)), helicity_random=random[0],
                               flow_random=random[1], channel_random=random[2], channel_weights=True)
        assert_allclose(np.bincount(result.channels) / 20000, result.channel_weights[0], atol=0.01)
        for channel, weight in enumerate(result.channel_weights[0]):
            assert_allclose(TOPS.evaluate(EVENTS[0], channel=channel).values, weight * result.values[0])
            (propagator,) = TOPS.channels[channel]
            self.assertEqual(len(set(result.flows[result.channels == channel])), 2 if propagator.pdg == 21 else 1)
        left = Process("e+ ve > u d~")
        chosen = left.evaluate(left.rambo(3, 100)[0], helicity_random=0.5, flow_random=0.5)
        assert_array_equal(left.helicities[chosen.helicities], [[1, -1, -1, 1]] * 3)
        assert_array_equal(left.flows[chosen.flows], [[[0, 0], [0, 0], [501, 0], [0, 501]]] * 3)

    def test_a_batch_that_takes_several_calls(self):
        self.addCleanup(setattr, _process, "FLOPS_IN_A_CALL", _process.FLOPS_IN_A_CALL)
        _process.FLOPS_IN_A_CALL = 1
        ask = {"alpha_s": np.linspace(0.1, 0.2, 101), "channel_random": np.linspace(0, 1, 101), "channel_weights": True}
        for momenta in EVENTS, np.asfortranarray(EVENTS):
            for got, expected in zip(Process(TOPS.text).evaluate(momenta, **ask), TOPS.evaluate(EVENTS, **ask)):
                assert_array_equal(got, expected)


class Arrays(CommandTest):
    def test_any_layout_gives_the_same(self):
        values = TOPS(EVENTS)
        unaligned = np.frombuffer(b"." + EVENTS.tobytes(), offset=1).reshape(EVENTS.shape)
        for momenta in np.asfortranarray(EVENTS), EVENTS.astype(">f8"), EVENTS.tolist(), unaligned:
            assert_array_equal(TOPS(momenta), values)
        assert_array_equal(TOPS(EVENTS[::-3]), values[::-3])
        assert_array_equal(TOPS(np.asfortranarray(EVENTS[:100].reshape(4, 25, 4, 4))), values[:100].reshape(4, 25))
        assert_allclose(TOPS(EVENTS.astype(np.float32)), values, rtol=1e-4)
        self.assertEqual((TOPS(EVENTS[7]).shape, TOPS(EVENTS[:0]).shape), ((), (0,)))
        assert_allclose(TOPS(EVENTS[7]), values[7], rtol=1e-14)
        assert_allclose(TOPS(EVENTS[:6].reshape(2, 3, 4, 4), alpha_s=[[0.118], [0.236]]),
                        values[:6].reshape(2, 3) * [[1], [4]])
        self.assertEqual(TOPS.evaluate(EVENTS[:6].reshape(2, 3, 4, 4), channel_weights=True).channel_weights.shape,
                         (2, 3, 3))

    def test_momenta_are_not_copied(self):
        many = np.tile(EVENTS, (200, 1, 1))
        for momenta in many, np.asfortranarray(many):
            tracemalloc.start()
            TOPS(momenta)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            self.assertLess(peak, momenta.nbytes / 8)

    def test_a_bad_event_is_nan_and_warns(self):
        momenta = EVENTS.copy()
        momenta[3, 0, 1] = math.inf
        with self.assertWarnsRegex(RuntimeWarning, "1 of 101 values are NaN; the first, at index 3, is BAD_INPUT"):
            assert_array_equal(np.flatnonzero(np.isnan(TOPS(momenta))), [3])
        assert_array_equal(TOPS.evaluate(EVENTS[:2], [0.1, -0.1]).statuses, [Status.OK, Status.BAD_INPUT])

    def test_errors_name_their_cause(self):
        card = self.write("bad.dat", "Block mass\n 6 heavy\n")
        for kind, words, action in [
            (ValueError, r"shape \(101, 16\).* \(\.\.\., 4, 4\)", lambda: TOPS(EVENTS.reshape(-1, 16))),
            (TypeError, "real numbers, not complex128", lambda: TOPS(EVENTS + 0j)),
            (TypeError, "real numbers, not object", lambda: TOPS(None)),
            (ValueError, r"alpha_s has the shape \(2,\)", lambda: TOPS(EVENTS, [1, 2])),
            (ValueError, "has 3, numbered from 0", lambda: TOPS.evaluate(EVENTS, channel=1 << 32)),
            (TypeError, "channel must be integers", lambda: TOPS.evaluate(EVENTS, channel=0.5)),
            (ValueError, "random number for its helicity", lambda: TOPS.evaluate(EVENTS, helicity_random=2)),
            (libfpe.BadArgumentError, "toop", lambda: Process("g g > toop t~")),
            (ValueError, "null character", lambda: Process("g g > t t~\0 g")),
            (ValueError, "bad.dat, line 2", lambda: Process("g g > t t~", param_card=card)),
            (FileNotFoundError, "none.dat", lambda: Process("g g > t t~", param_card="none.dat")),
            (ValueError, "no model .*nowhere", lambda: Process("g g > t t~", model="nowhere")),
            (ValueError, "'mtop' is not a free parameter.* MT", lambda: Process("g g > t t~", parameters={"mtop": 1})),
            (ValueError, "6 is neither a name nor an address", lambda: Process("g g > t t~", parameters={6: 170})),
            (NotImplementedError, "mass 24", lambda: Process("g g > t t~", parameters={("mass", 24): 80})),
            (ValueError, "'half' is not one of double", lambda: Process("g g > t t~", precision="half")),
            (ValueError, "out of range", lambda: Process("g g > t t~", nc=(1 << 32) + 3)),
            (libfpe.TooLargeError, "10", lambda: Process("g g > g g g g g g g g g")),
        ]:
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                action()

    def test_the_structures_are_the_headers(self):
        checks = []
        for name, kind in vars(_library).items():
            if isinstance(kind, type) and ctypes.Structure in kind.__bases__:
                name = f"fpe_me_{name.lower()}"
                checks.append(f"sizeof({name}) == {ctypes.sizeof(kind)}")
                checks += [f"offsetof({name}, {field}) == {getattr(kind, field).offset}" for field, _ in kind._fields_]
        self.assertGreater(len(checks), 50)
        source = "".join(f'_Static_assert({check}, "{check}");\n' for check in checks)
        self.compile("gcc", self.write("layout.c", f"#include <fpe/me.h>\n{source}"), "-c")


class Files(CommandTest):
    def test_events_as_people_save_them(self):
        text = les_houches(TOPS, EVENTS[:3], [0, 1, 3, 2])
        texts = text, "\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r").rstrip()
        for content in (gzip.compress(text.replace(" 0.11", "\t1.1D-1").encode()), *map(str.encode, texts)):
            (self.dir / "events").write_bytes(content)
            events = TOPS.read_events(self.dir / "events")
            for got, expected in zip(events, (EVENTS[:3], [0.11] * 3, [1, 2, 3], [0, 1, 2])):
                assert_array_equal(got, expected)
            self.assertEqual(Process(TOPS.text, param_card=self.dir / "events").parameters["WT"], 1.5)

    def test_a_mirrored_event_is_its_subprocesss(self):
        listed = libfpe.subprocesses("p p > t t~ @4")
        self.assertEqual([each[1:] for each in listed[:2]], [(4, (21, 21, 6, -6), False), (4, (2, -2, 6, -6), True)])
        process = Process(listed[1].text)
        mirrored = self.write("events.lhe", les_houches(process, EVENTS[:3], [1, 0, 2, 3]))
        assert_allclose(process(process.read_events(mirrored).momenta), process(EVENTS[:3]))

    def test_other_and_broken_events(self):
        text = les_houches(TOPS, EVENTS[:3], range(4))
        mixed = self.write("mixed.lhe", text.replace("\n21 -1", "\n1 -1", 1))
        assert_array_equal(TOPS.read_events(mixed, skip_others=True).places, [1, 2])
        for words, content in [("line 16: .*another process", mixed.read_text()), ("no <event>", "1 2 3\n"),
                               ("ends before </LesHouchesEvents>", text[:text.rindex("<event")]),
                               ("expected 13 numbers", text[:text.rindex(" 0 0 9")]),
                               ("<event> comes before </event>", text.replace("</event>", "", 1))]:
            with self.subTest(words), self.assertRaisesRegex(libfpe.BadArgumentError, words):
                TOPS.read_events(self.write("bad.lhe", content))

    def test_a_damaged_archive_is_named(self):
        whole, path = gzip.compress(les_houches(TOPS, EVENTS, range(4)).encode()), self.dir / "events.gz"
        for content in whole[:-100], whole[:-6] + bytes(6), whole[:20] + bytes(200) + whole[220:]:
            path.write_bytes(content)
            for action in TOPS.read_events, lambda card: Process(TOPS.text, param_card=card):
                with self.assertRaisesRegex(libfpe.BadArgumentError, "events.gz"):
                    action(path)

    def test_polarised_particles_are_read_in_the_frame_that_defines_them(self):
        process = Process("u u~ > w+{0} w-{T} g")
        own = process.rambo(5, 1000)[0]
        laboratory = own.copy()
        laboratory[..., [0, 3]] = own[..., [0, 3]] @ [[1.25, 0.75], [0.75, 1.25]]
        self.assertGreater(abs(process(laboratory) / process(own) - 1).max(), 0.1)
        text = les_houches(process, laboratory, range(5))
        assert_allclose(process.read_events(self.write("plain.lhe", text)).momenta, own, atol=1e-9)
        for setting in "[3, 4]", "3,4":
            path = self.write("card.lhe", text.replace("</slha>", f"</slha>\n {setting}\t= me_frame ! legs"))
            momenta = process.read_events(path).momenta
            assert_allclose(momenta[:, 2, 1:], -momenta[:, 3, 1:])
            assert_allclose(*(np.einsum("eam,m,ebm->eab", p, [1, -1, -1, -1], p) for p in (momenta, own)), atol=1e-6)
        assert_allclose(process.read_events(path, me_frame=[1, 2]).momenta, own, atol=1e-9)
        assert_array_equal(process.read_events(path, me_frame=[3]).momenta[:, 2, 1:], 0)
        assert_array_equal(Process("u u~ > w+ w- g").read_events(path).momenta, laboratory)
        for words, legs in ("legs from 1 to 5", [0, 1]), (r"legs \[5\] .* no rest frame", [5]):
            with self.assertRaisesRegex(libfpe.BadArgumentError, words):
                process.read_events(path, me_frame=legs)

    def test_the_manuals_examples(self):
        chain = Process("g g > t t~, t > b w+")
        momenta = chain.rambo(20, 1000)[0]
        with gzip.open(self.dir / "unweighted_events.lhe.gz", "wt") as sample:
            sample.write(les_houches(chain, momenta, range(5)))
        self.write("new_card.dat", CARD.format(1.5) + "Block sminputs\n 1 140\n 2 1e-5\n")
        examples = re.findall(r"^```python\n(.*?)^```", (SOURCE / "docs/python.md").read_text(), re.M | re.S)
        result = self.call(sys.executable, "-W", "error", "-c", "\n".join(examples))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        new = Process(chain.text, parameters={"aEWM1": 140, "Gf": 1e-5, "WT": 1.5})(momenta)
        old = Process(chain.text, parameters={"WT": 1.5})(momenta)
        factor = float(re.search(r"a factor of (\S+)", result.stdout)[1])
        self.assertAlmostEqual(factor, np.average(new / old, weights=range(1, 21)))
        self.assertGreater(abs(factor - 1), 0.01)
        self.assertIn("20 events have new weights", result.stdout)


class Sharing(CommandTest):
    def test_threads_share_a_process(self):
        process = Process(TOPS.text)
        with ThreadPoolExecutor(4) as pool:
            for result in pool.map(lambda _: process.evaluate(EVENTS, channel_weights=True), range(40)):
                assert_allclose(result.values, TOPS(EVENTS), rtol=1e-14)

    def test_a_thread_that_outlives_the_main_one(self):
        result = self.call(sys.executable, "-c", f"""if True:
            import threading, libfpe
            process = libfpe.Process({TOPS.text!r}, threads=2)
            def work():
                threading.main_thread().join()
                print(process(process.rambo(101, 1000)[0]).sum())
            threading.Thread(target=work).start()""")
        self.assertEqual(result.stderr, "")
        assert_allclose(float(result.stdout), TOPS(EVENTS).sum())

    def test_the_lock_is_released(self):
        """With no forced switches, the main thread runs during the call only if the call lets go of the lock."""
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(100)
        slow, seen = Process("g g > t t~ g g", precision="extended"), []
        momenta = slow.rambo(200, 1000)[0]
        thread = threading.Thread(target=lambda: seen.append(slow.evaluate(momenta)))
        thread.start()
        self.assertEqual(seen, [])
        thread.join()
        self.assertEqual(len(seen), 1)

    def test_a_pickle_needs_neither_the_card_nor_the_folder(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.dir)
        shutil.copytree(TOY, "toy")
        process = Process("g g > t t~ g", "toy", self.write("card.dat", CARD.format(20)), parameters={"aS": 0.2})
        momenta = process.rambo(3, 1000)[0]
        os.remove("card.dat")
        os.chdir("/")
        for twin in pickle.loads(pickle.dumps(process)), copy.deepcopy(process):
            assert_array_equal(twin(momenta), process(momenta))
            self.assertEqual(twin.parameters["WT"], 20)

    def test_children_after_threads_have_run(self):
        process = Process(TOPS.text, threads=2)
        values = process(EVENTS)
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if np.array_equal(process(EVENTS), values) else 1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        for method in "fork", "spawn":
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert_array_equal(pool.apply_async(process, [EVENTS]).get(60), values)


if __name__ == "__main__":
    main()
