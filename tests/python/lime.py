"""LIME records and SciDAC fields, written from docs/formats.md."""

import struct
import zlib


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


def field(datatype, about, array, spins=4):
    """In single precision, on the whole lattice."""
    body, size = array.astype(">c8").tobytes(), 8 * array[0, 0, 0, 0].size
    private = (
        f"<datatype>{datatype}</datatype><precision>F</precision><spins>{spins}</spins><typesize>{size}</typesize>"
    )
    return (
        record("scidac-private-record-xml", private.encode())
        + record("scidac-record-xml", about.encode())
        + record("scidac-binary-data", body)
        + record("scidac-checksum", checksum(body, size))
    )
