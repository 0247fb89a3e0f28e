"""The base of the generated structs that callers fill in."""

from ctypes import Structure, addressof, memmove, sizeof

from .errors import Invalid


class Sized(Structure):
    """It starts from its initialiser in quarkd.h. It refuses a number that ctypes would let wrap around."""

    _defaults_: bytes

    def __init__(self, **values: object) -> None:
        memmove(addressof(self), self._defaults_, sizeof(self))
        super().__init__(**values)

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, float) and value.is_integer() and isinstance(getattr(self, name, None), int):
            value = int(value)  # as in max_iterations=1e4
        super().__setattr__(name, value)
        stored = getattr(self, name)
        if isinstance(stored, int) and stored != value:
            raise Invalid(f"{name} is {value}, which is out of range")
