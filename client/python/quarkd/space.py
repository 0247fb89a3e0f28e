"""Eigenvectors that the daemon keeps. docs/deflation.md describes them."""

import ctypes
from collections.abc import Sequence

import numpy as np

from . import _structs
from ._handle import Handle, pointers
from ._library import Complex, PathName, Real, name_of, path_bytes
from .parameters import Action
from .spinor import Spinor


class Space(Handle):
    """Made by a Gauge. It is a description: closing it leaves the vectors in the daemon, for later solves."""

    _destroyer = "quarkd_space_free"

    def __init__(
        self, session: Handle, gauge: Handle, dims: Sequence[int], action: Action, maker: str, *arguments: object
    ) -> None:
        super().__init__(session)
        self._session, self._gauge, self._shape = session, gauge, (dims, action.spins, action.slices)
        self.action = action
        with self._holding([]):
            self._call(maker, gauge, action._struct(), *arguments, ctypes.byref(self._pointer))
            about = ctypes.cast(self._pointer, ctypes.POINTER(_structs.Space)).contents
            self.values: Real = np.array(about.values[: about.count])
            self.residuals: Real = np.array(about.residuals[: about.count])
            self.precision: _structs.PrecisionName = name_of(about.precision, _structs.PRECISION_CODES)
            self.sites: _structs.SitesName = name_of(about.sites, _structs.SITES_CODES)
            self.origin: str = ("lanczos", "eigcg", "loaded")[about.origin]
            self.applications: int = about.applications
            self.seconds: float = about.seconds

    def _facts(self) -> list[str]:
        ends = [f"from {self.values[0]:.6g} to {self.values[-1]:.6g}"] if len(self) else []
        return [f"{len(self)} eigenpairs of {self.action!r} on {self.sites} sites", *ends, f"in {self.precision}"]

    def __len__(self) -> int:
        return len(self.values)

    def vector(self, number: int) -> Complex:
        """It has the norm 1, and is zero off its sites."""
        with Spinor(self._session, *self._shape) as spinor:
            self._call("space_download", self._gauge, self, range(len(self))[number], 1, pointers([spinor]))
            return spinor._copy()

    def save(self, path: PathName) -> None:
        self._call("space_save", self._gauge, self, path_bytes(path))

    def drop(self) -> None:
        """Frees the vectors in the daemon."""
        self._call("space_drop", self._gauge, self)
