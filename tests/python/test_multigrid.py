"""Solves by multigrid."""

import dataclasses

import naive
import numpy as np
from multigrid_support import CLOVER, SMALL, TWISTED, MultigridCase

import quarkd


class Systems(MultigridCase):
    def test_every_system_takes_few_cycles(self):
        systems = [{"matrix": matrix, "reduce_to": to} for matrix in ("m", "dagger") for to in ("even", "odd")]
        systems += [{"schur": "asymmetric"}, {"schur": "asymmetric", "matrix": "dagger"}]
        for schur, sites in ("symmetric", "even"), ("asymmetric", "odd"):
            systems += [{"schur": schur, "sites": sites, "matrix": matrix} for matrix in ("m", "dagger")]
        for action in CLOVER, TWISTED:
            for system in systems:
                self.assertLessEqual(self.cycles(action, system=system, **SMALL), 16, (action, system))
            for system in {}, {"sites": "even"}, {"schur": "asymmetric", "sites": "odd"}:
                self.assertLessEqual(self.cycles(action, system=system | {"matrix": "normal"}, **SMALL), 36)

    def test_a_doublet_takes_few_cycles_on_the_hierarchy_of_one_flavour(self):
        doublet = dataclasses.replace(TWISTED, mu=0.12, epsilon=0.13)
        for shape in {}, {"multigrid_levels": 3, "multigrid_aggregate": 2}:
            self.cycles(TWISTED, **SMALL, **shape)
            for system in {}, {"matrix": "dagger"}, {"sites": "odd", "schur": "asymmetric"}:
                self.assertLessEqual(self.cycles(doublet, count=5, system=system, **SMALL, **shape), 16)
        self.assertEqual(self.built(), (2, 6))

    def test_a_guess_serves_both_passes_of_a_normal_system(self):
        b = self.noise(4, 3) * (sum(naive.coordinates(self.dims)) % 2 == 0)[..., None, None]
        options = {"matrix": "normal", "sites": "even", "solver": "multigrid"} | SMALL
        x = self.gauge.solve(TWISTED, b, tolerance=1e-12, **options)
        again = self.gauge.submit(TWISTED, b, guess=x, **options)
        self.close(again.result(), x, 1e-10)
        self.assertEqual(again.report.iterations, 0)

    def test_aggregates_may_be_one_layer_thick(self):
        gauge = self.session.upload(naive.random_su3(self.rng, (4, 6, 6, 2, 4), 0.35))
        self.assertLessEqual(self.cycles(TWISTED, gauge, **SMALL), 16)

    def test_every_action_precision_and_shape_takes_few_cycles(self):
        wilson = quarkd.Action("wilson", mass=-0.2, anisotropy=1.5, boundary=(-1, 1, 1, 1), kappa_normalised=True)
        for action in wilson, quarkd.Action("twisted-mass", mass=-0.2, mu=-0.02):
            self.assertLessEqual(self.cycles(action, **SMALL), 16)
        for sloppy in "half", "double":
            self.assertLessEqual(self.cycles(TWISTED, sloppy=sloppy, **SMALL), 20)
        for shape in {"multigrid_levels": 3, "multigrid_aggregate": 2}, {"multigrid_levels": 2}:
            self.assertLessEqual(self.cycles(TWISTED, count=3, system={"matrix": "dagger"}, **SMALL, **shape), 16)

    def test_the_coarse_levels_keep_the_cycles_few_towards_the_critical_mass(self):
        (gauge,) = self.session.generate((6, 6, 6, 12), 6.0, therm=20)
        heavy, light = (quarkd.Action("clover", kappa=k, csw=1.769, boundary=(1, 1, 1, 1)) for k in (0.132, 0.1352))
        for levels in 2, 3:
            shape = {"multigrid_vectors": 16, "multigrid_levels": levels, "slice_rule": "off"}
            cycles = self.cycles(light, gauge, **shape), self.cycles(heavy, gauge, **shape)
            self.assertLessEqual(cycles[0], min(24, 1.5 * cycles[1]))
        self.assertGreater(self.cycles(light, gauge, solver="bicgstab", slice_rule="off"), 5 * cycles[0])

    def test_slow_cycles_go_on_with_more_robust_ones(self):
        """They take 67 cycles without."""
        (gauge,) = self.session.generate((8, 8, 8, 8), 6.0, therm=20)
        action = quarkd.Action("twisted-clover", kappa=0.142, csw=1.769, mu=0.001, boundary=(1, 1, 1, 1))
        shape = {"multigrid_vectors": 8, "multigrid_aggregate": 2, "multigrid_levels": 3, "slice_rule": "off"}
        self.assertLessEqual(self.cycles(action, gauge, **shape), 48)

    def test_four_levels_take_few_cycles(self):
        gauge = self.session.upload(naive.random_su3(self.rng, (32, 4, 4, 8, 4), 0.35))
        shape = {"multigrid_vectors": 8, "multigrid_aggregate": 2, "multigrid_levels": 4}
        self.assertLessEqual(self.cycles(TWISTED, gauge, count=2, **shape), 16)

    def test_a_large_coarse_lattice_without_a_last_level_is_solved_by_iterations(self):
        gauge = self.session.upload(naive.random_su3(self.rng, (16, 4, 4, 8, 4), 0.35))
        self.assertLessEqual(self.cycles(TWISTED, gauge, multigrid_levels=2, multigrid_aggregate=2, **SMALL), 16)

    def test_a_free_field_whose_vectors_depend_on_each_other_converges(self):
        gauge = self.session.upload(naive.unit_links(self.dims))
        action = quarkd.Action("wilson", mass=1e-3, boundary=(1, 1, 1, 1))
        self.assertLessEqual(self.cycles(action, gauge), 24)

    def test_a_nan_source_fails_alone(self):
        sources = self.noise(4, 3, count=3)
        sources[1, 0, 0, 0, 0, 0, 0] = np.nan
        futures = [self.gauge.submit(CLOVER, b, solver="multigrid", **SMALL) for b in sources]
        with self.refused("NaN", quarkd.Error):
            futures[1].result()
        for i in 0, 2:
            self.close(self.gauge.apply(CLOVER, futures[i].result()), sources[i], 1e-9)

    def test_a_heavy_propagator_meets_the_slice_rule(self):
        gauge = self.session.upload(naive.random_su3(self.rng, (48, 4, 4, 4, 4), 0.35))
        action, b = quarkd.Action("wilson", mass=1.5), np.zeros((48, 4, 4, 4, 4, 3), complex)
        b[0, 0, 0, 0, 0, 0] = 1
        x, wanted = gauge.solve(action, b, solver="multigrid", **SMALL), gauge.solve(action, b, tolerance=1e-13)
        for got, right in zip(x, wanted, strict=True):
            self.assertLessEqual(np.linalg.norm(got - right), 1e-5 * np.linalg.norm(right))
