"""Results whose axes have names, and their way into gvar and pyerrors."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._handle import described
from .errors import Invalid


def _is_list(value: object) -> TypeGuard[Collection[object]]:
    return isinstance(value, Collection) and not isinstance(value, str)


def _short(labels: Sequence[Hashable], most: int = 20) -> str:
    return ", ".join(map(str, labels[:most])) + (", ..." if len(labels) > most else "")


def _correlation_of_neighbours(samples: NDArray[np.float64]) -> float:
    """Gives its mean over all the numbers that vary from field to field."""
    deviations = (samples - samples.mean(axis=0)).reshape(len(samples), -1)
    varying = deviations[:, (samples != samples[0]).any(axis=0).ravel()]
    return float(np.mean((varying[1:] * varying[:-1]).sum(axis=0) / (varying**2).sum(axis=0))) if varying.size else 0


class NamedArray:
    """`values` has an axis for each key of `axes`, which holds the labels along it. Numpy takes it as that array."""

    def __init__(
        self, values: NDArray[Any], axes: Mapping[str, Sequence[Hashable]], ensemble: str, open: bool = False
    ) -> None:
        self.values, self.ensemble, self.open = values, ensemble, open
        self.axes = {name: tuple(labels) for name, labels in axes.items()}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:  # noqa: ANN401
        """Indexes the plain array."""
        return self.values[index]

    def __repr__(self) -> str:
        return described(self, *(f"{name}: {len(labels)}" for name, labels in self.axes.items()), f"of {self.ensemble}")

    def _with(self, values: NDArray[Any], **changed: Sequence[Hashable] | None) -> NamedArray:
        axes = {name: labels for name, labels in (self.axes | changed).items() if labels is not None}
        return NamedArray(values, axes, self.ensemble, self.open)

    def _axis(self, name: str) -> int:
        if name not in self.axes:
            raise Invalid(f"there is no axis {name!r}; the axes are {_short(list(self.axes))}")
        return list(self.axes).index(name)

    def _place(self, name: str, label: object) -> int:
        label = tuple(label) if _is_list(label) else label
        if label not in self.axes[name]:
            raise Invalid(f"there is no {name} {label!r}; there are {_short(self.axes[name])}")
        return self.axes[name].index(label)

    def select(self, **labels: object) -> NamedArray:
        """Picks by label, as in `select(channel="g5", time=range(4, 9))`. Only a list of labels keeps its axis."""
        chosen = self
        for name, wanted in labels.items():
            axis = chosen._axis(name)
            if _is_list(wanted) and (name != "momentum" or all(map(_is_list, wanted))):
                places = [chosen._place(name, label) for label in wanted]
                chosen = chosen._with(
                    chosen.values.take(places, axis), **{name: [chosen.axes[name][n] for n in places]}
                )
            else:
                chosen = chosen._with(chosen.values.take(chosen._place(name, wanted), axis), **{name: None})
        return chosen

    def mean_over(self, name: str) -> NamedArray:
        return self._with(self.values.mean(self._axis(name)), **{name: None})

    @property
    def real(self) -> NamedArray:
        return self._with(self.values.real)

    @property
    def imag(self) -> NamedArray:
        return self._with(self.values.imag)

    def folded(self) -> NamedArray:
        """The mean of C(t) and C(T - t), up to T / 2. It is for mesons of a periodic lattice."""
        if self.open:
            raise Invalid("these quarks have open boundaries, so C(t) and C(T - t) differ and cannot be folded")
        axis, length = self._axis("time"), len(self.axes["time"])
        if self.axes["time"] != tuple(range(length)):
            raise Invalid("folding needs all the times of the lattice; fold first, and then select")
        times = np.arange(length // 2 + 1)
        return self._with((self.values.take(times, axis) + self.values.take(-times, axis)) / 2, time=times.tolist())

    def _samples(self) -> NDArray[np.float64]:
        if np.iscomplexobj(self.values):
            raise Invalid("the numbers are complex; take their .real or their .imag first")
        if np.isnan(self.values).any():
            raise Invalid("some of the numbers were not measured, and are NaN; select the others first")
        return np.moveaxis(self.values, self._axis("field"), 0)

    def to_gvar(self, binsize: int | None = None) -> NDArray[np.object_]:
        """The means over the fields, with their covariance. It takes bins of so many fields as independent.

        Without a `binsize`, it refuses fields whose neighbours are clearly correlated.
        """
        import gvar

        samples = self._samples()
        if binsize is None and (correlation := _correlation_of_neighbours(samples)) > 2 / len(samples) ** 0.5:
            raise Invalid(
                f"neighbouring fields have the correlation {correlation:.2f}, so the errors would be too small; "
                "give a binsize, such as the bin in masses.tsv"
            )
        binsize = 1 if binsize is None else binsize
        if not 1 <= binsize <= len(samples) // 2:
            raise Invalid(f"binsize is {binsize}, and {len(samples)} fields must give at least two bins")
        means: NDArray[np.object_] = gvar.dataset.avg_data(gvar.dataset.bin_data(samples, binsize=binsize))
        return means

    def _configurations(self) -> list[int]:
        """The last number in each field's name, if those lie on a common grid, so that a gap is known as one."""
        numbers = [int([0, *re.findall("[0-9]+", str(name))][-1]) for name in self.axes["field"]]
        steps = [b - a for a, b in itertools.pairwise(numbers)]
        if steps and min(steps) > 0 and not any(step % min(steps) for step in steps) and max(steps) < 100 * min(steps):
            return numbers
        return list(range(1, len(numbers) + 1))

    def to_pyerrors(self) -> Any:  # noqa: ANN401
        """A `Corr` if the only other axis is the time, and otherwise an `Obs` or an array of them.

        Their errors come from the Gamma method, which measures the autocorrelation.
        """
        import pyerrors

        samples, numbers = self._samples(), self._configurations()
        observables = np.empty(samples.shape[1:], object)
        for index in np.ndindex(observables.shape):
            observable = pyerrors.Obs([samples[(slice(None), *index)]], [self.ensemble], idl=[numbers])
            observable.gamma_method()
            observables[index] = observable
        return pyerrors.Corr(list(observables)) if self.axes.keys() == {"field", "time"} else observables[()]
