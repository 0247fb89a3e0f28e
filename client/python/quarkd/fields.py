"""Algebra on lists of spinors in the daemon. docs/algebra.md has the formulas."""

from __future__ import annotations

import ctypes
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _structs
from ._handle import described, lattice_text, pointers
from ._library import Complex, integers
from .errors import Invalid
from .gammas import spin_matrix
from .solving import Future, Report
from .spinor import MOST_LISTED, Spinor, resident_spinors

if TYPE_CHECKING:
    from .gauge import Gauge

Momenta = Sequence[Sequence[int]]
Self = TypeVar("Self", bound="Fields")

# What one call takes.
MOST_IN_A_STENCIL, MOST_MOMENTA, MOST_COEFFICIENTS, MOST_PRODUCTS = 12, 1024, 2**22, 2**26

# A chain of calls waits for its oldest job once it has so many in the daemon.
MOST_QUEUED = 64


def momentum_array(momenta: Momenta | None) -> ctypes.Array[ctypes.c_int]:
    listed = [(0, 0, 0)] if momenta is None else momenta
    if not len(listed):
        raise Invalid("the list of momenta is empty")
    return integers("the momenta", [n for p in listed for n in integers("a momentum", p, 3)], 3 * len(listed))


def pieces(count: int, most: int) -> Iterator[slice]:
    return (slice(start, min(count, start + most)) for start in range(0, count, most))


def queue(name: str, inputs: Sequence[Spinor], outputs: Sequence[Spinor], *arguments: object) -> None:
    """Starts a call that fills resident spinors. It waits only if an input is shared, since that may be refilled."""
    earlier = list(dict.fromkeys(maker for spinor in inputs for maker in spinor._makers))
    for maker in earlier[:-MOST_QUEUED]:
        maker.wait()
    future = Future(outputs[0]._root(), [])
    outputs[0]._call_here(name, *arguments, ctypes.byref(future._pointer))
    if not all(spinor.resident for spinor in inputs):
        future.wait()
    for spinor in outputs:
        spinor._makers = (*earlier[-MOST_QUEUED:], future)


class Fields:
    """Any number of spinors of one shape. Each operation leaves them as they are, and gives new ones on the device.

    `a + b`, `a - b` and `2j * a` work column by column. `gamma @ a` multiplies the spin at each site, and `a @ gamma`
    that of the source. These calls do not wait for the daemon, so one that fails raises when its result is used.
    """

    __array_ufunc__ = None  # so that numpy leaves `gamma @ a` to this class

    def __init__(
        self,
        columns: Sequence[Spinor],
        origin: Sequence[int] = (0, 0, 0, 0),
        periodic: bool = False,
        reports: Sequence[Report] = (),
    ) -> None:
        if not columns:
            raise Invalid("a propagator needs at least one spinor")
        self.columns, self.origin, self.periodic, self.reports = list(columns), tuple(origin), periodic, list(reports)

    @property
    def array(self) -> Complex:
        """A copy, with the columns along the first axis."""
        return np.stack([column.array for column in self.columns])

    @property
    def dims(self) -> tuple[int, ...]:
        return self.columns[0].dims

    @property
    def spins(self) -> int:
        return self.columns[0].spins

    def __repr__(self) -> str:
        facts = [lattice_text(self.dims), f"{len(self)} columns of {self.spins} spins", f"origin {self.origin}"]
        if self.reports:
            iterations, residual = sum(r.iterations for r in self.reports), max(r.residual for r in self.reports)
            facts += [f"{iterations} iterations", f"residual {residual:.1e}"]
        return described(self, *facts)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self: Self, which: int | slice) -> Self:
        """It shares its spinors with this list."""
        return self._with(self.columns[which] if isinstance(which, slice) else [self.columns[which]])

    def _with(self: Self, columns: Sequence[Spinor]) -> Self:
        return type(self)(columns, self.origin, self.periodic)

    def _blank(self, count: int, spins: int) -> list[Spinor]:
        first = self.columns[0]
        return resident_spinors(first._root(), count, first.dims, spins, first.slices)

    def _relabel(self, **members: object) -> None:
        for column in self.columns:
            label = column._label()
            for name, value in members.items():
                setattr(label, name, value)
            column._call_here("spinor_relabel", column, label)

    def wait(self: Self) -> Self:
        """Waits for the calls that make these, and raises the error of one that has failed."""
        for column in self.columns:
            column._settle()
        return self

    # ---- Linear combinations ----

    def _combine(self: Self, blocks: Complex, open_spins: bool, **how: object) -> Self:
        """The blocks are (1 or T, outputs, their spins, inputs, their spins), with spins of length 1 unless open."""
        if not np.isfinite(blocks).all():
            raise Invalid("a coefficient is a NaN or an infinity")
        times, count, spins, _, own_spins = blocks.shape
        origin = integers("the origin", self.origin, 4)
        settings = _structs.Combination(by_time=times > 1, open_spins=open_spins, origin=origin, **how)
        height = max(1, min(MOST_LISTED // 2, MOST_COEFFICIENTS // (times * spins * own_spins * MOST_LISTED)))

        def part(rows: slice, used: Sequence[int]) -> Self:
            inputs = [self.columns[i] for i in used]
            outputs = self._blank(rows.stop - rows.start, spins if open_spins else self.spins)
            matrix = np.ascontiguousarray(blocks[:, rows][:, :, :, used], complex)
            lists = len(inputs), pointers(inputs), len(outputs), pointers(outputs)
            queue("combine", inputs, outputs, settings, matrix, *lists)
            return self._with(outputs)

        columns = []
        for rows in pieces(count, height):
            used = np.flatnonzero(blocks[:, rows].any(axis=(0, 1, 2, 4))).tolist() or [0]
            columns += reduce(operator.add, (part(rows, used[some]) for some in pieces(len(used), MOST_LISTED))).columns
        return self._with(columns)

    def _each(self: Self, factors: ArrayLike = 1, **how: object) -> Self:
        """There is one factor, or one for each time slice."""
        blocks = np.asarray(factors, complex).reshape(-1, 1, 1, 1, 1) * np.eye(len(self))[:, None, :, None]
        return self._combine(blocks, False, **how)

    def combined(self: Self, matrix: ArrayLike, open_spins: bool = False) -> Self:
        """Column i of the result is the sum of matrix[i, j] times column j.

        With `open_spins` the matrix is [i, its spin, j, its spin], and the result may have 1 spin or 4. One more axis
        in front gives each of the lattice's time slices a matrix of its own.
        """
        given, tail = np.asarray(matrix, complex), (len(self), self.spins) if open_spins else (len(self),)
        blocks = given if given.ndim > 2 * len(tail) else given[None]
        if blocks.ndim != 2 * len(tail) + 1 or blocks.shape[-len(tail) :] != tail or not blocks.size:
            raise Invalid(f"the matrix has the shape {given.shape}; it needs {2 * len(tail)} axes that end in {tail}")
        if blocks is given and len(given) != self.dims[3]:
            raise Invalid(f"there are {len(given)} matrices for {self.dims[3]} time slices")
        if open_spins and blocks.shape[2] not in (1, 4):
            raise Invalid(f"the result would have {blocks.shape[2]} spins; a spinor has 1 or 4")
        return self._combine(blocks if open_spins else blocks[:, :, None, :, None], open_spins)

    def _plus(self: Self, factor: int, other: Fields) -> Self:
        if len(other) != len(self):
            raise Invalid(f"the lists have {len(self)} and {len(other)} columns")
        return self._with(self.columns + other.columns).combined(np.kron([1, factor], np.eye(len(self))))

    def __add__(self: Self, other: Fields) -> Self:
        return self._plus(1, other) if isinstance(other, Fields) else NotImplemented

    def __radd__(self: Self, zero: int) -> Self:
        """This lets `sum` start."""
        return self._each() if isinstance(zero, int) and not zero else NotImplemented

    def __sub__(self: Self, other: Fields) -> Self:
        return self._plus(-1, other) if isinstance(other, Fields) else NotImplemented

    def __mul__(self: Self, factor: complex) -> Self:
        return self._each(complex(factor))

    __rmul__ = __mul__

    def __truediv__(self: Self, divisor: complex) -> Self:
        return self * (1 / divisor)

    def __neg__(self: Self) -> Self:
        return self * -1

    def __rmatmul__(self: Self, gamma: ArrayLike) -> Self:
        if self.spins != 4:
            raise Invalid("staggered spinors have no spin; see spin_taste")
        return self.combined(np.einsum("ij,ab->iajb", np.eye(len(self)), spin_matrix(gamma)), open_spins=True)

    def __matmul__(self: Self, gamma: ArrayLike) -> Self:
        if self.spins != 4 or len(self) not in (4, 12):
            raise Invalid(
                "a spin matrix on the right needs 4 or 12 columns, by the spin and then the colour of the source"
            )
        return self.combined(np.kron(spin_matrix(gamma).T, np.eye(len(self) // 4)))

    def conj(self: Self) -> Self:
        return self._each(conjugate=True)

    def phased(self: Self, momentum: Sequence[int]) -> Self:
        """Times exp(+i p (x - origin))."""
        return self._each(momentum=integers("the momentum", momentum, 3))

    def signed(self: Self, masks: Sequence[int]) -> Self:
        """Times -1 for each bit that a coordinate shares with its mask. (1, 1, 1, 1) gives the sign of the parity."""
        return self._each(signs=integers("the masks", masks, 4))

    def _slices(self, times: int | Iterable[int]) -> Complex:
        factors = np.zeros(self.dims[3], complex)
        for time in times if isinstance(times, Iterable) else [times]:
            if not 0 <= operator.index(time) < len(factors):
                raise Invalid(f"the time slice is {time}; the lattice has 0 to {len(factors) - 1}")
            factors[time] = 1
        return factors

    def on_times(self: Self, times: int | Iterable[int]) -> Self:
        """Keeps the lattice's own time slices of these numbers, and has zeros on the others."""
        return self._each(self._slices(times))

    # ---- Hops ----

    def stencil(
        self: Self,
        gauge: Gauge,
        site: complex = 0,
        forward: Sequence[complex] = (0, 0, 0, 0),
        backward: Sequence[complex] = (0, 0, 0, 0),
        steps: int = 1,
        boundary: Sequence[int] | None = None,
    ) -> Self:
        """Applies a weighted sum of the site and its 8 covariant neighbours, `steps` times.

        A hop across the boundary has its sign. By default those are the quark's, or else (1, 1, 1, -1).
        """
        if len(forward) != 4 or len(backward) != 4:
            raise Invalid("the forward and the backward hops each have a weight for x, y, z and t")
        weights = np.array([site, *itertools.chain(*zip(forward, backward, strict=True))], complex)
        signs = integers("the boundary", self._boundary() if boundary is None else boundary, 4)
        if not signs[3] and boundary is None and not weights[7:].any():
            signs[3] = 1
        how = _structs.Stencil(weights=tuple(weights.view(float)), boundary=signs, steps=steps)
        outputs = self._blank(len(self), self.spins)
        for some in pieces(len(self), MOST_IN_A_STENCIL):
            given, made = self.columns[some], outputs[some]
            queue("apply_stencil", given, made, gauge, how, len(given), pointers(given), pointers(made))
        return self._with(outputs)

    def _boundary(self) -> list[int]:
        """The sign in time is 0 if a file has not said."""
        signs = self.columns[0]._label().boundary
        return [*signs[:3], 1 if self.periodic else signs[3]]

    def shifted(
        self: Self, gauge: Gauge, direction: int, steps: int = 1, boundary: Sequence[int] | None = None
    ) -> Self:
        """U(x) psi(x + 1) along a direction from 0 to 3, `steps` times. Negative steps fetch from the other side."""
        if direction not in range(4):
            raise Invalid(f"the direction is {direction!r}; it must be 0, 1, 2 or 3, for x, y, z or t")
        if not steps:
            return self._each()
        hop, none = [int(mu == direction) for mu in range(4)], [0] * 4
        return self.stencil(gauge, 0, hop if steps > 0 else none, none if steps > 0 else hop, abs(steps), boundary)

    # ---- Inner products ----

    def inner(
        self,
        other: Fields,
        *,
        by_time: bool = False,
        momenta: Momenta | None = None,
        open_spins: bool = False,
        summed: int = 1,
    ) -> Complex:
        """The matrix of the sums of exp(-i p (x - origin)) self[i]^+ other[j].

        Its shape is ([momenta,] i, j[, T]), with times from this list's origin. `open_spins` puts an axis for the spin
        after each of i and j. With `summed`, so many columns in a row count as one, and are summed in pairs.
        """
        if not 1 <= summed <= MOST_LISTED or len(self) % summed or len(other) % summed:
            raise Invalid(f"lists of {len(self)} and {len(other)} columns cannot be summed {summed} at a time")
        listed = np.array(momentum_array(momenta), np.intc).reshape(-1, 3)
        spins = (self.spins, other.spins) if open_spins else (1, 1)
        shape = len(listed), len(self) // summed, spins[0], len(other) // summed, spins[1], self.dims[3]
        values = np.empty(shape, complex)
        for rows, columns in itertools.product(*(pieces(shape[axis], MOST_LISTED // summed) for axis in (1, 3))):
            first, second = (f.columns[s.start * summed : s.stop * summed] for f, s in ((self, rows), (other, columns)))
            most = max(1, min(MOST_MOMENTA, MOST_PRODUCTS // values[0, rows, :, columns].size))
            for some in pieces(len(listed), most):
                part = np.empty(values[some, rows, :, columns].shape, complex)
                how = _structs.Products(
                    open_spins=open_spins,
                    summed=summed,
                    origin=integers("the origin", self.origin, 4),
                    momentum_count=len(part),
                    momenta=listed[some].ctypes.data_as(ctypes.POINTER(ctypes.c_int)),
                )
                first[0]._call("inner_products", how, len(first), pointers(first), len(second), pointers(second), part)
                values[some, rows, :, columns] = part
        shown = values if open_spins else values[:, :, 0, :, 0]
        shown = shown if by_time else shown.sum(-1)
        return shown[0] if momenta is None else shown

    def close(self) -> None:
        for column in self.columns:
            column.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
