"""Mesons beyond those of Propagator.mesons. docs/hadrons.md has the formulas."""

from __future__ import annotations

import itertools
import math
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from ._library import Complex, Real
from ._structs import G5, SolveOptions
from .errors import Invalid
from .fields import Momenta, Self
from .gammas import GAMMA, spin_matrix
from .gauge import Gauge
from .parameters import Action, Source
from .propagator import Propagator

if TYPE_CHECKING:
    from typing_extensions import Unpack


def meson_tensor(quark: Propagator, antiquark: Propagator, momenta: Momenta | None = None) -> Complex:
    """The trace over colour of quark[a, a'] (g5 antiquark^+ g5)[b', b], as ([momenta,] a, a', b', b, T).

    Times and phases count from the quark's origin. The two may come from different sources.
    """
    if len(quark) != len(antiquark) or len(quark) not in (4, 12) or quark.spins != 4 or antiquark.spins != 4:
        raise Invalid("a meson with open spins takes two propagators with four spins, of 4 or of 12 columns")
    placed = quark._with(antiquark.columns)
    values = placed.inner(quark, by_time=True, momenta=momenta, open_spins=True, summed=len(quark) // 4)
    return np.asarray(np.einsum("...jbiat,jj,bb->...aijbt", values, GAMMA[G5], GAMMA[G5]))


def residual_mass(gauge: Gauge, action: Action, source: Source | None = None, **options: Unpack[SolveOptions]) -> Real:
    """Of a five-dimensional action: the midpoint correlator over the pion's, at each time from the source's."""
    if not action.ls:
        raise Invalid(f"only domain-wall and mobius quarks have a residual mass, and the action is {action.name}")
    sources = gauge.sources(action, source or Source())
    ends, middle = (sources._with(sources._blank(len(sources), 4)) for _ in range(2))
    futures = [
        gauge._submit_solve(action, b, x, None, {"slice_rule": "on", **options}, lasting=False, midpoint=m)
        for b, x, m in zip(sources.columns, ends.columns, middle.columns, strict=True)
    ]
    for future in futures:
        future.wait()
    midpoint, pion = (f.inner(f, by_time=True, summed=len(f))[0, 0].real for f in (middle, ends))
    return np.asarray(midpoint / pion)


# ---- Staggered quarks ----


def _corner_matrix(corner: int) -> Complex:
    """It turns the staggered field into a naive one. Time comes first, as in the phases of docs/conventions.md."""
    return np.asarray(GAMMA[corner & 8] @ GAMMA[corner & 7])


def _phase(spin: int, taste: int) -> tuple[complex, list[int]]:
    """That of the operator at a site, as its value at 0 and the directions along which it alternates."""
    spin_part, taste_part = spin_matrix(spin), spin_matrix(taste).conj().T

    def at(corner: int) -> complex:
        ends = _corner_matrix(corner).conj().T, _corner_matrix(corner ^ spin ^ taste)
        return complex(np.trace(ends[0] @ spin_part @ ends[1] @ taste_part) / 4)

    return at(0), [int(at(1 << mu) != at(0)) for mu in range(4)]


def _spread(gauge: Gauge, fields: Self, directions: int, boundary: list[int] | None) -> Self:
    """The mean over the paths that take one step, to either side, along each of these directions."""

    def step(given: Self, mu: int) -> Self:
        weights = [0.5 * (nu == mu) for nu in range(4)]
        return given.stencil(gauge, 0, weights, weights, boundary=boundary)

    axes = [mu for mu in range(4) if directions >> mu & 1]
    paths = (reduce(step, order, fields) for order in itertools.permutations(axes))
    return reduce(lambda a, b: a + b, paths) / math.factorial(len(axes))


def spin_taste(gauge: Gauge, fields: Self, spin: int, taste: int) -> Self:
    """Applies the staggered operator with these two gamma numbers, whose hops take the links of `gauge`."""
    if fields.spins != 1:
        raise Invalid("spin-taste operators act on staggered spinors")
    factor, masks = _phase(spin, taste)
    return _spread(gauge, fields, spin ^ taste, None)._each(factor, signs=tuple(masks))


def staggered_meson(
    gauge: Gauge,
    action: Action,
    source: Source | Propagator,
    spin: int,
    taste: int,
    *,
    antiquark: Propagator | None = None,
    links: Gauge | None = None,
    momenta: Momenta | None = None,
    **options: Unpack[SolveOptions],
) -> Complex:
    """The correlator of one spin-taste operator, as ([momenta,] T). It solves for the operator times the source.

    `antiquark` is the plain propagator from that source, which all operators share. Hops take `links`, or the gauge's.
    """
    if action.spins != 1:
        raise Invalid(f"spin-taste operators are for staggered quarks, and the action is {action.name}")
    given = source if isinstance(source, Propagator) else gauge.sources(action, source)
    plain = gauge.propagator(action, given, **options) if antiquark is None else antiquark
    masks = _phase(spin, taste)[1]
    # The antiquark's line runs backwards, which gives the sign of the parity at each end.
    signs, hops, boundary = [1 - mask for mask in masks], links or gauge, list(action.boundary)
    created = _spread(hops, given.signed(signs), spin ^ taste, boundary)
    quark = _spread(hops, gauge.propagator(action, created, **options), spin ^ taste, boundary).signed(signs)
    values = plain.inner(quark, by_time=True, momenta=momenta, summed=len(plain))
    return np.asarray(values[..., 0, 0, :])
