"""What the Python package adds to the library: arrays, lifetimes, futures, exceptions and signals."""

import ctypes
import gc
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import naive
import numpy as np
from support import ENDLESS, ROOT, UNDER_ASAN, WILSON, Case, Daemon

import quarkd
from quarkd import _structs


class Package(Case):
    def await_idle(self):
        deadline = time.monotonic() + 60
        while self.session.status()["jobs_running"]:
            self.assertLess(time.monotonic(), deadline)

    def test_any_array_goes_in_and_the_solution_comes_out(self):
        b = self.noise(4, 3)
        for given in b, np.asfortranarray(b), b.astype(np.complex64), b.real, b[::-1], b.astype(">c16"):
            self.close(naive.wilson(self.links, WILSON.mass, self.gauge.solve(WILSON, given)), given, 1e-9)
        self.assertEqual(self.session.upload(np.asfortranarray(self.links)).checksum, self.gauge.checksum)

    def test_the_adjoint_takes_as_many_iterations_when_the_site_term_is_not_hermitian(self):
        twisted = quarkd.Action("twisted-clover", mass=0.1, csw=1.2, mu=0.1)
        for action in twisted, quarkd.Action("domain-wall", mass=0.1, ls=4, m5=1.5):
            b = self.rng.normal(size=self.session.spinor(self.dims, action).shape)
            plain, adjoint = (self.gauge.submit(action, b, matrix=m).wait().iterations for m in ("m", "dagger"))
            self.assertLess(adjoint, 1.1 * plain)

    def test_shared_arrays_are_not_copied(self):
        source, solution = self.session.spinor(self.dims), self.session.spinor(self.dims)
        b, x = source.array, solution.array
        b[...] = self.noise(4, 3)
        with mock.patch.object(quarkd.Spinor, "set", side_effect=AssertionError):
            self.assertTrue(np.shares_memory(self.gauge.submit(WILSON, b, out=solution).result(), x))
        self.close(naive.wilson(self.links, WILSON.mass, x), b, 1e-9)
        self.close(self.gauge.apply(WILSON, b[::-1]), naive.wilson(self.links, WILSON.mass, b[::-1]))

    def test_arrays_outlive_their_session_and_its_buffers(self):
        with self.daemon.connect() as session:
            gauge = session.upload(self.links)
            x = gauge.solve(WILSON, self.noise(4, 3))[2:]
            kept = x.copy()
        gc.collect()
        others = [self.gauge.solve(WILSON, self.noise(4, 3)) for _ in range(12)]
        self.assertTrue((x == kept).all() and not any(np.shares_memory(x, other) for other in others))
        with self.refused("closed"):
            gauge.links()

    def test_forgotten_fields_are_released(self):
        gc.collect()
        before = self.session.status()["spinors"]
        quark = self.gauge.propagator(WILSON)
        self.assertEqual(len(quark.reports), 12)
        del quark
        deadline = time.monotonic() + 60
        while self.session.status()["spinors"] > before:
            self.assertLess(time.monotonic(), deadline)
        cycle = [self.daemon.connect()]
        cycle += [cycle, cycle[0].upload(self.links), cycle[0].spinor(self.dims).array]
        del cycle
        gc.collect()

    def test_futures_and_threads_share_a_session(self):
        sources = self.noise(4, 3, count=6)
        futures = [self.gauge.submit(WILSON, b) for b in sources]
        with ThreadPoolExecutor(3) as pool:
            solutions = list(pool.map(lambda b: self.gauge.solve(WILSON, b), sources))
        self.close([future.result() for future in futures], solutions, 1e-9)
        self.assertTrue(all(future.done() and future.report.residual < 1e-10 for future in futures))

    def test_future_times_out_and_is_cancelled(self):
        gauge, action, b = self.slow_problem()
        future = gauge.submit(action, b, **ENDLESS)
        with self.assertRaises(TimeoutError):
            future.wait(0.01)
        future.cancel()
        with self.refused("cancelled", quarkd.Cancelled):
            future.result()

    def test_ctrl_c_cancels_a_solve_and_any_long_call(self):
        gauge, action, b = self.slow_problem()

        def interrupt():
            while not self.session.status()["jobs_running"]:
                time.sleep(0.01)
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        future = gauge.submit(action, b, **ENDLESS)
        for wait in (
            future.wait,
            lambda: next(self.session.generate(gauge.dims, 6, therm=100000)),
            lambda: gauge.flow(0.01, 10000),
        ):
            with self.assertRaises(KeyboardInterrupt):
                threading.Thread(target=interrupt).start()
                wait()
            self.await_idle()
        self.assertRaises(quarkd.Cancelled, future.wait)
        self.assertLess(self.gauge.submit(WILSON, self.noise(4, 3)).wait().residual, 1e-10)

    def test_mistakes_raise_with_the_cause(self):
        b = self.noise(4, 3)
        for words, attempt in {
            r"\(8, 4, 6, 4, 4, 3\) is needed": lambda: self.gauge.solve(WILSON, b[0]),
            "no option 'tol'": lambda: self.gauge.solve(WILSON, b, tol=1e-3),
            "one of auto, cg": lambda: self.gauge.solve(WILSON, b, solver="jacobi"),
            "out of range": lambda: self.gauge.solve(WILSON, b, max_iterations=2**32 + 1),
            "no clover term": lambda: self.gauge.solve(quarkd.Action("wilson", mass=1, csw=1), b),
            "either a mass": lambda: quarkd.Action("wilson"),
            "is odd": lambda: self.session.upload(self.links[:, :3]),
            "needs 27648 complex": lambda: self.session.upload(b, quarkd.Layout(), self.dims),
        }.items():
            with self.refused(words):
                attempt()
        with self.refused("cannot open", quarkd.BadFile):
            self.session.load(self.folder / "absent")
        future = self.gauge.submit(WILSON, b, max_iterations=2)
        self.assertRaises(quarkd.NotConverged, future.wait)
        self.assertTrue(future.solutions[0].array.any())

    def test_private_daemon_starts_only_if_none_is_running(self):
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, XDG_RUNTIME_DIR=folder, QUARKD_SERVER=self.daemon.address),
        ):
            with quarkd.connect() as session:
                self.assertFalse(session.private)
            if os.path.exists("/run/quarkd/socket"):
                self.skipTest("this machine has a daemon")
            del os.environ["QUARKD_SERVER"]
            with quarkd.connect(flags=["--backend", "cpu"]) as session:
                socket = session.status()["address"].removeprefix("ipc://")
                self.assertTrue(session.private and os.path.exists(socket))
            self.assertFalse(os.path.exists(socket))
            if os.geteuid() == 0:
                os.mkdir(f"{folder}/quarkd")
                os.chown(f"{folder}/quarkd", 61001, 61001)
                with quarkd.connect(flags=["--backend", "cpu"]) as session:
                    self.assertTrue(session.private)

    def test_measurements_carry_on_across_a_restart_or_say_what_is_lost(self):
        daemon = Daemon(self.folder, grid=None)
        self.addCleanup(daemon.stop)
        with mock.patch.dict(os.environ, QUARKD_RECONNECT_SECONDS="60"), daemon.connect() as session:
            gauge = session.upload(self.links, quarkd.Layout())
            kept, lost, wall = gauge.stout(0.1, 1), gauge.stout(0.1, 2), gauge.sources(WILSON, quarkd.Source("wall"))
            kept.keep()
            before = gauge.sources(WILSON, quarkd.Source("z2")).gaussian(kept, 1, 1).array
            daemon.process.kill()
            daemon.process.wait()
            daemon.start()
            self.close(gauge.sources(WILSON, quarkd.Source("z2")).gaussian(kept, 1, 1).array, before, 0)
            for attempt in lost.links, wall.mesons:
                with self.refused("only in the daemon", quarkd.Unavailable):
                    attempt()

    def test_generated_fields_are_those_of_quarkctl(self):
        self.quarkctl(
            "gauge", "generate", "--dims", 4, "--beta", 5.7, "--therm", 2, "--skip", 1, "--count", 2, "--out", "u.npy"
        )
        for number, gauge in enumerate(self.session.generate((4, 4, 4, 4), 5.7, 2, therm=2, skip=1), 1):
            with gauge:
                self.close(gauge.links(), quarkd.read_gauge(self.folder / f"u-000{number}.npy"), 0)

    def test_jackknife_and_effective_mass(self):
        samples = self.rng.normal(size=(30, 2))
        self.close(quarkd.jackknife(samples), (samples.mean(axis=0), samples.std(axis=0, ddof=1) / np.sqrt(30)))
        self.close(quarkd.effective_mass(3 * np.cosh(0.4 * (np.arange(16) - 8))), np.full(8, 0.4))
        self.assertTrue(np.isnan(quarkd.effective_mass([1, 2, -1, 2])).all())

    @unittest.skipUnless(shutil.which("cc") and (ROOT / "build/include").exists(), "it needs the build's headers")
    def test_structs_match_the_header(self):
        lines = []
        for name, struct in vars(_structs).items():
            if isinstance(struct, type) and issubclass(struct, ctypes.Structure) and hasattr(struct, "_fields_"):
                c_name = "quarkd" + re.sub("[A-Z]", lambda m: "_" + m[0].lower(), name)
                lines.append(f"sizeof({c_name}) == {ctypes.sizeof(struct)}")
                lines += [
                    f"offsetof({c_name}, {member}) == {getattr(struct, member).offset}" for member, _ in struct._fields_
                ]
        source = "#include <quarkd.h>\n" + "".join(f'_Static_assert({line}, "");\n' for line in lines)
        self.assertGreater(len(lines), 100)
        subprocess.run(
            ["cc", "-fsyntax-only", "-I", ROOT / "build/include", "-xc", "-"], input=source, text=True, check=True
        )

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "it needs matplotlib")
    @unittest.skipIf(UNDER_ASAN, "matplotlib does not load under ASan")
    def test_example_plots_a_mass(self):
        printed = self.example("pion.py", "--dims", 2, 2, 4, 8, "--count", 3)
        mass, error = map(float, re.fullmatch(r"pion mass (\S+) \+- (\S+)\n", printed).groups())
        self.assertTrue(0 < error < mass < 4)
        self.assertEqual((self.folder / "pion.png").read_bytes()[1:4], b"PNG")
