"""The figures of docs/performance.md for the cost of the slice rule. It needs numpy."""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Literal

from daemon import running_daemon

LIGHT_TARGET = 1.1  # the most that the rule may multiply a light quark's time by


def compare(address: str, dims: list[int], runs: int) -> None:
    import quarkd

    quarks = {
        "light HISQ, mass 0.01": quarkd.Action("hisq", mass=0.01),
        "light clover, kappa 0.134": quarkd.Action("clover", kappa=0.134, csw=1.769),
        "strange HISQ, mass 0.062": quarkd.Action("hisq", mass=0.062),
        "charm HISQ, mass 0.85": quarkd.Action("hisq", mass=0.85, naik_epsilon=-0.3578),
        "charm clover, kappa 0.119": quarkd.Action("clover", kappa=0.119, csw=1.769),
    }
    rules: tuple[Literal["off", "on"], ...] = "off", "on"
    with quarkd.connect(address) as session:
        u = next(session.generate(dims, 6.0, therm=100))
        for label, action in quarks.items():
            source, times = u.sources(action, quarkd.Source()), {rule: list[float]() for rule in rules}
            pions, iterations = {}, {}
            # The first run of each tunes. The two take turns, so that a drift of the card affects both.
            for rule in rules * (1 + runs):
                start = time.perf_counter()
                quark = u.propagator(action, source, slice_rule=rule, tune=True)
                times[rule].append(time.perf_counter() - start)
                pions[rule] = quark.mesons()[0 if action.spins == 1 else quarkd.G5].real
                iterations[rule] = statistics.mean(report.iterations for report in quark.reports)
                del quark
            off, on = (statistics.median(times[rule][1:]) for rule in rules)
            print(
                f"{label}: {1e3 * off:.1f} ms and {iterations['off']:.0f} iterations without the rule, "
                f"{1e3 * on:.1f} ms and {iterations['on']:.0f} with it: a ratio of {on / off:.3f}"
                f"{' (missed)' if 'light' in label and on > LIGHT_TARGET * off else ''}; "
                f"without it the pion is off by up to {abs(pions['off'] / pions['on'] - 1).max():.1e} of itself",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    parser.add_argument("--dims", type=int, nargs=4, default=[32, 32, 32, 64], metavar="N")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    os.environ["QUARKD_BUILD"] = str(args.build)
    sys.path.append(str(Path(__file__).parent.parent / "client/python"))
    with running_daemon(args.build, args.cache, "--deflation off") as daemon:
        compare(daemon.address, args.dims, args.runs)


if __name__ == "__main__":
    main()
