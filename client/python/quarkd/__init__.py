"""Lattice QCD solves and measurements through the quarkd daemon. docs/python.md is the manual."""

from ._library import version
from .analysis import effective_mass, jackknife
from .dynamics import ForceReport, GaugeAction, Momentum
from .errors import BadFile, Cancelled, Error, Invalid, NotConverged, NotFinite, OutOfMemory, Unavailable
from .files import read_gauge, write_gauge
from .gauge import Flow, Gauge
from .parameters import G5, GT, GX, GY, GZ, Action, Layout, SolveOptions, Source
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
