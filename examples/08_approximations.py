"""Three roads to the Gaussian kernel: B-splines, Taylor features, and the spectrum of its integral operator."""

import matplotlib.pyplot as plt
import numpy as np

from mercer import plot
from mercer.features import TaylorFeatures
from mercer.kernels import BSpline, Gaussian, Laplacian, operator_spectrum

plt.style.use("tableau-colorblind10")
figure, ((splines, taylor), (values, functions)) = plt.subplots(2, 2, figsize=(11, 6.6), layout="constrained")
gaussian, x = Gaussian(sigma=1), np.linspace(-4, 4, 401)[:, None]

# A B-spline of degree n is n + 1 boxes convolved, so its variance is (n + 1) / 12.
for n in (1, 3, 7):
    spline = BSpline(degree=n, width=np.sqrt(12 / (n + 1))).normalized()
    error = np.abs(spline(x, [[0]]) - gaussian(x, [[0]])).max()
    splines.plot(x, spline(x, [[0]]), label=f"degree {n}: off by {error:.3f}")
splines.plot(x, gaussian(x, [[0]]), "k:", label="Gaussian")
splines.set(title="B-splines of variance 1", xlabel="x", ylabel="k(x, 0)", xlim=(0, 3.5))

for degree in (1, 3, 6):
    features = TaylorFeatures(gaussian, degree=degree).fit(x)
    taylor.plot(x, features.transform(x) @ features.transform([[1.5]]).T, label=f"{degree + 1} features")
taylor.plot(x, gaussian(x, [[1.5]]), "k:", label="Gaussian")
taylor.set(title="Taylor features", xlabel="x", ylabel="k(x, 1.5)")

# Under the standard normal distribution, this Gaussian's eigenvalues are ½, ¼, ⅛, …
nodes = np.linspace(-6, 6, 300)[:, None]
weights = np.exp(-(nodes[:, 0] ** 2) / 2)
smooth = operator_spectrum(Gaussian(sigma=0.5**0.5), nodes, weights / weights.sum())
rough = operator_spectrum(Laplacian(sigma=1), nodes, weights / weights.sum())
plot.spectrum(smooth, count=20, label="Gaussian", ax=values)
plot.spectrum(rough, count=20, label="Laplacian", ax=values)
values.set_title("A smooth kernel's eigenvalues fall fast")

functions.plot(x, smooth.eigenfunctions(x)[:, :3], label=[f"λ = {value:.3g}" for value in smooth.eigenvalues[:3]])
functions.set(title="The Gaussian's first eigenfunctions", xlabel="x")
for ax in (splines, taylor, values, functions):
    ax.legend(frameon=False)
plt.show()
