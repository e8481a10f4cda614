import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from numba.extending import overload
from numpy.testing import assert_allclose

from mercer.runtime.compiled import loop

FITS = """
import dataclasses, sys, warnings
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
exact._TUNING = dataclasses.replace(exact._TUNING, steps_together=20)
decomposition._SMO_PATIENCE, decomposition._LEAST_SMO_STEPS = 20, 0  # Newton steps soon
found.append(SVR(C=100, tol=1e-6).fit(X, y).predict(X))
np.save(sys.argv[1], found)
"""


def test_ctrl_c_waits_for_the_compiler_and_is_not_lost():
    def pressed():
        pass

    @overload(pressed)
    def press():
        with suppress(KeyboardInterrupt):  # as LLVM's callbacks do
            signal.raise_signal(signal.SIGINT)
        return lambda: None

    scope = {"pressed": pressed}
    exec("def uncached(): pressed()", scope)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            loop(scope["uncached"])()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)


def test_loops_give_the_same_answers_uncompiled(tmp_path):
    for disabled in "01":
        environment = {**os.environ, "NUMBA_DISABLE_JIT": disabled}
        subprocess.run([sys.executable, "-c", FITS, tmp_path / disabled], env=environment, check=True)
    assert_allclose(np.load(tmp_path / "1.npy"), np.load(tmp_path / "0.npy"), atol=1e-4)
