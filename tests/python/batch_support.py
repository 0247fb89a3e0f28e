"""What the tests of quarkctl batch share."""

import json

import naive
import numpy as np
from support import Case

import quarkd

SIMPLE = """\
output: out
format: json
fields:
  files: in/*
quarks:
  - action: wilson
    mass: 0.3
sources:
  source: point:0,0,0,0
measurements:
  measure: mesons
"""

SUMMARIES = {"summary.tsv", "masses.tsv", "report.html"}


def visible(folder):
    """The contents of the files by name, without the batch's state and what it has moved aside."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(name): (folder / name).read_bytes() for name in names if name.parts[0] not in (".state", "superseded")}


class BatchCase(Case):
    flags = ("--deterministic-reduce", "1")
    dims = (4, 4, 4, 4)

    def prepare(self, job, count=1):
        """The first field is the class's own."""
        (self.folder / "in").mkdir(exist_ok=True)
        (self.folder / "job.yaml").write_text(job)
        fields = [naive.random_su3(np.random.default_rng(n + 1), (*self.dims[::-1], 4), 0.35) for n in range(count)]
        for n, links in enumerate(fields):
            quarkd.write_gauge(self.folder / f"in/u{n}", links, ("ildg", "nersc", "npy")[n % 3])
        return fields

    def batch(self, *words, job=None, status=0):
        if job:
            (self.folder / "job.yaml").write_text(job)
        return json.loads(self.quarkctl("batch", "job.yaml", "--json", *words, status=status).stdout)

    def record(self, path):
        return json.loads((self.folder / "out" / f"{path}.json").read_text())

    def result(self, path, measurement, *quarks):
        """A correlator is an array, with NaN for what was not measured."""
        (found,) = (
            r for r in self.record(path)["results"] if r["measurement"] == measurement and r["quarks"] == list(quarks)
        )
        return (np.array(found["re"], float) + 1j * np.array(found["im"], float)).squeeze() if "re" in found else found
