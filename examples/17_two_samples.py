"""Two tests that need no model. Each finds what means and correlations cannot."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from mercer.stats import independence_test, two_sample_test

rng, n = np.random.default_rng(0), 300
figure, (samples, variables) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")

cloud = rng.normal(size=(n, 2))
corners = 0.9 * rng.choice([-1, 1], (n, 2)) + np.sqrt(1 - 0.9**2) * rng.normal(size=(n, 2))
for points in cloud, corners:
    samples.scatter(*points.T, s=12)
by_means, by_kernels = stats.ttest_ind(cloud[:, 0], corners[:, 0]), two_sample_test(cloud, corners)
samples.set(title=f"Do the samples differ?\nt-test: p = {by_means.pvalue:.2f}; MMD: p = {by_kernels.pvalue:.3f}")

angles = rng.uniform(0, 2 * np.pi, n)
x, y = np.array([np.cos(angles), np.sin(angles)]) + 0.2 * rng.normal(size=(2, n))
variables.scatter(x, y, s=12)
by_correlation, by_kernels = stats.pearsonr(x, y), independence_test(x, y)
variables.set(title=f"Does y depend on x?\nPearson: p = {by_correlation.pvalue:.2f}; HSIC: p = {by_kernels.pvalue:.3f}")
plt.show()
