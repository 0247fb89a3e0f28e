"""The connection to a daemon."""

import ctypes
import math
import os
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _location, _structs
from ._handle import Handle, pointers
from ._library import PathName, call, choice, integers, lib, path_bytes
from ._progress import counted
from .dynamics import Momentum
from .errors import Invalid, Unavailable
from .files import file_dims, links_dims, own_links
from .gauge import Gauge
from .parameters import Action, Layout
from .propagator import Propagator
from .spinor import Spinor, foreign_array, is_single, resident_spinors


class Session(Handle):
    """Made by `connect`. Closing it cancels its jobs and closes its fields; their numpy arrays stay valid.

    Threads may share it, and their calls raise when it is closed. It does not survive a fork, so
    multiprocessing needs the "spawn" method.
    """

    _destroyer = "quarkd_disconnect"

    def __init__(self, maker: str, *arguments: object) -> None:
        super().__init__(None)
        self._where: list[str] = []
        self.private = maker == "connect_private"
        call(maker, *arguments, ctypes.byref(self._pointer))
        about = self.status()
        self._where = [f"{'private' if self.private else about['address']}", f"on {about['device']}"]

    def _facts(self) -> list[str]:
        return self._where

    def status(self) -> dict[str, str | int]:
        """The daemon's address, version, back end and device, and the counters of docs/daemon.md."""
        found = ctypes.POINTER(_structs.DaemonStatus)()
        self._call("daemon_status_get", self, ctypes.byref(found))
        about = found.contents
        status = {name: os.fsdecode(getattr(about, name)) for name in ("address", "version", "backend", "device")}
        counters = {counter.name.decode(): counter.value for counter in about.counters[: about.counter_count]}
        lib.quarkd_daemon_status_free(found)
        return status | counters

    def load(self, path: PathName, dims: Sequence[int] | None = None) -> Gauge:
        """Reads a MILC, ILDG, SciDAC, NERSC, openQCD or .npy file. Give `dims` if it does not state its lattice."""
        return Gauge(self, "gauge_load_with", self, path_bytes(path), file_dims(dims))

    def open(self, name: str) -> Gauge:
        """A field that has been published in the daemon, as NAME or OWNER/NAME."""
        return Gauge(self, "gauge_open", self, path_bytes(name))

    def upload(self, links: ArrayLike, layout: Layout | None = None, dims: Sequence[int] | None = None) -> Gauge:
        """Links as (T, Z, Y, X, 4, 3, 3) or (4, T, Z, Y, X, 3, 3); or with a layout and `dims` in any shape."""
        if layout is None:
            array = own_links(links)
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
        start: _structs.StartName = "cold",
    ) -> Iterator[Gauge]:
        """Quenched fields of the Wilson gauge action: the first after `therm` sweeps, and then one every `skip`."""
        chain = _structs.Chain(
            dims=integers("dims", dims, 4),
            beta=beta,
            seed=seed,
            start=choice("start", start, _structs.START_CODES),
        )
        if not 0 <= min(therm, skip) <= max(therm, skip) <= 100000:
            raise Invalid("therm and skip must be from 0 to 100000")
        last = None
        for number in range(count):
            with counted("field", number, count):
                last = Gauge(self, "gauge_generate", self, chain, last, skip if number else therm, None)
            last.keep()
            # A copy, so that the caller may close it.
            given = Gauge(self, "gauge_generate", self, chain, last, 0, None)
            given.keep()
            yield given

    def spinor(self, dims: Sequence[int], action: Action | None = None, *, resident: bool = False) -> Spinor:
        """Zeros in the action's shape. Solves read and write the `array` of a shared one without a copy."""
        return Spinor(self, dims, action.spins if action else 4, action.slices if action else 1, resident)

    def propagator(self, array: ArrayLike, origin: Sequence[int] = (0, 0, 0, 0), periodic: bool = False) -> Propagator:
        """Copies an array to the device. It is (columns, T, Z, Y, X, 4, 3), or for staggered quarks without the 4."""
        given = np.asarray(array)
        if not given.size or given.shape[5:] not in ((4, 3), (3,)):
            raise Invalid(f"the array has the shape {given.shape}; it must be (columns, T, Z, Y, X, [4,] 3)")
        columns = resident_spinors(self, len(given), given.shape[4:0:-1], 4 if given.ndim == 7 else 1)
        for column, data in zip(columns, given, strict=True):
            column.set(data)
        return Propagator(columns, origin, periodic)

    def momentum(self, dims: Sequence[int]) -> Momentum:
        """Zeros, on the device."""
        return Momentum(self, dims)

    def load_propagator(
        self, path: PathName, origin: Sequence[int] | None = None, periodic: bool | None = None
    ) -> Propagator:
        """Reads the solutions of a file onto the device. By default the file says where the source was, and whether
        the quark was periodic in time. The files of MILC and of release 0.1.0 do not give the boundary, so their
        nucleon is NaN beyond it unless you give `periodic`.
        """
        dims, spins, count = (ctypes.c_int * 4)(), ctypes.c_int(), ctypes.c_int()
        call("propagator_describe", path_bytes(path), dims, ctypes.byref(spins), ctypes.byref(count))
        columns = resident_spinors(self, count.value, dims[:], spins.value)
        self._call("propagator_read", path_bytes(path), count, pointers(columns))
        label = columns[0]._label()
        if origin is None and label.origin[3] < 0:
            raise Invalid(
                f"{os.fspath(path)} does not say where its source was, and that was not at 0; give the origin"
            )
        label.boundary[3] = label.boundary[3] if periodic is None else 1 if periodic else -1
        self._call_here("spinor_relabel", columns[0], label)
        return Propagator(columns, label.origin[:] if origin is None else origin, label.boundary[3] == 1)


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
    return Session("connect_private", _location.daemon, (ctypes.c_char_p * (len(flags) + 1))(*map(path_bytes, flags)))
