"""A batch reads its saved propagators in place of solving, and gets the numbers that solving gives."""

import shutil

from batch_support import BatchCase, visible

JOB = """\
output: out
format: json
fields: {name: f, files: in/*}
quarks:
  - {name: w, action: wilson, mass: 0.3}
  - {name: t, action: twisted-mass, mass: 0.3, mu: [0.1, 0.2]}
  - {name: s, action: staggered, mass: 0.3}
sources:
  - {name: p, source: "point:1,0,2,3", smear-source: "gaussian:1,2"}
  - {name: m, source: "momentum:1,1,0,0"}
measurements:
  - {measure: propagator}
"""
MORE = """\
  - {measure: mesons, momenta: [[0, 0, 0], [1, 0, 0]]}
  - {measure: nucleon, sources: p, smear-sink: "gaussian:1,1"}
"""
SMALL = """\
output: out
format: json
fields: {name: f, files: in/*}
quarks: {name: w, action: wilson, mass: 0.3}
sources: {name: p, source: "point:0,0,0,0"}
measurements:
  - {measure: propagator}
"""
MESONS = "  - {measure: mesons}\n"
FILE = "out/f/u0/p-x0y0z0t0.propagator.w.lime"


class Saved(BatchCase):
    def counts(self, job, *words):
        report = self.batch(*words, job=job)
        return report["solves_computed"], report["solves_saved"]

    def assert_as_if_solved(self):
        found = visible(self.folder / "out")
        shutil.rmtree(self.folder / "out")
        self.assertEqual(self.batch()["solves_saved"], 0)
        self.assertEqual(visible(self.folder / "out"), found)

    def test_new_measurements_give_the_same_bytes_and_leave_the_files_in_place(self):
        self.prepare(JOB)
        self.assertEqual(self.counts(JOB), (78, 0))
        files = {path: path.stat().st_ino for path in self.folder.glob("out/f/u0/*.lime")}
        planned = self.batch("--dry-run", job=JOB + MORE)
        self.assertEqual((planned["solves_saved"], {name[-4:] for name in planned["will_move"]}), (78, {"json"}))
        self.assertEqual(self.counts(JOB + MORE), (planned["solves"] - 78, 78))
        self.assertEqual({path: path.stat().st_ino for path in self.folder.rglob("*.lime")}, files)
        self.assertEqual(self.batch()["units_computed"], 0)
        self.assertEqual(self.record("f/u0/m-t1")["parameters"]["quarks"]["t-0.2"]["mu"], 0.2)
        self.assert_as_if_solved()

    def test_a_sequential_source_reads_both_of_its_propagators(self):
        self.prepare(SMALL)
        self.batch()
        through = SMALL.replace("name: p,", "name: q, through-quark: w, through-time: 2,")
        self.assertEqual(self.counts(through), (12, 12))
        self.assertEqual(self.counts(through + MESONS), (0, 24))
        self.assert_as_if_solved()

    def test_a_superseded_file_still_serves(self):
        self.prepare(SMALL)
        self.batch()
        without = SMALL.replace("propagator", "mesons")
        self.assertEqual(self.counts(without), (0, 12))
        self.assertFalse((self.folder / FILE).exists())
        self.assertEqual(self.counts(without.replace("name: w", "name: light") + "  - {measure: nucleon}\n"), (0, 12))
        self.assertEqual(self.batch(job=SMALL)["units_computed"], 0)
        self.assertTrue((self.folder / FILE).exists())

    def test_a_file_of_other_numbers_never_serves(self):
        self.prepare(SMALL)
        self.batch()
        for old, new in [
            ("0.3", "0.31"),
            ("0.3", "0.3, tol: 1e-11"),
            ("0.3", "0.3, operator-links: hyp"),
            ("in/*", "in/*, links: hyp"),
            ('0,0"', '0,0", smear-source: "gaussian:1,1"'),
        ]:
            self.assertEqual(self.counts(SMALL.replace(old, new).replace("propagator", "mesons")), (12, 0))
        shutil.copy(self.folder / "in/u0", self.folder / "first")
        self.quarkctl("gauge", "transform", "first", "--links", "hyp", "--format", "ildg", "--out", "in/u0")
        self.assertEqual(self.counts(SMALL + MESONS), (12, 0))

    def test_noise_is_solved_again_when_mesons_link_its_spins(self):
        noise = SMALL.replace('"point:0,0,0,0"', '"z4:0", dilution: spin')
        self.prepare(noise)
        self.batch()
        self.assertEqual(self.counts(noise + "  - {measure: loops}\n"), (0, 4))
        self.assertEqual(self.counts(noise + MESONS), (4, 0))
        self.assertEqual(self.counts(noise + MESONS + "  - {measure: loops}\n"), (0, 4))
        self.assert_as_if_solved()

    def test_a_damaged_file_is_solved_for_and_written_again(self):
        self.prepare(SMALL)
        self.batch()
        data = (self.folder / FILE).read_bytes()
        middle = len(data) - 10000
        (self.folder / FILE).write_bytes(data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :])
        self.assertEqual(self.counts(SMALL + MESONS), (12, 0))
        self.assertEqual((self.folder / FILE).read_bytes(), data)

    def test_32_bits_serve_only_where_they_have_the_digits(self):
        short = SMALL.replace("propagator", "propagator, bits: 32")
        self.prepare(short)
        self.batch()
        self.assertEqual(self.counts(short + MESONS), (0, 12))
        self.assertEqual(self.record("f/u0/p-x0y0z0t0")["solves"]["w"]["rounded_to_bits"], 32)
        rounded = self.result("f/u0/p-x0y0z0t0", "mesons", "w", "w")
        self.assertEqual(self.counts(SMALL + MESONS), (12, 0))
        self.close(rounded, self.result("f/u0/p-x0y0z0t0", "mesons", "w", "w"), 2e-7)
        tight = short.replace("0.3", "0.3, tol: 1e-13")
        self.assertEqual([self.counts(job) for job in (tight, tight + MESONS)], [(12, 0), (12, 0)])
