"""A process, evaluated on numpy arrays."""

from __future__ import annotations

import ctypes
import enum
import math
import os
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Literal, Mapping, NamedTuple, Sequence, get_args

import numpy as np

from ._events import Events, read_events
from ._frames import in_frame
from ._library import BadArgumentError, Batch, Extras, Options, c_integer, c_string, checked, engine
from ._model import BWCUTOFF, FilePath, Model, ModelSettings, ParameterKey

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

# In the order of fpe/me.h's enumerations.
Precision = Literal["double", "mixed", "float", "extended"]
Isa = Literal["best", "scalar", "sse4", "avx2", "avx512", "neon"]
Device = Literal["cpu", "cuda", "cuda-emulated"]

FLOPS_IN_A_CALL = 2e10  # on each thread. Python sees Ctrl-C between calls.


class Status(enum.IntEnum):
    OK = 0
    RECOMPUTED = 1
    """Right, but it took a higher precision or range than was asked for."""
    SINGULAR = 2
    """On a pole, or past the range of a double: the value is NaN."""
    BAD_INPUT = 3
    """A NaN, an infinity, or a negative energy or alpha_s: the value is NaN."""


class Propagator(NamedTuple):
    legs: tuple[int, ...]
    """Those on one side of it, from 0."""
    pdg: int


class Results(NamedTuple):
    """Each has an entry for each event, or is None if it was not asked for. Indices are from 0."""

    values: NDArray[np.float64]
    statuses: NDArray[np.uint8]
    helicities: NDArray[np.int32] | None
    flows: NDArray[np.int32] | None
    channels: NDArray[np.int32] | None
    channel_weights: NDArray[np.float64] | None
    """[events][channels]: each diagram's share of all diagrams."""


class _Plan:
    """The engine's process. It serves only the OS process that made it, since a fork may catch its locks held."""

    def __init__(self, model: Model, text: str, options: Options) -> None:
        self.handle = ctypes.c_void_p()
        checked(engine.fpe_me_process_create, model.handle, c_string(text), options, self.handle)
        weakref.finalize(self, _destroy, self.handle, os.getpid()).atexit = False  # a thread may still use it
        self.info = engine.fpe_me_process_info(self.handle).contents
        # After a fork, libgomp hangs in any thread that had led a team before it.
        self.leader = ThreadPoolExecutor(1) if options.threads > 1 else None
        events = int(FLOPS_IN_A_CALL / max(self.info.flops, 1))
        self.step = None if options.device else (events // 64 + 1) * 64 * options.threads

    def evaluate(self, count: int, arrays: dict[str, NDArray[Any]], momentum_stride: int) -> None:
        """`arrays` have the names of the fields of a batch and its extras, and events as their first axis."""
        step = self.step or count or 1
        for first in range(0, count, step):
            batch = Batch(min(step, count - first))
            extras = Extras(momentum_stride, gs_is_alpha_s=True, counts_from_zero=True, share_stride=count)
            for name, array in arrays.items():
                setattr(batch if hasattr(Batch, name) else extras, name, array.ctypes.data + first * array.strides[0])
            try:
                self._lead(batch, extras, arrays)
            except BadArgumentError as error:
                raise BadArgumentError(f"{error} (event 1 is at index {first})") from None

    def _lead(self, *arguments: Any) -> None:
        try:
            future = self.leader.submit(self._run, *arguments) if self.leader else None
        except RuntimeError:  # Executors take no work once the main thread has ended, while other threads go on.
            future = None
        if future:
            future.result()
        else:
            self._run(*arguments)

    def _run(self, batch: Batch, extras: Extras, kept_alive: object) -> None:
        checked(engine.fpe_me_process_evaluate_with, self.handle, batch, extras)


def _destroy(handle: ctypes.c_void_p, owner: int) -> None:
    if os.getpid() == owner:
        engine.fpe_me_process_destroy(handle)


def _word(name: str, word: str, words: Any) -> int:
    if word not in get_args(words):
        raise BadArgumentError(f"{name}: {word!r} is not one of {', '.join(get_args(words))}")
    return get_args(words).index(word)


def _numbers(name: str, given: ArrayLike, kinds: str = "iuf") -> NDArray[Any]:
    array = np.asarray(given)
    if array.dtype.kind not in kinds:
        raise TypeError(f"{name} must be {'real numbers' if 'f' in kinds else 'integers'}, not {array.dtype}")
    return array


def _for_each_event(name: str, array: NDArray[Any], shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    try:
        spread = array if array.shape == shape else np.broadcast_to(array, shape)
    except ValueError:
        raise BadArgumentError(f"{name} has the shape {array.shape}, and the events {shape}") from None
    return np.require(spread, dtype, ["C", "A"]).reshape(-1)


class Process:
    """A process in MadGraph's syntax. Calling it gives the squared amplitudes, summed and averaged.

    It does not change once it is made. Any number of threads may use it, and it may be pickled or forked.
    The options are those of the fpe-me command. `parameters` come after the card, by name or SLHA address:
    `{"MT": 172.5, ("decay", 6): 1.4}`.
    """

    def __init__(self, text: str, model: FilePath | None = None, param_card: FilePath | None = None, *,
                 parameters: Mapping[ParameterKey, float] | Mapping[str, float] | None = None,
                 complex_masses: bool = False, t_channel_widths: bool = False, polbeam1: float = 0,
                 polbeam2: float = 0, bwcutoff: float = BWCUTOFF, nc: int = 3, precision: Precision = "double",
                 isa: Isa = "best", device: Device = "cpu", threads: int = 1) -> None:
        for name, value in ("nc", nc), ("threads", threads):
            if c_integer(name, value) < 1:
                raise BadArgumentError(f"{name} is {value}, and must be positive")
        settings = ModelSettings.gather(model, param_card, parameters, complex_masses, t_channel_widths,
                                        (polbeam1, polbeam2), bwcutoff)
        self.__setstate__((text, settings, (nc, _word("precision", precision, Precision), _word("isa", isa, Isa),
                                            _word("device", device, Device), threads)))

    def __getstate__(self) -> tuple[str, ModelSettings, tuple[int, ...]]:
        return self.text, self._settings, self._options

    def __setstate__(self, state: tuple[str, ModelSettings, tuple[int, ...]]) -> None:
        self.text, self._settings, self._options = state
        self._model = Model(self._settings)
        self._plans: dict[tuple[int, bool], _Plan] = {}
        info = self._plan().info
        tables = info.numbering
        self.legs: int = info.legs
        self.incoming: int = info.incoming
        self.pdg: tuple[int, ...] = tuple(info.pdg[:info.legs])
        self.masses: tuple[float, ...] = tuple(info.mass[:info.legs])
        self.alpha_s: float = info.default_gs ** 2 / (4 * math.pi)
        self.helicities: NDArray[np.int8] = np.ctypeslib.as_array(
            tables.helicities, (tables.helicity_count, info.legs)).copy()
        self.flows: NDArray[np.int32] = np.ctypeslib.as_array(tables.flows, (tables.flow_count, info.legs, 2)).copy()

    def __repr__(self) -> str:
        return f"<libfpe.Process {self.text!r}>"

    def _plan(self, channels: bool = False) -> _Plan:
        """Threads that race here plan twice, which is better than a lock that a fork may catch held."""
        key = os.getpid(), channels
        return self._plans.get(key) or self._plans.setdefault(
            key, _Plan(self._model, self.text, Options(*self._options, channels)))

    @property
    def parameters(self) -> dict[str, float]:
        """The model's free parameters."""
        return {name: each.value for name, each in self._model.parameters().items()}

    @property
    def channels(self) -> list[tuple[Propagator, ...]]:
        """Each diagram of three-point vertices, as its propagators."""
        tables, count = self._plan(channels=True).info.numbering, self.legs - 3
        lines = [Propagator(tuple(leg for leg in range(self.legs) if each.legs >> leg & 1), abs(each.pdg))
                 for each in tables.channels[:tables.channel_count * count]]
        return [tuple(lines[row * count:(row + 1) * count]) for row in range(tables.channel_count)]

    def __call__(self, momenta: ArrayLike, alpha_s: ArrayLike | None = None) -> NDArray[np.float64]:
        """The value of each event of `momenta`, which is [...][legs][E, px, py, pz] in GeV.

        An event that is singular or bad input gives NaN and a RuntimeWarning.
        """
        values, statuses = self.evaluate(momenta, alpha_s)[:2]
        if statuses.max(initial=0) >= Status.SINGULAR:
            flagged = np.flatnonzero(statuses >= Status.SINGULAR)
            status = Status(int(statuses.flat[flagged[0]]))
            warnings.warn(f"{self.text}: {len(flagged)} of {values.size} values are NaN; the first, at index "
                          f"{flagged[0]}, is {status.name}", RuntimeWarning, stacklevel=2)
        return values

    def evaluate(self, momenta: ArrayLike, alpha_s: ArrayLike | None = None, *,
                 helicity_random: ArrayLike | None = None, flow_random: ArrayLike | None = None,
                 channel_random: ArrayLike | None = None, channel: ArrayLike | None = None,
                 channel_weights: bool = False) -> Results:
        """Values, statuses, and a choice for each kind of random number, from 0 to 1, that is given.

        `channel` multiplies each value by that channel's weight. A flow is one that the drawn channel allows, or
        failing that the given one. Arrays broadcast to the events' shape.
        """
        events = _numbers("momenta", momenta)
        if events.shape[-2:] != (self.legs, 4):
            raise BadArgumentError(f"momenta have the shape {events.shape}, and {self.text} needs "
                                   f"(..., {self.legs}, 4): E, px, py, pz for each leg")
        shape, count = events.shape[:-2], events.size // (4 * self.legs)
        in_columns = events.ndim == 3 and events.flags.f_contiguous
        events = np.require(events, np.float64, ["F" if in_columns else "C", "A"])
        arrays = {"momenta": events if in_columns else events.reshape(count, 4 * self.legs),
                  "values": np.empty(count), "statuses": np.empty(count, np.uint8)}
        if alpha_s is not None:
            arrays["gs"] = _for_each_event("alpha_s", _numbers("alpha_s", alpha_s), shape, np.float64)
        for name, given, choices in (("helicity_random", helicity_random, "helicities"),
                                     ("flow_random", flow_random, "flows"),
                                     ("channel_random", channel_random, "chosen_channels")):
            if given is not None:
                arrays[name] = _for_each_event(name, _numbers(name, given), shape, np.float64)
                arrays[choices] = np.empty(count, np.int32)
        plan = self._plan(channel is not None or channel_random is not None or bool(channel_weights))
        channel_count = plan.info.numbering.channel_count
        if channel is not None:
            indices = _numbers("channel", channel, "iu")
            if indices.size and not 0 <= indices.min() <= indices.max() < channel_count:
                raise BadArgumentError(f"channels go from {indices.min()} to {indices.max()}, and {self.text} has "
                                       f"{channel_count}, numbered from 0")
            arrays["channels"] = _for_each_event("channel", indices, shape, np.int32)
        if channel_weights:
            arrays["shares"] = np.empty((count, channel_count), order="F")
        plan.evaluate(count, arrays, count if in_columns else 0)

        def shaped(name: str) -> Any:
            return arrays[name].reshape(shape + arrays[name].shape[1:]) if name in arrays else None

        return Results(*map(shaped, ("values", "statuses", "helicities", "flows", "chosen_channels", "shares")))

    def rambo(self, count: int, energy: float, seed: int = 1) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The momenta and weights of flat events at a total energy. The mean weight is the volume of phase space.

        Below the threshold all are zero. A decay, or a process with one outgoing leg, has its own energy.
        """
        if not 0 <= float(energy) < 1e50:
            raise BadArgumentError(f"the energy is {energy}, and must be from 0 to 1e50 GeV")
        momenta, state, info = np.empty((count, self.legs, 4)), ctypes.c_uint64(seed), self._plan().info
        start, size = momenta.ctypes.data, 4 * self.legs * momenta.itemsize
        weights = (engine.fpe_me_rambo(state, info, energy, start + event * size) for event in range(count))
        return momenta, np.fromiter(weights, np.float64, count)

    def read_events(self, path: FilePath, *, skip_others: bool = False,
                    me_frame: Sequence[int] | None = None) -> Events:
        """The events of a Les Houches file, gzipped or not. Particles are matched to the legs by PDG code.

        An event of another process is an error, unless `skip_others` leaves it out. `me_frame` boosts the momenta to
        the rest frame of some legs, numbered from 1 as in a run card. A process with polarised particles is always
        boosted, since they are defined there: by default as the file's run card says, or else to the collision's frame.
        """
        with self._model.subprocesses(self.text) as own:
            events, files_frame = read_events(path, own, self.legs, skip_others)
        if me_frame is None and "{" in self.text:
            me_frame = files_frame or range(1, self.incoming + 1)
        return events if me_frame is None else events._replace(
            momenta=in_frame(events.momenta, self.incoming, me_frame))


class Subprocess(NamedTuple):
    text: str
    """For `Process`, with the orders that it has within the whole."""
    number: int
    """The N of its "@N", or else its process's place in the text, from 1."""
    pdg: tuple[int, ...]
    has_mirror: bool
    """It also stands for the subprocess with the two incoming particles exchanged."""


def subprocesses(text: str, model: FilePath | None = None, param_card: FilePath | None = None) -> list[Subprocess]:
    """Those that have diagrams, of a text such as "p p > t t~ j"."""
    found: list[Subprocess] = []
    with Model(ModelSettings.gather(model, param_card)).subprocesses(text) as handle:
        while pointer := engine.fpe_me_subprocesses_get(handle, len(found)):
            each = pointer.contents
            found.append(Subprocess(each.text.decode(), each.number, tuple(each.pdg[:each.legs]), each.has_mirror))
    return found
