"""Which part of a learned model sees which columns, and the additive fit that the interacting part starts from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mercer.kernels import Kernel
from mercer.kernels.algebra.composites import Sum
from mercer.kernels.table.additive import Additive
from mercer.kernels.table.same_level import SameLevel
from mercer.learned.additive.fitting import AdditiveFit, fit_additive
from mercer.learned.additive.terms import CONSTANT, additive_terms
from mercer.learned.column_features import MARK_SCALE, MOST_MARKS, TableFeatures
from mercer.learned.linearisation import WorkingRows
from mercer.learned.roles import ColumnRoles
from mercer.learned.series.fitting import SeriesFit, fit_series
from mercer.learned.series.timeline import Timeline
from mercer.learned.training_rows import TrainingRows
from mercer.likelihoods.base import Likelihood
from mercer.likelihoods.values import ValueLikelihood
from mercer.machines.dependence import N_FOLDS, Dependence

_MOST_FOLDED_VALUES = 2_000_000  # rows × outputs: a fold costs a dozen such arrays, and half of so many is plenty


class Start(NamedTuple):
    """The additive part under one likelihood, and the rows as it leaves them to the interacting part."""

    fit: AdditiveFit
    series: SeriesFit | None
    rows: WorkingRows


@dataclass(frozen=True)
class Design:
    table: TableFeatures | None
    """None under a kernel that the user has given, or for a wide sparse matrix. The additive part is then constant."""
    roles: ColumnRoles
    timeline: Timeline | None = None
    """For a forecast."""

    @property
    def additive(self) -> TableFeatures | None:
        return self.table and self.table.without(
            [self.roles.exposure, *(self.timeline.clocks if self.timeline else ())]
        )

    @property
    def interacting(self) -> TableFeatures:
        """The kernel would bend a monotone column's curve, and cannot carry a trend on."""
        assert self.additive
        time = self.timeline.column if self.timeline else None
        return self.additive.without([*self.roles.monotone, time])

    def start(self, rows: TrainingRows, likelihood: Likelihood, rng: np.random.Generator) -> Start:
        """Fit the additive part."""
        groups, n_outputs = rows.dependence.groups, likelihood.targets(rows.y[:1]).shape[1]
        n_folds = N_FOLDS if len(rows) * n_outputs <= _MOST_FOLDED_VALUES or self.timeline else 2
        folds = (rows.dependence if groups is None else Dependence(groups)).folds(rows.y, n_folds)[::-1]
        terms = additive_terms(
            self.additive, n_outputs, self.roles.monotone, self.timeline.extent if self.timeline else None
        )
        if self.timeline:
            assert isinstance(likelihood, ValueLikelihood)
            fit, series = fit_series(terms, rows, likelihood.unlimited(), folds, self.timeline)
        else:
            fit, series = fit_additive(terms, rows, likelihood, folds, rng), None
        holds_additive = not self.table or bool(self.roles.monotone or self.timeline)
        return Start(fit, series, WorkingRows.of(rows, fit, folds, holds_additive))

    def additive_kernel(self, fit: AdditiveFit) -> Kernel | None:
        """The additive part's prior covariance, if it has any terms."""
        table, chosen, scales, parts = self.table, [], [], []
        if table is None:
            return None
        for group, variance in zip(fit.terms.groups, fit.variances, strict=True):
            if group.kind != CONSTANT and table.features[group.column].n_levels > MOST_MARKS:
                parts.append(float(variance * MARK_SCALE**2) * SameLevel(group.column, table.names[group.column]))
            else:
                chosen += [(group.column, feature) for feature in group.features]
                scales += [feature.scale * variance**0.5 for feature in group.features]
        if chosen:
            ramps, labels = table.ramps(chosen), np.array([feature.label for _, feature in chosen], object)
            values = ramps(table.codes[:: len(table.codes) // 2000 + 1])[0]
            size = float(values.var(axis=0) @ np.square(scales)) or 1.0
            features = ramps.columns, ramps.knots, ramps.starts, ramps.fills, labels, table.names
            parts.insert(0, size * Additive(*features, values.mean(axis=0), np.array(scales) / size**0.5))
        return Sum.of(*parts) if parts else None
