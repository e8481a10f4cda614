"""scikit-learn's imputers and encoders, whose columns may hold numbers or strings. A missing string is empty."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn import impute, preprocessing

from mercer.export.columns import Table, level_codes
from mercer.export.symbols import TEXT, Value, looked_up, node


def text_columns(step: Any) -> list[bool]:
    """For each column of an imputer or an encoder, whether it holds strings. Any other step has none."""
    if type(step) is impute.SimpleImputer:
        return [isinstance(fill, str) for fill in step.statistics_]
    return [_are_texts(own) for own in step.categories_] if type(step) in STEPS and hasattr(step, "categories_") else []


def _are_texts(categories: np.ndarray) -> bool:
    return any(isinstance(each, str) for each in categories)


def _is_missing(step: Any, X: Value) -> Value:
    if X.dtype == TEXT:
        return looked_up(X, {"" if pd.isna(step.missing_values) else step.missing_values: 1}) > 0
    return np.isnan(X) if pd.isna(step.missing_values) else np.equal(X, step.missing_values)


def _imputed(step: Any, table: Table) -> Table:
    is_text, fills = np.array(text_columns(step)), step.statistics_
    numbers, texts = np.flatnonzero(~is_text), np.flatnonzero(is_text)
    filled, gaps = [], []
    if len(numbers):
        X = table[numbers].numbers()
        gaps.append(_is_missing(step, X))
        filled.append(np.where(gaps[-1], np.where(pd.isna(fills), np.nan, fills)[numbers].astype(np.float64), X))
    if len(texts):
        X = table[texts].texts()
        gaps.append(_is_missing(step, X))
        filled.append(node("Where", gaps[-1], X.graph.constant(fills[texts], TEXT), X, dtype=TEXT))
    places = [*numbers, *texts]
    kept = Table.of(*filled).placed(places)[~pd.isna(fills)]
    return Table.of(kept, Table.of(*gaps).placed(places)[step.indicator_.features_]) if step.add_indicator else kept


def _codes(step: Any, table: Table) -> Table:
    """Each cell's place among its column's categories, or −1."""
    is_text = np.array(text_columns(step))
    numbers, texts = np.flatnonzero(~is_text), np.flatnonzero(is_text)
    parts = []
    for place in numbers:
        known = np.where(pd.isna(step.categories_[place]), np.inf, step.categories_[place]).astype(np.float64)
        matches: Value = np.equal(np.nan_to_num(table[[place]].numbers(), nan=np.inf), known)
        parts.append(matches @ np.arange(1.0, len(known) + 1)[:, None] - 1)
    if len(texts):
        spelled = [["" if pd.isna(each) else each for each in step.categories_[place]] for place in texts]
        parts.append(level_codes(table[texts].texts(), [{text: k for k, text in enumerate(own)} for own in spelled]))
    return Table.of(*parts).placed([*numbers, *texts])


def _entries(step: Any, table: Table, outputs: Sequence[np.ndarray]) -> Value:
    """Each cell's entry in its column's `outputs`: the first for an unknown category, and then one for each."""
    firsts = np.cumsum([1, *map(len, outputs[:-1])])
    codes = _codes(step, table).numbers()
    return codes.number(np.concatenate(outputs)).take(codes + firsts, 0)


def _merged(step: Any, place: int) -> tuple[np.ndarray, int | None]:
    """The number of each of a column's categories, where the infrequent share the last; and that number, if any."""
    categories, infrequent = step.categories_[place], getattr(step, "infrequent_categories_", None)
    if infrequent is None or infrequent[place] is None:
        return np.arange(len(categories)), None
    is_rare = pd.Index(categories, object).isin(infrequent[place])
    n_frequent = int(np.count_nonzero(~is_rare))
    return np.where(is_rare, n_frequent, np.cumsum(~is_rare) - 1), n_frequent


def _one_hot(step: Any, table: Table) -> Table:
    """A graph cannot refuse an unknown category, so where the encoder would, the row gets NaN."""
    outputs, owners, marked = [], [], []
    for place in range(len(table)):
        numbers, rare = _merged(step, place)
        unknown = np.nan if step.handle_unknown == "error" else -1
        if step.handle_unknown in ("infrequent_if_exist", "warn") and rare is not None:
            unknown = rare
        outputs.append(np.append(unknown, numbers))
        dropped = None if step.drop_idx_ is None else step.drop_idx_[place]
        kept = [number for number in np.unique(numbers) if dropped is None or number != numbers[dropped]]
        owners += [place] * len(kept)
        marked += kept
    found = _entries(step, table, outputs).take(owners)
    return Table.of(np.where(np.isnan(found), found, np.equal(found, marked)))


def _ordinal(step: Any, table: Table) -> Table:
    outputs = []
    for place, categories in enumerate(step.categories_):
        numbers, rare = _merged(step, place)
        is_nan = np.array([isinstance(each, float | np.floating) and np.isnan(each) for each in categories])
        if rare is not None and is_nan.any():  # NaN is neither frequent nor infrequent here
            numbers = numbers - (numbers == rare)
        unknown = np.nan if step.handle_unknown == "error" else step.unknown_value
        outputs.append(np.append(unknown, np.where(is_nan, step.encoded_missing_value, numbers)))
    return Table.of(_entries(step, table, outputs))


def _target_means(step: Any, table: Table) -> Table:
    means = np.atleast_1d(step.target_mean_)
    by_column = (step.encodings_[first : first + len(means)] for first in range(0, len(step.encodings_), len(means)))
    outputs = [np.vstack([means, np.transpose(own)]) for own in by_column]
    return Table.of(_entries(step, table, outputs).reshape(0, len(step.encodings_)))


STEPS: dict[type, Callable[[Any, Table], Table]] = {
    impute.SimpleImputer: _imputed,
    impute.MissingIndicator: lambda step, table: Table.of(_is_missing(step, table.numbers()))[step.features_],
    preprocessing.OneHotEncoder: _one_hot,
    preprocessing.OrdinalEncoder: _ordinal,
    preprocessing.TargetEncoder: _target_means,
}
