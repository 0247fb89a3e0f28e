"""Multigrid's cycles, time and memory, and the daemon's choice of solver against the best. It needs numpy."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from daemon import running_daemon
from deflation import Timing, solve_some

if TYPE_CHECKING:
    import quarkd


def clover(kappa: float) -> quarkd.Action:
    import quarkd

    return quarkd.Action("clover", kappa=kappa, csw=1.769, boundary=(1, 1, 1, 1))


def standard_field(session: quarkd.Session, dims: list[int]) -> quarkd.Gauge:
    return next(session.generate(dims, 6.0, seed=1, therm=100))


def show_sizes(session: quarkd.Session, dims: list[int]) -> None:
    """The first solve builds the hierarchy. The memory in use includes the links and the clover terms."""
    import quarkd

    options: quarkd.SolveOptions = {"solver": "multigrid", "slice_rule": "off", "max_iterations": 200}
    twisted = quarkd.Action("twisted-clover", kappa=0.1352, csw=1.769, mu=0.002, boundary=(1, 1, 1, 1))
    # Untuned kernels serve every lattice, so a small one compiles them. The daemon keeps that field.
    with standard_field(session, [min(extent, 16) for extent in dims]) as small:
        solve_some(small, clover(0.135), range(1), options)
    before = int(session.status()["device_bytes_used"])
    with standard_field(session, dims) as u:
        first = solve_some(u, clover(0.135), range(1), options)
        gigabytes = (int(session.status()["device_bytes_used"]) - before) / 1e9
        print(f"{'x'.join(map(str, dims))}: with the set-up {first}; {gigabytes:.2f} GB are in use")
        for action in clover(0.135), clover(0.134), clover(0.1351), twisted:
            warm = [solve_some(u, action, range(1), options) for _ in range(2)][-1]
            print(f"  kappa {action.kappa}, mu {action.mu}: {warm}", flush=True)


def on_new_field(u: quarkd.Gauge, number: int, kappa: float, count: int, options: quarkd.SolveOptions) -> Timing:
    """A twist that is too small to matter makes a field of which the daemon knows nothing."""
    with u.twisted((1e-9 * number, 0, 0, 0)) as copy:
        return solve_some(copy, clover(kappa), range(count), {**options, "slice_rule": "off", "tune": True})


def compare_choices(session: quarkd.Session, dims: list[int], counts: list[int]) -> None:
    choices: list[quarkd.SolveOptions] = [{}, {"solver": "bicgstab"}, {"solver": "multigrid"}]
    numbers = iter(range(1, sys.maxsize))
    with standard_field(session, dims) as u:
        for count in 1, 2:
            for choice in choices:
                on_new_field(u, next(numbers), 0.12, count, choice)
        print("\n| kappa | Solves | Default, s | BiCGStab | Multigrid | Ratio, at most 1.5 |\n" + "|---" * 6 + "|")
        for kappa in 0.12, 0.134, 0.135:
            for count in counts:
                times = [count * on_new_field(u, next(numbers), kappa, count, choice).seconds for choice in choices]
                cells = " | ".join(f"{value:.3g}" for value in (*times, times[0] / min(times[1:])))
                print(f"| {kappa} | {count} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    parser.add_argument("--sizes", nargs="*", default=["16,16,16,16", "32,32,32,32", "48,48,48,96"])
    parser.add_argument("--dims", type=int, nargs=4, default=[24] * 4, metavar="N", help="for the choice of solver")
    parser.add_argument("--counts", type=int, nargs="*", default=[1, 12, 120], help="of solves")
    args = parser.parse_args()
    os.environ["QUARKD_BUILD"] = str(args.build)
    sys.path.append(str(Path(__file__).parent.parent / "client/python"))
    import quarkd

    if args.counts:
        with running_daemon(args.build, args.cache) as daemon, quarkd.connect(daemon.address) as session:
            compare_choices(session, args.dims, args.counts)
    for size in args.sizes:
        with running_daemon(args.build, args.cache, "--tuning 0") as daemon, quarkd.connect(daemon.address) as session:
            show_sizes(session, [int(extent) for extent in size.split(",")])


if __name__ == "__main__":
    main()
