"""How long whole processes take, with a cold daemon and with a warm one."""

import array
import random
import statistics
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from daemon import Daemon, running_daemon

CLOVER = "--action clover --kappa 0.134 --csw 1.769 --boundary 1,1,1,1"


def write_source(path: Path, extent: int) -> None:
    """A spinor that repeats one random time slice."""
    header = f"{{'descr': '<c16', 'fortran_order': False, 'shape': {(extent,) * 4 + (4, 3)}}}".ljust(117) + "\n"
    numbers = random.Random(1)
    block = array.array("d", (numbers.random() - 0.5 for _ in range(24 * extent**3))).tobytes()
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + block * extent)


def prepare(daemon: Daemon, work: Path, extent: int, fields: int = 1) -> None:
    generate = f"gauge generate --dims {extent} --beta 6 --therm 100 --skip 5 --count {fields} --out {{}}"
    daemon.run(generate, work / f"u{extent}.npy")
    write_source(work / f"b{extent}.npy", extent)


def solve(daemon: Daemon, work: Path, extent: int, suffix: str = "") -> float:
    files = (work / f"u{extent}{suffix}.npy", work / f"b{extent}.npy", work / "x.npy")
    report = daemon.run(f"solve --gauge {{}} {CLOVER} --in {{}} --out {{}}", *files)
    return float(report["wall_seconds"] if report["status"] == "ok" else "nan")


def until_tuned(daemon: Daemon, gauge: Path) -> tuple[float, float]:
    """Computes propagators without a pause. Returns the time of the first, and the time until they are tuned."""
    start, before, first = time.monotonic(), daemon.run("status"), None
    while True:
        report = daemon.run(f"propagator --gauge {{}} {CLOVER} --source point:0,0,0,0", gauge)
        first = first or report["wall_seconds"]
        status = daemon.run("status")
        tuned = status["kernels_tuned"] > before["kernels_tuned"] and not status["tuning"]
        if tuned or status["backend"] != "cuda" or time.monotonic() - start > 300:
            return first, time.monotonic() - start


def measure(warm: Daemon, build: Path, work: Path) -> Iterator[tuple[str, float, float | None, float | None]]:
    """Yields what was timed, the seconds, QUDA's and the target."""
    for extent, fields in ((8, 1), (16, 4), (24, 1), (32, 1)):
        prepare(warm, work, extent, fields)

    warm.run("warm --dims 16 --action clover")
    names = [f"-{number:04}" for number in range(1, 5)]
    fresh = statistics.median([solve(warm, work, 16, name) for name in names][1:])
    yield "16^4, warm daemon, new gauge file", fresh, 0.63, 0.1
    yield (
        "16^4, warm daemon, resident gauge file",
        statistics.median(solve(warm, work, 16, n) for n in names),
        0.63,
        0.1,
    )

    for extent, quda, target in ((8, None, 5.0), (32, 17.0, 8.0)):
        start = time.monotonic()
        # NVRTC has a cache too, which the other benchmarks have filled.
        with running_daemon(build, work / f"empty{extent}", CUDA_CACHE_PATH=str(work / f"nvrtc{extent}")) as cold:
            seconds = solve(cold, work, extent)
            yield f"{extent}^4, new daemon, empty cache", max(seconds, time.monotonic() - start), quda, target
            if extent == 32:
                first, tuned = until_tuned(cold, work / "u24.npy")
                yield "24^4 after 32^4: the first propagator", first, None, None
                yield "24^4 after 32^4: until it is tuned", tuned, None, 30
