"""Spin matrices in the basis of docs/conventions.md."""

import numpy as np
from numpy.typing import ArrayLike

from ._library import Complex, call, choice
from ._structs import G5
from .errors import Invalid


def _matrix(name: str, *arguments: int) -> Complex:
    matrix = np.empty((4, 4), complex)
    call(name, *arguments, matrix)
    return matrix


# By gamma number, so that g5 is GAMMA[G5], and gx gy is GAMMA[GX | GY].
GAMMA: Complex = np.array([_matrix("gamma", number) for number in range(16)])
GAMMA.flags.writeable = False


def spin_matrix(gamma: ArrayLike) -> Complex:
    """Takes a gamma number, or a 4x4 matrix."""
    given = np.asarray(gamma)
    if given.shape == (4, 4):
        return np.ascontiguousarray(given, complex)
    if given.shape or given.dtype.kind not in "iu" or not 0 <= given < 16:
        raise Invalid(f"a spin matrix is a gamma number from 0 to 15, or 4x4; this is {gamma!r}")
    return np.array(GAMMA[given])


def projector(parity: int = 1, polarisation: str | None = None) -> Complex:
    """(1 + parity gt) / 2. With "x", "y" or "z", that is multiplied by twice the spin along this axis."""
    axis = -1 if polarisation is None else choice("the polarisation", polarisation, {"x": 0, "y": 1, "z": 2})
    return _matrix("projector", parity, axis)


def chiral_rotation(angle: float) -> Complex:
    """exp(i angle g5 / 2)"""
    return np.asarray(np.cos(angle / 2) * GAMMA[0] + 1j * np.sin(angle / 2) * GAMMA[G5])
