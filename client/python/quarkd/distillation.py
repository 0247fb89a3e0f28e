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

from ._handle import described, lattice_text, pointers
from ._library import Complex, PathName, Real, integers
from ._progress import counted
from ._structs import SolveOptions
from .errors import Invalid
from .fields import Fields, Momenta, momentum_array
from .gauge import Gauge
from .parameters import Action, options_struct
from .spinor import resident_spinors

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
        self.vectors = Fields(resident_spinors(links._session, (count + 3) // 4, links.dims))
        self.values: Real = np.empty((links.dims[3], count))
        residual = ctypes.c_double()
        outputs = pointers(self.vectors.columns), self.values, ctypes.byref(residual)
        links._call("laplacian_vectors", links, count, float(tolerance), *outputs)
        self.residual = residual.value

    def __repr__(self) -> str:
        return described(self, lattice_text(self.links.dims), f"{self.count} vectors", f"residual {self.residual:.1e}")

    def perambulator(self, gauge: Gauge, action: Action, time: int, **options: Unpack[SolveOptions]) -> Complex:
        """V(t)^+ M^-1 V(time), as (T, spin, vector, the source's spin, the source's vector)."""
        values = np.empty((self.links.dims[3], *(action.spins, self.count) * 2), complex)
        how = action._struct(), options_struct(options), self.count, pointers(self.vectors.columns)
        gauge._call("perambulator", gauge, *how, integers("the time", [time], 1)[0], values, None)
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
        values = self.vectors.inner(moved, by_time=True, momenta=momenta, open_spins=True)
        square = values.reshape(*values.shape[:-5], 4 * len(moved), 4 * len(moved), -1)
        return np.moveaxis(square[..., : self.count, : self.count, :], -1, -3)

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
                with counted("source time", i, len(sources)):
                    stored[i] = self.perambulator(gauge, action, int(time), **options)


@contextmanager
def _new_file(path: Path) -> Iterator[Any]:
    """It appears whole or not at all. The phases of the vectors differ between runs, so it is never added to."""
    import h5py

    if os.path.lexists(path):
        raise Invalid(f"{path} exists already; remove it, or choose another name")
    with tempfile.TemporaryDirectory(prefix=".quarkd-", dir=path.parent) as folder:
        partial = Path(folder, "partial.h5")
        with h5py.File(partial, "w") as file:
            yield file
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.rename(path)
