"""Baryons of up to three different quarks. docs/hadrons.md has the formulas."""

import ctypes
import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _structs
from ._handle import pointers
from ._library import Complex, call, choice, lib
from .errors import Invalid
from .fields import Momenta, queue
from .gammas import projector, spin_matrix
from .propagator import Propagator

Quarks = Mapping[str, Propagator]
MOST_TERMS = 6


@dataclass(frozen=True, eq=False)
class Baryon:
    """The sum of `weight epsilon (q1 diquark q2) (spin q3)`. A term's key has the letters of its three flavours."""

    terms: Mapping[str, float]
    diquark: ArrayLike
    spin: ArrayLike = 0

    def __post_init__(self) -> None:
        if not 1 <= len(self.terms) <= MOST_TERMS or any(len(flavours) != 3 for flavours in self.terms):
            raise Invalid(
                f"a baryon has 1 to {MOST_TERMS} terms of three flavours, such as 'udu'; these are {self.terms}"
            )

    @property
    def flavours(self) -> str:
        return next(iter(self.terms))

    def _struct(self) -> _structs.Baryon:
        return _structs.Baryon(
            term_count=len(self.terms),
            flavours=tuple(map(ord, "".join(self.terms))),
            weights=tuple(self.terms.values()),
            diquark=tuple(spin_matrix(self.diquark).view(float).flat),
            spin=tuple(spin_matrix(self.spin).view(float).flat),
        )

    def _quarks(self, quarks: Quarks) -> list[Propagator]:
        if missing := sorted(set(self.flavours) - set(quarks)):
            raise Invalid(f"the baryon needs the flavours {self.flavours}, and there is no {' or '.join(missing)}")
        given = [quarks[flavour] for flavour in self.flavours]
        if len({quark.origin for quark in given}) > 1 or any(len(quark) != 12 for quark in given):
            raise Invalid("the baryon's quarks come from different origins, or do not have 12 columns")
        return given


def _numbered(number: int) -> Baryon:
    made = _structs.Baryon()
    call("baryon_numbered", number, made)
    terms = {bytes(made.flavours[3 * n : 3 * n + 3]).decode(): made.weights[n] for n in range(made.term_count)}
    return Baryon(terms, *(np.array(numbers).view(complex).reshape(4, 4) for numbers in (made.diquark, made.spin)))


BARYONS: Mapping[str, Baryon] = {
    name.decode(): _numbered(number)
    for number, name in enumerate(itertools.takewhile(bool, map(lib.quarkd_baryon_name, itertools.count())))
}


def baryon_named(baryon: str | Baryon) -> Baryon:
    if isinstance(baryon, Baryon):
        return baryon
    return list(BARYONS.values())[choice("the baryon", baryon, {name: n for n, name in enumerate(BARYONS)})]


def all_columns(quarks: list[Propagator]) -> "ctypes.Array[ctypes.c_void_p]":
    return pointers(column for quark in quarks for column in quark.columns)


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


def baryon_tensor(first: Propagator, second: Propagator, third: Propagator, momenta: Momenta | None = None) -> Complex:
    """epsilon epsilon first[a, a'] second[b, b'] third[c, c'], as ([momenta,] a, a', b, b', c, c', T)."""
    selectors = np.einsum("nm,kl->nkml", np.eye(16), np.eye(16)).reshape(16, *(4,) * 6)
    parts = [
        diquark(selector, first, second, True).inner(third, by_time=True, momenta=momenta, open_spins=True, summed=3)
        for selector in selectors
    ]
    return np.asarray(np.einsum("ai...jbkct->...aibjckt", np.reshape(parts, (4, 4, *parts[0].shape))))


def baryon_matrix(baryon: str | Baryon, quarks: Quarks, momenta: Momenta | None = None) -> Complex:
    """The correlator with the baryon's own spins open: ([momenta,] at the sink, at the source, T)."""
    operator = baryon_named(baryon)
    given = operator._quarks(quarks)
    how = given[0]._contraction(momenta, periodic=all(quark.periodic for quark in given))
    values = np.empty((how.momentum_count, 4, 4, given[0].dims[3]), complex)
    given[0].columns[0]._call("baryon_contract", operator._struct(), how, all_columns(given), values)
    return values[0] if momenta is None else values


def baryon(baryon: str | Baryon, quarks: Quarks, momenta: Momenta | None = None) -> Complex:
    """Positive and negative parity, as from `Propagator.nucleon`. The quarks are such as {"u": light, "s": strange}.

    The names are proton, neutron, lambda, sigma, xi, delta, sigma-star, xi-star and omega.
    """
    matrix = baryon_matrix(baryon, quarks, momenta)
    return np.asarray(np.einsum("nde,...edt->n...t", [projector(1), projector(-1)], matrix))
