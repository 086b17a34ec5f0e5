"""Takes events to the frame in which madevent defines helicities."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

import numpy as np

from ._library import BadArgumentError

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _at_rest(momenta: NDArray[np.float64], legs: Sequence[int]) -> NDArray[np.float64]:
    """One boost, with no rotation, to where the sum of some legs is at rest."""
    total = momenta[:, legs].sum(axis=1, keepdims=True)
    energy, flight = total[..., :1], total[..., 1:]
    square = energy ** 2 - (flight ** 2).sum(axis=-1, keepdims=True)
    if not (has_mass := square > 1e-9 * energy ** 2).all():  # a file has about ten digits
        raise BadArgumentError(f"the legs {[leg + 1 for leg in legs]} of the event at index {has_mass.argmin()} "
                               "have no rest frame")
    mass = np.sqrt(square)
    energies = (momenta[..., :1] * energy - (momenta[..., 1:] * flight).sum(axis=-1, keepdims=True)) / mass
    boosted: NDArray[np.float64] = np.concatenate(
        [energies, momenta[..., 1:] - flight * (momenta[..., :1] + energies) / (energy + mass)], axis=-1)
    if len(legs) == 1:  # Its spin is then along z, and not along what rounding has left.
        boosted[:, legs[0], 1:] = 0
    return boosted


def in_frame(momenta: NDArray[np.float64], incoming: int, me_frame: Sequence[int]) -> NDArray[np.float64]:
    """As madevent does: by way of the collision's own frame, to the rest frame of some legs, numbered from 1."""
    legs = sorted({leg - 1 for leg in me_frame})
    if not legs or legs[0] < 0 or legs[-1] >= momenta.shape[1]:
        raise BadArgumentError(f"me_frame is {list(me_frame)}, and must name legs from 1 to {momenta.shape[1]}")
    return _at_rest(_at_rest(momenta, range(incoming)), legs)
