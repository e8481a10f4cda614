"""Screening molecules by their fingerprints. Each is made up of a scaffold's fragments and some at random."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse
from sklearn.metrics import RocCurveDisplay

from mercer import SVC, plot
from mercer.kernels import Gaussian, Tanimoto

rng, n, n_bits = np.random.default_rng(0), 1200, 1024
scaffolds, family = rng.random((12, n_bits)) < 0.02, rng.integers(12, size=n)
sizes = rng.lognormal(-3.3, 0.9, (n, 1))
bits = sparse.csr_array((scaffolds[family] & (rng.random((n, n_bits)) < 0.5)) | (rng.random((n, n_bits)) < sizes))
active = rng.random(n) < np.where(family < 3, 0.9, 0.03)

figure, (matrix, curves) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
few = np.flatnonzero(family < 5)[:80]
plot.gram(Tanimoto(), bits[few], family[few], ax=matrix)
matrix.set(title="Tanimoto's kernel, by scaffold")

for kernel in Tanimoto(), Gaussian(5):
    model = SVC(kernel=kernel).fit(bits[:300], active[:300])
    RocCurveDisplay.from_estimator(model, bits[300:], active[300:], name=str(kernel), ax=curves)
curves.set(title="Finding the active ones", xlabel="false positive rate", ylabel="recall")
plt.show()
