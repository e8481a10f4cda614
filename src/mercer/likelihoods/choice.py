"""Which likelihoods suit a regression's targets, and which of those predicts best."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mercer.arguments import argument
from mercer.checks import refuse
from mercer.likelihoods.base import Validation
from mercer.likelihoods.values import (
    HuberLikelihood,
    LogNormalLikelihood,
    NormalLikelihood,
    TweedieLikelihood,
    ValueLikelihood,
    tweedie_deviance,
)

_POISSON, _TWEEDIE, _GAMMA = TweedieLikelihood(1.0), TweedieLikelihood(1.5), TweedieLikelihood(2.0)
_NAMED = {
    each.name: each
    for each in (NormalLikelihood(), LogNormalLikelihood(), _POISSON, _TWEEDIE, _GAMMA, HuberLikelihood())
}
VALUE_LOSSES, CLASS_LOSSES = tuple(_NAMED), ("logistic", "softmax")
_SYNONYMS = {"gaussian": "squared", "normal": "squared", "lognormal": "log", "log-normal": "log"}
_SKEWED, _MANY_ZEROS = 0.5, 0.05
_MOST_COUNT_DISPERSION = 100  # the variance over the mean: whole numbers that vary more are amounts, rounded
_LEAST_MEAN = 1e-6  # of the targets' mean: what a prediction of 0 counts as in a deviance


def loss_name(loss: object, known: Sequence[str]) -> str:
    """The usual spelling of a loss that a user has named, which must be one of those `known`."""
    name = _SYNONYMS.get(loss.lower(), loss.lower()) if isinstance(loss, str) else ""
    if name not in known:
        raise refuse("loss", loss, f"one of {', '.join(known)}")
    return name


def named_likelihood(loss: str, y: np.ndarray) -> ValueLikelihood:
    """The likelihood of that name, unfitted; or an error if the targets cannot have it."""
    likelihood = _NAMED[loss_name(loss, VALUE_LOSSES)]
    subject = argument("loss", likelihood.name)
    if likelihood.variance_power and y.min() < 0:
        kind = "count" if likelihood is _POISSON else "amount"
        raise ValueError(f"{subject} is for a target that is never negative, but one {kind} is {y.min():g}.")
    if likelihood.variance_power == 2 and y.min() == 0:
        cure = f"For amounts that can be 0, give {argument('loss', 'tweedie')}"
        raise ValueError(f"{subject} is for a positive target, but it is 0 in {np.sum(y == 0):,} of the rows. {cure}.")
    if likelihood.variance_power and y.max() == 0:
        raise ValueError(f"{subject} needs some target above 0, but all are 0.")
    return likelihood


def suited_likelihoods(y: np.ndarray, multiplies: bool = False) -> list[ValueLikelihood]:
    """The likelihoods that these targets may have, unfitted and with the most plausible first.

    A target that is never negative may be a product of its causes: if it is skewed, or if the caller knows that it
    often `multiplies`, as with seasons or an exposure.
    """
    if y.min() < 0 or not np.ptp(y):
        return [NormalLikelihood()]
    relative = y / y.mean()
    are_counts = not (y % 1).any() and relative.var() * y.mean() <= _MOST_COUNT_DISPERSION
    is_skewed = skewness(y) > _SKEWED
    if not (multiplies or is_skewed or (are_counts and y.min() == 0)):
        return [NormalLikelihood()]
    if y.min() == 0:
        with_zeros = _POISSON if are_counts else _TWEEDIE
        # Among many zeros, the normal likelihood would call some rows certain to be 0.
        return [with_zeros] if np.mean(y == 0) >= _MANY_ZEROS and is_skewed else [with_zeros, NormalLikelihood()]
    if multiplies:
        return [LogNormalLikelihood(), NormalLikelihood()]
    if are_counts:
        return [_POISSON, LogNormalLikelihood(), NormalLikelihood()]
    return [LogNormalLikelihood(), _GAMMA, NormalLikelihood()]


def logarithmic_scale(y: np.ndarray) -> LogNormalLikelihood | None:
    """For a machine with a loss of its own: a log scale, unfitted, if that makes the targets less skewed."""
    if y.min() < 0 or len(np.unique(y)) <= 2:
        return None
    likelihood = LogNormalLikelihood(shift=0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.1)))
    return likelihood if skewness(y) > max(_SKEWED, abs(skewness(likelihood.transformed(y)))) else None


def choose_likelihood(likelihoods: Sequence[ValueLikelihood], validations: Sequence[Validation], doubt: float) -> int:
    """The place of the first likelihood whose means no other's beat by `doubt` standard errors, on the same rows.

    The targets are never negative. Both the squared error, which large targets decide, and Poisson's deviance count.
    """
    deviances = []
    for likelihood, rows in zip(likelihoods, validations, strict=True):
        unit = rows.y.mean() or 1.0
        mean = np.maximum(likelihood.calibrated(rows).mean(rows.latent[:, 0]) / unit, _LEAST_MEAN)
        deviances.append([rows.weights * tweedie_deviance(rows.y / unit, mean, power) for power in (0, 1)])
    excesses = np.array(deviances)[:, None] - deviances
    margins = excesses.sum(axis=3) / (np.linalg.norm(excesses, axis=3) + 1e-300)
    return int(np.argmin(np.maximum(margins.max(axis=(1, 2)), doubt)))


def skewness(values: np.ndarray) -> float:
    deviations = values - values.mean()
    deviations /= np.abs(deviations).max() or 1.0
    return float(np.mean(deviations**3) / (np.mean(deviations**2) ** 1.5 or 1.0))
