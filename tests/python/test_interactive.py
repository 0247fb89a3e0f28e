"""What a person at a terminal or in a notebook meets: progress, futures that can be awaited, and reprs."""

import asyncio
import contextlib
import io
import itertools
import os
import re
from unittest import mock

from support import ENDLESS, STAGGERED, WILSON, Case

import quarkd
from quarkd import _progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Progress(Case):
    def shown(self, stream, work, **variables):
        with (
            contextlib.redirect_stderr(stream),
            mock.patch.multiple(_progress, QUIET_SECONDS=0, REDRAW_SECONDS=0),
            mock.patch.dict(os.environ, variables),
        ):
            work()
        return stream.getvalue()

    def test_a_terminal_and_a_notebook_see_it_and_a_log_does_not(self):
        def work():
            self.gauge.propagator(WILSON)
            list(self.session.generate((4, 4, 4, 4), 6, 2, therm=1, skip=1))

        text = self.shown(Terminal(), work)
        self.assertIn("\rsolve 12 of 12", text)
        self.assertIn("\rfield 2 of 2, gauge generate", text)
        self.assertRegex(text, "^[^\n]*\r +\r$")
        with mock.patch.dict("sys.modules", ipykernel=None):
            self.assertIn("solve 1 of 12", self.shown(io.StringIO(), work))
        self.assertEqual(self.shown(io.StringIO(), work) + self.shown(Terminal(), work, QUARKD_PROGRESS="0"), "")

    def test_a_solve_shows_its_iterations_and_its_residual(self):
        gauge, action, source = self.slow_problem()
        with gauge.submit(action, source, **ENDLESS) as future:
            for _ in itertools.takewhile(lambda _: not future.done(), range(600)):
                text = self.shown(Terminal(), lambda: self.assertRaises(TimeoutError, future.wait, 0.15))
                if re.search(r"\d+ iterations, residual \d", text):
                    return
        self.fail(text)


class Awaiting(Case):
    def test_futures_give_their_solutions_or_raise(self):
        sources = self.noise(4, 3, count=3)

        async def work():
            with self.assertRaises(quarkd.NotConverged):
                await self.gauge.submit(WILSON, sources[0], max_iterations=1)
            return await asyncio.gather(*(self.gauge.submit(WILSON, b) for b in sources))

        self.close([self.gauge.apply(WILSON, x) for x in asyncio.run(work())], sources, 1e-9)

    def test_the_loop_goes_on_meanwhile_and_a_timeout_cancels_the_job(self):
        gauge, action, source = self.slow_problem()
        future = gauge.submit(action, source, **ENDLESS)
        with self.assertRaises(asyncio.TimeoutError):
            asyncio.run(asyncio.wait_for(future, 0.05))
        self.assertRaises(quarkd.Cancelled, future.wait)


class Reprs(Case):
    def test_each_object_says_what_it_is(self):
        future = self.gauge.submit(WILSON, self.noise(4, 3))
        spinor, space = self.session.spinor(self.dims, STAGGERED), self.gauge.eigen(STAGGERED, 2)
        for thing, words in [
            (self.session, f"Session {self.daemon.address}, on "),
            (self.gauge, f"Gauge 4x6x4x8, plaquette {self.gauge.plaquette:.8f}, checksum {self.gauge.checksum:016x}>"),
            (spinor, "shape (8, 4, 6, 4, 3), shared>"),
            (future, f"done, {future.wait().iterations} iterations"),
            (self.gauge.propagator(STAGGERED), "Propagator 4x6x4x8, 3 columns of 1 spins, origin (0, 0, 0, 0), "),
            (space, "2 eigenpairs of Action('staggered', mass=0.3) on even sites"),
            (quarkd.LowModes(self.gauge, space), "4 modes"),
            (quarkd.Distillation(self.gauge, 2), "2 vectors"),
            (self.session.momentum(self.dims), "Momentum 4x6x4x8>"),
        ]:
            self.assertIn(words, repr(thing))
        spinor.close()
        self.assertIn("closed>", repr(spinor))

    def test_parameters_show_the_call_that_makes_them(self):
        for call in [
            "Action('clover', kappa=0.13, csw=1.5)",
            "Action('wilson', mass=0, boundary=(1, 1, 1, -1))",
            "Source('z4', site=(0, 0, 0, 2), hit=3)",
            "Layout(per_direction=True)",
        ]:
            self.assertEqual(repr(eval(call, vars(quarkd))), call)
