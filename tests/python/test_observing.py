"""Times, histories, profiles, traces and fatal reports."""

import csv
import json
import os
import re
import signal
import threading
import unittest
from contextlib import contextmanager

import naive
import numpy as np
from support import BIN, HAS_MPI, WILSON, Case

import quarkd

PHASES = ["transfer_seconds", "setup_seconds", "solve_seconds", "communication_seconds"]
FAULTING_MASS = 0.125  # of faulty-quarkd
HOP_PHASES = {"pack", "gather", "exchange", "scatter", "interior", "exterior"}


class Observing(Case):
    @contextmanager
    def solving(self, session):
        gauge, b, stop = session.upload(self.links), self.noise(4, 3), threading.Event()

        def work():
            while not stop.is_set():
                gauge.solve(WILSON, b)

        gauge.solve(WILSON, b)
        worker = threading.Thread(target=work)
        worker.start()
        try:
            yield
        finally:
            stop.set()
            worker.join()

    def profile(self, daemon=None):
        return json.loads(self.quarkctl("profile", "--seconds", 1, "--json", daemon=daemon).stdout)

    def test_the_parts_of_a_result_add_up(self):
        for report in (
            self.gauge.submit(WILSON, self.noise(4, 3)).wait(),
            self.gauge.submit_shifts(WILSON, self.noise(4, 3), [0.1, 1]).wait(),
        ):
            parts = [getattr(report, phase) for phase in PHASES]
            self.assertAlmostEqual(sum(parts), report.seconds, 8)
            self.assertTrue(all(part > 0 for part in parts[:3]) and parts[3] == 0, parts)

    def test_history_is_the_residual_after_each_iteration(self):
        b = self.noise(4, 3)
        for solver in "cg", "bicgstab", "bicgstab-l", "gcr":
            future = self.gauge.submit(WILSON, b, solver=solver, history=True)
            report = future.wait()
            self.assertEqual(len(future.history), report.iterations)
            self.assertTrue((future.history > 0).all() and future.history[0] > 1e-3)
            self.assertAlmostEqual(future.history[-1] / report.residual, 1, 3)
        plain = {"solver": "bicgstab", "sloppy": "double", "schur": "none"}
        future = self.gauge.submit(WILSON, b, history=True, **plain)
        future.wait()
        x = self.gauge.solve(WILSON, b, fixed_iterations=4, **plain)
        self.close(future.history[3], np.linalg.norm(b - naive.wilson(self.links, 0.3, x)) / np.linalg.norm(b), 1e-9)
        future = self.gauge.submit(WILSON, b)
        future.wait()
        self.assertEqual(len(future.history), 0)

    def test_quarkctl_gives_both(self):
        np.save(self.folder / "u.npy", self.links)
        np.save(self.folder / "b.npy", self.noise(4, 3))
        words = "solve --gauge u.npy --action wilson --mass 0.3 --in b.npy --out x.npy --history --json"
        report = json.loads(self.quarkctl(*words.split()).stdout)
        self.assertEqual(len(report["history"]), report["iterations"])
        self.assertAlmostEqual(sum(report[phase] for phase in PHASES), report["seconds"], 8)

    def test_timers_nest_and_kernels_have_a_bandwidth(self):
        self.assertIn("did nothing", self.quarkctl("profile", "--seconds", 0.01).stdout)
        with self.solving(self.session):
            report = self.profile()
            self.assertRegex(self.quarkctl("profile", "--seconds", 0.3).stdout, r"(?m)^  iterate +\d+ ")
        timers = {row["name"]: row for row in report["timers"]}
        self.assertLessEqual({"solve/load", "solve/deliver", "batch/update"}, set(timers))
        inner = sum(timers["batch/" + name]["device_seconds"][1] for name in ("iterate", "update"))
        self.assertTrue(0 < inner <= timers["batch"]["device_seconds"][1])
        self.assertAlmostEqual(
            sum(row["device_seconds"][1] for row in report["kernels"]),
            sum(row["device_seconds"][1] for name, row in timers.items() if "/" not in name),
        )
        hop = next(row for row in report["kernels"] if row["name"] == "wilson_hop single 4x6x4x8")
        self.assertGreater(hop["bytes_per_second"], 0)
        self.assertIn("up to 3600 seconds", self.quarkctl("profile", "--seconds", 4000, status=2).stderr)

    def test_the_files_count_calls_and_the_bytes_of_open_slots(self):
        with self.own_daemon("--partition", "8", QUDA_PROFILE_OUTPUT_BASE="run é") as (_, session):
            gauge = session.upload(self.links)
            gauge.solve(WILSON, self.noise(4, 3), solver="cg", sloppy="single", fixed_iterations=3)
        kernels, policies = (
            {row[key]: row for row in csv.DictReader((self.folder / name).read_text().splitlines(), delimiter="\t")}
            for key, name in (("kernel", "run é.tsv"), ("policy", "run é_async.tsv"))
        )
        step = kernels["cg_step single 4x6x4x8"]
        self.assertGreater(float(step["seconds"]), 0)
        self.assertGreaterEqual(int(step["calls"]), 3)
        self.assertEqual(int(step["bytes"]), 3 * 5 * 384 * 96)
        self.assertEqual(
            policies["write,staged,rows wilson_hop single 4x6x4x8"]["calls"],
            kernels["hop_faces single 4x6x4x8"]["calls"],
        )

    @unittest.skipUnless(HAS_MPI, "it needs MPI")
    def test_ranks_give_their_spread_and_the_phases_of_the_hop(self):
        with self.own_daemon("--p2p", "0", grid="1,1,1,2") as (daemon, session):
            report = session.upload(self.links).submit(WILSON, self.noise(4, 3)).wait()
            self.assertGreater(report.communication_seconds, 0)
            self.assertAlmostEqual(sum(getattr(report, phase) for phase in PHASES), report.seconds, 8)
            with self.solving(session):
                report = self.profile(daemon)
                self.quarkctl("trace", "--out", "t.json", daemon=daemon)
        self.assertLessEqual(
            {"batch/iterate/hop/" + phase for phase in HOP_PHASES}, {row["name"] for row in report["timers"]}
        )
        spreads = [row["device_seconds"] for row in report["kernels"] + report["policies"]]
        self.assertTrue(all(least <= mean <= most for least, mean, most in spreads))
        self.assertTrue(report["ranks"] == 2 and report["policies"] and any(least < most for least, _, most in spreads))
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        self.assertEqual({e["pid"] for e in events if e["name"] == "exchange"}, {1, 2})

    def test_a_trace_has_timers_on_the_host_and_kernels_on_streams(self):
        with self.solving(self.session):
            whole = json.loads(self.quarkctl("trace", "--out", "t.json", "--json").stdout)
            short = json.loads(self.quarkctl("trace", "--out", "s.json", "--spans", 5, "--json").stdout)
        self.assertTrue(short["spans"] == 5 and short["dropped_spans"] and not whole["dropped_spans"])
        spans = [e for e in json.loads((self.folder / "t.json").read_text())["traceEvents"] if e["ph"] == "X"]
        self.assertEqual(len(spans), whole["spans"])
        self.assertEqual({e["tid"] == 1 for e in spans if e["name"].startswith("wilson_hop")}, {False})
        self.assertLessEqual(max(e["ts"] for e in spans), 1e6 * whole["seconds"] + 1e5)
        ends = []
        for e in sorted((e for e in spans if e["tid"] == 1), key=lambda e: (e["ts"], -e["dur"])):
            ends = [end for end in ends if end > e["ts"] + 1e-3]
            self.assertLessEqual(e["ts"] + e["dur"], min(ends, default=np.inf) + 1e-3)
            ends.append(e["ts"] + e["dur"])
        self.assertIn("iterate", {e["name"] for e in spans if e["tid"] == 1})

    def test_a_profiler_gets_nvtx_ranges(self):
        recorder = BIN / "../tests/nvtx-recorder.so"
        if b"InitializeInjectionNvtx2" not in recorder.read_bytes():
            self.skipTest("it needs the NVTX headers")
        with self.own_daemon(NVTX_INJECTION64_PATH=str(recorder)) as (daemon, session):
            session.upload(self.links).solve(WILSON, self.noise(4, 3))
        ranges = set(re.findall(r"range (\d+ .*)", daemon.log()))
        self.assertLessEqual({"0 solve", "1 load", "0 batch", "1 iterate", "1 deliver"}, ranges)

    def test_a_crash_and_a_fault_report_the_rank_the_request_and_the_stack(self):
        with self.own_daemon(stop=False) as (daemon, _):
            os.kill(daemon.process.pid, signal.SIGABRT)
            self.assertEqual(daemon.process.wait(), -signal.SIGABRT)
        self.assertRegex(daemon.log(), r"(?s)fatal on rank 0: Aborted\n  request: none.*server_run")
        with self.own_daemon(program="../tests/faulty-quarkd", stop=False, CUDA_LAUNCH_BLOCKING="1") as (
            daemon,
            session,
        ):
            on_gpu = session.status()["backend"] == "cuda"
            with self.assertRaises(quarkd.Error):
                session.upload(self.links).solve(quarkd.Action("wilson", mass=FAULTING_MASS), self.noise(4, 3))
            self.assertEqual(daemon.process.wait(), 1)
        cause = "CUDA failed in wilson_hop" if on_gpu else "an illegal"
        self.assertRegex(daemon.log(), rf"(?s)rank 0: {cause}.*request: batch for wilson on 4x6x4x8\n.*batch_queue")
