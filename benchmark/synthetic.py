"""Seeded problems that need no files. Each function takes a number of rows and gives X and y."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import make_friedman1, make_moons

from benchmark.case import Settings
from benchmark.data import Data, Loader

Rows = tuple[np.ndarray, np.ndarray]


def loader(generate: Callable[..., Rows], rows: int, test_rows: int = 5000, **options: Any) -> Loader:
    def load(settings: Settings) -> Data:
        training_rows = settings.rows(rows)
        return Data.cut(*generate(training_rows + settings.rows(test_rows), **options), training_rows)

    return load


def clusters(rows: int, features: int = 10, classes: int = 2, per_class: int = 8, spread: float = 1.0) -> Rows:
    """Each class is a mixture of unit Gaussians, whose centres have the standard deviation `spread`."""
    rng = np.random.default_rng(0)
    centres = spread * rng.standard_normal((classes * per_class, features))
    members = rng.integers(len(centres), size=rows)
    return centres[members] + rng.standard_normal((rows, features)), members % classes


def friedman(rows: int) -> Rows:
    """Friedman's first regression problem, centred: five of the ten features matter."""
    X, y = make_friedman1(rows, noise=1.0, random_state=0)
    return X, y - y.mean()


def friedman_signs(rows: int) -> Rows:
    X, y = friedman(rows)
    return X, (y > 0).astype(int)


def field(rows: int) -> Rows:
    """Random places in a square, on a rough surface with detail at every scale, and noise of 0.1."""
    rng = np.random.default_rng(0)
    # Waves with frequencies of this law add up to about a process with the exponential kernel of width 0.1.
    frequencies = 10 * rng.standard_normal((500, 2)) / np.abs(rng.standard_normal((500, 1)))
    phases, X = rng.uniform(0, 2 * np.pi, 500), rng.random((rows, 2))
    heights = [np.cos(part @ frequencies.T + phases).sum(axis=1) for part in np.array_split(X, rows // 2000 + 1)]
    return X, np.concatenate(heights) / np.sqrt(250) + 0.1 * rng.standard_normal(rows)


def moons(rows: int, noise: float) -> Rows:
    return make_moons(rows, noise=noise, random_state=0)


def unscaled(rows: int, largest_unit: float) -> Rows:
    """Positive features in units from 1 to `largest_unit`, as in a table that nobody has standardised."""
    X, y = clusters(rows, per_class=2)
    return (X + 5) * np.geomspace(1, largest_unit, X.shape[1]), y


def two_bits(rows: int) -> Rows:
    """Two binary columns, of which the first gives the label nine times in ten."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(rows, 2))
    return X.astype(float), X[:, 0] ^ (rng.random(rows) < 0.1)


def imbalanced(rows: int, ratio: int) -> Rows:
    """One row in `ratio` belongs to a rare class, which overlaps the common one."""
    X = np.random.default_rng(0).standard_normal((rows, 10))
    is_rare = np.arange(rows) % ratio == 0
    X[is_rare] += 1
    return X, is_rare.astype(int)


def duplicated(rows: int, distinct: int) -> Rows:
    """Copies of a few rows, with a tenth of the labels flipped so that copies disagree."""
    X, y = clusters(distinct)
    rng = np.random.default_rng(1)
    originals = rng.integers(distinct, size=rows)
    return X[originals], y[originals] ^ (rng.random(rows) < 0.1)
