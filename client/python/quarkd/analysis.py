"""From correlators to masses with errors."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._library import Real
from .errors import Invalid


def jackknife(samples: ArrayLike, function: Callable[[Real], ArrayLike] = lambda mean: mean) -> tuple[Real, Real]:
    """A function of the mean over the first axis, and its error. The samples must be real and independent."""
    if np.iscomplexobj(samples):
        raise Invalid("the jackknife takes real samples; give their .real or their .imag")
    data = np.atleast_1d(np.asarray(samples, float))
    count = len(data)
    if count < 2:
        raise Invalid("the jackknife needs at least two samples")
    total = data.sum(axis=0)
    estimates = np.array([function((total - sample) / (count - 1)) for sample in data])
    return np.asarray(function(total / count), float), np.sqrt((count - 1) * estimates.var(axis=0))


def effective_mass(correlator: ArrayLike) -> Real:
    """For each t below T/2, the m with which cosh(m (T/2 - t)) falls from t to t + 1 like the folded correlator.

    It is NaN where there is none.
    """
    c = np.asarray(correlator, float)
    half = c.shape[-1] // 2
    folded = (c + np.roll(c[..., ::-1], 1, axis=-1))[..., : half + 1]
    far = half - np.arange(half)
    with np.errstate(all="ignore"):
        fall = np.log(folded[..., :-1] / folded[..., 1:])
        low, high = np.zeros_like(fall), fall + 1
        for _ in range(60):
            m = (low + high) / 2
            below = m + np.log1p(np.exp(-2 * m * far)) - np.log1p(np.exp(-2 * m * (far - 1))) < fall
            low, high = np.where(below, m, low), np.where(below, high, m)
        return np.where(np.isfinite(fall) & (fall > 0), low, np.nan)
