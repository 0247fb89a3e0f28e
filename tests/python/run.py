"""Runs the named modules with one line for each test, as scripts/run-tests counts them. ONLY picks tests by name."""

import os
import sys
import unittest
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[2] / "client/python"))
# These are for a sanitized library in this process. The programs that it starts bring their own.
if os.environ.pop("LD_PRELOAD", None):
    os.environ.pop("ASAN_OPTIONS", None)


class Lines(unittest.TextTestResult):
    def addSuccess(self, test):
        print("ok  ", test.id(), flush=True)

    def addSkip(self, test, reason):
        print("[  SKIPPED ]", test.id(), flush=True)

    def printErrors(self):
        for test, text in self.errors + self.failures:
            print(f"FAIL {test.id()}\n{text}")


loader = unittest.TestLoader()
loader.testNamePatterns = [f"*.test_{os.environ.get('ONLY') or '*'}"]
result = Lines(sys.stderr, False, 0)
loader.loadTestsFromNames(sys.argv[1:]).run(result)
result.printErrors()
sys.exit(not result.wasSuccessful())
