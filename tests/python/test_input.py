"""Input as people type or save it is understood, and what would give another calculation is refused."""

import json
import struct

import naive
import numpy as np
from lime import record
from support import Case

import quarkd
from quarkd import Action


class Typing(Case):
    dims = (4, 4, 4, 8)

    def printed(self, *words):
        return json.loads(self.quarkctl(*words, "--json").stdout)

    def test_options_are_understood_as_people_type_them(self):
        quarkd.write_gauge(self.folder / "u", self.links, "ildg")
        clean = {"action": "clover", "solver": "cg", "links": "hyp+reunitarise", "tol": "1e-10"}
        clean |= {"max-iterations": "10000", "source": "point:0,1,0,0", "mass": "1", "csw": "1"}
        typed = {"action": "Clover", "solver": "CG", "links": "HYP + reunitarize", "tol": "1d-10"}
        typed |= {"max-iterations": "1e4", "source": "point:0 1 0 0", "mass": "1.0D0", "csw": "+1."}
        first, second = (
            self.printed("propagator", "--gauge", "u", *(f"--{name}={value}" for name, value in options.items()))
            for options in (clean, typed)
        )
        self.close(second["pion"], first["pion"], 1e-9)
        for dims in "4^3x8", "4.4.4.8", "4 4 4 8", "4X4X4X8", "4, 4, 4, 8":
            self.assertEqual(self.printed("gauge", "info", "u", "--dims", dims)["dims"], [4, 4, 4, 8])
        self.assertEqual(Action("HISQ", mass=1).spins, 1)

    def test_the_daemons_variables_take_any_case(self):
        with self.own_daemon(QUDA_REORDER_LOCATION="cpu") as (_, session):
            session.upload(self.links)
            self.assertGreater(session.status()["host_reorders"], 0)

    def test_every_client_has_the_same_rules_for_an_action(self):
        quarkd.write_gauge(self.folder / "u", self.links, "ildg")
        for name, couplings, words in (
            ("clover", {}, "needs (--)?csw"),
            ("twisted-mass", {}, "needs (--)?mu"),
            ("twisted-clover", {"mu": 0.1}, "needs (--)?csw"),
            ("domain-wall", {"ls": 4}, "needs (--)?m5"),
            ("mobius", {"ls": 4, "m5": 1.8, "c5": 0.5}, "needs (--)?b5"),
            ("mobius", {"ls": 4, "m5": 1.8, "b5": 1.5}, "needs (--)?c5"),
            ("domain-wall", {"ls": 4, "m5": -1.8}, "positive sign .* so give 1.8"),
            ("domain-wall", {"ls": 4, "m5": 2.8}, "doublers"),
        ):
            with self.refused(words):
                Action(name, mass=0.1, **couplings)
            options = [f"--{key}={value}" for key, value in {"action": name, "mass": 0.1, **couplings}.items()]
            done = self.quarkctl("propagator", "--gauge", "u", "--source", "point:0,0,0,0", *options, status=2)
            self.assertRegex(done.stderr, words)
        b = self.noise(4, 3)
        self.close(self.gauge.apply(Action("clover", mass=0.1, csw=0), b), naive.wilson(self.links, 0.1, b))


class GaugeFiles(Case):
    dims = (4, 4, 4, 4)

    def test_links_with_the_direction_first_are_recognised(self):
        for dims in self.dims, (4, 2, 6, 4), (6, 4, 4, 8):
            links = next(self.session.generate(dims, 5.7, therm=5)).links()
            for array in links, np.moveaxis(links, 4, 0):
                np.save(self.folder / "u.npy", array)
                self.close(quarkd.read_gauge(self.folder / "u.npy"), links, 0)
                self.close(self.session.upload(array).links(), links, 0)

    def test_an_ildg_file_without_its_format_record_takes_the_extents(self):
        for stored in ">c16", ">c8":
            (self.folder / "u").write_bytes(record("ildg-binary-data", self.links.astype(stored).tobytes()))
            self.assertIn("--dims", self.quarkctl("gauge", "info", "u", status=1).stderr)
            printed = json.loads(self.quarkctl("gauge", "info", "u", "--dims", 4, "--json").stdout)
            self.assertAlmostEqual(printed["plaquette"], self.gauge.plaquette, delta=1e-7)
            self.close(self.session.load(self.folder / "u", self.dims).links(), self.links.astype(stored), 0)
            for wrong in (4, 4, 4, 2), (4, 4, 4, 8):
                with self.refused("not the unitary links", quarkd.BadFile):
                    quarkd.read_gauge(self.folder / "u", wrong)

    def test_open_boundaries_are_refused_in_any_format(self):
        links = self.links.copy()
        links[-1, ..., 3, :, :] = 0
        u, odd = naive.directions(links), sum(naive.coordinates(self.dims)) % 2 == 1
        pairs = np.stack([link for mu in (3, 0, 1, 2) for link in (u[mu], naive.at(u[mu], mu, -1))], 4)
        plaquette = 3 - naive.flow_observables(links)[0] / 12
        order = (0, 3, 2, 1)
        body = pairs.transpose(*order, 4, 5, 6)[odd.transpose(order)].astype("<c16").tobytes()
        (self.folder / "open").write_bytes(struct.pack("<4id", *self.dims, plaquette) + body)
        for gauge in self.session.load(self.folder / "open"), self.session.upload(links):
            self.assertTrue(gauge.open)
            with self.refused("open boundaries"):
                gauge.propagator(quarkd.Action("wilson", mass=0.3, boundary=(1, 1, 1, -1)))
        with self.refused("other than the last"):
            self.session.upload(np.roll(links, 1, 0))
        quarkd.write_gauge(self.folder / "u", self.links, "nersc")
        data = (self.folder / "u").read_bytes()
        (self.folder / "u").write_bytes(data.replace(b"BOUNDARY_4 = PERIODIC", b"BOUNDARY_4 = OPEN"))
        with self.refused("BOUNDARY_4", quarkd.BadFile):
            self.session.load(self.folder / "u")
