"""The CUDA back end as its users meet it: fpe-me, the bridge, the cache, and bad events."""

import ctypes
import json
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, ENGINE_FLAGS, FPE, FPE_ME, SOURCE, CommandTest, main

sys.path.append(str(SOURCE / "matrix_elements/tests"))
import test_bridge

STAND_IN = {"LD_LIBRARY_PATH": str(BUILD / "tests/stand-in")}
OVERFLOWING = BUILD / "tests/overflowing_plan"
PROCESS = "e+ e- > mu+ mu-"
EVENT = "50 0 0 50 50 0 0 -50 50 30 0 40 50 -30 0 -40\n"


class CommandsTest(CommandTest):
    def evaluate(self, device, events=EVENT, **env):
        return self.call(FPE_ME, "eval", PROCESS, "--device", device, input=events, env=env)

    def need_compiler_from_path(self):
        if ENGINE_FLAGS:
            self.skipTest("a sanitized build knows its compiler's path")

    def assert_right(self, result):
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertAlmostEqual(float(result.stdout) / float(self.evaluate("cpu").stdout), 1, 12)

    def test_asking_for_cuda_without_a_driver_says_so(self):
        try:
            ctypes.CDLL("libcuda.so.1")
            self.skipTest("this machine has a CUDA driver")
        except OSError:
            result = self.evaluate("cuda")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, r"\Afpe-me: .*there is no CUDA driver on this machine.*\n\Z")

    def test_the_emulated_device_without_a_compiler_says_so(self):
        self.need_compiler_from_path()
        result = self.evaluate("cuda-emulated", PATH="/none", FPE_ME_CACHE=str(self.dir))
        self.assertIn("needs a C compiler", result.stderr)

    def test_the_emulator_is_loaded_only_when_asked_for_and_moves_with_the_engine(self):
        moved = shutil.copytree(BUILD / "lib", self.dir / "a copy", symlinks=True)
        env = {"LD_LIBRARY_PATH": moved.name}
        self.assert_right(self.evaluate("cuda-emulated", **env))
        shutil.rmtree(moved / "fpe")
        self.assert_right(self.evaluate("cpu", **env))
        self.assertRegex(self.evaluate("cuda-emulated", **env).stderr, "cannot load .*a copy/fpe/")

    def test_selftest_info_and_bench(self):
        result = self.call(FPE_ME, "selftest", "--device", "cuda-emulated", PROCESS)
        self.assertIn("1 of 1 processes agree", result.stdout)
        result = self.call(FPE_ME, "info", "--device", "cuda", "--channels", PROCESS, env=STAND_IN)
        self.assertRegex(result.stdout, r"device +emulated device, sm_80; straight kernel")
        result = self.call(FPE_ME, "bench", "--device", "cuda-emulated", "--seconds", "0", PROCESS)
        header, row = result.stdout.splitlines()
        self.assertTrue(header.endswith("in kernels"))
        self.assertGreater(float(row.split()[-1]), float(row.split()[-5]))

    def test_nvrtc_is_found_in_a_toolkit_and_in_a_wheel(self):
        self.write("driver/libnvrtc.so.13", "")  # hides this machine's own
        shutil.copy(BUILD / "tests/stand-in/libcuda.so.1", self.dir / "driver")
        for folder in self.dir / "toolkit/lib64", self.dir / "wheel/lib":
            folder.mkdir(parents=True)
            shutil.copy(BUILD / "tests/stand-in/libnvrtc.so.13", folder)
            result = self.evaluate("cuda", LD_LIBRARY_PATH=str(self.dir / "driver"),
                                   CUDA_HOME=str(folder.parent), FPE_ME_CACHE=str(folder / "kernels"))
            self.assert_right(result)

    def counting_compiler(self):
        self.need_compiler_from_path()
        script = f'#!/bin/sh\necho >>"{self.dir}/compiled"\nexec "{shutil.which("cc")}" "$@"\n'
        self.write("bin/cc", script).chmod(0o755)
        return {"PATH": f"{self.dir}/bin:/usr/bin:/bin", "FPE_ME_CACHE": str(self.dir / "a cache/x")}

    def compilations(self):
        return len((self.dir / "compiled").read_text())

    def test_concurrent_jobs_compile_once_and_damage_is_a_miss(self):
        env = {**self.counting_compiler(), **STAND_IN}
        with ThreadPoolExecutor(8) as jobs:
            for result in jobs.map(lambda _: self.evaluate("cuda", **env), range(8)):
                self.assert_right(result)
        self.assertEqual(self.compilations(), 1)
        (entry,) = [path for path in (self.dir / "a cache/x").iterdir() if not path.suffix]
        sound = entry.read_bytes()
        flipped = sound[:100] + bytes([sound[100] ^ 1]) + sound[101:]
        for count, damaged in enumerate([sound[:50], flipped, sound[:-1] + b"?"], start=2):
            entry.write_bytes(damaged)
            self.assert_right(self.evaluate("cuda", **env))
            self.assert_right(self.evaluate("cuda", **env))
            self.assertEqual(self.compilations(), count)

    def test_the_cache_is_in_the_home_folder_by_default(self):
        env = {"FPE_ME_CACHE": "", "XDG_CACHE_HOME": "", "HOME": str(self.dir)}
        self.assert_right(self.evaluate("cuda-emulated", **env))
        self.assertEqual(len(list((self.dir / ".cache/libfpe").iterdir())), 2)

    def test_bad_events_are_told_and_saved(self):
        result = self.evaluate("cuda-emulated", EVENT + 7 * EVENT.replace("30", "nan"))
        self.assertEqual(result.stdout.split()[1:], 7 * ["nan"])
        self.assertIn("GPU event 2 has bad input; its replay on the CPU is clean", result.stderr)
        self.assertEqual(result.stderr.count("GPU event"), 5)
        again = self.call(FPE_ME, "eval", PROCESS, "gpu-bad-events.txt")
        self.assertEqual(again.stdout.split(), 7 * ["nan"])

        result = self.evaluate("cuda-emulated", 16 * "0 ", FPE_ME_BAD_EVENTS="none/x")
        self.assertRegex(result.stderr, "is singular.*cannot save it in none/x: No such file")

    def test_a_clean_replay_gives_the_value_and_a_command_that_repeats_it(self):
        result = self.call(OVERFLOWING, "gpu only")
        self.assertEqual(
            result.stderr,
            "user: GPU event 41 gave a NaN or an infinity; its replay on the CPU is clean, and its "
            "value is used; saved in gpu-bad-events.txt\n",
        )
        status, value = result.stdout.split()
        comment = (self.dir / "gpu-bad-events.txt").read_text().splitlines()[0]
        again = self.call(FPE_ME, *shlex.split(comment.split(": fpe-me ")[1]), "gpu-bad-events.txt")
        self.assertEqual(status, "1")
        self.assertAlmostEqual(float(again.stdout) / float(value), 1, 12)

    def test_a_replay_that_raises_an_exception_is_flagged(self):
        result = self.call(OVERFLOWING)
        self.assertEqual(result.stdout, "2 nan\n")
        self.assertRegex(result.stderr, "GPU event 41 .* raises an exception")

    def test_under_fpe_run_only_a_replay_that_traps_is_a_finding(self):
        if not FPE.exists():
            self.skipTest("this build has no fpe")
        self.assertEqual(self.call(FPE, "run", "--", OVERFLOWING, "gpu only").returncode, 0)
        result = self.call(FPE, "run", "--out", "out", "--", OVERFLOWING)
        self.assertIn("GPU event 41", result.stderr)
        report = self.call(FPE, "report", "out", "--format", "json")
        (finding,) = json.loads(report.stdout)["findings"]
        self.assertEqual(finding["kind"], "overflow")
        self.assertTrue(finding["blame"]["file"].endswith("kernels/vertices.h"))
        self.assertGreater(finding["blame"]["line"], 0)


class CudaBridgeTest(CommandTest):
    def test_it_takes_the_gpu_in_place_of_a_cuda_library(self):
        if ENGINE_FLAGS:
            self.skipTest("the stand-in's compiler cannot run with a sanitized bridge preloaded")
        bridge = test_bridge.BridgeTest()
        self.addCleanup(bridge.doCleanups)
        bridge.setUp()
        library = shutil.copy(bridge.stand_in, bridge.dir / "libmg5amc_uux_ttxg_cuda.so")
        bridge.program = bridge.link(library, "madevent_cuda")
        ours = bridge.drive(**STAND_IN)
        self.assertRegex(ours.stderr, r"\Alibfpeme: running .* on emulated device, sm_80; .* agree")
        bridge.assert_same(ours, bridge.drive(engine=False))


if __name__ == "__main__":
    main()
