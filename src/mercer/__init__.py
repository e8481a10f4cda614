"""Fast, exact kernel machines over kernels that compose."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mercer.io.models.file import load as load
    from mercer.io.models.file import save as save
    from mercer.machines.gaussian_process import GaussianProcessRegressor as GaussianProcessRegressor
    from mercer.machines.kmeans import KernelKMeans as KernelKMeans
    from mercer.machines.one_class import OneClassSVM as OneClassSVM
    from mercer.machines.pca import KernelPCA as KernelPCA
    from mercer.machines.ridge import KernelRidge as KernelRidge
    from mercer.machines.svc import SVC as SVC
    from mercer.machines.svc import NuSVC as NuSVC
    from mercer.machines.svr import SVR as SVR
    from mercer.machines.svr import NuSVR as NuSVR
    from mercer.search.cv import KernelSearchCV as KernelSearchCV

__version__ = "0.1.0"

# Names load on first use, so that `mercer --help` need not wait for scikit-learn and Numba.
_HOMES = {
    "SVC": "machines.svc",
    "NuSVC": "machines.svc",
    "SVR": "machines.svr",
    "NuSVR": "machines.svr",
    "OneClassSVM": "machines.one_class",
    "KernelRidge": "machines.ridge",
    "KernelPCA": "machines.pca",
    "KernelKMeans": "machines.kmeans",
    "GaussianProcessRegressor": "machines.gaussian_process",
    "KernelSearchCV": "search.cv",
    "save": "io.models.file",
    "load": "io.models.file",
}
_SUBPACKAGES = ("features", "io", "kernels", "plot")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"mercer.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"mercer.{name}")
    raise AttributeError(f"module 'mercer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBPACKAGES, "__version__"]
