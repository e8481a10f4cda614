"""Fast, exact kernel machines over kernels that compose."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mercer.api import evaluate as evaluate
    from mercer.api import explain as explain
    from mercer.api import predict as predict
    from mercer.api import train as train
    from mercer.compression.model import compress as compress
    from mercer.learned.classifier import LearnedKernelClassifier as LearnedKernelClassifier
    from mercer.learned.regressor import LearnedKernelRegressor as LearnedKernelRegressor
    from mercer.machines.kmeans import KernelKMeans as KernelKMeans
    from mercer.machines.pca import KernelPCA as KernelPCA
    from mercer.machines.process.classifier import GaussianProcessClassifier as GaussianProcessClassifier
    from mercer.machines.process.regressor import GaussianProcessRegressor as GaussianProcessRegressor
    from mercer.machines.ridge import KernelRidge as KernelRidge
    from mercer.machines.svm.one_class import OneClassSVM as OneClassSVM
    from mercer.machines.svm.svc import SVC as SVC
    from mercer.machines.svm.svc import NuSVC as NuSVC
    from mercer.machines.svm.svr import SVR as SVR
    from mercer.machines.svm.svr import NuSVR as NuSVR
    from mercer.persistence.file import load as load
    from mercer.persistence.file import save as save
    from mercer.search.cv import KernelSearchCV as KernelSearchCV

__version__ = "0.1.0"

# Names load on first use, so that `mercer --help` need not wait for scikit-learn and Numba.
_HOMES = {
    "SVC": "machines.svm.svc",
    "NuSVC": "machines.svm.svc",
    "SVR": "machines.svm.svr",
    "NuSVR": "machines.svm.svr",
    "OneClassSVM": "machines.svm.one_class",
    "KernelRidge": "machines.ridge",
    "KernelPCA": "machines.pca",
    "KernelKMeans": "machines.kmeans",
    "GaussianProcessRegressor": "machines.process.regressor",
    "GaussianProcessClassifier": "machines.process.classifier",
    "LearnedKernelClassifier": "learned.classifier",
    "LearnedKernelRegressor": "learned.regressor",
    "KernelSearchCV": "search.cv",
    "train": "api",
    "predict": "api",
    "evaluate": "api",
    "explain": "api",
    "compress": "compression.model",
    "save": "persistence.file",
    "load": "persistence.file",
}
_SUBPACKAGES = ("features", "gaussian_process", "io", "kernels", "plot", "stats", "svm")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"mercer.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"mercer.{name}")
    raise AttributeError(f"module 'mercer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBPACKAGES, "__version__"]
