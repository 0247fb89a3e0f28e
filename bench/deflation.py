"""The figures of docs/performance.md for eigenvectors and deflation. It needs numpy."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from daemon import running_daemon

if TYPE_CHECKING:
    import quarkd


@dataclass(frozen=True)
class Problem:
    address: str
    field: Path
    action: quarkd.Action


@dataclass(frozen=True)
class Timing:
    seconds: float  # for each solve
    iterations: float
    residual: float

    def __str__(self) -> str:
        return f"{1e3 * self.seconds:.2f} ms, {self.iterations:.0f} iterations, residual {self.residual:.1e}"


def solve_some(u: quarkd.Gauge, action: quarkd.Action, hits: range, options: quarkd.SolveOptions) -> Timing:
    """Noise on every site, as one batch."""
    import quarkd

    noises = [quarkd.Source("z4", time_step=1, all_spins=True, all_colours=True, hit=hit) for hit in hits]
    sources = [u.sources(action, noise).columns[0] for noise in noises]
    outputs = [u.sources(action, noise).columns[0] for noise in noises]
    start = time.perf_counter()
    futures = [u.submit(action, b, out=x, **options) for b, x in zip(sources, outputs, strict=True)]
    reports = [future.wait() for future in futures]
    seconds = time.perf_counter() - start
    return Timing(seconds / len(hits), sum(r.iterations for r in reports) / len(hits), max(r.residual for r in reports))


def time_solves(p: Problem, options: quarkd.SolveOptions) -> list[Timing]:
    """Alone and 12 at a time, each after a run that tunes."""
    import quarkd

    with quarkd.connect(p.address) as session:
        u = session.load(p.field)
        return [
            [solve_some(u, p.action, range(n * width, (n + 1) * width), {**options, "tune": True}) for n in range(2)][1]
            for width in (1, 12)
        ]


def in_new_process(p: Problem, options: quarkd.SolveOptions) -> list[Timing]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_solves, (p, options))


def show(label: str, timings: list[Timing]) -> list[Timing]:
    print(f"  {label}: alone {timings[0]}; in 12 {timings[1]}", flush=True)
    return timings


def time_plain(p: Problem) -> list[list[Timing]]:
    import quarkd

    choices: list[quarkd.SolveOptions] = [{"solver": "cg"}, {"solver": "cg", "sloppy": "single"}]
    if p.action.spins == 4:
        choices += [{"solver": "bicgstab"}, {"solver": "bicgstab", "sloppy": "single"}, {"solver": "bicgstab-l"}]
    found = []
    for choice in choices:
        try:
            found.append(show(f"undeflated {choice}", time_solves(p, {**choice, "deflation": "off"})))
        except quarkd.NotConverged as failure:
            print(f"  undeflated {choice}: {failure}")
    return found


def time_spaces(p: Problem, u: quarkd.Gauge, counts: list[int], plain: list[list[Timing]]) -> None:
    u.eigen(p.action, 16, even_odd=True, precision="half").drop()
    for count in counts:
        space = u.eigen(p.action, count, even_odd=True, precision="half")
        print(
            f"  {count} vectors in half: {space.seconds:.2f} s, {space.applications} applications,",
            f"values {space.values[0]:.3g} to {space.values[-1]:.3g}, residual {space.residuals.max():.1e}",
        )
        deflated = show("deflated, by another process", in_new_process(p, {}))
        for i, label in enumerate(("alone", "in 12")):
            cg, best = (min(row[i].seconds for row in rows) for rows in (plain[:2], plain))
            own = deflated[i].seconds
            print(
                f"    {label}: {own / cg:.3f} of CG's time, pays after {space.seconds / (cg - own):.0f} solves;",
                f"{own / best:.3f} of the fastest, after {space.seconds / (best - own):.0f}",
            )
        space.drop()


def time_growth(p: Problem, u: quarkd.Gauge) -> None:
    steps = [solve_some(u, p.action, range(100 + n, 101 + n), {"solver": "eigcg"}) for n in range(24)]
    print(
        f"  eigCG, 24 solves in {sum(step.seconds for step in steps):.2f} s:",
        *(f"{step.iterations:.0f}" for step in steps),
    )
    show("deflated after that", time_solves(p, {}))
    u.space(p.action).drop()


def time_automatic(p: Problem, u: quarkd.Gauge) -> None:
    """Without the fallback, the daemon does not choose multigrid instead."""
    options: quarkd.SolveOptions = {"deflation": "auto", "no_fallback": True}
    steps = [solve_some(u, p.action, range(n, n + 12), options) for n in range(0, 240, 12)]
    print("  auto, seconds for 12 after 12:", *(f"{12 * step.seconds:.2f}" for step in steps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    parser.add_argument("--dims", default="16,16,16,32")
    parser.add_argument("--kappa", type=float, nargs="*", default=[0.1351], help="of clover, with csw 1.769")
    parser.add_argument("--mass", type=float, nargs="*", default=[0.002], help="of HISQ")
    parser.add_argument("--counts", type=int, nargs="*", default=[128, 256])
    args = parser.parse_args()
    os.environ["QUARKD_BUILD"] = str(args.build)
    sys.path.append(str(Path(__file__).parent.parent / "client/python"))
    import quarkd

    actions = [quarkd.Action("clover", kappa=kappa, csw=1.769) for kappa in args.kappa]
    actions += [quarkd.Action("hisq", mass=mass) for mass in args.mass]
    with tempfile.TemporaryDirectory() as folder, running_daemon(args.build, args.cache) as daemon:
        field = Path(folder, "u.npy")
        daemon.run(f"gauge generate --dims {args.dims} --beta 6 --out {{}}", field)
        with quarkd.connect(daemon.address) as session:
            for action in actions:
                print(action.name, action.kappa or action.mass, flush=True)
                p, u = Problem(daemon.address, field, action), session.load(field)
                time_spaces(p, u, args.counts, time_plain(p))
                time_growth(p, u)
                time_automatic(p, u)


if __name__ == "__main__":
    main()
