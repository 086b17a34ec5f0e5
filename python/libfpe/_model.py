"""A model and its parameters, as settings that can be pickled and as the engine's object."""

from __future__ import annotations

import os
import re
import tempfile
import weakref
from ctypes import c_void_p
from typing import Mapping, NamedTuple, Tuple, Union

from ._events import open_maybe_gzipped
from ._library import BadArgumentError, Error, Parameter, TooLargeError, c_integer, c_string, checked, engine

ParameterKey = Union[str, Tuple[str, int]]
MOST_CARD_BYTES = 16 << 20


class Card(NamedTuple):
    """A card's content, so that a pickle or a later plan does not depend on its file."""

    name: str
    content: bytes

    @staticmethod
    def read(path: str | os.PathLike[str]) -> Card:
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


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.handle = c_void_p()
        name = None if settings.name is None else c_string(settings.name)
        checked(engine.fpe_me_model_open, name, bool(settings.complex_masses), self.handle)
        weakref.finalize(self, engine.fpe_me_model_destroy, self.handle).atexit = False  # a thread may still use it
        if settings.card:
            self._read(settings.card)
        for key, value in settings.parameters.items():
            block, index = self._address_of(key) if isinstance(key, str) else key
            checked(engine.fpe_me_model_set, self.handle, c_string(block.lower()), c_integer(block, index),
                    float(value))
        engine.fpe_me_model_set_t_channel_widths(self.handle, settings.t_channel_widths)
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

    def parameters(self) -> dict[str, Parameter]:
        found: list[Parameter] = []
        while engine.fpe_me_model_parameter(self.handle, len(found), parameter := Parameter()):
            found.append(parameter)
        return {each.name.decode(): each for each in found}

    def _address_of(self, name: str) -> tuple[str, int]:
        known = self.parameters()
        found = known.get(name) or {key.lower(): each for key, each in known.items()}.get(name.lower())
        if not found:
            raise BadArgumentError(f"{name!r} is not a free parameter: the model has {', '.join(known)}")
        if found.index_count != 1:
            raise BadArgumentError(f"{name} is an entry of a matrix, which only a card can set")
        return found.block.decode(), found.indices[0]
