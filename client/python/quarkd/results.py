"""The output folder of a batch, as arrays. docs/results.md is the manual."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ._handle import described, lattice_text
from ._library import PathName
from ._records import READERS, Record, read_record
from .errors import BadFile, Invalid
from .named_array import NamedArray

# The channels whose mean is a meson: of quarks with four spins, and of staggered ones.
MESONS = {
    "pion": (["g5"], ["1"]),
    "rho": (["gx", "gy", "gz"], ["x", "y", "z"]),
    "a0": (["1"], []),
    "a1": (["gxgygt", "gxgzgt", "gygzgt"], []),
    "b1": (["gxgy", "gxgz", "gygz"], []),
}
STAGGERED = ("staggered", "asqtad", "hisq")


def _numerically(name: str) -> list[tuple[int, str]]:
    return [(int(digits or -1), letters) for digits, letters in re.findall("([0-9]*)([^0-9]*)", name)]


def _source_entry(parameters: Record) -> str:
    """A source's name is that of its entry, followed by its place and its hit."""
    place = "(-x[0-9]+y[0-9]+z[0-9]+t[0-9]+|-t[0-9]+)" if ":" in parameters["source"]["source"] else ""
    return re.sub(place + ("-hit[0-9]+$" if "hit" in parameters["source"] else "$"), "", parameters["name"])


def _describe(record: Record, result: Record) -> Record:
    """Gives what the job said of a result, without what tells the sources of one entry apart."""
    asked = record["parameters"]
    source = asked["source"] and {k: v for k, v in asked["source"].items() if k not in ("source", "hit", "corrects")}
    measurement = {k: v for k, v in asked["measurements"][result["measurement"]].items() if k != "quarks"}
    quarks = [asked["quarks"][name] for name in result["quarks"]]
    field = {k: v for k, v in record["field"].items() if k in ("links", "beta", "seed", "open")}
    return {"fields": field, "source": source, "measurement": measurement, "quarks": quarks}


class Ensemble(Mapping[str, NamedArray]):
    """The results on one group of fields. A key is SOURCE/MEASUREMENT/QUARK/OTHER, as far as those apply.

    `fields` has the names in numerical order, and `parameters` has, by key, what the job said.
    """

    def __init__(self, name: str, records: Mapping[str, Sequence[Record]]) -> None:
        self.name, self.fields = name, tuple(sorted(records, key=_numerically))
        about = [records[field][0]["field"] for field in self.fields]
        self.dims = tuple(about[0]["dims"])
        self.plaquette = NamedArray(np.array([a["plaquette"] for a in about]), {"field": self.fields}, name)
        self.parameters: dict[str, Record] = {}
        self._parts: dict[str, tuple[str | None, str, tuple[str, ...]]] = {}
        self._sources: dict[str, Record | None] = {}
        found: dict[str, dict[tuple[int, str], Record]] = {}
        for place, field in enumerate(self.fields):
            for record in records[field]:
                for result in record["results"]:
                    found.setdefault(self._key_of(record, result), {})[place, record["parameters"]["name"]] = result
        self._arrays = {key: self._stack(key, results) for key, results in found.items()}

    def _key_of(self, record: Record, result: Record) -> str:
        source = _source_entry(record["parameters"]) if record["parameters"]["source"] else None
        key = "/".join(([source] if source else []) + [result["measurement"], *result["quarks"]])
        self._parts[key] = source, result["measurement"], result["quarks"]
        asked, name, own = _describe(record, result), record["parameters"]["name"], record["parameters"]["source"]
        if self.parameters.setdefault(key, asked) != asked or self._sources.setdefault(name, own) != own:
            raise Invalid(f"{self.name} has {key} from two different jobs; run the batch to its end")
        return key

    def _stack(self, key: str, results: Mapping[tuple[int, str], Record]) -> NamedArray:
        """A source that a field lacks is NaN there."""
        first = next(iter(results.values()))
        sources = {name: n for n, name in enumerate(sorted({name for _, name in results}, key=_numerically))}
        values = np.full((len(self.fields), len(sources), *first["values"].shape), np.nan * first["values"].flat[0])
        for (place, name), result in results.items():
            if result["axes"] != first["axes"]:
                raise BadFile(f"{key} of {self.name} has other channels on {self.fields[place]}; run its batch again")
            values[place, sources[name]] = result["values"]
        asked = self.parameters[key]
        is_open = "open" in asked["fields"] or any("open" in str(q.get("boundary")).lower() for q in asked["quarks"])
        array = NamedArray(values, {"field": self.fields, "source": list(sources), **first["axes"]}, self.name, is_open)
        return array if self._parts[key][0] else array.mean_over("source")

    def __getitem__(self, key: str) -> NamedArray:
        if key not in self._arrays:
            raise KeyError(f"{self.name} has no {key}; it has {', '.join(self)}")
        return self._arrays[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return described(self, self.name, lattice_text(self.dims), f"{len(self.fields)} fields", " ".join(self))

    def _channels(self, key: str, name: str) -> list[str]:
        """Gives the channels of the result whose mean has this name, if there are any."""
        asked, known = self.parameters[key], self[key].axes["channel"]
        if name in known:
            return [name]
        if asked["measurement"]["measure"] != "mesons" or name not in MESONS:
            return []
        if name != "pion" and ("through-quark" in asked["source"] or "source-gamma" in asked["measurement"]):
            return []
        members = MESONS[name][asked["quarks"][0]["action"] in STAGGERED]
        return members if set(members) <= set(known) else []

    def _only_match(
        self, channel: str, source: str | None, measurement: str | None, quarks: str | Sequence[str] | None
    ) -> str:
        keys = [
            key
            for key, (own_source, own_measurement, own_quarks) in self._parts.items()
            if source in (None, own_source)
            and measurement in (None, own_measurement)
            and (
                quarks is None
                or (set(own_quarks) == {quarks} if isinstance(quarks, str) else own_quarks == tuple(quarks))
            )
        ]
        matches = [key for key in keys if "source" in self[key].axes and self._channels(key, channel)]
        if len(matches) > 1:
            raise Invalid(f"{', '.join(matches)} all have {channel!r}; choose with source, measurement or quarks")
        if not matches:
            raise Invalid(
                f"no such result of {self.name} has the channel {channel!r}; its results are {', '.join(self)}"
            )
        return matches[0]

    def correlator(
        self,
        channel: str,
        momentum: Sequence[int] = (0, 0, 0),
        *,
        source: str | None = None,
        measurement: str | None = None,
        quarks: str | Sequence[str] | None = None,
    ) -> NamedArray:
        """The samples of the summary: the real part by field and time, as the mean over the sources of an entry.

        The channel may be a meson's name. The keywords are needed only to choose among results that have it.
        Fields that have none of the sources are left out, and so are those that lack any of a rough entry's.
        """
        key = self._only_match(channel, source, measurement, quarks)
        values = (
            self[key].select(channel=self._channels(key, channel), momentum=momentum).mean_over("channel").values.real
        )
        present = ~np.isnan(values).any(axis=2)
        is_rough = self.parameters[key]["source"].keys() & {"rough-iterations", "rough-tol"}
        # The sources that correct a rough entry say how many it has.
        counts = [(self._sources[str(name)] or {}).get("corrects") for name in self[key].axes["source"]]
        if is_rough and len(counts) not in counts:
            raise Invalid(f"{key} lacks some of its rough sources, so its mean is biased; run the batch to its end")
        kept = present.all(axis=1) if is_rough else present.any(axis=1)
        if not kept.any():
            raise Invalid(f"the channel {channel!r} of {key} was not measured on any field")
        axes = {"field": np.compress(kept, self.fields).tolist(), "time": self[key].axes["time"]}
        return NamedArray(np.nanmean(values[kept], axis=1), axes, self.name, self[key].open)


def _read_field(folder: Path) -> list[Record]:
    records: list[Record] = []
    for ending in READERS:
        found = {} if records else {path.stem: read_record(path) for path in folder.glob(f"[!.]*{ending}")}
        records += [record for name, record in sorted(found.items()) if record and record["parameters"]["name"] == name]
    if len({record["field"]["checksum"] for record in records}) > 1:
        raise Invalid(f"{folder} has results of two different gauge fields; run the batch to its end")
    return records


def _without_copies(fields: Mapping[str, list[Record]]) -> dict[str, list[Record]]:
    """Of the files that hold the same links, the first with the most results stands for all."""
    best: dict[str, str] = {}
    for name in sorted(fields, key=lambda name: (-len(fields[name]), _numerically(name))):
        about = fields[name][0]["field"]
        best.setdefault(about["checksum"] if "file" in about else name, name)
    return {name: fields[name] for name in best.values()}


def load_results(folder: PathName) -> dict[str, Ensemble]:
    """Reads the `output` of a batch, in any of its formats. It needs no daemon.

    The keys are the names of the job's `fields`. One with several lattices gives such as `name/4x4x4x8` for each.
    """
    root, ensembles = Path(folder).expanduser(), {}
    for group in sorted(root.glob("[!.]*/")):
        lattices: dict[str, dict[str, list[Record]]] = {}
        for field in group.glob("[!.]*/") if group.name != "superseded" else ():
            if records := _read_field(field):
                lattices.setdefault(lattice_text(records[0]["field"]["dims"]), {})[field.name] = records
        for dims, fields in sorted(lattices.items()):
            name = f"{group.name}/{dims}" if len(lattices) > 1 else group.name
            ensembles[name] = Ensemble(name, _without_copies(fields))
    if not ensembles:
        raise Invalid(f"{root} holds no results; give the folder that a job file names as its output")
    return ensembles
