"""A daemon of the benchmarks' own, and quarkctl on it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Report = dict[str, Any]


@dataclass
class Daemon:
    programs: Path
    address: str

    def run(self, command: str, *paths: Path | str) -> Report:
        """Runs quarkctl, and adds the process's wall time. Each {} in the command stands for the next path."""
        rest = iter(paths)
        words = [str(next(rest)) if word == "{}" else word for word in command.split()]
        start = time.monotonic()
        done = subprocess.run(
            [self.programs / "quarkctl", *words, "--server", self.address, "--json"],
            stdout=subprocess.PIPE,
            check=False,
        )
        report: Report = json.loads(done.stdout) if done.stdout else {"status": "crashed"}
        report["wall_seconds"] = time.monotonic() - start
        if report["status"] != "ok":
            print(f"quarkctl {command} failed", file=sys.stderr)
        return report


@contextmanager
def running_daemon(build: Path, cache: Path, flags: str = "", ranks: int = 1, **variables: str) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as directory:
        daemon = Daemon(build / "bin", f"ipc://{directory}/socket")
        launcher = [str(Path(__file__).parent.parent / "scripts/mpirun-local"), "-np", str(ranks)] if ranks > 1 else []
        options = ["--quiet", "--server", daemon.address, "--resource-path", str(cache), *flags.split()]
        process = subprocess.Popen([*launcher, str(daemon.programs / "quarkd"), *options], env=os.environ | variables)
        try:
            yield daemon
        finally:
            process.terminate()
            process.wait()
