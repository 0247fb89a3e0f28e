"""Spinors in memory that the daemon shares, or on its device."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _structs
from ._handle import Handle, lattice_text
from ._library import Complex, call, integers, lib
from .errors import Error, Invalid
from .parameters import Layout

if TYPE_CHECKING:
    from .solving import Future

MOST_LISTED = 64  # in one call


def foreign_array(data: ArrayLike, count: int) -> NDArray[Any]:
    """An array of this many complex numbers, or of twice as many reals, in single or double precision."""
    array = np.asarray(data)
    if array.dtype not in (np.float32, np.float64, np.complex64, np.complex128):
        raise Invalid(f"the array is of {array.dtype}; it must be of native floats or complex numbers")
    if array.size * (2 if array.dtype.kind == "c" else 1) != 2 * count:
        raise Invalid(f"the array has the shape {array.shape}, and the field needs {count} complex numbers")
    return np.ascontiguousarray(array)


def is_single(array: NDArray[Any]) -> bool:
    return array.dtype in (np.float32, np.complex64)


def _action_for(spins: int, slices: int) -> _structs.Action:
    """Any action of that shape will do."""
    kind = _structs.STAGGERED if spins == 1 else _structs.DOMAIN_WALL if slices > 1 else _structs.WILSON
    return _structs.Action(kind=kind, ls=slices)


class _Memory:
    """The base of the numpy arrays over a shared spinor, which keeps that open."""

    def __init__(self, spinor: "Spinor") -> None:
        self.spinor = spinor
        self.__array_interface__ = {
            "version": 3,
            "typestr": np.dtype(complex).str,
            "shape": spinor.shape,
            "data": (ctypes.addressof(lib.quarkd_spinor_data(spinor._pointer).contents), False),
        }


class Spinor(Handle):
    """Made by Session.spinor. Its shape is (slices, T, Z, Y, X, spins, 3), without the axes of length 1."""

    _destroyer = "quarkd_spinor_destroy"
    _memory: "weakref.ref[_Memory] | None" = None
    _writer: "weakref.ref[Future] | None" = None
    _makers: "tuple[Future, ...]" = ()  # the queued calls that lead to it, oldest first

    def __init__(
        self, session: Handle, dims: Sequence[int], spins: int = 4, slices: int = 1, resident: bool = False
    ) -> None:
        self._describe(session, dims, spins, slices, resident)
        name = "spinor_resident_for" if resident else "spinor_shared_for"
        session._call(name, session, integers("dims", dims, 4), _action_for(spins, slices), ctypes.byref(self._pointer))

    def _describe(self, session: Handle, dims: Sequence[int], spins: int, slices: int, resident: bool) -> None:
        super().__init__(session)
        self.dims, self.spins, self.slices, self.resident = tuple(dims), spins, slices, resident
        self.shape = tuple(n for n in (slices, *reversed(self.dims), spins, 3) if n > 1)

    @property
    def array(self) -> Complex:
        """A shared spinor's own memory, which stays valid after it is closed; or a copy of a resident one."""
        if self.resident:
            return self._copy()
        with self._holding([self]), self._lock:
            memory = (self._memory and self._memory()) or _Memory(self)
            self._memory = weakref.ref(memory)
        return np.asarray(memory)

    def _facts(self) -> list[str]:
        return [lattice_text(self.dims), f"shape {self.shape}", "resident" if self.resident else "shared"]

    def _copy(self) -> Complex:
        """In this process's own memory, which neither the daemon nor a forked process shares."""
        if not self.resident:
            with self._holding([self]):
                return np.array(_Memory(self))
        with self._like(resident=False) as shared:
            self._call("spinor_copy", shared, self)
            return shared._copy()

    def _snapshot(self) -> "Spinor":
        """For a job that outlasts the call: a copy of a shared spinor, which its owner may go on to refill."""
        if self.resident:
            return self
        copy = self._like(resident=False)
        copy.array[...] = self.array
        self._call_here("spinor_relabel", copy, self._label())
        return copy

    def _settle(self) -> None:
        for maker in self._makers:
            if not maker._finished or maker._failure:
                maker.wait()
        self._makers = ()

    def _check_idle(self) -> None:
        """The daemon does this for a resident spinor, but cannot for a shared one."""
        writer = self._writer and self._writer()
        if writer and not writer._closed and not writer.done():
            raise Error("a solve that has not finished writes to this spinor; wait for its future first", "busy")

    def _label(self) -> _structs.Label:
        label = _structs.Label()
        self._call_here("spinor_label", self, label)
        return label

    def set(self, data: ArrayLike, layout: Layout | None = None) -> None:
        if layout is not None:
            array = foreign_array(data, self._count(layout))
            self._call("spinor_set", self, layout._struct(is_single(array)), array)
        elif np.shape(data) != self.shape:
            raise Invalid(f"the array has the shape {np.shape(data)}, where {self.shape} is needed")
        elif self.resident:
            self.set(np.asarray(data, complex), Layout())
        else:
            self._check_idle()
            self.array[...] = data
            self._call_here("spinor_relabel", self, None)

    def get(self, layout: Layout, single: bool = False) -> NDArray[np.float32 | np.float64]:
        """A copy in another code's layout, as a flat array of reals."""
        array: NDArray[Any] = np.empty(2 * self._count(layout), np.float32 if single else np.float64)
        self._call("spinor_get", self, layout._struct(single), array)
        return array

    def _count(self, layout: Layout) -> int:
        return math.prod(self.shape) // (1 if layout.sites == "all" else 2)

    def _like(self, resident: bool) -> "Spinor":
        assert self._parent is not None
        return Spinor(self._parent, self.dims, self.spins, self.slices, resident)

    def _destroy(self, pointer: ctypes.c_void_p) -> None:
        memory = self._memory and self._memory()
        if memory:
            kept = ctypes.c_void_p()
            call("spinor_detach", pointer, ctypes.byref(kept))
            weakref.finalize(memory, lib.quarkd_memory_free, kept).atexit = False
        else:
            super()._destroy(pointer)


def resident_spinors(session: Handle, count: int, dims: Sequence[int], spins: int = 4, slices: int = 1) -> list[Spinor]:
    """Makes them in few requests."""
    spinors: list[Spinor] = []
    for _ in range(count):
        spinors.append(Spinor.__new__(Spinor))
        spinors[-1]._describe(session, dims, spins, slices, True)
    for first in range(0, count, MOST_LISTED):
        some = spinors[first : first + MOST_LISTED]
        made = (ctypes.c_void_p * len(some))()
        try:
            shape = integers("dims", dims, 4), _action_for(spins, slices)
            session._call("spinors_resident_for", session, *shape, len(some), made)
        finally:
            for spinor, pointer in zip(some, made, strict=True):
                spinor._pointer.value = pointer
    return spinors


def as_spinor(
    data: ArrayLike | Spinor, session: Handle, dims: Sequence[int], spins: int, slices: int, *, lasting: bool = False
) -> Spinor:
    """Copies an array into shared memory, unless it is the whole of a shared spinor already.

    For a `lasting` job, which goes on after the call has returned, it copies that too.
    """
    base: object = data
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, _Memory) and not base.spinor._closed and base.spinor._parent is session:
        assert isinstance(data, np.ndarray)
        base.spinor._check_idle()
        if data.__array_interface__ == base.spinor.array.__array_interface__:
            data = base.spinor
    if isinstance(data, Spinor):
        data._check_idle()
        data._settle()
        return data._snapshot() if lasting else data
    spinor = Spinor(session, dims, spins, slices)
    spinor.set(data)
    return spinor
