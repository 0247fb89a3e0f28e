"""Reads one file of a batch, in any of its formats, into the form of the JSON one with arrays for its numbers."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ._library import Complex
from .errors import BadFile

Record = dict[str, Any]
OF_FLOW = ("plaquette_energy", "clover_energy", "charge")


def _correlators(
    measurement: str,
    quarks: Iterable[str],
    channels: Iterable[str],
    momenta: Iterable[Iterable[float | str]],
    values: Complex,
) -> Record:
    axes: Record = {"channel": tuple(channels), "momentum": tuple(tuple(map(int, p)) for p in momenta)}
    axes["time"] = tuple(range(np.shape(values)[-1]))
    return {"measurement": measurement, "quarks": tuple(quarks), "axes": axes, "values": values}


def _flow(measurement: str, columns: Record) -> Record:
    axes = {"channel": OF_FLOW, "time": tuple(float(f"{t:.12g}") for t in columns["time"])}
    return {"measurement": measurement, "quarks": (), "axes": axes, "values": np.array([columns[n] for n in OF_FLOW])}


def _from_json(path: Path) -> Record | None:
    text = path.read_bytes()
    if not text.startswith(b'{"format": '):
        return None
    record = json.loads(text)
    results = [
        _correlators(
            r["measurement"],
            r["quarks"],
            r["channels"],
            r["momenta"],
            np.array(r["re"], float) + 1j * np.array(r["im"], float),
        )
        if "re" in r
        else _flow(r["measurement"], r)
        for r in record["results"]
        if "file" not in r
    ]
    return dict(record, results=results)


def _from_rows(measurement: str, quarks: list[str], rows: list[list[str]], length: int) -> Record:
    channels = {name: n for n, name in enumerate(dict.fromkeys(row[0] for row in rows))}
    momenta = {p: n for n, p in enumerate(dict.fromkeys(tuple(row[1:4]) for row in rows))}
    values = np.full((len(channels), len(momenta), length), complex(np.nan, np.nan))
    for channel, *p, t, re, im in rows:
        values[channels[channel], momenta[tuple(p)], int(t)] = complex(float(re), float(im))
    if len(rows) % length:
        raise ValueError("a correlator lacks some of its times")
    return _correlators(measurement, quarks, channels, momenta, values)


def _from_tsv(path: Path) -> Record | None:
    text = path.read_bytes()
    if not text.startswith(b"# format: "):
        return None
    if not text.endswith(b"\n"):
        raise ValueError("it ends within a line")
    lines = [line.decode() for line in text.splitlines()]
    comments = (line[2:].split(": ", 1) for line in lines if line.startswith("# "))
    record = {key: json.loads(value) for key, value in comments}
    heading, *rows = (line.split("\t") for line in lines if line and not line.startswith("# "))
    if heading[0] == "time":
        columns = dict(zip(heading, np.array(rows, float).T, strict=True))
        return dict(record, results=[_flow(record["parameters"]["name"], columns)])
    by_result: dict[tuple[str, ...], list[list[str]]] = {}
    for row in rows:
        by_result.setdefault(tuple(row[:3] if row[2] != "-" else row[:2]), []).append(row[3:])
    length = record["field"]["dims"][3]
    return dict(record, results=[_from_rows(name, quarks, own, length) for (name, *quarks), own in by_result.items()])


def _from_hdf5(path: Path) -> Record | None:
    import h5py

    results = []

    def add(name: str, group: h5py.HLObject) -> None:
        measurement, *quarks = name.split("/")
        if isinstance(group, h5py.Group) and isinstance(group.get("correlator"), h5py.Dataset):
            parts = json.loads(group["channels"][()]), group["momenta"][()], group["correlator"][()]
            results.append(_correlators(measurement, quarks, *parts))
        elif isinstance(group, h5py.Group) and isinstance(group.get("charge"), h5py.Dataset):
            results.append(_flow(measurement, group))

    with h5py.File(path) as file:
        if "results" not in file or "parameters" not in file:
            return None
        file["results"].visititems(add)
        return {key: json.loads(file[key][()]) for key in ("field", "parameters")} | {"results": results}


# The first that a unit has is read.
READERS = {".json": _from_json, ".tsv": _from_tsv, ".h5": _from_hdf5}


def read_record(path: Path) -> Record | None:
    """Gives None for a file that is no record, such as one of the user's own."""
    try:
        return READERS[path.suffix](path)
    except (ValueError, LookupError, OSError) as cause:
        raise BadFile(f"{path} is damaged ({cause}); run its batch again to restore it", "bad_file") from cause
