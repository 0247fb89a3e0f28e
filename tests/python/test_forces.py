"""Forces against finite differences of their actions, and the HMC of examples/hmc.py."""

import itertools
import json
import os
import sys
import unittest.mock

import naive
import numpy as np
from support import GRID, ROOT, Case, Daemon

import quarkd
from quarkd import Action, GaugeAction

sys.path.append(str(ROOT / "examples"))
import hmc

LONG_LOOPS = {"+x+x+x+t-x-x-x-t": 0.7, "+t+t+t+t+t+z-y-z+y-t-t-t-t-t": -0.3, "-z+y+z-y" * 5: 0.2, "+x-x": 1}
GAUGE_ACTIONS = [
    GaugeAction("wilson", 5.8),
    GaugeAction("iwasaki", 2.2),
    GaugeAction("milc", 6.3, u0=0.87, flavours=4),
    GaugeAction("loops", 1.5, loops=LONG_LOOPS),
]


def steps_of(text):
    return [("xyzt".index(axis), int(sign + "1")) for sign, axis in zip(text[::2], text[1::2], strict=True)]


def loop_action(links, steps):
    return (1 - naive.trace(naive.path(naive.directions(links), steps)).real / 3).sum()


def every_image(links, text):
    """Each distinct loop comes equally often among the 384."""
    links = links[:2, :2, :2, :2]
    images = [
        [(axes[mu], sign * signs[mu]) for mu, sign in steps_of(text)]
        for axes in itertools.permutations(range(4))
        for signs in itertools.product((1, -1), repeat=4)
    ]
    return np.mean([loop_action(links, steps) for steps in images])


class Forces(Case):
    dims = (4, 2, 4, 8) if GRID else (4, 2, 4, 6)

    def setUp(self):
        super().setUp()
        self.p = self.session.momentum(self.dims)
        self.even = (sum(naive.coordinates(self.dims)) % 2 == 0)[..., None]

    def gauge_force(self, gauge, action):
        self.p.scale(0)
        self.p.add_gauge_force(gauge, action, 1)
        return self.p.get()

    def solutions(self, gauge, terms):
        """A term is an action, a source, a shift and a weight."""
        return [gauge.solve(a, b, matrix="normal", sites="even", shift=s, tolerance=1e-14) for a, b, s, _ in terms]

    def fermion_action(self, gauge, terms):
        return sum(w * np.vdot(b, x).real for (_, b, _, w), x in zip(terms, self.solutions(gauge, terms), strict=True))

    def fermion_force(self, gauge, terms, filter=0):
        self.p.scale(0)
        epsilons = [a.naik_epsilon - terms[0][0].naik_epsilon for a, *_ in terms]
        weights = [term[3] for term in terms]
        self.report = self.p.add_fermion_force(
            gauge, terms[0][0], self.solutions(gauge, terms), weights, 1, naik_epsilons=epsilons, filter=filter
        )
        return self.p.get()

    def check_force(self, links, force, action, h=1e-3):
        """Along a random direction, with differences of the fourth order."""
        a = naive.algebra(self.noise(4, 3, 3))
        s = [action(self.session.upload(naive.exponential(k * h * a) @ links)) for k in (-2, -1, 1, 2)]
        self.close(naive.trace(a @ force).real.sum(), (s[0] - 8 * s[1] + 8 * s[2] - s[3]) / (12 * h), 1e-7)
        self.close(naive.algebra(force), force)

    def test_gauge_actions_are_their_sums_over_loops(self):
        own = sum(c * loop_action(self.links, steps_of(text)) for text, c in LONG_LOOPS.items())
        self.close(self.gauge.action(GAUGE_ACTIONS[3]), 1.5 * own)
        self.close(self.gauge.action(GAUGE_ACTIONS[0]), 5.8 * 6 * np.prod(self.dims) * (1 - self.gauge.plaquette))
        tiled = self.session.upload(np.tile(self.links[:2, :2, :2, :2], (*[n // 2 for n in self.dims[::-1]], 1, 1, 1)))
        loops = [
            np.prod(self.dims) / 16 * n * every_image(self.links, text)
            for n, text in ((6, "+x+y-x-y"), (12, "+x+x+y-x-x-y"), (16, "+x+y+z-x-y-z"))
        ]
        log = np.log(0.87)
        weights = [1, -(1 - (0.6264 - 1.1746 * 4) * log) / 20 / 0.87**2, (0.0433 - 0.0156 * 4) * log / 0.87**2]
        self.close(tiled.action(GAUGE_ACTIONS[2]), 6.3 * np.dot(weights, loops))
        self.close(tiled.action(GaugeAction("symanzik", 1)), 5 / 3 * loops[0] - loops[1] / 12)
        self.close(tiled.action(GaugeAction("loops", 1, loops={"-t+y+z+t-y-z": 1}, symmetrised=True)), loops[2])

    def test_gauge_forces_are_the_derivatives_of_their_actions_and_covariant(self):
        g = self.rotation()
        rotated = self.session.upload(naive.transformed(self.links, g))
        for action in GAUGE_ACTIONS:
            with self.subTest(action.name):
                force = self.gauge_force(self.gauge, action)
                self.check_force(self.links, force, lambda u, action=action: u.action(action), 5e-4)
                self.close(
                    self.gauge_force(rotated, action), g[..., None, :, :] @ force @ naive.dag(g)[..., None, :, :]
                )

    def test_fermion_forces_are_the_derivatives_of_their_actions_and_covariant(self):
        g, b = self.rotation(), self.even * self.noise(3, count=2)
        rotated = self.session.upload(naive.transformed(self.links, g))
        own = {"first_paths": (0.2, 0.05, 0.02, 0.003, -0.01), "paths": (0.9, 0.07, 0.01, 0.002, -0.1, -0.05)}
        cases = {
            "staggered": [(Action("staggered", mass=0.3, boundary=(-1, -1, 1, 1)), b[0], 0, 1)],
            "asqtad": [(Action("asqtad", mass=0.3, u0=0.9, boundary=(1, -1, -1, -1)), b[0], s, 1 - s) for s in (0, 2)],
            "own paths": [(Action("hisq", mass=0.4, **own), b[0], 0.1, 0.7)],
            "three epsilons in two bundles": [
                (Action("hisq", mass=0.8, naik_epsilon=-0.125 * ((n + 1) % 3)), b[n % 2], n / 2, 1 + n)
                for n in range(14)
            ],
        }
        for name, terms in cases.items():
            with self.subTest(name):
                force = self.fermion_force(self.gauge, terms)
                self.check_force(self.links, force, lambda u, terms=terms: self.fermion_action(u, terms))
                turned = [(a, naive.times(g, b), s, w) for a, b, s, w in terms]
                self.close(
                    self.fermion_force(rotated, turned),
                    g[..., None, :, :] @ force @ naive.dag(g)[..., None, :, :],
                    1e-11,
                )

    def test_nearly_singular_links_take_the_svd_and_the_filter_and_are_counted(self):
        links = naive.random_su3(self.rng, self.links.shape[:5], 3)
        gauge, action = self.session.upload(links), Action("hisq", mass=0.5)
        terms = [(action, self.even * self.noise(3), 0, 1)]
        v = gauge.fatten(Action("asqtad", mass=1, paths=(1 / 8, 1 / 16, 1 / 64, 1 / 384, 0, 0)))[0]
        least = np.linalg.svd(v)[1][..., -1] ** 2
        plain = self.fermion_force(gauge, terms)
        self.assertEqual(self.report.filtered_links, 0)
        self.check_force(links, plain, lambda u: self.fermion_action(u, terms), 5e-5)
        before = self.session.status()
        filtered = self.fermion_force(gauge, terms, filter=3e-3)
        after = self.session.status()
        self.assertTrue(0 < (least < 3e-3).sum() == self.report.filtered_links <= self.report.svd_links < least.size)
        for name in "svd_links", "filtered_links":
            self.assertEqual(after["force_" + name] - before["force_" + name], getattr(self.report, name))
        self.assertLess(abs(filtered).max(), abs(plain).max())
        self.close(self.report.norm, np.sqrt((abs(filtered) ** 2).sum() / least.size))

    def test_momenta_are_gaussian_in_the_algebra_and_keyed(self):
        draws = []
        for draw in range(8):
            self.p.refresh(5, draw)
            draws.append(self.p.get())
        self.close(self.p.energy(), (abs(draws[-1]) ** 2).sum() / 2)
        self.close(naive.algebra(draws[0]), draws[0])
        numbers = np.reshape(draws, (-1, 9))
        wanted = np.eye(9) - np.outer(np.eye(3).ravel(), np.eye(3).ravel()) / 3
        self.close(numbers.T @ numbers.conj() / len(numbers), wanted, 5 / np.sqrt(len(numbers)))
        self.p.refresh(5, 0, keep=0.6)
        self.close(self.p.get(), 0.6 * draws[-1] + 0.8 * draws[0])
        alone = Daemon(self.folder, grid=None)
        self.addCleanup(alone.stop)
        with alone.connect() as session:
            q = session.momentum(self.dims)
            q.refresh(5, 3)
            self.close(q.get(), draws[3], 1e-15)

    def test_an_update_gives_a_new_field_and_leaves_the_old_one_and_its_derived_state(self):
        action, matrices = Action("hisq", mass=0.3), self.noise(4, 3, 3)
        old = self.gauge.fatten(action)
        self.p.set(matrices)
        for step in 0.01, -7:
            moved = self.gauge.updated(self.p, step)
            self.close(moved.links(), naive.exponential(step * naive.algebra(matrices)) @ self.links, 1e-12)
            self.close(moved.fatten(action), self.session.upload(moved.links()).fatten(action), 0)
        self.close(self.gauge.links(), self.links, 0)
        self.close(self.gauge.fatten(action), old, 0)
        rough = self.links + 1e-3 * matrices
        self.close(self.session.upload(rough).reunitarised().links(), naive.project(rough))

    def test_a_failed_force_leaves_the_momentum_and_mistakes_are_named(self):
        self.p.refresh(1)
        before, x, hisq = self.p.get(), self.noise(3), Action("hisq", mass=0.3)
        x[0, 0, 0, 0] = np.nan
        with self.refused("NaN", quarkd.NotFinite):
            self.p.add_fermion_force(self.gauge, hisq, [x], [1], 1)
        for steps, words in (
            ("+x+y", "come back"),
            ("xy", "a sign"),
            ("+x-x" * 16, "up to 30"),
            ("", "empty"),
            ("+", "a sign"),
        ):
            with self.refused(words):
                self.p.add_gauge_force(self.gauge, GaugeAction("loops", 1, loops={steps: 1}), 1)
        with self.refused("needs unitary links"):
            stretched = self.session.upload(1.01 * self.links)
            self.p.add_fermion_force(stretched, Action("asqtad", mass=0.3), [self.noise(3)], [1], 1)
        with self.refused("no force for domain-wall"):
            self.p.add_fermion_force(self.gauge, Action("domain-wall", mass=0.1, ls=2, m5=1.8), [], [], 1)
        with self.refused("up to 8 different"):
            self.p.add_fermion_force(self.gauge, hisq, [x] * 9, [1] * 9, 1, naik_epsilons=range(9))
        with self.refused("lattice"):
            self.session.momentum((4, 4, 4, 8)).add_gauge_force(self.gauge, GAUGE_ACTIONS[0], 1)
        with self.refused("step"):
            self.p.add_gauge_force(self.gauge, GAUGE_ACTIONS[0], np.inf)
        self.close(self.p.get(), before, 0)

    def test_a_momentum_is_lost_in_a_restart_and_no_update_is_replayed(self):
        daemon = Daemon(self.folder, grid=None)
        self.addCleanup(daemon.stop)
        with unittest.mock.patch.dict(os.environ, QUARKD_RECONNECT_SECONDS="60"), daemon.connect() as session:
            gauge, p = session.upload(self.links), session.momentum(self.dims)
            daemon.stop()
            daemon.start()
            for call in p.energy, lambda: gauge.updated(p, 0.1), lambda: p.add_gauge_force(gauge, GAUGE_ACTIONS[0], 1):
                with self.refused("momentum has gone", quarkd.Unavailable):
                    call()
            self.close(gauge.action(GAUGE_ACTIONS[0]), self.gauge.action(GAUGE_ACTIONS[0]))

    def test_quarkctl_adds_the_forces_and_updates(self):
        b = self.even * self.noise(3)
        np.save(self.folder / "u.npy", self.links)
        np.save(self.folder / "b.npy", b)
        force = "gauge force u.npy --loops +x+y-x-y:1,+x+x+y-x-x-y:0 --symmetrised --beta 5.8 --out g.npy --json"
        quarks = "--action hisq --mass 0.3 --in b.npy --shifts 0,1 --weights 2,3 --tol 1e-13"
        report = json.loads(self.quarkctl(*force.split(), *quarks.split()).stdout)
        terms = [(Action("hisq", mass=0.3), b, shift, 2 + shift) for shift in (0, 1)]
        total = self.gauge_force(self.gauge, GAUGE_ACTIONS[0]) + self.fermion_force(self.gauge, terms)
        self.close(np.load(self.folder / "g.npy"), total, 1e-11)
        self.close(report["gauge_action"], self.gauge.action(GAUGE_ACTIONS[0]))
        update = "gauge update u.npy --momentum g.npy --step 0.01 --reunitarise --out v.npy"
        self.quarkctl(*update.split())
        self.close(np.load(self.folder / "v.npy"), naive.exponential(0.01 * total) @ self.links, 1e-11)
        self.assertIn("STEPS:COEFFICIENT", self.quarkctl(*force.replace(":0", "").split(), status=2).stderr)


class Hmc(Case):
    dims = (2, 2, 4, 8) if GRID else (2, 2, 4, 4)

    def test_a_hisq_trajectory_is_reversible_and_its_error_falls_as_the_square_of_the_step(self):
        theory = hmc.Theory(self.session, self.dims, GaugeAction("symanzik", 4), 0.3)
        errors = []
        for steps in 8, 16:
            theory.refresh(self.gauge, np.random.default_rng(3))
            before, start = theory.energy(self.gauge), theory.p.get()
            u = theory.leapfrog(self.gauge, 0.2, steps)
            errors.append(theory.energy(u) - before)
        self.assertAlmostEqual(errors[0] / errors[1], 4, delta=0.05)
        self.assertGreater(abs(u.links() - self.links).max(), 0.1)
        theory.p.scale(-1)
        self.close(theory.leapfrog(u, 0.2, 16).links(), self.links, 1e-11)
        self.close(theory.p.get(), -start, 1e-11)

    def test_quenched_it_gives_the_plaquette_of_the_heatbath(self):
        def mean_and_error(values):
            bins = np.reshape(values, (20, -1)).mean(axis=1)
            return bins.mean(), bins.std(ddof=1) / np.sqrt(len(bins))

        fields = self.session.generate(self.dims, 4.5, 400, therm=20, skip=1)
        u, theory, plaquettes = next(fields), hmc.Theory(self.session, self.dims, GaugeAction("wilson", 4.5), None), []
        heatbath = mean_and_error([u.plaquette, *(v.plaquette for v in fields)])
        for _ in range(300):
            u, _ = theory.trajectory(u, 8, self.rng)
            plaquettes.append(u.plaquette)
        mean, error = mean_and_error(plaquettes)
        self.assertLess(error, 0.004)
        self.assertAlmostEqual(mean, heatbath[0], delta=3 * np.hypot(error, heatbath[1]))
