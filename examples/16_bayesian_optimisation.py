"""Bayesian optimisation: a Gaussian process chooses where to try a costly function next."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

from mercer import GaussianProcessRegressor
from mercer.kernels import Matern

LEAST = 0.397887  # of Branin's function, which has it in three places


def branin(points):
    a, b = 15 * points[..., 0] - 5, 15 * points[..., 1]
    return (b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def lower_bound(point, process):
    """The mean less two deviations, which is low where the function may be; and its gradient."""
    mean, std = process.predict([point], return_std=True)
    by_mean, by_std = process.predict_gradient([point], return_std=True)
    return mean[0] - 2 * std[0], by_mean[0] - 2 * by_std[0]


rng = np.random.default_rng(0)
X = rng.random((8, 2))
process = GaussianProcessRegressor(1.0 * Matern([0.3, 0.3], nu=2.5), alpha=1e-6, normalize_y=True)
for trial in range(24):
    if trial % 4 == 0:
        process.fit(X, branin(X))  # learn the kernel anew now and then
    candidates = rng.random((500, 2))
    mean, std = process.predict(candidates, return_std=True)
    start = candidates[np.argmin(mean - 2 * std)]
    chosen = minimize(lower_bound, start, args=process, jac=True, bounds=[(0, 1)] * 2).x[None]
    process.partial_fit(chosen, branin(chosen))
    X = np.vstack([X, chosen])

figure, (surface, progress) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
grid = np.dstack(np.meshgrid(*[np.linspace(0, 1, 100)] * 2))
surface.contourf(grid[..., 0], grid[..., 1], np.log(branin(grid)), 20, cmap="Blues_r")
surface.scatter(*X[:8].T, color="grey", label="At random", clip_on=False)
surface.scatter(*X[8:].T, color="darkorange", label="Chosen by the process", clip_on=False)
surface.set(title="The trials gather where the function is lowest")
surface.legend()

trials = np.arange(1, len(X) + 1)
by_chance = np.median(np.minimum.accumulate(branin(rng.random((200, len(X), 2))), axis=1), axis=0)
progress.step(trials, by_chance - LEAST, color="grey", where="post", label="At random (median)")
progress.step(trials, np.minimum.accumulate(branin(X)) - LEAST, color="darkorange", where="post", label="The process")
progress.set(title="How far the best trial is from the minimum", xlabel="Trials", yscale="log")
progress.legend()
plt.show()
