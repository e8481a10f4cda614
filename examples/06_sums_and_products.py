"""Sums and products of a Gaussian and a polynomial kernel, and a composition on four points."""

import matplotlib.pyplot as plt

from mercer import plot
from mercer.kernels import Gaussian, Polynomial

near, far = Gaussian(sigma=1), Polynomial(degree=2, coef0=1)
anchors, weights, limits = [(-0.8, 1), (1.2, 0.6)], [1, -1], (-3, 3, -3, 3)
kernels = {
    "Gaussian k₁: local": near,
    "Polynomial k₂: global": far,
    "40 k₁ + k₂: bumps on a trend": 40 * near + far,
    "k₁ · k₂: a trend that fades": near * far,
}

figure, axes = plt.subplots(2, 3, figsize=(10, 6.8), layout="constrained")
for ax, (title, kernel) in zip(axes.flat, kernels.items(), strict=False):
    plot.isolines(kernel, anchors, weights, limits=limits, ax=ax).set_title(title)

# With a different anchor in each factor, this is a function of x, and no longer a kernel.
a, b, c, d = (-1.3, 0.3), (-0.7, -1), (0.9, -0.4), (0.6, 1.1)
for ax, sign in zip(axes[1, 1:], (1, -1), strict=True):

    def composition(x, sign=sign):
        return near(x, [a]) * far(x, [b]) + sign * near(x, [c]) * far(x, [d])

    plot.isolines(composition, [a, b, c, d], limits=limits, ax=ax)
    ax.set_title(f"k₁(x,a) k₂(x,b) {'+' if sign > 0 else '−'} k₁(x,c) k₂(x,d)")
    for name, point in zip("abcd", (a, b, c, d), strict=True):
        ax.annotate(name, point, (5, 4), textcoords="offset points", fontweight="bold")
for ax in axes.flat:
    ax.label_outer()
plt.show()
