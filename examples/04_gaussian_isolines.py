"""Gaussian bumps: sums and differences, narrow and wide, beside the exponential and Laplacian kernels."""

import matplotlib.pyplot as plt

from mercer import plot
from mercer.kernels import Exponential, Gaussian, Laplacian

one, two, three = [(0, 0)], [(-1, 0), (1, 0)], [(-1.2, -0.7), (1.2, -0.7), (0, 1.2)]
panels = {
    "One point, σ = 0.7": (Gaussian(sigma=0.7), one, None),
    "A sum of two": (Gaussian(sigma=0.7), two, None),
    "A difference": (Gaussian(sigma=0.7), two, [1, -1]),
    "A sum of three": (Gaussian(sigma=0.7), three, None),
    "Narrow, σ = 0.4": (Gaussian(sigma=0.4), three, [1, 1, -1]),
    "Wide, σ = 1.5": (Gaussian(sigma=1.5), three, [1, 1, -1]),
    "Exponential: a peak": (Exponential(sigma=0.8), three, [1, 1, -1]),
    "Laplacian: city blocks": (Laplacian(sigma=1.3), three, [1, 1, -1]),
}

figure, axes = plt.subplots(2, 4, figsize=(12, 6.4), layout="constrained")
for ax, (title, (kernel, anchors, weights)) in zip(axes.flat, panels.items(), strict=True):
    levels = [-0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 0.9]
    plot.isolines(kernel, anchors, weights, levels=levels, limits=(-3, 3, -3, 3), ax=ax)
    ax.set_title(title)
    ax.label_outer()
plt.show()
