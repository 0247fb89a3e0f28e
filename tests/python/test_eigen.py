"""The eigensolver, and the spaces that it leaves in the daemon."""

import json
import struct

import naive
import numpy as np
from support import DOUBLET, IMPROVED, ROOT, STAGGERED, WILSON, Case

import quarkd

CLOVER = quarkd.Action("clover", mass=0.1, csw=1.2)


class Eigen(Case):
    dims = (4, 4, 4, 4)

    def setUp(self):
        super().setUp()
        self.gauge = self.session.upload(naive.transformed(self.links, self.new_rotation()))
        self.addCleanup(self.gauge.close)

    def new_rotation(self):
        """So that no test finds the spaces of another."""
        return naive.random_su3(np.random.default_rng(list(self.id().encode())), self.dims[::-1], 3)

    def check_pairs(self, space, action, gauge=None, numbers=(0, -1), **system):
        """The reported residuals are those of the operator that `apply` gives."""
        self.assertTrue((np.diff(space.values) >= 0).all())
        for n in numbers:
            v = space.vector(n)
            image = (gauge or self.gauge).apply(action, v, matrix="normal", sites=space.sites, **system)
            self.assertAlmostEqual(np.linalg.norm(v), 1, delta=1e-4)
            residual = np.linalg.norm(image - space.values[n] * v) / np.linalg.norm(v)
            self.assertAlmostEqual(residual, space.residuals[n], delta=1e-13 + 1e-6 * residual)

    def test_the_lowest_eigenvalues_are_those_of_the_dense_matrix(self):
        links = naive.random_su3(self.rng, (4, 2, 2, 4, 4), 0.5)
        units = np.eye(64 * 12).reshape(-1, 4, 2, 2, 4, 4, 3)
        m = naive.wilson(links, 0.3, np.moveaxis(units, 0, 4)).swapaxes(4, 5).swapaxes(5, 6).reshape(len(units), -1)
        wanted = np.linalg.eigvalsh(naive.dag(m) @ m)
        gauge = self.session.upload(links)
        for count in 1, 21, 300:
            space = gauge.eigen(WILSON, count, tolerance=1e-10, schur="none")
            self.close(space.values, wanted[:count], 1e-12)
            self.assertLessEqual(space.residuals.max(), 1e-10)
        vectors = np.array([space.vector(n).ravel() for n in range(0, 300, 20)])
        self.close(vectors @ naive.dag(vectors), np.eye(15), 1e-12)

        for count, highest in (1, True), (9, True), (200, True), (2, False):
            values = gauge.eigenvalues(WILSON, count, highest=highest, tolerance=1e-10, even_odd=False)
            self.close(values, (wanted[::-1] if highest else wanted)[:count], 1e-12)
        self.assertEqual(len(gauge.space(WILSON, schur="none").values), 300)

    def test_every_action_gives_pairs_with_their_true_residuals(self):
        actions = [
            WILSON,
            CLOVER,
            STAGGERED,
            quarkd.Action(IMPROVED, mass=0.05),
            quarkd.Action("twisted-mass", mass=0.1, mu=0.1),
            quarkd.Action("twisted-clover", mass=0.1, mu=0.1, csw=1),
            DOUBLET,
            quarkd.Action("domain-wall", mass=0.1, ls=2, m5=1.4),
            quarkd.Action("mobius", mass=0.1, ls=2, m5=1.4, b5=1.5, c5=0.5),
        ]
        for action in actions:
            with self.subTest(action.name):
                space = self.gauge.eigen(action, 6, even_odd=True)
                self.assertEqual((len(space), space.sites, space.precision), (6, "even", "single"))
                self.assertLess(space.residuals.max(), 2e-3)
                self.check_pairs(space, action)

    def test_each_form_of_the_system_has_its_own_operator(self):
        kappa = quarkd.Action("clover", mass=0.1, csw=1.2, kappa_normalised=True)
        for action, sites, schur in (
            (CLOVER, "odd", "asymmetric"),
            (kappa, "even", "asymmetric"),
            (kappa, "all", "none"),
        ):
            with self.subTest(sites):
                space = self.gauge.eigen(action, 4, sites=sites, schur=schur)
                self.assertEqual(space.sites, sites)
                self.check_pairs(space, action, schur=schur)

    def test_half_precision_stores_the_same_pairs_less_exactly(self):
        single = self.gauge.eigen(STAGGERED, 20)
        half = self.gauge.eigen(STAGGERED, 20, precision="half")
        self.close(half.values, single.values, 1e-5)
        self.assertEqual(half.precision, "half")
        self.assertLess(half.residuals.max(), 1e-3)
        self.check_pairs(half, STAGGERED)

    def test_the_free_field_gives_every_copy_of_each_eigenvalue(self):
        dims = (4, 4, 4, 8)
        gauge = self.session.upload(
            naive.transformed(naive.unit_links(dims), naive.random_su3(self.rng, dims[::-1], 3))
        )
        p = [2 * np.pi * (k + (mu == 3) / 2) / dims[mu] for mu, k in enumerate(naive.coordinates(dims))]
        sines, cosines = sum(np.sin(q) ** 2 for q in p), sum(1 - np.cos(q) for q in p)
        wilson = np.sort(np.repeat((sines + (0.3 + cosines) ** 2).ravel(), 12))
        staggered = np.sort(np.repeat((4 * sines + 0.36).ravel(), 3))[::2]
        self.close(gauge.eigen(WILSON, 30, even_odd=False, tolerance=1e-9).values, wilson[:30], 1e-11)
        self.close(gauge.eigen(STAGGERED, 60, tolerance=1e-9).values, staggered[:60], 1e-11)
        self.close(gauge.eigen(STAGGERED, 52).values, staggered[:52], 1e-6)

    def test_all_the_eigenvalues_can_be_had_and_no_more(self):
        space = self.gauge.eigen(STAGGERED, 384, tolerance=1e-11)
        self.assertAlmostEqual(space.values.mean(), 8 + 0.36, delta=1e-12)
        with self.refused("385 eigenvectors are asked for, but this operator has only 384"):
            self.gauge.eigen(STAGGERED, 385)
        for count in 0, -1, 2049:
            with self.refused("eigenvectors"):
                self.gauge.eigen(WILSON, count, schur="none")
        with self.refused("tolerance"):
            self.gauge.eigen(STAGGERED, 4, tolerance=-1)
        with self.refused("even_odd=True to deflate"):
            self.gauge.eigen(WILSON, 4)

    def test_a_missed_tolerance_is_a_failure_and_leaves_no_space(self):
        with self.refused("rounding in half precision", quarkd.NotConverged):
            self.gauge.eigen(STAGGERED, 8, precision="half", tolerance=1e-9)
        with self.refused("has no space", quarkd.Error):
            self.gauge.space(STAGGERED)

    def test_a_space_is_built_once_and_lasts_until_it_is_replaced_or_dropped(self):
        first = self.gauge.eigen(STAGGERED, 8)
        lighter = self.gauge.eigen(quarkd.Action("staggered", mass=0.1), 8)
        self.assertGreater(first.applications, 0)
        self.assertEqual(lighter.applications, 0)
        self.close(lighter.values, first.values - 0.32)
        second = self.gauge.eigen(STAGGERED, 10)
        with self.refused("replaced", quarkd.Unavailable):
            first.vector(0)
        self.assertEqual(len(self.gauge.space(STAGGERED)), 10)
        second.drop()
        with self.refused("has no space", quarkd.Error):
            self.gauge.space(STAGGERED)

    def test_a_saved_space_loads_as_it_was(self):
        path = self.folder / "é space"
        for action, precision, system in (
            (CLOVER, "single", {"sites": "odd"}),
            (DOUBLET, "half", {}),
            (STAGGERED, "double", {}),
            (WILSON, "single", {"schur": "none"}),
        ):
            with self.subTest(action.name):
                space = self.gauge.eigen(action, 5, even_odd=True, precision=precision, **system)
                vector = space.vector(3)
                space.save(path)
                space.drop()
                loaded = self.gauge.load_space(action, path, **system)
                self.assertEqual((loaded.origin, loaded.precision, loaded.sites), ("loaded", precision, space.sites))
                self.close(loaded.values, space.values, 1e-6)
                self.close(loaded.vector(3), vector, {"double": 1e-15, "single": 3e-7, "half": 5e-5}[precision])
                self.close(self.gauge.space(action, **system).values, loaded.values)

    def test_a_space_of_another_operator_is_refused_and_the_present_one_stays(self):
        path = self.folder / "space"
        self.gauge.eigen(CLOVER, 5, even_odd=True).save(path)
        heavier = quarkd.Action("clover", mass=0.101, csw=1.2)
        own = self.gauge.eigen(heavier, 3, even_odd=True)
        for action, system in (
            (heavier, {}),
            (WILSON, {}),
            (STAGGERED, {}),
            (quarkd.Action("clover", mass=0.1, csw=1.2, boundary=(1, 1, 1, 1)), {}),
            (CLOVER, {"sites": "odd"}),
            (CLOVER, {"schur": "asymmetric"}),
            (CLOVER, {"schur": "none"}),
        ):
            with self.refused("space: its vectors are of another operator", quarkd.BadFile):
                self.gauge.load_space(action, path, **system)
        with self.refused("another gauge field", quarkd.BadFile):
            self.session.upload(self.links).load_space(CLOVER, path)
        self.close(self.gauge.space(heavier).values, own.values)

    def test_a_damaged_file_is_refused_with_the_cause(self):
        path = self.folder / "space"
        self.gauge.eigen(STAGGERED, 3).save(path)
        good = path.read_bytes()
        for bad, words in (
            (good[:-400], "truncated"),
            (good[:-1000] + struct.pack("B", good[-1000] ^ 1) + good[-999:], "checksum mismatch"),
            (good.replace(b"<format>1", b"<format>2"), "format is number 2"),
            (good.replace(b"<dims>4", b"<dims>8"), "header promises"),
            ((ROOT / "README.md").read_bytes(), "not a file of quarkd's eigenvectors"),
        ):
            path.write_bytes(bad)
            with self.refused(words, quarkd.BadFile):
                self.gauge.load_space(STAGGERED, path)

    def test_quarkctl_computes_saves_loads_and_shows(self):
        np.save(self.folder / "u.npy", self.gauge.links())
        operator = ["eigen", "--gauge", "u.npy", "--action", "wilson", "--mass", 0.3, "--json"]
        full = json.loads(self.quarkctl(*operator, "--count", 2).stdout)
        built = json.loads(
            self.quarkctl(*operator, "--even-odd", "--count", 3, "--save", "s", "--out", "v.npy", "--drop").stdout
        )
        self.assertEqual((full["sites"], built["sites"]), ("all", "even"))
        self.assertIn("has no space", self.quarkctl(*operator, "--even-odd", status=1).stderr)
        self.quarkctl(*operator, "--even-odd", "--load", "s")
        shown = json.loads(self.quarkctl(*operator, "--even-odd").stdout)
        self.close(shown["eigenvalues"], built["eigenvalues"], 1e-6)
        self.close(np.load(self.folder / "v-0002.npy"), self.gauge.space(WILSON).vector(2), 1e-6)
        missed = json.loads(
            self.quarkctl(*operator, "--count", 2, "--tol", 1e-9, "--precision", "half", status=1).stdout
        )
        self.assertGreater(min(missed["residuals"]), 1e-9)
        self.assertIn("--count is needed", self.quarkctl(*operator, "--tol", 1e-8, status=2).stderr)
