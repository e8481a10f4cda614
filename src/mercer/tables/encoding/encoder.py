"""From a raw table to what a kernel takes."""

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
from mercer.saved import fields
from mercer.tables.cells import are_positions, default_names, distinct_names
from mercer.tables.encoding import columns, seasons
from mercer.tables.encoding.columns import STRINGS, Column
from mercer.tables.encoding.kinds import KINDS, Verdict, judge
from mercer.tables.encoding.sparse import encode_sparse, learn_sparse
from mercer.tables.frames import as_pandas
from mercer.tables.matching import find_column, match_columns
from mercer.tables.options import Expected, Notes, ReadOptions, listed, shown
from mercer.tables.values.parser import Parser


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
    _most_levels: int | None = 200

    def __init__(
        self,
        kinds: Mapping[str, str] | None = None,
        *,
        decimal: str | None = None,
        date_order: str | None = None,
        missing: Sequence[str] | None = None,
        robust: bool = False,
    ) -> None:
        self.kinds, self.decimal, self.date_order, self.missing = kinds, decimal, date_order, missing
        self.robust = robust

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
        ReadOptions(decimal=self.decimal, date_order=self.date_order)  # refuses bad values
        check_flag("robust", self.robust)
        self.__dict__.pop("feature_names_in_", None)
        self.columns_: list[Column] = []
        self.sparse_ = learn_sparse(X, self.robust) if sparse.issparse(X) else None
        self.decimal_, self.date_order_ = self.decimal, self.date_order
        if self.sparse_ is None:
            X = _as_frame(X)
            self._fit_kernel(self._fit_frame(X))
        else:
            self.kinds_: dict[str, str] = {}
            self._fit_kernel(encode_sparse(self.sparse_, X))
        self.n_features_in_ = X.shape[1]
        return self

    def _fit_kernel(self, numbers: Any) -> None:
        self.spread_ = float(np.sqrt(_total_variance(numbers))) or 1.0
        self.kernel_ = self._kernel()

    def _fit_frame(self, X: pd.DataFrame) -> np.ndarray:
        """Returns the numeric output for a sample of the rows."""
        notes = _notes(X)
        if named := all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, object)
        numbered = not named and are_positions(X.columns)
        names = default_names(X.shape[1]) if numbered else distinct_names(list(map(str, X.columns)), notes)
        given = {}
        for name, kind in (self.kinds or {}).items():
            check_choice(f"kinds[{name!r}]", kind, KINDS)
            given[names[X.columns.get_loc(name)] if name in X else find_column(names, str(name), "kinds", notes)] = kind
        X, parser = X.set_axis(names, axis=1), self._parser(notes)
        levels = {name: X[name].cat.categories for name in X.select_dtypes("category")}
        typed = parser.typed(X, given, levels)
        verdicts = {
            name: Verdict(given[name]) if name in given else judge(name, typed[name], name in levels) for name in names
        }
        self.kinds_ = _settle(verdicts, notes)
        used = {name: kind for name, kind in self.kinds_.items() if kind != "ignore"}
        self.columns_ = [
            columns.learn(name, kind, typed[name], self.missing, self._most_levels, self.robust, notes)
            for name, kind in used.items()
        ]
        self.decimal_, self.date_order_ = parser.decimal or self.decimal, parser.date_order or self.date_order
        notes.warn()
        return self._numbers(typed.iloc[:: len(typed) // 20_000 + 1], Notes())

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
        X = _as_frame(X.toarray() if sparse.issparse(X) else X)
        notes, kinds = _notes(X), self._used_kinds()
        if X.columns.has_duplicates:
            X = X.set_axis(distinct_names(list(map(str, X.columns)), Notes()), axis=1)
        found = match_columns(X.columns, list(self.kinds_), list(kinds), None, notes)
        cells = X[[found[name] for name in kinds]].set_axis(list(kinds), axis=1)
        levels = {column["name"]: column["levels"] for column in self.columns_ if "levels" in column}
        typed = self._parser(notes).typed(cells, kinds, levels)
        numbers = self._numbers(typed, notes)
        notes.warn()
        if not self._strings():
            return numbers
        names = self.get_feature_names_out()
        texts = {column["name"]: columns.encode_strings(column, typed[column["name"]]) for column in self._strings()}
        parts = pd.DataFrame(numbers, columns=names[: numbers.shape[1]]), pd.DataFrame(texts, dtype=object)
        return pd.concat(parts, axis=1).set_axis(X.index)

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
        strings = [column["name"] for column in self._strings()]
        numbers = [name for column in self._numeric() for name in self._output_names(column)]
        return np.array(distinct_names(strings + numbers, Notes())[len(strings) :] + strings, object)

    def _kernel(self, numbers: Kernel | None = None, strings: Kernel | None = None) -> Kernel:
        """`kernel_`, but with the kernel given for the numeric output, or for each text and sequence."""
        numbers = numbers or Gaussian(self.spread_)
        parts = [strings.on(column["name"]) if strings else columns.string_kernel(column) for column in self._strings()]
        if not parts:
            return numbers
        if self._numeric():
            parts.insert(0, numbers.on(self.get_feature_names_out()[: -len(parts)]))
        return sum(parts[1:], parts[0])

    def _suited(self, kernel: Kernel) -> Kernel:
        """A user's kernel for the output, with its periods in days on dates."""
        outputs = [column for column in self._numeric() for _ in self._output_names(column)] + self._strings()
        return seasons.suited(kernel, outputs, self.get_feature_names_out())

    def _take_columns_of(self, other: TableEncoder) -> None:
        """Give the output of an encoder that saw more rows, so that a kernel on its columns finds them all."""
        for own, full in zip(self.columns_, other.columns_, strict=True):
            own.update({key: full[key] for key in ("levels", "missing", "fold_case") if key in full})
            if own["kind"] == "date":  # a period in days holds for one scale
                own.update({key: full[key] for key in ("seasons", "scale")})

    def _numbers(self, typed: pd.DataFrame, notes: Notes) -> np.ndarray:
        edges = np.cumsum([0, *(len(self._output_names(column)) for column in self._numeric())])
        out = np.zeros((len(typed), edges[-1]))
        for column, first, last in zip(self._numeric(), edges, edges[1:], strict=False):
            self._encode(column, typed[column["name"]], out[:, first:last], notes)
        return out

    _output_names, _encode = staticmethod(columns.output_names), staticmethod(columns.encode_numbers)

    def _parser(self, notes: Notes) -> Parser:
        usual = Expected(decimal=self.decimal_, date_order=self.date_order_)
        return Parser(notes, ReadOptions(missing=self.missing), usual)

    def _used_kinds(self) -> dict[str, str]:
        return {column["name"]: column["kind"] for column in self.columns_}

    def _numeric(self) -> list[Column]:
        """Seasons come last, so that the other outputs keep their positions."""
        own = [column for column in self.columns_ if column["kind"] not in STRINGS]
        return own + [{"name": each["name"], "kind": kind} for each in own for kind in each.get("seasons", ())]

    def _strings(self) -> list[Column]:
        return [column for column in self.columns_ if column["kind"] in STRINGS]


def _as_frame(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        if X is None or isinstance(X, str) or np.isscalar(X):
            raise ValueError(f"Expected a table, got {shown(X)}. To read a file, use mercer.io.read_table.")
        X = as_pandas(X)
    if not X.shape[0] or not X.shape[1]:
        raise ValueError(f"The table has {X.shape[0]} rows and {X.shape[1]} columns; at least one of each is needed.")
    return X


def _notes(X: pd.DataFrame) -> Notes:
    notes = Notes()
    notes.unit = "line" if X.index.name == "line" else "row"
    return notes


def _settle(verdicts: dict[str, Verdict], notes: Notes) -> dict[str, str]:
    kinds = {name: verdict.kind for name, verdict in verdicts.items()}
    if set(kinds.values()) == {"ignore"}:
        kinds = {name: verdict.fallback for name, verdict in verdicts.items()}
    left_out: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        if kinds[name] == "ignore" and verdict.reason:
            left_out.setdefault(verdict.reason, []).append(name)
    reasons = [f"{listed(names)} as {reason}" for reason, names in left_out.items()]
    if set(kinds.values()) == {"ignore"}:
        raise ValueError(f"There is no column to learn from{': left out are ' * bool(reasons)}{'; '.join(reasons)}.")
    for reason in reasons:
        notes.add(f"left out: {reason}")
    return kinds


def _total_variance(X: Any) -> float:
    if sparse.issparse(X):
        return max(float(X.data @ X.data / X.shape[0] - (X.mean(axis=0) ** 2).sum()), 0.0)
    return float(X.var(axis=0).sum())
