"""Momenta and the forces on them. docs/forces.md has the formulas."""

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _structs
from ._handle import Handle, lattice_text, pointers
from ._library import Complex, choice, integers, path_bytes
from .errors import Invalid
from .parameters import Action
from .spinor import Spinor, as_spinor


@dataclass(frozen=True)
class GaugeAction:
    """`u0` and `flavours` are for "milc". "loops" takes a table such as {"+x+y-x-y": 1}."""

    name: _structs.GaugeActionKindName
    beta: float
    u0: float = 1
    flavours: int = 0
    loops: Mapping[str, float] | None = None
    symmetrised: bool = False

    def _struct(self) -> _structs.GaugeAction:
        loops = [_structs.Loop(path_bytes(steps), weight) for steps, weight in (self.loops or {}).items()]
        return _structs.GaugeAction(
            kind=choice("the gauge action", self.name, _structs.GAUGE_ACTION_KIND_CODES),
            loop_count=len(loops),
            loops=(_structs.Loop * len(loops))(*loops),
            **{name: getattr(self, name) for name in ("beta", "u0", "flavours", "symmetrised")},
        )


@dataclass(frozen=True)
class ForceReport:
    """`norm` is the root mean square of |G| over the links."""

    norm: float
    svd_links: int
    filtered_links: int
    seconds: float


class Momentum(Handle):
    """Made by Session.momentum. It exists only in the daemon."""

    _destroyer = "quarkd_momentum_destroy"

    def __init__(self, session: Handle, dims: Sequence[int]) -> None:
        super().__init__(session)
        self._session, self.dims = session, tuple(dims)
        self.shape = (*reversed(self.dims), 4, 3, 3)
        self._call("momentum_create", session, integers("dims", dims, 4), ctypes.byref(self._pointer))

    def _facts(self) -> list[str]:
        return [lattice_text(self.dims)]

    def refresh(self, seed: int, draw: int = 0, keep: float = 0) -> None:
        """The numbers depend on the seed and the draw alone, so give each trajectory a draw of its own."""
        if not (0 <= seed < 2**64 and 0 <= draw < 2**32):
            raise Invalid("a seed has 64 bits and a draw 32, and neither a sign")
        self._call("momentum_refresh", self, float(keep), ctypes.c_uint64(seed), ctypes.c_uint32(draw))

    def scale(self, factor: float) -> None:
        self._call("momentum_scale", self, float(factor))

    def energy(self) -> float:
        value = ctypes.c_double()
        self._call("momentum_energy", self, ctypes.byref(value))
        return value.value

    def get(self) -> Complex:
        matrices = np.empty(self.shape, complex)
        self._call("momentum_read", self, matrices)
        return matrices

    def set(self, matrices: ArrayLike) -> None:
        if np.shape(matrices) != self.shape:
            raise Invalid(f"the array has the shape {np.shape(matrices)}, where {self.shape} is needed")
        self._call("momentum_write", self, np.ascontiguousarray(matrices, complex))

    def _add(self, name: str, step: float, *arguments: object) -> ForceReport:
        r = _structs.ForceReport()
        self._call(name, *arguments, float(step), self, r)
        return ForceReport(r.norm, r.svd_links, r.filtered_links, r.seconds)

    def add_gauge_force(self, gauge: Handle, action: GaugeAction, step: float) -> ForceReport:
        return self._add("gauge_force", step, gauge, action._struct())

    def add_fermion_force(
        self,
        gauge: Handle,
        action: Action,
        solutions: Sequence[ArrayLike | Spinor],
        weights: Sequence[float],
        step: float,
        *,
        naik_epsilons: Sequence[float] | None = None,
        filter: float = 5e-5,
        sites: _structs.SitesName = "all",
        schur: _structs.SchurName = "symmetric",
        left: Sequence[ArrayLike | Spinor | None] | None = None,
        determinants: tuple[float, float] = (0, 0),
    ) -> ForceReport:
        """Of sum_i weights[i] phi^+ (M^+ M + shift_i)^-1 phi, from those solutions.

        For staggered quarks it is on the even sites. The last four keywords are for the Wilson family.
        """
        epsilons = [0.0] * len(solutions) if naik_epsilons is None else naik_epsilons
        given = [None] * len(solutions) if left is None else left
        if not len(solutions) == len(weights) == len(epsilons) == len(given):
            raise Invalid("give one weight, and one Naik epsilon and left vector if any, for each solution")
        if len(determinants) != 2:
            raise Invalid("the determinants have two weights, for the even sites and the odd ones")
        shape = self._session, self.dims, action.spins, action.slices
        spinors = [as_spinor(x, *shape) for x in solutions]
        others = {i: as_spinor(y, *shape) for i, y in enumerate(given) if y is not None}
        lefts = (ctypes.c_void_p * len(spinors))()
        for i, pointer in zip(others, pointers(others.values()), strict=True):
            lefts[i] = pointer
        numbers = ctypes.c_double * len(spinors)
        terms = _structs.FermionTerms(
            count=len(spinors),
            solutions=pointers(spinors),
            weights=numbers(*weights),
            naik_epsilons=numbers(*epsilons),
            filter=filter,
            determinants=tuple(determinants),
            sites=choice("sites", sites, _structs.SITES_CODES),
            schur=choice("schur", schur, _structs.SCHUR_CODES),
            left=lefts,
        )
        with self._holding([*spinors, *others.values()]):
            return self._add("fermion_force", step, gauge, action._struct(), terms)

    def add_stout_force(
        self, gauge: Handle, smeared_force: "Momentum", step: float, rho: float, steps: int, spatial: bool = False
    ) -> ForceReport:
        """`smeared_force` holds a force on the links of gauge.stout(rho, steps, spatial)."""
        return self._add("stout_force", step, gauge, float(rho), steps, spatial, smeared_force)
