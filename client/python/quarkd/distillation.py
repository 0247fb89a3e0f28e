"""Distillation. docs/hadrons.md has the formulas, and the layout of the file."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._handle import pointers
from ._library import Complex, PathName, Real
from ._structs import SolveOptions
from .errors import Invalid
from .fields import Fields, Momenta, momentum_array
from .gauge import Gauge
from .parameters import Action
from .spinor import Spinor

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_VECTORS = 256
FILE_VERSION = 1


class Distillation:
    """The lowest eigenvectors of minus the spatial Laplacian on each time slice, which stay on the device.

    `values` is (T, count). Vector n is spin n % 4 of `vectors[n // 4]`. All times here are the lattice's own.
    """

    def __init__(self, links: Gauge, count: int, tolerance: float = 1e-10) -> None:
        if not 1 <= count <= MOST_VECTORS:
            raise Invalid(f"{count} eigenvectors of the Laplacian are asked for; there may be 1 to {MOST_VECTORS}")
        self.links, self.count = links, count
        self.vectors = Fields([Spinor(links._session, links.dims, resident=True) for _ in range(0, count, 4)])
        self.values: Real = np.empty((links.dims[3], count))
        residual = ctypes.c_double()
        outputs = pointers(self.vectors.columns), self.values, ctypes.byref(residual)
        links._call("laplacian_vectors", links, count, float(tolerance), *outputs)
        self.residual = residual.value

    def _products(self, fields: Fields, momenta: Momenta | None = None) -> Complex:
        """([momenta,] vector, column, its spin, T)"""
        values = self.vectors.inner(fields, by_time=True, momenta=momenta, open_spins=True)
        return values.reshape(*values.shape[:-5], -1, *values.shape[-3:])[..., : self.count, :, :, :]

    def _sources(self, first: int, time: int, spins: int) -> Fields:
        """Those of the four vectors from `first` on, by vector and then by spin."""
        count = min(4, self.count - first)
        placing = np.einsum("nv,ab->nabv", np.eye(count, 4), np.eye(spins)).reshape(count * spins, spins, 1, 4)
        return self.vectors[first // 4].combined(
            np.multiply.outer(self.vectors._slices(time), placing), open_spins=True
        )

    def perambulator(self, gauge: Gauge, action: Action, time: int, **options: Unpack[SolveOptions]) -> Complex:
        """V(t)^+ M^-1 V(time), as (T, spin, vector, the source's spin, the source's vector)."""
        if action.epsilon is not None:
            raise Invalid("a perambulator is of one flavour, and the action is a doublet")
        spins = action.spins
        values = np.empty((gauge.dims[3], spins, self.count, spins, self.count), complex)
        upcoming = gauge._submit_all(action, self._sources(0, time, spins), options)
        for first in range(0, self.count, 4):
            with upcoming as batch, Fields(batch.solutions) as solutions:
                # The next solves are in the daemon while this process takes the products of the last.
                if first + 4 < self.count:
                    upcoming = gauge._submit_all(action, self._sources(first + 4, time, spins), options)
                batch.wait()
                products = self._products(solutions).reshape(self.count, -1, spins, spins, len(values))
            values[..., first : first + 4] = products.transpose(4, 3, 0, 2, 1)
        return values

    def elementals(self, momenta: Momenta | None = None, path: Sequence[tuple[int, int]] = ()) -> Complex:
        """V(t)^+ exp(-i p x) D V(t), as ([momenta,] T, vector, vector).

        D applies `Fields.shifted` for each (direction, steps) of the path in turn, with the links of the vectors.
        """
        moved = self.vectors
        for direction, steps in path:
            if direction not in range(3):
                raise Invalid(f"a displacement has the direction {direction!r}; it must be 0, 1 or 2, for x, y or z")
            moved = moved.shifted(self.links, direction, steps)
        values = self._products(moved, momenta)
        return np.moveaxis(values.reshape(*values.shape[:-3], -1, values.shape[-1])[..., : self.count, :], -1, -3)

    def save(
        self,
        path: PathName,
        gauge: Gauge,
        action: Action,
        times: Iterable[int],
        momenta: Momenta | None = None,
        **options: Unpack[SolveOptions],
    ) -> None:
        """Writes the eigenvalues, the elementals and a perambulator for each time to a new HDF5 file. It needs h5py."""
        listed = np.reshape(momentum_array(momenta), (-1, 3))
        sources = np.flatnonzero(self.vectors._slices(times))
        with _new_file(Path(path)) as file:
            file.attrs.update(
                version=FILE_VERSION, dims=gauge.dims, checksum=np.uint64(gauge.checksum), action=repr(action)
            )
            file["eigenvalues"], file["momenta"], file["source_times"] = self.values, listed, sources
            file["elementals"] = self.elementals(listed.tolist())
            shape = len(sources), gauge.dims[3], *(action.spins, self.count) * 2
            stored = file.create_dataset("perambulators", shape, complex)
            for i, time in enumerate(sources):
                stored[i] = self.perambulator(gauge, action, int(time), **options)


@contextmanager
def _new_file(path: Path) -> Iterator[Any]:
    """It appears whole or not at all. The phases of the vectors differ between runs, so it is never added to."""
    import h5py  # type: ignore[import-untyped]

    if os.path.lexists(path):
        raise Invalid(f"{path} exists already; remove it, or choose another name")
    with tempfile.TemporaryDirectory(prefix=".quarkd-", dir=path.parent) as folder:
        partial = Path(folder, "partial.h5")
        with h5py.File(partial, "w") as file:
            yield file
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.rename(path)
