"""A gauge field in the daemon, and the solves on it."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _structs
from ._handle import Handle, lattice_text, pointers
from ._library import Complex, PathName, Real, choice, lib, path_bytes
from ._structs import SolveOptions
from .dynamics import GaugeAction, Momentum
from .errors import Invalid
from .fields import Fields, Self
from .parameters import Action, Source, options_struct
from .propagator import Propagator
from .solving import Batch, Future
from .space import Space
from .spinor import Spinor, as_spinor, resident_spinors

if TYPE_CHECKING:
    from typing_extensions import Unpack

MAX_STEPS = 10000
MAX_EIGENVECTORS = 2048


def _eigen_struct(
    action: Action,
    count: int,
    even_odd: bool | None,
    precision: _structs.PrecisionName,
    max_restarts: int,
    options: SolveOptions,
) -> _structs.Eigen:
    """Also makes the options name the operator."""
    if even_odd is False:
        options["schur"] = "none"
    elif even_odd is None and action.spins == 4 and not options.keys() & {"schur", "sites", "reduce_to"}:
        raise Invalid("say which eigenpairs you want: even_odd=True to deflate solves, or False for the full M^+ M")
    return _structs.Eigen(
        count=count,
        precision=choice("the precision", precision, _structs.PRECISION_CODES),
        tolerance=options.get("tolerance", 0),
        max_restarts=max_restarts,
    )


@dataclass(frozen=True)
class Flow:
    """The field at the end of a Wilson flow, and what was measured at each time along it."""

    gauge: Gauge
    time: Real
    plaquette_energy: Real
    clover_energy: Real
    charge: Real


class Gauge(Handle):
    """Made by a Session. It never changes: smearing and the like give new fields."""

    _destroyer = "quarkd_gauge_destroy"

    def __init__(self, session: Handle, maker: str, *arguments: object) -> None:
        super().__init__(session)
        self._session = session
        with self._holding([]):
            self._call(maker, *arguments, ctypes.byref(self._pointer))
            self.dims: tuple[int, ...] = tuple(lib.quarkd_gauge_dims(self._pointer)[:4])
            self.plaquette: float = lib.quarkd_gauge_plaquette(self._pointer)
            self.checksum: int = lib.quarkd_gauge_checksum(self._pointer)
            self.open: bool = lib.quarkd_gauge_is_open(self._pointer)

    def _facts(self) -> list[str]:
        boundary = ["open in time"] if self.open else []
        return [lattice_text(self.dims), *boundary, f"plaquette {self.plaquette:.8f}", f"checksum {self.checksum:016x}"]

    def _opens(self, action: Action) -> bool:
        with self._holding([self]):
            return bool(lib.quarkd_action_is_open(ctypes.byref(action._struct()), self._pointer))

    def links(self) -> Complex:
        """A copy, of the shape (T, Z, Y, X, 4, 3, 3)."""
        links = np.empty((*reversed(self.dims), 4, 3, 3), complex)
        self._call("gauge_download_to", self, _structs.Layout(), links)
        return links

    def fatten(self, action: Action) -> Complex:
        """The fat and long links of asqtad or HISQ, without phases."""
        links = np.empty((2, *reversed(self.dims), 4, 3, 3), complex)
        self._call("gauge_fatten", self, action._struct(), 0, links, None)
        return links

    def action(self, action: GaugeAction) -> float:
        value = ctypes.c_double()
        self._call("gauge_action_value", self, action._struct(), ctypes.byref(value))
        return value.value

    def site_determinant(self, action: Action) -> tuple[float, float]:
        """Gives ln |det A| for the site term of the Wilson family, on the even sites and on the odd ones."""
        logarithms = (ctypes.c_double * 2)()
        self._call("site_determinant", self, action._struct(), logarithms)
        return logarithms[0], logarithms[1]

    def keep(self) -> None:
        """Keeps a copy in this process of a field that the daemon has made, so that it outlives the daemon."""
        self._call("gauge_keep", self)

    def publish(self, name: str, private: bool = False) -> None:
        self._call("gauge_name", self, path_bytes(name), not private)

    # ---- New fields ----

    def _transform(
        self, kind: int, steps: int, parameters: Sequence[float], spatial: bool = False, values: Real | None = None
    ) -> Gauge:
        how = _structs.Transform(kind=kind, steps=steps, parameters=tuple(parameters), spatial=spatial)
        return Gauge(self._session, "gauge_transform", self, how, values)

    def ape(self, alpha: float, steps: int, spatial: bool = False) -> Gauge:
        return self._transform(_structs.APE, steps, [alpha], spatial)

    def stout(self, rho: float, steps: int, spatial: bool = False) -> Gauge:
        return self._transform(_structs.STOUT, steps, [rho], spatial)

    def hyp(self, alphas: tuple[float, float, float] = (0.75, 0.6, 0.3), steps: int = 1) -> Gauge:
        if len(alphas) != 3:
            raise Invalid("HYP smearing has three alphas")
        return self._transform(_structs.HYP, steps, alphas)

    def twisted(self, angles: Sequence[float]) -> Gauge:
        """For quarks that pick up the phase exp(i pi angle) around each of the four directions."""
        if len(angles) != 4:
            raise Invalid("a twist has four angles")
        return self._transform(_structs.TWIST, 1, angles)

    def reunitarised(self) -> Gauge:
        return self._transform(_structs.REUNITARISE, 1, [])

    def updated(self, momentum: Momentum, step: float, reunitarise: bool = False) -> Gauge:
        """exp(step P) U"""
        return Gauge(self._session, "gauge_update", self, momentum, float(step), bool(reunitarise))

    def fixed(
        self,
        gauge: Literal["coulomb", "landau"],
        tolerance: float = 1e-14,
        max_sweeps: int = 100000,
        overrelaxation: float = 1.7,
    ) -> Gauge:
        return self._transform(
            choice("the gauge", gauge, {"coulomb": _structs.COULOMB_GAUGE, "landau": _structs.LANDAU_GAUGE}),
            max_sweeps,
            [tolerance, overrelaxation],
        )

    def flow(self, step: float, steps: int) -> Flow:
        values = np.empty((min(max(steps, 0), MAX_STEPS) + 1, 3))
        gauge = self._transform(_structs.WILSON_FLOW, steps, [step], values=values)
        return Flow(gauge, step * np.arange(steps + 1.0), *values.T)

    # ---- Eigenvectors. The options say which system's solves they are for. ----

    def eigen(
        self,
        action: Action,
        count: int,
        *,
        even_odd: bool | None = None,
        precision: _structs.PrecisionName = "auto",
        max_restarts: int = 0,
        **options: Unpack[SolveOptions],
    ) -> Space:
        """The lowest eigenpairs of the full M^+ M, or with `even_odd` of the operator that solves deflate.

        Say which, or name the system with `schur` or `sites`. Staggered quarks are always even-odd by default.
        Here `tolerance` bounds |A v - lambda v|, and by default suits the precision.
        """
        how = _eigen_struct(action, count, even_odd, precision, max_restarts, options)
        return Space(self._session, self, self.dims, action, "space_compute", options_struct(options), how)

    def eigenvalues(
        self,
        action: Action,
        count: int = 1,
        *,
        highest: bool = False,
        even_odd: bool | None = None,
        max_restarts: int = 0,
        **options: Unpack[SolveOptions],
    ) -> Real:
        """The lowest or highest eigenvalues of the operator that `eigen` takes, from that end on. No space is kept."""
        how = _eigen_struct(action, count, even_odd, "auto", max_restarts, options)
        values = np.zeros(np.clip(count, 1, MAX_EIGENVECTORS))
        self._call("eigenvalues", self, action._struct(), options_struct(options), how, bool(highest), values)
        return values

    def space(self, action: Action, **options: Unpack[SolveOptions]) -> Space:
        """The one that a solve would use now."""
        return Space(self._session, self, self.dims, action, "space_find", options_struct(options))

    def load_space(self, action: Action, path: PathName, **options: Unpack[SolveOptions]) -> Space:
        return Space(self._session, self, self.dims, action, "space_load", options_struct(options), path_bytes(path))

    # ---- Solves ----

    def _spinor(self, action: Action, data: ArrayLike | Spinor, lasting: bool) -> Spinor:
        """In five dimensions, an array of four stands for the source of the four-dimensional propagator."""
        flat = action.ls and not isinstance(data, Spinor) and np.ndim(data) == 6
        return as_spinor(data, self._session, self.dims, action.spins, 1 if flat else action.slices, lasting=lasting)

    def _submit(self, name: str, action: Action, how: _structs.Options, future: Future, *operands: object) -> Future:
        self._call(name, self, action._struct(), how, *operands, ctypes.byref(future._pointer))
        future._claim_outputs()
        return future

    def _submit_solve(
        self,
        action: Action,
        source: ArrayLike | Spinor,
        out: Spinor | None,
        guess: ArrayLike | Spinor | None,
        options: SolveOptions,
        lasting: bool,
        midpoint: Spinor | None = None,
    ) -> Future:
        if out is not None and (out is source or out is guess):
            raise Invalid("the output overlaps the source or the guess; give it a spinor of its own")
        how, b = options_struct(options), self._spinor(action, source, lasting)
        guesses = [] if guess is None else [self._spinor(action, guess, lasting)]
        x = out or b._like(resident=False)
        x._check_idle()
        with self._holding(guesses):
            how.guess = guesses[0]._pointer.value if guesses else None
            how.midpoint = midpoint._pointer.value if midpoint else None
            return self._submit("solve_submit", action, how, Future(self._session, [x], out is not None), b, x)

    def submit(
        self,
        action: Action,
        source: ArrayLike | Spinor,
        *,
        out: Spinor | None = None,
        guess: ArrayLike | Spinor | None = None,
        **options: Unpack[SolveOptions],
    ) -> Future:
        """Starts a solve. Those that are in the daemon together run as one batch, which is much faster.

        It takes the source and the guess as they are now, so they may be refilled as soon as it returns.
        """
        return self._submit_solve(action, source, out, guess, options, lasting=True)

    def solve(
        self,
        action: Action,
        source: ArrayLike | Spinor,
        *,
        guess: ArrayLike | Spinor | None = None,
        **options: Unpack[SolveOptions],
    ) -> Complex:
        with self._submit_solve(action, source, None, guess, options, lasting=False) as future:
            return future.result()

    def solve_shifts(
        self, action: Action, source: ArrayLike | Spinor, shifts: Sequence[float], **options: Unpack[SolveOptions]
    ) -> list[Complex]:
        """(M^+ M + shift) x = source for up to 32 shifts, which share one CG."""
        with self.submit_shifts(action, source, shifts, **options) as future:
            future.wait()
        return [x._copy() for x in future.solutions]

    def submit_shifts(
        self,
        action: Action,
        source: ArrayLike | Spinor,
        shifts: Sequence[float],
        *,
        resident: bool = False,
        **options: Unpack[SolveOptions],
    ) -> Future:
        """The same without waiting. Resident `solutions` stay on the device, as for a force."""
        how, b = options_struct({"matrix": "normal", **options}), self._spinor(action, source, lasting=True)
        xs = [b._like(resident) for _ in shifts]
        operands = len(xs), np.array(shifts, float), b, pointers(xs)
        return self._submit("solve_shifts_submit", action, how, Future(self._session, xs), *operands)

    def apply(self, action: Action, spinor: ArrayLike | Spinor, **options: Unpack[SolveOptions]) -> Complex:
        x = self._spinor(action, spinor, lasting=False)
        future = Future(self._session, [x._like(resident=False)])
        with self._submit("apply_submit", action, options_struct(options), future, x, *future.solutions):
            return future.result()

    def apply_into(self, out: Spinor, action: Action, spinor: Spinor, **options: Unpack[SolveOptions]) -> None:
        """With resident spinors, no field leaves the daemon."""
        out._check_idle()
        future = Future(self._session, [out], True)
        with self._submit("apply_submit", action, options_struct(options), future, spinor, out):
            future.wait()

    def applied(self, action: Action, fields: Self, **options: Unpack[SolveOptions]) -> Self:
        """The operator times each column, on the device."""
        images = fields._blank(len(fields), fields.spins)
        for image, column in zip(images, fields.columns, strict=True):
            self.apply_into(image, action, column, **options)
        return fields._with(images)

    def sources(self, action: Action, source: Source) -> Propagator:
        """On the device, in the shape that the action's propagator takes."""
        count = (1 if source.all_spins else action.spins) * (1 if source.all_colours else 3)
        slices = 1 if action.ls else action.slices
        columns = resident_spinors(self._session, count, self.dims, action.spins, slices)
        how = source._struct()
        self._call("make_sources", self, how, count, None, pointers(columns))
        return Propagator(columns, how.site[:])

    def _submit_all(self, action: Action, sources: Fields, options: SolveOptions) -> Batch:
        batch = Batch(self._session, sources._blank(len(sources), sources.spins))
        how = action._struct(), options_struct({"slice_rule": "on", **options})
        lists = len(sources), pointers(sources.columns), pointers(batch.solutions)
        self._call("solve_submit_all", self, *how, *lists, batch.jobs)
        return batch

    def propagator(
        self, action: Action, source: Source | Fields | None = None, **options: Unpack[SolveOptions]
    ) -> Propagator:
        """Solves for every column as one batch, and leaves the solutions on the device. The default is a point at 0."""
        b = source if isinstance(source, Fields) else self.sources(action, source or Source())
        with self._submit_all(action, b, options) as batch:
            return Propagator(batch.solutions, b.origin, action.boundary[3] == 1 or self._opens(action), batch.wait())
