"""Builds libquarkd and the daemon from the source tree around this folder, and puts them in the package.

QUARKD_BUILD names a build to take them from instead. The daemon of a new build has no MPI.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parents[2]
PARTS = {"lib/libquarkd.so": "lib", "bin/quarkd": "bin", "lib/quarkd/python/_structs.py": "."}


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        build = Path(os.environ.get("QUARKD_BUILD", "build-wheel"))
        if "QUARKD_BUILD" not in os.environ:
            made = subprocess.run(
                [
                    "make",
                    f"BUILD={build}",
                    "MPI=0",
                    "CFLAGS=-O2",
                    f"PYTHON={sys.executable}",
                    *(str(build / p) for p in list(PARTS)[:2]),
                ],
                cwd=ROOT,
            )
            if made.returncode:
                raise SystemExit("quarkd did not build; scripts/install-packages lists the packages that it needs")
        for part, folder in PARTS.items():
            target = Path(self.build_lib, "quarkd", folder)
            target.mkdir(exist_ok=True)
            shutil.copy(ROOT / build / part, target)


class ForThisPlatform(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class ForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r'QUARKD_VERSION_TEXT "(.*)"', (ROOT / "proto/contract.h").read_text())[0],
    distclass=ForThisPlatform,
    cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": ForAnyPython},
)
