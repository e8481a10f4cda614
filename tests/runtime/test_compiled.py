import os
import subprocess
import sys

import numpy as np
from numpy.testing import assert_allclose

FITS = """
import sys, warnings
import numpy as np
from scipy import sparse
from mercer import SVC, SVR, NuSVC
from mercer.kernels import Spectrum
from mercer.solvers.svm import decomposition, exact

warnings.simplefilter("error")
rng = np.random.default_rng(0)
X, y = rng.random((24, 3)), np.arange(24) % 3
words = ["".join(rng.choice(list("acgt"), 12)) for _ in y]
cases = [(SVC(kernel=kernel, tol=1e-6), X) for kernel in ("rbf", "poly", "laplacian", "chi2")]
cases += [(NuSVC(tol=1e-6), sparse.csr_array(X)), (SVC(kernel=Spectrum(2).normalized(), tol=1e-6), words)]
found = [model.fit(rows, y).decision_function(rows)[:, 0] for model, rows in cases]
exact._FIRST_STEPS, decomposition._SMO_PATIENCE, decomposition._LEAST_SMO_STEPS = 20, 20, 0  # Newton steps soon
found.append(SVR(C=100, tol=1e-6).fit(X, y).predict(X))
np.save(sys.argv[1], found)
"""


def test_loops_give_the_same_answers_uncompiled(tmp_path):
    for disabled in "01":
        environment = {**os.environ, "NUMBA_DISABLE_JIT": disabled}
        subprocess.run([sys.executable, "-c", FITS, tmp_path / disabled], env=environment, check=True)
    assert_allclose(np.load(tmp_path / "1.npy"), np.load(tmp_path / "0.npy"), atol=1e-4)
