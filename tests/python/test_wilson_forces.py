"""Forces of the Wilson family and of stout links against finite differences, and the HMC of examples/clover_hmc.py."""

import dataclasses
import sys

import naive
import numpy as np
from support import GRID, ROOT, WILSON, Case

import quarkd
from quarkd import Action

sys.path.append(str(ROOT / "examples"))
import clover_hmc

CLOVER = Action("clover", mass=0.2, csw=1.1, csw_t=0.7, anisotropy=1.3, boundary=(1, -1, 1, -1))
TWISTED = Action("twisted-clover", mass=0.1, csw=1.2, mu=0.2, hasenbusch_twist=0.3, kappa_normalised=True)
DOUBLET = Action("twisted-clover", mass=0.3, csw=0.9, mu=0.3, epsilon=0.2)
TWISTED_MASS = Action("twisted-mass", mass=0.1, mu=-0.2, hasenbusch_twist=0.5)
SYSTEMS = [{}, {"sites": "odd", "schur": "asymmetric"}, {"sites": "even", "schur": "symmetric"}]


class ForceCase(Case):
    dims = (4, 2, 4, 8) if GRID else (4, 2, 4, 4)

    def setUp(self):
        super().setUp()
        self.p = self.session.momentum(self.dims)
        self.odd = (sum(naive.coordinates(self.dims)) % 2 == 1)[..., None, None]

    def source(self, action, system):
        b = naive.gaussian(self.rng, *[2] * (action.slices - 1), *self.dims[::-1], 4, 3)
        return b * (self.odd == (system["sites"] == "odd")) if system else b

    def check_force(self, action, h=1e-3):
        """The momentum must hold its force. It takes differences of the fourth order, along a random direction."""
        a = naive.algebra(self.noise(4, 3, 3))
        s = [action(self.session.upload(naive.exponential(k * h * a) @ self.links)) for k in (-2, -1, 1, 2)]
        self.close(naive.trace(a @ self.p.get()).real.sum(), (s[0] - 8 * s[1] + 8 * s[2] - s[3]) / (12 * h), 1e-7)
        self.p.scale(0)


def solved(gauge, action, b, system, shift=0):
    return gauge.solve(action, b, matrix="normal", shift=shift, tolerance=1e-13, slice_rule="off", **system)


class Quarks(ForceCase):
    def test_the_force_of_every_action_and_system_is_the_derivative_of_its_action(self):
        for action in WILSON, CLOVER, TWISTED, DOUBLET, TWISTED_MASS:
            for system in SYSTEMS:
                terms = [(self.source(action, system), shift, 1 - shift) for shift in (0.1, 3)]

                def value(u, action=action, system=system, terms=terms):
                    return sum(w * np.vdot(b, solved(u, action, b, system, s)).real for b, s, w in terms)

                with self.subTest(action=action, system=system):
                    solutions = [solved(self.gauge, action, b, system, s) for b, s, _ in terms]
                    self.p.add_fermion_force(self.gauge, action, solutions, [w for *_, w in terms], 1, **system)
                    self.check_force(value)

    def test_left_vectors_give_the_force_of_a_ratio(self):
        """S = phi^+ K_heavy (K^+ K)^-1 K_heavy^+ phi"""
        light = dataclasses.replace(TWISTED, hasenbusch_twist=0)
        for system in SYSTEMS:
            phi = self.source(light, system)

            def value(u, system=system, phi=phi):
                b = u.apply(TWISTED, phi, matrix="dagger", **system)
                return np.vdot(b, solved(u, light, b, system)).real

            x = solved(self.gauge, light, self.gauge.apply(TWISTED, phi, matrix="dagger", **system), system)
            self.p.add_fermion_force(self.gauge, light, [x, x], [1, 0], 1, left=[None, phi], **system)
            self.p.add_fermion_force(self.gauge, TWISTED, [x], [-1], 1, left=[phi], **system)
            self.check_force(value)

    def site_matrices(self, action):
        """A's blocks, from the operator on sources that fill one parity."""
        size, blocks = 12 * action.slices, []
        for parity in ~self.odd, self.odd:
            units = np.eye(size).reshape(size, action.slices, 1, 1, 1, 1, 4, 3) * parity
            images = np.array([self.gauge.apply(action, b if action.slices > 1 else b[0]) for b in units])
            images = images.reshape(size, action.slices, -1, 12)[:, :, parity.ravel()]
            blocks.append(images.transpose(2, 1, 3, 0).reshape(-1, size, size))
        return blocks

    def test_the_site_determinant_is_that_of_the_operator_and_has_its_force(self):
        for action in CLOVER, TWISTED, DOUBLET, TWISTED_MASS:
            wanted = [np.linalg.slogdet(blocks)[1].sum() for blocks in self.site_matrices(action)]
            self.close(self.gauge.site_determinant(action), wanted, 1e-12)
        for action in CLOVER, TWISTED, DOUBLET:
            self.p.add_fermion_force(self.gauge, action, [], [], 1, determinants=(2, -0.5))
            self.check_force(lambda u, action=action: np.dot((-2, 0.5), u.site_determinant(action)))

    def test_the_hasenbusch_twist_adds_to_mu_on_the_odd_sites(self):
        x, g5 = self.noise(4, 3), np.array([1, 1, -1, -1])[:, None]
        for action in dataclasses.replace(TWISTED, kappa_normalised=False), TWISTED_MASS:
            plain = dataclasses.replace(action, hasenbusch_twist=0)
            for system in SYSTEMS[:2]:
                wanted = self.gauge.apply(plain, x, **system) + 1j * action.hasenbusch_twist * g5 * x * self.odd
                self.close(self.gauge.apply(action, x, **system), wanted)
                for options in {}, {"sloppy": "half"}, {"solver": "multigrid", "multigrid_vectors": 8}:
                    back = self.gauge.solve(action, wanted, tolerance=1e-12, no_fallback=True, **system, **options)
                    self.close(back, x * self.odd if system else x, 1e-10)
            self.assertNotAlmostEqual(*(self.gauge.eigen(a, 2, even_odd=True).values[0] for a in (plain, action)), 3)

    def test_mistakes_are_named_and_leave_the_momentum(self):
        self.p.refresh(1)
        before, x, force = self.p.get(), self.noise(4, 3), self.session.momentum(self.dims)
        singular = Action("twisted-mass", mass=-4, mu=0)
        for words, call in (
            ("symmetric or asymmetric", lambda: self.add(CLOVER, x, sites="odd", schur="none")),
            ("only hisq", lambda: self.add(CLOVER, x, naik_epsilons=[1])),
            ("weights nan", lambda: self.add(CLOVER, x, determinants=(np.nan, 0))),
            ("NaN", lambda: self.add(CLOVER, x, left=[np.nan * x])),
            ("only a force of the Wilson", lambda: self.add(Action("hisq", mass=1), self.noise(3), sites="odd")),
            ("only the Wilson family", lambda: self.gauge.site_determinant(Action("hisq", mass=1))),
            ("singular", lambda: self.gauge.site_determinant(singular)),
            ("no Hasenbusch twist", lambda: self.add(dataclasses.replace(CLOVER, hasenbusch_twist=1), x)),
            (
                "not for a doublet",
                lambda: self.gauge.site_determinant(dataclasses.replace(DOUBLET, hasenbusch_twist=1)),
            ),
            ("at least one step", lambda: self.p.add_stout_force(self.gauge, force, 1, 0.1, 0)),
            ("overlaps", lambda: self.p.add_stout_force(self.gauge, self.p, 1, 0.1, 1)),
            ("unitary", lambda: self.p.add_stout_force(self.session.upload(2 * self.links), force, 1, 0.1, 1)),
        ):
            with self.subTest(words), self.refused(words, quarkd.Error):
                call()
        self.close(self.p.get(), before, 0)

    def test_quarkctl_gives_the_force_of_the_system_that_it_solves(self):
        action = Action("clover", mass=0.2, csw=1)
        np.save(self.folder / "u.npy", self.links)
        np.save(self.folder / "b.npy", b := self.source(action, {"sites": "even"}))
        command = "gauge force u.npy --action clover --mass 0.2 --csw 1 --in b.npy --tol 1e-13 --out g.npy --schur"
        for schur in "symmetric", "asymmetric":
            self.quarkctl(*command.split(), schur)
            self.p.set(np.load(self.folder / "g.npy"))
            system = {"sites": "even", "schur": schur}
            self.check_force(lambda u, system=system: np.vdot(b, solved(u, action, b, system)).real)

    def add(self, action, x, **options):
        self.p.add_fermion_force(self.gauge, action, [x], [1], 1, **options)


class Stout(ForceCase):
    def test_the_chain_rule_carries_any_force_back(self):
        gluons, force = quarkd.GaugeAction("symanzik", 3), self.session.momentum(self.dims)
        for smearing in (0.12, 1), (0.1, 3), (0.15, 2, True), (0.6, 1):

            def value(u, smearing=smearing):
                smeared = u.stout(*smearing)
                return smeared.action(gluons) - 2 * smeared.site_determinant(CLOVER)[0]

            force.scale(0)
            force.add_gauge_force(self.gauge.stout(*smearing), gluons, 1)
            force.add_fermion_force(self.gauge.stout(*smearing), CLOVER, [], [], 1, determinants=(2, 0))
            self.p.add_stout_force(self.gauge, force, 1, *smearing)
            self.check_force(value, 2e-4)


class Hmc(ForceCase):
    def test_normal_noise_has_the_weight_of_a_pseudofermion(self):
        def drawn(hit, flavour=0):
            noise = quarkd.Source("normal", all_spins=True, all_colours=True, hit=hit, slice=flavour)
            return self.gauge.sources(DOUBLET, noise).array[0, flavour]

        numbers = np.array([drawn(hit, flavour) for hit in range(8) for flavour in (0, 1)]).reshape(16, -1, 12)
        rows = numbers.reshape(-1, 12)
        self.close(rows.T @ rows.conj() / len(rows), np.eye(12), 6 / np.sqrt(len(rows)))
        self.assertLess(abs(rows.T @ rows).max() / len(rows), 6 / np.sqrt(len(rows)))
        self.assertAlmostEqual((abs(rows) ** 4).mean(), 2, delta=0.1)
        self.assertEqual(len(np.unique(numbers)), numbers.size)
        self.close(self.gauge.sources(DOUBLET, quarkd.Source("normal")).array.sum(axis=0)[0], drawn(0), 0)

    def test_a_clover_trajectory_is_reversible_and_its_error_falls_as_the_square_of_the_step(self):
        theory = clover_hmc.Theory(self.session, self.dims, quarkd.GaugeAction("wilson", 5), CLOVER, (0.1, 2))
        errors = []
        for steps in 8, 16:
            theory.refresh(self.gauge, 3, 0)
            before, start = theory.energy(self.gauge), theory.p.get()
            u = theory.leapfrog(self.gauge, 0.2, steps)
            errors.append(theory.energy(u) - before)
        self.assertAlmostEqual(errors[0] / errors[1], 4, delta=0.05)
        theory.p.scale(-1)
        self.close(theory.leapfrog(u, 0.2, 16).links(), self.links, 1e-11)
        self.close(theory.p.get(), -start, 1e-11)
