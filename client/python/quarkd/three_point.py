"""Connected three-point functions, by a sequential solve through the sink. docs/hadrons.md has the formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from . import _structs
from ._handle import pointers
from ._library import Complex, integers
from ._structs import G5, SolveOptions
from .baryons import Baryon, Quarks, all_columns, baryon_named
from .errors import Invalid
from .fields import Momenta
from .gammas import GAMMA, spin_matrix
from .gammas import projector as parity_projector
from .gauge import Gauge
from .parameters import Action
from .propagator import Propagator

if TYPE_CHECKING:
    from typing_extensions import Unpack

Smearing = Callable[[Propagator], Propagator]


@dataclass(frozen=True)
class ThreePoint:
    """The two halves of a quark's line, between which currents go.

    `two_point` is the hadron's correlator at the sink's time. Each current gives ([momenta,] T), with times from the
    origin and the phase exp(-i q (x - origin)). So the hadron starts with the sink's momentum plus q.
    """

    gauge: Gauge
    action: Action
    forward: Propagator
    sequential: Propagator
    two_point: complex

    def _currents(self, kind: int, direction: int, gamma: ArrayLike | None, momenta: Momenta | None) -> Complex:
        how = self.forward._contraction(momenta, periodic=self.forward.periodic)
        values = np.zeros((16, how.momentum_count, self.forward.dims[3]), complex)
        lists = len(self.forward), pointers(self.sequential.columns), pointers(self.forward.columns)
        self.gauge._call("currents", self.gauge, self.action._struct(), kind, int(direction), how, *lists, values)
        shown = values[:, 0] if momenta is None else values
        if gamma is None:
            return shown
        return np.asarray(np.tensordot(np.tensordot(GAMMA.conj(), spin_matrix(gamma)) / 4, shown, 1))

    def local(self, gamma: ArrayLike | None = None, momenta: Momenta | None = None) -> Complex:
        """psibar gamma psi. Without a gamma, a first axis has all 16 by their numbers."""
        return self._currents(_structs.LOCAL_CURRENT, 0, gamma, momenta)

    def one_link(self, gamma: ArrayLike | None, direction: int, momenta: Momenta | None = None) -> Complex:
        """psibar gamma D psi, where D is half of the symmetric derivative to the right, less that to the left."""
        return self._currents(_structs.ONE_LINK_CURRENT, direction, gamma, momenta)

    def conserved(self, direction: int, momenta: Momenta | None = None) -> Complex:
        """The vector current of the action, on the link from x to the next site along a direction from 0 to 3."""
        return self._currents(_structs.CONSERVED_CURRENT, direction, 0, momenta)


def _sink(quark: Propagator, time: int, momentum: Sequence[int]) -> _structs.Sink:
    place = {"origin": integers("the origin", quark.origin, 4), "momentum": integers("the momentum", momentum, 3)}
    return _structs.Sink(time=time, periodic=quark.periodic, **place)


def _at_sink(quark: Propagator, time: int, sink: Smearing) -> Propagator:
    """Only the sink's time slice counts, and smearing passes over those that are empty."""
    return sink(quark.on_times((quark.origin[3] + time) % quark.dims[3]))


def _solve(
    gauge: Gauge, action: Action, forward: Propagator, source: Propagator, lines: int, options: SolveOptions
) -> ThreePoint:
    """The hadron has so many lines that the current can meet."""
    overlap = source.inner(forward, open_spins=True, summed=len(forward))[0, :, 0]
    opposite = replace(action, mu=action.mu and -action.mu, hasenbusch_twist=-action.hasenbusch_twist)
    sequential = gauge.propagator(opposite, source, **options)
    return ThreePoint(gauge, action, forward, sequential, complex((GAMMA[G5] * overlap).sum()) / lines)


def meson_three_point(
    gauge: Gauge,
    action: Action,
    quark: Propagator,
    time: int,
    gamma: ArrayLike = G5,
    *,
    antiquark: Propagator | None = None,
    source_gamma: ArrayLike | None = None,
    momentum: Sequence[int] = (0, 0, 0),
    sink: Smearing = lambda fields: fields,
    **options: Unpack[SolveOptions],
) -> ThreePoint:
    """For currents on the quark of a meson, whose sink is `time` slices after its source.

    `action` is that of the quark after the current. Give propagators that are not smeared at the sink: `sink` is a
    function that does that, such as `lambda s: s.gaussian(links, 4, 30)`.
    """
    other = _at_sink(quark if antiquark is None else antiquark, time, sink)
    if other.origin != quark.origin or len(other) != len(quark):
        raise Invalid("the quark and the antiquark differ in their origins, or in the number of their columns")
    source = quark._with(quark._blank(len(quark), 4))
    gammas = spin_matrix(gamma), spin_matrix(gamma if source_gamma is None else source_gamma)
    lists = (pointers(fields.columns) for fields in (quark, other, source))
    gauge._call("meson_sink", action._struct(), _sink(quark, time, momentum), *gammas, len(quark), *lists)
    return _solve(gauge, action, quark, sink(source), 1, options)


def baryon_three_point(
    gauge: Gauge,
    action: Action,
    baryon: str | Baryon,
    quarks: Quarks,
    flavour: str,
    time: int,
    projector: ArrayLike | None = None,
    *,
    momentum: Sequence[int] = (0, 0, 0),
    sink: Smearing = lambda fields: fields,
    **options: Unpack[SolveOptions],
) -> ThreePoint:
    """The same for currents on a baryon's quarks of one flavour. By default the projector is (1 + gt) / 2."""
    operator = baryon_named(baryon)
    if len(flavour) != 1 or flavour not in operator.flavours:
        raise Invalid(f"the baryon has the flavours {operator.flavours}, and no {flavour!r}")
    given, forward = operator._quarks(quarks), quarks[flavour]
    others = {quarks[name] for name in operator.flavours.replace(flavour, "", 1)}
    smeared = {quark: _at_sink(quark, time, sink) for quark in others}
    source = forward._with(forward._blank(12, 4))
    gauge._call(
        "baryon_sink",
        action._struct(),
        _sink(forward, time, momentum),
        operator._struct(),
        ord(flavour),
        parity_projector() if projector is None else spin_matrix(projector),
        all_columns([smeared.get(quark, quark) for quark in given]),
        pointers(source.columns),
    )
    return _solve(gauge, action, forward, sink(source), operator.flavours.count(flavour), options)
