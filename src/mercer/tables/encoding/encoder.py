"""The second step from a raw table to a fixed kernel: scale the codes, and give each level a column of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mercer.checks import check_choice, check_flag
from mercer.kernels import Gaussian, Kernel
from mercer.samples import Samples
from mercer.saved import fields
from mercer.tables.cells import are_positions, default_names, distinct_names
from mercer.tables.encoding import scaling, seasons
from mercer.tables.encoding.columns import Column, string_kernel
from mercer.tables.encoding.kinds import KINDS
from mercer.tables.encoding.schema import CodedTable, Schema, as_cells, learn_schema
from mercer.tables.encoding.sparse import encode_sparse, learn_sparse
from mercer.tables.matching import find_column
from mercer.tables.notices import Notes
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.values.parser import Parser

_VARIANCE_ROWS = 20_000  # that the width of `kernel_` comes from


class TableEncoder(TransformerMixin, BaseEstimator):
    """Imputes and scales numbers, encodes categories, dates and their seasons, keeps text, and leaves identifiers out.

    The output is an array or, if there is text or a sequence, a data frame for `kernel_`. New tables are matched by
    column name, in any order and letter case, and may have further columns and unseen categories. A table is a data
    frame of pandas, Polars, PyArrow or any library that Narwhals knows, an array, or a sparse matrix.

    Parameters
    ----------
    kinds : dict, optional
        For the columns named, "number", "date", "category", "text", "sequence" or "ignore". The rest are judged.
    decimal : {".", ","}, optional
        The decimal mark by which a cell like 1,234 is read, where the table itself does not show it.
    date_order : {"dmy", "mdy"}, optional
        The order by which a cell like 01/02/2024 is read, where the table itself does not show it.
    date_format : str, optional
        Another spelling of dates, as `datetime.strptime` takes it, such as "%Y%m". It is for each column that it fits.
    missing : list of str, optional
        The texts that mean "no value", in place of ?, NA, NULL and codes like -999.
    robust : bool, default=False
        Centre numbers on the median and scale them by the range of their middle 90%, which outliers do not stretch.

    Attributes
    ----------
    kinds_ : dict
        Each column's kind.
    kernel_ : Kernel
        A kernel for the output: a Gaussian on the numbers, plus a string kernel on each text or sequence.
    columns_ : list of dict
        What was learned of each column that is used, such as its levels, or its centre and scale.
    sparse_ : dict or None
        After a fit on a sparse matrix, the columns in use and their scaling.
    spread_ : float
        The root of the numeric output's total variance, which is the width of the Gaussian in `kernel_`.
    decimal_, date_order_ : str or None
        The decimal mark and the order of dates that were given or found. They settle doubts in new tables.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of str
        Their names, if all are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from mercer.io import TableEncoder
    >>> table = pd.DataFrame({"weight": [1.0, 2.0, 2.0, 5.0], "town": ["Graz", "Linz", "Graz", "Linz"]})
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.kinds_
    {'weight': 'number', 'town': 'category'}
    >>> encoder.get_feature_names_out().tolist()
    ['weight', 'town=Graz', 'town=Linz']
    >>> encoder.transform(pd.DataFrame({"Town": ["linz"], "Weight": ["4"]}))
    array([[1., 0., 1.]])
    """

    _saved = fields("columns_", "kinds_", "sparse_", "decimal_", "date_order_", "spread_", "kernel_")
    _saved |= fields("n_features_in_", "feature_names_in_")
    n_features_in_: int

    def __init__(
        self,
        kinds: Mapping[str, str] | None = None,
        *,
        decimal: str | None = None,
        date_order: str | None = None,
        date_format: str | None = None,
        missing: Sequence[str] | None = None,
        robust: bool = False,
    ) -> None:
        self.kinds, self.decimal, self.date_order, self.missing = kinds, decimal, date_order, missing
        self.date_format, self.robust = date_format, robust

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind and encoding.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            The training rows.
        y : None
            Not used.

        Returns
        -------
        self
        """
        check_flag("robust", self.robust)
        if not (sparse.issparse(X) or isinstance(X, CodedTable)):
            X = as_cells(X)
        if sparse.issparse(X):
            self._fit_sparse(X)
        else:
            self._fit_codes(self._coded(X))
        self.kernel_ = self._kernel()
        note_input_columns(self, X)
        return self

    def transform(self, X: Any) -> Any:
        """Encode rows.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            Columns are matched by name, or by position if this table or the training table has no names.

        Returns
        -------
        ndarray, sparse array or DataFrame
            A pandas data frame if there is text or a sequence.
        """
        check_is_fitted(self, "n_features_in_")
        if self.sparse_ is not None:
            if not sparse.issparse(X) and np.shape(X)[1:] != (self.n_features_in_,):
                raise ValueError(f"Expected {self.n_features_in_} columns, got input of shape {np.shape(X)}.")
            return encode_sparse(self.sparse_, X)
        table = self._schema.transform(X)
        features = scaling.features(table)
        if not table.strings:
            return features
        frame = table.with_strings(features, self.get_feature_names_out().tolist())
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The output's columns: those of numbers, then those of text.

        Parameters
        ----------
        input_features : None
            Not used.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self, "columns_")
        if self.sparse_ is not None:
            return np.array([f"column{j + 1}" for j in self.sparse_["used"]], object)
        schema = self._schema
        names = [name for column in schema.numeric for name in scaling.feature_names(column)]
        return np.array(schema._names(names), object)

    # Fitting

    def _coded(self, X: pd.DataFrame | CodedTable, roles: Mapping[Any, str] | None = None) -> CodedTable:
        """Learn a training table's schema as the parameters ask, and code its rows. The encoder stays as it is.

        `roles` tells which of X's columns is the "time", and which the "exposure".
        """
        if isinstance(X, CodedTable):
            return X
        ReadOptions(decimal=self.decimal, date_order=self.date_order)  # refuses bad values
        notes = Notes()
        if are_positions(X.columns) and not _has_names(X):
            names = default_names(X.shape[1])
        else:
            names = distinct_names(list(map(str, X.columns)), notes)
        given = {}
        for name, kind in (self.kinds or {}).items():
            check_choice(f"kinds[{name!r}]", kind, KINDS)
            column = names[X.columns.get_loc(name)] if name in X else find_column(names, name, "kinds", notes)
            given[column] = kind
        cells = X.set_axis(names, axis=1)
        usual = Expected(decimal=self.decimal, date_order=self.date_order)
        parser = Parser(notes, ReadOptions(missing=self.missing, date_format=self.date_format), usual)
        declared = dict.fromkeys(cells.select_dtypes("category"), "category")
        renamed = {names[X.columns.get_loc(name)]: role for name, role in (roles or {}).items()}
        schema, parsed = learn_schema(cells, parser, given, declared, renamed)
        table = schema.code(parsed, cells.index, notes)
        notes.warn()
        return table

    def _fit_codes(self, table: CodedTable) -> None:
        """The output's columns follow from the table's schema alone. Only their scales come from these rows."""
        schema = table.schema
        self.sparse_: dict[str, Any] | None = None
        self.kinds_, self.decimal_, self.date_order_ = schema.kinds_, schema.decimal_, schema.date_order_
        self.columns_: list[Column] = scaling.learn_scales(table, self.robust)
        sample = self._schema.transform(table[:: table.shape[0] // _VARIANCE_ROWS + 1])
        self.spread_ = _spread(scaling.features(sample))

    def _fit_sparse(self, X: Any) -> None:
        self.sparse_ = learn_sparse(X, self.robust)
        self.kinds_, self.columns_ = {}, []
        self.decimal_, self.date_order_ = self.decimal, self.date_order
        self.spread_ = _spread(encode_sparse(self.sparse_, X))

    # What models and kernels ask of it

    @property
    def _schema(self) -> Schema:
        return Schema(self.kinds_, self.columns_, self.decimal_, self.date_order_, self.missing)

    @property
    def _has_numbers(self) -> bool:
        return bool(self.sparse_ or self._schema.numeric)

    def _samples(self, X: Any, named: bool = False) -> Samples:
        """The output as a kernel takes it. One that chooses its columns by name needs it `named`."""
        features = self.transform(X)
        if named and isinstance(features, np.ndarray):
            return pd.DataFrame(features, columns=self.get_feature_names_out())
        return features

    def _owners(self) -> np.ndarray:
        """For each column of the output, the place among `kinds_` of the column that it comes from."""
        places = {name: place for place, name in enumerate(self.kinds_)}
        return np.array([places[column["name"]] for column in self._sources()])

    def _sources(self) -> list[Column]:
        """For each column of the output, the column or the season that it comes from."""
        schema = self._schema
        return [column for column in schema.numeric for _ in scaling.feature_names(column)] + schema.strings

    def _kernel(self, numbers: Kernel | None = None, strings: Kernel | None = None) -> Kernel:
        """`kernel_`, but with the kernel given for the numeric output, or for each text and sequence."""
        schema = self._schema
        numbers = numbers or Gaussian(self.spread_)
        if not schema.strings:
            return numbers
        parts = [strings.on(column["name"]) if strings else string_kernel(column) for column in schema.strings]
        if schema.numeric:
            parts.insert(0, numbers.on(self.get_feature_names_out()[: -len(parts)]))
        return sum(parts[1:], parts[0])

    def _suited(self, kernel: Kernel) -> Kernel:
        """A user's kernel for the output, with its periods in days on dates."""
        return seasons.suited(kernel, self._sources(), self.get_feature_names_out())


Encoder = Schema | TableEncoder
"""What reads a raw table for a model: the schema alone for a learned kernel, and with scales for a fixed one."""


def schema_of(encoder: Encoder | None) -> Schema | None:
    """The columns that an encoder reads. None if there is no encoder, or it is for a sparse matrix."""
    if not isinstance(encoder, TableEncoder):
        return encoder
    return None if encoder.sparse_ else encoder._schema


def note_input_columns(estimator: Any, X: Any) -> None:
    """Set `n_features_in_`, and `feature_names_in_` if the table has names."""
    estimator.n_features_in_ = X.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if isinstance(X, CodedTable):
        estimator.feature_names_in_ = np.array(list(X.schema.kinds_), object)
    elif _has_names(X):
        estimator.feature_names_in_ = np.array(X.columns, object)


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def _spread(X: Any) -> float:
    """The root of the columns' total variance, or 1 if they have none."""
    if sparse.issparse(X):
        variance = max(X.data @ X.data / X.shape[0] - (X.mean(axis=0) ** 2).sum(), 0.0)
    else:
        variance = X.var(axis=0).sum()
    return float(np.sqrt(variance)) or 1.0
