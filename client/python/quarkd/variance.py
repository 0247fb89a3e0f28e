"""Estimators with less variance for their cost. docs/hadrons.md has the formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from . import _structs
from ._handle import described, lattice_text, pointers
from ._library import Complex, call, integers
from ._structs import G5, MOST_PROBES, SolveOptions
from .errors import Invalid
from .fields import Fields, Momenta, Self, pieces
from .gammas import spin_matrix
from .gauge import Gauge
from .parameters import Action, Source
from .propagator import Propagator
from .space import Space
from .spinor import resident_spinors

if TYPE_CHECKING:
    from typing_extensions import Unpack


def probing_masks(number: int) -> list[int]:
    """Those of a hierarchical probing vector, for `Fields.signed`.

    The first 2 vectors together cancel all pairs of sites that are less than 2 hops apart, the first 32 those under 4,
    the first 512 those under 8, and so on, along each extent that is a multiple of that distance.
    """
    masks = integers("the masks", [0] * 4, 4)
    call("probing_masks", integers("the number", [number], 1)[0], masks)
    return list(masks)


def probed_loops(
    gauge: Gauge,
    action: Action,
    noise: Source,
    count: int,
    momenta: Momenta | None = None,
    **options: Unpack[SolveOptions],
) -> Complex:
    """As `Propagator.loops`, averaged over the noise times each of the first `count` probing vectors."""
    if not 1 <= count <= MOST_PROBES:
        raise Invalid(f"{count} probing vectors are asked for; there may be 1 to {MOST_PROBES}")
    plain, loops = gauge.sources(action, noise), []
    width = len(plain)
    for some in pieces(count, max(1, 12 // width)):
        probes = [plain.signed(probing_masks(n)) for n in range(some.start, some.stop)]
        sources = plain._with([column for probe in probes for column in probe.columns])
        loops.append(sources.loops(gauge.propagator(action, sources, **options), momenta))
    return np.asarray(np.sum(loops, 0) / count)


def bias_corrected(
    gauge: Gauge,
    action: Action,
    sources: Sequence[Source],
    measure: Callable[[Propagator, Propagator], ArrayLike],
    rough: SolveOptions,
    exact: int = 1,
    smearing: Callable[[Propagator], Propagator] | None = None,
    **options: Unpack[SolveOptions],
) -> Complex:
    """The mean of `measure(source, solution)` over rough solves, plus the mean error of the first `exact` of them.

    With noise this is the truncated-solver method, and with points it is all-mode averaging. `rough` has the options
    that make a solve cheap, such as {"fixed_iterations": 30}. `smearing` is applied to each source.
    """
    if not 1 <= exact <= len(sources):
        raise Invalid(f"{exact} exact solves are asked for; there may be 1 to {len(sources)}, one for each source")

    def measured(source: Source, how: SolveOptions) -> Complex:
        made = gauge.sources(action, source)
        made = smearing(made) if smearing else made
        return np.asarray(measure(made, gauge.propagator(action, made, **how)), complex)

    # Exact solves may leave a space in the daemon, which must not change the rough ones half way.
    cheap = [measured(source, {**options, **rough}) for source in sources]
    errors = [measured(source, options) - value for source, value in zip(sources[:exact], cheap, strict=False)]
    return np.asarray(np.mean(cheap, 0) + np.mean(errors, 0))


class LowModes:
    """The part of the propagator that lies in a space, which is the sum of right[i] left[i]^+.

    It copies the vectors to spinors on the device, two for each, and for staggered quarks four.
    """

    def __init__(self, gauge: Gauge, space: Space) -> None:
        self._gauge, self._action = gauge, space.action
        room, shape = len(space) * (1 if space.sites == "all" else 2), (gauge.dims, space.action.spins)
        self.right, self.left = (Fields(resident_spinors(gauge._session, room, *shape)) for _ in range(2))
        modes = self._struct()
        gauge._call("low_modes_fill", gauge, self._action._struct(), space, modes)
        self.right, self.left = self.right[: modes.count], self.left[: modes.count]

    def _struct(self) -> _structs.LowModes:
        """A call that is given it holds the spinors."""
        modes = _structs.LowModes(
            count=len(self.right), right=pointers(self.right.columns), left=pointers(self.left.columns)
        )
        modes.handles = self.right.columns + self.left.columns
        return modes

    def __repr__(self) -> str:
        return described(self, lattice_text(self.right.dims), f"{len(self.right)} modes of {self._action!r}")

    def solve(self, sources: Self) -> Self:
        """The low part of the solution for each column."""
        low = sources._blank(len(sources), self.right.spins)
        for some in pieces(len(sources), 12):
            lists = len(low[some]), pointers(sources.columns[some]), pointers(low[some])
            self._gauge._call("low_solve", self._gauge, self._action._struct(), self._struct(), *lists)
        return type(sources)(low, sources.origin, low[0]._label().boundary[3] == 1)

    def loops(self, momenta: Momenta | None = None) -> Complex:
        """The exact low part of `Propagator.loops`, with the lattice's own times."""
        parts = (
            Propagator(self.left.columns[s]).loops(Propagator(self.right.columns[s]), momenta)
            for s in pieces(len(self.left), 12)
        )
        return np.asarray(sum(parts))

    def meson(self, gamma: ArrayLike = G5) -> Complex:
        """A meson of two low parts at rest, averaged over every site as its source. Staggered quarks give the pion."""
        if self.right.spins == 1 and not np.array_equal(gamma, G5):
            raise Invalid("the low modes of staggered quarks give only their pion")
        values = np.empty(self.right.dims[3], complex)
        self._gauge._call(
            "low_mesons", self._struct(), 1, np.ascontiguousarray(spin_matrix(gamma), complex), False, values
        )
        return values
