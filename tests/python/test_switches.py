"""QUDA's variables, each by its effect. test_observing has the profile's, and test_cuda_compiler the tunecache's."""

import csv
import os
import re
import subprocess
import unittest

import numpy as np
from support import BIN, HAS_MPI, ROOT, STAGGERED, WILSON, Case

import quarkd

# Two nodes with one core each, and the device at the second.
TOPOLOGY = """<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
<object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3">
{}{}</object></topology>"""
NODE = """<object type="Package" os_index="{n}" {sets}><object type="NUMANode" os_index="{n}" {sets}/>
<object type="PU" os_index="{n}" {sets}/>{device}</object>"""


class Switches(Case):
    def need_gpu(self):
        if self.session.status()["backend"] != "cuda":
            self.skipTest("it needs a GPU")

    def after_solves(self, *flags, **variables):
        """The daemon's counters and its log."""
        b = self.noise(4, 3)
        with self.own_daemon(*flags, **variables) as (daemon, session):
            gauge = session.upload(self.links)
            for _ in range(3):
                self.close(gauge.solve(WILSON, b), self.gauge.solve(WILSON, b), 1e-9)
            counters = session.status()
        return counters, daemon.log()

    def test_each_is_in_the_manual_and_refuses_a_bad_value_by_its_name(self):
        names = re.findall(r", or ((?:QUDA|CUDA)_\w+)", subprocess.check_output([BIN / "quarkd", "--help"], text=True))
        self.assertGreaterEqual(len(names), 21)
        for name in names:
            self.assertIn(f"`{name}", (ROOT / "docs/quda.md").read_text())
            bad = "x" * 5000 if name == "QUDA_RESOURCE_PATH" else "no/such"
            done = subprocess.run(
                [BIN / "quarkd", "--check"], env=os.environ | {name: bad}, capture_output=True, text=True
            )
            self.assertEqual(done.returncode, 2)
            self.assertIn(f"quarkd: {name} is ", done.stderr)

    def test_others_get_one_line(self):
        _, log = self.after_solves(QUDA_ENABLE_ZERO_COPY="1", QUDA_ENABLE_P2P="3")
        lines = [line for line in log.splitlines() if "QUDA_" in line]
        self.assertEqual(len(lines), 1)
        self.assertIn("QUDA_ENABLE_ZERO_COPY has no effect", lines[0])

    def test_pools_can_be_bypassed(self):
        pooled, _ = self.after_solves()
        device, _ = self.after_solves(QUDA_ENABLE_DEVICE_MEMORY_POOL="0")
        pinned, _ = self.after_solves(QUDA_ENABLE_PINNED_MEMORY_POOL="0")
        self.assertTrue(
            pooled["device_bytes_pooled"] and pinned["device_bytes_pooled"] and not device["device_bytes_pooled"]
        )
        self.assertGreater(device["device_allocations"], pooled["device_allocations"])
        self.assertGreater(pinned["pinned_allocations"], pooled["pinned_allocations"])
        self.assertEqual(device["pinned_allocations"], pooled["pinned_allocations"])

    def test_reordering_on_the_host_gives_the_same_fields(self):
        mobius = quarkd.Action("mobius", mass=0.3, ls=4, m5=1.2, b5=1.5, c5=0.5)
        cases = (WILSON, self.noise(4, 3)), (STAGGERED, self.noise(3)), (mobius, self.noise(4, 3, count=4))
        for grid in [None, "2,1,1,1"][: 1 + HAS_MPI]:
            with self.own_daemon(grid=grid, QUDA_REORDER_LOCATION="CPU") as (_, session):
                gauge = session.upload(self.links)
                np.testing.assert_array_equal(gauge.links(), self.links)
                self.assertEqual(gauge.checksum, self.gauge.checksum)
                for action, b in cases:
                    self.close(gauge.apply(action, b), self.gauge.apply(action, b))
                    self.close(gauge.solve(action, b, sites="odd"), self.gauge.solve(action, b, sites="odd"), 1e-8)
                self.assertEqual(session.status()["host_reorders"], 2 + 4 * len(cases))
        self.assertEqual(self.session.status()["host_reorders"], 0)

    @unittest.skipUnless(HAS_MPI, "it needs MPI")
    def test_the_ranks_named_speak(self):
        for ranks, speakers in (None, ["0"]), ("1", ["1"]), ("-1", ["0", "1"]):
            with self.own_daemon("--quiet=0", grid="1,1,1,2", **{"QUDA_RANK_VERBOSITY": ranks or ""}) as (daemon, _):
                pass
            self.assertEqual(sorted(re.findall(r"as rank (\d)", daemon.log())), speakers)

    def test_managed_memory_stays_within_the_card(self):
        self.need_gpu()
        self.assertEqual(self.session.status()["managed_bytes"], 0)
        for prefetch in 0, 1:
            counters, _ = self.after_solves(QUDA_ENABLE_MANAGED_MEMORY="1", QUDA_ENABLE_MANAGED_PREFETCH=str(prefetch))
            self.assertGreaterEqual(counters["managed_bytes"], counters["device_bytes_used"])
            self.assertEqual(counters["managed_prefetches"] > 0, prefetch)

    def test_blocking_launches_use_no_graphs_and_the_context_can_be_reset(self):
        self.need_gpu()
        for on in 0, 1:
            counters, log = self.after_solves("--quiet=0", CUDA_LAUNCH_BLOCKING=str(on), QUDA_DEVICE_RESET=str(on))
            self.assertEqual(counters["graphs_built"] == 0, on)
            self.assertEqual("has been reset" in log, on)

    def test_tuning_takes_shared_memory_and_other_versions_only_if_allowed(self):
        self.need_gpu()

        def tuned(**variables):
            with self.own_daemon("--tuning", "1", QUDA_RESOURCE_PATH=str(self.folder), **variables) as (
                daemon,
                session,
            ):
                self.quarkctl("bench", "dslash", "--dims", "8", "--reconstruct", 12, daemon=daemon)
                return session.status()["kernels_tuned"]

        def edit(column, value):
            lines = (self.folder / "tunecache.tsv").read_text().splitlines()
            rows = list(csv.DictReader(lines[1:], delimiter="\t"))
            lines[2:] = ["\t".join((row | {column: value}).values()) for row in rows]
            (self.folder / "tunecache.tsv").write_text("\n".join(lines) + "\n")

        self.assertEqual(tuned(), 1)
        edit("shared", "20")
        self.assertEqual([tuned(), tuned(QUDA_ENABLE_TUNING_SHARED="0")], [0, 1])
        edit("build", "0" * 16)
        self.assertEqual([tuned(QUDA_TUNE_VERSION_CHECK="0"), tuned()], [0, 1])

    @unittest.skipUnless({0, 1} <= os.sched_getaffinity(0), "it needs the cores 0 and 1")
    def test_threads_are_bound_near_the_gpu(self):
        def topology(place):
            device = f'<object type="PCIDev" pci_busid="{place}" pci_type="0302 [10de:2330] [10de:16c1] a1"/>'
            sets = " ".join(f'{name}="{{0}}"' for name in ("cpuset", "complete_cpuset", "nodeset", "complete_nodeset"))
            nodes = [NODE.format(n=n, sets=sets.format(hex(1 << n)), device=n * device) for n in (0, 1)]
            (self.folder / "topology.xml").write_text(TOPOLOGY.format(*nodes))
            return {"HWLOC_XMLFILE": str(self.folder / "topology.xml"), "HWLOC_THISSYSTEM": "1"}

        variables = os.environ | topology("0000:b1:00.0")
        for place, cores in ("0000:B1:00.0", "1"), ("0000:b2:00.0", str(len(os.sched_getaffinity(0)))):
            near = subprocess.check_output(
                [BIN / "../tests/bind-near", place], env=variables, text=True, stderr=subprocess.DEVNULL
            )
            self.assertEqual(near.strip(), cores)
        if self.session.status()["backend"] != "cuda":
            return
        with self.own_daemon("--verbose") as (daemon, _):
            place = re.search(r"the GPU at (\S+)", daemon.log())[1]
        for on in 0, 1:
            with self.own_daemon(QUDA_ENABLE_NUMA=str(on), **topology(place)) as (daemon, _):
                self.assertEqual(os.sched_getaffinity(daemon.process.pid) == {1}, on)
