"""fpe-me umami and its libraries, under a host of our own, against the Python binding."""

import ctypes
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import ensure_numpy  # noqa: F401
import numpy as np
from harness import BUILD, FPE_ME, SOURCE, CommandTest, main
from host import FACTS, UNTOUCHED, DeviceMemory, Instance, Refusal
from numpy.testing import assert_allclose, assert_array_equal

from libfpe import Process

TOY = SOURCE / "matrix_elements/tests/ufo/toy"
FOUR_QUARKS = "define q = u d; define q~ = u~ d~; u q~ > q q~ QED<=2"
FAILED, NO_SUCH_INPUT, NO_SUCH_OUTPUT, NO_SUCH_FACT, MISSING_INPUT, NO_SUCH_PARAMETER = 1, 3, 4, 6, 7, 8


def described_diagrams(entry):
    """Each diagram's number, its entry, and its propagators' legs and particles as the trees give them."""
    incoming, legs = len(entry["incoming"]), len(entry["incoming"] + entry["outgoing"])
    for channel in entry["channels"]:
        for diagram in channel["diagrams"]:
            beyond = {f"i{leg}" if leg < incoming else f"o{leg - incoming}": {diagram["permutation"].index(leg)}
                      for leg in range(legs)}
            for *lines, made in channel["vertices"]:
                beyond[made] = set().union(*map(beyond.get, lines))
            assert beyond["i0"] == set(range(1, legs))
            yield diagram["diagram"], diagram, {(frozenset(beyond[f"p{index}"]), kind(pdg))
                                                for index, pdg in enumerate(channel["propagators"])}


def kind(pdg):
    return 1 if abs(pdg) < 6 else abs(pdg)


def planned_diagrams(process):
    everything = frozenset(range(process.legs))
    return [{(everything - set(legs) if 0 in legs else frozenset(legs), kind(pdg)) for legs, pdg in channel}
            for channel in process.channels]


class Provider(CommandTest):
    def set_up(self, text, *options):
        folder = self.dir / f"a folder {len(list(self.dir.iterdir()))}"
        result = self.call(FPE_ME, "umami", folder, text, *options, env={"PATH": "/none"} if not options else {})
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return folder, json.loads((folder / "subprocesses.json").read_text())

    def load(self, folder, entry, card=None, memory=None):
        instance = Instance(folder / entry["me_path"], card or folder / "param_card.dat", memory)
        self.addCleanup(instance.close)
        return instance

    def draw(self, entry, count, **settings):
        random = np.random.default_rng(count)
        return {"momenta": Process(entry["flavors"][0]["process"], **settings).rambo(count, 1500)[0],
                "alpha_s": random.uniform(0.08, 0.2, count),
                "flavour": random.integers(len(entry["flavors"]), size=count),
                **{f"{name}_random": random.random(count) for name in ("flow", "helicity", "diagram")}}

    def assert_right(self, instance, entry, count=77, tolerance=1e-11, **settings):
        """The values and the shares, and the meaning that the description gives to each index."""
        given, part = self.draw(entry, count + 5, **settings), slice(3, count + 3)
        got = instance.evaluate(part=part, **given)
        for array in got.values():
            assert_array_equal(np.delete(array, part, 0), UNTOUCHED)
        described = {number: rest for number, *rest in described_diagrams(entry)}
        self.assertEqual(sorted(described), list(range(instance.fact("diagrams"))))
        for flavour in entry["flavors"]:
            process, own = Process(flavour["process"], **settings), given["flavour"] == flavour["index"]
            own &= got["diagram"] != UNTOUCHED
            self.assertEqual([list(process.pdg)], flavour["options"])
            expected = process.evaluate(
                given["momenta"][own], given["alpha_s"][own], helicity_random=given["helicity_random"][own],
                flow_random=given["flow_random"][own], channel_random=given["diagram_random"][own],
                channel_weights=True)
            active = [number for number, (diagram, _) in described.items()
                      if flavour["index"] in diagram["active_flavors"]]
            numbers = np.array([next(n for n in active if described[n][1] == lines)
                                for lines in planned_diagrams(process)])
            self.assertEqual(sorted(numbers), sorted(active))
            assert_allclose(got["value"][own], expected.values, tolerance)
            assert_allclose(got["shares"][own][:, numbers], expected.channel_weights, atol=tolerance)
            assert_array_equal(np.delete(got["shares"][own], numbers, 1), 0)
            assert_array_equal(got["diagram"][own], numbers[expected.channels])
            assert_array_equal(np.array(entry["color_flows"])[got["flow"][own]], process.flows[expected.flows])
            assert_array_equal(np.array(entry["helicities"])[got["helicity"][own]],
                               process.helicities[expected.helicities])
        for diagram, flow in zip(got["diagram"][part], got["flow"][part]):
            self.assertIn(flow, described[diagram][0]["active_colors"])

    @contextmanager
    def assert_refused(self, status, words):
        with tempfile.TemporaryFile("w+") as log:
            saved = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                with self.assertRaises(Refusal) as caught:
                    yield
            finally:
                os.dup2(saved, 2)
                os.close(saved)
            log.seek(0)
            self.assertRegex(log.read(), words)
        self.assertEqual(caught.exception.args, (status,))


class OnTheCpu(Provider):
    def test_several_processes_in_one_program_after_a_move(self):
        loaded = []
        for text in "g g > t t~ g g", "g g > g g g", "t > b e+ ve", "u u~ > z", "g g > t t~, t > b w+", FOUR_QUARKS:
            folder, entries = self.set_up(text)
            folder = folder.rename(f"{folder} moved")
            loaded += [(self.load(folder, entry), entry) for entry in entries]
        for instance, entry in loaded:
            with self.subTest(entry["flavors"][0]["process"]):
                self.assert_right(instance, entry)
        self.assertEqual([loaded[0][0].fact(name) for name in FACTS[:6]], [0, 6, 105, 64, 24, [0, 0, 173, 173, 0, 0]])

    def test_a_copy_needs_nothing_outside_its_folder(self):
        folder, _ = self.set_up("g g > t t~")
        self.assertIn(f"libfpeme.so.0 => {folder}/libfpeme.so.0", self.call("ldd", folder / "libfpeme_umami.so").stdout)

    def test_flavours_share_a_library_if_they_share_a_phase_space(self):
        folder, entries = self.set_up("p p > t t~ j")
        self.assertEqual([(len(entry["flavors"]), entry["flavors"][0]["mirror"]) for entry in entries],
                         [(1, False), (4, True), (4, True), (4, True)])
        self.assert_right(self.load(folder, entries[1]), entries[1], count=9000)  # more than one window
        self.assertEqual([entry["outgoing"] for entry in self.set_up("define l = e- mu- ta- ve; l e+ > l e+")[1]],
                         [[11, -11], [12, -11], [15, -11]])

    def test_the_description_of_a_chain(self):
        (entry,) = self.set_up("e+ e- > z h, h > w+ w-, z > t t~ @7")[1]
        (channel,) = entry["channels"]
        self.assertEqual(sorted(channel["propagators"][index] for index in channel["on_shell_propagators"]), [23, 25])
        self.assertEqual((len(channel["propagators"]), entry["process_id"]), (3, 7))
        (entry,) = self.set_up("u d~ > b~ b w+ / u d a z g h QED=3")[1]
        self.assertIn([6, 24], [channel["propagators"] for channel in entry["channels"]])  # as they decay
        self.assertEqual([entry["pdg_color_types"][pdg] for pdg in ("6", "-5", "24")], [3, -3, 1])
        self.assertEqual((entry["masses"]["6"], entry["widths"]["6"], entry["alpha_s"]), (173, 1.4915, 0.118))

    def test_options_and_models_reach_the_library(self):
        card = self.write("card.dat", "DECAY 6 20\n")
        for text, options, settings in [
            ("g g > t t~", ["--param-card", card, "--t-channel-widths", "--nc", "4"],
             {"param_card": card, "t_channel_widths": True, "nc": 4}),
            ("e+ e- > w+ w-", ["--complex-masses", "--polbeam1", "30", "--polbeam2", "-80"],
             {"complex_masses": True, "polbeam1": 30, "polbeam2": -80}),
            ("g g > go go", ["--model", os.path.relpath(TOY, self.dir), "--precision", "float", "--isa", "scalar"],
             {"model": TOY, "precision": "float", "isa": "scalar"}),
            ("e+ e- > mu+ mu- $ z", ["--bwcutoff", "1000"], {"bwcutoff": 1000}),
        ]:
            with self.subTest(text):
                folder, (entry,) = self.set_up(text, *options)
                self.assert_right(self.load(folder, entry), entry, **settings)

    def test_a_process_with_only_a_contact_diagram(self):
        folder, (entry,) = self.set_up("h h > h h / h")
        self.assertEqual(entry["channels"][0]["vertices"], [["i1", "o0", "o1", "i0"]])
        given = self.draw(entry, 3)
        got = self.load(folder, entry).evaluate(**given)
        assert_allclose(got["value"], Process("h h > h h / h")(given["momenta"]))
        assert_array_equal([got["shares"][:, 0], got["diagram"]], [[1] * 3, [0] * 3])

    def test_a_named_diagram_decides_the_flow(self):
        for text in "g g > t t~", FOUR_QUARKS:
            folder, (entry,) = self.set_up(text)
            instance, given = self.load(folder, entry), self.draw(entry, 50)
            drawn = instance.evaluate(**given)
            half = np.where(np.arange(50) % 2, drawn["diagram"], -1)
            randoms = np.where(half < 0, given.pop("diagram_random"), 0)
            for got in instance.evaluate(diagram=drawn["diagram"], **given), instance.evaluate(
                    diagram=half, diagram_random=randoms, **given):
                for name, array in drawn.items():
                    assert_allclose(got[name], array, 1e-13)
            assert_array_equal(instance.evaluate(["helicity"], **given)["helicity"], drawn["helicity"])
            with self.assert_refused(FAILED, "has the diagram -1, and no random number"):
                instance.evaluate(diagram=half, **given)
            with self.assert_refused(FAILED, "has .* 99"):
                instance.evaluate(diagram=[99] * 50, diagram_random=randoms, **given)

    def test_each_instance_has_its_own_parameters(self):
        folder, (entry,) = self.set_up("g g > t t~")
        with ThreadPoolExecutor(4) as pool:
            first, second, *_ = pool.map(lambda _: self.load(folder, entry), range(4))
        light = self.load(folder, entry, self.write("light.dat", "Block mass\n 6 150\n"))
        second.set("mdl_mt", 200)
        self.assertEqual((first.get("MT"), second.get("MT"), second.fact("masses")[2]), (173, 200, 200))
        with self.assert_refused(FAILED, "mass 6 is -1"):
            second.set("MT", -1)
        with self.assert_refused(NO_SUCH_PARAMETER, "'MW' is not a free parameter"):
            second.set("MW", 80)
        for instance, mass in (first, 173), (second, 200), (light, 150):
            self.assert_right(instance, entry, parameters={"MT": mass})

    def test_a_card_that_the_description_does_not_fit_is_refused(self):
        massless = self.write("massless.dat", "Block mass\n 5 0\n")
        folder, (entry,) = self.set_up("b b~ > z z")
        with self.assert_refused(FAILED, "has other diagrams.*run fpe-me umami"):
            self.load(folder, entry, massless)
        folder, (entry,) = self.set_up("define q = u b; g q > g q", "--param-card", massless)
        with self.assert_refused(FAILED, "their masses differ"):
            self.load(folder, entry, self.write("massive.dat", "Block mass\n 5 4.7\n"))
        instance = self.load(folder, entry)
        with self.assert_refused(FAILED, "their masses differ"):
            instance.set("MB", 5)
        self.assertEqual(instance.get("MB"), 0)
        self.assert_right(instance, entry, param_card=massless)

    def test_a_bad_call_is_refused_with_its_cause(self):
        folder, (entry,) = self.set_up("g g > t t~")
        instance, given = self.load(folder, entry), self.draw(entry, 2)
        momenta = given["momenta"]
        for status, words, action in [
            (FAILED, "has no process", lambda: Instance(BUILD / "lib/libfpeme_umami.so", folder / "param_card.dat")),
            (FAILED, "cannot open .*none.dat", lambda: self.load(folder, entry, folder / "none.dat")),
            (NO_SUCH_FACT, r"\A\Z", lambda: instance.fact("squared_orders")),
            (NO_SUCH_INPUT, "key 6", lambda: instance.evaluate(helicity=[0, 0], **given)),
            (NO_SUCH_INPUT, "key 8", lambda: instance.evaluate(channel=[0, 0], **given)),
            (NO_SUCH_OUTPUT, "key 6", lambda: instance.evaluate(["cut"], **given)),
            (MISSING_INPUT, "no momenta", lambda: instance.evaluate(["value"], alpha_s=[1])),
            (MISSING_INPUT, "colour flows", lambda: instance.evaluate(["flow"], momenta=momenta)),
            (FAILED, "has the flavour 1", lambda: instance.evaluate(["value"], momenta=momenta, flavour=[0, 1])),
            (FAILED, "not from 0 to 1", lambda: instance.evaluate(**{**given, "diagram_random": [0, 2]})),
            (FAILED, "do not fit in the stride", instance.bind({}, {}, 2, 2, 1)),
        ]:
            with self.subTest(words), self.assert_refused(status, words):
                action()
        values = instance.evaluate(["value"], momenta=momenta, alpha_s=[-1, 0.118])["value"]
        assert_allclose(values, [np.nan, Process("g g > t t~")(momenta[1])])

    def test_the_command_loses_nothing(self):
        kept = self.write("used/param_card.dat", "mine")
        for status, words, arguments in [(1, "used is not empty", ["used", "g g > t t~"]),
                                         (1, "toop", ["new", "g g > toop"]),
                                         (2, "folder comes first", ["g g > t t~", "new"]),
                                         (2, "host has the threads", ["new", "g g > t t~", "--threads", "2"])]:
            result = self.call(FPE_ME, "umami", *arguments)
            self.assertEqual(result.returncode, status)
            self.assertIn(words, result.stderr)
        self.assertEqual((list(self.dir.rglob("*")), kept.read_text()), ([kept.parent, kept], "mine"))


class OnAGpu(Provider):
    """The driver and NVRTC are stand-ins over the emulated device, which checks every access to its memory."""

    def setUp(self):
        super().setUp()
        os.environ["FPE_ME_BAD_EVENTS"] = str(self.dir / "bad events")
        self.driver, _ = (ctypes.CDLL(BUILD / "tests/stand-in" / name) for name in ("libcuda.so.1", "libnvrtc.so.13"))

    def test_arrays_on_the_device(self):
        for text in "g g > t t~", "define q = u d; define q~ = u~ d~; q q~ > e+ e-", "e+ e- > mu+ mu- $ z":
            with self.subTest(text):
                folder, (entry,) = self.set_up(text, "--device", "cuda", "--bwcutoff", "1000")
                instance = self.load(folder, entry, memory=DeviceMemory(self.driver))
                self.assertEqual(instance.fact("device"), 1)
                self.assert_right(instance, entry, count=300, bwcutoff=1000)

    def test_events_that_the_device_cannot_finish_and_arrays_that_it_cannot_reach(self):
        folder, (entry,) = self.set_up("g g > t t~", "--device", "cuda")
        instance, given = self.load(folder, entry, memory=DeviceMemory(self.driver)), self.draw(entry, 9)
        given["alpha_s"][[2, 6]] = 1e7, -1
        got = instance.evaluate(**given)
        expected = Process("g g > t t~").evaluate(given["momenta"], given["alpha_s"], channel_weights=True)
        assert_allclose(got["value"], expected.values)
        assert_allclose(got["shares"][2], expected.channel_weights[2])
        assert_array_equal(np.loadtxt(self.dir / "bad events"), given["momenta"][6].ravel())
        with self.assert_refused(FAILED, "event 9 has the flavour 3"):
            instance.evaluate(**{**given, "flavour": [0] * 8 + [3]})
        with self.assert_refused(FAILED, "not an aligned array in the GPU's memory"):
            self.load(folder, entry).evaluate(["value"], momenta=given["momenta"])

    def test_the_emulated_device_takes_the_hosts_arrays(self):
        folder, (entry,) = self.set_up("g g > t t~", "--device", "cuda-emulated")
        instance = self.load(folder, entry)
        self.assertEqual(instance.fact("device"), 0)
        self.assert_right(instance, entry)


if __name__ == "__main__":
    main()
