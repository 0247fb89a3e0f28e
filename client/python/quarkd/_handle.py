"""What sessions, fields and futures share: they close in a `with`, with their session, or when they are forgotten."""

import ctypes
import weakref
from typing import TypeVar

from ._library import call_patiently, lib
from .errors import Invalid

Self = TypeVar("Self", bound="Handle")


class Handle:
    _destroyer = ""

    def __init__(self, parent: "Handle | None") -> None:
        self._pointer = ctypes.c_void_p()
        self._parent = parent
        self._children: weakref.WeakSet[Handle] = weakref.WeakSet()
        if parent is not None:
            parent._children.add(self)

    def _open(self) -> ctypes.c_void_p:
        if not self._pointer:
            raise Invalid(f"this {type(self).__name__} is closed")
        return self._pointer

    def _call(self, name: str, *arguments: object) -> None:
        """A call of this one's session that Ctrl-C cancels."""
        session = self if self._parent is None else self._parent
        call_patiently(session._open(), name, *(a._open() if isinstance(a, Handle) else a for a in arguments))

    def _destroy(self, pointer: ctypes.c_void_p) -> None:
        getattr(lib, self._destroyer)(pointer)

    def close(self) -> None:
        # Jobs go first, since they may be writing to fields.
        for child in sorted(self._children, key=lambda c: c._destroyer != "quarkd_job_destroy"):
            child.close()
        pointer, self._pointer = self._pointer, ctypes.c_void_p()
        # The collector clears weak references first, so it may have closed the session and left this one out.
        if pointer and (self._parent is None or self._parent._pointer):
            self._destroy(pointer)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()
