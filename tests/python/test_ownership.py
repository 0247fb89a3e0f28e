"""Python's results belong to the caller, and closing, forking or interrupting never crashes or corrupts."""

import os
import signal
import subprocess
import sys
import threading
import time
import unittest

import naive
import numpy as np
from support import ENDLESS, ROOT, UNDER_ASAN, WILSON, Case

import quarkd

INTERRUPTED = """
import os, signal, sys, threading, time
import quarkd

signal.signal(signal.SIGINT, signal.default_int_handler)
session = quarkd.connect(private=True, flags=["--backend", "cpu"])
gauge = next(session.generate((4, 4, 4, 4), 6, therm=2))
quark = gauge.propagator(quarkd.Action("staggered", mass=0.5))
before = quark.mesons()


def interrupt():
    while not session.status()["jobs_running"]:
        time.sleep(0.01)
    os.killpg(0, signal.SIGINT)


try:
    threading.Thread(target=interrupt, daemon=True).start()
    next(session.generate((4, 4, 4, 4), 6, therm=100000))
except KeyboardInterrupt:
    print((quark.mesons() == before).all(), session.status()["address"].removeprefix("ipc://"), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


class Ownership(Case):
    dims = (4, 4, 4, 4)

    def test_a_forked_worker_keeps_its_results_while_the_parent_solves_on(self):
        b = self.noise(4, 3)
        for make in (
            lambda: self.gauge.solve(WILSON, b),
            lambda: self.gauge.apply(WILSON, b),
            lambda: self.gauge.submit(WILSON, b).result(),
            lambda: self.gauge.solve_shifts(WILSON, b, [0.1])[0],
            lambda: self.gauge.propagator(WILSON).columns[0].array,
        ):
            x = make()
            wanted, (reader, writer) = x.copy(), os.pipe()
            if not (child := os.fork()):
                os.read(reader, 1)
                os._exit(int((x != wanted).any()))
            x[...] = 0
            del x
            self.gauge.solve(WILSON, 2 * b)
            os.write(writer, b"x")
            self.assertEqual(os.waitpid(child, 0)[1], 0)
            os.close(reader)
            os.close(writer)

    def test_a_forked_child_is_refused_and_does_the_session_no_harm(self):
        if not (child := os.fork()):
            try:
                self.gauge.solve(WILSON, self.noise(4, 3))
            except quarkd.Invalid as refusal:
                self.session.close()
                os._exit(int("fork" not in str(refusal)))
            finally:
                os._exit(2)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertLess(self.gauge.submit(WILSON, self.noise(4, 3)).wait().residual, 1e-10)

    def test_a_shared_source_can_be_refilled_between_submissions(self):
        source, sources, futures = self.session.spinor(self.dims), self.noise(4, 3, count=24), []
        for number, b in enumerate(sources):
            source.array[...] = b
            futures.append(self.gauge.submit(WILSON, source if number % 2 else source.array))
        self.close([naive.wilson(self.links, WILSON.mass, future.result()) for future in futures], sources, 1e-9)

    def test_a_spinor_that_a_solve_is_writing_to_is_busy(self):
        gauge, action, b = self.slow_problem()
        out = self.session.spinor(gauge.dims)
        with gauge.submit(action, b, out=out, **ENDLESS):
            for attempt in (
                lambda: gauge.submit(action, b, out=out),
                lambda: gauge.solve(action, out),
                lambda: out.set(b),
            ):
                with self.refused("has not finished", quarkd.Error):
                    attempt()

    def test_calls_of_other_threads_raise_when_the_session_is_closed(self):
        def work(call, raised):
            try:
                while True:
                    call()
            except quarkd.Error as error:
                raised.append(error)

        b = self.noise(4, 3)
        for trial in range(10):
            with self.daemon.connect() as session:
                gauge, raised = session.upload(self.links), []
                calls = (
                    lambda u=gauge: u.solve(WILSON, b),
                    lambda u=gauge: u.propagator(WILSON).mesons(),
                    lambda u=gauge: u.flow(0.01, 10000),
                    lambda u=gauge: u.links(),
                    session.status,
                )
                threads = [threading.Thread(target=work, args=(call, raised)) for call in calls]
                for thread in threads:
                    thread.start()
                time.sleep(0.01 * trial)
            for thread in threads:
                thread.join()
            self.assertEqual(len(raised), len(calls))

    def test_ctrl_c_leaves_the_job_of_another_thread(self):
        found = []
        other = threading.Thread(target=lambda: found.append(self.gauge.flow(0.01, 300)))

        def interrupt():
            other.start()
            while self.session.status()["jobs_running"] < 2 and other.is_alive():
                time.sleep(0.001)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        with self.assertRaises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            self.gauge.flow(1, 10000)
        other.join()
        self.assertEqual(np.shape(found[0].charge), (301,))

    @unittest.skipIf(UNDER_ASAN, "a second interpreter cannot load the sanitized library")
    def test_ctrl_c_spares_a_private_daemon_which_still_ends_with_its_client(self):
        env = os.environ | {"PYTHONPATH": str(ROOT / "client/python"), "QUARKD_RECONNECT_SECONDS": "0"}
        done = subprocess.run(
            [sys.executable, "-c", INTERRUPTED], env=env, start_new_session=True, stdout=subprocess.PIPE, text=True
        )
        same, socket = done.stdout.split()
        self.assertEqual(same, "True")
        deadline = time.monotonic() + 60
        while os.path.exists(socket):
            self.assertLess(time.monotonic(), deadline)
