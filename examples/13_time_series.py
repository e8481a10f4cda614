"""A classifier of series whose shapes come early or late, and that differ in length."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import cross_val_score

from mercer import SVC, KernelPCA, plot
from mercer.kernels import Gaussian, GlobalAlignment

rng = np.random.default_rng(0)
SHAPES = {"peak, dip": (1, -1), "dip, peak": (-1, 1), "two peaks": (1, 1)}


def beat(heights):
    time, first = np.linspace(0, 1, rng.integers(55, 65)), rng.uniform(0.1, 0.6)
    bumps = [np.exp(-(((time - place) / 0.04) ** 2)) for place in (first, first + rng.uniform(0.12, 0.3))]
    return np.dot(heights, bumps) + rng.normal(0, 0.08, len(time))


labels = np.repeat(list(SHAPES), 25)
series = [beat(SHAPES[label]) for label in labels]
resampled = np.array([np.interp(np.linspace(0, 1, 60), np.linspace(0, 1, len(each)), each) for each in series])

figure, (curves, *spaces) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
for place, label in enumerate(sorted(SHAPES)):
    for row in np.flatnonzero(labels == label)[:3]:
        curves.plot(series[row] - 2.5 * place, color="0.3", linewidth=1)
curves.set(title="Three of each kind", xlabel="step", yticks=[0, -2.5, -5], yticklabels=sorted(SHAPES))

for ax, (kernel, rows) in zip(spaces, [(Gaussian(2), resampled), (GlobalAlignment(1), series)], strict=True):
    accuracy = cross_val_score(SVC(kernel=kernel, C=10), rows, labels).mean()
    plot.embedding(KernelPCA(2, kernel=kernel).fit_transform(rows), labels, ax=ax)
    ax.set(title=f"{kernel}: {accuracy:.0%} right")
plt.show()
