"""A regression, with its tube or its band."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mercer.plot.marks import dots, draw_kinds, one_each
from mercer.plot.slices import Table
from mercer.plot.style import COLOURS, add_legend, axes, name_axes
from mercer.plot.window import given_limits, limits_around
from mercer.workflow.error_bars import Z95
from mercer.workflow.opened import Opened
from mercer.workflow.targets import REGRESSION

_CURVE_POINTS = 1000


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
    opened = Opened(model)
    table = Table(opened.without_codes(X))
    if opened.task != REGRESSION:
        raise ValueError(f"{type(opened.machine).__name__} is no regression. Draw it with decision_boundary.")
    targets, predicted = one_each(y, len(table.X), "y").astype(np.float64), model.predict(table.X)
    predicted = one_each(predicted, len(targets), "The prediction")
    fitted = opened.was_fitted_on(table.X)
    epsilon = _epsilon(opened, opened.residuals(targets, predicted) if fitted else None)
    places = [table.place(column)] if column is not None else table.numeric if table.frame.shape[1] == 1 else []
    across = table.points(places)[:, 0] if places else predicted
    (bounds,) = limits_around(across[:, None], 0.03) if limits is None else given_limits(limits, 1)
    if places:
        x = np.linspace(bounds[0], bounds[1], _CURVE_POINTS)
        mean, deviation = table.along(places, x[:, None], partial(_forecast, opened)).T
    else:
        mean, deviation = _forecast(opened, table.X)[np.argsort(predicted)].T
        x = mean

    ax = axes(ax)
    curves: list[Any] = list(ax.plot(x, mean, color=COLOURS[0], linewidth=1.8, zorder=3.5, label="prediction"))
    for label, half in _bands(opened, epsilon, deviation).items():
        tint = 0.16 * len(curves)
        lower, upper = opened.moved(mean, -half), opened.moved(mean, half)
        curves.append(ax.fill_between(x, lower, upper, color=COLOURS[0], alpha=tint, lw=0, label=label))
    ax.scatter(across, targets, color="0.6" if fitted else "0.3", label="rows", **dots(len(targets)))
    signs = draw_kinds(ax, np.column_stack([across, targets]), opened.machine.point_kinds()) if fitted else []
    ax.set_xlim(*bounds)
    table.format_axes(ax, places)
    title = (places and table.caveat(places)) or type(opened.machine).__name__
    name_axes(ax, table.name(places[0]) if places else "prediction", getattr(y, "name", None) or "y", title)
    if legend:
        add_legend(ax, curves, signs)
    return ax


def _forecast(opened: Opened, X: Any) -> np.ndarray:
    """For each row the prediction, and the machine's doubt about it, if it has any."""
    mean = np.ravel(opened.model.predict(X))
    if not opened.tags.std:
        return np.column_stack([mean, np.zeros(len(mean))])
    deviation = opened.machine.predict(opened.encoded(X), return_std=True)[1]
    return np.column_stack([mean, np.ravel(deviation) * opened.target_scale])


def _epsilon(opened: Opened, training_residuals: np.ndarray | None) -> float | None:
    """Half the tube's height, in the target's units."""
    machine = opened.machine
    if opened.tags.tube == "given":
        return float(machine.epsilon * opened.target_scale)
    if not opened.tags.tube or training_residuals is None or not len(machine.support_):
        return None
    edges = np.abs(training_residuals[machine.support_]) - machine.slack_[0] * opened.target_scale
    return max(float(np.median(edges)), 0.0)


def _bands(opened: Opened, epsilon: float | None, deviation: np.ndarray) -> dict[str, Any]:
    """Half-heights by label, the widest first."""
    if not opened.tags.std:
        return {} if epsilon is None else {f"tube, ε = {epsilon:.4g}{' in logarithms' * bool(opened.log)}": epsilon}
    if opened.tags.std == "observation":
        return {"95% of new rows": Z95 * deviation}
    noise = opened.machine.noise_ * opened.target_scale**2
    return {"95% of new rows": Z95 * np.sqrt(deviation**2 + noise), "95% for the function": Z95 * deviation}
