"""Smearing of links, the Wilson flow, gauge fixing and twists."""

import naive
import numpy as np
from support import IMPROVED, WILSON, Case

import quarkd


class Links(Case):
    def test_ape_and_stout_agree_with_numpy(self):
        for name, parameter, most in ("ape", 0.4, 2), ("stout", 0.12, 2), ("stout", 0.65, 1):
            for count in 3, 4:
                wanted = self.links
                for steps in range(most + 1):
                    self.close(getattr(self.gauge, name)(parameter, steps, spatial=count == 3).links(), wanted)
                    wanted = getattr(naive, name)(wanted, parameter, count)

    def test_hyp_agrees_with_numpy(self):
        alphas = 0.7, 0.5, 0.2
        self.close(self.gauge.hyp(alphas, 2).links(), naive.hyp(naive.hyp(self.links, alphas), alphas))

    def test_flow_agrees_with_numpy(self):
        fields = [self.links]
        for _ in range(3):
            fields.append(naive.flow_step(fields[-1], 0.03))
        flow = self.gauge.flow(0.03, 3)
        self.close(flow.gauge.links(), fields[-1])
        wanted = np.transpose([naive.flow_observables(u) for u in fields])
        for got, row in zip((flow.plaquette_energy, flow.clover_energy, flow.charge), wanted, strict=True):
            self.close(got, row, 1e-12)

    def test_flow_is_of_third_order(self):
        exact = self.gauge.flow(0.2 / 32, 32).gauge.links()
        coarse, fine = (abs(self.gauge.flow(0.2 / n, n).gauge.links() - exact).max() for n in (4, 8))
        self.assertAlmostEqual(np.log2(coarse / fine), 3, delta=0.3)

    def test_a_long_flow_step_is_taken_in_short_ones(self):
        coarse, fine = self.gauge.flow(0.25, 4), self.gauge.flow(0.01, 100)
        self.close(coarse.clover_energy, fine.clover_energy[::25], 1e-3)
        self.assertAlmostEqual(coarse.gauge.plaquette, fine.gauge.plaquette, delta=1e-6)

    def test_every_slice_of_coulomb_gauge_meets_the_tolerance(self):
        links = naive.unit_links((4, 4, 4, 64)).copy()
        links[37] = naive.random_su3(self.rng, (4, 4, 4, 4), 0.35)
        fixed = self.session.upload(links).fixed("coulomb", 1e-9).links()
        self.assertTrue(1e-14 < naive.theta(fixed[37:38], 3) <= 1e-9)

    def test_constant_flux_has_its_charge_and_energy(self):
        """One quantum of diag(1, -1, 0) through each of the xy and zt planes has the charge 2."""
        x, angles = naive.coordinates(self.dims), np.zeros((*self.dims[::-1], 4))
        fluxes = [2 * np.pi / (self.dims[mu] * self.dims[mu + 1]) for mu in (0, 2)]
        for mu, flux in zip((0, 2), fluxes, strict=True):
            angles[..., mu + 1] = flux * x[mu]
            angles[..., mu] = -flux * self.dims[mu] * x[mu + 1] * (x[mu] == self.dims[mu] - 1)
        flow = self.session.upload(np.exp(1j * angles[..., None, None] * np.diag([1, -1, 0])) * np.eye(3)).flow(0.05, 1)
        self.close(flow.charge, [2 * np.prod(np.sin(fluxes) / fluxes)] * 2)
        self.close(flow.clover_energy, [2 * (np.sin(fluxes) ** 2).sum()] * 2)

    def test_smearing_is_gauge_covariant_and_leaves_the_free_field(self):
        g = self.rotation()
        turned, free = (
            self.session.upload(naive.transformed(self.links, g)),
            self.session.upload(naive.unit_links(self.dims)),
        )
        for smear in (
            lambda u: u.ape(0.5, 2),
            lambda u: u.stout(0.1, 2),
            lambda u: u.hyp(),
            lambda u: u.flow(0.02, 2).gauge,
        ):
            self.close(smear(turned).links(), naive.transformed(smear(self.gauge).links(), g))
            self.close(smear(free).links(), naive.unit_links(self.dims))
            self.assertGreater(smear(self.gauge).plaquette, self.gauge.plaquette)
        self.close(turned.flow(0.02, 1).charge, self.gauge.flow(0.02, 1).charge, 1e-12)

    def test_fixed_field_meets_its_condition_and_keeps_its_loops(self):
        for name, count in ("coulomb", 3), ("landau", 4):
            fixed = self.gauge.fixed(name, 1e-20).links()
            self.assertLessEqual(naive.theta(fixed, count), 1e-20)
            self.close(naive.flow_observables(fixed), naive.flow_observables(self.links))
            self.assertGreater(*(naive.trace(u[..., :count, :, :]).real.mean() for u in (fixed, self.links)))

    def test_landau_gauge_of_a_pure_gauge_is_the_free_field(self):
        pure = naive.transformed(naive.unit_links(self.dims), naive.random_su3(self.rng, self.dims[::-1], 0.4))
        self.close(self.session.upload(pure).fixed("landau", 1e-24).links(), naive.unit_links(self.dims), 1e-11)

    def test_twist_is_a_phase_at_the_boundary(self):
        angles, b = np.array([0.3, -1.4, 1, 0.25]), self.noise(4, 3)
        spread = np.exp(1j * np.pi * np.tensordot(angles / self.dims, naive.coordinates(self.dims), 1))[..., None, None]
        x = self.gauge.twisted(angles).solve(WILSON, b, tolerance=1e-12, link_reals=8)
        boundary = np.exp(1j * np.pi * angles) * (1, 1, 1, -1)
        self.close(naive.wilson(self.links, WILSON.mass, spread * x, boundary), spread * b, 1e-11)

    def test_twist_by_pi_is_the_other_sign_for_every_family(self):
        spread = np.exp(1j * np.pi * naive.coordinates(self.dims)[1] / self.dims[1])[..., None]
        for name, couplings in (
            ("clover", {"csw": 1.3}),
            (IMPROVED, {}),
            ("mobius", {"ls": 4, "m5": 1.5, "b5": 1.5, "c5": 0.5}),
        ):
            action, other = (quarkd.Action(name, mass=0.2, boundary=(1, sign, 1, -1), **couplings) for sign in (1, -1))
            b = naive.gaussian(self.rng, *self.session.spinor(self.dims, action).shape)
            phase = spread if name == IMPROVED else spread[..., None]
            self.close(phase * self.gauge.twisted((0, 1, 0, 0)).apply(action, b), self.gauge.apply(other, phase * b))

    def test_mistakes_are_named(self):
        with self.refused("alpha of APE smearing is 2.5"):
            self.gauge.ape(2.5, 1)
        for name, parameter in ("stout", 0.2), ("ape", 0.9):
            with self.refused("make the field rougher"):
                getattr(self.gauge, name)(parameter, 20)
        with self.refused("up to 10000 steps"):
            self.gauge.flow(0.01, 10001)
        with self.refused("theta = .* after 3 sweeps", quarkd.NotConverged):
            self.gauge.fixed("landau", max_sweeps=3)
        with self.refused("overflowed", quarkd.NotFinite):
            self.session.upload(1e90 * self.links).stout(0.1, 1)
