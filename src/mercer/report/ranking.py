"""The report's section on how well the model ranks, and whether its probabilities can be taken at their word."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from mercer.plot.pictures import new_axes
from mercer.plot.style import COLOURS, add_legend, colour, name_axes, short
from mercer.report.markup import Html, element, gallery, image, table
from mercer.workflow import wording
from mercer.workflow.predictor import Predictor

_MOST_CURVES = len(COLOURS)
_BIN_ROWS, _BINS = 20, (2, 10)
_CHANCE: dict[str, Any] = {"color": "0.6", "linestyle": "--", "linewidth": 1}


def ranking_section(
    predictor: Predictor, truth: np.ndarray, scores: np.ndarray, figures: dict[str, Any]
) -> Iterator[Html]:
    """`truth` holds places among the labels. Without a class of interest, the commonest each get a curve."""
    if figures["roc_auc"] is None:
        return
    found, counts = np.unique(truth, return_counts=True)
    places = np.sort(found[np.argsort(-counts)[:_MOST_CURVES]]) if predictor.positive is None else [predictor.positive]
    sides = {predictor.labels[place]: (truth == place, scores[:, place]) for place in places}
    yield element("h2", "Ranking and decisions")
    yield element("p", f"On the same rows: {wording.ranking(figures)}.")
    pictures = [_roc(sides), _precision_and_recall(sides)]
    yield gallery(pictures + ([_calibration(sides)] if predictor.probabilities else []))
    if "thresholds" in figures:
        header, *rows = wording.thresholds(figures)
        yield table("What other thresholds would give", header, rows)


Sides = dict[str, tuple[np.ndarray, np.ndarray]]
"""For each label, which rows have it, and their scores."""


def _curves(curves: dict[str, tuple[Any, Any]], x: str, y: str, title: str, **style: Any) -> Any:
    ax = new_axes(3.8 if len(curves) == 1 else 4.8, 3.6)
    lines = [
        ax.plot(*points, color=colour(number), label=short(label, 14), clip_on=False, **style)[0]
        for number, (label, points) in enumerate(curves.items())
    ]
    ax.set(xlim=(0, 1), ylim=(0, 1))
    name_axes(ax, x, y, title)
    add_legend(ax, lines * (len(lines) > 1))
    return ax


def _roc(sides: Sides) -> Html:
    curves = {label: roc_curve(*side)[:2] for label, side in sides.items()}
    ax = _curves(curves, "false positive rate", "recall", "ROC curve")
    ax.plot([0, 1], [0, 1], **_CHANCE)
    return image(ax, "The ROC curve: recall against the false positive rate")


def _precision_and_recall(sides: Sides) -> Html:
    curves = {label: precision_recall_curve(*side)[1::-1] for label, side in sides.items()}
    ax = _curves(curves, "recall", "precision", "Precision and recall", drawstyle="steps-post")
    for hits, _ in list(sides.values()) * (len(sides) == 1):
        ax.axhline(hits.mean(), **_CHANCE)
    return image(ax, "Precision against recall")


def _calibration(sides: Sides) -> Html:
    """Bins of equal width, but not those with so few rows that they would show only noise."""
    curves = {}
    for label, (hits, chances) in sides.items():
        count = int(np.clip(len(hits) // _BIN_ROWS, *_BINS))
        observed, predicted = calibration_curve(hits, chances, n_bins=count)
        sizes = np.unique(np.searchsorted(np.linspace(0, 1, count + 1)[1:-1], chances), return_counts=True)[1]
        curves[label] = predicted[sizes >= _BIN_ROWS / 4], observed[sizes >= _BIN_ROWS / 4]
    ax = _curves(curves, "predicted probability", "observed share", "Calibration", marker="o", markersize=4)
    ax.plot([0, 1], [0, 1], **_CHANCE)
    return image(ax, "The observed share of the class against its predicted probability")
