"""Solves that have been submitted."""

import ctypes
import math
import time
import weakref
from collections.abc import Generator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from . import _structs
from ._handle import Handle
from ._library import Complex, Real, call
from ._progress import Step
from .errors import Error
from .spinor import Spinor

POLL_SECONDS = 0.1
SHORTEST_PAUSE, LONGEST_PAUSE = 0.001, 0.05


@dataclass(frozen=True)
class Report:
    """The residuals are the true ones, recomputed in double precision."""

    residual: float
    heavy_quark_residual: float
    iterations: int
    seconds: float
    queue_seconds: float
    link_reals: int
    batch_width: int
    deflated: int
    transfer_seconds: float  # this and the next three add up to `seconds`
    setup_seconds: float
    solve_seconds: float
    communication_seconds: float
    slice_error: float  # of a propagator: the estimated relative error of its worst time slice
    solver: str  # the one that ran last, or "" if none has


class Future(Handle):
    """A job in the daemon. Closing it, or Ctrl-C while waiting for it, cancels it.

    `await future` gives what `result` does, and cancelling that task cancels the job.
    After NotConverged, `solutions` holds the best that was found.
    """

    _destroyer = "quarkd_job_destroy"

    def __init__(self, session: Handle, solutions: list[Spinor], shares: bool = False) -> None:
        super().__init__(session)
        self.solutions, self._shares = solutions, shares
        self._result = _structs.Result()
        self._finished = False
        self._failure: tuple[type[Error], str, str] | None = None

    def _claim_outputs(self) -> None:
        for spinor in self.solutions:
            spinor._writer = None if spinor.resident else weakref.ref(self)

    def _poll(self, seconds: float) -> bool:
        if not self._finished:
            with self._holding([self]):
                try:
                    call("job_wait", self._pointer, float(seconds), self._result)
                except Error as failure:
                    if failure.status == "pending":
                        return False
                    self._failure = type(failure), str(failure), failure.status
            self._finished = True
        return True

    def done(self) -> bool:
        return self._poll(0)

    def cancel(self) -> None:
        if not self._finished:
            self._call_here("job_cancel", self)

    @property
    def report(self) -> Report:
        """As last seen. Until the job is done, the residual is an estimate."""
        result = self._result
        last = result.stages[result.stage_count - 1].solver if result.stage_count else None
        solver = next((name for name, code in _structs.SOLVER_CODES.items() if code == last), "")
        numbers = {member.name: getattr(result, member.name) for member in fields(Report) if member.name != "solver"}
        return Report(**numbers, solver=solver)

    @property
    def history(self) -> Real:
        """The relative residual after each iteration, of a finished solve that had history=True."""
        residuals, count = ctypes.POINTER(ctypes.c_double)(), ctypes.c_int()
        with self._holding([self]):
            call("job_history", self._pointer, ctypes.byref(residuals), ctypes.byref(count))
            return np.array(residuals[: count.value])

    def wait(self, timeout: float | None = None) -> Report:
        """Raises the job's error, or TimeoutError if it is still running."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        try:
            with Step(self._progress) as step:
                while not self._poll(max(0, min(POLL_SECONDS, deadline - time.monotonic()))):
                    if time.monotonic() >= deadline:
                        raise TimeoutError("the job has not finished yet")
                    step.redraw()
        except KeyboardInterrupt:
            self.cancel()
            raise
        if self._failure:
            raise self._failure[0](*self._failure[1:])
        return self.report

    def result(self, timeout: float | None = None) -> Complex:
        """Waits, and gives the solution. The array is the caller's own, unless `out` was a shared spinor."""
        self.wait(timeout)
        return self.solutions[0].array if self._shares else self.solutions[0]._copy()

    async def _awaited(self) -> Complex:
        import asyncio  # It is slow to import, and few programs need it.

        start = time.monotonic()
        try:
            while not self.done():
                await asyncio.sleep(min(max((time.monotonic() - start) / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
        except asyncio.CancelledError:
            if not self._closed and not self._root()._closed:
                self.cancel()
            raise
        return self.result()

    def __await__(self) -> Generator[Any, None, Complex]:
        return self._awaited().__await__()

    def _progress(self) -> str:
        r = self._result
        return f"{r.iterations} iterations, residual {r.residual:.1e}" if r.iterations else "in the daemon"

    def _facts(self) -> list[str]:
        state = self._failure[2] if self._failure else "done" if self._finished else "submitted"
        return [state, self._progress()] if self._result.iterations else [state]


class Batch:
    """Solves that one call has submitted, each with a resident solution. Closing it cancels those that still run."""

    def __init__(self, session: Handle, solutions: list[Spinor]) -> None:
        self.solutions = solutions
        self.jobs = (ctypes.c_void_p * len(solutions))()
        self.futures = [Future(session, [x]) for x in solutions]
        for i, future in enumerate(self.futures):
            future._pointer = ctypes.c_void_p.from_buffer(self.jobs, i * ctypes.sizeof(ctypes.c_void_p))

    def wait(self) -> list[Report]:
        reports: list[Report] = []
        with Step(lambda: f"solve {len(reports) + 1} of {len(self.futures)}"):
            for future in self.futures:
                reports.append(future.wait())
        return reports

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, *exception: object) -> None:
        for future in self.futures:
            future.close()
