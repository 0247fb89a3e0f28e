"""What sessions, fields and futures share: they close in a `with`, with their session, or when they are forgotten.

A call holds every handle that it passes to the library. A handle that is closed meanwhile refuses new calls at once,
and is destroyed when the last of those calls has returned.
"""

import ctypes
import os
import threading
import time
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ._library import call, lib
from ._progress import REDRAW_SECONDS, Step
from .errors import Invalid

Self = TypeVar("Self", bound="Handle")
INTERRUPT_SECONDS = 0.02


class Handle:
    _destroyer = ""

    def __init__(self, parent: "Handle | None") -> None:
        self._pointer = ctypes.c_void_p()
        self._parent = parent
        self._closed = False
        self._process = os.getpid()
        self._holders: Counter[int] = Counter()  # the calls that hold it, by thread
        self._children: weakref.WeakSet[Handle] = weakref.WeakSet()
        # The collector may close a handle at any point, so the thread that has the lock can take it again.
        self._lock: threading.RLock = threading.RLock() if parent is None else parent._lock
        if parent is not None:
            with self._holding([]):
                parent._children.add(self)

    def _root(self) -> "Handle":
        return self if self._parent is None else self._parent

    def _open(self) -> ctypes.c_void_p:
        if self._closed or self._root()._closed or not self._pointer:
            raise Invalid(f"this {type(self).__name__} is closed")
        return self._pointer

    @contextmanager
    def _holding(self, handles: Iterable["Handle"]) -> Iterator[None]:
        """Keeps these, and their sessions and this one's, from being destroyed."""
        root, thread, held = self._root(), threading.get_ident(), []
        if root._process != os.getpid():
            raise Invalid("a session does not survive a fork; use multiprocessing's spawn method, and connect there")
        try:
            for handle in dict.fromkeys((root, *(h for given in handles for h in (given._root(), given)))):
                with handle._lock:
                    handle._open()
                    held.append(handle)
                    handle._holders[thread] += 1
            yield
        finally:
            for handle in reversed(held):
                handle._let_go(thread)

    def _let_go(self, thread: int) -> None:
        with self._lock:
            self._holders[thread] -= 1
            if self._holders[thread] <= 0:
                del self._holders[thread]
        self._destroy_if_due()

    def _settle(self) -> None:
        """Waits for the queued calls that make it."""

    def _call_here(self, name: str, *arguments: object) -> None:
        """A call that is short, or that is not on the main thread."""
        with self._holding(_handles_in(arguments)):
            call(name, *(a._pointer if isinstance(a, Handle) else a for a in arguments))

    def _call(self, name: str, *arguments: object) -> None:
        """A call that Ctrl-C cancels. Only the main thread gets signals, and not while it is in the library."""
        for handle in _handles_in(arguments):
            handle._settle()
        if threading.current_thread() is not threading.main_thread():
            return self._call_here(name, *arguments)
        failures: list[BaseException] = []
        finished = threading.Event()

        def work() -> None:
            try:
                self._call_here(name, *arguments)
            except BaseException as failure:
                failures.append(failure)
            finished.set()

        worker = threading.Thread(target=work, daemon=True)
        try:
            worker.start()
            with Step(lambda: name.replace("_", " ")) as step:
                while not finished.wait(REDRAW_SECONDS):
                    step.redraw()
        finally:
            while worker.is_alive() and not finished.is_set():
                self._root()._interrupt(worker.ident)
                finished.wait(INTERRUPT_SECONDS)
        if failures:
            raise failures.pop()

    def _interrupt(self, thread: int | None) -> None:
        """Of a session: cancels the job that this thread is waiting for, or with None those of all."""
        with self._lock:
            if not self._pointer:
                return
            self._holders[threading.get_ident()] += 1
        try:
            if thread is None:
                lib.quarkd_interrupt(self._pointer)
            else:
                lib.quarkd_interrupt_thread(self._pointer, ctypes.c_ulong(thread))
        finally:
            self._let_go(threading.get_ident())

    def _destroy(self, pointer: ctypes.c_void_p) -> None:
        getattr(lib, self._destroyer)(pointer)

    def _take_pointer(self) -> ctypes.c_void_p:
        with self._lock:
            pointer, self._pointer = self._pointer, ctypes.c_void_p()
        return pointer

    def _destroy_if_due(self) -> None:
        root, thread = self._root(), threading.get_ident()
        with self._lock:
            # The collector clears weak references first, so it may have closed the session and left this one out.
            if not self._closed or self._holders or not self._pointer or not root._pointer:
                return
            pointer = self._take_pointer()
            if root is not self:
                root._holders[thread] += 1
        try:
            # Jobs go first, since they may be writing to fields.
            for child in sorted(self._children, key=lambda c: c._destroyer != "quarkd_job_destroy"):
                if own := child._take_pointer():
                    child._destroy(own)
            self._destroy(pointer)
        finally:
            if root is not self:
                root._let_go(thread)

    def close(self) -> None:
        self._closed = True
        if self._process != os.getpid():
            return
        # A session ends the calls of other threads, which then raise, and waits for them.
        while self._parent is None and self._holders and threading.get_ident() not in self._holders:
            self._interrupt(None)
            time.sleep(INTERRUPT_SECONDS / 10)
        self._destroy_if_due()

    def _facts(self) -> list[str]:
        """For its repr, which never asks the daemon."""
        return []

    def __repr__(self) -> str:
        closed = ["closed"] if self._closed or self._root()._closed else []
        return described(self, *self._facts(), *closed)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()


def described(thing: object, *facts: str) -> str:
    return f"<quarkd.{type(thing).__name__} {', '.join(facts)}>"


def lattice_text(dims: Iterable[int]) -> str:
    return "x".join(map(str, dims))


def _handles_in(arguments: Iterable[object]) -> list[Handle]:
    return [h for a in arguments for h in ([a] if isinstance(a, Handle) else getattr(a, "handles", ()))]


def pointers(handles: Iterable[Handle]) -> "ctypes.Array[ctypes.c_void_p]":
    """A C array of them. A call that is given it holds them."""
    listed = list(handles)
    array = (ctypes.c_void_p * len(listed))(*(h._open() for h in listed))
    array.handles = listed  # type: ignore[attr-defined]
    return array
