"""Other codes' layouts, on the host and on the device; normalisations; temporal gauge; and Fortran."""

import ctypes
import itertools
import mmap
import os
import subprocess
import unittest
from dataclasses import replace

import naive
import numpy as np
from support import BIN, GRID, IMPROVED, STAGGERED, WILSON, Case

import quarkd
from quarkd import Layout, _structs
from quarkd._library import call, integers, lib

CODES = [Layout.of(code) for code in ("numpy", "milc", "qdp", "qdp-jit", "cps")]
LAYOUTS = [*CODES, Layout(per_direction=True, spin_inside_colour=True), Layout(sites_fastest=True)]


def in_order(field, order, only="all"):
    """From (parts, T, Z, Y, X, ...) to a list of (parts, sites, ...), one for each parity in turn."""
    parity = np.indices(field.shape[1:5]).sum(axis=0) % 2
    if order == "lexicographic":
        return [field.reshape(len(field), -1, *field.shape[5:])]
    return [field[:, parity == ("even", "odd").index(name)] for name in (order.split("-") if only == "all" else [only])]


def as_reals(blocks, layout, transposed, single):
    blocks = [np.stack([b.real, b.imag], -1).swapaxes(2, 3 if transposed else 2) for b in blocks]
    if layout.sites_fastest:
        blocks = [np.concatenate(blocks, 1).transpose(0, 4, 2, 3, 1)]
    return np.concatenate([b.ravel() for b in blocks]).astype(np.float32 if single else np.float64)


def foreign_links(links, layout, single=False):
    by_direction = np.concatenate(in_order(np.moveaxis(links, 4, 0), layout.link_order), 1)
    block = by_direction if layout.per_direction or layout.sites_fastest else by_direction.swapaxes(0, 1)
    return as_reals([block], layout, layout.transposed_links, single)


def foreign_spinor(psi, layout, single=False):
    """psi is (slices, T, Z, Y, X, spins, 3)."""
    return as_reals(in_order(psi, layout.spinor_order, layout.sites), layout, layout.spin_inside_colour, single)


def rounded(field, single):
    return field.astype(np.complex64) if single else field


class DeviceBuffer:
    """Mapped as a client's own CUDA code would map it."""

    def __init__(self, session, size):
        self.pointer, self.size = ctypes.c_void_p(), size
        call("device_buffer_create", session._open(), ctypes.c_size_t(size), ctypes.byref(self.pointer))
        lib.quarkd_device_buffer_handle.restype, lib.quarkd_device_buffer_gpu.restype = ctypes.c_void_p, ctypes.c_char_p
        handle, gpu = (
            ctypes.string_at(lib.quarkd_device_buffer_handle(self.pointer), 64),
            lib.quarkd_device_buffer_gpu(self.pointer),
        )
        self.cuda = ctypes.CDLL("libcuda.so.1") if gpu else None
        if not gpu:
            with open(handle.split(b"\0")[0], "r+b") as file:
                self.memory = mmap.mmap(file.fileno(), size)
            return

        class Handle(ctypes.Structure):
            _fields_ = (("bytes", ctypes.c_ubyte * 64),)

        device, context, self.memory = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
        assert self.cuda.cuInit(0) == self.cuda.cuDeviceGetByPCIBusId(ctypes.byref(device), gpu) == 0
        assert (
            self.cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == self.cuda.cuCtxSetCurrent(context) == 0
        )
        assert self.cuda.cuIpcOpenMemHandle_v2(ctypes.byref(self.memory), Handle.from_buffer_copy(handle), 1) == 0

    def write(self, offset, array):
        if self.cuda:
            assert (
                self.cuda.cuMemcpyHtoD_v2(
                    ctypes.c_void_p(self.memory.value + offset), array.tobytes(), ctypes.c_size_t(array.nbytes)
                )
                == 0
            )
            assert self.cuda.cuCtxSynchronize() == 0
        else:
            self.memory[offset : offset + array.nbytes] = array.tobytes()

    def read(self, offset, like):
        if not self.cuda:
            return np.frombuffer(self.memory[offset : offset + like.nbytes], like.dtype)
        array = np.empty_like(like)
        assert (
            self.cuda.cuMemcpyDtoH_v2(
                ctypes.c_void_p(array.ctypes.data),
                ctypes.c_void_p(self.memory.value + offset),
                ctypes.c_size_t(array.nbytes),
            )
            == 0
        )
        return array

    def close(self):
        assert not (self.cuda.cuIpcCloseMemHandle(self.memory) if self.cuda else self.memory.close())
        lib.quarkd_device_buffer_destroy(self.pointer)


class Layouts(Case):
    def spinor_cases(self):
        mobius = quarkd.Action("mobius", mass=0.1, ls=2, m5=1, b5=1.5, c5=0.5)
        halves = [replace(layout, sites=sites) for layout in CODES[1:] for sites in ("even", "odd")]
        for n, (layout, action) in enumerate(itertools.product(LAYOUTS + halves, (WILSON, STAGGERED, mobius))):
            psi = naive.gaussian(self.rng, action.slices, *self.dims[::-1], action.spins, 3)
            kept = {"all": 2, "even": 1, "odd": 0}[layout.sites] != sum(naive.coordinates(self.dims)) % 2
            yield (
                layout,
                action,
                n % 2,
                foreign_spinor(psi, layout, n % 2),
                rounded(psi * kept[..., None, None], n % 2).squeeze(),
            )

    def signed_links(self):
        x = naive.coordinates(self.dims)
        phases = {
            False: [x[3], x[3] + x[0], x[3] + x[0] + x[1], 0 * x[0]],
            True: [0 * x[0], x[0], x[0] + x[1], x[0] + x[1] + x[2]],
        }
        for x_first, exponents in phases.items():
            layout = replace(CODES[1], boundary=(1, -1, 1, -1), phases_in_links=True, x_first_phases=x_first)
            yield (
                layout,
                naive.with_boundary(self.links * (-1) ** np.stack(exponents, -1)[..., None, None], layout.boundary),
            )

    def link_cases(self):
        for layout, single in itertools.product(LAYOUTS, (False, True)):
            yield layout, single, foreign_links(self.links, layout, single)
        for layout, links in self.signed_links():
            yield layout, False, foreign_links(links, layout)

    def test_links_arrive_from_every_layout_and_go_back(self):
        for layout, single, array in self.link_cases():
            gauge = self.session.upload(array, layout, self.dims)
            self.close(gauge.links(), rounded(self.links, single), 0)
            self.assertEqual(gauge.checksum == self.gauge.checksum, not single)
            back = np.empty_like(array)
            parts = (ctypes.c_void_p * 4)(*(part.ctypes.data for part in np.split(back, 4)))
            call("gauge_download_to", gauge._open(), layout._struct(single), parts if layout.per_direction else back)
            self.close(back, array, 0)

    def test_spinors_arrive_from_every_layout_and_go_back(self):
        for layout, action, single, array, wanted in self.spinor_cases():
            spinor = self.session.spinor(self.dims, action, resident=layout.transposed_links)
            spinor.set(np.ones(spinor.shape))
            spinor.set(array, layout)
            self.close(spinor.array, wanted, 0)
            self.close(spinor.get(layout, single), array, 0)

    def test_operator_of_a_code_with_other_phases_is_reproduced(self):
        layout, links = list(self.signed_links())[1]
        chi = self.noise(3)
        wanted = 2 * STAGGERED.mass * chi + sum(
            naive.hop(u, chi, mu, 1) - naive.hop(u, chi, mu, -1) for mu, u in enumerate(naive.directions(links))
        )
        source, solution = self.session.spinor(self.dims, STAGGERED), self.session.spinor(self.dims, STAGGERED)
        source.set(foreign_spinor(wanted[None, ..., None, :], layout), layout)
        gauge = self.session.upload(foreign_links(links, layout), layout, self.dims)
        gauge.submit(replace(STAGGERED, boundary=layout.boundary), source, out=solution, tolerance=1e-13).wait()
        self.close(solution.get(layout), foreign_spinor(chi[None, ..., None, :], layout), 1e-11)

    def test_members_of_a_site_struct_are_solved_for_in_place(self):
        site = np.dtype(
            [("tag", "i4"), ("links", "c8", (4, 3, 3)), ("b", "c8", (2, 4, 3)), ("x", "c8", (2, 4, 3)), ("end", "i4")]
        )
        sites, b = np.zeros(np.prod(self.dims), site), self.noise(4, 3, count=2).astype("c8")
        sites["tag"] = sites["end"] = 7
        sites["links"] = np.concatenate(in_order(self.links[None], "even-odd"), 1)[0]
        sites["b"] = np.concatenate(in_order(b, "even-odd"), 1).swapaxes(0, 1)
        layout = CODES[1]._struct(single=True)
        layout.site_bytes = site.itemsize
        gauge = quarkd.Gauge(
            self.session, "gauge_upload_from", self.session, integers("", self.dims, 4), layout, sites["links"]
        )
        sources, solutions = (
            (ctypes.c_void_p * 2)(*(sites[name][:, i].ctypes.data for i in range(2))) for name in "bx"
        )
        results = (_structs.Result * 2)(_structs.Result(), _structs.Result())
        call("solve_arrays", gauge._open(), WILSON._struct(), None, layout, 2, sources, solutions, results)
        wanted = np.array([gauge.solve(WILSON, column) for column in b])
        self.close(sites["x"], np.concatenate(in_order(wanted, "even-odd"), 1).swapaxes(0, 1), 1e-7)
        self.assertTrue(
            all(0 < r.residual < 1e-10 for r in results) and (sites["tag"] == 7).all() and (sites["end"] == 7).all()
        )
        layout.site_bytes = 100
        with self.refused("site_bytes is 100"):
            quarkd.Gauge(
                self.session, "gauge_upload_from", self.session, integers("", self.dims, 4), layout, sites["links"]
            )

    def test_kappa_normalisation_scales_every_system(self):
        wall = quarkd.Action("mobius", mass=0.2, ls=2, m5=1.5, b5=1.5, c5=0.5)
        for action, two_kappa in (quarkd.Action("clover", kappa=0.11, csw=1), 0.22), (wall, 1 / 4.75):
            scaled, b = (
                replace(action, kappa_normalised=True),
                naive.gaussian(self.rng, *self.session.spinor(self.dims, action).shape),
            )
            for system, power in (
                ({}, 1),
                ({"sites": "odd"}, 0),
                ({"sites": "even", "schur": "asymmetric", "matrix": "normal"}, 2),
            ):
                x = self.gauge.solve(scaled, b, **system)
                self.close(
                    self.gauge.apply(scaled, b, **system), two_kappa**power * self.gauge.apply(action, b, **system)
                )
                self.close(two_kappa**power * x, self.gauge.solve(action, b, **system), 1e-8)
                self.assertEqual(self.gauge.submit(scaled, b, guess=x, tolerance=1e-9, **system).wait().iterations, 0)
        b, scaled = self.noise(4, 3), replace(WILSON, kappa_normalised=True)
        for shift, x in zip((0.3, 0.01), self.gauge.solve_shifts(scaled, b, (0.3, 0.01)), strict=True):
            self.close(self.gauge.apply(scaled, x, matrix="normal") + shift * x, b, 1e-9)
        future = self.gauge.submit(scaled, b, tolerance=0, heavy_quark_tolerance=1e-6)
        x = future.result()
        ratios = (abs(b - self.gauge.apply(scaled, x)) ** 2).sum(axis=(4, 5)) / (abs(x) ** 2).sum(axis=(4, 5))
        self.close(future.report.heavy_quark_residual, np.sqrt(ratios.mean()), 1e-6)
        with self.refused("staggered action has no kappa normalisation"):
            self.gauge.solve(replace(STAGGERED, kappa_normalised=True), self.noise(3))

    def temporal_links(self):
        g = np.array(naive.unit_links(self.dims)[..., 0, :, :])
        for t in range(1, self.dims[3]):
            g[t] = g[t - 1] @ self.links[t - 1, ..., 3, :, :]
        return naive.transformed(self.links, g), g

    def test_temporal_gauge_gives_the_same_operators(self):
        links, g = self.temporal_links()
        declared = self.session.upload(links, Layout(temporal_gauge=True))
        self.assertTrue((declared.links()[:-1, ..., 3, :, :] == np.eye(3)).all())
        actions = [
            WILSON,
            quarkd.Action("clover", mass=0.1, csw=1),
            quarkd.Action(IMPROVED, mass=0.2),
            quarkd.Action("domain-wall", mass=0.1, ls=2, m5=1),
        ]

        def turn(psi):
            return np.array([naive.times(g, part) for part in psi]) if psi.ndim == 7 else naive.times(g, psi)

        for action in actions:
            b = naive.gaussian(self.rng, *self.session.spinor(self.dims, action).shape)
            self.close(
                declared.apply(action, turn(b), matrix="dagger"), turn(self.gauge.apply(action, b, matrix="dagger"))
            )
        b = self.noise(4, 3)
        for sloppy, reals in ("half", 8), ("single", 12):
            self.close(
                naive.wilson(
                    links, WILSON.mass, declared.solve(WILSON, b, sloppy=sloppy, link_reals=reals, no_fallback=True)
                ),
                b,
                1e-9,
            )
        with self.refused("not in temporal gauge"):
            self.session.upload(self.links, Layout(temporal_gauge=True))

    @unittest.skipIf(GRID, "device buffers are for one rank")
    def test_device_buffers_carry_every_layout(self):
        buffer, at = DeviceBuffer(self.session, 1 << 20), ctypes.c_size_t(24)
        self.addCleanup(buffer.close)

        def import_links(array, layout, single=False):
            buffer.write(24, array)
            return quarkd.Gauge(
                self.session, "gauge_import", buffer.pointer, at, integers("", self.dims, 4), layout._struct(single)
            )

        for layout, single, array in self.link_cases():
            self.close(import_links(array, layout, single).links(), rounded(self.links, single), 0)
        temporal, declared = self.temporal_links()[0], Layout(temporal_gauge=True)
        self.assertEqual(import_links(temporal, declared).checksum, self.session.upload(temporal, declared).checksum)
        with self.refused("not in temporal gauge"):
            import_links(self.links, declared)
        for layout, action, single, array, wanted in self.spinor_cases():
            spinor = self.session.spinor(self.dims, action, resident=True)
            buffer.write(24, array)
            call("spinor_import", buffer.pointer, at, layout._struct(single), spinor._open())
            self.close(spinor.array, wanted, 0)
            layout = replace(layout, x_first_phases=True)
            call("spinor_export", buffer.pointer, ctypes.c_size_t(1 << 19), layout._struct(single), spinor._open())
            self.close(buffer.read(1 << 19, array), spinor.get(layout, single), 0)
        with self.refused("in a buffer of 2097152"):
            call("spinor_export", buffer.pointer, ctypes.c_size_t(2097000), layout._struct(False), spinor._open())

    @unittest.skipUnless(GRID and not os.environ.get("QUDA_TEST_GRID_PARTITION"), "it takes several ranks")
    def test_device_buffers_are_refused_on_a_grid(self):
        with self.refused("whole lattices"):
            DeviceBuffer(self.session, 1)

    @unittest.skipUnless((BIN / "example-fortran").exists(), "there is no Fortran compiler")
    def test_fortran_example_agrees_with_python(self):
        done = subprocess.run(
            [BIN / "example-fortran"],
            env=os.environ | {"QUARKD_SERVER": self.daemon.address},
            capture_output=True,
            text=True,
            check=True,
        )
        links, b = np.array(naive.unit_links((4, 4, 4, 8))), np.zeros((8, 4, 4, 4, 4, 3))
        links[..., 0, :, :] = np.roll(np.eye(3), 1, 0)
        b[0, 0, 0, 0, 0, 0] = 1
        x = self.session.upload(links).solve(quarkd.Action("wilson", kappa=0.12), b, tolerance=1e-12) / 0.24
        self.close([float(word) for word in done.stdout.split()[-3:]], x[0, 0, 0, 1, 0].real, 1e-9)
