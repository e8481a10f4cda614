"""The first step of training: read a file or a data frame, find its columns' roles, and parse each column once."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.checks import refuse
from mercer.learned.roles import check_exposure, find_roles
from mercer.libsvm.data import LibsvmData, arrange
from mercer.likelihoods.choice import named_likelihood
from mercer.machines.copies import copy_numbers, row_keys
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.tables.cells import folded
from mercer.tables.encoding.schema import as_cells, learn_schema
from mercer.tables.frames import frame_source, is_path
from mercer.tables.matching import find_choices, find_column
from mercer.tables.notices import shown
from mercer.tables.reading import LIBSVM_LABEL
from mercer.tables.roles import RowWeights, names_a_column, note_uneven_weights, read_groups, read_times, time_kind
from mercer.tables.source import Source, open_table
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS, Target, TargetClasses, find_positive, read_target
from mercer.training.dataset import Dataset, Roles, TrainingTable
from mercer.training.options import Options

_AFFIRMATIVE = {"1", "yes", "y", "true", "t", "positive", "pos"}


def read_dataset(data: Any, options: Options, keep: Sequence[str] = ()) -> Dataset:
    """Read a table for training. `keep` names columns whose cells are wanted for an output.

    The task "one-class" stands for all learning without a target. One that is named is then only left out.
    """
    source, cells, libsvm = _read_cells(data, options)
    names, notes = list(cells.columns), source.notes
    kinds = _given_kinds(source, names, options)
    roles = _find_roles(source, names, kinds, options, is_libsvm=libsvm is not None)
    monotone = find_choices(names, options.monotone, "monotone", notes)
    for name in (roles.exposure, *monotone):  # one that is constant or counts the rows would be left out if judged
        if name and (name == roles.exposure or source.parser.kind_of(cells[name]) == "number"):
            kinds.setdefault(name, source.declared.get(name, "number"))
    target, weights = _read_target_and_weights(source, cells, roles, options)

    counting = target.values if target else weights
    positions = np.arange(len(cells)) if counting is None else cells.index.get_indexer(counting.index)
    if len(positions) < len(cells):
        cells = cells.iloc[positions]
    copied = [find_column(names, name, "keep", notes) for name in keep]
    if roles.target and not target:
        copied.append(roles.target)
    # A copy, so that the other columns' text is not held: it outweighs all that is learned from it.
    copied_cells = cells[list(dict.fromkeys(copied))].copy()

    if libsvm:
        parsed = coded = libsvm.X[positions]
        layout, base, dependence = None, libsvm.base, INDEPENDENT
    else:
        parsed, coded, dependence = _read_features(source, cells, roles, kinds)
        layout, base = names, None
    table = TrainingTable(source, layout, base, roles, parsed, coded, copied_cells, positions, dependence=dependence)
    notes.warn()
    if weights is not None:
        table = replace(table, weights=weights.to_numpy())
    table = _with_target(replace(table, monotone=monotone), target, options)
    _check_roles(table, options)
    return Dataset(_with_originals(table))


def _read_cells(data: Any, options: Options) -> tuple[Source, pd.DataFrame, LibsvmData | None]:
    """The table's cells. Those of LIBSVM rows are the labels alone, and their numbers come apart."""
    opening: AbstractContextManager[Source]
    if is_path(data):
        opening = open_table(data, options.reading, whole=True, labelled=options.asked_task != ONE_CLASS)
    elif data is None or np.isscalar(data):
        raise refuse("data", data, "a path or a table")
    else:
        opening = nullcontext(frame_source(as_cells(data), options.reading))
    with opening as source:
        if source.blocks is None:
            (cells,) = source.frames
            return source, cells, None
        libsvm = arrange(list(source.blocks), data)
    named = {"kind": options.kind, "ignore": options.ignore, "group": options.group, "time": options.time}
    named |= {"exposure": options.exposure, "monotone": options.monotone}
    named |= {"weight": names_a_column(options.weight), "target": options.target not in (None, LIBSVM_LABEL, "1", 1)}
    for name, is_given in named.items():
        if is_given:
            raise source.notes.error(f"LIBSVM rows have one label and numbers, so {argument(name)} does not apply")
    return source, pd.DataFrame({LIBSVM_LABEL: libsvm.labels}, libsvm.lines, dtype=object), libsvm


def _given_kinds(source: Source, names: list[str], options: Options) -> dict[str, str]:
    """The kinds of column that the format settles, or the user has."""
    kinds = {name: kind for name, kind in source.roles.items() if name in names}
    if options.asked_task != ONE_CLASS and options.target is None and len(kinds) == len(names):
        cure = f"Give a table of them with {argument('labels')}, or a folder with a file for each class"
        raise source.notes.error(f"sequences have no labels. {cure}")
    kinds |= find_choices(names, options.kind, "kind", source.notes)
    return kinds | {find_column(names, name, "ignore", source.notes): "ignore" for name in options.ignore}


def _find_roles(source: Source, names: list[str], kinds: dict[str, str], options: Options, is_libsvm: bool) -> Roles:
    """By default the target is the last column that has no other role and is not ignored."""
    wanted = options.given(("target", "group", "time", "exposure"))
    if names_a_column(options.weight):
        wanted["weight"] = options.weight
    found = {role: find_column(names, name, role, source.notes) for role, name in wanted.items()}
    if "target" not in found and (options.asked_task != ONE_CLASS or is_libsvm):
        free = [name for name in names if kinds.get(name) != "ignore" and name not in found.values()]
        found["target"] = (free or names)[-1]
    for (one, name), (other, same) in combinations(found.items(), 2):
        if name == same:
            both = " and ".join("the target" if role == "target" else argument(role) for role in (one, other))
            raise source.notes.error(f"{both} must be different columns")
    if names == [found.get("target")] and not is_libsvm:
        cure = f"If it should be several, give {argument('separator')}"
        raise source.notes.error(f"there is only the column {shown(names[0])}. {cure}")
    return Roles(**found)


def _read_target_and_weights(
    source: Source, cells: pd.DataFrame, roles: Roles, options: Options
) -> tuple[Target | None, pd.Series | None]:
    """The targets and the weights of the rows that count. A row of weight 0 has no say in anything."""
    row_weights = RowWeights(source, cells, roles.weight, options.weight)
    cells = row_weights.counting(cells)
    target = None
    if roles.target and options.asked_task != ONE_CLASS:
        target = read_target(source, cells, roles.target, options.asked_task)
    weights = row_weights.of(target.values.index if target else cells.index)
    if weights is not None:
        note_uneven_weights(source, weights)
    return target, weights


def _read_features(
    source: Source, cells: pd.DataFrame, roles: Roles, kinds: dict[str, str]
) -> tuple[pd.DataFrame, Any, Dependence]:
    """The parsed columns, their codes, and how the rows depend on each other."""
    kinds = kinds | {name: "ignore" for name in (roles.weight, roles.group) if name}
    groups = read_groups(source, cells[roles.group]) if roles.group else None
    time_as = time_kind(source, cells[roles.time], kinds.get(roles.time)) if roles.time else None
    if roles.time and time_as:  # a column that counts the rows would be left out if its kind were judged
        kinds.setdefault(roles.time, time_as)
    features = cells.drop(columns=[roles.target] if roles.target else [])
    parts = {roles.time: "time", roles.exposure: "exposure"}
    schema, parsed = learn_schema(features, source.parser, kinds, source.declared, parts)
    times = None
    if roles.time and kinds[roles.time] == time_as:
        times = read_times(source, parsed[roles.time])
    elif roles.time:  # the user has left it out of the features, or made it another kind of feature
        with source.notes.set_aside():  # they would quote its cells
            own = source.parser.series(cells, roles.time, time_as)
        times = read_times(source, own)
    return parsed, schema.code(parsed, cells.index, source.notes), Dependence(groups, times)


def _with_target(table: TrainingTable, target: Target | None, options: Options) -> TrainingTable:
    task = target.task if target else ONE_CLASS
    if options.positive is not None and task != CLASSIFICATION:
        raise ValueError(f"{argument('positive')} is for classes, and the task is {task}.")
    if target is None:
        return table
    values = target.values.to_numpy()
    if task != CLASSIFICATION:
        return replace(table, target=target, y=values)
    classes = TargetClasses.of(values)
    places = classes.places(values)
    positive = _positive_label(classes.labels, np.bincount(places, table.weights), options)
    return replace(table, target=target, y=classes.values[places], classes=classes, positive=positive)


def _check_roles(table: TrainingTable, options: Options) -> None:
    """Refuse an exposure, a monotone column or a loss that some row cannot have, whether it is held out or not."""
    if table.schema and (table.roles.exposure or table.monotone):
        columns = table.schema.numeric + table.schema.strings
        found = find_roles(table.layout or [], columns, table.roles.exposure, None, table.monotone)
        if table.roles.exposure:
            check_exposure(table.coded.numbers[:, found.exposure], table.roles.exposure, table.y)
    if table.classes is None and options.loss:
        named_likelihood(options.loss, table.y)
    if table.classes and len(table.classes.labels) > 2 and options.loss == "logistic":
        cause = f"{argument('loss', 'logistic')} is for two classes, and there are {len(table.classes.labels):,}"
        raise ValueError(f"{cause}. Give {argument('loss', 'softmax')}.")


def _with_originals(table: TrainingTable) -> TrainingTable:
    """The table with a note of which rows were copied from one another, as by oversampling."""
    if table.target is None:
        return table
    X = table.schema._samples(table.coded) if table.schema else table.coded
    originals = copy_numbers(table.dependence.distinguished(row_keys(X)), table.y, table.classes is not None)
    return replace(table, dependence=replace(table.dependence, originals=originals))


def _positive_label(labels: list[str], totals: np.ndarray, options: Options) -> str | None:
    """The class of interest. Of two it is by default the one that means yes, or else the rarer."""
    if options.positive is not None:
        return labels[find_positive(options.positive, labels)]
    if len(labels) > 2:
        return None
    if options.scoring not in (None, "balanced_accuracy"):  # as in scikit-learn
        return labels[1]
    words = [folded(label) for label in labels]
    affirmative = [label for label, word in zip(labels, words, strict=True) if word in _AFFIRMATIVE]
    if len(affirmative) == 1 and set(words) != {"1", "2"}:
        return affirmative[0]
    return labels[0] if totals[0] < totals[1] else labels[1]
