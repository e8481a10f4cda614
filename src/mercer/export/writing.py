"""`to_onnx`, which needs no ONNX until it is called."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from mercer.files import PathLike, atomic_output


def to_onnx(model: Any, path: PathLike | None = None, *, level: float | None = None) -> Any:
    """A fitted model as an ONNX graph of standard operators, which needs neither Python nor Mercer to run.

    A model on arrays has one input, `X`. One that reads tables has an input of rows × 1 for each column, under its
    name. Numbers are float64, with NaN where they are missing. So are dates, in seconds since 1970 by the clock as
    written. Categories and texts are strings. The outputs are the `label` with its `probabilities` or `score`, or the
    `prediction`. It needs the extra ``[onnx]``.

    The graph holds the training rows that the model predicts from: its support vectors, or all rows. `mercer inspect`
    tells how many those are, and a model from `mercer.compress` has none.

    Parameters
    ----------
    model : estimator
        One of Mercer's machines, alone, from `mercer.train`, or among scikit-learn's usual steps and wrappers.
    path : str or path, optional
        A file to write it to.
    level : float, optional
        For a regression: add the outputs `lower` and `upper`, between which this share of new rows lies.

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    ValueError
        It names the part that cannot be exported, such as a kernel on sequences. No file is written.

    Examples
    --------
    >>> import mercer, onnxruntime
    >>> graph = mercer.io.to_onnx(mercer.SVC().fit([[0], [1]], ["no", "yes"]))
    >>> onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": [[0.9]]})[0].tolist()
    ['yes']
    """
    if find_spec("onnx") is None:
        raise ValueError(
            "Exporting needs the package onnx, which is not installed. Install Mercer with its extra [onnx]."
        )
    from mercer.export.model import exported

    graph = exported(model, level)
    if path is not None:
        with atomic_output(path) as stream:
            stream.write(graph.SerializeToString())
    return graph
