"""Propagators, and what is measured on them. docs/measurements.md has the formulas."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from . import _structs
from ._handle import pointers
from ._library import Complex, PathName, choice, integers, lib, path_bytes
from .errors import Invalid
from .fields import Fields, Momenta, momentum_array
from .gammas import chiral_rotation

if TYPE_CHECKING:
    from .gauge import Gauge


class Propagator(Fields):
    """Up to 12 spinors by the spin and colour of their source: sources, or their solutions.

    Correlators count times and phases from `origin`. Their shape is (channels, T), or with `momenta`
    (channels, momenta, T). A channel that the source cannot make is NaN.
    """

    def _derive(self, name: str, gauge: Gauge | None, how: ctypes.Structure) -> Propagator:
        out = self._blank(len(self), self.spins)
        out[0]._call(name, gauge, how, len(out), pointers(self.columns), pointers(out))
        return Propagator(out, self.origin, self.periodic, self.reports)

    @property
    def twist_angle(self) -> float:
        """It has the sign of mu, and is 0 for a quark that is not twisted."""
        return float(self.columns[0]._label().twist_angle)

    def physical(self) -> Propagator:
        """A twisted quark in the physical basis, or else this same propagator."""
        if not self.twist_angle:
            return self
        rotated = chiral_rotation(self.twist_angle) @ self @ chiral_rotation(self.twist_angle)
        rotated._relabel(twist_angle=0)
        return rotated

    def gaussian(
        self, gauge: Gauge, width: float, steps: int, stride: int = 0, momentum: Sequence[float] | None = None
    ) -> Propagator:
        """Smears with the links of `gauge`. Staggered spinors hop two links by default, and the others one.

        With a momentum, which need not be whole, it keeps the plane waves around exp(+i p x).
        """
        if momentum is not None and len(momentum) != 3:
            raise Invalid(f"the momentum is {tuple(momentum)}; it must be three numbers")
        links = gauge if momentum is None else gauge.twisted([*(-2 * p for p in momentum), 0])
        return self._derive("smear", links, _structs.Smearing(width=width, steps=steps, stride=stride))

    def wall_sink(self) -> Propagator:
        return self._derive("smear", None, _structs.Smearing(kind=_structs.WALL_SINK))

    def sequential(self, time_slice: int, gamma: int, momentum: Sequence[int] = (0, 0, 0)) -> Propagator:
        """The source that is gamma exp(ipx) times this one, on the lattice's own slice of that number."""
        site = integers("the site", (*self.origin[:3], time_slice), 4)
        return self._derive(
            "make_sources",
            None,
            _structs.Source(
                kind=_structs.SEQUENTIAL_SOURCE, site=site, gamma=gamma, momentum=integers("the momentum", momentum, 3)
            ),
        )

    def through(self, time: int, gamma: int, momentum: Sequence[int] = (0, 0, 0)) -> Propagator:
        """The same for a time that counts from the origin's, as `through-time` does in a job file."""
        return self.sequential((self.origin[3] + time) % self.columns[0].dims[3], gamma, momentum)

    def _contraction(self, momenta: Momenta | None, **members: object) -> _structs.Contraction:
        flat, origin = momentum_array(momenta), integers("the origin", self.origin, 4)
        return _structs.Contraction(origin=origin, momentum_count=len(flat) // 3, momenta=flat, **members)

    def _contract(
        self, kind: int, other: Propagator, momenta: Momenta | None, source_gamma: int = -1, basis: int = 0
    ) -> Complex:
        if len(other.columns) != len(self.columns):
            raise Invalid(f"the propagators have {len(self.columns)} and {len(other.columns)} columns")
        how = self._contraction(momenta, kind=kind, source_gamma=source_gamma, periodic=other.periodic, basis=basis)
        first = self.columns[0]
        values = np.empty((lib.quarkd_channels(kind, first.spins), how.momentum_count, first.dims[3]), complex)
        first._call("contract", how, len(self.columns), pointers(self.columns), pointers(other.columns), values)
        return values[:, 0] if momenta is None else values

    def mesons(
        self,
        antiquark: Propagator | None = None,
        momenta: Momenta | None = None,
        source_gamma: int | None = None,
        basis: _structs.BasisName = "twisted",
    ) -> Complex:
        """By gamma number, so that the pion is [G5]. Staggered quarks give 8 channels, with the pion first.

        The gammas of twisted quarks are those of the twisted basis, so their rho needs basis="physical".
        """
        gamma = -1 if source_gamma is None else source_gamma
        return self._contract(
            _structs.MESONS, antiquark or self, momenta, gamma, choice("the basis", basis, _structs.BASIS_CODES)
        )

    def nucleon(self, down: Propagator | None = None, momenta: Momenta | None = None) -> Complex:
        """Positive and negative parity. Staggered quarks give one channel. Twisted quarks need a `down` with -mu."""
        return self._contract(_structs.NUCLEON, down or self, momenta)

    def loops(self, solutions: Propagator, momenta: Momenta | None = None) -> Complex:
        """Of this noise and its solutions, summed over the columns."""
        return self._contract(_structs.LOOPS, solutions, momenta)

    def save(self, path: PathName, sources: Propagator, bits: int = 64, info: str = "") -> None:
        """Writes a SciDAC file of pairs of a source and its solution."""
        if len(sources.columns) != len(self.columns):
            raise Invalid(f"there are {len(sources.columns)} sources for {len(self.columns)} solutions")
        label = self.columns[0]._label()
        label.origin = integers("the origin", self.origin, 4)
        label.boundary[3] = 1 if self.periodic else label.boundary[3]
        self.columns[0]._call_here("spinor_relabel", self.columns[0], label)
        self.columns[0]._call(
            "propagator_write",
            path_bytes(path),
            bits,
            path_bytes(info),
            len(self.columns),
            pointers(sources.columns),
            pointers(self.columns),
        )
