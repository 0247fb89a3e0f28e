"""The figures of docs/performance.md for batches, measurements and other codes' layouts. It needs numpy."""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from daemon import Daemon, running_daemon

JOB = """\
output: out
format: json
fields: {{files: "{fields}"}}
quarks: {{action: clover, kappa: 0.134, csw: 1.769, boundary: [1, 1, 1, 1], tune: true}}
sources: {{source: {sources}}}
measurements: {{measure: mesons}}
"""


def time_batch(daemon: Daemon, folder: Path, fields: str, points: int) -> tuple[float, float]:
    """The median of three warm runs: milliseconds a solve, and microseconds an iteration."""
    sources = [f"point:{n % 4},{n // 4 % 4},{n // 16},0" for n in range(points)]
    (folder / "job.yaml").write_text(JOB.format(fields=fields, sources=json.dumps(sources)))
    runs: list[tuple[float, float]] = []
    for _ in range(4):
        shutil.rmtree(folder / "out", ignore_errors=True)
        # New links each time, so that the daemon has none of them.
        for path in folder.glob(fields):
            np.save(path, np.roll(np.load(path), 1, (0, 1 + len(runs) % 3)))
        report = daemon.run("batch {}", folder / "job.yaml")
        records = [json.loads(path.read_text()) for path in folder.glob("out/*/*/*.json")]
        iterations = sum(record["solves"]["clover"]["iterations"] for record in records)
        runs.append((1e3 * report["wall_seconds"] / report["solves"], 1e6 * report["wall_seconds"] / iterations))
    return sorted(runs[1:])[1]


def compare_batches(daemon: Daemon, extent: int) -> None:
    for width in 12, 64:
        report = daemon.run(f"bench solve --dims {extent} --rhs {width}")
        solve, iteration = report["value"], 1e3 * report["value"] / report["iterations"]
        print(f"{extent}^4 bench solve --rhs {width}: {solve:.3f} ms a solve, {iteration:.2f} us an iteration")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        daemon.run(
            f"gauge generate --dims {extent} --beta 6 --therm 100 --skip 10 --count 84 --out {{}}", folder / "u.npy"
        )
        for label, fields, points in (
            ("1 field x 84 points", "u-0001.npy", 84),
            ("7 fields x 12 points", "u-000[1-7].npy", 12),
            ("84 fields x 1 point", "u-*.npy", 1),
        ):
            solve, iteration = time_batch(daemon, folder, fields, points)
            print(f"{extent}^4 batch of {label}: {solve:.3f} ms a solve, {iteration:.2f} us an iteration")


def show(label: str, work: Callable[[], object], per: int = 1) -> None:
    times = []
    for _ in range(4):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"{label}: {1e3 * statistics.median(times[1:]) / per:.3f} ms", flush=True)


def time_measurements(address: str, dims: list[int]) -> None:
    import quarkd

    wilson = quarkd.Action("wilson", kappa=0.15)
    momenta = [(x, y, z) for x in (-1, 0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1)]
    with quarkd.connect(address) as session:
        u = next(session.generate(dims, 6.0, therm=50))
        quark, noise = u.propagator(wilson, tune=True), u.sources(wilson, quarkd.Source("z4"))
        other = quark.gaussian(u, 1, 2)
        show("a Wilson propagator at kappa 0.15", lambda: u.propagator(wilson))
        show("16 mesons", lambda: quark.mesons(other))
        show("16 mesons at 27 momenta", lambda: quark.mesons(other, momenta))
        show("the nucleon", lambda: quark.nucleon(other))
        show("16 loops of 12 vectors", lambda: noise.loops(quark))
        show("a Gaussian step of a propagator", lambda: quark.gaussian(u, 4, 100), 100)
        show("a wall sink", quark.wall_sink)
        show("an APE step", lambda: u.ape(0.5, 20), 20)
        show("a stout step", lambda: u.stout(0.1, 20), 20)
        show("a HYP step", lambda: u.hyp(steps=10), 10)
        show("a flow step with its observables", lambda: u.flow(0.01, 20), 20)
        show("Coulomb gauge to 1e-10", lambda: u.fixed("coulomb", 1e-10))
        spinor, milc = session.spinor(dims), quarkd.Layout.of("milc")
        data = spinor.get(milc)
        show("a spinor from MILC's layout", lambda: spinor.set(data, milc))
        links = u.links()
        links[:-1, ..., 3, :, :] = np.eye(3)
        source, out = noise.columns[0], session.spinor(dims, resident=True)

        def iterate(v: quarkd.Gauge) -> None:
            v.submit(wilson, source, out=out, solver="cg", tolerance=0, fixed_iterations=200, tune=True).wait()

        for label, corner in ("in temporal gauge", 1), ("one link short of it", np.exp(1e-30j)):
            links[0, 0, 0, 0, 3] = corner * np.eye(3)
            show(f"a CG iteration {label}", partial(iterate, session.upload(links)), 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    parser.add_argument("--batches", type=int, nargs="*", default=[8, 16], metavar="EXTENT")
    parser.add_argument(
        "--dims", type=int, nargs="*", default=[24, 24, 24, 48], help="of the measurements; none to leave them out"
    )
    args = parser.parse_args()
    os.environ["QUARKD_BUILD"] = str(args.build)
    sys.path.append(str(Path(__file__).parent.parent / "client/python"))
    with running_daemon(args.build, args.cache, "--deflation off") as daemon:
        for extent in args.batches:
            compare_batches(daemon, extent)
        if args.dims:
            time_measurements(daemon.address, args.dims)


if __name__ == "__main__":
    main()
