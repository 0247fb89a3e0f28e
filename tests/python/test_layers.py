"""Includes point down, the layers above the operations know none by name, and Fortran reaches the whole C API."""

import os
import re
import shutil
import subprocess
import unittest

from support import BIN, ROOT, Case

import quarkd

DAEMON = "settings server ops engine precond systems solvers dirac measure gauge lattice"
PROGRAM = """program whole
    use, intrinsic :: iso_c_binding
    use quarkd
    implicit none
    type(c_ptr) :: session, gauge, smeared, momentum
    type(quarkd_force_report) :: report
    real(c_double) :: energy
    if (quarkd_connect_c(session=session) /= QUARKD_OK) error stop
    if (quarkd_gauge_generate(session, quarkd_chain(dims=4), c_null_ptr, 2, gauge=gauge) /= QUARKD_OK) error stop
    if (quarkd_gauge_transform(gauge, quarkd_transform_of(QUARKD_HYP), gauge_out=smeared) /= QUARKD_OK) error stop
    if (quarkd_momentum_create(session, [4, 4, 4, 4], momentum) /= QUARKD_OK) error stop
    if (quarkd_gauge_force(smeared, quarkd_gauge_action(), 0.5_c_double, momentum, report) /= QUARKD_OK) error stop
    if (quarkd_momentum_energy(momentum, energy) /= QUARKD_OK) error stop
    print '(3es24.16)', quarkd_gauge_plaquette(smeared), report%norm, energy
end program
"""


class Layers(Case):
    dims = (4, 4, 4, 4)

    def check_order(self, folder, layers):
        for place, layer in enumerate(layers):
            files = list((ROOT / folder / layer).rglob("*.[ch]"))
            self.assertTrue(files, layer)
            for path in files:
                included = re.findall(r'#include "(\w+)/', path.read_text())
                self.assertFalse(set(included) & set(layers[:place]), path)

    def test_includes_point_down(self):
        self.check_order("daemon", DAEMON.split())
        self.check_order("client/c", ["calls", "session", "transport", "formats"])

    def test_only_the_operations_know_the_kinds_of_job(self):
        for path in [*(ROOT / "daemon/server").iterdir(), *(ROOT / "daemon/engine").iterdir()]:
            self.assertNotRegex(path.read_text(), r"QD__JOB__KIND|\b(?!job_end|start)\w+_operation\b", path)

    @unittest.skipUnless(shutil.which("gfortran") and (BIN / "../include/quarkd.f90").exists(), "it needs Fortran")
    def test_fortran_has_every_function_and_agrees_with_python(self):
        module, lib = (BIN / "../include/quarkd.f90").resolve(), (BIN / "../lib").resolve()
        exported = subprocess.check_output(["nm", "-D", "--defined-only", lib / "libquarkd.so"], text=True)
        self.assertEqual(
            set(re.findall(r" T (quarkd_\w+)", exported)), set(re.findall(r'name="(\w+)"', module.read_text()))
        )
        (self.folder / "whole.f90").write_text(PROGRAM)
        subprocess.run(
            ["gfortran", module, "whole.f90", f"-L{lib}", "-lquarkd", f"-Wl,-rpath,{lib}"], cwd=self.folder, check=True
        )
        printed = subprocess.check_output(
            [self.folder / "a.out"], env=os.environ | {"QUARKD_SERVER": self.daemon.address}
        )
        smeared = next(self.session.generate(self.dims, 6.0, therm=2)).hyp()
        momentum = self.session.momentum(self.dims)
        report = momentum.add_gauge_force(smeared, quarkd.GaugeAction("wilson", 6.0), 0.5)
        self.close([float(word) for word in printed.split()], [smeared.plaquette, report.norm, momentum.energy()])
