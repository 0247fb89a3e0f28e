"""Calls libquarkd."""

import ctypes
import operator
import os
from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _structs
from ._location import lib as lib
from .errors import Invalid, error_for

Complex = NDArray[np.complex128]
Real = NDArray[np.float64]
PathName = str | os.PathLike[str]


for _name, _kind in _structs.RESULT_TYPES.items():
    getattr(lib, _name).restype = _kind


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


Name = TypeVar("Name", bound=str)


def choice(what: str, value: str, names: Mapping[Name, int]) -> int:
    """Whatever its case, and with _ for -."""
    word = str(value).strip().lower().replace("_", "-")
    for name, code in names.items():
        if name == word:
            return code
    raise Invalid(f"{what} is {value!r}; it must be one of {', '.join(names)}")


def name_of(code: int, names: Mapping[Name, int]) -> Name:
    return next(name for name in names if names[name] == code)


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
