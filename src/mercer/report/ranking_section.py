"""The report's section on how well the model ranks, and whether its probabilities can be taken at their word."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from mercer import formatting
from mercer.inference.predictor import Predictor
from mercer.plot.pictures import new_axes
from mercer.plot.style import COLOURS, add_legend, colour, name_axes, short
from mercer.report.markup import Html, element, gallery, image, table
from mercer.tables.encoding.levels import positions
from mercer.training.candidate import Unseen

_MOST_CURVES = len(COLOURS)
_BIN_ROWS, _BINS = 20, (2, 10)
_REFERENCE_LINE: dict[str, Any] = {"color": "0.6", "linestyle": "--", "linewidth": 1}


class _Side(NamedTuple):
    """One class against the others."""

    is_member: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


def ranking_section(predictor: Predictor, unseen: Unseen, figures: dict[str, Any]) -> Iterator[Html]:
    """The curves of the class of interest. Without one, the commonest classes each get a curve."""
    scores, weights = unseen.predictions.scores, unseen.rows.relative_weights
    if scores is None or figures["roc_auc"] is None:
        return
    truth = positions(unseen.rows.truth, predictor.labels)
    found, counts = np.unique(truth, return_counts=True)
    places = np.sort(found[np.argsort(-counts)[:_MOST_CURVES]]) if predictor.positive is None else [predictor.positive]
    sides = {predictor.labels[place]: _Side(truth == place, scores[:, place], weights) for place in places}
    yield element("h2", "Ranking and decisions")
    yield element("p", f"On the same rows: {formatting.ranking(figures)}.")
    pictures = [_roc(sides), _precision_and_recall(sides)]
    if predictor.has_probabilities:
        pictures.append(_calibration(sides))
    yield gallery(pictures)
    if "thresholds" in figures:
        header, *lines = formatting.threshold_table(figures)
        yield table("What other thresholds would give", header, lines)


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


def _roc(sides: dict[str, _Side]) -> Html:
    curves = {}
    for label, side in sides.items():
        false_rates, recalls, _ = roc_curve(side.is_member, side.scores, sample_weight=side.weights)
        curves[label] = false_rates, recalls
    ax = _curves(curves, "false positive rate", "recall", "ROC curve")
    ax.plot([0, 1], [0, 1], **_REFERENCE_LINE)
    return image(ax, "The ROC curve: recall against the false positive rate")


def _precision_and_recall(sides: dict[str, _Side]) -> Html:
    curves = {}
    for label, side in sides.items():
        precisions, recalls, _ = precision_recall_curve(side.is_member, side.scores, sample_weight=side.weights)
        curves[label] = recalls, precisions
    ax = _curves(curves, "recall", "precision", "Precision and recall", drawstyle="steps-post")
    if len(sides) == 1:
        ax.axhline(np.average(side.is_member, weights=side.weights), **_REFERENCE_LINE)
    return image(ax, "Precision against recall")


def _calibration(sides: dict[str, _Side]) -> Html:
    """The bins are of equal width. Those with so few rows that they would show only noise are left out."""
    curves = {}
    for label, side in sides.items():
        count = int(np.clip(len(side.scores) // _BIN_ROWS, *_BINS))
        bins = np.searchsorted(np.linspace(0, 1, count + 1)[1:-1], side.scores)
        shown = np.bincount(bins) >= _BIN_ROWS / 4
        totals = np.bincount(bins, side.weights)[shown]
        predicted = np.bincount(bins, side.weights * side.scores)[shown] / totals
        observed = np.bincount(bins, side.weights * side.is_member)[shown] / totals
        curves[label] = predicted, observed
    ax = _curves(curves, "predicted probability", "observed share", "Calibration", marker="o", markersize=4)
    ax.plot([0, 1], [0, 1], **_REFERENCE_LINE)
    return image(ax, "The observed share of the class against its predicted probability")
