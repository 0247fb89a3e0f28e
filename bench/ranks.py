"""What halos cost on one GPU that is its own neighbour, and what idle ranks cost."""

import math
import os
import socket
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from daemon import Report, running_daemon


def halo_costs(build: Path, cache: Path) -> Iterator[Report]:
    def hop(flags: str) -> Report:
        with running_daemon(build, cache, flags) as daemon:
            return daemon.run("bench dslash --dims 32 --reconstruct 8")

    whole = hop("").get("value", math.nan)
    yield {"daemon": "not partitioned", "microseconds": whole, "ratio": 1.0, "policy": None}
    for mask in (12, 15):
        overlap = "--overlap " + ("all" if mask == 12 else "rows")
        for flags in ("", overlap, "--p2p 0", "--p2p 0 --nvshmem 0"):
            report = hop(f"--partition {mask} {flags}")
            value = report.get("value", math.nan)
            yield {
                "daemon": f"--partition {mask} {flags}",
                "microseconds": value,
                "ratio": value / whole,
                "policy": report.get("halo"),
            }


def solve_costs(build: Path, cache: Path) -> Iterator[Report]:
    def milliseconds(row: str, flags: str) -> float:
        with running_daemon(build, cache, flags) as daemon:
            return float(daemon.run(f"bench {row}").get("value", math.nan))

    for row, mask in ("solve --dims 16 --solver bicgstab", 15), ("solve --dims 32 --kappa 0.135 --rhs 12", 12):
        whole, split = milliseconds(row, ""), milliseconds(row, f"--partition {mask}")
        yield {"row": row, "mask": mask, "whole, ms": whole, "split, ms": split, "ratio": split / whole, "target": 1.3}


def transport_costs(build: Path, cache: Path) -> Iterator[Report]:
    with running_daemon(build, cache, "--partition 8") as daemon:
        for check in daemon.run("selftest --only transports").get("checks", []):
            microseconds, rate = 1e6 * check["latency_seconds"], 1e-9 * check["bytes_per_second"]
            yield {"transport": check["transport"], "microseconds": microseconds, "GB/s": rate}


def processor_seconds(side_socket: str) -> float:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as side:
        side.connect(side_socket)
        pid, _, _ = struct.unpack("3i", side.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i")))
    fields = Path(f"/proc/{pid}/stat").read_text(encoding="utf-8").rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle_costs(build: Path, cache: Path, work: Path) -> Iterator[Report]:
    seconds = 5
    with running_daemon(build, cache, ranks=2) as daemon:
        daemon.run("gauge generate --dims 4 --beta 6 --therm 1 --out {}", work / "idle.npy")
        time.sleep(3)
        sockets = [daemon.address.removeprefix("ipc://") + ending for ending in (".fd", ".1.fd")]
        before = [processor_seconds(path) for path in sockets]
        time.sleep(seconds)
        for rank, path in enumerate(sockets):
            yield {"idle rank": rank, "percent of a core": 100 * (processor_seconds(path) - before[rank]) / seconds}
