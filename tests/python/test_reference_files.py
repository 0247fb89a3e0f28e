"""Files that other codes wrote, with the values that those codes give. It needs ../shared/reference."""

import json
import unittest

import numpy as np
from support import ROOT, Case

import quarkd

REFERENCE = ROOT.parent / "shared/reference"
L4444 = REFERENCE / "gauge/l4444.milc"


@unittest.skipUnless((REFERENCE / "foreign").exists(), "it needs the reference files")
class ReferenceFiles(Case):
    def printed(self, *words):
        return json.loads(self.quarkctl(*words, "--json").stdout)

    def test_gauge_files_have_their_plaquettes(self):
        np.save(self.folder / "pyquda.npy", np.moveaxis(quarkd.read_gauge(L4444), 4, 0))
        for words, plaquette in (
            ([REFERENCE / "foreign/GF_555_6.1"], 0.5017457),
            ([REFERENCE / "foreign/lat.sample.inst"], 0.9910093),
            ([REFERENCE / "foreign/latticeqcd-jl-4444.ildg", "--dims", 4], 0.5682158),
            (["pyquda.npy"], 0.5948502),
        ):
            self.assertAlmostEqual(self.printed("gauge", "info", *words)["plaquette"], plaquette, delta=1e-7)

    def test_an_openqcd_file_is_written_as_it_was_read(self):
        original = REFERENCE / "gauge/open4-4-6-8.openqcd"
        self.assertTrue(self.session.load(original).open)
        quarkd.write_gauge(self.folder / "copy", quarkd.read_gauge(original), "openqcd")
        got, wanted = (self.folder / "copy").read_bytes(), original.read_bytes()
        self.assertEqual((got[:16], got[24:]), (wanted[:16], wanted[24:]))
        self.close(np.frombuffer(got[16:24]), np.frombuffer(wanted[16:24]))

    def test_propagators_have_their_correlators(self):
        milc = self.printed("contract", REFERENCE / "foreign/milc-clover-4444.wprop")
        self.assertAlmostEqual(milc["mesons"]["re"][quarkd.GX][0][1], 0.5368292, delta=1e-7)
        self.assertAlmostEqual(milc["nucleon"]["re"][0][0][1], 0.558492, delta=1e-6)
        qdp = self.printed("contract", REFERENCE / "foreign/qdpxx-2224.prop")
        self.assertAlmostEqual(qdp["mesons"]["re"][quarkd.G5][0][1], 2224.8991, delta=1e-4)

    def test_baryons_are_those_that_chroma_has_recorded(self):
        """The values are of its hadspec test, which ran in single precision: baryons 9 and 2, with a point sink."""
        recorded = {
            "proton": [2.224391e-2, 6.697791e-4, 1.429044e-4, 3.98249e-5, 1.520538e-5, 1.162919e-5, 1.558194e-5],
            "sigma-star": [5.335755e-2, 1.992569e-3, 4.22114e-4, 1.134285e-4, 3.698974e-5, 2.123674e-5, 2.426964e-5],
        }
        gauge, action = self.session.load(REFERENCE / "gauge/weak4448.lime"), quarkd.Action("wilson", kappa=0.11)
        source = gauge.sources(action, quarkd.Source()).gaussian(gauge.ape(4 / 6.5, 1, spatial=True), 2, 5)
        quarks = dict.fromkeys("uds", gauge.propagator(action, source))
        for (name, values), factor in zip(recorded.items(), (1, 3), strict=True):
            self.close(factor * quarkd.baryon(name, quarks)[0, :7].real / values, np.ones(7), 2e-5)

    def test_a_long_flow_step_and_a_wide_smearing_are_stable(self):
        flowed = self.printed("gauge", "transform", L4444, "--links", "flow:0.25,12")
        self.assertAlmostEqual(flowed["plaquette"], 0.99996, delta=1e-5)
        words = ["propagator", "--gauge", L4444, "--action", "wilson", "--kappa", 0.12, "--source", "point:0,0,0,0"]
        words += ["--smear-links", "ape-3d:0.6,20", "--smear-source"]
        self.assertIn("at least 54", self.quarkctl(*words, "gaussian:6,30", status=2).stderr)
        self.assertAlmostEqual(self.printed(*words, "gaussian:6,60")["pion"][0], 0.0317, delta=1e-4)
        self.assertGreater(self.printed(*words, "gaussian:2,5")["pion"][0], 0)
