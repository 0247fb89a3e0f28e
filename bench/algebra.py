"""The algebra's memory traffic, and the time that measurements spend outside their solves. It needs numpy."""

from __future__ import annotations

import argparse
import math
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from daemon import Daemon, running_daemon
from multigrid import clover, standard_field

if TYPE_CHECKING:
    import quarkd

SPINOR_BYTES, LINK_BYTES = 192, 144


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The first run, which compiles and tunes, does not count."""
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def device_seconds(daemon: Daemon, work: Callable[[], object]) -> float:
    """Repeats the work under a profile. Its longest kernel runs once each time."""
    with ThreadPoolExecutor() as pool:
        profile = pool.submit(daemon.run, "profile --seconds 1")
        while not profile.done():
            work()
    kernels = [(row["device_seconds"][1], row["calls"]) for row in profile.result()["kernels"]]
    return float(sum(seconds for seconds, _ in kernels) / max(kernels)[1])


def show_traffic(daemon: Daemon, u: quarkd.Gauge) -> None:
    """The client's time is that of one operation with a wait, and includes making and freeing its spinors."""
    import numpy as np

    import quarkd

    a, b = (u.sources(clover(0.12), quarkd.Source("z4", hit=hit)) for hit in range(2))
    rows: list[tuple[str, float, Callable[[], object]]] = [
        ("a + b", 36, lambda: (a + b).wait()),
        ("gamma @ a", 24, lambda: (quarkd.GX @ a).wait()),
        ("12 x 12 combination", 24, lambda: a.combined(np.ones((12, 12))).wait()),
        ("shift", 24 + LINK_BYTES / SPINOR_BYTES, lambda: a.shifted(u, 0).wait()),
        ("trace with open spins", 24, lambda: a.inner(b, by_time=True, open_spins=True, summed=12)),
        ("12 x 12 inner products", 24, lambda: a.inner(b, by_time=True)),
    ]
    limit = daemon.run("bench blas --dims 8")["copy_gbs"]
    print("| On propagators | ms in Python | On the device | GB/s | Of the copy kernel, at least 80% |")
    print("|---" * 5 + "|")
    for name, spinors, work in rows:
        whole, seconds = best_seconds(work), device_seconds(daemon, work)
        rate = spinors * SPINOR_BYTES * math.prod(u.dims) / seconds / 1e9
        print(f"| {name} | {1e3 * whole:.2f} | {1e3 * seconds:.2f} | {rate:.0f} | {rate / limit:.0%} |")


def show_shares(u: quarkd.Gauge, kappa: float, vectors: int) -> None:
    """A batch of solves lasts as long as its slowest. Those of a perambulator overlap, so they are timed apart."""
    import numpy as np

    import quarkd

    action, links, point = clover(kappa), u.ape(0.5, 10, spatial=True), quarkd.Source("point")

    def smear(fields: quarkd.Propagator) -> quarkd.Propagator:
        return fields.gaussian(links, 4, 30)

    def axial_charge() -> list[quarkd.Propagator]:
        light = u.propagator(action, smear(u.sources(action, point)))
        quarks, polarised = dict.fromkeys("ud", light), quarkd.projector(1, "z")
        lines = [
            quarkd.baryon_three_point(u, action, "proton", quarks, flavour, u.dims[3] // 3, polarised, sink=smear)
            for flavour in "ud"
        ]
        for line in lines:
            line.local()
        smear(light).nucleon()
        return [light, *(line.sequential for line in lines)]

    def show(name: str, whole: float, solves: float, target: int) -> None:
        print(f"{name}: {whole:.3f} s, of which {1 - solves / whole:.0%} is outside its solves; at most {target}%")

    axial_charge()
    start = time.perf_counter()
    solves = sum(max(report.seconds for report in quark.reports) for quark in axial_charge())
    show("g_A", time.perf_counter() - start, solves, 25)

    print(
        f"{vectors} eigenvectors of the Laplacian: {best_seconds(lambda: quarkd.Distillation(links, vectors), 1):.3f} s"
    )
    basis = quarkd.Distillation(links, vectors)
    placing = np.einsum("nv,ab->nabv", np.eye(4), np.eye(4)).reshape(16, 4, 1, 4)
    sources = basis.vectors[0].combined(placing, open_spins=True).on_times(0).wait()
    solves = best_seconds(lambda: u.propagator(action, sources), 1) * vectors / 4
    show("a perambulator", best_seconds(lambda: basis.perambulator(u, action, 0), 1), solves, 15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    parser.add_argument("--dims", type=int, nargs=4, default=[32] * 4, metavar="N")
    parser.add_argument("--kappa", type=float, default=0.135)
    parser.add_argument("--vectors", type=int, default=64, help="a multiple of 4, or 0 for the traffic alone")
    args = parser.parse_args()
    os.environ["QUARKD_BUILD"] = str(args.build.resolve())
    sys.path.insert(0, str(Path(__file__).parent.parent / "client/python"))
    import quarkd

    with running_daemon(args.build, args.cache) as daemon, quarkd.connect(daemon.address) as session:
        u = standard_field(session, args.dims)
        show_traffic(daemon, u)
        if args.vectors:
            show_shares(u, args.kappa, args.vectors)


if __name__ == "__main__":
    main()
