"""The commands `train`, `predict`, `evaluate` and `explain`, for tables in memory."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from mercer.backends.choice import on_device
from mercer.checks import check_choice, check_number
from mercer.explanation import explaining
from mercer.samples import as_samples
from mercer.tables.frames import as_pandas, frame_source
from mercer.tables.options import ReadOptions
from mercer.tables.source import Source
from mercer.workflow import evaluation
from mercer.workflow.dataset import read_dataset
from mercer.workflow.feeding import Batch, Feeder
from mercer.workflow.job import Job
from mercer.workflow.plan import Plan
from mercer.workflow.predictor import Predictor
from mercer.workflow.recipes import Wishes
from mercer.workflow.targets import CLASSIFICATION, REGRESSION


def train(
    data: Any,
    target: str | None = None,
    *,
    task: str | None = None,
    model: str | None = None,
    kernel: str | None = None,
    positive: Any = None,
    group: str | None = None,
    time: str | None = None,
    ignore: Sequence[str] = (),
    holdout: float = 0.2,
    random_state: int = 0,
    n_jobs: int | None = None,
    device: Any = None,
) -> Any:
    """Choose, tune and score a model for a raw table, and fit it on all rows, as ``mercer train`` does.

    Parameters
    ----------
    data : data frame or path
        The table, with the target among its columns.
    target : str, optional
        The column to predict. By default the last.
    task : {"classification", "regression"}, optional
        By default it is judged from the target.
    model : {"learned", "svc", "nu-svc", "svr", "nu-svr", "ridge", "gp", "one-class"}, optional
        By default a learned kernel, or an SVM where that suits the table better.
    kernel : str, optional
        A name, or a kernel's text form.
    positive : label, optional
        The class of interest. Of two, by default the one that means yes, or else the rarer.
    group : str, optional
        A column that names each row's subject. A subject's rows stay together whenever a model is validated, and the
        column is no feature.
    time : str, optional
        A column of dates or numbers. The latest rows are held out, and models are validated forwards.
    ignore : sequence of str, default=()
        Columns not to learn from.
    holdout : float, default=0.2
        The share of the rows to score on.
    random_state : int, default=0
        Seeds all that is random.
    n_jobs : int, optional
        Threads; by default all allotted cores.
    device : str or torch.device, optional
        A GPU to train on, such as "cuda". The model predicts on the processor.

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
    check_choice("task", task, (CLASSIFICATION, REGRESSION, None))
    check_number("holdout", holdout, least=0, most=0.9)
    data = data if isinstance(data, str | os.PathLike) else as_pandas(data)
    ignore = [ignore] if isinstance(ignore, str) else ignore
    target, group, time = (None if name is None else str(name) for name in (target, group, time))
    read = partial(read_dataset, data, ReadOptions(), target=target, kinds={}, ignore=ignore, group=group, time=time)
    wishes = Wishes(None if kernel is None else str(kernel), seed=random_state, n_jobs=n_jobs)
    plan = Plan(wishes.fixed(), holdout, seed=random_state, positive=positive)
    job = Job.of(read, model, task, wishes, plan, tuned=kernel is not None)
    with on_device(device), redirect_stdout(StringIO()):  # the progress is for the command's spinner
        return job.run(job.machine(), lambda stage: None).model


def predict(
    model: Any,
    X: Any,
    *,
    proba: bool = False,
    positive: Any = None,
    threshold: float | None = None,
    level: float | None = None,
) -> pd.DataFrame:
    """The columns that ``mercer predict`` writes.

    Parameters
    ----------
    model : estimator
        Fitted: from `train`, or any machine, alone or in a pipeline or a search.
    X : data frame, array, sparse matrix or list
        The rows, as the model takes them.
    proba : bool, default=False
        Add each class's probability, a one-class model's score, or a regression's `std`, `lower` and `upper`.
    positive : label, optional
        The class of interest. By default the one that `train` recorded, or else the later of two.
    threshold : float, optional
        Predict that class from this probability on; without probabilities, from this decision value on. A one-class
        model puts the rows with a lower score outside.
    level : float, optional
        The share of new rows that the intervals are to cover, by default 0.95. It implies `proba`.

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
    columns = Predictor(model, positive, threshold, level).columns(X, proba or level is not None, spelled=False)
    return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    positive: Any = None,
    threshold: float | None = None,
    level: float | None = None,
) -> dict[str, Any]:
    """The figures that ``mercer evaluate --json`` prints.

    Parameters
    ----------
    model : estimator
        Fitted: from `train`, or any machine, alone or in a pipeline or a search.
    X : data frame, array, sparse matrix or list
        The rows, as the model takes them.
    y : array-like, optional
        The truth. For a model from `train`, by default the target's column in X.
    positive : label, optional
        The class of interest, or for a one-class model the label of the anomalies.
    threshold : float, optional
        As in `predict`.
    level : float, optional
        Of a regression's intervals, by default 0.95.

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
    with _rows(model, X, y) as (batch, source):
        return evaluation.evaluate(model, [batch], source, positive, threshold, level)


def explain(model: Any, X: Any, y: Any = None, *, row: int | None = None, positive: Any = None) -> dict[str, Any]:
    """What ``mercer explain --json`` prints, but with rows numbered from 0.

    Parameters
    ----------
    model : estimator
        Fitted: from `train`, or any machine, alone or in a pipeline or a search.
    X : data frame, array, sparse matrix or list
        The rows, as the model takes them.
    y : array-like, optional
        The truth. For a model from `train`, by default the target's column in X, if it is there. Without any, a
        column's importance is how much it changes the predictions.
    row : int, optional
        The position of a row whose prediction is to be taken apart.
    positive : label, optional
        The class whose probability is explained.

    Returns
    -------
    dict
        `importance` and `effects` by column; for a row, also `prediction`, `baseline`, `contributions` and `similar`.

    Examples
    --------
    >>> import mercer, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> found = mercer.explain(mercer.KernelRidge().fit(X, 2 * X[:, 1]), X, row=0)
    >>> next(iter(found["importance"])), found["similar"][0]["row"]
    ('column2', 0)
    """
    if row is not None:
        check_number("row", row, whole=True)
    with _rows(model, X, y) as (batch, source):
        return explaining.explain(model, batch, source, row, positive)


@contextmanager
def _rows(model: Any, X: Any, y: Any) -> Iterator[tuple[Batch, Source]]:
    """A raw table is read as a file would be."""
    feeder, X = Feeder(model), as_samples(X)
    if isinstance(X, pd.DataFrame) and feeder.encoder and not feeder.encoder.sparse_:
        (batch,) = feeder.batches(source := frame_source(X))
        batch = batch if feeder.target else Batch(batch.X, batch.cells, None)
    else:
        batch, source = Batch(X, pd.DataFrame(index=range(X.shape[0])), None), frame_source(pd.DataFrame())
    if y is not None:
        if np.shape(y) not in ((X.shape[0],), (X.shape[0], 1)):
            raise ValueError(f"y must hold one value for each of the {X.shape[0]:,} rows, not the shape {np.shape(y)}.")
        batch = Batch(batch.X, pd.DataFrame({"y": np.ravel(np.asarray(y))}), "y")
    yield batch, source
    source.notes.warn()
