"""UMAMI and the Python binding on a real GPU, against the CPU. It is skipped without one."""

import ctypes
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import ensure_numpy  # noqa: F401
import numpy as np
import test_umami
from harness import main
from host import DeviceMemory
from numpy.testing import assert_allclose, assert_array_equal

from libfpe import Process, Status, UnsupportedError

STRAIGHT, TILED = "g g > t t~", "g g > t t~ g"
TOLERANCE = 1e-9


class OnACard(test_umami.Provider):
    def setUp(self):
        super().setUp()
        os.environ["FPE_ME_BAD_EVENTS"] = str(self.dir / "bad events")
        try:
            Process(STRAIGHT, device="cuda")
        except UnsupportedError as error:
            self.skipTest(str(error))

    def on_the_device(self, text):
        folder, (entry,) = self.set_up(text, "--device", "cuda", "--bwcutoff", "1000")
        return self.load(folder, entry, memory=DeviceMemory(ctypes.CDLL("libcuda.so.1"))), entry

    def test_umami_with_arrays_on_the_device(self):
        for text in STRAIGHT, TILED, "define q = u d; define q~ = u~ d~; q q~ > e+ e-", "e+ e- > mu+ mu- $ z":
            with self.subTest(text):
                instance, entry = self.on_the_device(text)
                self.assertEqual(instance.fact("device"), 1)
                for count in 1, 1000:
                    self.assert_right(instance, entry, count, TOLERANCE, bwcutoff=1000)

    def test_umami_with_events_that_the_device_cannot_finish(self):
        instance, entry = self.on_the_device(STRAIGHT)
        given = self.draw(entry, 9)
        given["alpha_s"][[2, 6]] = 1e7, -1
        expected = Process(STRAIGHT).evaluate(given["momenta"], given["alpha_s"])
        assert_allclose(instance.evaluate(**given)["value"], expected.values, TOLERANCE)

    def test_python_from_threads_and_a_pickle_with_either_layout(self):
        for text in STRAIGHT, TILED:
            with self.subTest(text):
                cpu, gpu = Process(text), Process(text, device="cuda")
                momenta, random = cpu.rambo(1000, 1500)[0], np.random.default_rng(1).random((4, 1000))
                momenta[5, 2, 1] = np.nan
                given = {"alpha_s": 0.1 + 0.1 * random[0], "helicity_random": random[1], "flow_random": random[2],
                         "channel_random": random[3], "channel_weights": True}
                expected = cpu.evaluate(momenta, **given)
                good = expected.statuses < Status.SINGULAR
                with ThreadPoolExecutor(3) as pool:
                    calls = [pool.submit(process.evaluate, layout(momenta), **given) for process, layout in (
                        (gpu, np.array), (gpu, np.asfortranarray), (pickle.loads(pickle.dumps(gpu)), np.array))]
                for got in (call.result() for call in calls):
                    assert_allclose(got.values, expected.values, TOLERANCE)
                    assert_array_equal(got.statuses < Status.SINGULAR, good)
                    assert_allclose(got.channel_weights[good], expected.channel_weights[good], atol=TOLERANCE)
                    for name in "helicities", "flows", "channels":
                        assert_array_equal(getattr(got, name)[good], getattr(expected, name)[good])


if __name__ == "__main__":
    main()
