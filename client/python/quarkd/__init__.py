"""Lattice QCD solves and measurements through the quarkd daemon. docs/python.md is the manual."""

from . import _location  # noqa: F401 (it must come first)
from ._library import version
from ._structs import G5, GT, GX, GY, GZ, SolveOptions
from .analysis import effective_mass, jackknife
from .dynamics import ForceReport, GaugeAction, Momentum
from .errors import BadFile, Cancelled, Error, Invalid, NotConverged, NotFinite, OutOfMemory, Unavailable
from .files import read_gauge, write_gauge
from .gauge import Flow, Gauge
from .parameters import Action, Layout, Source
from .propagator import Propagator
from .session import Session, connect
from .solving import Future, Report
from .space import Space
from .spinor import Spinor

__version__ = version()

__all__ = [
    "G5",
    "GT",
    "GX",
    "GY",
    "GZ",
    "Action",
    "BadFile",
    "Cancelled",
    "Error",
    "Flow",
    "ForceReport",
    "Future",
    "Gauge",
    "GaugeAction",
    "Invalid",
    "Layout",
    "Momentum",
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
    "Unavailable",
    "connect",
    "effective_mass",
    "jackknife",
    "read_gauge",
    "write_gauge",
]
