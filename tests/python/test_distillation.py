"""Distillation and the estimators of less variance, on a lattice whose whole inverse fits in numpy."""

import importlib.util
import itertools
import unittest

import naive
import numpy as np
from support import STAGGERED, WILSON, Case

import quarkd
from quarkd import G5, GAMMA, GT, GX, Source

TIGHT = {"tolerance": 1e-13}


class SmallCase(Case):
    dims = (2, 2, 2, 4)

    def inverse(self):
        """[T, site, spin, colour] at the sink, and the same at the source."""
        size = 12 * np.prod(self.dims)
        columns = [naive.wilson(self.links, WILSON.mass, unit.reshape(*self.dims[::-1], 4, 3)) for unit in np.eye(size)]
        return np.linalg.inv(np.reshape(columns, (size, size)).T).reshape(
            (self.dims[3], size // 12 // self.dims[3], 4, 3) * 2
        )


class Distilled(SmallCase):
    def vectors(self, basis):
        return np.einsum("ntzyxsc->tzyxcns", basis.vectors.array).reshape(4, 8, 3, -1)[..., : basis.count]

    def test_all_the_vectors_give_the_sum_over_point_sources(self):
        basis, p = quarkd.Distillation(self.gauge, 24), (1, 0, 0)
        tau, phi = basis.perambulator(self.gauge, WILSON, 1, **TIGHT), basis.elementals([p])[0]
        got = np.einsum("tij,tajbk,lk,taibl->t", phi, tau, phi[1].conj(), tau.conj(), optimize=True)
        wanted = 0
        for site in itertools.product(range(2), repeat=3):
            wanted += self.gauge.propagator(WILSON, Source("point", (*site, 1)), **TIGHT).mesons(momenta=[p])[G5, 0]
        self.close(np.roll(got, -1), wanted, 1e-11)

    def test_perambulators_and_elementals_of_a_few(self):
        basis = quarkd.Distillation(self.gauge, 6)
        v, s = self.vectors(basis), self.inverse()
        wanted = np.einsum("txci,txacybd,ydj->taibj", v.conj(), s[:, :, :, :, 2], v[2], optimize=True)
        self.close(basis.perambulator(self.gauge, WILSON, 2, **TIGHT), wanted, 1e-11)
        fields = np.moveaxis(v, -1, -2).reshape(4, 2, 2, 2, 6, 3)
        moved = naive.hop(self.links[..., 2, :, :], naive.hop(self.links[..., 0, :, :], fields, 0, -1), 2, 2)
        self.close(basis.elementals(path=[(0, -1), (2, 2)]), np.einsum("tzyxic,tzyxjc->tij", fields.conj(), moved))

        source = np.zeros((4, 2, 2, 2, 3), complex)
        source[3] = fields[3, ..., 5, :]
        solution = self.gauge.solve(STAGGERED, source, **TIGHT)
        got = basis.perambulator(self.gauge, STAGGERED, 3, **TIGHT)[:, 0, :, 0, 5]
        self.close(got, np.einsum("tzyxic,tzyxc->ti", fields.conj(), solution), 1e-11)

    def test_the_example_gives_a_pion_that_gains_energy_with_momentum(self):
        printed = self.example("distilled_pion.py", "--dims", 4, 4, 4, 8, "--vectors", 8)
        at_rest, moving = (float(line.split(":")[1].split()[1]) for line in printed.splitlines())
        self.assertTrue(0 < at_rest < moving)

    @unittest.skipUnless(importlib.util.find_spec("h5py"), "it needs h5py")
    def test_a_file_is_whole_or_absent_and_never_replaced(self):
        import h5py

        basis, path = quarkd.Distillation(self.gauge, 3), self.folder / "distilled.h5"
        with self.assertRaises(quarkd.NotConverged):
            basis.save(path, self.gauge, WILSON, [0], max_iterations=1)
        self.assertEqual(list(self.folder.iterdir()), [])
        basis.save(path, self.gauge, WILSON, [0, 2], [(0, 0, 0), (1, 0, 0)])
        with self.refused("exists already"):
            basis.save(path, self.gauge, WILSON, [1])
        with h5py.File(path) as file:
            self.assertEqual((file.attrs["checksum"], list(file["source_times"])), (self.gauge.checksum, [0, 2]))
            self.close(file["eigenvalues"], basis.values, 0)
            self.close(file["elementals"][1], basis.elementals([(1, 0, 0)])[0])
            self.close(file["perambulators"][1], basis.perambulator(self.gauge, WILSON, 2), 1e-9)


class Estimators(SmallCase):
    def test_probing_vectors_cancel_the_nearest_sites(self):
        x = np.indices((8, 8, 8, 8)).reshape(4, -1)
        bits = np.array([(x & np.array(quarkd.probing_masks(n))[:, None]) for n in range(512)])
        signs = (-1) ** ((bits & 1) + (bits >> 1 & 1) + (bits >> 2)).sum(1)
        for count, reach in (2, 2), (32, 4), (512, 8):
            for site in 0, 1234:
                offset = (x - x[:, site, None]) % 8
                distance = np.minimum(offset, 8 - offset).sum(0)
                self.assertEqual(np.sort(distance[signs[:count, site] @ signs[:count] != 0])[1], reach)

    def test_enough_probes_give_the_exact_trace(self):
        wanted = np.einsum("gba,txactxbc->gt", GAMMA, self.inverse())
        got = quarkd.probed_loops(self.gauge, WILSON, Source("z4", linked_spins=True), 32, **TIGHT)
        self.close(got, wanted, 1e-11)

    def test_the_bias_of_rough_solves_is_corrected(self):
        sources, rough = [Source("point", (0, 1, 0, t)) for t in range(3)], {"fixed_iterations": 2}

        def pion(_, solution):
            return solution.mesons()[G5]

        cheap, exact = ([pion(s, self.gauge.propagator(WILSON, s, **how)) for s in sources] for how in (rough, {}))
        self.assertGreater(abs(cheap[0] / exact[0] - 1).max(), 1e-4)
        self.close(
            quarkd.bias_corrected(self.gauge, WILSON, sources, pion, rough),
            np.mean(cheap, 0) + exact[0] - cheap[0],
            1e-8,
        )
        self.close(quarkd.bias_corrected(self.gauge, WILSON, sources, pion, rough, exact=3), np.mean(exact, 0), 1e-8)

    def test_low_modes_are_the_truncated_inverse(self):
        space = self.gauge.eigen(WILSON, 14, even_odd=False, precision="double", tolerance=1e-12)
        low, s = quarkd.LowModes(self.gauge, space), self.inverse()
        left, values, right = np.linalg.svd(s.reshape(384, 384))
        s = (left[:, :14] * values[:14] @ right[:14]).reshape(s.shape)
        self.close(low.loops(), np.einsum("gba,txactxbc->gt", GAMMA, s), 1e-8)
        points = [low.solve(self.gauge.sources(WILSON, Source("point", x))) for x in np.ndindex(self.dims)]
        self.close(points[1].array.reshape(4, 3, *s.shape[:4]), np.moveaxis(s[..., 1, 0, :, :], (4, 5), (0, 1)), 1e-8)
        mean = np.mean([point.mesons() for point in points], 0)
        for gamma in G5, GX, GX | GT:
            self.close(low.meson(gamma), mean[gamma], 1e-11)
        with self.refused("full M"):
            quarkd.LowModes(self.gauge, self.gauge.eigen(WILSON, 2, even_odd=True))

    def test_staggered_modes_come_in_pairs(self):
        low = quarkd.LowModes(self.gauge, self.gauge.eigen(STAGGERED, 5, precision="double", tolerance=1e-12))
        self.close(low.right.inner(low.right), np.eye(10), 1e-10)
        self.close(low.solve(self.gauge.applied(STAGGERED, low.right)).array, low.right.array, 1e-10)
        points = [low.solve(self.gauge.sources(STAGGERED, Source("point", x))) for x in np.ndindex(self.dims)]
        self.close(low.meson(), np.mean([point.mesons()[0] for point in points], 0), 1e-11)
