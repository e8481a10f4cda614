"""Two ways to choose a kernel: a map of cross-validated scores, and a Gaussian process's own likelihood."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from mercer import SVC, GaussianProcessRegressor, KernelSearchCV, plot
from mercer.kernels import Gaussian

figure, ((scores, boundary), (before, after)) = plt.subplots(2, 2, figsize=(12, 7.4), layout="constrained")

X, y = make_moons(200, noise=0.25, random_state=2)
grid = {"C": 4.0 ** np.arange(-2, 5), "kernel__sigma": 2.0 ** np.arange(-4, 4)}
search = KernelSearchCV(SVC(kernel=Gaussian()), grid, scoring="accuracy").fit(X, y)
plot.search(search, ax=scores)
plot.decision_boundary(search, X, y, ax=boundary).set_title("The SVM at the star")

rng = np.random.default_rng(0)
X = np.append(rng.uniform(0, 4, 22), rng.uniform(6, 10, 22))[:, None]
y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.15, len(X))
for ax, name, optimizer in ((before, "A guess", None), (after, "Learned", "fmin_l_bfgs_b")):
    process = GaussianProcessRegressor(1.0 * Gaussian(sigma=0.15), noise=0.2, optimizer=optimizer).fit(X, y)
    plot.regression(process, X, y, legend=ax is after, ax=ax)
    found = f"σ = {process.kernel_.get_params()['sigma']:.2f}, noise {process.noise_**0.5:.2f}"
    ax.set(title=f"{name}: {found}, log p(y) = {process.log_marginal_likelihood_value_:.0f}", ylim=(-2.6, 2.6))
plt.show()
