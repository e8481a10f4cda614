"""Saving and loading models. A file holds data alone: loading runs no code from it."""

from __future__ import annotations

import io
from typing import IO, Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mercer.files import PathLike, atomic_output, data_error, open_input
from mercer.persistence.archive import Archive, Refusal, write_archive
from mercer.persistence.tree import Packer, Unpacker


def save(model: Any, path: PathLike) -> None:
    """Write a fitted machine, search or pipeline to a file, which is replaced only once all is written.

    Parameters
    ----------
    model : estimator
        It may have scikit-learn's usual steps and wrappers around it, such as `PCA` or `CalibratedClassifierCV`.
    path : str or path
        The file to write.

    Raises
    ------
    TypeError
        If the model holds your own function or class, other than a kernel that can be traced, because
        the file would have to hold code.

    Examples
    --------
    >>> import mercer
    >>> mercer.save(mercer.SVC().fit([[0], [1]], ["no", "yes"]), "model.mercer")
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"Expected a fitted model and then a path, got {type(model).__name__} first.")
    packer = Packer()
    tree = packer.pack(model, type(model).__name__)
    check_is_fitted(model)
    with atomic_output(path) as stream:
        write_archive(stream, tree, packer.arrays)


def load(path: PathLike) -> Any:
    """Read a model. No code from the file is run.

    Parameters
    ----------
    path : str or path
        A file that `save` wrote, in this release or an earlier one, or one of LIBSVM's model files.

    Returns
    -------
    estimator
        The fitted model.

    Raises
    ------
    mercer.io.DataError
        If the file is damaged, edited, too large or of a newer format.

    Examples
    --------
    >>> import mercer
    >>> mercer.save(mercer.SVC().fit([[0], [1]], ["no", "yes"]), "model.mercer")
    >>> mercer.load("model.mercer").predict([[0.9]]).tolist()
    ['yes']
    """
    with open_input(path) as stream:
        if stream.peek(2)[:2] == b"PK":  # type: ignore[attr-defined]
            return _read(stream if stream.seekable() else io.BytesIO(stream.read()), path)
        from mercer.libsvm.model import read_model

        return read_model(stream, path)


def _read(stream: IO[bytes], path: PathLike) -> Any:
    try:
        archive = Archive(stream)
        model = Unpacker(archive.array, archive.version).unpack(archive.tree())
        if not isinstance(model, BaseEstimator):
            raise ValueError("it holds no model")
        check_is_fitted(model)
    except Refusal as error:
        raise data_error(path, str(error)) from None
    except MemoryError:
        raise data_error(path, "the model does not fit in this machine's memory") from None
    except Exception as error:  # zipfile, json, NumPy and the constructors each fail in several ways of their own
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        cause = "".join(char if char.isprintable() else " " for char in cause[:200])
        raise data_error(path, f"the model file is damaged or cut short ({cause})") from error
    return model
