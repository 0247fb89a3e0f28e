"""A correlator that has a hadron's name is that hadron's, or it is refused."""

import json
from dataclasses import replace

import naive
import numpy as np
from batch_support import BatchCase
from support import STAGGERED, WILSON

import quarkd
from quarkd import G5, Action, Source

TWISTED = Action("twisted-mass", mass=0.1, mu=0.25)
ORIGIN = (1, 2, 0, 3)
MESONS = {"pion": [15], "rho": [1, 2, 4], "a0": [0], "a1": [11, 13, 14], "b1": [3, 5, 6]}


def job(quark, source, *measurements):
    text = {"output": "out", "format": "json", "fields": {"files": "in/*"}, "quarks": {"name": "q", **quark}}
    return json.dumps(text | {"sources": {"name": "s", **source}, "measurements": measurements})


def rotated(columns, angle):
    """R S R, with R = exp(i angle g5 / 2)."""
    r = np.exp(0.5j * angle * np.diag(naive.G5))
    return np.repeat(r, 3).reshape(12, 1, 1, 1, 1, 1, 1) * columns * r[:, None]


def at_rest(densities, origin=ORIGIN):
    return naive.correlators(densities, [(0, 0, 0)], origin)[:, 0]


class Twisted(BatchCase):
    def physical(self, angle):
        """The mesons and the nucleon, from numpy."""
        up, down = (
            rotated(
                self.gauge.propagator(replace(TWISTED, mu=sign * TWISTED.mu), Source(site=ORIGIN)).array, sign * angle
            )
            for sign in (1, -1)
        )
        return at_rest(naive.mesons(up, up)), at_rest(naive.nucleon(up, down)) * [1, -1, -1, -1]

    def test_the_rotation_gives_the_quark_of_the_polar_mass(self):
        """Without the hops, a quark of masses m and mu is in the physical basis one of mass |m + i mu|."""
        action = Action("twisted-mass", mass=3e5, mu=4e5, twist_angle=np.arctan2(4, 3))
        twisted, plain = (self.gauge.propagator(a, tolerance=1e-3) for a in (action, Action("wilson", mass=5e5)))
        self.close(twisted.mesons(basis="physical")[:, 0], plain.mesons()[:, 0], 1e-4)
        down = self.gauge.propagator(replace(action, mu=-4e5), tolerance=1e-3)
        self.close(twisted.nucleon(down)[:, 0], plain.nucleon()[:, 0], 1e-4)

    def test_a_batch_names_the_physical_hadrons_and_keeps_the_gammas_twisted(self):
        self.prepare("")
        for given, angle in ({}, np.pi / 2), ({"twist-angle": 1.1}, 1.1):
            quark = {"action": "twisted-mass", "mass": 0.1, "mu": 0.25, **given}
            text = job(quark, {"source": "point:1,2,0,3"}, {"measure": "mesons"}, {"measure": "nucleon"})
            summary = {row["channel"]: row["mean"] for row in self.batch(job=text)["summary"]}
            mesons, nucleon = self.physical(angle)
            got = self.result("files/u0/s-x1y2z0t3", "mesons", "q", "q")
            self.close(got[:16], self.gauge.propagator(TWISTED, Source(site=ORIGIN)).mesons(), 1e-9)
            self.close(got[16:], [mesons[gammas].mean(axis=0) for gammas in MESONS.values()], 1e-9)
            self.close(summary["rho"], mesons[MESONS["rho"]].mean(axis=0).real, 1e-9)
            self.close(self.result("files/u0/s-x1y2z0t3", "nucleon", "q", "q"), nucleon, 1e-9)

    def test_python_and_stored_propagators_need_the_d_quark(self):
        mesons, nucleon = self.physical(np.pi / 2)
        sources = self.gauge.sources(TWISTED, Source(site=ORIGIN))
        up, down = (self.gauge.propagator(replace(TWISTED, mu=mu), sources) for mu in (0.25, -0.25))
        self.close(up.mesons(basis="physical"), mesons, 1e-9)
        self.close(up.nucleon(down), nucleon, 1e-9)
        with self.refused("opposite signs of mu"):
            up.nucleon()
        up.save(self.folder / "u", sources)
        down.save(self.folder / "d", sources)
        alone = json.loads(self.quarkctl("contract", "u", "--json").stdout)
        self.assertTrue("nucleon" not in alone and "opposite signs" in alone["left_out"])
        both = json.loads(self.quarkctl("contract", "u", "--down", "d", "--json").stdout)["nucleon"]
        self.close(np.array(both["re"])[:, 0], nucleon.real, 1e-9)


class Spread(BatchCase):
    """Noise and walls make hadrons of one momentum alone, unless a second quark is solved for."""

    dims = (2, 4, 2, 4)

    def over_points(self, action, momenta):
        """The sum over the point sources of slice 0, which is what noise estimates."""
        sites = [(x, y, z, 0) for x in range(2) for y in range(4) for z in range(2)]
        return sum(self.gauge.propagator(action, Source(site=site)).mesons(momenta=momenta) for site in sites)

    def test_noise_estimates_every_channel_and_momentum(self):
        self.prepare("")
        momenta, hits = [(0, 0, 0), (0, 1, 0)], 60
        for action, dilution, channels in (STAGGERED, "colour", [0, 1, 2, 4]), (WILSON, "spin", [15, 1, 2, 4, 7]):
            source = {"source": "z4:0", "hits": hits, "dilution": dilution}
            measurement = {"measure": "mesons", "momenta": momenta, "channels": "pion,rho"}
            self.batch(job=job({"action": action.name, "mass": 0.3}, source, measurement))
            samples = [self.result(f"files/u0/s-t0-hit{n}", "mesons", "q", "q")[channels].real for n in range(hits)]
            mean, error = quarkd.jackknife(samples)
            wanted = self.over_points(action, momenta)[channels].real
            self.assertLess((abs(mean - wanted) / error).max(), 4.5)
            self.assertGreater(np.median(abs(wanted) / error), 10)

    def test_a_staggered_channel_that_was_not_solved_for_is_not_shown(self):
        self.prepare(job({"action": "staggered", "mass": 0.3}, {"source": "z4:0"}, {"measure": "mesons"}))
        self.assertEqual([row["channel"] for row in self.batch()["summary"]], ["pion"])
        stored = self.result("files/u0/s-t0-hit0", "mesons", "q", "q")
        own = self.gauge.propagator(STAGGERED, Source("z4", (0, 0, 0, 0), all_colours=True)).mesons()
        self.assertTrue(np.isnan(stored[1:]).all() and np.isnan(own[1:]).all())
        self.close(stored[0], own[0], 1e-9)

    def test_a_wall_gives_the_nucleon_its_momentum(self):
        measurement = {"measure": "nucleon", "momenta": [(0, 1, 0)]}
        self.prepare(job({"action": "wilson", "mass": 0.3}, {"source": "wall:0"}, measurement))
        self.batch()
        up, down = (self.gauge.propagator(WILSON, Source("wall", momentum=(0, p, 0))).array for p in (0, 1))
        wanted = naive.correlators(naive.nucleon(up, down), [(0, 1, 0)], (0, 0, 0, 0))[:, 0]
        self.close(self.result("files/u0/s-t0", "nucleon", "q", "q"), wanted, 1e-9)

    def test_one_source_on_a_field_and_on_its_twisted_copy_gives_a_signal(self):
        noise, twisted = Source("z4", (0, 0, 0, 0), all_colours=True), self.gauge.twisted((0.1, 0, 0, 0))
        quark = self.gauge.propagator(WILSON, noise)
        pion = quark.mesons(twisted.propagator(WILSON, noise))[G5]
        self.close(pion, quark.mesons(twisted.propagator(WILSON, self.gauge.sources(WILSON, noise)))[G5], 1e-9)
        self.close(pion, quark.mesons()[G5], 0.05)

    def test_contractions_that_would_be_noise_are_refused(self):
        noise = Source("z4", (0, 0, 0, 0))
        quark, wall = self.gauge.propagator(WILSON, noise), self.gauge.propagator(WILSON, Source("wall"))
        periodic = self.gauge.propagator(replace(WILSON, boundary=(1, 1, 1, 1)), Source("wall"))
        for words, attempt in {
            "at the momentum 0,1,0": lambda: wall.mesons(momenta=[(0, 1, 0)]),
            "different noise": lambda: quark.mesons(self.gauge.propagator(WILSON, replace(noise, hit=1))),
            "nucleon of a noise source": quark.nucleon,
            "noise on one time slice": self.gauge.propagator(WILSON, Source("z2")).mesons,
            "different boundary signs": lambda: wall.mesons(periodic),
            "antiperiodic in x": self.gauge.propagator(replace(WILSON, boundary=(-1, 1, 1, -1))).nucleon,
            "wall sink has no momentum": self.gauge.propagator(WILSON, Source("wall", momentum=(0, 1, 0))).wall_sink,
        }.items():
            with self.refused(words):
                attempt()
        self.assertEqual(list(np.flatnonzero(~np.isnan(quark.mesons()[:, 0]))), [0, 3, 12, 15])


class Sinks(BatchCase):
    def test_the_sink_takes_the_links_of_the_source_unless_it_names_others(self):
        source = {"source": "point:0,0,0,0", "smear-source": "gaussian:1,3", "smear-links": "stout-3d:0.1,2"}
        sink = {"measure": "mesons", "smear-sink": "gaussian:1,3"}
        self.prepare(
            job({"action": "wilson", "mass": 0.3}, source, sink, {**sink, "name": "thin", "smear-links": "none"})
        )
        self.batch()
        fat = self.gauge.stout(0.1, 2, spatial=True)
        quark = self.gauge.propagator(WILSON, self.gauge.sources(WILSON, Source()).gaussian(fat, 1, 3))
        for name, links in ("mesons", fat), ("thin", self.gauge):
            self.close(self.result("files/u0/s-x0y0z0t0", name, "q", "q"), quark.gaussian(links, 1, 3).mesons(), 1e-9)

    def test_a_sequential_source_smears_the_hadron_and_not_the_current(self):
        source = {"source": "point:1,2,0,3", "through-quark": "q", "through-time": 2}
        measurement = {"measure": "mesons", "smear-sink": "gaussian:1,3", "source-gamma": "g5"}
        self.prepare(job({"action": "wilson", "mass": 0.3}, source, measurement))
        self.batch()
        quark = self.gauge.propagator(WILSON, Source(site=ORIGIN))
        at_sink = quark.gaussian(self.gauge, 1, 3).through(2, G5).gaussian(self.gauge, 1, 3)
        wanted = self.gauge.propagator(WILSON, at_sink).mesons(quark, source_gamma=G5)
        self.close(self.result("files/u0/s-x1y2z0t3", "mesons", "q", "q"), wanted, 1e-9)
