"""Finds libquarkd and calls it."""

import ctypes
import operator
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import _structs
from .errors import Invalid, error_for

Complex = NDArray[np.complex128]
Real = NDArray[np.float64]
PathName = str | os.PathLike[str]


def _find() -> tuple[ctypes.CDLL, bytes | None]:
    """The library and the daemon beside it: in the package, in the source tree's build, or on the system's paths."""
    package = Path(__file__).resolve().parent
    named = os.environ.get("QUARKD_BUILD")
    for root in [Path(named).resolve()] if named else [package, package / "../../../build"]:
        if named or (root / "lib/libquarkd.so").exists():
            return ctypes.CDLL(str(root / "lib/libquarkd.so")), os.fsencode(root / "bin/quarkd")
    return ctypes.CDLL("libquarkd.so.0"), None


try:
    lib, daemon = _find()
except OSError as cause:
    raise ImportError(f"quarkd cannot load its library: {cause}") from cause

lib.quarkd_version.restype = lib.quarkd_status_name.restype = ctypes.c_char_p
lib.quarkd_spinor_data.restype = ctypes.c_void_p
lib.quarkd_gauge_dims.restype = ctypes.POINTER(_structs.Dims)
lib.quarkd_gauge_plaquette.restype = ctypes.c_double
lib.quarkd_gauge_checksum.restype = ctypes.c_uint64
lib.quarkd_links_have_direction_first.restype = ctypes.c_bool


def version() -> str:
    return str(lib.quarkd_version().decode())


def call(name: str, *arguments: object) -> None:
    """Calls quarkd_NAME, passing structs by address, and raises its error."""
    error = _structs.Error()
    passed = [
        ctypes.byref(a)
        if isinstance(a, ctypes.Structure)
        else ctypes.c_void_p(a.ctypes.data)
        if isinstance(a, np.ndarray)
        else ctypes.c_double(a)
        if isinstance(a, float)
        else a
        for a in arguments
    ]
    status = getattr(lib, "quarkd_" + name)(*passed, ctypes.byref(error))
    if status:
        raise error_for(lib.quarkd_status_name(status).decode(), error.message.decode(errors="replace"))


def choice(what: str, value: str, names: Sequence[str]) -> int:
    """Whatever its case, and with _ for -."""
    word = str(value).strip().lower().replace("_", "-")
    if not word or word not in names:
        raise Invalid(f"{what} is {value!r}; it must be one of {', '.join(filter(None, names))}")
    return names.index(word)


def integers(what: str, values: Iterable[int], count: int) -> "ctypes.Array[ctypes.c_int]":
    whole = [operator.index(v) for v in values]
    if len(whole) != count or any(abs(v) >= 2**31 for v in whole):
        raise Invalid(f"{what} is {tuple(whole)}; it must be {count} integers of 32 bits")
    return (ctypes.c_int * count)(*whole)


def path_bytes(path: PathName) -> bytes:
    name = os.fsencode(path)
    if b"\0" in name:
        raise Invalid("a path or a name cannot hold a NUL")
    return name
