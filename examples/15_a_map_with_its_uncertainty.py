"""Filling the gaps in a map: a Gaussian process on 30,000 pixels, each conditioned on its nearest neighbours."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

from mercer import GaussianProcessRegressor
from mercer.kernels import Matern

# A made-up landscape with detail at several scales, and clouds that hide a part of it.
rng = np.random.default_rng(3)
shape = 160, 240
truth = sum(width**1.5 * gaussian_filter(rng.normal(size=shape), width) for width in (1, 2, 4, 8, 16))
is_hidden = gaussian_filter(rng.normal(size=shape), 6) > 0.036
seen = np.where(is_hidden, np.nan, truth + rng.normal(0, 0.1, shape))

pixels = np.indices(shape).transpose(1, 2, 0)
process = GaussianProcessRegressor(1.0 * Matern(nu=1.5), n_neighbors=30).fit(pixels[~is_hidden], seen[~is_hidden])
mean, std = process.predict(pixels[is_hidden], return_std=True)

filled, deviations, drawn = seen.copy(), np.zeros(shape), seen.copy()
filled[is_hidden], deviations[is_hidden] = mean, std
drawn[is_hidden] = process.sample_y(pixels[is_hidden])[:, 0]
covered = np.mean(np.abs(mean - truth[is_hidden]) < 1.96 * std)

figure, axes = plt.subplots(2, 2, figsize=(11, 7.2), layout="constrained")
titles = [
    f"{np.sum(~is_hidden):,} pixels are seen",
    "The mean fills the gaps smoothly",
    "One draw is as rough as the land",
]
for ax, title, picture in zip(axes.flat[[0, 1, 3]], titles, (seen, filled, drawn), strict=True):
    ax.imshow(picture, cmap="viridis", vmin=truth.min(), vmax=truth.max())
    ax.set(title=title, xticks=[], yticks=[])
axes[1, 0].imshow(deviations, cmap="Reds")
axes[1, 0].set(title=f"The uncertainty: 95% intervals hold for {covered:.0%}", xticks=[], yticks=[])
plt.show()
