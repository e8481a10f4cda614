"""A regression, with its tube or its band."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import is_regressor

from mercer.plot.marks import dots, draw_kinds, one_each
from mercer.plot.models import Opened, Table
from mercer.plot.style import COLOURS, add_legend, axes, name_axes
from mercer.plot.window import given_limits, limits_around

_CURVE_POINTS = 1000
_Z95 = float(ndtri(0.975))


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
        Alone, or inside a pipeline or a search.
    column : position or name, optional
        The horizontal axis, with other columns held at their median or commonest value. By default it is the only
        column, or if there are several, the prediction.
    limits : (left, right), optional
    """
    opened = Opened(model)
    table = Table(opened.without_codes(X))
    if not is_regressor(opened.machine):
        raise ValueError(f"{type(opened.machine).__name__} is no regression. Draw it with decision_boundary.")
    targets, predicted = one_each(y, len(table.X), "y").astype(np.float64), model.predict(table.X)
    predicted = one_each(predicted, len(targets), "The prediction")
    fitted = opened.was_fitted_on(table.X)
    epsilon = _epsilon(opened, targets - predicted if fitted else None)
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
        curves.append(ax.fill_between(x, mean - half, mean + half, color=COLOURS[0], alpha=tint, lw=0, label=label))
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
    """For each row the prediction, and a Gaussian process's doubt about it."""
    mean = np.ravel(opened.model.predict(X))
    if not hasattr(opened.machine, "noise_"):
        return np.column_stack([mean, np.zeros(len(mean))])
    deviation = opened.machine.predict(opened.encoded(X), return_std=True)[1]
    return np.column_stack([mean, np.ravel(deviation) * opened.target_scale])


def _epsilon(opened: Opened, training_residuals: np.ndarray | None) -> float | None:
    """Half the tube's height, in the target's units."""
    machine = opened.machine
    if hasattr(machine, "libsvm_header_"):  # its file does not record the tube
        return None
    if hasattr(machine, "epsilon"):
        return float(machine.epsilon * opened.target_scale)
    if training_residuals is None or not len(machine.support_):
        return None
    edges = np.abs(training_residuals[machine.support_]) - machine.slack_[0] * opened.target_scale
    return max(float(np.median(edges)), 0.0)


def _bands(opened: Opened, epsilon: float | None, deviation: np.ndarray) -> dict[str, Any]:
    """Half-heights by label, the widest first."""
    if not hasattr(opened.machine, "noise_"):
        return {} if epsilon is None else {f"tube, ε = {epsilon:.4g}": epsilon}
    noise = opened.machine.noise_ * opened.target_scale**2
    return {"95% of new rows": _Z95 * np.sqrt(deviation**2 + noise), "95% for the function": _Z95 * deviation}
