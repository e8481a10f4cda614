"""Run the tests that scikit-learn ships, with Mercer's classes in place of its own.

Each test file here imports one installed module of tests. `differences.toml` lists the tests that are left out and
those that must fail. That list fits one release of scikit-learn, which `requirements.txt` pins.
"""

import re
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import sklearn

import mercer
from mercer.machines.base import KernelMachine

HERE = Path(__file__).parent
LISTED = tomllib.loads((HERE / "differences.toml").read_text(encoding="utf-8"))
REPLACED = {
    "sklearn.svm": ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"],
    "sklearn.kernel_ridge": ["KernelRidge"],
    "sklearn.decomposition": ["KernelPCA"],
    "sklearn.gaussian_process": ["GaussianProcessRegressor", "GaussianProcessClassifier"],
}


def pytest_configure(config):
    pinned = (HERE / "requirements.txt").read_text(encoding="utf-8").strip()
    if pinned != f"scikit-learn=={sklearn.__version__}":
        raise pytest.UsageError(
            f"The differences are listed for {pinned}, but {sklearn.__version__} is installed. "
            "Run `make test-scikit-learn`, which installs that release."
        )
    for module, names in REPLACED.items():
        pytest.register_assert_rewrite(f"{module}.tests")
        for name in names:
            setattr(import_module(module), name, getattr(mercer, name))


def is_among(item, patterns):
    """Whether a pattern names the test, or one case of it. In a pattern, * stands for any text."""
    names = f"{item.path.stem}::{item.originalname}", f"{item.path.stem}::{item.name}"
    expressions = (re.escape(pattern).replace(r"\*", ".*") for pattern in patterns)
    return any(re.fullmatch(expression, name) for expression in expressions for name in names)


def pytest_collection_modifyitems(config, items):
    patterns = [pattern for group in LISTED["left_out"] for pattern in group["tests"]]
    left_out = [item for item in items if is_among(item, patterns)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    for difference in LISTED["difference"]:
        for item in items:
            if is_among(item, difference["tests"]):
                item.add_marker(pytest.mark.xfail(reason=difference["reason"], strict=True))


@pytest.fixture
def global_random_seed():
    """The seed with which scikit-learn runs its tests by default."""
    return 42


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Fail a test that passes without using one of Mercer's machines, since it would flatter the count."""
    used = []

    def noting_use(machine, name):
        used.append(name)
        patch.undo()  # once is enough, and watching is slow
        return object.__getattribute__(machine, name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(KernelMachine, "__getattribute__", noting_use)
        result = yield
    if not used:
        pytest.fail("This test uses none of Mercer's machines. List it under left_out in differences.toml.")
    return result
