"""Open boundaries and the exponential clover term, against numpy."""

import dataclasses
import json
import unittest

import naive
import numpy as np
from batch_support import BatchCase
from support import GRID, STAGGERED, WILSON, Case

import quarkd
from quarkd import G5, Action, Source

OPEN = (1, -1, 1, "open")
EXP = Action("exp-clover", mass=-0.2, csw=1.3, cf=1.1, boundary=OPEN)
TWISTED = Action("twisted-clover", mass=-0.2, csw=1.3, mu=0.05, cf=0.9)


def opened(links):
    links = links.copy()
    links[-1, ..., 3, :, :] = 0
    return links


def interior(psi):
    """The axis of time is the sixth from the end."""
    psi = psi.copy()
    psi[..., [0, -1], :, :, :, :, :] = 0
    return psi


def operator(links, a, psi):
    u, psi = naive.directions(links), interior(psi)
    clover = 0
    for mu in range(4):
        for nu in range(mu):
            loop = [(nu, 1), (mu, 1), (nu, -1), (mu, -1)]
            q = sum(naive.path(u, loop[i:] + loop[:i]) for i in range(4))
            clover = clover - a.csw / 16 * np.einsum("ij,...ab->...iajb", naive.G[nu] @ naive.G[mu], q - naive.dag(q))
    clover = clover.reshape(*psi.shape[:4], 12, 12)
    constant = np.full((len(psi), 1, 1, 1, 1, 1), 4 + a.mass)
    constant[[1, -2]] += a.cf - 1
    term = constant * np.eye(12) + clover
    if a.name == "exp-clover":
        values, vectors = np.linalg.eigh(clover / (4 + a.mass))
        term = constant * (vectors * np.exp(values)[..., None, :] @ naive.dag(vectors))
    site = (term @ psi.reshape(*psi.shape[:4], 12, 1)).reshape(psi.shape) + 1j * (a.mu or 0) * naive.G5 @ psi
    return interior(site + naive.wilson(links, -4, psi, (*a.boundary[:3], 1)))


class OpenCase(Case):
    dims = (4, 4, 4, 8)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.periodic, cls.links = cls.gauge, opened(cls.links)
        cls.gauge = cls.session.upload(cls.links)


class Quarks(OpenCase):
    def test_the_operator_ignores_the_boundary_and_the_links_across_it(self):
        psi = self.noise(4, 3)
        wanted = {action: operator(self.links, action, psi) for action in (EXP, TWISTED)}
        psi[0] = np.nan
        for action in wanted:
            self.close(self.gauge.apply(action, psi), wanted[action])
            self.close(self.gauge.apply(action, psi, apply_precision="half"), wanted[action], 1e-3)
        self.close(self.periodic.apply(EXP, psi), wanted[EXP])

    def test_every_solver_finds_the_solution_with_compressed_links(self):
        b = self.noise(4, 3)
        for action in EXP, TWISTED:
            for solver in "cg", "bicgstab", "bicgstab-l", "gcr", "eigcg", "multigrid":
                with self.subTest(f"{action.name} by {solver}"):
                    future = self.gauge.submit(
                        action, b, solver=solver, link_reals=8, precise_link_reals=12, no_fallback=True
                    )
                    self.close(operator(self.links, action, future.result()), interior(b), 1e-8)
                    self.assertFalse(future.result()[[0, -1]].any())
                    self.assertTrue(
                        future.report.iterations < 15 if solver == "multigrid" else future.report.link_reals == 12
                    )
        doublet, b = dataclasses.replace(TWISTED, epsilon=0), np.stack([b, b])
        self.close(operator(self.links, TWISTED, self.gauge.solve(doublet, b)[0]), interior(b[0]), 1e-8)
        (x,) = self.gauge.solve_shifts(EXP, b[0], [0.1])
        self.close(self.gauge.apply(EXP, x, matrix="normal", shift=0.1), interior(b[0]), 1e-8)

    @unittest.skipIf(GRID, "the lattice is too small for a grid")
    def test_the_boundary_adds_no_eigenvalue(self):
        links = opened(naive.random_su3(self.rng, (4, 2, 2, 2, 4), 0.35))
        gauge, units = self.session.upload(links), np.eye(384).reshape(-1, 4, 2, 2, 2, 4, 3)[96:-96]
        values = np.linalg.svd([operator(links, EXP, unit).ravel() for unit in units], compute_uv=False)[::-1] ** 2
        self.close(gauge.eigenvalues(EXP, 100, even_odd=False, tolerance=1e-11), values[:100], 1e-10)

    def test_charges_are_conserved_and_nothing_crosses_the_boundary(self):
        for action in EXP, WILSON:
            quark = self.gauge.propagator(action, Source("point", (0, 0, 0, 2)), tolerance=1e-13)
            line = quarkd.meson_three_point(self.gauge, action, quark, 3, tolerance=1e-13)
            current = line.conserved(3) / line.two_point
            self.close(current, [1, 1, 1, 0, 0, 0, 0, 0], 1e-9)
        self.close(quarkd.baryon("proton", dict.fromkeys("ud", quark)), quark.nucleon())
        # The antinucleon runs backwards from the source, with no sign from the boundary.
        whole = naive.correlators(naive.nucleon(quark.array, quark.array), [(0, 0, 0)], quark.origin)
        self.close(quark.nucleon(), whole[:, 0])

    def test_what_has_no_meaning_is_refused(self):
        quark, momentum = self.gauge.propagator(WILSON, Source("point", (0, 0, 0, 2))), self.session.momentum(self.dims)
        wall = self.gauge.sources(WILSON, Source("wall", (0, 0, 0, 7))).gaussian(self.gauge, 1, 3)
        for words, call in {
            "t = 0": lambda: self.gauge.propagator(WILSON),
            "t = 7": lambda: self.gauge.propagator(WILSON, wall),
            "between 1 and 6": lambda: quarkd.meson_three_point(self.gauge, WILSON, quark, 5),
            "cannot be periodic": lambda: self.gauge.propagator(dataclasses.replace(WILSON, boundary=(1, 1, 1, -1))),
            "staggered action has no open": lambda: self.gauge.propagator(STAGGERED, Source("point", (0, 0, 0, 2))),
            "wilson action has no cf": lambda: self.gauge.apply(dataclasses.replace(WILSON, cf=2), quark.array[0]),
            "cf improves": lambda: self.periodic.propagator(TWISTED),
            "only that in time": lambda: self.periodic.propagator(
                dataclasses.replace(WILSON, boundary=("open", 1, 1, 1))
            ),
            "heavy-quark": lambda: self.gauge.solve(WILSON, quark.array[0], heavy_quark_tolerance=1e-6),
            "4 . m well above": lambda: self.gauge.apply(dataclasses.replace(EXP, mass=-4), quark.array[0]),
            "no forces": lambda: self.gauge.site_determinant(TWISTED),
            "no force for exp-clover": lambda: self.periodic.site_determinant(Action("exp-clover", mass=0, csw=1)),
            "open boundaries, which hisq|hisq action has no open": lambda: self.gauge.fatten(Action("hisq", mass=0)),
        }.items():
            with self.subTest(words), self.refused(words):
                call()
        self.assertTrue(self.gauge.updated(momentum, 0.1, reunitarise=True).open)


class Links(OpenCase):
    def test_no_link_appears_across_the_boundary(self):
        self.close(self.gauge.ape(0.5, 1).links(), opened(naive.ape(self.links, 0.5, 4)))
        self.close(self.gauge.stout(0.1, 1).links(), naive.stout(self.links, 0.1, 4))
        fixed = self.gauge.fixed("landau", 1e-12)
        self.assertLess(naive.theta(fixed.links(), 4), 1e-12)
        for made in (
            fixed,
            self.gauge.fixed("coulomb", 1e-6),
            self.gauge.twisted((0, 0, 0, 1)),
            self.gauge.reunitarised(),
        ):
            self.assertTrue(made.open)
        # Without a link across it, nothing at one end can change the other.
        changed = self.links.copy()
        changed[-1, ..., :3, :, :] = changed[-2, ..., :3, :, :]
        first, second = (u.hyp().links() for u in (self.gauge, self.session.upload(changed)))
        self.assertFalse(first[-1, ..., 3, :, :].any())
        self.close(first[:4], second[:4], 0)

    def test_the_flow_is_that_of_the_field_and_its_mirror_image(self):
        mirrored = np.concatenate([self.links, self.links[-2:0:-1]])
        mirrored[7:, ..., 3, :, :] = naive.dag(self.links[-2::-1, ..., 3, :, :])
        flow = self.gauge.flow(0.02, 1)
        wanted = naive.flow_step(mirrored, 0.02)
        self.close(flow.gauge.links(), opened(wanted[:8]))
        plaquettes, clovers, _ = naive.flow_observables(wanted)
        self.close([flow.plaquette_energy[1], flow.clover_energy[1]], [plaquettes, clovers])


class Batch(BatchCase):
    dims = (4, 4, 4, 8)

    def test_an_open_file_needs_no_key_and_its_mesons_are_not_folded(self):
        self.prepare(
            "output: out\nformat: json\nfields: {name: f, files: in/*}\n"
            "quarks: {name: q, action: exp-clover, mass: 0.1, csw: 1, cf: 1.1}\n"
            'sources: [{name: p, source: "point:0,0,0,1"}, {name: n, source: z4, dilution: time}]\n'
            "measurements: [{measure: mesons, channels: pion}, {measure: loops}]\n"
        )
        quarkd.write_gauge(self.folder / "in/u0", opened(self.links), "openqcd")
        action, gauge = Action("exp-clover", mass=0.1, csw=1, cf=1.1), self.session.upload(opened(self.links))
        pion = gauge.propagator(action, Source("point", (0, 0, 0, 1))).mesons()[G5].real
        masses = np.log(pion[:4] / pion[1:5])
        self.close(self.batch()["summary"][0]["effective_mass"], masses, 1e-8)
        self.assertEqual(list(self.result("f/u0/n-hit0", "loops", "q")[0] != 0), [False, *[True] * 6, False])
        words = "--gauge in/u0 --action exp-clover --mass 0.1 --csw 1 --cf 1.1 --source point:0,0,0,1 --json"
        for boundary in [], ["--boundary", "1, 1, 1, Open"]:
            self.close(
                json.loads(self.quarkctl("propagator", *words.split(), *boundary).stdout)["effective_mass"][:4],
                masses,
                1e-8,
            )
        self.assertIn(
            "cannot be periodic", self.quarkctl("propagator", *words.split(), "--boundary", "1,1,1,-1", status=2).stderr
        )

    def test_no_mass_is_taken_across_the_boundary(self):
        self.prepare(
            "output: out\nfields: {name: f, files: in/*}\nquarks: {name: q, action: wilson, mass: 0.1}\n"
            'sources: {name: p, source: ["point:0,0,0,1", "point:0,0,0,4"]}\n'
            "measurements: [{measure: mesons, channels: pion, fit: [1, 3]}, {measure: nucleon, channels: positive}]\n"
        )
        quarkd.write_gauge(self.folder / "in/u0", opened(self.links), "openqcd")
        pion, nucleon = self.batch()["summary"]
        mean = np.array(pion["mean"])
        self.close(pion["effective_mass"][:2], np.log(mean[:2] / mean[1:3]), 1e-12)
        self.assertEqual([*pion["effective_mass"][2:], *nucleon["effective_mass"][2:], pion["mass"]], [None] * 5)
        self.assertIn("reaches the open boundary from the source at t = 4", self.quarkctl("batch", "job.yaml").stdout)
        words = "--gauge in/u0 --action wilson --mass 0.1 --source point:0,0,0,4 --json"
        masses = json.loads(self.quarkctl("propagator", *words.split()).stdout)["effective_mass"]
        self.assertEqual([mass is None for mass in masses], [False] * 2 + [True] * 6)

    def test_low_modes_are_not_averaged_over_the_times_of_an_open_field(self):
        self.prepare(
            "output: out\nfields: {name: f, files: in/*}\nquarks: {name: q, action: wilson, mass: 0.1}\n"
            'sources: {name: p, source: "point:0,0,0,1"}\nmeasurements: {measure: low-mode-mesons, vectors: 2}\n'
        )
        quarkd.write_gauge(self.folder / "in/u0", opened(self.links), "openqcd")
        self.assertIn("has no mean over all its sources", self.batch(status=1)["failures"][0]["error"])
