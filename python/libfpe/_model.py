"""A model and its parameters, as settings that can be pickled and as the engine's object."""

from __future__ import annotations

import os
import re
import tempfile
import weakref
from contextlib import contextmanager
from ctypes import c_void_p
from typing import Any, Iterator, Mapping, NamedTuple, Tuple, Union

from ._events import open_maybe_gzipped
from ._library import BadArgumentError, Error, Parameter, TooLargeError, c_integer, c_string, checked, engine

ParameterKey = Union[str, Tuple[str, int]]
FilePath = Union[str, "os.PathLike[str]"]
MOST_CARD_BYTES = 16 << 20
BWCUTOFF = 15


class Card(NamedTuple):
    """A card's content, so that a pickle or a later plan does not depend on its file."""

    name: str
    content: bytes

    @staticmethod
    def read(path: FilePath) -> Card:
        with open_maybe_gzipped(path) as file:
            content = file.read(MOST_CARD_BYTES + 1)
        if end := re.search(rb"(?:^|[\r\n])[ \t]*</slha>", content, re.IGNORECASE):  # events may follow
            content = content[:end.end()]
        if len(content) > MOST_CARD_BYTES:
            raise TooLargeError(f"{os.fspath(path)}: a card may have at most {MOST_CARD_BYTES >> 20} MiB")
        return Card(os.fspath(path), content)


class ModelSettings(NamedTuple):
    name: str | None
    card: Card | None
    parameters: Mapping[ParameterKey, float]
    complex_masses: bool
    t_channel_widths: bool
    polbeams: tuple[float, float]
    bwcutoff: float

    @staticmethod
    def gather(model: FilePath | None = None, param_card: FilePath | None = None,
               parameters: Mapping[Any, float] | None = None, complex_masses: bool = False,
               t_channel_widths: bool = False, polbeams: tuple[float, float] = (0, 0),
               bwcutoff: float = BWCUTOFF) -> ModelSettings:
        return ModelSettings(None if model is None else os.path.abspath(model),
                             None if param_card is None else Card.read(param_card), dict(parameters or {}),
                             complex_masses, t_channel_widths, polbeams, bwcutoff)


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.handle = c_void_p()
        name = None if settings.name is None else c_string(settings.name)
        checked(engine.fpe_me_model_open, name, bool(settings.complex_masses), self.handle)
        weakref.finalize(self, engine.fpe_me_model_destroy, self.handle).atexit = False  # a thread may still use it
        if settings.card:
            self._read(settings.card)
        for key, value in settings.parameters.items():
            if not isinstance(key, (str, tuple)):
                raise BadArgumentError(f"the parameter {key!r} is neither a name nor an address such as ('mass', 6)")
            block, index = self._address_of(key) if isinstance(key, str) else key
            checked(engine.fpe_me_model_set, self.handle, c_string(block.lower()), c_integer(block, index),
                    float(value))
        engine.fpe_me_model_set_t_channel_widths(self.handle, settings.t_channel_widths)
        checked(engine.fpe_me_model_set_bwcutoff, self.handle, float(settings.bwcutoff))
        for beam, percent in enumerate(settings.polbeams, 1):
            checked(engine.fpe_me_model_set_polarisation, self.handle, beam, percent / 100)

    def _read(self, card: Card) -> None:
        with tempfile.NamedTemporaryFile() as file:
            file.write(card.content)
            file.flush()
            try:
                checked(engine.fpe_me_model_read_card, self.handle, c_string(file.name))
            except Error as error:
                raise type(error)(str(error).replace(file.name, card.name)) from None

    @contextmanager
    def subprocesses(self, text: str) -> Iterator[c_void_p]:
        checked(engine.fpe_me_subprocesses_create, self.handle, c_string(text), handle := c_void_p())
        try:
            yield handle
        finally:
            engine.fpe_me_subprocesses_destroy(handle)

    def parameters(self) -> dict[str, Parameter]:
        found: list[Parameter] = []
        while engine.fpe_me_model_parameter(self.handle, len(found), parameter := Parameter()):
            found.append(parameter)
        return {each.name.decode(): each for each in found}

    def _address_of(self, name: str) -> tuple[str, int]:
        known = self.parameters()
        bare = re.sub("(?i)^mdl_", "", name)  # MadGraph's prefix
        found = known.get(name) or known.get(bare) or {
            key.lower(): each for key, each in known.items()}.get(bare.lower())
        if not found:
            raise BadArgumentError(f"{name!r} is not a free parameter: the model has {', '.join(known)}")
        if found.index_count != 1:
            raise BadArgumentError(f"{name} is an entry of a matrix, which only a card can set")
        return found.block.decode(), found.indices[0]
