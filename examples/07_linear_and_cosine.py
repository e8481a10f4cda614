"""What the linear and cosine kernels cannot separate. One sees only straight lines, the other only directions."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from mercer import SVC, plot
from mercer.kernels import Cosine, Gaussian, Linear

warnings.filterwarnings("ignore", "SVC is nearly constant")  # some of these fits are meant to fail

problems = {
    "two rays": [(3, 1), (1.8, 0.6), (1, 3), (0.6, 1.8)],
    "one ray": [(0.8, 0.8), (1.4, 1.4), (2.6, 2.6), (3.2, 3.2)],
    "crossed": [(1, 1), (3, 3), (1, 3), (3, 1)],
}
kernels = Linear(), Cosine(), Gaussian(sigma=1)

figure, axes = plt.subplots(3, 3, figsize=(9.2, 9), layout="constrained")
for row, (name, centres) in zip(axes, problems.items(), strict=True):
    X, blob = make_blobs(48, centers=np.array(centres), cluster_std=0.2, random_state=1)
    y = blob // 2
    for ax, kernel in zip(row, kernels, strict=True):
        model = SVC(kernel=kernel, C=100).fit(X, y)
        plot.decision_boundary(model, X, y, limits=(0.01, 4, 0.01, 4), legend=False, ax=ax)
        ax.set_title(f"{type(kernel).__name__}, {name}: {model.score(X, y):.0%}")
        ax.label_outer()
plt.show()
