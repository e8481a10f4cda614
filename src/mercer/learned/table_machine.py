"""How a learned-kernel estimator reads its rows: for training, with their roles and weights, and for predicting."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from mercer.arguments import argument
from mercer.checks import refuse
from mercer.gram.partitions import is_lazy
from mercer.learned import inputs
from mercer.learned.roles import ColumnRoles, check_monotone, find_roles, roles_by_name
from mercer.learned.training_rows import TrainingRows, merge_copies, written_out
from mercer.machines.base import KernelMachine
from mercer.machines.dependence import Dependence
from mercer.machines.inputs import validate_samples, validate_weights
from mercer.machines.named_kernels import selects_columns, takes_numbers
from mercer.samples import Samples, from_tensor, take
from mercer.saved import fields
from mercer.tables.encoding.encoder import Encoder, TableEncoder, note_input_columns


class TableMachine(KernelMachine):
    """A machine that takes a raw table, and codes it for its kernel."""

    gamma = "scale"
    encoder: TableEncoder | None
    exposure: Any = None
    time: Any
    monotone: Any
    encoder_: Encoder | None
    _saved = fields("encoder_", positions="_positions")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.kernel is None
        return tags

    @property
    def _given_kernel(self) -> Any:
        return "rbf" if self.kernel is None else self.kernel

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._precomputed:
            raise ValueError("A precomputed kernel has nothing to learn. Use KernelRidge or SVC.")
        if not isinstance(self.encoder, TableEncoder | None):
            raise refuse("encoder", self.encoder, "a mercer.io.TableEncoder or None")
        check_monotone(self.monotone)

    @property
    def _named_columns(self) -> dict[str, list[Any]]:
        """The columns that each parameter names."""
        named = {"exposure": [self.exposure], "time": [self.time], "monotone": list(self.monotone or {})}
        return {role: columns for role, columns in named.items() if columns and columns[0] is not None}

    def _read(self, X: Any, encoder: Encoder | None) -> Samples:
        """Set `encoder_`, and return the training rows as the kernel takes them."""
        if is_lazy(X):
            raise ValueError("Learning a kernel needs its rows in memory. Call .compute() first.")
        X, self.encoder_ = from_tensor(X), encoder
        if not inputs.needs_encoder(X, self.kernel, self.encoder):
            return self._validated(X, reset=True)
        X = inputs.as_table(X)
        note_input_columns(self, X)
        if encoder is None:
            roles = roles_by_name(X, self._named_columns) if hasattr(X, "columns") else {}
            self.encoder_, X = inputs.fit_encoder(X, self.kernel, self.encoder, roles)
        return self._encoded(X)

    def _roles(self, X: Samples) -> ColumnRoles:
        if not self._named_columns:
            return ColumnRoles()
        if self.kernel is not None or sparse.issparse(X):
            cause = "a table and the kernel that Mercer makes, and not a given kernel or a wide sparse matrix"
            raise ValueError(f"{argument(next(iter(self._named_columns)))} needs {cause}.")
        columns = inputs.coded_columns(self.encoder_, X.shape[1])
        names = list(self.encoder_.kinds_) if self.encoder_ else [column["name"] for column in columns]
        return find_roles(names, columns, self.exposure, self.time, self.monotone)

    def _training_rows(
        self, X: Samples, y: Any, sample_weight: Any, dependence: Dependence, roles: ColumnRoles
    ) -> TrainingRows:
        """The rows to learn from, in an order that does not depend on that of X. `_positions` has their places in X."""
        weights = validate_weights(sample_weight, X.shape[0])
        y = self._check_targets(y, len(weights))
        positions, weights = written_out(weights)
        task = self._task(y[positions], weights)
        counts = task.weights > 0
        positions = positions[counts]
        rows = TrainingRows(take(X, positions), task.targets[counts], task.weights[counts], dependence[positions])
        rows = self._per_exposure(rows, roles)
        if not (counts := rows.weights > 0).all():
            rows, positions = rows[np.flatnonzero(counts)], positions[counts]
        if len(rows) < 2:
            raise ValueError("Learning a kernel takes at least 2 rows with a weight, but there is only 1 sample.")
        kept, weights = merge_copies(rows)
        order = self._generator().permutation(len(kept))
        self._positions = positions[kept[order]]
        return replace(rows[kept[order]], weights=weights[order] / weights.mean())

    def _per_exposure(self, rows: TrainingRows, roles: ColumnRoles) -> TrainingRows:
        """The rows with the targets and the weights that are to be fitted."""
        return rows

    def _validated(self, X: Any, reset: bool) -> Samples:
        if self.kernel is None:
            return inputs.validate_numbers(self, X, reset)
        return validate_samples(self, X, numeric=takes_numbers(self.kernel), reset=reset, streamed=False)

    def _encoded(self, X: Any) -> Samples:
        assert self.encoder_
        return self.encoder_._samples(X, named=selects_columns(self.kernel))

    def _new_samples(self, X: Any) -> Samples:
        self._require_fit()
        X = from_tensor(X)
        return self._validated(X, reset=False) if self.encoder_ is None else self._encoded(X)
