"""No output option destroys or exposes a file, and each writes the format that its name promises."""

import json
import os
import resource
import signal
import stat
import subprocess

import numpy as np
from support import BIN, STAGGERED, Case

import quarkd

OPERATOR = "--gauge u --action staggered --mass 0.3"
COMMANDS = (
    f"solve {OPERATOR} --in b --out",
    f"apply {OPERATOR} --in b --out",
    f"propagator {OPERATOR} --source point:0,0,0,0 --save",
    f"eigen {OPERATOR} --count 1 --save",
    "gauge convert u --format ildg --out",
    "gauge transform u --links hyp --out",
    "gauge fatten u --action asqtad --out",
    "gauge force u --gauge-action wilson --beta 6 --out",
)


class Outputs(Case):
    dims = (4, 4, 4, 4)

    def setUp(self):
        super().setUp()
        quarkd.write_gauge(self.folder / "u", self.links, "nersc")
        with (self.folder / "b").open("wb") as file:
            np.save(file, self.noise(3))

    def contents(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def test_an_input_or_a_protected_file_is_never_the_output(self):
        (self.folder / "alias").symlink_to("u")
        (self.folder / "old").write_text("precious")
        (self.folder / "old").chmod(0o444)
        before = self.contents()
        for command in COMMANDS:
            for name in "u", "./alias":
                self.assertIn("an input of this command", self.quarkctl(*command.split(), name, status=2).stderr)
            self.assertIn("write-protected", self.quarkctl(*command.split(), "old", status=1).stderr)
        self.assertIn("an input", self.quarkctl(*COMMANDS[0].split(), "b", status=2).stderr)
        self.assertIn("write-protected", self.quarkctl("trace", "--out", "old", status=1).stderr)
        self.assertEqual(self.contents(), before)

    def test_neither_a_force_nor_a_spinor_replaces_a_gauge_file_even_a_truncated_one(self):
        for name in "ildg", "milc", "nersc":
            quarkd.write_gauge(self.folder / "whole", self.links, name)
            (self.folder / "part").write_bytes((self.folder / "whole").read_bytes()[:-2000])
            before = self.contents()
            for command in COMMANDS[0], "gauge force u --gauge-action wilson --beta 6 --out":
                for out in "whole", "part":
                    self.assertIn("holds a gauge field", self.quarkctl(*command.split(), out, status=1).stderr)
            self.assertEqual(self.contents(), before)

    def test_the_library_writes_nothing_else_over_a_gauge_file(self):
        before, sources = self.contents(), self.gauge.sources(STAGGERED, quarkd.Source())
        for attempt in (lambda path: sources.save(path, sources), self.gauge.eigen(STAGGERED, 1).save):
            with self.refused("holds a gauge field", quarkd.Error):
                attempt(self.folder / "u")
        self.assertEqual(self.contents(), before)

    def test_a_file_behind_a_link_survives_a_full_disk(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        (self.folder / "old").write_text("precious")
        (self.folder / "link").symlink_to("old")
        before, words = self.contents(), [BIN / "quarkctl", "gauge", "convert", "u", "--format", "npy", "--out", "link"]
        done = subprocess.run(words, cwd=self.folder, preexec_fn=limit_files, capture_output=True, text=True)
        self.assertEqual((done.returncode, self.contents()), (1, before), done.stderr)
        subprocess.run(words, cwd=self.folder, check=True, capture_output=True)
        self.assertEqual(os.readlink(self.folder / "link"), "old")
        self.close(np.load(self.folder / "old"), self.links, 0)

    def test_a_replaced_file_keeps_its_mode(self):
        for number, command in enumerate(COMMANDS):
            path = self.folder / f"old{number}"
            path.touch(0o600)
            self.quarkctl(*command.split(), path)
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
            self.assertGreater(path.stat().st_size, 0)

    def test_the_ending_chooses_the_format_or_is_refused(self):
        for command, name, wanted in (
            ("gauge generate --dims 4 --beta 6 --therm 1", "a.ildg", "ildg"),
            ("gauge generate --dims 4 --beta 6 --therm 1", "a.MILC", "milc"),
            ("gauge transform u --links hyp", "b.nersc", "nersc"),
            ("gauge transform u --links hyp", "b.openqcd", "openqcd"),
            ("gauge transform u --links hyp", "b", "npy"),
        ):
            self.quarkctl(*command.split(), "--out", name)
            self.assertEqual(json.loads(self.quarkctl("gauge", "info", name, "--json").stdout)["format"], wanted)
        self.assertIn(b"ildg-data-lfn", (self.folder / "a.ildg").read_bytes())
        for command, name in (COMMANDS[0], "x.lime"), (COMMANDS[2], "p.npy"), (COMMANDS[5], "v.scidac"):
            self.assertIn("ending", self.quarkctl(*command.split(), name, status=2).stderr)
