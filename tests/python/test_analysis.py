"""From a batch to a mass: its bins, its tables and its report, and the arrays that Python makes of it."""

import csv
import importlib.util
import json
import re
import shutil
import unittest
from html.parser import HTMLParser

import naive
import numpy as np
from batch_support import SIMPLE, BatchCase
from support import BIN, UNDER_ASAN

import quarkd

HAS_HDF5 = importlib.util.find_spec("h5py") and (BIN / "../lib/quarkd/quarkctl-hdf5.so").exists()

JOB = """\
output: out
format: FORMAT
fields: {name: e, files: in/*}
quarks:
  - {name: w, action: wilson, mass: 0.3}
  - {name: t, action: twisted-mass, mass: 0.3, mu: 0.1}
  - {name: s, action: staggered, mass: 0.3}
sources:
  - {name: p-t1, source: ["point:0,0,0,0", "point:1,0,1,2"]}
  - {name: n, source: "z4:1", hits: 2, dilution: spin}
measurements:
  - {measure: mesons, channels: [pion, rho], momenta: [[0, 0, 0], [0, 1, 0]], fit: [0, 0]}
  - {measure: nucleon, quarks: w}
  - {measure: flow, step: 0.02, steps: 2}
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


class Loading(BatchCase):
    dims = (2, 2, 2, 4)
    names = ("cfg.8", "cfg.10", "cfg.100")

    def run_job(self, job):
        self.prepare(job, 3)
        for n, name in enumerate(self.names):
            (self.folder / f"in/u{n}").rename(self.folder / "in" / name)
        return self.batch()["summary"]

    def load(self):
        return quarkd.load_results(self.folder / "out")["e"]

    def test_every_format_gives_the_samples_of_the_summary(self):
        summary = self.run_job(JOB.replace("FORMAT", "json"))
        first = self.load()
        self.assertEqual(first.fields, self.names)
        self.assertEqual(first["n/mesons/w/w"].axes["source"], ("n-t1-hit0", "n-t1-hit1"))
        self.assertEqual(list(first["flow"].axes), ["field", "channel", "time"])
        chosen = first["p-t1/mesons/w/w"].select(field="cfg.10", source="p-t1-x1y0z1t2")
        self.close(chosen, self.result("e/cfg.10/p-t1-x1y0z1t2", "mesons", "w", "w"), 0)
        self.close(first.plaquette[0], self.gauge.plaquette)
        for ending in "json", "tsv", *["hdf5"] * bool(HAS_HDF5):
            self.assertEqual(self.batch(job=JOB.replace("FORMAT", ending))["units_computed"], 0)
            ensemble = self.load()
            self.assertEqual(set(ensemble), set(first))
            self.close(ensemble["flow"], first["flow"], 0)
            hadrons = [s for s in summary if s["source"]]
            self.assertEqual(len(hadrons), 25)
            for s in hadrons:
                choice = {"source": s["source"], "measurement": s["measurement"], "quarks": s["quark"]}
                samples = ensemble.correlator(s["channel"], s["momentum"], **choice)
                self.close(quarkd.jackknife(samples), (s["mean"], s["error"]))

    def test_gaps_copies_and_other_files_are_treated_as_in_the_summary(self):
        job = SIMPLE.replace("files: in/*", "{name: e, files: in/*}").replace("point:0,0,0,0", "[wall:0, wall:1]")
        self.run_job(job)
        shutil.copy(self.folder / "in/cfg.10", self.folder / "in/old")
        self.batch()
        (self.folder / "out/e/cfg.8/notes.json").write_text("[1, 2]")
        whole = self.load()["wall/mesons/wilson/wilson"].select(channel="g5", momentum=(0, 0, 0)).real
        self.assertEqual(whole.axes["field"], self.names)
        (self.folder / "out/e/cfg.100/wall-t0.json").unlink()
        self.assertTrue(np.isnan(self.load()["wall/mesons/wilson/wilson"][2, 0]).all())
        self.close(self.load().correlator("pion"), [*whole[:2].mean(axis=1), whole[2, 1]])

    def test_what_would_give_a_wrong_number_is_refused_by_name(self):
        job = SIMPLE.replace("files: in/*", "{name: e, files: in/*}").replace("0.3", "[0.3, 0.4]")
        self.run_job(job)
        with self.refused("wilson-0.3, .*wilson-0.4 all have 'pion'; choose"):
            self.load().correlator("pion")
        with self.refused("there is no momentum .1, 0, 0.; there are .0, 0, 0."):
            self.load().correlator("pion", (1, 0, 0), quarks="wilson-0.3")
        with self.refused("holds no results"):
            quarkd.load_results(self.folder / "in")
        path = self.folder / "out/e/cfg.8/point-x0y0z0t0.json"
        old = path.read_text()
        self.batch(job=job.replace("0.4]", "0.4]\n    tol: 1e-6"))
        path.write_text(old)
        with self.refused("two different jobs"):
            self.load()
        path.write_text(old[:-100])
        with self.refused("cfg.8.*is damaged", quarkd.BadFile):
            self.load()

    def test_open_quarks_are_not_folded(self):
        job = SIMPLE.replace("files: in/*", "{name: e, files: in/*}").replace("0,0,0,0", "0,0,0,1")
        self.run_job(job.replace("0.3", "0.3\n    boundary: 1,1,1,open"))
        with self.refused("open boundaries"):
            self.load().correlator("pion").folded()

    def test_rough_sources_are_averaged_only_all_together(self):
        job = SIMPLE.replace("files: in/*", "{name: e, files: in/*}")
        pion, _ = self.run_job(job.replace("point:0,0,0,0", "[wall:0, wall:1, wall:2]\n  rough-iterations: 2"))
        self.close(np.mean(self.load().correlator("pion"), axis=0), pion["mean"])
        for lost in "wall-t2.json", "wall-t0.json":
            for path in self.folder.glob(f"out/e/*/{lost}"):
                path.unlink()
            with self.refused("biased"):
                self.load().correlator("pion")


class Chain(BatchCase):
    """The fields are free, with a constant phase in x. So the chain's statistics are those of the phases."""

    dims = (2, 2, 2, 6)
    job = SIMPLE.replace("mass: 0.3", "mass: 1\n    tol: 1e-8").replace("wilson", "staggered").replace("json", "tsv")
    job += "  channels: pion\n  fit: [0, 0]\n"

    def run_chain(self, correlation, count):
        self.prepare(self.job, 0)
        x = self.rng.normal()
        for n in range(count):
            x = correlation * x + np.sqrt(1 - correlation**2) * self.rng.normal()
            links = naive.unit_links(self.dims).astype(complex)
            links[..., 0, :, :] = np.diag(np.exp((0.4 + 0.02 * x) * np.array([1j, -1j, 0])))
            quarkd.write_gauge(self.folder / f"in/u{10 * n}", links, "npy")
        (summary,) = self.batch()["summary"]
        return summary, quarkd.load_results(self.folder / "out")["files"].correlator("pion")

    def masses(self):
        with (self.folder / "out/masses.tsv").open() as file:
            return list(csv.DictReader(file, delimiter="\t"))

    def test_errors_grow_with_the_autocorrelation(self):
        """A correlation of 0.7 between neighbours makes the true error 2.38 times the naive one.

        Its estimate from 400 fields scatters by 0.45.
        """
        summary, samples = self.run_chain(0.7, 400)
        self.assertAlmostEqual(summary["error"][1] / quarkd.jackknife(samples)[1][1], 2.38, delta=2 * 0.45)
        x = (
            samples[:, 0] / samples[:, 0].mean()
            - (samples[:, 2] + samples[:, 4]) / (samples[:, 2] + samples[:, 4]).mean()
        )
        correlations = np.array([np.mean(x[lag:] * x[:-lag]) for lag in range(1, 40)]) / x.var()
        self.close(summary["autocorrelation_time"], 0.5 + correlations[: np.argmax(correlations < 0)].sum(), 1e-2)
        (row,) = self.masses()
        self.assertEqual((row["channel"], row["first"], int(row["bin"])), ("pion", "0", summary["bin"]))
        self.close([float(row["mass"]), float(row["mass_error"])], [summary["mass"], summary["mass_error"]], 1e-6)

        # This leaves out each bin in turn, for real.
        n, b = len(samples), summary["bin"]
        rests = np.array([np.delete(samples, slice(i, i + b), 0).mean(axis=0) for i in range(n - b + 1)])
        # C(0) / C(2) is cosh(3 m) / cosh(m), which is 2 cosh(2 m) - 1.
        moves = np.arccosh(rests[:, 0] / (rests[:, 2] + rests[:, 4]) + 0.5) / 2 - summary["mass"]
        self.close(summary["mass_error"], np.sqrt((n - b) / b * np.mean(moves**2)), 1e-2)

    def test_independent_fields_are_not_binned(self):
        summary, samples = self.run_chain(0, 60)
        self.assertEqual(summary["bin"], 1)
        self.close(summary["error"], quarkd.jackknife(samples)[1], 1e-9)

    def test_a_chain_that_is_too_short_is_called_so(self):
        self.run_chain(0.99, 30)
        self.assertIn("too short", self.quarkctl("batch", "job.yaml").stdout)
        self.assertIn("too short", Page(self.folder / "out/report.html").text)

    @unittest.skipUnless(all(map(importlib.util.find_spec, ("gvar", "pyerrors"))), "it needs gvar and pyerrors")
    @unittest.skipIf(UNDER_ASAN, "pyerrors imports matplotlib, which does not load under ASan")
    def test_gvar_and_pyerrors_take_the_samples(self):
        import gvar

        summary, samples = self.run_chain(0.5, 100)
        with self.refused("neighbouring fields have the correlation 0.[3-6]"):
            samples.to_gvar()
        shuffled = samples.select(field=self.rng.permutation(samples.axes["field"]))
        self.close(gvar.sdev(shuffled.to_gvar()), gvar.sdev(samples.to_gvar(binsize=1)), 1e-9)
        self.close(gvar.mean(samples.to_gvar(binsize=1)), summary["mean"])
        self.close(gvar.evalcov(samples.to_gvar(binsize=1)), np.cov(samples, rowvar=False, ddof=0) / 100, 1e-9)
        self.close(gvar.mean(samples.folded().to_gvar(binsize=5)), summary["mean"][:4], 1e-7)
        observable = samples.to_pyerrors()[1]
        self.assertEqual(observable.idl["files"], range(0, 1000, 10))
        self.close(observable.value, summary["mean"][1])
        self.close(observable.dvalue, summary["error"][1], 0.25)


class Report(BatchCase):
    def test_it_holds_the_fit_the_histories_and_the_failures_and_nothing_from_elsewhere(self):
        self.prepare(SIMPLE + "  fit: [0, 1]\n", 3)
        name = "<img src=x onerror=alert(1)>&amp;"
        (self.folder / "in" / name).write_text("no field")
        report = self.batch(status=1)
        page = Page(self.folder / "out/report.html")
        self.assertEqual(page.tags.count("svg"), 4)
        self.assertFalse({"script", "link", "img"} & set(page.tags) or {"src", "href"} & page.attributes)
        self.assertIn(name + report["failures"][0]["error"], page.text)
        shown = [(float(m), float(e)) for m, e in re.findall(r"The mass is ([\d.]+) ± ([\d.]+\d)", page.text)]
        self.close(shown, [(s["mass"], s["mass_error"]) for s in report["summary"]], 1e-3)
        solves = [self.record(f"files/u{n}/point-x0y0z0t0")["solves"]["wilson"] for n in range(3)]
        self.assertIn(f"wilson36{sum(s['iterations'] for s in solves) / 36:.1f}", page.text)

    def test_a_batch_that_has_only_failed_says_why(self):
        self.prepare(SIMPLE.replace("0.3", "0.3\n    max-iterations: 1"))
        self.batch(status=1)
        self.assertIn("the iteration limit", Page(self.folder / "out/report.html").text)


class Options(BatchCase):
    def test_a_list_of_mu_is_a_quark_for_each(self):
        self.prepare("")
        words = ["propagator", "--gauge", "in/u0", "--action", "twisted-mass", "--source", "point:0,0,0,0", "--json"]
        for masses, pairs in ("0.3", [(0.3, 0.1), (0.3, -0.2)]), ("0.3,0.4", [(0.3, 0.1), (0.4, -0.2)]):
            found = json.loads(self.quarkctl(*words, "--mass", masses, "--mu", "0.1,-0.2").stdout)["masses"]
            self.assertEqual([(quark["mass"], quark["mu"]) for quark in found], pairs)
            alone = json.loads(self.quarkctl(*words, "--mass", pairs[1][0], "--mu", "-0.2").stdout)
            self.close(found[1]["pion"], alone["pion"], 1e-9)
        self.assertIn("decimal point", self.quarkctl(*words, "--mass", "0.3", "--mu", "0,01", status=2).stdout)

    def test_an_error_names_the_wrong_part_alone(self):
        for option, value, words in [
            ("operator-links", "landau:1e-30,100000,1.0", "tolerance of Landau gauge is 1e-30; it must be from 1e-28"),
            (
                "operator-links",
                "hyp+landau:1e-9,1.5",
                'the SWEEPS of landau:TOL,SWEEPS,OMEGA is "1.5", which is not a whole',
            ),
            ("operator-links", "ape:0.5", "ape:ALPHA,N needs 2 numbers, not 1"),
            ("operator-links", "ape:0.5,1,2", "has only 2 numbers"),
            ("operator-links", "stout:x,1", 'the RHO of stout:RHO,N is "x"'),
            ("operator-links", "ape:0.5;3", '";3" follows a number'),
            ("operator-links", "hyp+wuppertal:1", '"wuppertal" is not one of ape,'),
            ("operator-links", "+".join(["hyp"] * 99), "at most"),
            ("smear-sink", "gaussian:-2,3", "the width is -2"),
            ("smear-sink", "gaussian:2,0", "steps, not 0"),
            ("csw", "1,5", "decimal point"),
        ]:
            command = ["propagator", "--gauge", "u", "--action", "wilson", "--mass", "1", "--source", "wall:0"]
            error = self.quarkctl(*command, f"--{option}", value, status=2).stderr
            self.assertIn(words, error)
            self.assertNotIn("twist:", error)
