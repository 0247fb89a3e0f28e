"""One line on standard error, which says what the main thread has been waiting for."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.2


def _is_watched() -> bool:
    """A terminal or a notebook is, and a log is not."""
    chosen = os.environ.get("QUARKD_PROGRESS")
    return chosen != "0" if chosen else sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


class _Line:
    def __init__(self) -> None:
        self.steps: list[Callable[[], str]] = []
        self.start = self.due = 0.0
        self.width = 0

    def write(self, text: str) -> None:
        text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:{self.width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self.width = len(text)


_line = _Line()


class Step:
    """While it is entered, the line includes its description. Steps nest, and the outermost erases the line."""

    def __init__(self, describe: Callable[[], str]) -> None:
        self._describe = describe
        self._shown = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> "Step":
        if self._shown:
            if not _line.steps:
                _line.start = time.monotonic()
                _line.due = _line.start + QUIET_SECONDS
            _line.steps.append(self._describe)
            self.redraw()
        return self

    def redraw(self) -> None:
        now = time.monotonic()
        if self._shown and now >= _line.due:
            _line.due = now + REDRAW_SECONDS
            if _is_watched():
                _line.write(f"{', '.join(describe() for describe in _line.steps)}: {now - _line.start:.0f} s")

    def __exit__(self, *exception: object) -> None:
        if self._shown:
            _line.steps.pop()
            if _line.width and not _line.steps:
                _line.write("")


def counted(what: str, number: int, count: int) -> Step:
    """The number counts from 0."""
    return Step(lambda: f"{what} {number + 1} of {count}")
