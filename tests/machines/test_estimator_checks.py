import pytest
from sklearn.utils import estimator_checks

import mercer

pytestmark = pytest.mark.filterwarnings("ignore")

# The checks on sample weights compare predictions to 1e-7, which takes a tight tolerance.
TIGHT = {"tol": 1e-10}
FEW = {"n_landmarks": 60}
MACHINES = [
    mercer.SVC(**TIGHT),
    mercer.NuSVC(nu=0.2, **TIGHT),
    mercer.SVR(**TIGHT),
    mercer.NuSVR(**TIGHT),
    mercer.OneClassSVM(**TIGHT),
    mercer.SVC(kernel="linear", **TIGHT),
    mercer.SVC(probability=True, **TIGHT),
    mercer.KernelRidge(),
    mercer.KernelRidge(kernel="rbf", fit_intercept=True),
    mercer.KernelPCA(),
    mercer.KernelKMeans(n_clusters=2, n_init=2),
    mercer.GaussianProcessRegressor(),
    mercer.GaussianProcessClassifier(),
    mercer.LearnedKernelRegressor(),
    mercer.LearnedKernelClassifier(),
    mercer.SVC(tol=0.05, **FEW),
    mercer.KernelRidge(**FEW),
    mercer.KernelPCA(2, kernel="rbf", **FEW),
    mercer.KernelSearchCV(mercer.SVC(), {"C": [1]}, cv=2, error_score="raise"),
]
EQUIVALENCE = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]


def excused(machine):
    if isinstance(machine, mercer.KernelKMeans) or getattr(machine, "probability", False):
        return dict.fromkeys(EQUIVALENCE, "Seeds and folds are drawn by row, and the check reorders the rows.")
    if isinstance(machine, mercer.NuSVC):
        return {"check_class_weight_classifiers": "Class weights of 1000 to 0.0001 make any usable nu infeasible."}
    if isinstance(machine, mercer.SVC) and machine.n_landmarks:
        return dict.fromkeys(EQUIVALENCE, "They have a test of their own: a tight tolerance takes many passes.")
    return {}


@pytest.fixture(autouse=True)
def few_learning_steps(monkeypatch, few_steps):
    """The checks fit each machine about a hundred times, and none of them needs a kernel that has converged."""
    monkeypatch.setattr("mercer.solvers.process.ascent.MOST_STEPS", 2)


@pytest.mark.parametrize("machine", MACHINES, ids=repr)
def test_follows_scikit_learns_contract(machine):
    results = estimator_checks.check_estimator(machine, expected_failed_checks=excused(machine), on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("check", EQUIVALENCE)
def test_a_weight_is_a_repeated_row_on_landmarks(check):
    getattr(estimator_checks, check)("SVC", mercer.SVC(**TIGHT, **FEW))
