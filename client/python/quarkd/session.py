"""The connection to a daemon."""

import ctypes
import math
import os
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _library, _structs
from ._handle import Handle
from ._library import PathName, call, choice, integers, lib, path_bytes
from .dynamics import Momentum
from .errors import Invalid, Unavailable
from .files import links_dims
from .gauge import Gauge
from .parameters import Action, Layout
from .propagator import Propagator
from .spinor import Spinor, foreign_array, is_single, pointers


class Session(Handle):
    """Made by `connect`. Closing it cancels its jobs and closes its fields; their numpy arrays stay valid.

    Threads may share it. It does not survive a fork, so multiprocessing needs the "spawn" method.
    """

    _destroyer = "quarkd_disconnect"

    def __init__(self, maker: str, *arguments: object) -> None:
        super().__init__(None)
        self.private = maker == "connect_private"
        call(maker, *arguments, ctypes.byref(self._pointer))

    def status(self) -> dict[str, str | int]:
        """The daemon's address, version, back end and device, and the counters of docs/daemon.md."""
        found = ctypes.POINTER(_structs.DaemonStatus)()
        self._call("daemon_status_get", self, ctypes.byref(found))
        about = found.contents
        status = {name: os.fsdecode(getattr(about, name)) for name in ("address", "version", "backend", "device")}
        counters = {counter.name.decode(): counter.value for counter in about.counters[: about.counter_count]}
        lib.quarkd_daemon_status_free(found)
        return status | counters

    def load(self, path: PathName) -> Gauge:
        """Reads a MILC, ILDG, SciDAC, NERSC, openQCD or .npy file."""
        return Gauge(self, "gauge_load", self, path_bytes(path))

    def open(self, name: str) -> Gauge:
        """A field that has been published in the daemon, as NAME or OWNER/NAME."""
        return Gauge(self, "gauge_open", self, path_bytes(name))

    def upload(self, links: ArrayLike, layout: Layout | None = None, dims: Sequence[int] | None = None) -> Gauge:
        """Links of the shape (T, Z, Y, X, 4, 3, 3); or with a layout and `dims`, which is (X, Y, Z, T), of any."""
        if layout is None:
            array = np.ascontiguousarray(links, complex)
            return Gauge(self, "gauge_upload", self, links_dims(array), array)
        extents = links_dims(np.asarray(links)) if dims is None else integers("dims", dims, 4)
        array = foreign_array(links, 36 * math.prod(extents))
        directions = (ctypes.c_void_p * 4)(*(array.ctypes.data + mu * array.nbytes // 4 for mu in range(4)))
        return Gauge(
            self,
            "gauge_upload_from",
            self,
            extents,
            layout._struct(is_single(array)),
            directions if layout.per_direction else array,
        )

    def generate(
        self,
        dims: Sequence[int],
        beta: float,
        count: int = 1,
        *,
        seed: int = 1,
        therm: int = 200,
        skip: int = 50,
        start: Literal["cold", "hot"] = "cold",
    ) -> Iterator[Gauge]:
        """Quenched fields of the Wilson gauge action: the first after `therm` sweeps, and then one every `skip`."""
        chain = _structs.Chain(
            dims=integers("dims", dims, 4),
            beta=beta,
            seed=seed,
            start=choice("start", start, ("cold", "hot")),
            overrelaxations=4,
        )
        if not 0 <= min(therm, skip) <= max(therm, skip) <= 100000:
            raise Invalid("therm and skip must be from 0 to 100000")
        last = None
        for number in range(count):
            last = Gauge(self, "gauge_generate", self, chain, last, skip if number else therm, None)
            last.keep()
            # A copy, so that the caller may close it.
            given = Gauge(self, "gauge_generate", self, chain, last, 0, None)
            given.keep()
            yield given

    def spinor(self, dims: Sequence[int], action: Action | None = None, *, resident: bool = False) -> Spinor:
        """Zeros in the action's shape. Solves read and write the `array` of a shared one without a copy."""
        return Spinor(self, dims, action.spins if action else 4, action.slices if action else 1, resident)

    def momentum(self, dims: Sequence[int]) -> Momentum:
        """Zeros, on the device."""
        return Momentum(self, dims)

    def load_propagator(
        self, path: PathName, origin: Sequence[int] = (0, 0, 0, 0), periodic: bool = False
    ) -> Propagator:
        """Reads the solutions of a SciDAC file onto the device."""
        dims, spins, count = _structs.Dims(), ctypes.c_int(), ctypes.c_int()
        call("propagator_describe", path_bytes(path), dims, ctypes.byref(spins), ctypes.byref(count))
        columns = [Spinor(self, dims[:], spins.value, resident=True) for _ in range(count.value)]
        self._call("propagator_read", path_bytes(path), count, pointers(columns))
        return Propagator(columns, origin, periodic)


def connect(address: str | None = None, *, private: bool | None = None, flags: Sequence[str] = ()) -> Session:
    """Connects to the daemon at `address` or QUARKD_SERVER, or else to the user's or the machine's.

    If none is named and none is running, it starts a private one with these flags, which ends with the session.
    `private` insists on that, or forbids it.
    """
    if private and address:
        raise Invalid("give an address or ask for a private daemon, not both")
    if not private:
        insist = private is False or bool(address or os.environ.get("QUARKD_SERVER"))
        how = _structs.Connection(
            address=path_bytes(address) if address else None, reconnect_seconds=-1, start_seconds=-1 if insist else 0
        )
        try:
            return Session("connect_with", how)
        except Unavailable:
            if insist:
                raise
    return Session("connect_private", _library.daemon, (ctypes.c_char_p * (len(flags) + 1))(*map(path_bytes, flags)))
