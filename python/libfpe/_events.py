"""Reads the events of one process from a Les Houches file."""

from __future__ import annotations

import gzip
import io
import os
import re
import zlib
from array import array
from contextlib import contextmanager
from ctypes import c_double, c_size_t, c_void_p
from typing import TYPE_CHECKING, Iterator, NamedTuple

import numpy as np

from ._library import BadArgumentError, Particle, engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

TAG = re.compile(r"<(/?(?:event|header|LesHouchesEvents))(?:\s[^>]*)?>(.*)", re.IGNORECASE)
ME_FRAME = re.compile(r"([\s\d,\[\]]+)=\s*me_frame\b", re.IGNORECASE)


class Events(NamedTuple):
    momenta: NDArray[np.float64]
    """[events][legs][E, px, py, pz], in the order of the process's legs."""
    alpha_s: NDArray[np.float64]
    """AQCDUP."""
    weights: NDArray[np.float64]
    """XWGTUP."""
    places: NDArray[np.int64]
    """Each event's place among all those of the file, from 0."""


@contextmanager
def open_maybe_gzipped(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    with open(os.fspath(path), "rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise BadArgumentError(f"{os.fspath(path)} is damaged or cut short: {error}") from None


def _numbers(line: str, count: int) -> list[float]:
    words = line.partition("#")[0].lower().replace("d", "e").replace(",", " ").split()
    if len(words) != count:
        raise ValueError(f"expected {count} numbers, found {len(words)}")
    return [float(word) for word in words]


def _particle(row: list[float]) -> Particle:
    return Particle(int(row[0]), int(row[1]), int(row[2]), (row[9], *row[6:9]))


class _Reader:
    def __init__(self, file: io.TextIOWrapper) -> None:
        self.line_number, self.is_whole = 0, True
        self.me_frame: list[int] = []
        self.lines = self._content(file)

    def _content(self, file: io.TextIOWrapper) -> Iterator[str]:
        for line in map(str.strip, file):
            self.line_number += 1
            if line and not line.startswith("#"):
                yield line

    def skip_to(self, tag: str) -> None:
        for line in self.lines:
            if tag in line:
                return
            if tag == "</event" and (found := TAG.match(line)):
                raise ValueError(f"<{found[1]}> comes before </event>")
            if tag == "</header" and (found := ME_FRAME.match(line)):
                self.me_frame = [int(leg) for leg in re.findall(r"\d+", found[1])]
        raise ValueError(f"the file ends before {tag}>")

    def events(self) -> Iterator[tuple[list[float], list[list[float]]]]:
        """Each one's first line, and its particles."""
        for line in self.lines:
            tag, rest = (found[1].lower(), found[2]) if (found := TAG.match(line)) else ("", "")
            if tag == "header" and "</header" not in rest:
                self.skip_to("</header")
            elif tag == "event":
                first = _numbers(rest.strip() or next(self.lines, ""), 6)
                yield first, [_numbers(next(self.lines, ""), 13) for _ in range(int(first[0]))]
                self.skip_to("</event")
            elif tag == "/event":
                raise ValueError("no line that starts with <event> goes before this </event>")
            elif tag == "/leshouchesevents":
                self.is_whole = True
            elif tag == "leshouchesevents":
                self.is_whole = False
        if not self.is_whole:
            raise ValueError("the file ends before </LesHouchesEvents>")


def read_events(path: str | os.PathLike[str], subprocesses: c_void_p, legs: int,
                skip_others: bool) -> tuple[Events, list[int]]:
    """The events, and the me_frame of the header's run card if it has one.

    The engine matches each event's particles to the legs of its list's one subprocess.
    """
    momenta, alpha_s, weights, places = array("d"), array("d"), array("d"), array("q")
    matched, place = (c_double * (4 * legs))(), -1
    with open_maybe_gzipped(path) as file, io.TextIOWrapper(file, "utf-8-sig", "replace") as text:
        reader = _Reader(text)
        try:
            for place, (first, rows) in enumerate(reader.events()):
                particles = (Particle * len(rows))(*map(_particle, rows))
                if engine.fpe_me_subprocesses_match(subprocesses, int(first[1]), particles, len(rows), c_size_t(),
                                                    matched):
                    momenta.frombytes(bytes(matched))
                    alpha_s.append(first[5])
                    weights.append(first[2])
                    places.append(place)
                elif not skip_others:
                    raise ValueError("the event that ends here is of another process; skip_others=True leaves it out")
            if place < 0:
                raise ValueError("there is no <event>")
        except (ValueError, OverflowError) as error:
            raise BadArgumentError(f"{os.fspath(path)}, line {reader.line_number}: {error}") from None
    return Events(np.asarray(momenta).reshape(-1, legs, 4), np.asarray(alpha_s), np.asarray(weights),
                  np.asarray(places)), reader.me_frame
