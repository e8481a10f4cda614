"""PCA beside kernel PCA on rings, and four groups on three components."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs, make_circles

from mercer import KernelPCA, plot
from mercer.kernels import Gaussian, Linear

figure = plt.figure(figsize=(12, 7.4), layout="constrained")

X, inner = make_circles(300, shuffle=False, noise=0.05, factor=0.3, random_state=0)
ring = np.where(inner, "inner", "outer")
kernel = Gaussian(sigma=0.25)
ax = plot.embedding(KernelPCA(2, kernel=Linear()).fit_transform(X), ring, legend=False, ax=figure.add_subplot(231))
ax.set_title("PCA only turns the rings")
ax = plot.embedding(KernelPCA(2, kernel=kernel).fit_transform(X), ring, legend=False, ax=figure.add_subplot(232))
ax.set_title("Kernel PCA parts them on component 1")
ax = plot.gram(kernel, X, ring, ax=figure.add_subplot(233))
ax.set_title("The matrix that it works from")

# Four groups are nearly orthogonal in feature space, so once centred they span three dimensions.
X, group = make_blobs([70, 60, 50, 40], centers=[(0, 0), (4, 0), (0, 4), (4, 4)], cluster_std=0.5, random_state=0)
pca = KernelPCA(12, kernel=Gaussian(sigma=1.3))
coordinates = pca.fit_transform(X)[:, :3]
plot.spectrum(pca, ax=figure.add_subplot(234)).set_title("Four groups: three large eigenvalues")
plot.embedding(coordinates, group, view="pairs", legend=False, ax=figure.add_subplot(235)).set_title("Pair by pair")
ax = plot.embedding(coordinates, group, view="3d", legend=False, ax=figure.add_subplot(236, projection="3d"))
ax.set_title("The corners of a tetrahedron")
plt.show()
