"""Gauge files. These need no daemon."""

import ctypes
from collections.abc import Sequence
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


def own_links(links: ArrayLike) -> Complex:
    """In the shape (T, Z, Y, X, 4, 3, 3), from that or from (4, T, Z, Y, X, 3, 3)."""
    array = np.ascontiguousarray(links, complex)
    if array.ndim == 7 and lib.quarkd_links_have_direction_first(
        integers("the shape", array.shape, 7), ctypes.c_void_p(array.ctypes.data)
    ):
        return np.ascontiguousarray(np.moveaxis(array, 0, 4))
    return array


def file_dims(dims: Sequence[int] | None) -> "ctypes.Array[ctypes.c_int] | None":
    return None if dims is None else integers("dims", dims, 4)


def read_gauge(path: PathName, dims: Sequence[int] | None = None) -> Complex:
    """The links of a MILC, ILDG, SciDAC, NERSC, openQCD or .npy file, whose checksum has been verified.

    `dims` is for a file that does not state its lattice.
    """
    file = ctypes.POINTER(_structs.GaugeFile)()
    call("gauge_file_read_with", path_bytes(path), file_dims(dims), ctypes.byref(file))
    try:
        reals = np.ctypeslib.as_array(file.contents.links, (*file.contents.dims[::-1], 4, 3, 6))
        return np.array(reals.view(np.complex128))
    finally:
        lib.quarkd_gauge_file_free(file)


def write_gauge(
    path: PathName, links: ArrayLike, format: Literal["milc", "ildg", "nersc", "openqcd", "npy"], bits: int = 0
) -> None:
    """`bits` is 32 or 64; by default the most that the format has."""
    array = own_links(links)
    call("gauge_file_write", path_bytes(path), path_bytes(format.lower()), bits, links_dims(array), array)
