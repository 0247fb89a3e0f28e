"""Baryons, three-point functions and the other measurements that are built from the algebra."""

import dataclasses
import itertools
import json
import re

import naive
import numpy as np
from support import STAGGERED, WILSON, Case

import quarkd
from quarkd import G5, GAMMA, GT, GX, GY, GZ, Source

ORIGIN = (1, 0, 2, 5)
MOMENTA = [(0, 0, 0), (1, 0, -1)]
TIGHT = {"tolerance": 1e-13}
STRANGE = quarkd.Action("wilson", mass=0.6)
TWISTED = quarkd.Action("twisted-clover", mass=0.3, csw=1, mu=0.2)
DOMAIN_WALL = quarkd.Action("domain-wall", mass=0.3, ls=4, m5=1.4)


class HadronCase(Case):
    dims = (4, 2, 4, 8)

    def solved(self, action, gauge=None):
        return (gauge or self.gauge).propagator(action, Source("point", ORIGIN), **TIGHT)


def wick(baryon, arrays):
    """Sums every way to pair the quarks, with the colours written out. It gives [sink, source] at each site."""
    g, a = (np.asarray(m) if np.ndim(m) else GAMMA[m] for m in (baryon.diquark, baryon.spin))
    ends = np.einsum("ab,dc->dabc", g, a), np.einsum("ab,dc->dabc", GAMMA[GT] @ g.conj() @ GAMMA[GT], a.conj())
    orders = {p: np.linalg.det(np.eye(3)[list(p)]) for p in itertools.permutations(range(3))}
    total = 0
    for (sink, v), (source, w), (pairing, sign) in itertools.product(*[baryon.terms.items()] * 2, orders.items()):
        if all(sink[n] == source[pairing[n]] for n in range(3)):
            spins = ",".join(f"...{'abc'[n]}{'ijk'[pairing[n]]}" for n in range(3))
            for (left, s), (right, t) in itertools.product(orders.items(), repeat=2):
                lines = [arrays[sink[n]][..., left[n], right[pairing[n]], :, :] for n in range(3)]
                path = ["einsum_path", (0, 2), (1, 3), (1, 2), (0, 1)]
                total += v * w * sign * s * t * np.einsum(f"dabc,eijk,{spins}->de...", *ends, *lines, optimize=path)
    return total


class Baryons(HadronCase):
    dims = (2, 2, 2, 8)
    origin = (1, 0, 1, 5)

    def random_quarks(self, flavours):
        return {f: self.session.propagator(self.noise(4, 3, count=12), self.origin) for f in flavours}

    def test_the_proton_is_the_nucleon(self):
        quarks = self.random_quarks("ud")
        self.close(quarkd.baryon("Proton", quarks, MOMENTA), quarks["u"].nucleon(quarks["d"], MOMENTA))
        twisted = {
            flavour: self.gauge.propagator(dataclasses.replace(TWISTED, mu=mu), Source("point", self.origin))
            for flavour, mu in (("u", 0.2), ("d", -0.2))
        }
        self.close(quarkd.baryon("proton", twisted), twisted["u"].nucleon(twisted["d"]))

    def test_each_is_the_sum_of_its_wick_contractions(self):
        quarks = self.random_quarks("uds")
        arrays = {flavour: naive.as_matrix(quark.array) for flavour, quark in quarks.items()}
        for name in "lambda", "xi", "sigma-star", "omega":
            densities = wick(quarkd.BARYONS[name], arrays).reshape(16, *self.dims[::-1])
            wanted = naive.correlators(densities, MOMENTA, self.origin) * np.where(np.arange(8) < 3, 1, -1)
            self.close(quarkd.baryon_matrix(name, quarks, MOMENTA), wanted.swapaxes(0, 1).reshape(2, 4, 4, -1))

    def test_equal_quarks_make_each_multiplet_degenerate(self):
        quarks = dict.fromkeys("uds", self.random_quarks("u")["u"])
        for first, *others in (
            ("proton", "neutron", "lambda", "sigma", "xi"),
            ("delta", "sigma-star", "xi-star", "omega"),
        ):
            for name in others:
                self.close(quarkd.baryon(name, quarks), quarkd.baryon(first, quarks), 1e-12)

    def test_the_decuplet_has_the_spin_three_halves(self):
        omega, spin = quarkd.BARYONS["omega"], quarkd.projector(1, "z") + quarkd.projector(-1, "z")
        self.close(spin.T @ omega.diquark + omega.diquark @ spin, 2 * omega.diquark)
        self.close(omega.spin @ spin, omega.spin)

    def test_what_has_no_signal_is_refused(self):
        quarks = self.random_quarks("ud")
        wall, noise = (self.gauge.propagator(WILSON, Source(kind, (0, 0, 0, 0))) for kind in ("wall", "z4"))
        twisted = self.gauge.propagator(TWISTED)
        for words, call in {
            "there is no s": lambda: quarkd.baryon("xi", quarks),
            "one of proton": lambda: quarkd.baryon("pion", quarks),
            "different origins": lambda: quarkd.baryon("delta", quarks | {"d": wall}),
            "noise source": lambda: quarkd.baryon("omega", {"s": noise}),
            "momentum 1,0,-1": lambda: quarkd.baryon("omega", {"s": wall}, MOMENTA),
            "opposite signs": lambda: quarkd.baryon("proton", dict.fromkeys("ud", twisted)),
            "same three": lambda: quarkd.baryon(quarkd.Baryon({"uud": 1, "udd": 1}, 0), quarks),
        }.items():
            with self.subTest(words), self.refused(words):
                call()


class ThreePoints(HadronCase):
    def charge(self, line, time):
        """What flows between the source and the sink, less what flows the other way round the lattice."""
        current = line.conserved(3) / line.two_point
        return np.subtract.outer(current[:time], current[time:])

    def smeared(self, fields):
        return fields.gaussian(self.gauge, 1, 3, momentum=(0.4, 0, 0))

    def test_the_pion_has_the_charge_one(self):
        odd = quarkd.Action("clover", kappa=0.13, csw=1, anisotropy=2, kappa_normalised=True, boundary=(-1, 1, 1, 1))
        for action in WILSON, TWISTED, odd:
            quark = self.solved(action)
            line = quarkd.meson_three_point(
                self.gauge, action, quark, 4, momentum=(1, 0, 0), sink=self.smeared, **TIGHT
            )
            wanted = self.smeared(quark).mesons(momenta=[(1, 0, 0)], basis="physical")[G5, 0, 4]
            self.close(line.two_point, wanted)
            self.close(self.charge(line, 4), np.ones((4, 4)), 1e-9)
            # The divergence vanishes at any momentum, away from the source and the sink.
            q = (1, 0, -1)
            flows = [line.conserved(mu, [q])[0] for mu in range(4)]
            outflow = sum(flows[mu] * (1 - np.exp(-2j * np.pi * q[mu] / self.dims[mu])) for mu in range(3))
            self.close(outflow[1:4], -np.diff(flows[3])[:3], 1e-9)

    def test_the_proton_has_two_u_quarks_and_one_d(self):
        for up in WILSON, TWISTED:
            actions = {"u": up, "d": dataclasses.replace(up, mu=up.mu and -up.mu)}
            quarks = {flavour: self.solved(action) for flavour, action in actions.items()}
            smeared = self.smeared(quarks["u"]).nucleon(self.smeared(quarks["d"]))
            for flavour, count in ("u", 2), ("d", 1):
                line = quarkd.baryon_three_point(
                    self.gauge, actions[flavour], "proton", quarks, flavour, 4, sink=self.smeared, **TIGHT
                )
                self.close(line.two_point, smeared[0, 4], 1e-12)
                self.close(self.charge(line, 4), np.full((4, 4), count), 1e-9)

    def test_a_current_is_the_response_to_a_term_in_the_action(self):
        """Such a term on one time slice changes a propagator by a second solve."""
        light, strange = self.solved(WILSON), self.solved(STRANGE)
        quarks, gamma, q, p = {"u": light, "d": 1j * light + strange, "s": strange}, GZ | GT, (0, 1, 1), (1, 0, 0)
        projector = quarkd.projector(1, "x") + quarkd.projector(-1)

        def changed(source):
            source = source.phased(np.negative(q)).on_times((ORIGIN[3] + 2) % 8)
            return self.gauge.propagator(STRANGE, source, **TIGHT)

        local = changed(gamma @ strange)
        for name in "lambda", "xi-star", "omega":
            line = quarkd.baryon_three_point(self.gauge, STRANGE, name, quarks, "s", 5, projector, momentum=p, **TIGHT)
            # The mean over a circle picks the linear term of a cubic.
            circle = [
                (z, quarkd.baryon_matrix(name, quarks | {"s": strange + z * local}, [p])) for z in (1, 1j, -1, -1j)
            ]
            self.close(
                line.local(gamma, [q])[0, 2], sum(np.trace(projector @ c[0, ..., 5]) / z for z, c in circle) / 4, 1e-9
            )

        line = quarkd.meson_three_point(
            self.gauge, STRANGE, strange, 3, GX, antiquark=light, source_gamma=GX | GT, momentum=p, **TIGHT
        )
        self.close(line.local(momenta=[q])[gamma, 0, 2], local.mesons(light, [p], GX | GT)[GX, 0, 3], 1e-9)

        # Summing by parts moves the left derivative onto the quark.
        q = (0, 0, 0)
        for mu in 0, 2:
            hopped = changed(gamma @ (strange.shifted(self.gauge, mu) - strange.shifted(self.gauge, mu, -1)) / 2)
            self.close(line.one_link(gamma, mu)[2], hopped.mesons(light, [p], GX | GT)[GX, 0, 3], 1e-9)

    def test_domain_wall_quarks_have_local_currents(self):
        quark = self.solved(DOMAIN_WALL)
        line = quarkd.meson_three_point(self.gauge, DOMAIN_WALL, quark, 4, **TIGHT)
        changed = self.gauge.propagator(DOMAIN_WALL, quark.through(1, GT), **TIGHT)
        self.close(line.local(GT)[1], changed.mesons(quark)[G5, 4], 1e-9)
        with self.refused("Wilson family"):
            line.conserved(3)

    def test_twisted_currents_are_in_the_physical_basis(self):
        quark = self.solved(TWISTED)
        line = quarkd.meson_three_point(self.gauge, TWISTED, quark, 4, **TIGHT)
        changed = self.gauge.propagator(TWISTED, 1j * quark.through(1, G5), **TIGHT)
        # The physical quark is R S R, so the scalar between two of them is R R, and that is i g5.
        self.close(line.local(0)[1], changed.mesons(quark, basis="physical")[G5, 4], 1e-9)

    def test_heavy_quarks_have_the_axial_charges_of_the_quark_model(self):
        heavy, free = quarkd.Action("wilson", mass=30), self.session.upload(naive.unit_links(self.dims))
        quarks = dict.fromkeys("ud", free.propagator(heavy, Source("wall", ORIGIN)))
        for axis, gamma in ("x", GX), ("y", GY), ("z", GZ):
            for flavour, charge in ("u", 4 / 3), ("d", -1 / 3):
                plain, polarised = (
                    quarkd.baryon_three_point(free, heavy, "proton", quarks, flavour, 2, quarkd.projector(1, along))
                    for along in (None, axis)
                )
                axial = polarised.local(1j * GAMMA[G5] @ GAMMA[gamma])[1] / plain.two_point
                self.close(31 * axial, charge, 1e-8)

    def test_everything_is_gauge_invariant(self):
        def measured(gauge):
            light = gauge.propagator(
                WILSON, gauge.sources(WILSON, Source("point", ORIGIN)).gaussian(gauge, 1, 3), **TIGHT
            )
            quarks = dict.fromkeys("ud", light)
            line = quarkd.baryon_three_point(
                gauge, WILSON, "delta", quarks, "d", 3, sink=lambda s: s.gaussian(gauge, 1, 2), **TIGHT
            )
            taste = quarkd.staggered_meson(gauge, STAGGERED, Source("point", ORIGIN), G5, GX | GY, **TIGHT)
            return line.local(), line.one_link(GT, 3, MOMENTA), line.conserved(0, MOMENTA), taste

        rotated = self.session.upload(naive.transformed(self.links, self.rotation()))
        for got, wanted in zip(measured(rotated), measured(self.gauge), strict=True):
            self.close(got, wanted, 1e-10)

    def test_the_example_gives_an_axial_charge(self):
        printed = self.example("axial_charge.py", "--dims", 4, 4, 4, 8, "--count", 2, "--separation", 2)
        self.assertTrue(0.5 < float(re.fullmatch(r"t = 1: bare g_A (\S+) \+- \S+\n", printed)[1]) < 2)

    def test_a_wrong_line_is_refused(self):
        quark = self.solved(WILSON)
        for words, call in {
            "from 1 to 7": lambda: quarkd.meson_three_point(self.gauge, WILSON, quark, 8),
            "four spins": lambda: quarkd.meson_three_point(self.gauge, STAGGERED, quark, 2),
            "sign of mu": lambda: quarkd.meson_three_point(self.gauge, TWISTED, quark, 2),
            "boundaries": lambda: quarkd.meson_three_point(
                self.gauge, dataclasses.replace(WILSON, boundary=(1,) * 4), quark, 2
            ),
            "no 's'": lambda: quarkd.baryon_three_point(
                self.gauge, WILSON, "proton", dict.fromkeys("ud", quark), "s", 2
            ),
        }.items():
            with self.subTest(words), self.refused(words):
                call()


class Others(HadronCase):
    dims = (4, 4, 4, 8)

    def test_the_hops_of_the_staggered_action_are_its_vector_operators(self):
        chi = self.session.propagator(self.noise(3, count=2))
        hops = 2 * sum(quarkd.spin_taste(self.gauge, chi, 1 << mu, 0) for mu in range(4))
        signs = [(0, 0, 0, 1), (1, 0, 0, 1), (1, 1, 0, 1), (0, 0, 0, 0)]
        backwards = sum(chi.shifted(self.gauge, mu, -1).signed(signs[mu]) for mu in range(4))
        self.close((0.6 * chi + hops - 2 * backwards).array, self.gauge.applied(STAGGERED, chi).array)

    def test_spin_taste_operators_multiply_as_their_matrices_do(self):
        """On a free field, and on spinors that repeat with each hypercube."""
        free = self.session.upload(naive.unit_links(self.dims))
        chi = self.session.propagator(
            np.tile(naive.gaussian(self.rng, 1, 2, 2, 2, 2, 3), (1, 4, 2, 2, 2, 1)), periodic=True
        )
        for s1, t1, s2, t2 in self.rng.integers(16, size=(12, 4)).tolist():
            spin, taste = (np.trace(GAMMA[a] @ GAMMA[b] @ GAMMA[a ^ b].conj().T) / 4 for a, b in ((s1, s2), (t1, t2)))
            twice = quarkd.spin_taste(free, quarkd.spin_taste(free, chi, s2, t2), s1, t1)
            self.close(twice.array, spin * taste * quarkd.spin_taste(free, chi, s1 ^ s2, t1 ^ t2).array)

    def test_staggered_mesons_are_those_of_their_operators(self):
        source = self.gauge.sources(STAGGERED, Source("point", ORIGIN))
        plain = self.gauge.propagator(STAGGERED, source, **TIGHT)
        for gamma, channel in (G5, 0), (GX, 1):
            got = quarkd.staggered_meson(self.gauge, STAGGERED, source, gamma, gamma, antiquark=plain, **TIGHT)
            self.close(got, plain.mesons()[channel], 1e-11)
        parity = (1, 1, 1, 1)
        backwards = self.gauge.propagator(STAGGERED, source.signed(parity), **TIGHT).signed(parity)
        for spin, taste in (G5, GY | GZ | GT), (GT, GX | GY):
            # An operator is its own adjoint, or minus that.
            x, y = self.session.propagator(self.noise(3, count=2))
            sign = x.inner(quarkd.spin_taste(self.gauge, y, spin, taste)) / quarkd.spin_taste(
                self.gauge, x, spin, taste
            ).inner(y)
            quark = self.gauge.propagator(STAGGERED, quarkd.spin_taste(self.gauge, source, spin, taste), **TIGHT)
            wanted = backwards.inner(quarkd.spin_taste(self.gauge, quark, spin, taste), by_time=True, summed=3)
            got = quarkd.staggered_meson(self.gauge, STAGGERED, source, spin, taste, **TIGHT)
            self.close(got, (sign[..., None] * wanted)[0, 0], 1e-11)

    def test_the_residual_mass_is_that_of_quarkctl(self):
        quarkd.write_gauge(self.folder / "u.nersc", self.links, "nersc")
        words = "--gauge u.nersc --action domain-wall --mass 0.3 --ls 4 --m5 1.4 --source point:0,0,0,0 --json"
        shown = json.loads(self.quarkctl("propagator", *words.split()).stdout)
        self.close(quarkd.residual_mass(self.gauge, DOMAIN_WALL), np.divide(shown["midpoint"], shown["pion"]), 1e-8)
        with self.refused("only domain-wall"):
            quarkd.residual_mass(self.gauge, WILSON)
