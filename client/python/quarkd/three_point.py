"""Connected three-point functions, by a sequential solve through the sink. docs/hadrons.md has the formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ._library import Complex
from ._structs import G5, SolveOptions
from .baryons import Baryon, Quarks, baryon_named, diquark, physical_quarks, signs_in_time
from .errors import Invalid
from .fields import Momenta
from .gammas import GAMMA, at_the_source, chiral_rotation, spin_matrix
from .gammas import projector as parity_projector
from .gauge import Gauge
from .parameters import Action
from .propagator import Propagator

if TYPE_CHECKING:
    from typing_extensions import Unpack

Smearing = Callable[[Propagator], Propagator]
WITH_A_CONSERVED_CURRENT = "wilson", "clover", "twisted-mass", "twisted-clover"


@dataclass(frozen=True)
class ThreePoint:
    """The two halves of a quark's line, between which currents go. They are in the basis of the action.

    `two_point` is the hadron's correlator at the sink's time. Each current gives ([momenta,] T), with times from the
    origin and the phase exp(-i q (x - origin)). So the hadron starts with the sink's momentum plus q.
    """

    gauge: Gauge
    action: Action
    forward: Propagator
    backward: Propagator
    two_point: complex

    def _bilinear(self, gamma: Complex, backward: Propagator, forward: Propagator, momenta: Momenta | None) -> Complex:
        values = backward.inner(forward, by_time=True, momenta=momenta, open_spins=True, summed=len(forward))
        return np.asarray(np.tensordot(gamma, values[..., 0, :, 0, :, :], ([-2, -1], [-3, -2])))

    def _twisted(self, gamma: ArrayLike | None) -> Complex:
        rotation = chiral_rotation(self.forward.twist_angle)
        return np.asarray(rotation @ (GAMMA if gamma is None else spin_matrix(gamma)) @ rotation)

    def _shifted(self, fields: Propagator, direction: int, steps: int = 1) -> Propagator:
        return fields.shifted(self.gauge, direction, steps, self.action.boundary)

    def local(self, gamma: ArrayLike | None = None, momenta: Momenta | None = None) -> Complex:
        """psibar gamma psi. Without a gamma, a first axis has all 16 by their numbers."""
        return self._bilinear(self._twisted(gamma), self.backward, self.forward, momenta)

    def one_link(self, gamma: ArrayLike | None, direction: int, momenta: Momenta | None = None) -> Complex:
        """psibar gamma D psi, where D is half of the symmetric derivative to the right, less that to the left."""
        left, right = (
            self._shifted(f, direction) - self._shifted(f, direction, -1) for f in (self.backward, self.forward)
        )
        matrix = self._twisted(gamma) / 4
        return self._bilinear(matrix, self.backward, right, momenta) - self._bilinear(
            matrix, left, self.forward, momenta
        )

    def conserved(self, direction: int, momenta: Momenta | None = None) -> Complex:
        """The vector current of the action, on the link from x to the next site along a direction from 0 to 3."""
        a = self.action
        if a._kind not in WITH_A_CONSERVED_CURRENT:
            raise Invalid(f"the conserved current is that of the Wilson family, and the action is {a.name}")
        left, right = (self._shifted(fields, direction) for fields in (self.backward, self.forward))
        kappa = a.kappa or 1 / (2 * ((a.mass or 0) + 1 + 3 / a.anisotropy))
        weight = (2 * kappa if a.kappa_normalised else 1) / (2 if direction == 3 else 2 * a.anisotropy)
        outwards = self._bilinear(GAMMA[0] + GAMMA[1 << direction], left, self.forward, momenta)
        return weight * (outwards - self._bilinear(GAMMA[0] - GAMMA[1 << direction], self.backward, right, momenta))


def _check_line(action: Action, forward: Propagator, time: int) -> None:
    if action.spins != 4 or action.epsilon is not None:
        raise Invalid("three-point functions need quarks of four spins and one flavour; see Propagator.sequential")
    if not 0 < time < forward.dims[3]:
        raise Invalid(f"the sink is {time} slices from the source; it must be from 1 to {forward.dims[3] - 1}")
    if (action.mu or 0) * forward.twist_angle < 0 or bool(action.mu) != bool(forward.twist_angle):
        raise Invalid("the action is not that of the quark which meets the current: they differ in the sign of mu")
    if any(own not in (0, sign) for own, sign in zip(forward._boundary(), action.boundary, strict=True)):
        raise Invalid("the action is not that of the quark which meets the current: they differ in their boundaries")


def _through_the_sink(
    gauge: Gauge,
    action: Action,
    forward: Propagator,
    rest: Propagator,
    time: int,
    momentum: Sequence[int],
    sink: Smearing | None,
    options: SolveOptions,
) -> ThreePoint:
    """The correlator is the inner product of `rest` with the quark, in the physical basis and smeared at the sink."""
    source = rest.phased(momentum).on_times((forward.origin[3] + time) % forward.dims[3])
    source = sink(source) if sink else source
    if rotation := forward.twist_angle:
        source = chiral_rotation(-rotation) @ source @ chiral_rotation(-rotation)
    two_point = complex(source.inner(forward, summed=len(forward))[0, 0])
    if action.ls:
        backward = GAMMA[G5] @ gauge.propagator(action, GAMMA[G5] @ source, **options)
    else:
        backward = gauge.propagator(action, source, **{**options, "matrix": "dagger"})
    return ThreePoint(gauge, action, forward, backward, two_point)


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
    sink: Smearing | None = None,
    **options: Unpack[SolveOptions],
) -> ThreePoint:
    """For currents on the quark of a meson, whose sink is `time` slices after its source.

    `action` is that of the quark after the current. Give propagators that are not smeared at the sink: `sink` is a
    function that does that, such as `lambda s: s.gaussian(links, 4, 30)`.
    """
    _check_line(action, quark, time)
    other = quark if antiquark is None else antiquark
    if other.origin != quark.origin or other._boundary() != quark._boundary():
        raise Invalid("the quark and the antiquark differ in their origins or their boundaries")
    at_sink = spin_matrix(gamma)
    at_source = at_the_source(at_sink if source_gamma is None else spin_matrix(source_gamma))
    other = sink(other.physical()) if sink else other.physical()
    rest = -at_sink.conj().T @ GAMMA[G5] @ other @ (GAMMA[G5] @ at_source.conj().T)
    return _through_the_sink(gauge, action, quark, rest, time, momentum, sink, options)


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
    sink: Smearing | None = None,
    **options: Unpack[SolveOptions],
) -> ThreePoint:
    """The same for currents on a baryon's quarks of one flavour. By default the projector is (1 + gt) / 2."""
    operator = baryon_named(baryon)
    if len(flavour) != 1 or flavour not in operator.flavours:
        raise Invalid(f"the baryon has the flavours {operator.flavours}, and no {flavour!r}")
    physical = physical_quarks(operator, quarks, None)
    forward, count = quarks[flavour], operator.flavours.count(flavour)
    _check_line(action, forward, time)
    others = operator.flavours.replace(flavour, "", 1)
    smeared = {name: sink(physical[name]) if sink else physical[name] for name in set(others)}
    tensor = np.zeros((4,) * 6, complex)
    for flavours, term in operator._tensors(parity_projector() if projector is None else spin_matrix(projector)):
        for met in (n for n in range(3) if flavours[n] == flavour):
            first, second = (n for n in range(3) if n != met)
            order = (met, first, second) if flavours[first] == others[0] else (met, second, first)
            tensor += term.transpose([2 * n + end for n in order for end in range(2)])
    sign = signs_in_time(operator, quarks)[time]
    if np.isnan(sign):
        raise Invalid("the sink lies beyond the boundary, and the quarks' file does not say whether they are periodic")
    rest = diquark(sign * tensor, smeared[others[0]], smeared[others[1]], conjugate=True)
    line = _through_the_sink(gauge, action, forward, rest, time, momentum, sink, options)
    return ThreePoint(gauge, action, forward, line.backward, line.two_point / count)
