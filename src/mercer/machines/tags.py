"""What a machine offers beyond scikit-learn's tags, for the workflow and the plots to ask.

A machine's class states it in the attribute `_machine_tags`. Whether the machine classifies, regresses or clusters is
for scikit-learn's tags to say.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from typing import Any, Literal


@dataclass(frozen=True)
class MachineTags:
    margins: bool = False
    """It separates pairs of classes, and its "ovo" decision values have their margins at ±1."""
    tube: Literal["given", "found"] | None = None
    """It ignores small errors: up to its parameter `epsilon`, or up to a size that the fit finds."""
    std: Literal["function", "observation"] | None = None
    """What `predict(return_std=True)` gives the deviation of. The function's leaves out the variance `noise_`."""
    learns_kernel: bool = False
    """Its fit tunes it, so it needs no search."""
    takes_tables: bool = False
    """It does its own encoding and scaling, of the targets too."""
    knows_parameters: bool = True
    """`get_params` tells how it was fitted."""

    # These vary with the parameters and the fit, so `machine_tags` fills them in.
    predicts: bool = False
    probabilities: bool = False
    decision_values: bool = False
    point_kinds: bool = False
    """It has kept each training row's slack, which a converted SVM or one on landmarks has not."""


_OF_SCIKIT_LEARN = {
    "SVC": MachineTags(margins=True),
    "NuSVC": MachineTags(margins=True),
    "SVR": MachineTags(tube="given"),
    "LinearSVR": MachineTags(tube="given"),
}


def machine_tags(machine: Any) -> MachineTags:
    """The tags of any estimator, Mercer's or not."""
    return replace(
        getattr(machine, "_machine_tags", None) or _foreign_tags(machine),
        predicts=hasattr(machine, "predict"),
        probabilities=hasattr(machine, "predict_proba"),
        decision_values=hasattr(machine, "decision_function"),
        point_kinds=hasattr(machine, "slack_"),
    )


def _foreign_tags(machine: Any) -> MachineTags:
    svm = sys.modules.get("sklearn.svm")  # slow to import, and whoever holds one of its machines has done so
    known = (tags for name, tags in _OF_SCIKIT_LEARN.items() if svm and isinstance(machine, getattr(svm, name)))
    return next(known, MachineTags())
