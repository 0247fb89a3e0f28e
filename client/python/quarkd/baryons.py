"""Baryons of up to three different quarks. docs/hadrons.md has the formulas."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._handle import pointers
from ._library import Complex, choice
from ._structs import G5, GT, GX, GY
from .errors import Invalid
from .fields import Momenta, momentum_array, queue
from .gammas import CHARGE_CONJUGATION, GAMMA, projector, spin_matrix
from .propagator import Propagator

Quarks = Mapping[str, Propagator]


@dataclass(frozen=True, eq=False)
class Baryon:
    """The sum of `weight epsilon (q1 diquark q2) (spin q3)`. A term's key has the letters of its three flavours."""

    terms: Mapping[str, float]
    diquark: ArrayLike
    spin: ArrayLike = 0

    def __post_init__(self) -> None:
        if len({tuple(sorted(flavours)) for flavours in self.terms}) != 1 or len(next(iter(self.terms))) != 3:
            raise Invalid(f"a baryon's terms each name the same three flavours, as 'udu' does; these are {self.terms}")

    @property
    def flavours(self) -> str:
        return next(iter(self.terms))

    def _creators(self, flavours: str) -> Complex:
        """The sum of the Wick contractions that end on these quarks: [their spins at the source, the baryon's]."""
        diquark = GAMMA[GT] @ spin_matrix(self.diquark).conj() @ GAMMA[GT]
        one = np.einsum("ab,dc->abcd", diquark, spin_matrix(self.spin).conj())
        total = np.zeros_like(one)
        # Each exchange of two quarks gives one sign for their statistics, and another for their colours.
        for (created, weight), order in itertools.product(self.terms.items(), itertools.permutations(range(3))):
            if "".join(created[i] for i in order) == flavours:
                total += np.conj(weight) * one.transpose(*order, 3)
        return total

    def _tensors(self, projection: Complex) -> Iterator[tuple[str, Complex]]:
        """For each term, what multiplies its propagators: [the first's spin at the sink, at the source, and so on]."""
        for flavours, weight in self.terms.items():
            ends = spin_matrix(self.diquark), projection @ spin_matrix(self.spin), self._creators(flavours)
            yield flavours, weight * np.einsum("ab,dc,ijkd->aibjck", *ends)


def _octet(terms: Mapping[str, float]) -> Baryon:
    return Baryon(terms, CHARGE_CONJUGATION @ GAMMA[G5])


def _decuplet(pair: str, single: str) -> Baryon:
    """The state with the spin +3/2 along z, which cannot mix with the spin 1/2."""
    terms = {pair * 3: 1.0} if pair == single else {pair + single + pair: 2 / 3**0.5, pair * 2 + single: 1 / 3**0.5}
    raised = CHARGE_CONJUGATION @ (GAMMA[GX] - 1j * GAMMA[GY]) / 2
    return Baryon(terms, raised, (GAMMA[0] - 1j * GAMMA[GX | GY]) / 2)


BARYONS: Mapping[str, Baryon] = {
    "proton": _octet({"udu": 1}),
    "neutron": _octet({"dud": 1}),
    "lambda": _octet({"uds": 2 / 6**0.5, "usd": 1 / 6**0.5, "dsu": -1 / 6**0.5}),
    "sigma": _octet({"usu": 1}),
    "xi": _octet({"sus": 1}),
    "delta": _decuplet("u", "d"),
    "sigma-star": _decuplet("u", "s"),
    "xi-star": _decuplet("s", "u"),
    "omega": _decuplet("s", "s"),
}


def baryon_named(baryon: str | Baryon) -> Baryon:
    if isinstance(baryon, Baryon):
        return baryon
    return list(BARYONS.values())[choice("the baryon", baryon, {name: n for n, name in enumerate(BARYONS)})]


def diquark(tensor: ArrayLike, first: Propagator, second: Propagator, conjugate: bool = False) -> Propagator:
    """out[s, s'] = tensor[s, s', a, a', b, b'] epsilon epsilon first[a, a'] second[b, b'], or its conjugate.

    Those are the spins at the sink and at the source, and each epsilon joins the three colours at one end.
    """
    weights = np.ascontiguousarray(tensor, complex)
    if weights.shape != (4,) * 6 or len(first) != 12 or len(second) != 12:
        raise Invalid("a diquark takes a tensor with 6 axes of length 4, and two propagators of 12 spinors")
    outputs = first._blank(12, first.spins)
    lists = map(pointers, (first.columns, second.columns, outputs))
    queue("diquark", first.columns + second.columns, outputs, weights, conjugate, *lists)
    return first._with(outputs)


def _joined(tensor: Complex, quarks: Sequence[Propagator], momenta: Momenta | None) -> Complex:
    """The diquark of the first two, with the third: [momenta, the diquark's 2 spins, the third's 2 spins, T]."""
    conjugate = diquark(tensor, quarks[0], quarks[1], conjugate=True)
    listed = [(0, 0, 0)] if momenta is None else momenta
    values = conjugate.inner(quarks[2], by_time=True, momenta=listed, open_spins=True, summed=3)
    return values.transpose(0, 2, 1, 4, 3, 5)


def baryon_tensor(first: Propagator, second: Propagator, third: Propagator, momenta: Momenta | None = None) -> Complex:
    """epsilon epsilon first[a, a'] second[b, b'] third[c, c'], as ([momenta,] a, a', b, b', c, c', T)."""
    selectors = np.einsum("nm,kl->nkml", np.eye(16), np.eye(16)).reshape(16, *(4,) * 6)
    values = np.stack([_joined(selector, (first, second, third), momenta) for selector in selectors], 1)
    values = values.reshape(len(values), *(4,) * 6, -1)
    return values[0] if momenta is None else values


def physical_quarks(baryon: Baryon, quarks: Quarks, momenta: Momenta | None) -> dict[str, Propagator]:
    """Those that it needs, once it is clear that they can make it."""
    if missing := sorted(set(baryon.flavours) - set(quarks)):
        raise Invalid(f"the baryon needs the flavours {baryon.flavours}, and there is no {' or '.join(missing)}")
    given = [quarks[flavour] for flavour in baryon.flavours]
    if len({quark.origin for quark in given}) > 1:
        raise Invalid("the baryon's quarks come from different origins")
    if {"u", "d"} <= set(baryon.flavours) and quarks["u"].twist_angle * quarks["d"].twist_angle > 0:
        raise Invalid("twisted u and d quarks have opposite signs of mu; solve for the d quark with -mu")
    flat = momentum_array(momenta)
    given[0].columns[0]._call_here("baryon_check", pointers(quark.columns[0] for quark in given), len(flat) // 3, flat)
    return {flavour: quarks[flavour].physical() for flavour in set(baryon.flavours)}


def signs_in_time(baryon: Baryon, quarks: Quarks) -> Complex:
    """What undoes the sign that the quarks gain at the boundary, by the time from the origin. It is NaN if unknown."""
    first = quarks[baryon.flavours[0]]
    sign = math.prod(quarks[flavour]._boundary()[3] for flavour in baryon.flavours)
    return np.where(np.arange(first.dims[3]) + first.origin[3] < first.dims[3], 1 + 0j, sign or np.nan)


def baryon_matrix(baryon: str | Baryon, quarks: Quarks, momenta: Momenta | None = None) -> Complex:
    """The correlator with the baryon's own spins open: ([momenta,] at the sink, at the source, T)."""
    operator = baryon_named(baryon)
    physical = physical_quarks(operator, quarks, momenta)
    sink = np.einsum("ab,si,tj->staibj", spin_matrix(operator.diquark), np.eye(4), np.eye(4))
    total = sum(
        weight
        * np.einsum(
            "pijckt,ec,ijkd->pedt",
            _joined(sink, [physical[flavour] for flavour in flavours], momenta),
            spin_matrix(operator.spin),
            operator._creators(flavours),
            optimize=True,
        )
        for flavours, weight in operator.terms.items()
    )
    values = np.asarray(total * signs_in_time(operator, quarks))
    return values[0] if momenta is None else values


def baryon(baryon: str | Baryon, quarks: Quarks, momenta: Momenta | None = None) -> Complex:
    """Positive and negative parity, as from `Propagator.nucleon`. The quarks are such as {"u": light, "s": strange}.

    The names are proton, neutron, lambda, sigma, xi, delta, sigma-star, xi-star and omega.
    """
    matrix = baryon_matrix(baryon, quarks, momenta)
    return np.asarray(np.einsum("nde,...edt->n...t", [projector(1), projector(-1)], matrix))
