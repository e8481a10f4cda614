"""What the processor offers to compiled code."""

from numba.core import codegen, config

_LISTED = config.CPU_FEATURES  # type: ignore[attr-defined]
FEATURES = frozenset(
    name[1:] for name in (codegen.get_host_cpu_features() if _LISTED is None else _LISTED).split(",") if name[:1] == "+"
)
"""By LLVM's names. Numba keeps a separate disk cache for each such set."""
