"""Whether two tables differ, in which columns, and which rows are typical of the difference.

Each column has a test, and so have whole rows. All use the same permutations, and are corrected for their number
together. With a model, the verdict comes from its predictions, and from whole rows as it weighs their columns.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mercer.drift.columns import binned_test, codes_of, most_changed_pair, summaries, values_of
from mercer.drift.joint import JointTest
from mercer.drift.model_view import ModelFindings, ModelView, weighted_variable
from mercer.drift.reading import Tables, Wanted, read_both
from mercer.files import PathLike
from mercer.inference.explanation.probe import row_values
from mercer.runtime.threads import parallel_map
from mercer.stats.discrepancy import Groups
from mercer.stats.inputs import without_identifiers
from mercer.stats.pvalues import corrected_pvalues, fused
from mercer.stats.variables import variable_of_table
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.encoding.schema import CodedTable
from mercer.tables.notices import Notes
from mercer.tables.options import ReadOptions

_PERMUTATIONS = 999
_MOST_JOINT_ROWS = 250_000  # of both tables together: a row costs far more in a kernel than in a column's bins
_TYPICAL_ROWS, _DRAWN_ROWS = 5, 20_000


@dataclass(frozen=True)
class Comparison:
    figures: dict[str, Any]
    """As `--json` prints them."""
    old: pd.DataFrame
    """A random sample of the rows, to draw."""
    new: pd.DataFrame


def compare_tables(
    old: PathLike,
    new: PathLike,
    reading: ReadOptions,
    *,
    model: Any,
    ignore: Sequence[str],
    kinds: Mapping[str, str],
    alpha: float,
    random_state: int,
) -> Comparison:
    """Compare two files. What has a p-value of at most `alpha` is said to differ."""
    rng, view = np.random.default_rng(random_state), None if model is None else ModelView(model)
    if view and reading.missing is None:
        reading = replace(reading, missing=view.schema.missing)
    wanted = Wanted(kinds, ignore, view.expected, view.target) if view else Wanted(kinds, ignore)
    tables = read_both(old, new, reading, wanted, rng)
    n_old, n_new = len(tables.old.lines), len(tables.new.lines)
    groups = Groups.of(n_old, n_new, _PERMUTATIONS, rng)

    findings = view.examine(tables, groups, rng) if view else None
    table = _coded(tables, reading)
    joint_rows, joint_groups = groups.thinned(_MOST_JOINT_ROWS)
    sample = table[joint_rows]

    test_jointly = partial(_joint_test, sample, joint_groups, rng)
    if findings:
        joint = JointTest(weighted_variable(sample, findings.importance), joint_groups, rng)
    else:
        joint = test_jointly(table.schema.used_kinds)
    described = table.schema.columns_
    tested = _column_tests(table, n_old, groups, test_jointly)
    pvalue, column_pvalues = _pvalues(joint, [tested[column["name"]][0] for column in described], findings)
    columns: list[dict[str, Any]] = [
        {"name": column["name"], "kind": column["kind"], "shift": tested[column["name"]][1]}
        | _verdict(own, alpha)
        | ({"importance": findings.importance.get(column["name"], 0.0)} if findings else {})
        | summaries(column, codes_of(table, column), n_old)
        for column, own in zip(described, column_pvalues, strict=True)
    ]
    figures = {"old": tables.old.describe(), "new": tables.new.describe(), "alpha": alpha} | _verdict(pvalue, alpha)
    figures |= {"columns": sorted(columns, key=_rank), "typical_rows": {"old": [], "new": []}}
    drawn = [values_of(table, first + rng.permutation(n)[:_DRAWN_ROWS]) for first, n in ((0, n_old), (n_old, n_new))]
    differing = [column["name"] for column in columns if column["differs"]]
    if findings:
        figures["predictions"] = findings.means
    elif differing:
        joint = test_jointly(differing)  # the other columns would only blur the typical rows
    if figures["differs"]:
        figures["typical_rows"] = _typical_rows(
            joint, sample, np.append(tables.old.lines, tables.new.lines)[joint_rows]
        )
        if not differing and (pair := most_changed_pair(*drawn)):
            figures["correlation"] = pair
    return Comparison(figures, *drawn)


def _coded(tables: Tables, reading: ReadOptions) -> CodedTable:
    """The columns that are compared, coded alike in both tables. The tables give up their frame, to save memory."""
    frame, tables.frame = tables.frame, pd.DataFrame()
    notes, n_old = Notes(), len(tables.old.lines)
    frame = frame.drop(columns=[name for name, kind in tables.kinds.items() if kind == "ignore"])
    if not frame.shape[1]:
        raise notes.error("No column is left to compare.")
    frame = frame[without_identifiers(frame[:n_old], frame[n_old:], notes, keep=tables.kinds)]
    notes.warn()
    # A column that is the same throughout has not changed, which is worth telling; the encoder would leave it out.
    kinds = {name: "category" for name, column in frame.items() if (column == column.iloc[0]).all()}
    kinds |= {name: kind for name, kind in tables.kinds.items() if name in frame and frame[name].notna().any()}
    return TableEncoder(kinds, missing=reading.missing)._coded(frame)


def _joint_test(table: CodedTable, groups: Groups, rng: np.random.Generator, names: Collection[str]) -> JointTest:
    """The test of whole rows, in the columns named."""
    return JointTest(variable_of_table(_with_columns(table, names), rng), groups, rng)


def _column_tests(
    table: CodedTable, n_old: int, groups: Groups, test_jointly: Callable[[Collection[str]], JointTest]
) -> dict[str, tuple[np.ndarray, float | None]]:
    """Each column's statistics and its shift, by its name. A text is tested by its kernels, and has no shift."""
    of_texts = {column["name"]: (test_jointly([column["name"]]).statistics, None) for column in table.schema.strings}
    others = [column for column in table.schema.columns_ if column["name"] not in of_texts]
    found = parallel_map(partial(binned_test, table, n_old, groups), others)
    return {**of_texts, **{column["name"]: own for column, own in zip(others, found, strict=True)}}


def _pvalues(
    joint: JointTest, of_columns: list[np.ndarray], findings: ModelFindings | None
) -> tuple[float, np.ndarray]:
    """That of the verdict, and those of the columns, from the statistics of each."""
    scores = np.array([fused(statistics) for statistics in (joint.statistics, *of_columns)])
    if findings:
        for_model = corrected_pvalues(np.array([scores[0], fused(findings.statistics)]))
        return for_model.min(), corrected_pvalues(scores[1:])
    pvalues = corrected_pvalues(scores)
    return pvalues.min(), pvalues[1:]


def _verdict(pvalue: float, alpha: float) -> dict[str, Any]:
    return {"pvalue": float(pvalue), "differs": bool(pvalue <= alpha)}


def _rank(column: dict[str, Any]) -> tuple[bool, float]:
    """Those that differ come first, from the largest shift; with a model, times the column's importance."""
    shift = float(column["differs"]) if column["shift"] is None else column["shift"]
    return not column["differs"], -shift * column.get("importance", 1.0)


def _with_columns(table: CodedTable, names: Collection[str]) -> CodedTable:
    schema = table.schema
    columns = [column for column in schema.columns_ if column["name"] in names]
    places = [place for place, column in enumerate(schema.numeric) if column["name"] in names]
    schema = replace(schema, kinds_={column["name"]: column["kind"] for column in columns}, columns_=columns)
    strings = {name: values for name, values in table.strings.items() if name in names}
    return CodedTable(schema, table.numbers[:, places], strings)


def _typical_rows(joint: JointTest, table: CodedTable, lines: np.ndarray) -> dict[str, list[dict[str, Any]]]:
    found = {}
    for side, rows in zip(("old", "new"), joint.typical_rows(_TYPICAL_ROWS), strict=True):
        values = values_of(table, rows)
        found[side] = [{"line": int(lines[row]), "values": row_values(values, at)} for at, row in enumerate(rows)]
    return found
