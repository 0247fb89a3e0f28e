"""The measurements of a job file that are built from the algebra, against the Python calls."""

import dataclasses
import importlib.util
import itertools
import unittest

import numpy as np
from batch_support import BatchCase
from support import BIN, STAGGERED, WILSON

import quarkd
from quarkd import G5, GT, GX, GY, Source

JOB = """\
output: out
format: [json, tsv]
fields: {{name: f, files: in/*}}
quarks: {quarks}
{sources}
measurements: {measurements}
"""
POINT = '[{name: p, source: "point:1,0,2,3", smear-source: "gaussian:1,3"}]'
LIGHT = "[{name: Light, action: wilson, mass: 0.3}]"
ORIGIN, UNIT, MOMENTA = (1, 0, 2, 3), "f/u0/p-x1y0z2t3", [(0, 0, 0), (0, 1, 0)]
HDF5_MODULE = BIN / "../lib/quarkd/quarkctl-hdf5.so"
STRANGE = quarkd.Action("wilson", mass=0.6)


def job(quarks, sources, measurements):
    return JOB.format(quarks=quarks, sources=sources and "sources: " + sources, measurements=measurements)


class Hadrons(BatchCase):
    def run_job(self, quarks, measurements, sources=POINT, unit=UNIT):
        """The solves are as many as a dry run counts."""
        self.prepare(job(quarks, sources, measurements))
        counted, done = self.batch("--dry-run"), self.batch()
        self.assertEqual(counted["solves"], sum(quark["count"] for quark in self.record(unit)["solves"].values()))
        return done

    def test_low_modes_take_the_place_of_their_part_of_a_point(self):
        """Its 34 modes fill more than one tile. The mean over all points is taken one point at a time."""
        self.dims = (2, 2, 2, 4)
        quarks = "[{name: t, action: twisted-mass, mass: 0.3, mu: 0.2}, {name: s, action: staggered, mass: 0.3}]"
        measurements = "[{name: m, measure: low-mode-mesons, quarks: t, vectors: 34, fit: [0, 1]},"
        measurements += " {measure: low-mode-mesons, quarks: s, vectors: 3}]"
        done = self.run_job(quarks, measurements, '{name: p, source: "point:1,0,1,3"}', "f/u0/p-x1y0z1t3")
        self.assertEqual([s["channel"] for s in done["summary"]], ["pion", "rho", "a0", "a1", "b1", "pion"])
        gauge, twisted = self.session.load(self.folder / "in/u0"), quarkd.Action("twisted-mass", mass=0.3, mu=0.2)
        for name, quark, action, space, channels in [
            (
                "m",
                "t",
                twisted,
                gauge.eigen(twisted, 34, even_odd=False),
                [[G5], [1, 2, 4], [0], [11, 13, 14], [3, 5, 6]],
            ),
            ("low-mode-mesons", "s", STAGGERED, gauge.eigen(STAGGERED, 3), [[0]]),
        ]:
            low = quarkd.LowModes(gauge, space)
            right, left = (f.array.reshape(len(f), -1) for f in (low.right, low.left))
            source = gauge.sources(action, Source(site=(1, 0, 1, 3)))
            self.close(
                low.solve(source).array.reshape(len(source), -1),
                source.array.reshape(len(source), -1) @ left.conj().T @ right,
                1e-12,
            )
            parts = {
                x: low.solve(gauge.sources(action, Source(site=x))).physical().mesons() for x in np.ndindex(self.dims)
            }
            wanted = (
                gauge.propagator(action, source).physical().mesons() - parts[1, 0, 1, 3] + np.mean([*parts.values()], 0)
            )
            found = self.result("f/u0/p-x1y0z1t3", name, quark)
            self.close(found[: len(channels)], [wanted[some].mean(axis=0) for some in channels], 1e-9)
            self.assertTrue(np.isnan(found[len(channels) :]).all())

    def channels(self, measurement, *quarks, unit=UNIT):
        (names,) = (r["channels"] for r in self.record(unit)["results"] if r["measurement"] == measurement)
        return dict(zip(names, self.result(unit, measurement, *quarks), strict=True))

    def smeared(self, fields):
        return fields.gaussian(self.gauge, 1, 3)

    def solved(self, action):
        return self.gauge.propagator(action, self.smeared(self.gauge.sources(action, Source("point", ORIGIN))))

    def test_baryons_and_their_currents_with_a_twisted_light_quark(self):
        done = self.run_job(
            "[{name: l, action: twisted-mass, mass: 0.3, mu: 0.2}, {name: S, action: wilson, mass: 0.6}]",
            """
  - {measure: baryons, strange: S, momenta: [[0, 0, 0], [0, 1, 0]], smear-sink: "gaussian:1,3",
     channels: [Omega, xi_star]}
  - {measure: Three_Point, hadron: Lambda, strange: S, separation: 2, polarization: y, sink-momentum: [1, 0, 0],
     currents: [one-link, local, conserved], momenta: [[0, 0, 0], [0, 1, 0]], smear-sink: "gaussian:1,3",
     channels: s-gt}""",
        )
        up = quarkd.Action("twisted-mass", mass=0.3, mu=0.2)
        actions = {"u": up, "d": dataclasses.replace(up, mu=-0.2), "s": STRANGE}
        quarks = {flavour: self.solved(action) for flavour, action in actions.items()}
        got = self.channels("baryons", "l", "S")
        for name in quarkd.BARYONS:
            wanted = quarkd.baryon(name, {f: self.smeared(quark) for f, quark in quarks.items()}, MOMENTA)
            self.close([got[name], got[name + "-negative"]], wanted, 1e-8)
        got = self.channels("three-point", "l", "S")
        for f, action in actions.items():
            how = {"momentum": (1, 0, 0), "sink": self.smeared}
            line = quarkd.baryon_three_point(
                self.gauge, action, "lambda", quarks, f, 2, quarkd.projector(1, "y"), **how
            )
            self.close(got[f"{f}-gxgt"], line.local(GX | GT, MOMENTA), 1e-8)
            self.close(got[f"{f}-conserved-y"], line.conserved(1, MOMENTA), 1e-8)
            self.close(got[f"{f}-gy-dt"], line.one_link(GY, 3, MOMENTA), 1e-8)
        self.assertEqual({row["channel"] for row in done["summary"]}, {"omega", "xi-star", "s-gt"})
        before = self.session.status()["solves"]
        self.assertEqual(self.batch()["summary"], done["summary"])
        self.assertEqual(self.session.status()["solves"], before)

    def test_a_meson_from_noise_has_the_charge_one(self):
        unit = "f/u0/n-t1-hit0"
        self.run_job(
            "[{name: l, action: wilson, mass: 0.3}, {name: s, action: wilson, mass: 0.6}]",
            "[{measure: three-point, hadron: gx, antiquark: s, separation: 2, currents: conserved},"
            " {measure: mesons, pairs: all}]",
            '[{name: n, source: "z4:1", dilution: spin}]',
            unit,
        )
        current = self.channels("three-point", "l", "s", unit=unit)["conserved-t"]
        self.close(current[1] - current[3], self.result(unit, "mesons", "l", "s")[GX, 2], 1e-8)

    def test_a_meson_from_two_sources_with_momentum_smearing(self):
        self.run_job(
            LIGHT,
            """[{measure: mesons, momenta: [[0, 1, 0]], smear-sink: "gaussian:1,3",
                 antiquark-smear-source: "gaussian:1.5,5", antiquark-smear-links: "twist:0,0.8,0,0"}]""",
            POINT.replace("}", ', smear-links: "twist:0,-0.8,0,0"}'),
        )
        point = self.gauge.sources(WILSON, Source("point", ORIGIN))
        quark, antiquark = (
            self.gauge.propagator(WILSON, point.gaussian(self.gauge, *how, momentum=k)).gaussian(
                self.gauge, 1, 3, momentum=k
            )
            for how, k in (((1, 3), (0, 0.4, 0)), ((1.5, 5), (0, -0.4, 0)))
        )
        self.close(self.result(UNIT, "mesons", "Light", "Light"), quark.mesons(antiquark, MOMENTA[1:])[:, 0], 1e-8)

    def test_each_measurement_takes_the_quarks_that_suit_it(self):
        self.run_job(
            "[{name: ks, action: staggered, mass: 0.3}, {name: dw, action: domain-wall, mass: 0.3, ls: 4, m5: 1.4}]",
            "[{measure: spin-taste, operators: [g5/g5, G5 / gxgy, gt/1]}, {measure: residual-mass}]",
            '[{name: p, source: "point:1,0,2,3"}]',
        )
        got, source = self.channels("spin-taste", "ks"), Source("point", ORIGIN)
        for name, gammas in {"g5/g5": (G5, G5), "g5/gxgy": (G5, GX | GY), "gt/1": (GT, 0)}.items():
            self.close(got[name], quarkd.staggered_meson(self.gauge, STAGGERED, source, *gammas), 1e-8)
        got = self.channels("residual-mass", "dw")
        wanted = quarkd.residual_mass(self.gauge, quarkd.Action("domain-wall", mass=0.3, ls=4, m5=1.4), source)
        self.close([got["ratio"], got["midpoint"] / got["pion"]], np.array([wanted] * 2), 1e-8)

    def test_loops_are_probed(self):
        unit = "f/u0/n-hit0"
        self.run_job(
            LIGHT, "[{measure: loops}]", "[{name: n, source: z4, dilution: [spin, even-odd], probes: 4}]", unit
        )
        pieces = (Source("z4", all_colours=True, sites=sites) for sites in ("even", "odd"))
        wanted = sum(quarkd.probed_loops(self.gauge, WILSON, piece, 4) for piece in pieces)
        self.close(self.result(unit, "loops", "Light"), wanted, 1e-8)

    def test_the_mean_of_rough_sources_is_corrected(self):
        places = [(0, 0, 0, 0), (1, 1, 1, 1), (2, 0, 2, 0)]
        for count in 2, 3:
            listed = ", ".join('"point:{},{},{},{}"'.format(*place) for place in places[:count])
            sources = f"[{{name: p, source: [{listed}], rough-iterations: 3}}]"
            self.prepare(job(LIGHT, sources, "[{measure: mesons, channels: pion}]"))
            done = self.batch()
            points = [Source("point", place) for place in places[:count]]
            wanted = quarkd.bias_corrected(
                self.gauge, WILSON, points, lambda _, s: s.mesons()[G5], {"fixed_iterations": 3}
            )
            self.assertEqual(done["solves"], 12 * (count + 1))
            self.close(done["summary"][0]["mean"], wanted.real, 1e-8)

    @unittest.skipUnless(importlib.util.find_spec("h5py") and HDF5_MODULE.exists(), "it needs HDF5 and h5py")
    def test_distillation_is_written_once_and_never_lost(self):
        import h5py

        measurement = '[{name: d, measure: distillation, vectors: 6, times: [2, 0], smear-links: "stout-3d:0.1,2",'
        measurement += " momenta: [[0, 0, 0], [0, 1, 0]]}]"
        self.run_job(LIGHT, measurement, "", "f/u0/d")
        path, basis = self.folder / "out/f/u0/d.Light.h5", quarkd.Distillation(self.gauge.stout(0.1, 2, True), 6)

        def pion(phi, tau):
            return np.einsum("ptij,tajbk,plk,taibl->pt", phi, tau, phi[:, 2].conj(), tau.conj(), optimize=True)

        with h5py.File(path) as file:
            self.assertEqual((file.attrs["checksum"], tuple(file.attrs["dims"])), (self.gauge.checksum, self.dims))
            self.assertEqual((list(file["source_times"]), file["momenta"][1].tolist()), ([0, 2], [0, 1, 0]))
            self.close(file["eigenvalues"], basis.values, 1e-12)
            wanted = pion(basis.elementals(MOMENTA), basis.perambulator(self.gauge, WILSON, 2))
            self.close(pion(file["elementals"][:], file["perambulators"][1]), wanted, 1e-7)
        first, before = path.read_bytes(), self.session.status()["solves"]
        self.batch()
        self.assertEqual(self.session.status()["solves"], before)
        path.write_bytes(first[:-100])
        self.batch()
        self.assertEqual(path.read_bytes(), first)
        self.batch(job=job(LIGHT, "", measurement.replace("6", "2")))
        self.assertIn(first, [old.read_bytes() for old in (self.folder / "out/superseded").rglob("d.Light.h5*")])

    def test_mistakes_are_named_before_anything_runs(self):
        three = "measure: three-point, separation: 2, hadron: "
        for sources, measurement, words in itertools.starmap(
            lambda *case: (POINT, *case)[-3:],
            [
                (three + "kaon", 'hadron is "kaon"'),
                (three + "xi", "strange must name one"),
                (three + "proton, strange: Light", "has no s quark"),
                (three + "pion, polarisation: z", "is for a baryon"),
                (three + "pion, currents: [local, axial]", 'has "axial"'),
                (three + "pion, channels: u-gx", "go from 1 to g5"),
                (three + "pion, smear-sink: wall", "is wall"),
                (three.replace("2", "4") + "pion", "less than T"),
                ("measure: three-point, hadron: pion", "separation"),
                ("measure: baryons, strange: heavy", "none of that name"),
                ("measure: baryons, strange: Light", "other than its second"),
                ("measure: baryons, operators: g5/g5", "no meaning for baryons"),
                ("measure: spin-taste, operators: g5", 'has "g5"'),
                ("measure: spin-taste, operators: g5/g5", "needs staggered quarks"),
                ("measure: residual-mass", "needs domain-wall"),
                ('[{source: "z4:0", dilution: spin, probes: 2}]', "measure: mesons", "has probes"),
                ('[{source: "wall:0", rough-tol: 0.1}]', "measure: propagator", "solved roughly"),
                ("[{source: z4}]", "measure: baryons", "is noise, which gives no baryon"),
                ("[{source: wall:0}]", "measure: low-mode-mesons, vectors: 2", "is not a point"),
                ('[{source: "wall:0"}]', "measure: baryons, momenta: [[1, 0, 0]]", "only with a point source"),
            ],
        ):
            with self.subTest(measurement):
                self.prepare(job(LIGHT, sources, f"[{{{measurement}}}]"))
                error = self.batch(status=2)["error"]
                self.assertIn(words, error)
                self.assertIn("line 6", error)
