"""The operations of docs/algebra.md, against numpy."""

import itertools
import json

import naive
import numpy as np
from support import DOUBLET, WILSON, Case

import quarkd
from quarkd import GAMMA

ORIGIN = (3, 1, 2, 5)
MOMENTA = [(0, 0, 0), (1, 0, 0), (-1, 2, 1), (0, 7, -3)]


def epsilon():
    return np.array([[[np.linalg.det(np.eye(3)[[a, b, c]]) for c in range(3)] for b in range(3)] for a in range(3)])


class AlgebraCase(Case):
    def fields(self, count, *shape, origin=ORIGIN):
        array = self.noise(*(shape or (4, 3)), count=count)
        return array, self.session.propagator(array, origin)


class Combinations(AlgebraCase):
    def test_gammas_are_those_of_the_conventions(self):
        self.close(GAMMA, naive.GAMMA, 0)

    def test_formulas_read_as_they_are_written(self):
        (a, x), (b, y) = self.fields(12), self.fields(12)
        left, right = naive.gaussian(self.rng, 2, 4, 4)
        wanted = np.einsum("ij,kbtzyxja,kl->lbtzyxia", left, (a - 2j * b).reshape(4, 3, *a.shape[1:]), right)
        self.close((left @ (x - 2j * y) @ right).array, wanted.reshape(a.shape))
        self.close((-x / 4 + y * 3 + x.conj()).array, -a / 4 + 3 * b + a.conj())
        self.close(sum([x, y, x]).array, 2 * a + b)
        self.close((np.float64(2) * x[3:5]).array, 2 * a[3:5])
        self.close((quarkd.G5 @ x[0]).array, naive.G5 @ a[:1])
        self.assertFalse((0 * x).array.any())

    def test_any_number_of_columns_is_combined(self):
        for shape, (rows, columns) in itertools.product([(4, 3), (3,)], [(1, 1), (5, 3), (37, 70)]):
            a, x = self.fields(columns, *shape)
            matrix = naive.gaussian(self.rng, rows, columns) * (self.rng.random((rows, columns)) < 0.9 + (rows == 1))
            self.close(x.combined(matrix).array, np.tensordot(matrix, a, 1))

    def test_each_time_slice_has_its_matrix_and_spins_may_be_open(self):
        a, x = self.fields(3)
        matrices = naive.gaussian(self.rng, self.dims[3], 2, 3)
        self.close(x.combined(matrices).array, np.einsum("tij,jt...->it...", matrices, a))
        matrices = naive.gaussian(self.rng, self.dims[3], 5, 1, 3, 4)
        without_spin = x.combined(matrices, open_spins=True)
        wanted = np.einsum("tijs,jtzyxsc->itzyxc", matrices[:, :, 0], a)
        self.close(without_spin.array, wanted)
        matrix = naive.gaussian(self.rng, 2, 4, 5, 1)
        self.close(
            without_spin.combined(matrix, open_spins=True).array, np.einsum("isj,j...c->i...sc", matrix[..., 0], wanted)
        )

    def test_phases_signs_and_slices(self):
        a, x = self.fields(2)
        coordinates = naive.coordinates(self.dims)
        self.close(x.phased(MOMENTA[2]).array, a * naive.plane_wave(self.dims, MOMENTA[2], ORIGIN)[..., None, None])
        bits = sum(c & mask for c, mask in zip(coordinates, (1, 0, 0, 0), strict=True))
        bits = bits + (coordinates[1] >> 2) + (coordinates[3] & 1) + (coordinates[3] >> 1 & 1)
        self.close(x.signed((1, 4, 0, 3)).array, a * (-1) ** bits[..., None, None])
        self.close(x.on_times([1, 6]).array, a * np.isin(coordinates[3], [1, 6])[..., None, None])

    def test_doublets_and_shared_spinors_take_part(self):
        a = naive.gaussian(self.rng, 2, 2, *self.dims[::-1], 4, 3)
        x = self.columns(a, DOUBLET, resident=False)
        y = GAMMA[3] @ x.phased((1, 0, 0)).shifted(self.gauge, 3)
        x.columns[0].array[...] = 0
        wave, u = naive.plane_wave(self.dims, (1, 0, 0), (0,) * 4), naive.with_boundary(self.links, (1, 1, 1, -1))
        wanted = [[GAMMA[3] @ naive.hop(u[..., 3, :, :], wave[..., None, None] * f, 3, 1) for f in c] for c in a]
        self.close(y.array, wanted)
        self.close(y.inner(x), np.einsum("ik,jk->ij", np.reshape(wanted, (2, -1)).conj(), x.array.reshape(2, -1)))

    def test_a_long_chain_needs_no_waiting(self):
        a, x = self.fields(1, 3)
        total = x
        for _ in range(200):
            total = total + x
        self.close(total.array, 201 * a)

    def test_a_queued_call_that_fails_raises_where_its_result_is_used(self):
        _, x = self.fields(1)
        huge = x.stencil(self.gauge, 1, (1, 1, 1, 1), steps=10000)
        later = 2 * huge
        later.columns[0]._makers[0].cancel()
        for use in lambda: later.array, lambda: x.inner(later + x), lambda: self.gauge.propagator(WILSON, later):
            with self.assertRaises(quarkd.Cancelled):
                use()

    def test_bad_input_is_refused_by_name(self):
        (a, x), (_, staggered) = self.fields(2), self.fields(2, 3)
        elsewhere = self.session.propagator(a[:, :4])
        for words, call in {
            "2 and 1 columns": lambda: x + x[0],
            "spins": lambda: x + staggered,
            "lattice": lambda: x + elsewhere,
            r"shape \(3, 3\)": lambda: x.combined(np.eye(3)),
            "3 matrices for 8": lambda: x.combined(np.ones((3, 2, 2))),
            "NaN": lambda: x * np.nan,
            "gamma number": lambda: 16 @ x,
            "no spin": lambda: 1 @ staggered,
            "4 or 12 columns": lambda: x @ 1,
            "time slice is 8": lambda: x.on_times(8),
            "direction is 4": lambda: x.shifted(self.gauge, 4),
            "must be 1 or -1": lambda: x.shifted(self.gauge, 0, boundary=(2, 1, 1, 1)).wait(),
            "summed 3": lambda: x.inner(x, summed=3),
            "momenta is empty": lambda: x.inner(x, momenta=[]),
            "columns, T": lambda: self.session.propagator(a[0, 0]),
        }.items():
            with self.subTest(words), self.refused(words):
                call()
        with self.refused("NaN or an infinity", quarkd.NotFinite):
            (x * 1e200).inner(x * 1e200)


class Hops(AlgebraCase):
    def test_shifts_are_covariant_and_know_the_boundary(self):
        boundary = (-1, 1, 1, -1)
        links = naive.directions(naive.with_boundary(self.links, boundary))
        for shape, count in ((4, 3), 2), ((3,), 14):
            a, x = self.fields(count, *shape)
            for mu, steps in itertools.product(range(4), (1, -1, 0, -3)):
                wanted = [naive.hop(links[mu], column, mu, steps) for column in a]
                self.close(x.shifted(self.gauge, mu, steps, boundary).array, wanted)

    def test_a_stencil_sums_its_hops(self):
        a, x = self.fields(4)
        site, forward, backward = 0.3j, *naive.gaussian(self.rng, 2, 4)
        links = naive.directions(naive.with_boundary(self.links, (1, 1, 1, -1)))

        def step(psi):
            hops = (
                w[mu] * naive.hop(links[mu], psi, mu, s) for mu in range(4) for w, s in ((forward, 1), (backward, -1))
            )
            return site * psi + sum(hops)

        self.close(x.stencil(self.gauge, site, forward, backward, 3).array, [step(step(step(psi))) for psi in a])

    def test_momentum_smearing_keeps_its_plane_wave(self):
        free, p = self.session.upload(naive.unit_links(self.dims)), (1, -2, 0)
        wave = free.sources(WILSON, quarkd.Source("wall", ORIGIN, p))
        self.close(wave.gaussian(free, 2, 10, momentum=p).array, wave.array)
        self.assertLess(abs(wave.gaussian(free, 2, 10).array).max(), 0.01)


class Products(AlgebraCase):
    def test_inner_products_of_any_lists(self):
        for shape, (rows, columns) in itertools.product([(4, 3), (3,)], [(1, 1), (1, 6), (5, 3), (66, 2)]):
            (a, x), (b, y) = self.fields(rows, *shape), self.fields(columns, *shape)
            self.close(x.inner(y), a.reshape(rows, -1).conj() @ b.reshape(columns, -1).T)

    def test_by_time_with_momenta_open_spins_and_sums(self):
        (a, x), (b, y), (c, z) = self.fields(6), self.fields(9), self.fields(3, 3)
        waves = np.conj([naive.plane_wave(self.dims, p, ORIGIN) for p in MOMENTA])
        a, b = a.reshape(2, 3, *a.shape[1:]).conj(), b.reshape(3, 3, *b.shape[1:])
        wanted = np.roll(np.einsum("ptzyx,iktzyxrc,jktzyxsc->pirjst", waves, a, b, optimize=True), -ORIGIN[3], -1)
        self.close(x.inner(y, by_time=True, momenta=MOMENTA, open_spins=True, summed=3), wanted)
        self.close(x.inner(y, momenta=MOMENTA, summed=3), np.einsum("pisjst->pij", wanted))
        self.close(x.inner(z, open_spins=True, summed=3)[..., 0, 0], np.einsum("iktzyxrc,ktzyxc->ir", a, c))

    def test_many_momenta_give_what_each_gives_alone(self):
        momenta = list(itertools.product(range(-1, 2), range(3), range(-4, 4)))
        for action, shape, how in (WILSON, (4, 3), {"open_spins": True, "summed": 3}), (DOUBLET, (4, 3), {}):
            x, y = (self.noise(*shape, count=6 * (1 + (action is DOUBLET))) for _ in range(2))
            if action is DOUBLET:
                x, y = (np.reshape(psi, (6, 2, *np.shape(psi)[1:])) for psi in (x, y))
            first, second = self.columns(x, action, ORIGIN, resident=True), self.columns(y, action, resident=True)
            together = first.inner(second, by_time=True, momenta=momenta, **how)
            self.close(
                together[::10], [first.inner(second, by_time=True, momenta=[p], **how)[0] for p in momenta[::10]]
            )

    def test_more_momenta_than_one_job_takes(self):
        a, x = self.fields(1, 3)
        momenta = list(itertools.product(range(-5, 6), repeat=3))
        spectrum = np.fft.fftn(np.roll((abs(a[0]) ** 2).sum((0, -1)), np.negative(ORIGIN[2::-1]), (0, 1, 2)))
        wanted = [spectrum[p[2] % self.dims[2], p[1] % self.dims[1], p[0] % self.dims[0]] for p in momenta]
        self.close(x.inner(x, momenta=momenta)[:, 0, 0], wanted)

    def test_diquarks_and_open_contractions(self):
        arrays, fields = zip(*(self.fields(12) for _ in range(3)), strict=True)
        a, b, c = map(naive.as_matrix, arrays)
        pair = np.einsum("abc,def,...adij,...bekl->...cfijkl", epsilon(), epsilon(), a, b, optimize=True)
        tensor = naive.gaussian(self.rng, *(4,) * 6) * (self.rng.random((4,) * 6) < 0.05)
        wanted = np.tensordot(pair, tensor, ([-4, -3, -2, -1], [2, 3, 4, 5]))
        self.close(naive.as_matrix(quarkd.diquark(tensor, *fields[:2]).array), wanted)

        wave = naive.plane_wave(self.dims, MOMENTA[2], ORIGIN).conj()
        baryon = np.einsum("tzyx,tzyxcfijkl,tzyxcfmn->ijklmnt", wave, pair, c, optimize=True)
        self.close(quarkd.baryon_tensor(*fields, MOMENTA[2:3])[0], np.roll(baryon, -ORIGIN[3], -1))
        meson = np.einsum("tzyx,tzyxabij,tzyxabkl->ijklt", wave, a, naive.G5 @ naive.dag(b) @ naive.G5, optimize=True)
        elsewhere = quarkd.Propagator(fields[1].columns, (0, 0, 0, 1))
        self.close(quarkd.meson_tensor(fields[0], elsewhere, MOMENTA[2:3])[0], np.roll(meson, -ORIGIN[3], -1))


class Laplacian(Case):
    dims = (4, 4, 4, 4)

    def dense(self, links):
        size = 3 * np.prod(self.dims[:3])
        units = np.broadcast_to(
            np.eye(size).reshape(*self.dims[2::-1], 3, size).swapaxes(-1, -2),
            (self.dims[3], *self.dims[2::-1], size, 3),
        )
        hops = sum(naive.hop(u, units, mu, s) for mu, u in enumerate(naive.directions(links)[:3]) for s in (1, -1))
        return (6 * units - hops).swapaxes(-1, -2).reshape(self.dims[3], size, size)

    def test_vectors_are_the_lowest_on_each_slice(self):
        # The free field's values have up to 60 copies.
        for links, count in (self.links, 10), (self.links, 1), (naive.unit_links(self.dims), 7):
            basis, matrices = quarkd.Distillation(self.session.upload(links), count), self.dense(links)
            self.assertLess(abs(basis.values - np.linalg.eigvalsh(matrices)[:, :count]).max(), 1e-12)
            v = np.einsum("ntzyxsc->tzyxcns", basis.vectors.array).reshape(self.dims[3], len(matrices[0]), -1)
            self.assertFalse(v[..., count:].any())
            v = v[..., :count]
            self.close(naive.dag(v) @ v, np.broadcast_to(np.eye(count), (self.dims[3], count, count)), 1e-12)
            residual = np.linalg.norm(matrices @ v - v * basis.values[:, None], axis=1).max()
            self.assertLess(residual, 1e-10)
            self.assertAlmostEqual(residual, basis.residual, 13)

    def test_quarkctl_prints_them(self):
        quarkd.write_gauge(self.folder / "u.nersc", self.links, "nersc")
        words = "eigen", "--gauge", "u.nersc", "--action", "laplacian", "--count", 3
        shown = json.loads(self.quarkctl(*words, "--json").stdout)
        self.close(shown["eigenvalues"], np.linalg.eigvalsh(self.dense(self.links))[:, :3], 1e-12)
        self.assertIn("takes no --mass", self.quarkctl(*words, "--mass", 1, status=2).stderr)

    def test_requests_that_cannot_be_met_are_refused(self):
        with self.refused("has 1 to 192"):
            quarkd.Distillation(self.gauge, 193)
        with self.refused("unitary"):
            quarkd.Distillation(self.session.upload(self.links * 1.1), 4)
        with self.refused("residual of", quarkd.NotConverged):
            quarkd.Distillation(self.gauge, 4, 1e-18)
