"""quarkctl doctor and selftest."""

import json
import os
import resource
import subprocess

from support import BIN, Case

AREAS = {"operators", "link compression", "vector algebra", "solvers", "fattening", "projection", "deflation", "forces"}


class Checks(Case):
    def doctor(self, status=0, limit=None, **variables):
        done = subprocess.run(
            [BIN / "quarkctl", "doctor", "--json"],
            env=os.environ | {"QUARKD_SERVER": self.daemon.address} | variables,
            preexec_fn=limit,
            capture_output=True,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        checks = {check["topic"]: check for check in json.loads(done.stdout)["checks"]}
        self.assertTrue(all(bool(check["cure"]) == (check["verdict"] != "ok") for check in checks.values()))
        return checks

    def test_doctor_finds_what_is_wrong_and_says_how_to_mend_it(self):
        checks = self.doctor()
        on_gpu = self.session.status()["backend"] == "cuda"
        self.assertEqual(set(checks), {"driver", "nvrtc", "mpi", "cache", "socket", "limits", *["card"] * on_gpu})
        self.assertEqual(checks["driver"]["verdict"] == "ok", on_gpu)
        self.assertIn(self.daemon.address, checks["socket"]["finding"])
        self.assertEqual(self.doctor(1, QUARKD_SERVER=f"ipc://{self.folder}/none")["socket"]["verdict"], "failed")
        self.assertIn("/dev/null/a b", self.doctor(1, QUDA_RESOURCE_PATH="/dev/null/a\tb")["cache"]["finding"])
        self.assertIn("QUDA_ENABLE_TUNING", self.doctor(1, QUDA_ENABLE_TUNING="2")["settings"]["finding"])
        self.assertEqual(self.doctor(1, QUARKD_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")["driver"]["verdict"], "failed")
        few = self.doctor(limit=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (500, 500)))
        self.assertIn("only 500", few["limits"]["finding"])

    def test_selftest_passes_in_every_area(self):
        report = json.loads(self.quarkctl("selftest", "--json").stdout)
        self.assertEqual({check["area"] for check in report["checks"]}, AREAS)
        self.assertTrue(all(check["passed"] and check["error"] <= check["limit"] for check in report["checks"]))
        self.assertIn("no area", self.quarkctl("selftest", "--only", "gluons", status=2).stderr)

    def test_selftest_takes_the_halo_path(self):
        words = [BIN / "quarkctl", "selftest", "--partition", "12", "--only", "link"]
        self.assertIn("12 passed, 0 failed", subprocess.check_output(words, text=True, stderr=subprocess.DEVNULL))

    def test_selftest_catches_a_wrong_kernel(self):
        with self.own_daemon(program="../tests/faulty-quarkd", WRONG_HALF_HOPS="1") as (daemon, _):
            lines = self.quarkctl("selftest", "--only", "link", daemon=daemon, status=1).stdout.splitlines()[1:-1]
        self.assertEqual([line.startswith("FAILED") for line in lines], ["half" in line for line in lines])
