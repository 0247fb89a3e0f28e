"""Sources, smearing of quarks, and contractions."""

import itertools
from dataclasses import replace

import naive
import numpy as np
from support import DOUBLET, IMPROVED, STAGGERED, WILSON, Case

import quarkd
from quarkd import Source

ORIGIN = (3, 1, 2, 5)
MOMENTA = [(0, 0, 0), (1, 0, 0), (-1, 2, 1), (0, 7, -3)]


class Sources(Case):
    def test_points_and_walls_lie_where_they_should(self):
        x = naive.coordinates(self.dims)
        distance = [x[mu] - ORIGIN[mu] for mu in range(4)]
        supports = {
            "point": np.all([d == 0 for d in distance[:3]], 0),
            "wall": True,
            "corner-wall": np.all([d % 2 == 0 for d in distance[:3]], 0),
        }
        for (name, support), action, p in itertools.product(supports.items(), (WILSON, STAGGERED), MOMENTA[::2]):
            field = support * (distance[3] == 0) * naive.plane_wave(self.dims, p, ORIGIN)
            got = self.gauge.sources(action, Source(name, ORIGIN, p)).array
            self.close(got, np.einsum("tzyx,ij->itzyxj", field, np.eye(3 * action.spins)).reshape(got.shape))

    def test_doublet_source_lies_on_its_flavour(self):
        got = self.gauge.sources(DOUBLET, Source("wall", ORIGIN, slice=1)).array
        self.assertFalse(got[:, 0].any())
        self.close(got[:, 1], self.gauge.sources(WILSON, Source("wall", ORIGIN)).array)

    def test_noise_is_uniform_and_uncorrelated(self):
        whole = Source("z2", time_step=1, all_spins=True, all_colours=True)
        another = self.session.upload(self.links[::-1])
        for name, values in ("z2", [-1, 1]), ("z4", [-1, -1j, 1j, 1]):
            eta = self.gauge.sources(WILSON, replace(whole, name=name)).array[0]
            others = [replace(whole, name=name, hit=1), replace(whole, name=name, seed=2)]
            others = [self.gauge.sources(WILSON, s).array[0] for s in others] + [
                np.roll(eta, 1, axis) for axis in range(6)
            ]
            others += [another.sources(WILSON, replace(whole, name=name)).array[0], np.ones_like(eta)]
            self.assertEqual(list(np.unique(eta)), values)
            for other in others:
                self.assertLess(abs(np.vdot(eta, other)), 4.5 * np.sqrt(eta.size))

    def test_noise_is_the_same_on_any_grid_and_its_pieces_add_up(self):
        noise = Source("z4", seed=7, hit=3, time_step=1, all_spins=True, all_colours=True)
        eta = self.gauge.sources(WILSON, noise).array[0]
        with quarkd.connect(private=True, flags=["--backend", "cpu", "--partition", "0"]) as alone:
            gauge = alone.upload(self.links)
            self.assertEqual(gauge.checksum, self.gauge.checksum)
            self.assertTrue((gauge.sources(WILSON, noise).array[0] == eta).all())
        x = naive.coordinates(self.dims)
        for t, parity in itertools.product(range(2), range(2)):
            piece = replace(
                noise, site=(0, 0, 0, t), time_step=2, sites=("even", "odd")[parity], all_spins=False, all_colours=False
            )
            mask = (x[3] % 2 == t) & (sum(x) % 2 == parity)
            self.close(
                self.gauge.sources(WILSON, piece).array,
                np.eye(12).reshape(12, 1, 1, 1, 1, 4, 3) * eta * mask[..., None, None],
                0,
            )
        by_spin = self.gauge.sources(WILSON, replace(noise, all_spins=False)).array
        self.close(by_spin, np.eye(4).reshape(4, 1, 1, 1, 1, 4, 1) * eta, 0)

    def test_a_field_made_from_another_draws_its_noise(self):
        noise = Source("z4", ORIGIN, all_spins=True, all_colours=True)
        eta = self.gauge.sources(WILSON, noise).array
        for made in self.gauge.twisted((1, 0, 0, 0)), self.gauge.stout(0.1, 1).hyp(), self.gauge.fixed("coulomb", 1e-3):
            self.close(made.sources(WILSON, noise).array, eta, 0)

    def test_noise_without_a_site_fills_the_lattice(self):
        for site, slices in (None, 8), ((0, 0, 0, 0), 1):
            eta = self.gauge.sources(STAGGERED, Source("z4", site, all_colours=True)).array[0]
            self.assertEqual(eta.any(axis=(1, 2, 3, 4)).sum(), slices)

    def test_a_time_is_a_slice_or_counts_from_the_source(self):
        quark = self.columns(self.noise(4, 3, count=1), origin=ORIGIN)
        self.close(quark.through(4, quarkd.G5).array, quark.sequential(time_slice=1, gamma=quarkd.G5).array, 0)

    def test_gaussian_smearing_that_would_diverge_names_the_steps_it_needs(self):
        free = self.session.upload(naive.unit_links(self.dims))
        point = free.sources(WILSON, Source())
        with self.refused("diverges in 30 steps; it needs at least 54"):
            point.gaussian(free, 6, 30)
        for width, steps in (6, 54), (2, 5):
            self.assertLess(abs(point.gaussian(free, width, steps).array).max(), 1)

    def test_sequential_source_agrees_with_numpy(self):
        phase = naive.plane_wave(self.dims, MOMENTA[2], ORIGIN) * (naive.coordinates(self.dims)[3] == 2)
        psi, chi = self.noise(4, 3, count=2), self.noise(3, count=3)
        for gamma in range(16):
            got = self.columns(psi, origin=ORIGIN, resident=gamma % 2).sequential(2, gamma, MOMENTA[2]).array
            self.close(got, phase[..., None, None] * (naive.GAMMA[gamma] @ psi))
        got = self.columns(chi, STAGGERED, ORIGIN).sequential(2, 5, MOMENTA[2]).array
        self.close(got, (phase * naive.corner_sign(self.dims, 5, ORIGIN))[..., None] * chi)

    def test_gaussian_smearing_agrees_with_numpy(self):
        for action, shape, stride, steps in (
            (WILSON, (4, 3), 1, 4),
            (STAGGERED, (3,), 2, 35),
            (STAGGERED, (3,), 1, 1),
            (WILSON, (4, 3), 2, 1),
        ):
            psi = self.noise(*shape, count=3)
            usual = stride == (2 if action is STAGGERED else 1)
            got = (
                self.columns(psi, action, resident=usual).gaussian(self.gauge, 1.5, steps, 0 if usual else stride).array
            )
            self.close(got, [naive.smear(self.links, column, 1.5, steps, stride) for column in psi])
        pair = self.noise(4, 3, count=2)
        self.close(
            self.columns([pair], DOUBLET).gaussian(self.gauge, 1, 2).array[0],
            [naive.smear(self.links, flavour, 1, 2, 1) for flavour in pair],
        )

    def test_smearing_a_source_on_some_time_slices_leaves_zeros_on_the_others(self):
        last = self.dims[3] - 1
        for times, steps, resident in ([1], 6, True), ([last], 7, False), ([0, 2], 7, True), ([], 6, False):
            psi = self.noise(4, 3, count=2)
            self.columns(psi, resident=True).gaussian(self.gauge, 1, 2).close()  # leaves other numbers in the memory
            psi = np.array(psi) * np.isin(range(last + 1), times).reshape(-1, 1, 1, 1, 1, 1)
            psi[0, :1] = 0
            got = self.columns(psi, resident=resident).gaussian(self.gauge, 1.5, steps).array
            self.assertLessEqual(abs(got - [naive.smear(self.links, c, 1.5, steps, 1) for c in psi]).max(), 1e-13)

    def test_free_smearing_damps_each_momentum(self):
        free, p = self.session.upload(naive.unit_links(self.dims)), np.array([1, 2, 0])
        for action, stride in (WILSON, 1), (STAGGERED, 2):
            wave = free.sources(action, Source("wall", momentum=p))
            lap = (2 * np.cos(2 * np.pi * stride * p / self.dims[:3]) - 2).sum()
            self.close(wave.gaussian(free, 1, 10).array, (1 + 0.025 / stride**2 * lap) ** 10 * wave.array)

    def test_wall_sink_sums_each_time_slice(self):
        psi, chi = self.noise(4, 3, count=2), self.noise(3, count=3)
        wanted = np.zeros_like(psi)
        wanted[:, :, 0, 0, 0] = psi.sum(axis=(2, 3, 4))
        self.close(self.columns(psi).wall_sink().array, wanted)
        self.close(self.columns([psi], DOUBLET, resident=False).wall_sink().array[0], wanted)
        wanted = np.zeros_like(chi)
        for z, y, x in itertools.product(range(2), repeat=3):
            wanted[:, :, z, y, x] = chi[:, :, z::2, y::2, x::2].sum(axis=(2, 3, 4))
        self.close(self.columns(chi, STAGGERED).wall_sink().array, wanted)

    def test_mistakes_are_named(self):
        with self.refused("outside"):
            self.gauge.sources(WILSON, Source("wall", (0, 0, 0, 8)))
        with self.refused("does not divide T = 8"):
            self.gauge.sources(WILSON, Source("z2", time_step=3))
        point = self.gauge.sources(STAGGERED, Source())
        with self.refused("from 0 to 7"):
            point.sequential(1, 15)
        with self.refused("1 to 10000 steps"):
            point.gaussian(self.gauge, 1, 0)
        with self.refused("on a 4x6x4x8 lattice, not on 4x4x4x4"):
            point.gaussian(self.session.upload(naive.unit_links((4, 4, 4, 4))), 1, 1)


class Contractions(Case):
    def test_mesons_agree_with_numpy(self):
        for count, source_gamma in (12, None), (4, None), (8, 7):
            s1, s2 = self.noise(4, 3, count=count), self.noise(4, 3, count=count)
            got = self.columns(s1, origin=ORIGIN).mesons(self.columns(s2, resident=False), MOMENTA, source_gamma)
            self.close(got, naive.correlators(naive.mesons(s1, s2, source_gamma), MOMENTA, ORIGIN))

    def test_nucleon_agrees_with_numpy(self):
        u, d = self.noise(4, 3, count=12), self.noise(4, 3, count=12)
        wanted = naive.correlators(naive.nucleon(u, d), MOMENTA, ORIGIN)
        up, down = self.columns(u, origin=ORIGIN), self.columns(d)
        self.close(up.nucleon(down, MOMENTA), wanted * np.where(np.arange(8) + ORIGIN[3] < 8, 1, -1))
        down.periodic = True
        self.close(up.nucleon(down, MOMENTA), wanted)
        for n, momentum in enumerate(MOMENTA):
            self.close(up.nucleon(down, [momentum]), wanted[:, n : n + 1])

    def test_loops_agree_with_numpy_for_any_number_of_momenta(self):
        eta, psi = self.noise(4, 3, count=5), self.noise(4, 3, count=5)
        momenta = list(itertools.product(range(-2, 3), repeat=3))
        self.close(
            self.columns(eta, origin=ORIGIN).loops(self.columns(psi), momenta),
            naive.correlators(naive.loops(eta, psi), momenta, ORIGIN),
        )

    def test_staggered_contractions_agree_with_numpy(self):
        a, b = self.noise(3, count=3), self.noise(3, count=3)
        first, second = self.columns(a, STAGGERED, ORIGIN), self.columns(b, STAGGERED)
        signs = [naive.corner_sign(self.dims, mask, ORIGIN) for mask in range(8)]
        overlap = (a * b.conj()).sum(axis=(0, 5))
        self.close(first.mesons(second, MOMENTA), naive.correlators([s * overlap for s in signs], MOMENTA, ORIGIN))
        self.close(
            first.loops(second, MOMENTA), naive.correlators([s * overlap.conj() for s in signs], MOMENTA, ORIGIN)
        )
        determinant = np.mean(
            [np.linalg.det(np.stack([(b if i == k else a)[i] for i in range(3)], -1)) for k in range(3)], 0
        )
        second.periodic = True
        self.close(
            first.nucleon(second, MOMENTA), naive.correlators([determinant * np.mean(signs, 0)], MOMENTA, ORIGIN)
        )

    def test_correlators_are_gauge_invariant(self):
        turned = self.session.upload(naive.transformed(self.links, self.rotation()))
        for action in (
            quarkd.Action("clover", mass=0.5, csw=1),
            quarkd.Action(IMPROVED, mass=0.5),
            quarkd.Action("domain-wall", mass=0.5, ls=2, m5=1),
        ):
            results = []
            for gauge in self.gauge, turned:
                fat = gauge.ape(0.5, 1, spatial=True)
                source = gauge.sources(action, Source(site=ORIGIN)).gaussian(fat, 1, 3)
                quark = gauge.propagator(action, source, tolerance=1e-12).gaussian(fat, 1, 2)
                results.append((quark.mesons(momenta=MOMENTA), quark.nucleon(momenta=MOMENTA)))
            for got, wanted in zip(*results, strict=True):
                self.close(got, wanted, 1e-10)

    def test_free_correlators_are_those_of_the_fourier_sum(self):
        p = [2 * np.pi * (n + (mu == 3) / 2) / self.dims[mu] for mu, n in enumerate(naive.coordinates(self.dims))]
        dirac = sum(
            np.multiply.outer(1 - np.cos(p[mu]) + WILSON.mass / 4, np.eye(4))
            + 1j * np.multiply.outer(np.sin(p[mu]), naive.G[mu])
            for mu in range(4)
        )
        s = np.fft.ifftn(np.linalg.inv(dirac), axes=range(4)) * np.exp(1j * np.pi * np.arange(8) / 8).reshape(
            8, 1, 1, 1, 1, 1
        )
        s = np.einsum("tzyxij,ab->jbtzyxia", s, np.eye(3)).reshape(12, *self.dims[::-1], 4, 3)
        quark = self.session.upload(naive.unit_links(self.dims)).propagator(
            WILSON, Source(site=ORIGIN), tolerance=1e-13
        )
        mesons, nucleon = quark.mesons(momenta=MOMENTA), quark.nucleon(momenta=MOMENTA)
        self.close(mesons, naive.correlators(naive.mesons(s, s), MOMENTA, (0, 0, 0, 0)), 1e-12)
        self.close(nucleon, naive.correlators(naive.nucleon(s, s), MOMENTA, (0, 0, 0, 0)), 1e-12)
        # Reflection positivity; and the nucleon goes forwards while its parity partner comes back with the other sign.
        self.assertTrue((mesons[[15, 1, 2, 4, 7, 9], 0, 1:].real > 0).all())
        self.assertTrue((nucleon[0, 0, 1:4].real > abs(nucleon[1, 0, 1:4])).all())
        self.close(nucleon[0, 0, 1:], -nucleon[1, 0, :0:-1], 1e-10)

    def test_fully_diluted_loops_are_the_free_trace(self):
        """Noise on one site is exact, and the free trace is the same at every site."""
        free = self.session.upload(naive.unit_links(self.dims))
        point = free.sources(WILSON, Source(site=ORIGIN))
        exact = point.loops(free.propagator(WILSON, point))[:, 0]
        p = [2 * np.pi * (n + (mu == 3) / 2) / self.dims[mu] for mu, n in enumerate(naive.coordinates(self.dims))]
        m = WILSON.mass + sum(1 - np.cos(k) for k in p)
        self.close(exact, np.eye(16)[0] * 12 * (m / (m**2 + sum(np.sin(k) ** 2 for k in p))).mean(), 1e-9)
        noise = free.sources(WILSON, Source("z4", time_step=1))
        self.close(noise.loops(free.propagator(WILSON, noise)).sum(axis=1) / np.prod(self.dims), exact, 0.03)

    def test_mistakes_are_named(self):
        five = self.columns(self.noise(4, 3, count=5))
        with self.refused("4, 8 or 12 spinors"):
            five.mesons()
        with self.refused("whole propagators"):
            five.nucleon()
        with self.refused("one slice"):
            self.gauge.sources(DOUBLET, Source()).mesons()
        five.columns[3].set(self.noise(4, 3) * np.nan)
        with self.refused("NaN", quarkd.NotFinite):
            five.loops(five)


class Truncation(Case):
    def test_fixed_iterations_count_as_success_and_report_the_true_residual(self):
        b = self.noise(4, 3)
        for solver, tolerance in ("cg", 1e-10), ("bicgstab", 0), ("gcr", 1e-10):
            future = self.gauge.submit(WILSON, b, fixed_iterations=5, solver=solver, tolerance=tolerance)
            residual = np.linalg.norm(b - naive.wilson(self.links, WILSON.mass, future.result())) / np.linalg.norm(b)
            self.assertEqual(future.report.iterations, 5)
            self.assertAlmostEqual(future.report.residual, residual, delta=1e-14)
            self.assertTrue(1e-10 < residual < 1)
        self.assertLess(self.gauge.submit(WILSON, b, fixed_iterations=5000, tolerance=0).wait().residual, 1e-12)
        with self.refused("iteration limit", quarkd.NotConverged):
            self.gauge.solve(WILSON, b, max_iterations=5)
        with self.refused("two solves"):
            self.gauge.solve(WILSON, b, fixed_iterations=5, matrix="normal")
