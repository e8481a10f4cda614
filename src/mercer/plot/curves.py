"""A regression, with its tube or its band."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import ndtri

from mercer.inference.model_parts import ModelParts
from mercer.plot.marks import dots, draw_kinds, one_each
from mercer.plot.slices import Table
from mercer.plot.style import COLOURS, add_legend, axes, name_axes
from mercer.plot.window import given_limits, limits_around
from mercer.tables.targets import REGRESSION

_CURVE_POINTS = 1000
_Z95 = ndtri(0.975)


def regression(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    column: Any = None,
    limits: ArrayLike | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """A fitted regression and the rows (X, y), with an SVR's ε-tube or a Gaussian process's 95% bands.

    If X is what an SVR was fitted on, its support vectors are marked. Only then is the tube of a `NuSVR` known.

    Parameters
    ----------
    model : estimator
        A fitted regression of one target: alone, or inside a pipeline, a search or a model from `mercer train`.
    X : array or data frame of shape (rows, columns)
        The rows to draw, as the model takes them.
    y : array of shape (rows,)
        Their true values.
    column : position or name, optional
        The horizontal axis, with other columns held at their median or commonest value. By default it is the only
        column, or if there are several, the prediction.
    limits : (left, right), optional
        What to show. By default the rows, and a little around them.
    legend : bool, default=True
        Whether to add a legend.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from mercer import SVR, plot
    >>> X, y = [[0], [1], [2], [3]], [0.0, 0.8, 0.9, 0.1]
    >>> ax = plot.regression(SVR(epsilon=0.2).fit(X, y), X, y)
    >>> ax.get_legend().get_texts()[1].get_text()
    'tube, ε = 0.2'
    """
    parts = ModelParts(model)
    table = Table(parts.without_codes(X))
    if parts.task != REGRESSION:
        raise ValueError(f"{type(parts.machine).__name__} is no regression. Draw it with decision_boundary.")
    targets, predicted = one_each(y, len(table.X), "y").astype(np.float64), model.predict(table.X)
    predicted = one_each(predicted, len(targets), "The prediction")
    fitted = parts.was_fitted_on(table.X)
    likelihood = parts.likelihood
    epsilon = _epsilon(parts, (likelihood.targets(targets) - likelihood.targets(predicted))[:, 0] if fitted else None)
    places = [table.place(column)] if column is not None else table.numeric if table.frame.shape[1] == 1 else []
    across = table.points(places)[:, 0] if places else predicted
    (bounds,) = limits_around(across[:, None], 0.03) if limits is None else given_limits(limits, 1)
    if places:
        x = np.linspace(bounds[0], bounds[1], _CURVE_POINTS)
        mean, latent, deviation = table.along(places, x[:, None], partial(_forecast, parts)).T
    else:
        mean, latent, deviation = _forecast(parts, table.X)[np.argsort(predicted)].T
        x = mean

    ax = axes(ax)
    curves: list[Any] = list(ax.plot(x, mean, color=COLOURS[0], linewidth=1.8, zorder=3.5, label="prediction"))
    for label, half in _bands(parts, epsilon, deviation).items():
        tint = 0.16 * len(curves)
        lower, upper = likelihood.mean(latent - half), likelihood.mean(latent + half)
        curves.append(ax.fill_between(x, lower, upper, color=COLOURS[0], alpha=tint, lw=0, label=label))
    ax.scatter(across, targets, color="0.6" if fitted else "0.3", label="rows", **dots(len(targets)))
    signs = draw_kinds(ax, np.column_stack([across, targets]), parts.machine.point_kinds()) if fitted else []
    ax.set_xlim(*bounds)
    table.format_axes(ax, places)
    title = (places and table.caveat(places)) or type(parts.machine).__name__
    name_axes(ax, table.name(places[0]) if places else "prediction", getattr(y, "name", None) or "y", title)
    if legend:
        add_legend(ax, curves, signs)
    return ax


def _forecast(parts: ModelParts, X: Any) -> np.ndarray:
    """For each row the prediction, the machine's own value, and the deviation of that if the machine has one."""
    if parts.tags.std:
        latent, deviation = map(np.ravel, parts.machine.predict(parts.encoded(X), return_std=True))
    else:
        latent = np.ravel(parts.machine.predict(parts.encoded(X)))
        deviation = np.zeros(len(latent))
    return np.column_stack([parts.likelihood.mean(latent), latent, deviation])


def _epsilon(parts: ModelParts, training_residuals: np.ndarray | None) -> float | None:
    """Half the tube's height. It is in the machine's units, as the residuals are."""
    machine = parts.machine
    if parts.tags.tube == "given":
        return float(machine.epsilon)
    if not parts.tags.tube or training_residuals is None or not len(machine.support_):
        return None
    edges = np.abs(training_residuals[machine.support_]) - machine.slack_[0]
    return max(float(np.median(edges)), 0.0)


def _bands(parts: ModelParts, epsilon: float | None, deviation: np.ndarray) -> dict[str, Any]:
    """Half-heights in the machine's units by label, the widest first."""
    if parts.tags.std == "observation":
        return {"95% of new rows": _Z95 * deviation}
    if parts.tags.std == "function":
        noisy = np.sqrt(deviation**2 + parts.machine.noise_)
        return {"95% of new rows": _Z95 * noisy, "95% for the function": _Z95 * deviation}
    if epsilon is None:
        return {}
    unit = " in logarithms" if parts.likelihood.name == "log" else ""
    return {f"tube, ε = {epsilon * parts.likelihood.scale:.4g}{unit}": epsilon}
