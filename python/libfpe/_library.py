"""fpe/me.h for ctypes, which lets go of the interpreter's lock in every call. A test checks the structures."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, Structure, c_bool, c_char_p, c_double, c_int, c_int8, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

MAX_LEGS = 10


class Error(Exception):
    """A failure of the engine. Its text names the cause."""


class BadArgumentError(Error, ValueError):
    """A malformed process, card, option or array."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but not something that this engine, build or machine can do."""


class TooLargeError(Error):
    """Past a stated limit of size."""


class SystemFailureError(Error, OSError):
    """A failure of a file, the memory or a device."""


class Parameter(Structure):
    _fields_ = [("name", c_char_p), ("block", c_char_p), ("index_count", c_int), ("indices", POINTER(c_int)),
                ("value", c_double)]


class Propagator(Structure):
    _fields_ = [("legs", c_uint32), ("pdg", c_int32)]


class Numbering(Structure):
    _fields_ = [("helicity_count", c_size_t), ("helicities", POINTER(c_int8)), ("flow_count", c_size_t),
                ("flows", POINTER(c_int32)), ("channel_count", c_size_t), ("channels", POINTER(Propagator)),
                ("allowed_flows", c_void_p)]


class Options(Structure):
    _fields_ = [("colours", c_int), ("precision", c_int), ("isa", c_int), ("device", c_int), ("threads", c_int),
                ("channels", c_bool), ("numbering", Numbering), ("on_replay", c_void_p), ("replay_context", c_void_p)]


class Info(Structure):
    _fields_ = [("legs", c_int), ("incoming", c_int), ("pdg", c_int32 * MAX_LEGS), ("mass", c_double * MAX_LEGS),
                ("numbering", Numbering), ("nonzero_helicities", c_size_t), ("denominator", c_double),
                ("default_gs", c_double), ("precision", c_int), ("isa", c_int), ("lanes", c_int),
                ("currents", c_size_t), ("flops", c_double), ("workspace_bytes", c_size_t), ("gpu", c_char_p),
                ("decay_legs", c_uint32 * MAX_LEGS)]


class Batch(Structure):
    _fields_ = [("count", c_size_t), *((name, c_void_p) for name in (
        "momenta", "gs", "channels", "flow_channels", "helicity_random", "flow_random", "values", "helicities",
        "flows", "statuses"))]


class Extras(Structure):
    _fields_ = [("momentum_stride", c_size_t), ("gs_is_alpha_s", c_bool), ("counts_from_zero", c_bool),
                ("shares", c_void_p), ("flow_shares", c_void_p), ("share_stride", c_size_t),
                ("signs_by_helicity", c_bool), ("channel_random", c_void_p), ("chosen_channels", c_void_p),
                ("is_resident", c_bool), ("stream", c_void_p)]


class Subprocess(Structure):
    _fields_ = [("text", c_char_p), ("number", c_int), ("legs", c_int), ("incoming", c_int),
                ("pdg", c_int32 * MAX_LEGS), ("has_mirror", c_bool)]


class Particle(Structure):
    _fields_ = [("pdg", c_int32), ("status", c_int32), ("mother", c_int32), ("momentum", c_double * 4)]


def _load() -> ctypes.CDLL:
    """The engine that came with this package: in the folder of libraries above it, or in its prefix's."""
    name, package = "libfpeme.so.0", Path(__file__).resolve().parent
    for folder in list(package.parents)[:5]:
        for path in (folder / name, *sorted(folder.glob(f"lib*/{name}")), *folder.glob(f"lib/*-linux-*/{name}")):
            if path.is_file():
                return ctypes.CDLL(str(path))
    raise ImportError(f"there is no {name} above {package}: import libfpe from a build or an installation")


engine = _load()


def _declare(name: str, result: Any, *parameters: Any) -> None:
    function = getattr(engine, f"fpe_me_{name}")
    function.restype, function.argtypes = result, parameters


_declare("model_open", c_int, c_char_p, c_int, POINTER(c_void_p), c_char_p)
_declare("model_destroy", None, c_void_p)
_declare("model_read_card", c_int, c_void_p, c_char_p, c_char_p)
_declare("model_set", c_int, c_void_p, c_char_p, c_int, c_double, c_char_p)
_declare("model_parameter", c_bool, c_void_p, c_size_t, POINTER(Parameter))
_declare("model_set_t_channel_widths", None, c_void_p, c_bool)
_declare("model_set_polarisation", c_int, c_void_p, c_int, c_double, c_char_p)
_declare("model_set_bwcutoff", c_int, c_void_p, c_double, c_char_p)
_declare("subprocesses_create", c_int, c_void_p, c_char_p, POINTER(c_void_p), c_char_p)
_declare("subprocesses_destroy", None, c_void_p)
_declare("subprocesses_get", POINTER(Subprocess), c_void_p, c_size_t)
_declare("subprocesses_match", c_bool, c_void_p, c_int, POINTER(Particle), c_size_t, POINTER(c_size_t), c_void_p)
_declare("process_create", c_int, c_void_p, c_char_p, POINTER(Options), POINTER(c_void_p), c_char_p)
_declare("process_destroy", None, c_void_p)
_declare("process_info", POINTER(Info), c_void_p)
_declare("process_evaluate_with", c_int, c_void_p, POINTER(Batch), POINTER(Extras), c_char_p)
_declare("rambo", c_double, POINTER(ctypes.c_uint64), POINTER(Info), c_double, c_void_p)


def checked(function: Any, *arguments: Any) -> None:
    """Calls a function whose last parameter is an fpe_me_error, and raises its failure."""
    message = ctypes.create_string_buffer(512)
    if code := function(*arguments, message):
        kinds = BadArgumentError, UnsupportedError, TooLargeError, SystemFailureError
        raise kinds[code - 1](message.value.decode(errors="replace"))


def c_string(text: str | os.PathLike[str]) -> bytes:
    if b"\0" in (encoded := os.fsencode(text)):
        raise BadArgumentError(f"{text!r} has a null character")
    return encoded


def c_integer(name: str, value: int) -> int:
    """ctypes would wrap one that does not fit."""
    if c_int(value).value != value:
        raise BadArgumentError(f"{name} is {value}, which is out of range")
    return value
