"""SciDAC propagators, against a reader and a writer of the tests' own; and the commands that use them."""

import json
import re
from dataclasses import replace

import naive
import numpy as np
from lime import checksum, field, record, records
from support import STAGGERED, WILSON, Case

import quarkd
from quarkd import Source

ORIGIN = (1, 2, 3, 5)
MILC_ORDER = [3 * spin + colour for colour in range(3) for spin in range(4)]


def as_in_milc(columns):
    """g5 S g5, with the spin of the source running fastest."""
    if len(columns) == 3:
        return columns
    return (np.repeat(np.diag(naive.G5), 3).reshape(12, 1, 1, 1, 1, 1, 1) * (naive.G5 @ columns))[MILC_ORDER]


def file_start(about):
    return record("scidac-private-file-xml", b"<dims>4 6 4 8 </dims>") + record("scidac-file-xml", about.encode())


class Files(Case):
    def test_written_file_has_the_fields_and_their_checksums(self):
        path = self.folder / "é prop.lime"
        for action, bits, kind in (WILSON, 64, b"DiracFermion"), (STAGGERED, 32, b"ColorVector"):
            sources = self.gauge.sources(action, Source("wall", (0, 0, 0, 5)))
            solutions = self.gauge.propagator(action, sources)
            solutions.save(path, sources, bits, "a < b")
            found = list(records(path.read_bytes()))
            self.assertIn(b"<type>USQCD_" + kind + b"_Source_Sink_Pairs</type><info>a &lt; b</info>", found[1][1])
            self.assertIn(b"<hyperlower>0 0 0 5 </hyperlower><hyperupper>3 5 3 5 </hyperupper>", found[2][1])
            fields, stored = [body for name, body in found if name == "scidac-binary-data"], f">c{bits // 4}"
            for bodies, wanted in (
                (fields[::2], as_in_milc(sources.array)[:, 5]),
                (fields[1::2], as_in_milc(solutions.array)),
            ):
                self.close(np.frombuffer(b"".join(bodies), stored), wanted.astype(stored).ravel(), 0)
            sums = [body for name, body in found if name == "scidac-checksum"]
            for n, (body, stated) in enumerate(zip(fields, sums, strict=True)):
                self.assertIn(checksum(body, 3 * action.spins * bits // 4, 0 if n % 2 else 5 * 96), stated)
            self.close(self.session.load_propagator(path).array, solutions.array.astype(stored), 0)

    def check_file(self, data, quark, *options, **named):
        """It gives the quark's numbers, and its correlators both in Python and on the command line."""
        (self.folder / "p").write_bytes(data)
        stored = self.session.load_propagator(self.folder / "p", **named)
        self.close(stored.array, quark.array, 1e-7)
        printed = json.loads(self.quarkctl("contract", "p", "--json", *options).stdout)
        for name in "mesons", "nucleon":
            self.close(getattr(stored, name)(), getattr(quark, name)(), 1e-6)
            self.close(np.array(printed[name]["re"])[:, 0], getattr(quark, name)().real, 1e-6)

    def test_a_saved_propagator_gives_the_correlators_that_it_gave(self):
        for action, source in (
            (WILSON, Source(site=ORIGIN)),
            (replace(WILSON, boundary=(1, 1, 1, 1)), Source("wall", ORIGIN)),
            (STAGGERED, Source(site=ORIGIN)),
        ):
            sources = self.gauge.sources(action, source).gaussian(self.gauge, 1, 2)
            quark = self.gauge.propagator(action, sources)
            quark.save(self.folder / "own", sources)
            self.check_file((self.folder / "own").read_bytes(), quark)

    def test_milc_files_are_read_by_their_labels_and_in_their_convention(self):
        sources = self.gauge.sources(WILSON, Source(site=ORIGIN))
        quark = self.gauge.propagator(WILSON, sources)
        start = file_start("<type>USQCD_DiracFermion_ScalarSource_TwelveSink</type><info>quark.description</info>")
        sinks = [
            field("USQCD_F3_DiracFermion", f"<usqcdPropInfo><spin>{n % 4}</spin><color>{n // 4}</color>", column)
            for n, column in enumerate(as_in_milc(quark.array))
        ]
        source = field("USQCD_F3_Complex", "<usqcdSourceInfo>", sources.array[0, ..., 0, :1])
        self.check_file(start + source + b"".join(sinks), quark, "--antiperiodic", periodic=False)

        # Such a file does not give the quark's boundary, which the nucleon needs from there on.
        nucleon = self.session.load_propagator(self.folder / "p").nucleon()
        self.close(nucleon[:, :3], quark.nucleon()[:, :3], 1e-6)
        self.assertTrue(np.isnan(nucleon[:, 3:]).all())
        unknown = file_start(
            "<type>USQCD_DiracFermion_ScalarSource_TwelveSink</type>quark.description\nsource.description = \n"
        )
        (self.folder / "p").write_bytes(
            unknown + field("USQCD_F3_Complex", "<usqcdSourceInfo>", self.noise(1)) + b"".join(sinks)
        )
        with self.refused("does not say where its source was"):
            self.session.load_propagator(self.folder / "p")
        (self.folder / "p").write_bytes(start + source + b"".join(sinks[:-1] + sinks[:1]))
        with self.refused("each spin and colour once", quarkd.BadFile):
            self.session.load_propagator(self.folder / "p")

    def test_a_milc_text_file_is_read_and_needs_its_origin(self):
        for action, magic in (WILSON, 12781), (STAGGERED, 23209):
            quark, lines = self.gauge.propagator(action, Source(site=ORIGIN)), [f'{magic}\n"today"\n4 6 4 8']
            for n, column in enumerate(as_in_milc(quark.array)):
                lines += [f"{n % 4} {n // 4}" if action is WILSON else str(n)]
                lines += [f"{z.real:.8e}\t{z.imag:.8e}" for z in column.ravel()]
            text = "\n".join([*lines, ""]).encode()
            self.check_file(text, quark, "--origin", "1,2,3,5", "--antiperiodic", origin=ORIGIN, periodic=False)
            self.assertIn("give --origin", self.quarkctl("contract", "p", status=2).stderr)
            with self.refused("give the origin"):
                self.session.load_propagator(self.folder / "p")

    def test_chroma_files_are_read_with_their_source_and_boundary(self):
        about = "<Propagator><t_srce>1 2 3 5</t_srce><boundary>1 1 1 1</boundary></Propagator>"
        for action in WILSON, STAGGERED:
            quark = self.gauge.propagator(replace(action, boundary=(1, 1, 1, 1)), Source(site=ORIGIN))
            columns = quark.array.reshape(action.spins, 3, *self.dims[::-1], action.spins, 3)
            whole = field("Lattice", about, np.einsum("jbtzyxia->tzyxijab", columns), action.spins)
            self.check_file(file_start("<propagator/>") + whole, quark)
            (self.folder / "p").write_bytes(file_start("<propagator/>") + whole.replace(b"boundary", b"anything"))
            self.assertTrue(np.isnan(self.session.load_propagator(self.folder / "p").nucleon()[:, 3:]).all())

    def test_a_heavy_quark_is_not_rounded_to_zero(self):
        sources = self.gauge.sources(STAGGERED, Source())
        tiny = self.columns(1e-42 * self.noise(3, count=3), STAGGERED)
        with self.refused("too small for 32 bits"):
            tiny.save(self.folder / "p", sources, 32)

    def test_damaged_files_are_refused_with_the_cause(self):
        path = self.folder / "prop"
        sources = self.gauge.sources(STAGGERED, Source())
        self.gauge.propagator(STAGGERED, sources).save(path, sources)
        data = path.read_bytes()
        ends = [m.start() for m in re.finditer(b"\x45\x67\x89\xab\x00\x01", data)]
        cases = [(data[:size], "truncated") for size in [*ends, len(data) - 200, len(data) // 2]]
        cases += [
            (data[:-999] + bytes([data[-999] ^ 1]) + data[-998:], "checksum mismatch"),
            (b"text" * 100, "no LIME record"),
        ]
        cases += [(data.replace(b"<dims>4 6 4 8 </dims>", b"<dims>400 600 4 8 </d"), "this lattice needs")]
        for damaged, words in cases:
            path.write_bytes(damaged)
            with self.refused(words, quarkd.BadFile):
                self.session.load_propagator(path)
        quarkd.write_gauge(path, self.links, "ildg")
        with self.refused("not a SciDAC propagator", quarkd.BadFile):
            self.session.load_propagator(path)

    def test_commands_agree_with_the_library(self):
        quarkd.write_gauge(self.folder / "u", self.links, "nersc")
        words = "--gauge u --links coulomb --action wilson --mass 0.3 --source momentum:3,1,0,-1"
        words += " --operator-links stout:0.1,2+twist:0,0.5,0,0"
        words += " --smear-source gaussian:1,2 --smear-links hyp --smear-sink wall --save p --json"
        self.assertIn("wall sink has no momentum", self.quarkctl("propagator", *words.split(), status=2).stdout)
        printed = json.loads(
            self.quarkctl("propagator", *words.replace("sink wall", "sink gaussian:1,1").split()).stdout
        )
        fixed = self.gauge.fixed("coulomb")
        source = fixed.sources(WILSON, Source("wall", (0, 0, 0, 3), (1, 0, -1))).gaussian(fixed.hyp(), 1, 2)
        quark = fixed.stout(0.1, 2).twisted((0, 0.5, 0, 0)).propagator(WILSON, source)
        self.close(printed["pion"], quark.gaussian(fixed.hyp(), 1, 1).mesons()[15].real, 1e-8)
        printed = json.loads(self.quarkctl("contract", "p", "--json").stdout)
        self.close((printed["mesons"]["re"] + 1j * np.array(printed["mesons"]["im"]))[:, 0], quark.mesons(), 1e-8)
        self.assertIn("noise around 0", printed["left_out"])
        printed = json.loads(
            self.quarkctl(
                "gauge", "transform", "u", "--links", "landau:1e-18+flow:0.02,2", "--out", "v.npy", "--json"
            ).stdout
        )
        self.close(printed["flow"]["charge"], self.gauge.flow(0.02, 2).charge, 1e-12)
        self.close(np.load(self.folder / "v.npy"), self.gauge.fixed("landau", 1e-18).flow(0.02, 2).gauge.links())
        self.close(printed["fixing"]["theta"], naive.theta(self.gauge.fixed("landau", 1e-18).links(), 4), 1e-4)
        self.assertIn(
            "needs 2 numbers", self.quarkctl("gauge", "transform", "u", "--links", "stout:0.1", status=2).stderr
        )
