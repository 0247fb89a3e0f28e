"""Every time slice of a propagator is right to 1e-5 of its own size, or the solve fails."""

import json
import unittest

import naive
import numpy as np
from batch_support import BatchCase
from support import GRID, IMPROVED

import quarkd
from quarkd import Action, Source

CHARM = Action(IMPROVED, mass=0.85, naik_epsilon=-0.3578 if IMPROVED == "hisq" else 0)
HEAVY = Action("wilson", mass=1.5)
ORIGIN = (1, 0, 1, 5)
CHARM_JOB = """\
output: out
format: json
fields: {dims: "4,4,4,64", beta: 6, therm: 20, skip: 2, count: 2}
quarks: {action: hisq, mass: 0.85, naik-epsilon: -0.3578}
sources: {source: "point:0,0,0,0"}
measurements: {measure: mesons, channels: pion, fit: [20, 30]}
"""


def slice_norms(array, time_axis):
    return np.sqrt((abs(np.moveaxis(array, time_axis, 0)) ** 2).reshape(array.shape[time_axis], -1).sum(axis=1))


class Accuracy(BatchCase):
    flags = ()
    dims = (4, 2, 2, 48) if GRID else (2, 2, 2, 48)

    def exact(self, action, b, gauge=None, **options):
        """Refines a solution slice by slice, from residuals alone, with solves that know no slice rule.

        Each pass solves for the residual of the slices that are not yet at their rounding, and so gains ten digits.
        """
        axis, x = b.ndim - (5 if action.spins == 1 else 6), np.zeros_like(b)
        gauge = gauge or self.gauge
        for _ in range(40):
            r = b - gauge.apply(action, x, **options)
            settled = slice_norms(r, axis) <= 1e-12 * slice_norms(x, axis)
            if settled.all():
                return x
            np.moveaxis(r, axis, 0)[settled] = 0
            x += gauge.solve(action, r, slice_rule="off", **options)
        raise AssertionError("the refinement does not end")

    def worst_error(self, x, wanted, action):
        axis = x.ndim - (5 if action.spins == 1 else 6)
        return (slice_norms(x - wanted, axis) / slice_norms(wanted, axis)).max()

    def column(self, action, source=None):
        return self.gauge.sources(action, source or Source(site=ORIGIN, all_spins=True, all_colours=True))

    def test_every_action_is_right_on_every_slice(self):
        for action in (
            CHARM,
            HEAVY,
            Action("staggered", mass=3),
            Action("asqtad" if IMPROVED == "hisq" else IMPROVED, mass=0.9),
            Action("clover", mass=1, csw=1.2),
            Action("twisted-mass", mass=0, mu=1.5),
            Action("twisted-clover", mass=1, mu=0.3, csw=1, epsilon=0.1),
        ):
            with self.subTest(action.name):
                source = self.column(action)
                b, quark = source.array[0], self.gauge.propagator(action, source)
                wanted = self.exact(action, b)
                self.assertLessEqual(self.worst_error(quark.array[0], wanted, action), 1e-5)
                self.assertTrue(0 < quark.reports[0].slice_error <= 1e-5 and quark.reports[0].residual <= 1e-10)
                plain = self.gauge.solve(action, b, slice_rule="off")
                self.assertGreater(self.worst_error(plain, wanted, action), 1e-3)

    def test_a_five_dimensional_quark_is_right_on_every_slice(self):
        action = Action("mobius", mass=0.9, ls=4, m5=0.7, b5=1.2, c5=0.2)
        source = self.column(action)
        b, five = source.array[0], np.zeros((4, *source.array[0].shape), complex)
        five[0, ..., :2, :], five[3, ..., 2:, :] = b[..., :2, :], b[..., 2:, :]
        five -= action.c5 * np.array([naive.wilson(self.links, -action.m5, part) for part in five])
        x = self.exact(action, five)
        wanted = np.concatenate([x[3, ..., :2, :], x[0, ..., 2:, :]], axis=-2)
        self.assertLessEqual(self.worst_error(self.gauge.propagator(action, source).array[0], wanted, action), 1e-5)

    def test_every_way_to_solve_is_right_on_every_slice(self):
        source = self.column(HEAVY, Source("z4", ORIGIN, all_spins=True, all_colours=True)).gaussian(self.gauge, 1, 2)
        wanted = self.exact(HEAVY, source.array[0])
        for options in (
            *({"solver": name} for name in ("cg", "gcr", "bicgstab-l", "eigcg")),
            *({"sloppy": name} for name in ("half", "double")),
            *({"schur": name} for name in ("none", "asymmetric")),
            {"reduce_to": "odd"},
            {"heavy_quark_tolerance": 1e-3},
        ):
            with self.subTest(**options):
                self.assertLessEqual(
                    self.worst_error(self.gauge.solve(HEAVY, source.columns[0], **options), wanted, HEAVY), 1e-5
                )
        own = self.gauge.solve(HEAVY, source.array[0], slice_rule="on", matrix="dagger")
        self.assertLessEqual(self.worst_error(own, self.exact(HEAVY, source.array[0], matrix="dagger"), HEAVY), 1e-5)

    def test_an_own_array_is_right_on_every_slice_unless_a_residual_is_asked_for(self):
        b = self.column(HEAVY).array[0]
        wanted = self.exact(HEAVY, b)
        for options in {}, {"tolerance": 1e-12}:
            self.assertLessEqual(self.worst_error(self.gauge.solve(HEAVY, b, **options), wanted, HEAVY), 1e-5)
        self.assertEqual(self.gauge.submit(HEAVY, b, tolerance=1e-8).wait().slice_error, 0)
        quarkd.write_gauge(self.folder / "u", self.links, "ildg")
        np.save(self.folder / "b.npy", b)
        words = [
            "solve",
            "--gauge",
            "u",
            "--action",
            "wilson",
            "--mass",
            "1.5",
            "--in",
            "b.npy",
            "--out",
            "x.npy",
            "--json",
        ]
        by_default = json.loads(self.quarkctl(*words).stdout)
        self.assertLessEqual(self.worst_error(np.load(self.folder / "x.npy"), wanted, HEAVY), 1e-5)
        asked = json.loads(self.quarkctl(*words, "--tol", "1e-10").stdout)
        self.assertLessEqual(asked["residual"], 1e-10)
        self.assertLess(asked["iterations"], by_default["iterations"])

    def test_each_mass_of_a_list_is_right_on_every_slice(self):
        quarkd.write_gauge(self.folder / "u", self.links, "ildg")
        words = "propagator --gauge u --action staggered --mass 0.1,0.8,2 --source point:0,0,0,0 --json"
        for printed in json.loads(self.quarkctl(*words.split()).stdout)["masses"]:
            action = Action("staggered", mass=printed["mass"])
            pion = sum(slice_norms(self.exact(action, b), 0) ** 2 for b in self.gauge.sources(action, Source()).array)
            self.assertLessEqual(abs(printed["pion"] / pion - 1).max(), 2e-5)

    def test_a_looser_tolerance_loosens_it_and_a_limit_fails_it(self):
        source = self.column(HEAVY)
        wanted, iterations = self.exact(HEAVY, source.array[0]), []
        for tolerance in 1e-10, 1e-7, 1e-4:
            quark = self.gauge.propagator(HEAVY, source, tolerance=tolerance)
            iterations.append(quark.reports[0].iterations)
            if tolerance < 1e-5:
                self.assertLessEqual(self.worst_error(quark.array[0], wanted, HEAVY), 1e5 * tolerance)
        self.assertTrue(iterations[0] > iterations[1] > iterations[2])
        plain = self.gauge.submit(HEAVY, source.array[0], slice_rule="off").wait()
        self.assertEqual(plain.slice_error, 0)
        with self.refused("time slice .* may still err", quarkd.NotConverged):
            self.gauge.propagator(HEAVY, source, max_iterations=plain.iterations + 3)
        with self.refused("130 orders of magnitude", quarkd.NotConverged):
            self.gauge.propagator(Action("staggered", mass=1e6))

    def test_a_light_quark_takes_hardly_more_iterations(self):
        gauge = next(self.session.generate((4, 4, 4, 16), 5.7, therm=10))
        for action in Action(IMPROVED, mass=0.02), Action("wilson", kappa=0.155):
            on, off = (
                sum(r.iterations for r in gauge.propagator(action, slice_rule=rule).reports) for rule in ("on", "off")
            )
            self.assertLessEqual(on, 1.1 * off)

    def test_a_free_wall_is_solved_though_its_slices_vanish_by_symmetry(self):
        action = Action("staggered", mass=0.5, boundary=(1, 1, 1, -1))
        quark = self.session.upload(naive.unit_links(self.dims)).propagator(action, Source("wall"))
        pion = quark.mesons()[0].real
        self.close(np.log(pion[2:8:2] / pion[4:10:2]) / 2, np.full(3, 2 * np.arcsinh(0.5)), 1e-5)

    @unittest.skipIf(GRID, "a grid may leave no room for long links")
    def test_a_batch_gives_the_charm_meson(self):
        (printed,) = self.batch(job=CHARM_JOB)["summary"]
        pions = [
            sum(slice_norms(self.exact(CHARM, b, gauge), 0) ** 2 for b in gauge.sources(CHARM, Source()).array)
            for gauge in self.session.generate((4, 4, 4, 64), 6, 2, therm=20, skip=2)
        ]
        self.assertLessEqual(abs(printed["mean"] / np.mean(pions, axis=0) - 1).max(), 2e-5)
        self.assertAlmostEqual(printed["mass"], 2, delta=0.15)
