"""Actions, options, sources and layouts. docs/conventions.md and docs/measurements.md define them."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from . import _structs
from ._library import call, choice, integers, lib, name_of
from ._structs import ActionKindName, SiteOrderName, SitesName, SolveOptions, SourceKindName
from .errors import Invalid


def _paths(what: str, values: Sequence[float] | None, count: int) -> "ctypes.Array[ctypes.c_double] | None":
    if values is not None and len(values) != count:
        raise Invalid(f"{what} has {len(values)} coefficients, not {count}")
    return None if values is None else (ctypes.c_double * count)(*values)


def _as_written(value: "Action | Source | Layout") -> str:
    """Gives the call that makes a dataclass, without the members that have their defaults."""
    given = [(f, getattr(value, f.name)) for f in fields(value)]
    words = [
        repr(v) if f.name == "name" else f"{f.name}={v!r}"
        for f, v in given
        if f.name == "name" or not _is_default(v, f.default)
    ]
    return f"{type(value).__name__}({', '.join(words)})"


def _is_default(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default


class _Usual(tuple[int, ...]):
    """A boundary that nobody has chosen, and that is open on an open field."""


@dataclass(frozen=True)
class Action:
    """A Dirac operator. It needs either a mass or a kappa, and each of csw, mu, ls, m5, b5 and c5 that it has.

    An `epsilon` makes a twisted doublet. `twist_angle` is in radians, and by default that of maximal twist.
    `hasenbusch_twist` is added to mu on the odd sites. The last of `boundary` may be "open", as it is by default
    on a field with open boundaries, and `cf` then improves that boundary.
    """

    name: ActionKindName
    mass: float | None = None
    kappa: float | None = None
    csw: float | None = None
    csw_t: float | None = None
    anisotropy: float = 1
    boundary: Sequence[int | Literal["open"]] = _Usual((1, 1, 1, -1))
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
    hasenbusch_twist: float = 0
    cf: float = 1

    def __post_init__(self) -> None:
        if (self.mass is None) == (self.kappa is None) or self.kappa == 0:
            raise Invalid("an action needs either a mass, or a kappa other than 0")
        if self.cf == 0:
            raise Invalid("cf is 0; it must be positive")
        call("action_check", self._struct())

    __repr__ = _as_written

    def _struct(self) -> _structs.Action:
        plain = ("anisotropy", "u0", "naik_epsilon", "ls", "kappa_normalised", "hasenbusch_twist", "cf")
        optional = {name: getattr(self, name) for name in ("csw", "csw_t", "mu", "m5", "b5", "c5", "twist_angle")}
        return _structs.Action(
            kind=choice("the action", self.name, _structs.ACTION_KIND_CODES),
            mass=self.mass or 0,
            kappa=self.kappa or 0,
            boundary=integers("the boundary", self._signs, 4),
            opens_with_field=isinstance(self.boundary, _Usual),
            paths=_paths("paths", self.paths, 6),
            first_paths=_paths("first_paths", self.first_paths, 5),
            epsilon=self.epsilon or 0,
            doublet=self.epsilon is not None,
            **{name: getattr(self, name) for name in plain},
            **{name: math.nan if value is None else value for name, value in optional.items()},
        )

    @property
    def _signs(self) -> list[int]:
        return [choice("a boundary", b, {"open": _structs.OPEN}) if isinstance(b, str) else b for b in self.boundary]

    @property
    def spins(self) -> int:
        return int(lib.quarkd_action_spins(ctypes.byref(self._struct())))

    @property
    def slices(self) -> int:
        return int(lib.quarkd_action_slices(ctypes.byref(self._struct())))


def options_struct(options: SolveOptions) -> _structs.Options:
    struct = _structs.Options()
    for name, value in options.items():
        if name not in SolveOptions.__annotations__:
            raise Invalid(f"a solve has no option {name!r}; it has {', '.join(SolveOptions.__annotations__)}")
        names = _structs.OPTION_CODES.get(name)
        setattr(struct, name, choice(name, str(value), names) if names else value)
    return struct


@dataclass(frozen=True)
class Source:
    """`site` is (x, y, z, t): a point, or else the time slice, the cube's corner and where the phase is 1.

    Noise without a site fills the whole lattice, like `z4` in a job file. Any other source is then at 0.
    It makes one spinor for each spin and colour, unless `all_spins` or `all_colours` puts those together.
    `linked_spins` gives each spin the same noise, which all mesons but the diagonal gammas need.
    """

    name: SourceKindName = "point"
    site: Sequence[int] | None = None
    momentum: Sequence[int] = (0, 0, 0)
    time_step: int | None = None
    sites: SitesName = "all"
    all_spins: bool = False
    all_colours: bool = False
    seed: int = 1
    hit: int = 0
    slice: int = 0
    linked_spins: bool = False

    __repr__ = _as_written

    def _struct(self) -> _structs.Source:
        kind = choice("the source", self.name, _structs.SOURCE_KIND_CODES)
        everywhere = self.site is None and kind in (_structs.Z2_NOISE, _structs.Z4_NOISE, _structs.NORMAL_NOISE)
        plain = ("all_spins", "all_colours", "seed", "hit", "slice", "linked_spins")
        return _structs.Source(
            kind=kind,
            site=integers("the site", (0, 0, 0, 0) if self.site is None else self.site, 4),
            momentum=integers("the momentum", self.momentum, 3),
            time_step=int(everywhere) if self.time_step is None else self.time_step,
            sites=choice("sites", self.sites, _structs.SITES_CODES),
            **{name: getattr(self, name) for name in plain},
        )


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Another code's order of the numbers in a field, as in quarkd_layout. An array's own type gives the precision."""

    link_order: SiteOrderName = "lexicographic"
    spinor_order: SiteOrderName = "lexicographic"
    sites: SitesName = "all"
    per_direction: bool = False
    transposed_links: bool = False
    spin_inside_colour: bool = False
    sites_fastest: bool = False
    boundary: Sequence[int] = (1, 1, 1, 1)
    phases_in_links: bool = False
    x_first_phases: bool = False
    temporal_gauge: bool = False

    __repr__ = _as_written

    @staticmethod
    def of(code: _structs.CodeName) -> "Layout":
        made = _structs.LAYOUTS[choice("the code", code, _structs.CODE_CODES)]
        orders: dict[str, Any] = {
            name: name_of(getattr(made, name), _structs.SITE_ORDER_CODES) for name in ("link_order", "spinor_order")
        }
        return Layout(**orders, **{f.name: getattr(made, f.name) for f in fields(Layout) if f.type is bool})

    def _struct(self, single: bool) -> _structs.Layout:
        return _structs.Layout(
            link_order=choice("link_order", self.link_order, _structs.SITE_ORDER_CODES),
            spinor_order=choice("spinor_order", self.spinor_order, _structs.SITE_ORDER_CODES),
            sites=choice("sites", self.sites, _structs.SITES_CODES),
            precision=_structs.SINGLE if single else _structs.DOUBLE,
            boundary=integers("the boundary", self.boundary, 4),
            **{name: value for name, value in vars(self).items() if isinstance(value, bool)},
        )
