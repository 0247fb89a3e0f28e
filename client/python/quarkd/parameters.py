"""Actions, options, sources and layouts. docs/conventions.md and docs/measurements.md define them."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict, get_args

from . import _structs
from ._library import call, choice, integers, lib
from .errors import Invalid

GX, GY, GZ, GT, G5 = 1, 2, 4, 8, 15

ActionName = Literal[
    "wilson", "clover", "staggered", "asqtad", "hisq", "twisted-mass", "twisted-clover", "domain-wall", "mobius"
]
Sites = Literal["all", "even", "odd"]
Precision = Literal["auto", "double", "single", "half"]
SiteOrder = Literal["lexicographic", "even-odd", "odd-even"]
SourceName = Literal["point", "wall", "corner-wall", "z2", "z4"]
SOLVERS = ("auto", "cg", "bicgstab", "", "gcr", "bicgstab-l", "eigcg")


def _paths(what: str, values: Sequence[float] | None, count: int) -> "ctypes.Array[ctypes.c_double] | None":
    if values is not None and len(values) != count:
        raise Invalid(f"{what} has {len(values)} coefficients, not {count}")
    return None if values is None else (ctypes.c_double * count)(*values)


@dataclass(frozen=True)
class Action:
    """A Dirac operator. It needs either a mass or a kappa, and each of csw, mu, ls, m5, b5 and c5 that it has.

    An `epsilon` makes a twisted doublet. `twist_angle` is in radians, and by default that of maximal twist.
    """

    name: ActionName
    mass: float | None = None
    kappa: float | None = None
    csw: float | None = None
    csw_t: float | None = None
    anisotropy: float = 1
    boundary: Sequence[int] = (1, 1, 1, -1)
    u0: float = 1
    naik_epsilon: float = 0
    paths: Sequence[float] | None = None
    first_paths: Sequence[float] | None = None
    mu: float | None = None
    epsilon: float | None = None
    ls: int = 0
    m5: float | None = None
    b5: float | None = None
    c5: float | None = None
    kappa_normalised: bool = False
    twist_angle: float | None = None

    def __post_init__(self) -> None:
        if (self.mass is None) == (self.kappa is None) or self.kappa == 0:
            raise Invalid("an action needs either a mass, or a kappa other than 0")
        call("action_check", self._struct())

    def _struct(self) -> _structs.Action:
        plain = ("anisotropy", "u0", "naik_epsilon", "ls", "kappa_normalised")
        optional = {name: getattr(self, name) for name in ("csw", "csw_t", "mu", "m5", "b5", "c5", "twist_angle")}
        return _structs.Action(
            kind=choice("the action", self.name, get_args(ActionName)),
            mass=self.mass or 0,
            kappa=self.kappa or 0,
            boundary=integers("the boundary", self.boundary, 4),
            paths=_paths("paths", self.paths, 6),
            first_paths=_paths("first_paths", self.first_paths, 5),
            epsilon=self.epsilon or 0,
            doublet=self.epsilon is not None,
            **{name: getattr(self, name) for name in plain},
            **{name: math.nan if value is None else value for name, value in optional.items()},
        )

    @property
    def spins(self) -> int:
        return int(lib.quarkd_action_spins(ctypes.byref(self._struct())))

    @property
    def slices(self) -> int:
        return int(lib.quarkd_action_slices(ctypes.byref(self._struct())))


class SolveOptions(TypedDict, total=False):
    """The keywords of a solve, as in quarkd_options. The tolerance is 1e-10 by default."""

    matrix: Literal["m", "dagger", "normal"]
    sites: Sites
    schur: Literal["symmetric", "asymmetric", "none"]
    reduce_to: Sites
    shift: float
    tolerance: float
    heavy_quark_tolerance: float
    max_iterations: int
    fixed_iterations: int
    solver: Literal["auto", "cg", "bicgstab", "gcr", "bicgstab-l", "eigcg"]
    sloppy: Precision
    link_reals: int
    precise_link_reals: int
    reliable_delta: float
    no_fallback: bool
    tune: bool
    history: bool
    apply_precision: Precision
    cycle_length: int
    mr_steps: int
    priority: int
    deadline_seconds: float
    deflation: Literal["default", "off", "cached", "auto"]
    deflation_vectors: int
    slice_rule: Literal["default", "on", "off"]


def options_struct(options: SolveOptions) -> _structs.Options:
    struct = _structs.Options(tolerance=1e-10)
    for name, value in options.items():
        if name not in SolveOptions.__annotations__:
            raise Invalid(f"a solve has no option {name!r}; it has {', '.join(SolveOptions.__annotations__)}")
        names = SOLVERS if name == "solver" else get_args(SolveOptions.__annotations__[name])
        setattr(struct, name, choice(name, str(value), names) if names else value)
    return struct


@dataclass(frozen=True)
class Source:
    """`site` is (x, y, z, t): a point, or else the time slice, the cube's corner and where the phase is 1.

    Noise without a site fills the whole lattice, like `z4` in a job file. Any other source is then at 0.
    It makes one spinor for each spin and colour, unless `all_spins` or `all_colours` puts those together.
    `linked_spins` gives each spin the same noise, which all mesons but the diagonal gammas need.
    """

    name: SourceName = "point"
    site: Sequence[int] | None = None
    momentum: Sequence[int] = (0, 0, 0)
    time_step: int | None = None
    sites: Sites = "all"
    all_spins: bool = False
    all_colours: bool = False
    seed: int = 1
    hit: int = 0
    slice: int = 0
    linked_spins: bool = False

    def _struct(self) -> _structs.Source:
        kind = choice("the source", self.name, get_args(SourceName))
        everywhere = self.site is None and get_args(SourceName)[kind] in ("z2", "z4")
        plain = ("all_spins", "all_colours", "seed", "hit", "slice", "linked_spins")
        return _structs.Source(
            kind=kind,
            site=integers("the site", (0, 0, 0, 0) if self.site is None else self.site, 4),
            momentum=integers("the momentum", self.momentum, 3),
            time_step=int(everywhere) if self.time_step is None else self.time_step,
            sites=choice("sites", self.sites, get_args(Sites)),
            **{name: getattr(self, name) for name in plain},
        )


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Another code's order of the numbers in a field, as in quarkd_layout. An array's own type gives the precision."""

    link_order: SiteOrder = "lexicographic"
    spinor_order: SiteOrder = "lexicographic"
    sites: Sites = "all"
    per_direction: bool = False
    transposed_links: bool = False
    spin_inside_colour: bool = False
    sites_fastest: bool = False
    boundary: Sequence[int] = (1, 1, 1, 1)
    phases_in_links: bool = False
    x_first_phases: bool = False
    temporal_gauge: bool = False

    @staticmethod
    def of(code: Literal["numpy", "milc", "qdp", "qdp-jit", "cps"]) -> "Layout":
        milc = Layout(link_order="even-odd", spinor_order="even-odd")
        layouts = {
            "numpy": Layout(),
            "milc": milc,
            "qdp": replace(milc, per_direction=True),
            "qdp-jit": replace(milc, per_direction=True, sites_fastest=True, spin_inside_colour=True),
            "cps": replace(milc, spinor_order="odd-even", transposed_links=True),
        }
        return list(layouts.values())[choice("the code", code, list(layouts))]

    def _struct(self, single: bool) -> _structs.Layout:
        return _structs.Layout(
            link_order=choice("link_order", self.link_order, get_args(SiteOrder)),
            spinor_order=choice("spinor_order", self.spinor_order, get_args(SiteOrder)),
            sites=choice("sites", self.sites, get_args(Sites)),
            precision=2 if single else 1,
            boundary=integers("the boundary", self.boundary, 4),
            **{name: value for name, value in vars(self).items() if isinstance(value, bool)},
        )
