"""A batch destroys nothing that is finished, and takes over the folders of release 0.1.0."""

import json
import shutil
from pathlib import Path

import naive
import numpy as np
from batch_support import SIMPLE, SUMMARIES, BatchCase, visible
from support import STAGGERED, WILSON

import quarkd

SAVING = SIMPLE.replace("\n  measure: mesons", " [{measure: mesons, fit: [0, 1]}, {measure: propagator, bits: 32}]")
RELEASE = Path(__file__).resolve().parents[1] / "releases/0.1.0"


class Results(BatchCase):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"

    def superseded(self):
        """The files of each job that has been moved aside, by the text of that job."""
        found = [visible(folder) for folder in self.out.glob("superseded/*")]
        return {files.pop("job.yaml", b"").decode(): files for files in found}

    def test_results_stay_while_their_gauge_file_is_away_or_unreadable(self):
        self.prepare(SAVING, 3)
        summary, files = self.batch()["summary"], visible(self.out)
        (self.folder / "in/u1").rename(self.folder / "tape")
        report = self.batch()
        self.assertEqual((report["away"], report["summary"], visible(self.out)), (["in/u1"], summary, files))
        data = (self.folder / "in/u0").read_bytes()
        for damaged in data[:5000], data[:5000] + b"x" + data[5001:]:
            (self.folder / "in/u0").write_bytes(damaged)
            report = self.batch(status=1)
            self.assertEqual([failure["field"] for failure in report["failures"]], ["u0"])
            now = visible(self.out)
            self.assertIn(b"1 of the fields or units failed", now["report.html"])
            self.assertEqual((report["summary"], now | {"report.html": files["report.html"]}), (summary, files))
        shutil.rmtree(self.folder / "in")
        self.assertEqual((self.batch()["summary"], visible(self.out), self.superseded()), (summary, files, {}))

    def test_an_edited_job_moves_the_old_results_aside_and_can_have_them_back(self):
        self.prepare(SAVING, 3)
        self.batch()
        old, edited = visible(self.out), SAVING.replace("0.3", "0.4").replace("in/*", "in/u[01]")
        planned = self.batch("--dry-run", job=edited)
        self.assertEqual((set(planned["will_move"]), visible(self.out)), (set(old) - SUMMARIES, old))
        self.assertEqual(self.batch()["moved"], len(old))
        new = visible(self.out)
        self.assertEqual(set(new), {name for name in old if "u2" not in name})
        self.assertFalse(set(new.values()) & set(old.values()))
        self.assertEqual(self.superseded(), {SAVING: old})
        self.assertEqual(self.batch(job=SAVING)["units_computed"], 0)
        self.assertEqual((visible(self.out), self.superseded()[edited]), (old, new))

    def test_old_results_stay_in_place_until_their_replacement_exists(self):
        self.prepare(SAVING, 2)
        self.batch()
        old = visible(self.out)
        self.batch(job=SAVING.replace("0.3", "0.4\n    max-iterations: 1"), status=1)
        self.assertEqual((visible(self.out), self.superseded()), (old, {}))

    def test_the_links_of_another_ensemble_move_aside(self):
        job = SIMPLE.replace("files: in/*", "{dims: 4, beta: 5.9, therm: 2, keep-fields: true}")
        self.prepare(job)
        self.batch()
        old = visible(self.out)
        self.batch(job=job.replace("5.9", "6").replace(", keep-fields: true", ""))
        self.assertIn("ensemble/0001/links.ildg", set(old) - set(visible(self.out)))
        del old["masses.tsv"]  # It has no rows in either job.
        self.assertEqual(self.superseded(), {job: old})

    def test_the_users_own_files_are_left_alone_or_kept(self):
        self.prepare(SIMPLE)
        self.batch()
        (self.out / "files/u0/notes.txt").write_text("mine")
        (self.out / "files/u0/point-x0y0z0t0.json").write_text("edited")
        self.batch(job=SIMPLE.replace("0.3", "0.4"))
        self.assertEqual(visible(self.out)["files/u0/notes.txt"], b"mine")
        self.assertEqual(self.superseded()[SIMPLE]["files/u0/point-x0y0z0t0.json"], b"edited")


class FirstRelease(BatchCase):
    """The files are those that the release wrote: see tests/releases/README.md."""

    def setUp(self):
        super().setUp()
        shutil.copytree(RELEASE, self.folder, dirs_exist_ok=True)
        self.out, self.small = self.folder / "out", self.session.load(self.folder / "small.ildg")

    def test_its_propagator_and_its_space_open_whole(self):
        quark = self.small.propagator(WILSON, quarkd.Source(site=(1, 0, 1, 1)))
        path = self.out / "small/small.ildg/plain-x1y0z1t1.keep.w.lime"
        # The file does not say whether the quark was periodic, which decides the sign of the last slice.
        unsigned = self.session.load_propagator(path).nucleon()
        self.close(unsigned[:, :-1], quark.nucleon()[:, :-1], 1e-6)
        self.assertTrue(np.isnan(unsigned[:, -1]).all())
        stored = self.session.load_propagator(path, periodic=False)
        self.close(stored.array, quark.array, 1e-7)
        self.close(stored.nucleon(), quark.nucleon(), 1e-6)
        values = self.small.load_space(STAGGERED, self.folder / "space.lime").values
        self.close(values, self.small.eigen(STAGGERED, 2, tolerance=1e-10).values, 1e-6)

    def test_its_sound_units_are_kept_and_the_others_are_redone(self):
        (self.out / "masses.tsv").write_text("mine")
        old = visible(self.out)
        report = self.batch()
        self.assertEqual((report["units_reused"], report["units_computed"]), (1, 1))
        new = visible(self.out)
        changed = {name: data for name, data in old.items() if new[name] != data}
        self.assertEqual(set(changed), {"small/small.ildg/twisted-x0y0z0t0.json", "summary.tsv", "masses.tsv"})
        self.assertEqual(visible(self.out / "superseded/earlier"), changed)
        self.assertEqual(self.batch()["units_computed"], 0)

    def test_its_folder_loads_as_arrays(self):
        wanted = self.small.propagator(WILSON, quarkd.Source(site=(1, 0, 1, 1))).mesons()[quarkd.G5].real
        self.close(quarkd.load_results(self.out)["small"].correlator("pion", source="plain"), [wanted], 1e-8)

    def test_its_heavy_quark_is_redone(self):
        quarkd.write_gauge(self.folder / "free.npy", naive.unit_links((2, 2, 2, 32)), "npy")
        path = "heavy/free/free.npy/point-x0y0z0t0.json"
        old = (self.folder / path).read_text()
        self.assertEqual(json.loads(self.quarkctl("batch", "heavy.yaml", "--json").stdout)["units_computed"], 1)
        self.assertEqual((self.folder / path.replace("/", "/superseded/earlier/", 1)).read_text(), old)
        pion = np.array(json.loads((self.folder / path).read_text())["results"][0]["re"][0][0])
        self.close(np.log(pion[2:12:2] / pion[4:14:2]) / 2, np.full(5, 2 * np.arcsinh(3)), 1e-5)
