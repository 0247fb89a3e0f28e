"""The hierarchies that solves build and share."""

import dataclasses
import json
import os
import time
import unittest

import naive
import numpy as np
from multigrid_support import CLOVER, SMALL, TWISTED, MultigridCase
from support import GRID, HAS_MPI

import quarkd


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

    def test_a_much_used_mass_on_a_small_lattice_gets_a_shortcut(self):
        status = self.session.status()
        if status["backend"] != "cuda" or GRID or os.environ.get("QUARKD_PARTITION"):
            self.skipTest("it needs a GPU with the whole lattice")
        (gauge,) = self.session.generate((12, 12, 12, 12), 6.0, therm=20)
        light = quarkd.Action("twisted-clover", kappa=0.135, csw=1.769, mu=0.002)
        first, b = self.cycles(light, gauge), naive.gaussian(self.rng, *gauge.dims, 4, 3)
        for _ in range(50):
            gauge.solve(light, b, solver="multigrid")
        self.assertEqual(self.built(), (1, 2))
        self.assertLessEqual(self.cycles(light, gauge, count=3), first)
        self.assertLessEqual(self.cycles(light, gauge, system={"matrix": "normal"}), 3 * first)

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

    @unittest.skipIf(GRID, "it has its own daemon")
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
