"""A UMAMI host, written from the interface's own description and not from abi.h."""

import ctypes
from ctypes import byref, c_double, c_int, c_size_t, c_void_p

import numpy as np

INPUTS = ["momenta", "alpha_s", "flavour", "flow_random", "helicity_random", "diagram_random", "helicity", "diagram",
          "channel"]
OUTPUTS = ["value", "shares", "flow", "helicity", "diagram", "stream", "cut"]
FACTS = ["device", "legs", "diagrams", "helicities", "flows", "masses", "squared_orders"]
UNTOUCHED = -7


class Refusal(Exception):
    """Its argument is the status."""


def succeed(status):
    if status:
        raise Refusal(status)


class HostMemory:
    stream = None

    def address(self, array):
        return array.ctypes.data

    def finish(self):
        pass


class DeviceMemory:
    """Arrays on a CUDA device, whose copies are left waiting in a stream."""

    def __init__(self, driver):
        self.driver, self.arrays, self.stream, context = driver, [], c_void_p(), c_void_p()
        succeed(driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(byref(context), 0)
                or driver.cuCtxPushCurrent_v2(context) or driver.cuStreamCreate(byref(self.stream), 1))

    def address(self, array):
        pointer, size = c_void_p(), c_size_t(array.nbytes)
        succeed(self.driver.cuMemAlloc_v2(byref(pointer), size)
                or self.driver.cuMemcpyHtoDAsync_v2(pointer, c_void_p(array.ctypes.data), size, self.stream))
        self.arrays.append((array, pointer, size))
        return pointer.value

    def finish(self):
        while self.arrays:
            array, pointer, size = self.arrays.pop()
            succeed(self.driver.cuMemcpyDtoHAsync_v2(c_void_p(array.ctypes.data), pointer, size, self.stream)
                    or self.driver.cuStreamSynchronize(self.stream) or self.driver.cuMemFree_v2(pointer))


class Instance:
    def __init__(self, path, card, memory=None):
        self.library, self.handle, self.memory = ctypes.CDLL(str(path)), c_void_p(), memory or HostMemory()
        succeed(self.library.umami_initialize(byref(self.handle), bytes(card)))

    def close(self):
        succeed(self.library.umami_free(self.handle))

    def fact(self, name):
        result = (c_double * self.fact("legs"))() if name == "masses" else (c_int * 1)()
        succeed(self.library.umami_get_meta(FACTS.index(name), result))
        return list(result) if name == "masses" else result[0]

    def set(self, name, value):
        succeed(self.library.umami_set_parameter(self.handle, name.encode(), c_double(value), c_double(0)))

    def get(self, name):
        value = c_double()
        succeed(self.library.umami_get_parameter(self.handle, name.encode(), byref(value), None))
        return value.value

    def bind(self, inputs, outputs, count, stride, offset):
        """A function that makes the call. Arrays have events as their first axis, in Fortran order."""
        def lists(names, arrays, more=()):
            pairs = [*((names.index(name), self.memory.address(array)) for name, array in arrays.items()), *more]
            return (c_size_t(len(pairs)), (c_int * len(pairs))(*(key for key, _ in pairs)),
                    (c_void_p * len(pairs))(*(address for _, address in pairs)))

        stream = [(OUTPUTS.index("stream"), self.memory.stream)] if self.memory.stream else []
        arguments = (*map(c_size_t, (count, stride, offset)), *lists(INPUTS, inputs), *lists(OUTPUTS, outputs, stream))
        return lambda: succeed(self.library.umami_matrix_element(self.handle, *arguments))

    def make_outputs(self, names, count):
        return {name: np.full((count, self.fact("diagrams")) if name == "shares" else count, UNTOUCHED,
                              float if name in ("value", "shares") else np.int32, "F") for name in names}

    def evaluate(self, names=OUTPUTS[:5], part=slice(None), **inputs):
        inputs = {name: np.array(array, np.int32 if name in ("flavour", "diagram") else float, order="F")
                  for name, array in inputs.items()}
        stride = len(next(iter(inputs.values())))
        outputs, events = self.make_outputs(names, stride), range(stride)[part]
        try:
            self.bind(inputs, outputs, len(events), stride, events.start)()
        finally:
            self.memory.finish()
        return outputs
