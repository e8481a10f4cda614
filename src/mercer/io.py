"""Files and tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mercer.export.writing import to_onnx as to_onnx
    from mercer.files import DataError as DataError
    from mercer.libsvm.data import iter_libsvm as iter_libsvm
    from mercer.libsvm.data import read_libsvm as read_libsvm
    from mercer.libsvm.data import write_libsvm as write_libsvm
    from mercer.libsvm.model import load_libsvm_model as load_libsvm_model
    from mercer.libsvm.model import save_libsvm_model as save_libsvm_model
    from mercer.persistence.sklearn_svm import from_sklearn as from_sklearn
    from mercer.tables import read_table as read_table
    from mercer.tables.encoding.encoder import TableEncoder as TableEncoder

# Names load on first use, so that reading a file need not wait for scikit-learn and Numba.
_HOMES = {
    "DataError": "files",
    "TableEncoder": "tables.encoding.encoder",
    "from_sklearn": "persistence.sklearn_svm",
    "iter_libsvm": "libsvm.data",
    "load_libsvm_model": "libsvm.model",
    "read_libsvm": "libsvm.data",
    "read_table": "tables",
    "save_libsvm_model": "libsvm.model",
    "to_onnx": "export.writing",
    "write_libsvm": "libsvm.data",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mercer.io' has no attribute {name!r}")
    return getattr(import_module(f"mercer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
