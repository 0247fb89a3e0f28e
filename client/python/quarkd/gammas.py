"""Spin matrices in the basis of docs/conventions.md."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from ._library import Complex
from ._structs import G5, GT, GX, GY, GZ
from .errors import Invalid

_PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_BLOCKS = 1j * _PAULI[0], -1j * _PAULI[1], 1j * _PAULI[2], np.eye(2)
_AXES = [np.kron([[0, 1], [0, 0]], b) + np.kron([[0, 0], [1, 0]], b.conj().T) for b in _BLOCKS]

# By gamma number, so that g5 is GAMMA[G5], and gx gy is GAMMA[GX | GY].
GAMMA: Complex = np.array(
    [reduce(np.matmul, [g for mu, g in enumerate(_AXES) if n >> mu & 1], np.eye(4, dtype=complex)) for n in range(16)]
)
GAMMA.flags.writeable = False

CHARGE_CONJUGATION: Complex = GAMMA[GY | GT]


def spin_matrix(gamma: ArrayLike) -> Complex:
    """Takes a gamma number, or a 4x4 matrix."""
    given = np.asarray(gamma)
    if given.shape == (4, 4):
        return given.astype(complex)
    if given.shape or given.dtype.kind not in "iu" or not 0 <= given < 16:
        raise Invalid(f"a spin matrix is a gamma number from 0 to 15, or 4x4; this is {gamma!r}")
    return np.array(GAMMA[given])


def projector(parity: int = 1, polarisation: str | None = None) -> Complex:
    """(1 + parity gt) / 2. With "x", "y" or "z", that is multiplied by twice the spin along this axis."""
    spins = {None: GAMMA[0], "x": -1j * GAMMA[GY | GZ], "y": 1j * GAMMA[GX | GZ], "z": -1j * GAMMA[GX | GY]}
    if parity not in (1, -1) or polarisation not in spins:
        raise Invalid(
            f"the parity is 1 or -1, and the polarisation x, y or z; these are {parity!r} and {polarisation!r}"
        )
    return np.asarray((GAMMA[0] + parity * GAMMA[GT]) / 2 @ spins[polarisation])


def chiral_rotation(angle: float) -> Complex:
    """exp(i angle g5 / 2)"""
    return np.asarray(np.cos(angle / 2) * GAMMA[0] + 1j * np.sin(angle / 2) * GAMMA[G5])


def at_the_source(gamma: Complex) -> Complex:
    """The matrix in the operator that creates what `gamma` annihilates."""
    return np.asarray(GAMMA[GT] @ gamma.conj().T @ GAMMA[GT])
