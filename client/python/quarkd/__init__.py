"""Lattice QCD solves and measurements through the quarkd daemon. docs/python.md is the manual."""

from . import _location  # noqa: F401 (it must come first)
from ._library import version
from ._structs import G5, GT, GX, GY, GZ, SolveOptions
from .analysis import effective_mass, jackknife
from .baryons import BARYONS, Baryon, baryon, baryon_matrix, baryon_tensor, diquark
from .distillation import Distillation
from .dynamics import ForceReport, GaugeAction, Momentum
from .errors import BadFile, Cancelled, Error, Invalid, NotConverged, NotFinite, OutOfMemory, Unavailable
from .fields import Fields
from .files import read_gauge, write_gauge
from .gammas import GAMMA, projector
from .gauge import Flow, Gauge
from .mesons import meson_tensor, residual_mass, spin_taste, staggered_meson
from .named_array import NamedArray
from .parameters import Action, Layout, Source
from .propagator import Propagator
from .results import Ensemble, load_results
from .session import Session, connect
from .solving import Future, Report
from .space import Space
from .spinor import Spinor
from .three_point import ThreePoint, baryon_three_point, meson_three_point
from .variance import LowModes, bias_corrected, probed_loops, probing_masks

__version__ = version()

__all__ = [
    "BARYONS",
    "G5",
    "GAMMA",
    "GT",
    "GX",
    "GY",
    "GZ",
    "Action",
    "BadFile",
    "Baryon",
    "Cancelled",
    "Distillation",
    "Ensemble",
    "Error",
    "Fields",
    "Flow",
    "ForceReport",
    "Future",
    "Gauge",
    "GaugeAction",
    "Invalid",
    "Layout",
    "LowModes",
    "Momentum",
    "NamedArray",
    "NotConverged",
    "NotFinite",
    "OutOfMemory",
    "Propagator",
    "Report",
    "Session",
    "SolveOptions",
    "Source",
    "Space",
    "Spinor",
    "ThreePoint",
    "Unavailable",
    "baryon",
    "baryon_matrix",
    "baryon_tensor",
    "baryon_three_point",
    "bias_corrected",
    "connect",
    "diquark",
    "effective_mass",
    "jackknife",
    "load_results",
    "meson_tensor",
    "meson_three_point",
    "probed_loops",
    "probing_masks",
    "projector",
    "read_gauge",
    "residual_mass",
    "spin_taste",
    "staggered_meson",
    "write_gauge",
]
