"""Reproduces the figures of docs/performance.md on this machine, as Markdown tables and as JSON."""

import argparse
import csv
import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import ranks
import startup
from daemon import Daemon, Report, running_daemon
from plot import throughput_plot


@dataclass
class Setting:
    daemon: Daemon
    build: Path
    cache: Path
    work: Path
    out: Path


def targets(setting: Setting) -> Iterator[Report]:
    with Path(__file__).with_name("targets.tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            report = setting.daemon.run("bench " + row["row"])
            yield {
                "row": row["row"],
                "quarkd": report.get("value", math.nan),
                "QUDA": float(row["quda"]) if row["quda"] else None,
                "target": float(row["target"]) if row["target"] else None,
                "limit": report.get("limit"),
                "reals": report.get("reconstruct"),
                "precision": report.get("precision"),
                "iterations": report.get("iterations"),
                "copy GB/s": report.get("copy_gbs"),
            }


def relative(setting: Setting) -> Iterator[Report]:
    """The actions whose targets are set against our own kernels."""
    rows = [
        ("twisted-mass", "wilson", 1, 1.05),
        ("twisted-clover", "clover", 1, 1.15),
        ("mobius", "wilson --rhs 12", 2, 1.5),
    ]
    for precision in ("single", "half"):
        for action, yardstick, hops, target in rows:
            ours, base = (
                setting.daemon.run(f"bench dslash --dims 24 --precision {precision} --action {name}").get(
                    "value", math.nan
                )
                for name in (action, yardstick)
            )
            yield {
                "action": action,
                "precision": precision,
                "microseconds": ours,
                "against": hops * base,
                "ratio": ours / base / hops,
                "target": target,
            }


def exponential(setting: Setting) -> Iterator[Report]:
    """An iteration with the exponential clover term and with open boundaries, against plain clover.

    All do the same number, and none has a reliable update, whose rate would depend on the action's spectrum.
    """
    for width in (1, 12):
        base = math.nan
        for action in ("clover", "exp-clover", "exp-clover --boundary 1,1,1,open --cf 1.1"):
            flags = "--tol 0 --fixed-iterations 100 --reliable-delta 1e-30 --sloppy half --reconstruct 12"
            report = setting.daemon.run(f"bench iteration --dims 32 --rhs {width} --action {action} {flags}")
            ours = report.get("value", math.nan)
            base = ours if action == "clover" else base
            yield {"action": action, "rhs": width, "microseconds": ours, "ratio": ours / base, "target": 1.05}


def shifts(setting: Setting) -> Iterator[Report]:
    """Whole HISQ propagators. A tiny Naik epsilon of its own keeps each mass out of the shared solve."""
    field = setting.work / "hisq.npy"
    setting.daemon.run("gauge generate --dims 32 --beta 6 --therm 50 --out {}", field)
    masses = "--mass 0.01,0.02,0.05,0.1,0.2"
    cases = {
        "the lightest mass": "--mass 0.01",
        "five masses, multi-shift": masses,
        "five masses, apart": masses + " --naik-epsilon 0,1e-9,2e-9,3e-9,4e-9",
    }
    for case, flags in cases.items():
        row: Report = {"case": case}
        for tolerance in ("1e-6", "1e-10"):
            command = f"propagator --gauge {{}} --action hisq --source point:0,0,0,0 --tune --tol {tolerance} {flags}"
            report = [setting.daemon.run(command, field) for _ in range(2)][-1]
            row[f"seconds to {tolerance}"] = report.get("masses", [report])[-1].get("seconds", math.nan)
        yield row


def halos(setting: Setting) -> Iterator[Report]:
    return ranks.halo_costs(setting.build, setting.cache)


def halo_solves(setting: Setting) -> Iterator[Report]:
    return ranks.solve_costs(setting.build, setting.cache)


def transports(setting: Setting) -> Iterator[Report]:
    return ranks.transport_costs(setting.build, setting.cache)


def idle(setting: Setting) -> Iterator[Report]:
    return ranks.idle_costs(setting.build, setting.cache, setting.work)


def widths(setting: Setting) -> Iterator[Report]:
    curves: dict[int, dict[int, float]] = {}
    for extent, widest in ((8, 64), (16, 64), (32, 16)):
        for width in (2**power for power in range(widest.bit_length())):
            value = setting.daemon.run(f"bench solve --dims {extent} --rhs {width} --deflation off").get(
                "value", math.nan
            )
            curves.setdefault(extent, {})[width] = value
            yield {"dims": extent, "rhs": width, "ms per solve": value}
    if all(math.isfinite(value) for curve in curves.values() for value in curve.values()):
        plot = throughput_plot(curves, setting.daemon.run("status")["device"])
        (setting.out / "throughput.svg").write_text(plot, encoding="utf-8")


def defaults(setting: Setting) -> Iterator[Report]:
    choices = ["", "--reconstruct 8", "--schur asymmetric", "--sloppy single", "--sloppy double", "--solver cg"]
    for choice in [*choices, "--solver cg --sloppy single"]:
        row: Report = {"choice": choice or "default"}
        for name, kappa in (("heavy", 0.12), ("light", 0.1348)):
            report = setting.daemon.run(f"bench solve --dims 16 --rhs 12 --kappa {kappa} --deflation off {choice}")
            row |= {f"{name}: ms": report.get("value", math.nan), f"{name}: iterations": report.get("iterations")}
        yield row


def scaling(setting: Setting) -> Iterator[Report]:
    for dims in ((32, 32, 32, 32), (48, 48, 48, 96)):
        name = "x".join(map(str, dims))
        report = setting.daemon.run(f"bench iteration --solver bicgstab --reconstruct 12 --dims {name}")
        nanoseconds = 1e3 * report.get("value", math.nan) / math.prod(dims)
        yield {"dims": name, "ns per site and iteration": nanoseconds}


def forces(setting: Setting) -> Iterator[Report]:
    report = setting.daemon.run("bench gauge --dims 24")
    for name in report:
        if name == "update" or name.endswith(("_fattening", "_force")):
            yield {"work at 24^4": name.replace("_", " "), "ms": report[name]}
    yield {"work at 24^4": "HISQ force over fattening", "ms": report.get("value", math.nan)}


def start(setting: Setting) -> Iterator[Report]:
    for case, seconds, quda, target in startup.measure(setting.daemon, setting.build, setting.work):
        yield {"case": case, "seconds": seconds, "QUDA": quda, "target": target}


SECTIONS: dict[str, Callable[[Setting], Iterator[Report]]] = {
    "targets": targets,
    "relative": relative,
    "exponential": exponential,
    "shifts": shifts,
    "halos": halos,
    "halo-solves": halo_solves,
    "transports": transports,
    "idle": idle,
    "widths": widths,
    "defaults": defaults,
    "scaling": scaling,
    "forces": forces,
    "start": start,
}


def cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def print_rows(rows: Iterator[Report]) -> list[Report]:
    printed: list[Report] = []
    for row in rows:
        if not printed:
            print("\n| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(map(cell, row.values())) + " |", flush=True)
        printed.append(row)
    return printed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    parser.add_argument("--out", type=Path, help="for bench.json and throughput.svg (default: the build directory)")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    out: Path = arguments.out or arguments.build

    results: Report = {}
    for name in arguments.only:
        # A daemon keeps the memory that it has used, and some sections start further daemons on the same card.
        with tempfile.TemporaryDirectory() as work, running_daemon(arguments.build, arguments.cache) as daemon:
            if not results:
                results["device"] = daemon.run("status")["device"]
                print(results["device"])
            setting = Setting(daemon, arguments.build, arguments.cache, Path(work), out)
            results[name] = print_rows(SECTIONS[name](setting))
    # A failed row is a NaN, which JSON has to carry as null.
    text = json.dumps(results, indent=1)
    (out / "bench.json").write_text(text.replace(": NaN", ": null") + "\n", encoding="utf-8")
    return int(": NaN" in text)


if __name__ == "__main__":
    sys.exit(main())
