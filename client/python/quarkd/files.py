"""Gauge files. These need no daemon."""

import ctypes
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _structs
from ._library import Complex, PathName, call, integers, lib, path_bytes
from .errors import Invalid


def links_dims(links: NDArray[Any]) -> "ctypes.Array[ctypes.c_int]":
    if links.shape[4:] != (4, 3, 3):
        raise Invalid(f"the links have the shape {links.shape}, where (T, Z, Y, X, 4, 3, 3) is needed")
    return integers("dims", links.shape[3::-1], 4)


def read_gauge(path: PathName) -> Complex:
    """The links of a MILC, ILDG, SciDAC, NERSC, openQCD or .npy file, whose checksum has been verified."""
    file = ctypes.POINTER(_structs.GaugeFile)()
    call("gauge_file_read", path_bytes(path), ctypes.byref(file))
    try:
        reals = np.ctypeslib.as_array(file.contents.links, (*file.contents.dims[::-1], 4, 3, 6))
        return np.array(reals.view(np.complex128))
    finally:
        lib.quarkd_gauge_file_free(file)


def write_gauge(
    path: PathName, links: ArrayLike, format: Literal["milc", "ildg", "nersc", "npy"], bits: int = 0
) -> None:
    """`bits` is 32 or 64; by default the most that the format has."""
    array = np.ascontiguousarray(links, complex)
    call("gauge_file_write", path_bytes(path), path_bytes(format), bits, links_dims(array), array)
