"""The commands `train`, `predict`, `evaluate` and `explain` as functions. Each flag of theirs is an argument here."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import pandas as pd

from mercer.backends.choice import on_device
from mercer.checks import check_flag, check_number, refuse
from mercer.files import PathLike
from mercer.inference.batches import open_rows
from mercer.inference.evaluation import evaluate_rows
from mercer.inference.explanation.explain import explain_table
from mercer.inference.prediction_table import predict_in_batches
from mercer.outputs import check_is_file, check_outputs
from mercer.persistence.file import save
from mercer.tables.options import ReadOptions
from mercer.tables.roles import names_a_column
from mercer.training.options import Options
from mercer.training.pipeline import train_model
from mercer.training.reading import read_dataset


def train(
    data: Any,
    target: str | None = None,
    *,
    task: str | None = None,
    loss: str | None = None,
    exposure: str | None = None,
    monotone: Mapping[str, str] | None = None,
    positive: Any = None,
    weight: Any = None,
    group: str | None = None,
    time: str | None = None,
    ignore: Sequence[str] = (),
    kind: Mapping[str, str] | None = None,
    model: str | None = None,
    kernel: str | None = None,
    C: float | None = None,
    gamma: float | None = None,
    nu: float | None = None,
    epsilon: float | None = None,
    alpha: float | None = None,
    degree: int | None = None,
    coef0: float | None = None,
    balanced: bool = False,
    proba: bool = True,
    landmarks: int | None = None,
    neighbors: int | None = None,
    exact: bool = False,
    holdout: float = 0.2,
    folds: int | None = None,
    scoring: str | None = None,
    search_rows: int | None = None,
    effort: str | None = None,
    time_budget: float | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    device: Any = None,
    format: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    date_order: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] | None = None,
    labels: PathLike | None = None,
) -> Any:
    """Choose, tune and score a model for a raw table, and fit it on all rows, as ``mercer train`` does.

    Parameters
    ----------
    data : data frame or path
        The table, with the target among its columns.
    target : str, optional
        The column to predict. By default the last that has no other role.
    task : {"classification", "regression"}, optional
        By default it is judged from the target.
    loss : {"squared", "log", "poisson", "tweedie", "gamma", "huber", "logistic", "softmax"}, optional
        Of the learned kernel. By default the training rows choose among those that suit the target, but never "huber".
    exposure : str, optional
        A column, such as the years for which a policy ran. Predictions are proportional to it.
    monotone : dict, optional
        "up" or "down" for some columns of numbers. The prediction, or the probability of the class of interest, then
        never falls, or never rises, along that column.
    positive : label, optional
        The class of interest. Of two, by default the one that means yes, or else the rarer.
    weight : str or array-like, optional
        A column, which is then no feature, or a number for each row: how much the row counts in the fit, the search,
        the scores and the intervals. Only the weights' ratios matter, and 0 leaves a row out.
    group : str, optional
        A column that names each row's subject. A subject's rows stay together whenever a model is validated, and the
        column is no feature.
    time : str, optional
        A column of dates or numbers. The latest rows are held out, and models are validated forwards. A learned kernel
        gives each series of the table a level, a trend and seasons.
    ignore : sequence of str, default=()
        Columns not to learn from.
    kind : dict, optional
        For the columns named, "number", "date", "category", "text" or "sequence". The rest are judged.
    model : {"learned", "svc", "nu-svc", "svr", "nu-svr", "ridge", "gp", "one-class"}, optional
        By default a learned kernel, or an SVM where that suits the table better or another argument is for it.
    kernel : str, optional
        A name, or a kernel's text form.
    C, gamma, nu, epsilon, alpha : float, optional
        Parameters to set, and not to search. They apply to the scaled columns and the standardised target.
    degree, coef0 : number, optional
        Of the kernels "poly" (3 and 1) and "sigmoid" (0).
    balanced : bool, default=False
        Let every class weigh the same, however rare.
    proba : bool, default=True
        Learn class probabilities. An SVM is quicker without.
    landmarks : int, optional
        Approximate the kernel on this many rows. By default that is done for large tables.
    neighbors : int, optional
        For a regression by "gp": approximate it from this many neighbours of each row. By default a large table gets
        these, landmarks or both, whichever validates best.
    exact : bool, default=False
        Use no landmarks or neighbours, however large the table.
    holdout : float, default=0.2
        The share of the rows to score on.
    folds : int, optional
        Of the cross-validation; by default 5.
    scoring : str, optional
        What the search maximises, by scikit-learn's name.
    search_rows : int, optional
        The size of the search's sample; by default 8,000, or 3,000 in regression.
    effort : {"quick", "default", "best"}, optional
        How much time a learned kernel may spend for a lower error.
    time_budget : float, optional
        Seconds after which the learning or the search ends. The model may then vary from run to run.
    output : path, optional
        Where to save the model.
    report : path, optional
        Where to write an HTML report with pictures.
    random_state : int, default=0
        Seeds all that is random, as ``--seed`` does.
    n_jobs : int, optional
        Threads, as ``--jobs``; by default all allotted cores.
    device : str or torch.device, optional
        A GPU to train on, such as "cuda". The model predicts on the processor.
    format, sheet, separator, decimal, encoding, header, skip_rows, date_order, date_format, missing, labels : optional
        How the table is written, as in `mercer.io.read_table`.

    Returns
    -------
    estimator
        It takes the raw table, and can be saved. Its ``summary_["held_out"]`` has the scores.

    Examples
    --------
    >>> import mercer, pandas as pd
    >>> table = pd.DataFrame({"size": [1.5, 2, 2.5, 7, 8, 9.5] * 4, "kind": list("aaabbb") * 4})
    >>> mercer.train(table, "kind").summary_["held_out"]["roc_auc"]
    1.0
    """
    arguments = dict(locals())
    if not isinstance(kind, Mapping | None):
        raise refuse("kind", kind, 'a dictionary such as {"zip": "category"}')
    arguments |= {"reading": _reading(arguments), "ignore": _as_list(ignore), "kind": kind or {}}
    arguments["monotone"] = {} if monotone is None else monotone
    arguments["kernel"] = None if kernel is None else str(kernel)
    options = Options.among(arguments)
    check_is_file(output, "a model")
    check_is_file(report, "a report", given_as="report")
    check_outputs([output, report], [data, labels])
    with on_device(device), _recording_notices(wanted=report is not None) as notices:
        training = train_model(read_dataset(data, options), options)
        if output is not None:
            save(training.model, output)
        if report is not None:
            from mercer.report.page import write_report

            write_report(report, training, (str(notice.message) for notice in notices))
    return training.model


def predict(
    model: Any,
    X: Any,
    *,
    proba: bool = False,
    positive: Any = None,
    threshold: float | None = None,
    level: float | None = None,
    quantiles: Sequence[float] | None = None,
    keep: Sequence[str] = (),
    output: PathLike | None = None,
    verbatim: bool = False,
    device: Any = None,
    format: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    date_order: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] | None = None,
    labels: PathLike | None = None,
) -> pd.DataFrame:
    """The columns that ``mercer predict`` writes.

    Parameters
    ----------
    model : estimator or path
        Fitted or saved: from `train`, or any machine, alone or in a pipeline or a search.
    X : path, data frame, array, sparse matrix or list
        A file, or the rows as the model takes them.
    proba : bool, default=False
        Add each class's probability, a one-class model's score, or a regression's `std`, `lower` and `upper`.
    positive : label, optional
        The class of interest. By default the one that `train` recorded, or else the later of two.
    threshold : float, optional
        Predict that class from this probability on; without probabilities, from this decision value on. A one-class
        model puts the rows with a lower score outside.
    level : float, optional
        The share of new rows that the intervals are to cover, by default 0.95. It implies `proba`.
    quantiles : sequence of float, optional
        Shares between 0 and 1. Each adds a column such as `quantile_0.9`, which that share of new targets stay under.
    keep : sequence of str, default=()
        Columns of X to put before the results, as X has them.
    output : path, optional
        Where to write the rows as CSV too.
    verbatim : bool, default=False
        In that file, put no ' before text that a spreadsheet would run as a formula.
    device : str or torch.device, optional
        A GPU to predict on, such as "cuda".
    format, sheet, separator, decimal, encoding, header, skip_rows, date_order, date_format, missing, labels : optional
        How the table is written, as in `mercer.io.read_table`.

    Returns
    -------
    DataFrame
        With the index of X, if that is a pandas data frame.

    Examples
    --------
    >>> import mercer
    >>> model = mercer.SVC(probability=True).fit([[0], [1], [2], [5], [6], [7]], ["no"] * 3 + ["yes"] * 3)
    >>> mercer.predict(model, [[1], [6]], threshold=0.01)["prediction"].tolist()
    ['yes', 'yes']
    """
    check_flag("proba", proba)
    check_is_file(output, "a copy of the result")
    batches = predict_in_batches(
        model,
        X,
        _reading(locals()),
        output=output,
        proba=proba,
        positive=positive,
        threshold=threshold,
        level=level,
        quantiles=quantiles,
        keep=_as_list(keep),
        verbatim=verbatim,
    )
    with on_device(device):
        results = pd.concat([pd.DataFrame(columns) for columns in batches], ignore_index=True)
    return results.set_axis(X.index) if isinstance(X, pd.DataFrame) else results


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    target: str | None = None,
    weight: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    level: float | None = None,
    device: Any = None,
    format: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    date_order: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] | None = None,
    labels: PathLike | None = None,
) -> dict[str, Any]:
    """The figures that ``mercer evaluate --json`` prints.

    Parameters
    ----------
    model : estimator or path
        Fitted or saved: from `train`, or any machine, alone or in a pipeline or a search.
    X : path, data frame, array, sparse matrix or list
        A file, or the rows as the model takes them.
    y : array-like, optional
        The truth. For a model from `train`, by default the target's column in X.
    target : str, optional
        The column of X that holds the truth, if it is not the model's own.
    weight : str or array-like, optional
        A column of X, or a number for each row: how much the row counts. By default the column that the model was
        trained with, if any; "" counts all rows alike.
    positive : label, optional
        The class of interest, or for a one-class model the label of the anomalies.
    threshold : float, optional
        As in `predict`.
    level : float, optional
        Of a regression's intervals, by default 0.95.
    device : str or torch.device, optional
        A GPU to predict on, such as "cuda".
    format, sheet, separator, decimal, encoding, header, skip_rows, date_order, date_format, missing, labels : optional
        How the table is written, as in `mercer.io.read_table`.

    Returns
    -------
    dict

    Examples
    --------
    >>> import mercer
    >>> model = mercer.SVC().fit([[0], [1], [5], [6]], ["no", "no", "yes", "yes"])
    >>> scores = mercer.evaluate(model, [[0], [4], [6]], ["no", "no", "yes"])
    >>> round(scores["accuracy"], 2), scores["roc_auc"]
    (0.67, 1.0)
    """
    reading = _reading(locals())
    with on_device(device), open_rows(model, X, reading, target, names_a_column(weight)) as rows:
        return evaluate_rows(rows, y=y, weight=weight, positive=positive, threshold=threshold, level=level)


def explain(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    row: int | None = None,
    training: Any = None,
    target: str | None = None,
    weight: Any = None,
    positive: Any = None,
    device: Any = None,
    format: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    date_order: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] | None = None,
    labels: PathLike | None = None,
) -> dict[str, Any]:
    """What ``mercer explain --json`` prints, but with rows numbered from 0.

    Parameters
    ----------
    model : estimator or path
        Fitted or saved: from `train`, or any machine, alone or in a pipeline or a search.
    X : path, data frame, array, sparse matrix or list
        A file, or the rows as the model takes them.
    y : array-like, optional
        The truth. For a model from `train`, by default the target's column in X, if it is there.
    row : int, optional
        The position of a row whose prediction is to be taken apart.
    training : path, data frame, array, sparse matrix or list, optional
        The table that the model learned from, unless X is that table. The `similar` rows come from it, and it stands
        in for an X of under 30 rows.
    target : str, optional
        The column of X that holds the truth, if it is not the model's own.
    weight : str or array-like, optional
        A column of X, or a number for each row: how much the row counts. By default the column that the model was
        trained with, if any; "" counts all rows alike.
    positive : label, optional
        The class whose probability is explained.
    device : str or torch.device, optional
        A GPU to predict on, such as "cuda".
    format, sheet, separator, decimal, encoding, header, skip_rows, date_order, date_format, missing, labels : optional
        How the table is written, as in `mercer.io.read_table`.

    Returns
    -------
    dict
        `importance` and `effects` by column, and with the truth `score_drop`. For a row, also `prediction`,
        `baseline`, `contributions` and `similar`.

    Examples
    --------
    >>> import mercer, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> found = mercer.explain(mercer.KernelRidge().fit(X, 2 * X[:, 1]), X, row=0)
    >>> next(iter(found["importance"])), found["similar"][0]["row"]
    ('column2', 0)
    """
    reading = _reading(locals())
    if row is not None:
        check_number("row", row, whole=True)
    with on_device(device):
        return explain_table(
            model, X, reading, y=y, target=target, weight=weight, training=training, row=row, positive=positive, first=0
        )


def _reading(arguments: Mapping[str, Any]) -> ReadOptions:
    """Those of a function's arguments that say how a file is written."""
    return ReadOptions(**{field.name: arguments[field.name] for field in fields(ReadOptions)})


def _as_list(names: Any) -> list[Any]:
    """The columns that an argument names: none, one or several."""
    if names is None:
        return []
    return [names] if names_a_column(names) else list(names)


@contextmanager
def _recording_notices(wanted: bool) -> Iterator[list[warnings.WarningMessage]]:
    """The warnings that have been given so far, for the report to list. The caller gets them at the end."""
    if not wanted:
        yield []
        return
    notices: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notices:
            yield notices
    finally:
        for notice in notices:
            warnings.warn(notice.message, stacklevel=4)
