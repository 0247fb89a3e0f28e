"""Runs the reference cases on a process grid. A case must pass if the grid divides it, and be refused if not."""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def refusal(case, grid, quarkctl, reference):
    """What the daemon must say of the case, or None if it must run."""
    info = subprocess.run(
        [quarkctl, "gauge", "info", reference / case["gauge"], "--json"], stdout=subprocess.PIPE, check=True
    )
    dims = json.loads(info.stdout)["dims"]
    if any(extent % (2 * ranks) for extent, ranks in zip(dims, grid, strict=True)):
        return "does not divide into even extents.*--geom"
    thin = any(ranks > 1 and extent < 3 * ranks for extent, ranks in zip(dims, grid, strict=True))
    return "long links need a halo 3 deep" if thin and re.search("--action (asqtad|hisq)", case["command"]) else None


def run_check(arguments, names, address):
    check = [arguments.reference / "check", arguments.build / "bin/quarkctl", "--server", address]
    check += ["--cases", arguments.reference / arguments.cases]
    only = "^(" + "|".join(map(re.escape, names)) + ")$"
    output = subprocess.run([*check, "--only", only], stdout=subprocess.PIPE, text=True, check=False).stdout
    return {
        name: text for text, name in re.findall(r"^((?:ok  |FAIL) (\S+).*?)(?=^ok |^FAIL |\Z)", output, re.M | re.S)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("only")
    parser.add_argument("grid", help="X,Y,Z,T")
    parser.add_argument("--cases", default="cases.json")
    arguments = parser.parse_args()
    grid = [int(ranks) for ranks in arguments.grid.split(",")]
    cases = json.loads((arguments.reference / arguments.cases).read_text())
    expected = {
        case["name"]: refusal(case, grid, arguments.build / "bin/quarkctl", arguments.reference)
        for case in cases
        if re.search(arguments.only, case["name"])
    }
    with tempfile.TemporaryDirectory() as work:
        address = f"ipc://{work}/socket"
        daemon = [
            arguments.build / "bin/quarkd",
            "--quiet",
            "--tuning",
            "0",
            "--server",
            address,
            "--geom",
            arguments.grid,
        ]
        with subprocess.Popen([ROOT / "scripts/mpirun-local", "-np", str(math.prod(grid)), *daemon]) as ranks:
            try:
                while not Path(work, "socket").exists() and ranks.poll() is None:
                    time.sleep(0.02)
                outcomes = run_check(arguments, expected, address) if ranks.poll() is None else {}
            finally:
                ranks.terminate()

    ran = refused = 0
    for name, reason in expected.items():
        outcome = outcomes.get(name, "it did not run")
        good = re.search(reason, outcome) if reason else outcome.startswith("ok")
        ran += bool(good and not reason)
        refused += bool(good and reason)
        print(f"ok   {name}" if good else f"FAIL {name}, which must {'be refused' if reason else 'pass'}: {outcome}")
    print(f"on the grid {arguments.grid}, {ran} cases ran and {refused} were refused with the reason")
    return int(ran + refused < len(expected) or not expected)


if __name__ == "__main__":
    sys.exit(main())
