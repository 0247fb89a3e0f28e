"""Solves that use, grow and build spaces."""

import json
import os
import threading
import unittest.mock

import naive
import numpy as np
from support import DOUBLET, IMPROVED, Case, Daemon

import quarkd

LIGHT = quarkd.Action("staggered", mass=0.003)


class Deflation(Case):
    dims = (4, 4, 4, 8)

    def setUp(self):
        super().setUp()
        self.links = naive.random_su3(np.random.default_rng(list(self.id().encode())), (8, 4, 4, 4, 4), 1.5)
        self.gauge = self.session.upload(self.links)
        self.addCleanup(self.gauge.close)

    def solve(self, action=LIGHT, gauge=None, count=1, **options):
        """Checks each answer with the operator, and gives the last report."""
        gauge = gauge or self.gauge
        shape = self.session.spinor(self.dims, action).shape
        sources = [naive.gaussian(self.rng, *shape) for _ in range(count)]
        futures = [gauge.submit(action, b, **options) for b in sources]
        for b, future in zip(sources, futures, strict=True):
            residual = gauge.apply(action, future.result(), matrix=options.get("matrix", "m")) - b
            self.assertLessEqual(np.linalg.norm(residual), 1.001e-10 * np.linalg.norm(b))
        return futures[-1].report

    def counted(self, name, session=None):
        return (session or self.session).status()[name]

    def other_daemon(self, *flags):
        daemon = Daemon(self.folder, *flags, grid=None)
        self.addCleanup(daemon.stop)
        session = daemon.connect()
        self.addCleanup(session.close)
        return session

    def test_a_staggered_space_cuts_the_iterations_at_every_mass(self):
        plain = self.solve()
        for precision in "half", "single", "double":
            self.gauge.eigen(quarkd.Action("staggered", mass=0.5), 48, precision=precision)
            deflated = self.solve()
            self.assertEqual((plain.deflated, deflated.deflated), (0, 48))
            self.assertLess(deflated.iterations, plain.iterations / 4)
        for options in {"sloppy": "half"}, {"sloppy": "double"}, {"matrix": "dagger"}:
            self.assertLess(self.solve(**options).iterations, plain.iterations / 4)
        self.assertEqual(self.solve(deflation="off").deflated, 0)

    def test_every_family_is_deflated_by_its_own_space_alone(self):
        actions = [
            quarkd.Action(IMPROVED, mass=0.01),
            quarkd.Action("clover", mass=-0.9, csw=0.5),
            quarkd.Action("twisted-mass", mass=-1.5, mu=0.1),
            DOUBLET,
            quarkd.Action("mobius", mass=0.1, ls=2, m5=1.4, b5=1.5, c5=0.5),
        ]
        self.dims = (4, 4, 4, 4)
        gauge = self.session.upload(self.links[:4])
        for action in actions:
            with self.subTest(action.name):
                plain = self.solve(action, gauge, solver="cg")
                gauge.eigen(action, 8, even_odd=True, precision="half")
                deflated = self.solve(action, gauge, solver="cg")
                self.assertEqual((plain.deflated, deflated.deflated), (0, 8))
                self.assertLess(deflated.iterations, 1.1 * plain.iterations)
        self.assertEqual(self.solve(quarkd.Action("clover", mass=-0.8, csw=0.5), gauge, solver="cg").deflated, 0)

    def test_another_process_finds_the_space(self):
        self.gauge.eigen(LIGHT, 16)
        np.save(self.folder / "u.npy", self.links)
        np.save(self.folder / "b.npy", self.noise(3))
        solve = "solve --gauge u.npy --action staggered --mass 0.01 --in b.npy --out x.npy --json"
        self.assertEqual(json.loads(self.quarkctl(*solve.split()).stdout)["deflated"], 16)
        with unittest.mock.patch.dict(os.environ, QUARKD_DEFLATION="off"):
            self.assertEqual(json.loads(self.quarkctl(*solve.split()).stdout)["deflated"], 0)
            self.assertEqual(json.loads(self.quarkctl(*solve.split(), "--deflation", "cached").stdout)["deflated"], 16)
        with unittest.mock.patch.dict(os.environ, QUARKD_DEFLATION="yes"):
            self.assertIn("QUARKD_DEFLATION", self.quarkctl(*solve.split(), status=2).stderr)

    def test_a_loose_solve_does_not_depend_on_who_has_built_a_space(self):
        gauge, b = self.session.upload(self.links).stout(0.01, 1), self.noise(3)
        loose = [{"tolerance": 1e-2}, {"tolerance": 2e-6}, {"fixed_iterations": 9}]
        before = [gauge.solve(LIGHT, b, **options) for options in loose]
        gauge.eigen(LIGHT, 16)
        for options, x in zip(loose, before, strict=True):
            future = gauge.submit(LIGHT, b, **options)
            self.close(future.result(), x, 1e-5)
            self.assertEqual(future.report.deflated, 0)
            self.assertEqual(gauge.submit(LIGHT, b, deflation="cached", **options).wait().deflated, 16)
        self.assertEqual(gauge.submit(LIGHT, b, tolerance=1e-6).wait().deflated, 16)

    def test_a_batch_is_deflated_in_one_pass(self):
        self.gauge.eigen(LIGHT, 16)
        before = self.session.status()
        self.gauge.propagator(LIGHT, tolerance=1e-3, deflation="cached")
        after = self.session.status()
        self.assertEqual([after[name] - before[name] for name in ("deflations", "deflation_passes")], [3, 1])

    def test_guesses_limits_shifts_and_zero_sources_work_with_a_space(self):
        self.gauge.eigen(LIGHT, 48)
        b = self.noise(3)
        with self.gauge.submit(LIGHT, b, guess=self.gauge.solve(LIGHT, b, tolerance=1e-11)) as again:
            self.assertLessEqual(again.wait().iterations, 1)
        with self.refused("iterations", quarkd.NotConverged):
            self.gauge.solve(LIGHT, b, max_iterations=70)
        self.assertEqual(self.gauge.submit(LIGHT, b, fixed_iterations=20).wait().deflated, 0)
        self.assertFalse(self.gauge.solve(LIGHT, 0 * b).any())
        self.assertEqual(self.gauge.submit(LIGHT, b, matrix="normal", sites="even", shift=0.001).wait().deflated, 48)
        shifts = [0, 0.001, 0.1]
        for shift, x in zip(shifts, self.gauge.solve_shifts(LIGHT, b, shifts, sites="even"), strict=True):
            image = self.gauge.apply(LIGHT, x, matrix="normal", shift=shift, sites="even")
            self.close(image, b * (sum(naive.coordinates(self.dims)) % 2 == 0)[..., None], 1e-9)

    def test_eigcg_grows_a_space_that_cuts_the_iterations_threefold(self):
        plain = self.solve()
        first = self.solve(solver="eigcg", deflation_vectors=96)
        sizes = [len(self.gauge.space(LIGHT))]
        self.solve(solver="eigcg", deflation_vectors=96, count=5)
        space = self.gauge.space(LIGHT)
        self.assertTrue(0 < sizes[0] < len(space) < 96 + 16)
        self.assertEqual(space.origin, "eigcg")
        self.assertLess(first.iterations, 1.2 * plain.iterations)
        self.assertLess(self.solve().iterations, plain.iterations / 3)
        self.close(space.values[:8], self.gauge.eigen(LIGHT, 8, tolerance=1e-10).values, 1e-4)
        with self.refused("single precision"):
            self.solve(solver="eigcg", sloppy="half")

    def test_eigcg_ends_on_a_system_that_is_too_easy_for_a_harvest(self):
        easy = [quarkd.Action("wilson", kappa=kappa) for kappa in (1e-6, 0.01, 0.1)]
        for action in *easy, quarkd.Action("staggered", mass=2):
            report = self.solve(action, solver="eigcg", count=2, deadline_seconds=60)
            self.assertEqual(report.deflated, 0)
            self.assertLessEqual(report.iterations, 1.2 * self.solve(action, solver="cg").iterations + 3)

    def test_eigcg_ends_on_a_guess_that_is_past_its_first_stop(self):
        b = self.noise(3)
        x = self.gauge.submit(LIGHT, b, tolerance=1e-11).result()
        blocks = self.counted("blocks")
        future = self.gauge.submit(LIGHT, b, guess=x, solver="eigcg", deadline_seconds=60)
        self.close(future.result(), x, 1e-12)
        self.assertEqual(future.report.iterations, 0)
        self.assertLess(self.counted("blocks") - blocks, 10)

    def test_cancelling_a_build_or_an_eigcg_solve_leaves_nothing_behind(self):
        self.solve()
        used = self.counted("device_bytes_used")
        futures = [self.gauge.submit(LIGHT, self.noise(3), solver="eigcg") for _ in range(3)]
        for future in reversed(futures):
            future.close()
        with self.refused("deadline", quarkd.Cancelled):
            self.gauge.eigen(LIGHT, 200, deadline_seconds=1e-3)
        self.solve(solver="eigcg")
        self.gauge.space(LIGHT).drop()
        self.assertLessEqual(self.counted("device_bytes_used"), 2 * used)

    def test_auto_builds_a_space_only_where_it_pays(self):
        built = self.counted("spaces_built")
        self.assertEqual(self.solve(quarkd.Action("staggered", mass=1), count=30, deflation="auto").deflated, 0)
        self.assertEqual(self.solve(deflation="auto").deflated, 0)
        self.assertEqual(self.counted("spaces_built"), built)
        self.assertEqual(self.solve(count=60, deflation="auto", deflation_vectors=48).deflated, 48)
        self.assertEqual(self.counted("spaces_built"), built + 1)

    def test_deterministic_mode_builds_nothing_and_uses_a_space_only_when_asked(self):
        with unittest.mock.patch.dict(os.environ, QUDA_DETERMINISTIC_REDUCE="1"):
            session = self.other_daemon("--deflation", "auto")
        gauge = session.upload(self.links)
        self.assertEqual(self.solve(gauge=gauge, count=20, deflation_vectors=16).deflated, 0)
        self.assertEqual(self.counted("spaces_built", session), 0)
        gauge.eigen(LIGHT, 16)
        self.assertEqual(self.solve(gauge=gauge, deflation="auto").deflated, 0)
        self.assertEqual(self.solve(gauge=gauge, deflation="cached").deflated, 16)

    def test_a_space_is_evicted_for_other_work_and_one_too_large_is_refused(self):
        session = self.other_daemon("--device-memory", "6")
        gauge = session.upload(self.links)
        with self.refused("MiB", quarkd.OutOfMemory):
            gauge.eigen(LIGHT, 700)
        space = gauge.eigen(LIGHT, 100)
        spinors = [session.spinor(self.dims, resident=True) for _ in range(56)]
        with self.refused("evicted", quarkd.Unavailable):
            space.vector(0)
        spinors.clear()
        self.assertEqual(self.solve(gauge=gauge).deflated, 0)

    def test_solves_go_on_while_a_space_is_built(self):
        builder = threading.Thread(target=self.gauge.eigen, args=(LIGHT, 100))
        built = self.counted("spaces_built")
        builder.start()
        while not self.counted("jobs_running") and builder.is_alive():
            pass
        self.solve(quarkd.Action("staggered", mass=10))
        self.assertEqual(self.counted("spaces_built"), built)
        builder.join()
