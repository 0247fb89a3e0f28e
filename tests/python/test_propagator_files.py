"""SciDAC propagators, against a reader and a writer of the tests' own; and the commands that use them."""

import json
import re
import struct
import zlib

import naive
import numpy as np
from support import STAGGERED, WILSON, Case

import quarkd
from quarkd import Source


def records(data):
    offset = 0
    while offset < len(data):
        magic, _, _, size, kind = struct.unpack_from(">IHHQ128s", data, offset)
        assert magic == 0x456789AB
        yield kind.rstrip(b"\0").decode(), data[offset + 144 : offset + 144 + size]
        offset += 144 + (size + 7) // 8 * 8


def record(kind, body):
    return struct.pack(">IHHQ128s", 0x456789AB, 1, 0, len(body), kind.encode()) + body + bytes(-len(body) % 8)


def checksum(body, site_bytes, first=0):
    """A part of the lattice keeps the sites' numbers in the whole."""
    sums = [0, 0]
    for site, start in enumerate(range(0, len(body), site_bytes), first):
        crc = zlib.crc32(body[start : start + site_bytes])
        sums = [s ^ (crc << site % n | crc >> 32 - site % n) & 0xFFFFFFFF for s, n in zip(sums, (29, 31), strict=True)]
    return "<suma>{:x}</suma><sumb>{:x}</sumb>".format(*sums).encode()


def field(datatype, about, array):
    body = array.astype(">c8").tobytes()
    head = record("scidac-private-record-xml", f"<datatype>{datatype}</datatype><precision>F</precision>".encode())
    return (
        head
        + record("scidac-record-xml", about)
        + record("scidac-binary-data", body)
        + record("scidac-checksum", checksum(body, 8 * array[0, 0, 0, 0].size))
    )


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
            self.assertEqual(fields[::2], [column[5].astype(stored).tobytes() for column in sources.array])
            self.assertEqual(fields[1::2], [column.astype(stored).tobytes() for column in solutions.array])
            sums = [body for name, body in found if name == "scidac-checksum"]
            for n, (body, stated) in enumerate(zip(fields, sums, strict=True)):
                self.assertIn(checksum(body, 3 * action.spins * bits // 4, 0 if n % 2 else 5 * 96), stated)
            self.close(self.session.load_propagator(path).array, solutions.array.astype(stored), 0)

    def test_other_codes_files_are_read(self):
        path, columns = self.folder / "other", self.noise(4, 3, count=12).astype("c8")
        start = record("scidac-private-file-xml", b"<dims>4 6 4 8 </dims>")
        whole = np.einsum("jbtzyxia->tzyxijab", columns.reshape(4, 3, *columns.shape[1:]))
        path.write_bytes(
            start
            + record("scidac-file-xml", b"<propagator/>")
            + field("QDP_F3_DiracPropagator", b"<Propagator/>", whole)
        )
        self.close(self.session.load_propagator(path).array, columns, 0)
        source = field("USQCD_F3_Complex", b"<usqcdSourceInfo></usqcdSourceInfo>", self.noise(1))
        sinks = b"".join(
            field("USQCD_F3_DiracFermion", b"<usqcdPropInfo></usqcdPropInfo>", column) for column in columns
        )
        path.write_bytes(
            start + record("scidac-file-xml", b"USQCD_DiracFermion_ScalarSource_TwelveSink") + source + sinks
        )
        self.close(self.session.load_propagator(path).array, columns, 0)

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
        printed = json.loads(self.quarkctl("propagator", *words.split()).stdout)
        fixed = self.gauge.fixed("coulomb")
        source = fixed.sources(WILSON, Source("wall", (0, 0, 0, 3), (1, 0, -1))).gaussian(fixed.hyp(), 1, 2)
        quark = fixed.stout(0.1, 2).twisted((0, 0.5, 0, 0)).propagator(WILSON, source)
        self.close(printed["pion"], quark.wall_sink().mesons()[15].real, 1e-8)
        printed = json.loads(self.quarkctl("contract", "p", "--origin", "0,0,0,3", "--json").stdout)
        for name in "mesons", "nucleon":
            self.close((printed[name]["re"] + 1j * np.array(printed[name]["im"]))[:, 0], getattr(quark, name)(), 1e-8)
        printed = json.loads(
            self.quarkctl(
                "gauge", "transform", "u", "--links", "landau:1e-18+flow:0.02,2", "--out", "v.npy", "--json"
            ).stdout
        )
        self.close(printed["flow"]["charge"], self.gauge.flow(0.02, 2).charge, 1e-12)
        self.close(np.load(self.folder / "v.npy"), self.gauge.fixed("landau", 1e-18).flow(0.02, 2).gauge.links())
        self.close(printed["fixing"]["theta"], naive.theta(self.gauge.fixed("landau", 1e-18).links(), 4), 1e-4)
        self.assertIn("joined by +", self.quarkctl("gauge", "transform", "u", "--links", "stout:0.1", status=2).stderr)
