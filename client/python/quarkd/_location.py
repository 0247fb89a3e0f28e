"""Loads libquarkd, from the package itself or from a build of the source tree."""

import ctypes
import os
import sys
from pathlib import Path

_package = Path(__file__).resolve().parent
_root = Path(
    os.environ.get("QUARKD_BUILD") or (_package if (_package / "lib").exists() else _package / "../../../build")
).resolve()
daemon = os.fsencode(_root / "bin/quarkd")
try:
    lib = ctypes.CDLL(str(_root / "lib/libquarkd.so"))
except OSError as cause:
    raise ImportError(f"quarkd cannot load its library: {cause}") from cause

# The module _structs is generated with the library, and lies beside it unless the package is a wheel's.
sys.modules["quarkd"].__path__.append(str(_root / "lib/quarkd/python"))
