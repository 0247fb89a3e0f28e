"""Solves by multigrid, and the hierarchies that they build and share."""

import dataclasses
import json
import time
import unittest

import naive
import numpy as np
from support import GRID, HAS_MPI, Case

import quarkd

CLOVER = quarkd.Action("clover", mass=-0.3, csw=1.2)
TWISTED = quarkd.Action("twisted-clover", mass=-0.3, csw=1.2, mu=0.01)
SMALL = {"multigrid_vectors": 12}


class MultigridCase(Case):
    dims = (4, 4, 4, 8)

    def setUp(self):
        super().setUp()
        self.links = naive.random_su3(np.random.default_rng(list(self.id().encode())), (*self.dims[::-1], 4), 0.35)
        self.gauge = self.session.upload(self.links)
        self.addCleanup(self.gauge.close)
        self.before = self.session.status()

    def built(self):
        now = self.session.status()
        return tuple(now[name] - self.before[name] for name in ("hierarchies_built", "coarse_inversions"))

    def cycles(self, action, gauge=None, count=1, system=None, summary=max, **options):
        """Checks each answer with the operator, and sums up the iterations."""
        gauge, system = gauge or self.gauge, system or {}
        flavours = [] if action.epsilon is None else [2]
        sources = [naive.gaussian(self.rng, *flavours, *gauge.dims[::-1], 4, 3) for _ in range(count)]
        if "sites" in system:
            wanted = sum(naive.coordinates(gauge.dims)) % 2 == (system["sites"] == "odd")
            sources = [b * wanted[..., None, None] for b in sources]
        options = {"solver": "multigrid", "no_fallback": True} | options
        futures = [gauge.submit(action, b, **system, **options) for b in sources]
        for b, future in zip(sources, futures, strict=True):
            residual = gauge.apply(action, future.result(), **system) - b
            self.assertLessEqual(np.linalg.norm(residual), 1.001e-10 * np.linalg.norm(b))
        return summary([future.report.iterations for future in futures])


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


class Keeping(MultigridCase):
    def test_one_set_up_serves_sessions_nearby_masses_and_both_signs_of_mu(self):
        sessions = [self.daemon.connect() for _ in range(3)]
        b = self.noise(4, 3)
        gauges = [s.upload(self.links) for s in sessions]
        futures = [u.submit(TWISTED, b, solver="multigrid", **SMALL) for u in gauges]
        for session, future in zip(sessions, futures, strict=True):
            self.close(self.gauge.apply(TWISTED, future.result()), b, 1e-9)
            session.close()
        self.assertEqual(self.built(), (1, 1))
        self.cycles(dataclasses.replace(TWISTED, mu=-0.01), **SMALL)
        self.cycles(TWISTED, system={"matrix": "normal"}, **SMALL)
        self.assertEqual(self.built(), (1, 2))
        self.cycles(dataclasses.replace(CLOVER, mass=-0.26), **SMALL)
        self.assertEqual(self.built(), (1, 3))
        self.cycles(dataclasses.replace(CLOVER, mass=0.3), **SMALL)
        self.cycles(dataclasses.replace(CLOVER, csw=1), **SMALL)
        self.assertEqual(self.built(), (3, 5))
        self.cycles(CLOVER, solver="auto")
        self.cycles(dataclasses.replace(CLOVER, mass=-0.26, csw=CLOVER.csw + 1e-9), **SMALL)
        self.assertEqual(self.built(), (3, 5))

    def test_another_solve_takes_over_a_cancelled_set_up(self):
        gauge = self.session.upload(naive.random_su3(self.rng, (8, 8, 8, 8, 4), 0.35))
        b = naive.gaussian(self.rng, 8, 8, 8, 8, 4, 3)
        first, second = (gauge.submit(CLOVER, b, solver="multigrid", **SMALL) for _ in range(2))
        while self.session.status()["jobs_running"] < 2 and not second.done():
            time.sleep(0.001)
        first.cancel()
        self.close(gauge.apply(CLOVER, second.result()), b, 1e-9)
        self.assertEqual(self.built(), (1, 1))
        self.assertLessEqual(second.report.iterations, 24)

    def test_a_hierarchy_follows_a_trajectory_whose_fields_are_closed_on_the_way(self):
        light = quarkd.Action("clover", kappa=0.13, csw=1.769)
        (gauge,) = self.session.generate((6, 6, 6, 8), 6.0, therm=20)
        momentum, cycles = self.session.momentum(gauge.dims), []
        momentum.refresh(1)
        for step in 0.02, 0.02, 0.02, 0.1, 0.1, 0.3, 0:
            with gauge.stout(0.05, 1) as smeared:
                cycles.append(self.cycles(light, smeared, tune=True, slice_rule="off", **SMALL))
            momentum.add_gauge_force(gauge, quarkd.GaugeAction("wilson", 6.0), step)
            with gauge:
                gauge = gauge.updated(momentum, step)
        self.assertLessEqual(max(cycles), min(16, cycles[0] + 3), cycles)
        # The first smeared field has no heir yet, and the last step is too long.
        self.assertEqual(self.built(), (3, 7))
        self.assertEqual(self.session.status()["hierarchies_carried"] - self.before["hierarchies_carried"], 4)
        self.assertLessEqual(self.session.status()["gauge_fields"], self.before["gauge_fields"] + 2)

    def test_a_hierarchy_follows_uploads_that_lie_near_each_other(self):
        light = quarkd.Action("clover", kappa=0.13, csw=1.769)
        (gauge,) = self.session.generate((6, 6, 6, 6), 6.0, therm=20)
        momentum, fields, cycles = self.session.momentum(gauge.dims), [], []
        momentum.refresh(1)
        for step in 0.02, 0.08, 0.5, 0:
            fields.append(gauge.links())
            momentum.add_gauge_force(gauge, quarkd.GaugeAction("wilson", 6.0), step)
            gauge = gauge.updated(momentum, step)
        with self.own_daemon() as (_, session):
            for links in fields:
                with session.upload(links) as sent:
                    cycles.append(self.cycles(light, sent, slice_rule="off", **SMALL))
            status = session.status()
        self.assertEqual((status["hierarchies_built"], status["hierarchies_carried"]), (2, 2))
        self.assertLessEqual(max(cycles[:3]), cycles[0] + 3, cycles)

    def solvers_used(self, *words, daemon=None):
        quarkd.write_gauge(self.folder / "u", self.links, "ildg")
        np.save(self.folder / "b.npy", self.noise(4, 3))
        given = ["solve", "--gauge", "u", "--in", "b.npy", "--out", "x.npy", "--solver", "multigrid", "--json", *words]
        report = json.loads(self.quarkctl(*given, daemon=daemon).stdout)
        self.assertLessEqual(report["residual"], 1e-10)
        return [stage["solver"] for stage in report["stages"]]

    def test_an_exceptional_field_hands_over_to_a_krylov_solver(self):
        """Beyond the critical mass the spectrum surrounds the origin. Far beyond it, the set-up overflows."""
        self.assertEqual(self.solvers_used("--action", "wilson", "--mass", "-0.2"), ["multigrid"])
        self.assertEqual(self.solvers_used("--action", "wilson", "--mass", "-2"), ["multigrid", "cg"])
        self.assertEqual(self.solvers_used("--action", "wilson", "--mass", "-2.5")[-1], "cg")

    def test_a_solve_without_room_for_a_hierarchy_goes_on_without(self):
        with self.own_daemon("--device-memory", "4") as (daemon, session):
            self.assertEqual(self.solvers_used("--action", "wilson", "--mass", "0", daemon=daemon), ["bicgstab"])
            self.assertEqual(session.status()["hierarchies_built"], 0)
            with self.refused("multigrid", quarkd.Error):
                session.upload(self.links).solve(CLOVER, self.noise(4, 3), solver="multigrid", no_fallback=True)

    def test_hierarchies_are_evicted_for_others_and_built_again(self):
        with self.own_daemon("--device-memory", "12") as (_, session):
            gauge = session.upload(self.links)
            for csw in *np.linspace(0.5, 1.2, 10), 0.5:
                self.assertLessEqual(self.cycles(dataclasses.replace(CLOVER, csw=csw), gauge, **SMALL), 16)
            self.assertEqual(session.status()["hierarchies_built"], 11)

    def test_every_run_of_the_propagator_benchmark_pays_for_its_set_up(self):
        self.quarkctl("bench", "propagator", "--dims", "4,4,4,8", "--kappa", "0.12", "--solver", "multigrid")
        self.assertEqual(self.built(), (4, 4))

    @unittest.skipUnless(HAS_MPI, "needs MPI")
    def test_ranks_stay_in_step_if_only_one_gets_an_old_hierarchys_address_again(self):
        uneven = {"grid": "1,1,1,2", "program": "../tests/faulty-quarkd", "UNEVEN_ADDRESSES": "1"}
        with self.own_daemon(**uneven) as (_, session):
            for seed in range(3):
                (gauge,) = session.generate(self.dims, 6.0, seed=seed, therm=2)
                self.assertLessEqual(self.cycles(dataclasses.replace(CLOVER, mass=0), gauge, tune=True, **SMALL), 16)
                gauge.close()

    def test_what_multigrid_cannot_do_is_refused(self):
        b = self.noise(4, 3)
        for words, options in (
            ("only the solver multigrid", {"solver": "gcr", "multigrid_levels": 2}),
            ("2 to 4 levels", {"multigrid_levels": 5}),
            ("multiples of 4", {"multigrid_vectors": 10}),
            ("2 to 16 sites", {"multigrid_aggregate": 1}),
            ("needs even-odd", {"schur": "none"}),
            ("solved by cg", {"matrix": "normal", "sites": "even", "shift": 0.1}),
            ("two passes", {"matrix": "normal", "sites": "even", "fixed_iterations": 5}),
        ):
            with self.refused(words):
                self.gauge.solve(CLOVER, b, **{"solver": "multigrid"} | options)
        with self.refused("is for wilson"):
            self.gauge.solve(quarkd.Action("staggered", mass=0.1), self.noise(3), solver="multigrid")


class Automatic(MultigridCase):
    """A GPU takes many more solves of so small a lattice before a set-up pays, and ends the first before those come."""

    dims = (6, 6, 4, 8)
    LIGHT = quarkd.Action("twisted-clover", kappa=0.147, csw=1.769, mu=0.001, boundary=(1, 1, 1, 1))

    def setUp(self):
        Case.setUp(self)
        (gauge,) = self.session.generate(self.dims, 5.5, therm=20)
        self.links, self.before = gauge.links(), self.session.status()
        self.gauge = gauge
        self.many, self.typical = (300, np.median) if self.before["backend"] == "cuda" else (6, max)
        self.addCleanup(gauge.close)

    def iterations(self, gauge=None, **options):
        return self.cycles(self.LIGHT, gauge, **{"solver": "auto", "no_fallback": False, "slice_rule": "off"} | options)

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
        self.assertLess(self.iterations(count=self.many, summary=self.typical), self.iterations(solver="cg") / 2)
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
        self.cycles(dataclasses.replace(CLOVER, mass=0.1), count=self.many, solver="auto", no_fallback=False)
        self.assertEqual(self.built(), (0, 0))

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
