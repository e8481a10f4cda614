"""The groups, in the order in which they run and are shown."""

from importlib import import_module

_NAMES = (
    "arena targets forecasts everyday svm machines processes neighbours trials search threads kernels "
    "probability landmarks learned hard small startup files explain onnx compress series graphs tests levels large gpu"
)
GROUPS = [import_module(f"benchmark.groups.{name}").GROUP for name in _NAMES.split()]
CASES = {case.name: case for group in GROUPS for case in group.cases}
