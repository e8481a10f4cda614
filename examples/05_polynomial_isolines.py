"""Polynomial kernels (⟨x, z⟩ + c)ᵖ draw lines, ellipses and hyperbolas, and c moves them off the origin."""

import matplotlib.pyplot as plt

from mercer import plot
from mercer.kernels import Polynomial

u, v = (1, 2), (3, 1)
columns = {
    "p = 1, sum: lines": (1, [1, 1], [-20, -10, 10, 20]),
    "p = 2, sum: ellipses": (2, [1, 1], [2, 10, 30, 80, 160]),
    "p = 2, difference: hyperbolas": (2, [1, -1], [-60, -25, -5, 5, 25]),
    "p = 3, sum: cubics": (3, [1, 1], [-1000, -200, -20, 20, 200, 1000]),
}

figure, axes = plt.subplots(2, 4, figsize=(12, 6.4), layout="constrained")
for row, c in zip(axes, (0, 3), strict=True):
    for ax, (title, (p, weights, levels)) in zip(row, columns.items(), strict=True):
        plot.isolines(Polynomial(degree=p, coef0=c), [u, v], weights, levels=levels, limits=(-4, 4, -4, 4), ax=ax)
        ax.plot(0, 0, "k+", markersize=10)
        ax.set_title(f"with c = {c}" if c else title)
        ax.label_outer()
plt.show()
