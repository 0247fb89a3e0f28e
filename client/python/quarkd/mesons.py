"""Mesons beyond those of Propagator.mesons. docs/hadrons.md has the formulas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from . import _structs
from ._handle import pointers
from ._library import Complex, Real, integers
from ._structs import G5, SolveOptions
from .errors import Invalid
from .fields import MOST_IN_A_STENCIL, Momenta, Self, pieces
from .gammas import GAMMA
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


def _operator(gauge: Gauge, fields: Self, spin: int, taste: int, boundary: Sequence[int], **form: bool) -> Self:
    how = _structs.SpinTaste(spin=spin, taste=taste, boundary=integers("the boundary", boundary, 4), **form)
    outputs = fields._blank(len(fields), fields.spins)
    for some in pieces(len(fields), MOST_IN_A_STENCIL):
        given = fields.columns[some]
        gauge._call("apply_spin_taste", gauge, how, len(given), pointers(given), pointers(outputs[some]))
    return fields._with(outputs)


def spin_taste(gauge: Gauge, fields: Self, spin: int, taste: int) -> Self:
    """Applies the staggered operator with these two gamma numbers, whose hops take the links of `gauge`."""
    return _operator(gauge, fields, spin, taste, fields._boundary())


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
    created = _operator(links or gauge, given, spin, taste, action._signs, with_parity=True, adjoint=True)
    solved = gauge.propagator(action, created, **options)
    quark = _operator(links or gauge, solved, spin, taste, action._signs, with_parity=True)
    values = plain.inner(quark, by_time=True, momenta=momenta, summed=len(plain))
    return np.asarray(values[..., 0, 0, :])
