"""The structs of quarkd.h."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

from .errors import Invalid

Dims = c_int * 4


def members(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Checked(Structure):
    """ctypes would let a number that does not fit wrap around."""

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, float) and value.is_integer() and isinstance(getattr(self, name, None), int):
            value = int(value)  # as in max_iterations=1e4
        super().__setattr__(name, value)
        stored = getattr(self, name)
        if isinstance(stored, int) and stored != value:
            raise Invalid(f"{name} is {value}, which is out of range")


class Sized(Checked):
    def __init__(self, **values: object) -> None:
        super().__init__(sizeof(self), **values)


SIZE = (c_size_t, "size")


class Error(Structure):
    _fields_ = members((c_int, "status"), (c_char * 512, "message"))


class Connection(Sized):
    _fields_ = members(SIZE, (c_char_p, "address token ca_file"), (c_double, "reconnect_seconds start_seconds"))


class Counter(Structure):
    _fields_ = members((c_char_p, "name"), (c_uint64, "value"))


class DaemonStatus(Structure):
    _fields_ = members(
        (c_char_p, "address version backend device"),
        (c_double, "uptime_seconds"),
        (c_size_t, "counter_count"),
        (POINTER(Counter), "counters"),
    )


class GaugeFile(Structure):
    _fields_ = members(
        (Dims, "dims"), (POINTER(c_double), "links"), (c_char_p, "format"), (c_int, "bits"), (c_bool, "has_checksum")
    )


class Action(Sized):
    _fields_ = members(
        SIZE,
        (c_int, "kind"),
        (c_double, "mass kappa csw csw_t anisotropy"),
        (Dims, "boundary"),
        (c_double, "u0 naik_epsilon"),
        (POINTER(c_double), "paths first_paths"),
        (c_double, "mu epsilon"),
        (c_bool, "doublet"),
        (c_int, "ls"),
        (c_double, "m5 b5 c5"),
        (c_bool, "kappa_normalised"),
        (c_double, "twist_angle"),
    )


class Chain(Sized):
    _fields_ = members(
        SIZE,
        (Dims, "dims"),
        (c_double, "beta"),
        (c_uint64, "seed"),
        (c_int, "start overrelaxations"),
        (c_int64, "sweeps_done"),
    )


class Options(Sized):
    _fields_ = members(
        SIZE,
        (c_int, "matrix sites schur reduce_to"),
        (c_double, "shift tolerance heavy_quark_tolerance"),
        (c_int, "max_iterations"),
        (c_void_p, "guess"),
        (c_int, "solver sloppy link_reals"),
        (c_double, "reliable_delta"),
        (c_bool, "no_fallback tune"),
        (c_int, "apply_precision cycle_length mr_steps"),
        (c_void_p, "midpoint"),
        (c_int, "priority"),
        (c_double, "deadline_seconds"),
        (c_int, "fixed_iterations deflation deflation_vectors precise_link_reals"),
        (c_void_p, "shift_tolerances"),
        (c_bool, "history"),
        (c_uint64, "slice_rule"),
    )


class Stage(Structure):
    _fields_ = members((c_int, "solver precision link_reals iterations reliable_updates"))


class Result(Sized):
    _fields_ = members(
        SIZE,
        (c_bool, "has_solution"),
        (c_double, "residual heavy_quark_residual"),
        (c_int, "iterations"),
        (c_double, "seconds queue_seconds"),
        (c_int, "link_reals batch_width stage_count"),
        (Stage * 8, "stages"),
        (c_double, "device_seconds"),
        (c_int, "deflated"),
        (c_double, "transfer_seconds setup_seconds solve_seconds communication_seconds slice_error"),
    )


class Eigen(Sized):
    _fields_ = members(SIZE, (c_int, "count precision"), (c_double, "tolerance"), (c_int, "max_restarts"))


class Space(Structure):
    _fields_ = members(
        (c_int, "count"),
        (POINTER(c_double), "values residuals"),
        (c_int, "precision sites origin applications"),
        (c_double, "seconds"),
    )


class Loop(Structure):
    _fields_ = members((c_char_p, "steps"), (c_double, "coefficient"))


class GaugeAction(Sized):
    _fields_ = members(
        SIZE,
        (c_int, "kind"),
        (c_double, "beta u0"),
        (c_int, "flavours loop_count"),
        (POINTER(Loop), "loops"),
        (c_bool, "symmetrised"),
    )


class FermionTerms(Sized):
    _fields_ = members(
        SIZE,
        (c_int, "count"),
        (POINTER(c_void_p), "solutions"),
        (POINTER(c_double), "weights naik_epsilons"),
        (c_double, "filter"),
        (c_bool, "complete"),
    )


class ForceReport(Sized):
    _fields_ = members(SIZE, (c_double, "norm"), (c_uint64, "svd_links filtered_links"), (c_double, "seconds"))


class Transform(Sized):
    _fields_ = members(SIZE, (c_int, "kind steps"), (c_double * 4, "parameters"), (c_bool, "spatial"))


class Label(Sized):
    _fields_ = members(SIZE, (Dims, "origin boundary"), (c_double, "twist_angle"))


class Source(Sized):
    _fields_ = members(
        SIZE,
        (c_int, "kind"),
        (Dims, "site"),
        (c_int * 3, "momentum"),
        (c_int, "time_step sites slice"),
        (c_bool, "all_spins all_colours"),
        (c_uint64, "seed"),
        (c_uint32, "hit"),
        (c_int, "gamma"),
        (c_bool, "linked_spins"),
    )


class Smearing(Sized):
    _fields_ = members(SIZE, (c_int, "kind"), (c_double, "width"), (c_int, "steps stride"))


class Contraction(Sized):
    _fields_ = members(
        SIZE,
        (c_int, "kind"),
        (Dims, "origin"),
        (c_int, "momentum_count"),
        (POINTER(c_int), "momenta"),
        (c_int, "source_gamma"),
        (c_bool, "periodic"),
        (c_uint64, "basis"),
    )


class Layout(Sized):
    _fields_ = members(
        SIZE,
        (c_int, "link_order spinor_order sites precision"),
        (c_size_t, "site_bytes"),
        (c_bool, "per_direction transposed_links spin_inside_colour sites_fastest"),
        (Dims, "boundary"),
        (c_bool, "phases_in_links x_first_phases temporal_gauge"),
    )
