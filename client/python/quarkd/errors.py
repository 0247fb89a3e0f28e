"""The exceptions. Each has the daemon's sentence as its message."""


class Error(Exception):
    """Any failure. `status` is its name in quarkd_codes.h, such as "iteration_limit"."""

    def __init__(self, message: str, status: str = "invalid") -> None:
        super().__init__(message)
        self.status = status


class Invalid(Error, ValueError):
    """A bad argument."""


class NotFinite(Error, ValueError):
    """A field holds a NaN or an infinity."""


class NotConverged(Error):
    """A solve or a gauge fixing has missed its tolerance."""


class Cancelled(Error):
    """The job was cancelled, or its deadline has passed."""


class OutOfMemory(Error, MemoryError):
    """On the device or the host."""


class Unavailable(Error):
    """The daemon cannot be reached, or a field has been lost in its restart."""


class BadFile(Error):
    """A file cannot be read or written, or its contents are wrong."""


def error_for(status: str, message: str) -> Error:
    kinds: dict[type[Error], tuple[str, ...]] = {
        Invalid: ("invalid",),
        NotFinite: ("not_finite",),
        NotConverged: ("iteration_limit", "stalled", "breakdown"),
        Cancelled: ("cancelled", "deadline"),
        OutOfMemory: ("no_memory",),
        Unavailable: ("unavailable", "lost"),
        BadFile: ("io", "bad_file"),
    }
    return next((kind for kind, names in kinds.items() if status in names), Error)(message, status)
