"""A daemon for each test module, and what the tests compare with."""

import os
import subprocess
import sys
import tempfile
import unittest
from contextlib import contextmanager
from pathlib import Path

import naive
import numpy as np

import quarkd

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TESTED_BUILD", ROOT / "build")).resolve() / "bin"
GRID = os.environ.get("QUDA_TEST_GRID_SIZE")
SUB_GRIDS = os.environ.get("QUDA_TEST_GRID_PARTITION")
HAS_MPI = b"MPI_Init" in (BIN / "quarkd").read_bytes()
UNDER_ASAN = "libasan" in Path("/proc/self/maps").read_text()


class Daemon:
    """It takes its ranks from QUDA_TEST_GRID_SIZE and QUDA_TEST_GRID_PARTITION, like those of the C tests."""

    def __init__(self, folder, *flags, grid=GRID, program="quarkd", variables=None):
        """With variables of its own, it also keeps its log."""
        self.variables, self.log_path = variables, Path(folder, "log")
        self.address = f"ipc://{folder}/socket"
        self.command = [BIN / program, "--quiet", "--tuning", "0", "--server", self.address, *flags]
        self.command[:0] = os.environ.get("DAEMON_WRAPPER", "").split()
        if grid:
            ranks = np.prod([int(n) for n in grid.split(",")])
            self.command = [ROOT / "scripts/mpirun-local", "-np", str(ranks), *self.command, "--geom", grid]
            self.command += ["--grid-partition", SUB_GRIDS] if SUB_GRIDS else []
        self.start()

    def start(self):
        with self.log_path.open("w") as log:
            own = {} if self.variables is None else {"env": os.environ | self.variables, "stderr": log}
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, **own)

    def log(self):
        return self.log_path.read_text()

    def connect(self):
        for _ in range(12):
            try:
                return quarkd.connect(self.address)
            except quarkd.Unavailable:
                if self.process.poll() is not None:
                    break
        raise AssertionError("the daemon did not start")

    def stop(self):
        subprocess.run([BIN / "quarkctl", "drain", "--server", self.address], check=True, stdout=subprocess.DEVNULL)
        assert self.process.wait() == 0


class Case(unittest.TestCase):
    flags = ()
    dims = (4, 6, 4, 8)

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name)
        cls.daemon = Daemon(cls.scratch, *cls.flags)
        cls.addClassCleanup(cls.daemon.stop)
        cls.session = cls.daemon.connect()
        cls.addClassCleanup(cls.session.close)
        cls.links = naive.random_su3(np.random.default_rng(1), (*cls.dims[::-1], 4), 0.35)
        cls.gauge = cls.session.upload(cls.links)

    def setUp(self):
        self.rng = np.random.default_rng(2)
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))

    @contextmanager
    def own_daemon(self, *flags, grid=None, program="quarkd", stop=True, **variables):
        if "QUDA_PROFILE_OUTPUT_BASE" in variables:
            variables["QUDA_RESOURCE_PATH"] = str(self.folder)
        daemon = Daemon(self.folder, *flags, grid=grid, program=program, variables=variables)
        try:
            with daemon.connect() as session:
                yield daemon, session
            if stop:
                daemon.stop()
        finally:
            daemon.process.terminate()
            daemon.process.wait()

    def close(self, got, wanted, tolerance=1e-13):
        """Relative to the largest number."""
        got, wanted = np.asarray(got), np.asarray(wanted)
        self.assertEqual(got.shape, wanted.shape)
        self.assertGreater(abs(wanted).max(), 0)
        self.assertLessEqual(abs(got - wanted).max(), tolerance * abs(wanted).max())

    def noise(self, *site_shape, count=None):
        return naive.gaussian(self.rng, *([count] if count else []), *self.dims[::-1], *site_shape)

    def columns(self, arrays, action=None, origin=(0, 0, 0, 0), resident=True):
        spinors = [self.session.spinor(self.dims, action, resident=resident) for _ in arrays]
        for spinor, array in zip(spinors, arrays, strict=True):
            spinor.set(array)
        return quarkd.Propagator(spinors, origin)

    def slow_problem(self):
        dims = (8, 8, 8, 16)
        return (
            self.session.upload(naive.random_su3(self.rng, (*dims[::-1], 4), 3)),
            quarkd.Action("wilson", mass=-3),
            naive.gaussian(self.rng, *dims[::-1], 4, 3),
        )

    def rotation(self):
        return naive.random_su3(self.rng, self.dims[::-1], 3)

    def refused(self, words, kind=quarkd.Invalid):
        return self.assertRaisesRegex(kind, words)

    def example(self, name, *words):
        """Gives what a Python example prints."""
        env = os.environ | {"QUARKD_SERVER": self.daemon.address, "PYTHONPATH": str(ROOT / "client/python")}
        command = [sys.executable, "-B", ROOT / "examples" / name, *map(str, words)]
        return subprocess.run(command, cwd=self.folder, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout

    def quarkctl(self, *words, status=0, daemon=None):
        done = subprocess.run(
            [BIN / "quarkctl", *map(str, words), "--server", (daemon or self.daemon).address],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done


# A grid may leave no room for long links.
IMPROVED = "staggered" if GRID else "hisq"
WILSON = quarkd.Action("wilson", mass=0.3)
STAGGERED = quarkd.Action("staggered", mass=0.3)
DOUBLET = quarkd.Action("twisted-mass", mass=0.3, mu=0.1, epsilon=0.05)

# It converges neither soon nor late, and nothing makes it give up.
ENDLESS = {
    "solver": "cg",
    "tolerance": 0,
    "heavy_quark_tolerance": 1e-300,
    "sloppy": "double",
    "max_iterations": 10**9,
    "no_fallback": True,
}
