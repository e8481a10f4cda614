"""The ε-tube: errors inside it cost nothing, so a wider tube needs fewer support vectors."""

import matplotlib.pyplot as plt
import numpy as np

from mercer import SVR, plot
from mercer.kernels import Gaussian

rng = np.random.default_rng(1)
X = rng.uniform(-3, 3, (60, 1))
y = np.sinc(X[:, 0]) + rng.normal(0, 0.1, 60)

figure, axes = plt.subplots(1, 3, figsize=(12, 3.4), sharey=True, layout="constrained")
for ax, epsilon in zip(axes, (0.3, 0.12, 0.05), strict=True):
    model = SVR(kernel=Gaussian(sigma=0.7), C=3, epsilon=epsilon).fit(X, y)
    plot.regression(model, X, y, legend=ax is axes[-1], ax=ax)
    ax.set_title(f"ε = {epsilon}: {len(model.support_)} support vectors")
    ax.label_outer()
plt.show()
