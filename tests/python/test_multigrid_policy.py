"""When the daemon chooses multigrid by itself."""

import dataclasses
import unittest

import numpy as np
from multigrid_support import CLOVER, MultigridCase
from support import GRID, Case

import quarkd


class Automatic(MultigridCase):
    """A GPU takes many more solves of so small a lattice before a set-up pays, and ends the first before those come."""

    dims = (6, 6, 4, 8)
    LIGHT = quarkd.Action("twisted-clover", kappa=0.147, csw=1.769, mu=0.001, boundary=(1, 1, 1, 1))

    def setUp(self):
        Case.setUp(self)
        (gauge,) = self.session.generate(self.dims, 5.5, therm=20)
        self.links, self.before = gauge.links(), self.session.status()
        self.gauge = gauge
        on_gpu = self.before["backend"] == "cuda"
        self.many, self.typical = (300, np.median) if on_gpu else (6, max)
        # With `tune`, the choice does not depend on how soon the kernels are compiled.
        self.patient = on_gpu
        self.addCleanup(gauge.close)

    def iterations(self, gauge=None, **options):
        usual = {"solver": "auto", "no_fallback": False, "slice_rule": "off", "tune": self.patient}
        return self.cycles(self.LIGHT, gauge, **usual | options)

    def test_light_solves_change_over_on_the_way_and_only_those_that_may(self):
        b = self.noise(4, 3)
        spared = [{"deflation": "off"}, {"solver": "cg"}, {"tolerance": 1e-5}, {"fixed_iterations": 99}]
        spared += [{"no_fallback": True}, {"deadline_seconds": 1000}]
        before = [self.gauge.solve(self.LIGHT, b, slice_rule="off", **options) for options in spared]
        self.assertEqual(self.built(), (0, 0))
        alone = self.iterations()
        self.assertLess(self.iterations(count=self.many, summary=self.typical), alone / 2)
        self.assertLessEqual(self.iterations(), 20)
        self.assertEqual(self.built(), (1, 1))
        for options, x in zip(spared, before, strict=True):
            self.close(self.gauge.solve(self.LIGHT, b, slice_rule="off", **options), x, 1e-14)
        self.assertEqual(self.gauge.submit(self.LIGHT, b).wait().solver, "multigrid")
        self.gauge.eigen(self.LIGHT, 8, even_odd=True, precision="single")
        report = self.gauge.submit(self.LIGHT, b, slice_rule="off").wait()
        self.assertEqual((report.solver, report.deflated), ("cg", 8))

    def test_the_first_solves_on_a_field_change_over_too(self):
        """They come in one request, so that none runs far ahead of the others."""
        sources = self.noise(4, 3, count=self.many)
        solved = self.gauge.propagator(
            self.LIGHT, self.session.propagator(sources), slice_rule="off", tune=self.patient
        )
        for applied, b in zip(self.gauge.applied(self.LIGHT, solved).array, sources, strict=True):
            self.assertLessEqual(np.linalg.norm(applied - b), 1.001e-10 * np.linalg.norm(b))
        self.assertLess(self.typical([r.iterations for r in solved.reports]), self.iterations(solver="cg") / 2)
        self.assertEqual(self.built(), (1, 1))

    def test_normal_solves_one_at_a_time_add_up_to_a_set_up(self):
        system = {"matrix": "normal", "sites": "odd"}
        counts = []
        while len(counts) < 10 * self.many and self.built() == (0, 0):
            counts.append(self.iterations(system=system))
        self.assertEqual(self.built(), (1, 2))
        self.assertGreater(len(counts), 1)
        self.assertLessEqual(counts[-1], 40)

    def test_heavy_quarks_build_nothing(self):
        heavy = dataclasses.replace(CLOVER, mass=0.1)
        self.cycles(heavy, count=self.many, solver="auto", no_fallback=False, tune=self.patient)
        self.assertEqual(self.built(), (0, 0))

    def test_solves_go_on_while_the_kernels_of_the_set_up_compile(self):
        kernel = self.folder / "galerkin_product"
        kernel.touch()
        with self.own_daemon(grid=GRID, program="../tests/faulty-quarkd", STILL_COMPILING=str(kernel)) as (_, session):
            gauge = session.upload(self.links)
            self.assertGreater(self.iterations(gauge, count=self.many // 2, summary=min, tune=False), 100)
            self.assertEqual(session.status()["hierarchies_built"], 0)
            kernel.unlink()
            self.assertTrue(any(self.iterations(gauge, tune=False) <= 20 for _ in range(10 * self.many)))
            self.assertEqual(session.status()["hierarchies_built"], 1)

    @unittest.skipIf(GRID, "it has its own daemons")
    def test_deterministic_mode_and_a_lack_of_memory_stay_with_krylov(self):
        for flags, variables in ((), {"QUDA_DETERMINISTIC_REDUCE": "1"}), (("--device-memory", "6"), {}):
            with self.own_daemon(*flags, **variables) as (_, session):
                self.assertGreater(self.iterations(session.upload(self.links), count=self.many), 100)
                self.assertEqual(session.status()["hierarchies_built"], 0)

    @unittest.skipIf(GRID, "it has its own daemon")
    def test_a_set_up_that_finds_no_room_beside_the_solves_is_made_after_them(self):
        with self.own_daemon("--device-memory", "36") as (_, session):
            gauge = session.upload(self.links)
            self.assertGreater(self.iterations(gauge, count=self.many), 100)
            self.assertLessEqual(self.iterations(gauge), 20)
