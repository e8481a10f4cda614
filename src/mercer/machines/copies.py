"""Telling which rows are copies of each other, whatever they hold."""

import numpy as np
from scipy import sparse

from mercer.samples import Samples


def row_keys(X: Samples) -> np.ndarray:
    """A hash of each row."""
    import pandas as pd

    if sparse.issparse(X):
        X = X @ np.random.default_rng(0).normal(size=X.shape[1])
    frame = pd.DataFrame(X)
    objects = frame.columns[frame.dtypes == np.dtype(object)]  # a user's kernel may take anything, hashable or not
    return pd.util.hash_pandas_object(frame.astype(dict.fromkeys(objects, str)), index=False).to_numpy()


def first_copies(X: Samples, targets: np.ndarray) -> np.ndarray | slice:
    """One row of each, if equal rows always have equal targets; otherwise all rows.

    Measurements that were repeated would differ. These were copied, and would pass for proof that there is no noise.
    """
    distinct, codes = np.unique(targets, axis=0, return_inverse=True)
    if len(distinct) == len(targets):
        return slice(None)
    firsts, places = np.unique(row_keys(X), return_index=True, return_inverse=True)[1:]
    return np.sort(firsts) if (codes[firsts][places] == codes).all() else slice(None)
