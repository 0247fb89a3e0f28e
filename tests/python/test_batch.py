"""quarkctl batch."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import time
import unittest.mock
from dataclasses import replace

import numpy as np
from batch_support import SIMPLE, SUMMARIES, BatchCase, visible
from support import BIN, GRID, STAGGERED, WILSON, Daemon

import quarkd
from quarkd import Source

EVERYTHING = """\
output: out
format: [json, tsv]
fields: {name: all, files: in/u0, links: coulomb}
quarks:
  - {name: w, action: wilson, mass: [0.3, 0.5]}
  - {name: s, action: staggered, mass: 0.3, operator-links: "stout:0.1,1"}
  - {name: cut, action: wilson, mass: 0.3, fixed-iterations: 3, sloppy: double}
sources:
  - {name: p, source: ["point:1,0,2,3", "point:0,0,0,0"], smear-source: "gaussian:1,2", smear-links: "ape-3d:0.5,1"}
  - {name: c, source: "corner-wall:2"}
  - {name: n, source: z4, seed: 9, dilution: [time/2, spin, even-odd]}
  - {name: o, source: "z2:1", hits: 2, dilution: spin}
  - {name: q, source: "point:0,1,0,3", through-quark: w-0.5, through-time: 2, through-momentum: [1, 0, 0]}
measurements:
  - {name: m, measure: mesons, sources: [p, o], quarks: w, pairs: all,
     momenta: [[0, 0, 0], [1, -1, 0]], smear-sink: "gaussian:1,1"}
  - {name: b, measure: nucleon, sources: p, quarks: [w, s], pairs: all}
  - {name: ww, measure: mesons, sources: c, quarks: s, smear-sink: wall}
  - {name: l, measure: loops, sources: n, quarks: [s, cut]}
  - {name: three, measure: mesons, sources: q, quarks: w-0.3, source-gamma: g5}
  - {name: f, measure: flow, step: 0.02, steps: 2}
  - {name: keep, measure: propagator, sources: c, quarks: s}
"""

CHAIN = """\
output: out
format: [tsv, json]
fields: {name: e, dims: 4, beta: 5.9, therm: 3, skip: 1, count: 21}
quarks: {action: wilson, mass: [1, 2], tol: 1e-8}
sources: {source: ["point:0,0,0,0", "point:1,2,3,3"]}
measurements: {measure: mesons}
"""


class Batch(BatchCase):
    def test_every_measurement_agrees_with_the_library(self):
        self.prepare(EVERYTHING)
        planned = self.batch("--dry-run")
        self.assertFalse((self.folder / "out").exists())
        report = self.batch()
        self.assertEqual((planned["units"], planned["solves"]), (8, report["solves_computed"]))
        self.assertEqual(
            planned["solves"],
            sum(
                s["count"]
                for p in self.folder.glob("out/all/u0/*.json")
                for s in json.loads(p.read_text())["solves"].values()
            ),
        )

        u, heavy, momenta = self.gauge.fixed("coulomb"), replace(WILSON, mass=0.5), [(0, 0, 0), (1, -1, 0)]
        noise = Source("z2", (0, 0, 0, 1), hit=1, all_colours=True, linked_spins=True)
        first = u.propagator(WILSON, noise).gaussian(u, 1, 1)
        for n, p in enumerate(momenta):
            second = u.propagator(heavy, replace(noise, momentum=np.negative(p))).gaussian(u, 1, 1)
            wanted = first.mesons(second, [p])[:, 0]
            self.close(self.result("all/u0/o-t1-hit1", "m", "w-0.3", "w-0.5")[:, n], wanted, 1e-9)
        fat = u.ape(0.5, 1, spatial=True)
        point = u.sources(WILSON, Source(site=(1, 0, 2, 3))).gaussian(fat, 1, 2)
        first, second = u.propagator(WILSON, point), u.propagator(heavy, point)
        wanted = first.gaussian(fat, 1, 1).mesons(second.gaussian(fat, 1, 1), momenta)
        self.close(self.result("all/u0/p-x1y0z2t3", "m", "w-0.3", "w-0.5"), wanted, 1e-9)
        self.close(self.result("all/u0/p-x1y0z2t3", "b", "w-0.5", "w-0.3"), second.nucleon(first), 1e-9)
        corner = u.stout(0.1, 1).propagator(STAGGERED, Source("corner-wall", (0, 0, 0, 2)))
        self.close(self.result("all/u0/c-t2", "ww", "s", "s"), corner.wall_sink().mesons(), 1e-9)
        self.close(self.session.load_propagator(self.folder / "out/all/u0/c-t2.keep.s.lime").array, corner.array, 1e-9)
        for name, links, action, options in (
            ("s", u.stout(0.1, 1), STAGGERED, {}),
            ("cut", u, WILSON, {"fixed_iterations": 3, "sloppy": "double"}),
        ):
            pieces = [
                Source("z4", (0, 0, 0, t), time_step=2, sites=s, all_colours=True, seed=9)
                for t in (0, 1)
                for s in ("even", "odd")
            ]
            pieces = [quarkd.Propagator(self.gauge.sources(action, piece).columns) for piece in pieces]
            self.close(
                self.result("all/u0/n-hit0", "l", name),
                sum(p.loops(links.propagator(action, p, **options)) for p in pieces),
                1e-9,
            )
        site = Source(site=(0, 1, 0, 3))
        through = u.propagator(WILSON, u.propagator(heavy, site).sequential(1, quarkd.G5, (1, 0, 0)))
        self.close(
            self.result("all/u0/q-x0y1z0t3", "three", "w-0.3", "w-0.3"),
            through.mesons(u.propagator(WILSON, site), source_gamma=15),
            1e-9,
        )
        self.close(self.result("all/u0/f", "f")["clover_energy"], u.flow(0.02, 2).clover_energy)

        about = self.record("all/u0/c-t2")
        self.assertEqual(
            (about["version"], int(about["field"]["checksum"], 16)), (quarkd.__version__, self.gauge.checksum)
        )
        self.assertEqual(
            about["parameters"]["quarks"]["s"],
            {"action": "staggered", "mass": 0.3, "operator-links": "stout:0.1,1", "tol": 1e-10},
        )
        self.assertTrue(0 < about["solves"]["s"]["largest_residual"] <= 1e-10)
        rows = [
            line.split("\t")
            for line in (self.folder / "out/all/u0/c-t2.tsv").read_text().splitlines()
            if line.startswith("ww")
        ]
        self.close(
            np.reshape([complex(float(r[8]), float(r[9])) for r in rows], (8, 4)),
            self.result("all/u0/c-t2", "ww", "s", "s"),
            0,
        )

        (self.folder / "out/all/u0/c-t2.keep.s.lime").unlink()
        self.assertEqual(self.batch()["units_computed"], 1)

    def test_a_copy_of_a_field_is_counted_once(self):
        self.prepare(SIMPLE, 3)
        wanted = self.batch()["summary"]
        quarkd.write_gauge(self.folder / "in/u.save", quarkd.read_gauge(self.folder / "in/u1"), "ildg")
        report = self.batch()
        self.assertEqual((len(report["copies"]), report["summary"][0]["fields"]), (1, 3))
        self.close(report["summary"][0]["error"], wanted[0]["error"], 1e-12)

    def test_variables_in_paths_are_expanded(self):
        self.prepare(SIMPLE.replace("out\n", "$PLACE/a$$b\n").replace("in/*", '"${PLACE}/in/*"'))
        with unittest.mock.patch.dict(os.environ, PLACE=str(self.folder)):
            self.batch()
        self.assertTrue((self.folder / "a$b/summary.tsv").exists())

    def test_summary_is_the_jackknife_over_fields(self):
        job = SIMPLE.replace("point:0,0,0,0", '["point:0,0,0,0", "point:1,1,1,1"]') + "  fit: [0, 1]\n"
        self.prepare(job, 4)
        summary = {s["channel"]: s for s in self.batch()["summary"]}
        sources = [
            [
                self.result(f"files/u{n}/point-{place}", "mesons", "wilson", "wilson").real
                for place in ("x0y0z0t0", "x1y1z1t1")
            ]
            for n in range(4)
        ]
        pions, rhos = (np.mean(sources, 1)[:, channels].mean(axis=1) for channels in ([15], [1, 2, 4]))
        self.close((summary["rho"]["mean"], summary["rho"]["error"]), quarkd.jackknife(rhos))
        masses, errors = quarkd.jackknife(pions, quarkd.effective_mass)
        self.close(
            (summary["pion"]["effective_mass"], summary["pion"]["effective_mass_error"]), (masses, errors), 1e-11
        )
        fitted = quarkd.jackknife(pions, lambda mean: np.average(quarkd.effective_mass(mean), weights=errors**-2))
        self.close((summary["pion"]["mass"], summary["pion"]["mass_error"]), fitted, 1e-10)
        text = self.quarkctl("batch", "job.yaml").stdout
        self.assertIn(f"mass {fitted[0]:.4f} +- {fitted[1]:.4f}", text)
        self.assertRegex(text, r"\d \|[ |-]*o")

    def test_only_what_has_changed_is_computed_again(self):
        fields = self.prepare(SIMPLE, 3)
        self.assertEqual(self.batch()["units_computed"], 3)
        first = visible(self.folder / "out")
        for name in "u0", "u1":
            os.utime(self.folder / "in" / name, (0, 0))
        (self.folder / "out/files/u2/point-x0y0z0t0.json").write_text("damaged")
        self.assertEqual(self.batch(job=SIMPLE.replace("0.3", "0.30") + "  # a remark\n")["units_computed"], 0)
        self.assertEqual(visible(self.folder / "out"), first)
        for change in (
            ("0.3", "0.4"),
            ("0.3", "0.3\n    tol: 1e-9"),
            ("in/*", "in/*\n  links: hyp"),
            ("mesons", "mesons\n  smear-sink: wall"),
        ):
            self.assertEqual(self.batch(job=SIMPLE.replace(*change))["units_computed"], 3)
            same = {name for name, data in visible(self.folder / "out").items() if data in first.values()}
            self.assertEqual(same, {"masses.tsv"})  # It has no rows.
        self.assertEqual(self.batch(job=SIMPLE)["units_computed"], 0)
        self.assertEqual(visible(self.folder / "out"), first)
        before = os.stat(self.folder / "in/u1")
        quarkd.write_gauge(self.folder / "in/u1", fields[0], "nersc")
        os.utime(self.folder / "in/u1", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(self.batch()["units_computed"], 1)
        self.assertEqual(*(self.record(f"files/{name}/point-x0y0z0t0")["results"] for name in ("u0", "u1")))
        for record in (self.folder / "out/.state/records").iterdir():
            record.write_text("{")
        self.assertEqual(self.batch()["units_computed"], 3)

    def test_bad_files_fail_alone(self):
        self.prepare(SIMPLE, 4)
        data = (self.folder / "in/u0").read_bytes()
        (self.folder / "in/u0").write_bytes(data[:5000])
        (self.folder / "in/u3").write_bytes(data[:5000] + b"x" + data[5001:])
        self.assertEqual([f["field"] for f in self.batch("--dry-run", status=1)["failures"]], ["u0"])
        report = self.batch(status=1)
        causes = {f["field"]: f["error"] for f in report["failures"]}
        self.assertTrue(len(causes) == 2 and "truncated" in causes["u0"] and "checksum" in causes["u3"])
        self.assertEqual(report["summary"][0]["fields"], 2)
        self.assertEqual(
            set(visible(self.folder / "out")),
            {"files/u1/point-x0y0z0t0.json", "files/u2/point-x0y0z0t0.json", *SUMMARIES},
        )
        (self.folder / "job.yaml").write_text(SIMPLE.replace("0.3", "0.3\n    max-iterations: 1").replace("*", "u1"))
        self.assertIn(
            "files/u1/point-x0y0z0t0: quark wilson: the iteration limit",
            self.quarkctl("batch", "job.yaml", status=1).stderr,
        )

    def test_mistakes_are_reported_by_line_and_key_before_anything_runs(self):
        self.prepare(SIMPLE)
        for old, new, line, words in [
            ("mass:", "mas:", 7, 'no key "mas"'),
            ("format", "formats", 2, 'no key "formats"'),
            ("0.3", "light", 7, 'mass is "light"'),
            ("0.3", "0,3", 7, "decimal point"),
            ("0.3", "0.3\n    mass: 0.4", 8, "mass is given twice"),
            ("0.3", "[0.3, 0.3]", 7, "two quarks"),
            ("0.3", "", 7, "mass needs a plain value"),
            ("0.3", "0.3\n    csw: 1", 6, "no csw"),
            ("0.3", "0.3\n    tol: 2", 6, "tolerance is 2"),
            ("0.3", "0.3\n    operator-links: ape:3,1", 8, "operator-links is"),
            ("wilson", "clover", 6, "needs csw"),
            ("json", "xml", 2, "tsv, json or hdf5"),
            ("in/*", "other/*", 4, "matches nothing"),
            ("in/*", "in/*\n  beta: 6", 5, 'no key "beta"'),
            ("\n  source: point:0,0,0,0", " {source: point:0,0,0,0}", 8, "quote the whole value"),
            ("output: out", "output: $NOT_SET_ANYWHERE/out", 1, "NOT_SET_ANYWHERE, which is not set"),
            ("0,0,0,0", "0,0,0", 9, "source is"),
            ("0,0,0,0", "0,0,0,4", 9, "t = 4, outside"),
            ("0,0,0,0", "0,0,0,0\n  hits: 2", 10, "hits is for noise"),
            ("0,0,0,0", "0,0,0,0\n  name: ../up", 10, "name must be"),
            ("mesons", "loops", 11, '"point" on line 9 is not noise'),
            ("point:0,0,0,0", "z4", 11, '"z4" on line 9 fills the whole lattice'),
            ("point:0,0,0,0", "z4:0", 11, "is not diluted in spin"),
            ("point:0,0,0,0", "z4:0\n  dilution: [spin, even-odd]", 12, "is diluted even-odd"),
            ("\n  source: point:0,0,0,0", " [{source: wall:0}, {source: z2:1}]", 8, "source is not diluted in spin"),
            ("0.3", "0.3\n    mu: 0,1", 8, "decimal point"),
            ("0.3", "[0.3, 0.4]\n    mu: [0.1, 0.2, 0.3]", 8, "mu has 3 values and mass has 2"),
            ("mesons", "mesons\n  fit: [1, 0]", 12, "fit ends at 0, before it starts at 1"),
            ("mesons", "mesons\n  momenta: [1, 0, 0]", 12, "momenta needs"),
            ("mesons", "mesons\n  quarks: strange", 12, 'quarks has "strange"'),
            ("mesons", "mesons\n  channels: kaon", 12, 'channels has "kaon"'),
            ("mesons", "mesons\n  fit: [1, 2]", 11, "fit must end"),
            ("mesons", "mesons\n---\na: b", 13, "second document"),
            ("  measure", "\tmeasure", 11, "not YAML"),
            ("output: out\n", "", 1, "output is needed"),
        ]:
            error = self.batch(job=SIMPLE.replace(old, new), status=2)["error"]
            self.assertRegex(error, f"^job.yaml, line {line}[:,]")
            self.assertIn(words, error)
        self.assertFalse((self.folder / "out").exists())

    def test_windows_text_and_awkward_paths_read_as_clean_ones(self):
        self.prepare(SIMPLE)
        wanted = self.batch()["summary"]
        home = self.folder / "mes données [2]"
        shutil.copytree(self.folder / "in", home / "champs à lire")
        (home / "champs à lire/u0").rename(home / "champs à lire/é\t1\n")
        job = SIMPLE.replace("in/*", "champs à lire/*").replace("out\n", "les résultats\n").replace("json", "tsv")
        (home / "tâche 1.yaml").write_bytes(b"\xef\xbb\xbf" + job.replace("\n", "\r\n").encode())
        self.assertEqual(json.loads(self.quarkctl("batch", home / "tâche 1.yaml", "--json").stdout)["summary"], wanted)
        lines = (home / "les résultats/files/é_1_/point-x0y0z0t0.tsv").read_text().splitlines()
        self.assertEqual(json.loads(lines[2].removeprefix("# field: "))["file"], "champs à lire/é\t1\n")
        self.assertEqual({line.count("\t") for line in lines if not line.startswith("#")}, {9})

    @unittest.skipUnless(
        importlib.util.find_spec("h5py") and (BIN / "../lib/quarkd/quarkctl-hdf5.so").exists(), "it needs HDF5 and h5py"
    )
    def test_hdf5_holds_the_same_record(self):
        import h5py

        self.prepare(SIMPLE.replace("json", "[json, hdf5]") + "  momenta: [[0, 0, 0], [1, 2, 0]]\n")
        self.batch()
        record, first = self.record("files/u0/point-x0y0z0t0"), visible(self.folder / "out")
        with h5py.File(self.folder / "out/files/u0/point-x0y0z0t0.h5") as file:
            self.close(
                file["results/mesons/wilson/wilson/correlator"][()],
                self.result("files/u0/point-x0y0z0t0", "mesons", "wilson", "wilson"),
                0,
            )
            self.close(file["results/mesons/wilson/wilson/momenta"][()], [[0, 0, 0], [1, 2, 0]], 0)
            self.assertEqual(
                [json.loads(file[key][()]) for key in ("field", "parameters", "solves")],
                [record[key] for key in ("field", "parameters", "solves")],
            )
        time.sleep(1)
        self.batch()
        self.assertEqual(visible(self.folder / "out"), first)

    def test_ensemble_grows_from_its_last_field_and_keeps_fields_if_asked(self):
        job = SIMPLE.replace("files: in/*", "{dims: 4, beta: 5.9, therm: 2, skip: 1, count: 2}")
        self.prepare(job)
        self.batch()
        self.assertEqual(len(list(self.folder.glob("out/.state/chains/*"))), 1)
        self.assertEqual(self.batch(job=job.replace("count: 2", "count: 3"))["units_computed"], 1)
        self.assertEqual(self.batch(job=job.replace("count: 2", "count: 3, keep-fields: true"))["units_computed"], 0)
        for n, gauge in enumerate(self.session.generate(self.dims, 5.9, 3, therm=2, skip=1), 1):
            self.assertEqual(
                int(self.record(f"ensemble/000{n}/point-x0y0z0t0")["field"]["checksum"], 16), gauge.checksum
            )
            self.close(quarkd.read_gauge(self.folder / f"out/ensemble/000{n}/links.ildg"), gauge.links(), 0)

    def test_cancelling_a_user_stops_the_batch_and_the_next_run_resumes(self):
        self.prepare(CHAIN)
        words = [BIN / "quarkctl", "batch", "job.yaml", "--json", "--parallel", "2", "--server", self.daemon.address]
        with subprocess.Popen(words, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            while not list(self.folder.glob("out/.state/records/*")):
                self.assertIsNone(process.poll())
                time.sleep(0.001)
            # It has no job in the daemon for the cancellation to meet.
            process.send_signal(signal.SIGSTOP)
            while self.session.status()["jobs_running"]:
                time.sleep(0.001)
            self.quarkctl("cancel", "--user", str(os.getuid()))
            process.send_signal(signal.SIGCONT)
            stopped = json.load(process.stdout)
        self.assertEqual((process.returncode, stopped["failures"]), (1, []))
        self.assertIn("your own cancellation has ended this session", stopped["error"])
        self.assertLess(stopped["solves_computed"], 1008)
        self.assertEqual(self.batch()["solves_computed"], 1008 - stopped["solves_computed"])

    def test_killed_batch_gives_the_same_bytes(self):
        """1008 solves. The batch is killed three times, and its daemon once."""
        self.prepare(CHAIN)
        self.assertEqual(self.batch()["solves_computed"], 1008)
        wanted = visible(self.folder / "out")
        shutil.rmtree(self.folder / "out")
        daemon = Daemon(self.folder, *self.flags)
        self.addCleanup(daemon.stop)
        daemon.connect().close()
        words = [BIN / "quarkctl", "batch", "job.yaml", "--json", "--parallel", "3", "--server", daemon.address]

        def start_and_await(units):
            process = subprocess.Popen(
                words, cwd=self.folder, stdout=subprocess.PIPE, env=os.environ | {"QUARKD_RECONNECT_SECONDS": "60"}
            )
            while len(list(self.folder.glob("out/.state/records/*"))) < units:
                self.assertIsNone(process.poll())
                time.sleep(0.001)
            return process

        for units in 3, 10, 17:
            with start_and_await(units) as process:
                if units == 3:
                    process.send_signal(signal.SIGSTOP)
                    self.assertIn("another batch", self.batch(status=1)["error"])
                process.kill()
            self.assertLessEqual(visible(self.folder / "out").items(), wanted.items())
        done = len(list(self.folder.glob("out/.state/records/*")))
        with start_and_await(done + 2) as process:
            if not GRID:
                daemon.process.kill()
                daemon.process.wait()
                daemon.start()
            report = json.loads(process.stdout.read())
        self.assertEqual((report["status"], report["units_reused"], report["units_computed"]), ("ok", done, 42 - done))
        self.assertEqual(visible(self.folder / "out"), wanted)
        self.assertEqual(list(self.folder.glob("out/.state/scratch/*")), [])
