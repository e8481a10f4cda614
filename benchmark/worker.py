"""The process of one entrant: `python -m benchmark.worker CASE ENTRANT SCALE LIMIT OUTPUT`."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from benchmark.case import MissingError, Settings
from benchmark.groups import CASES


def main(case: str, entrant: str, scale: str, limit: str, output: str) -> None:
    compiling = nullcontext() if CASES[case].is_peer(entrant) else _recorded_compiling()
    with compiling as compiled:
        try:
            figures = CASES[case].entrants[entrant](Settings(float(scale), float(limit)))
        except MissingError as error:
            figures = {"skipped": str(error)}
    Path(output).write_text(json.dumps(figures | ({"compiled": True} if compiled and compiled.buffer else {})))


def _recorded_compiling() -> Any:
    """Numba is imported for Mercer alone, so that no peer's memory includes it."""
    from numba.core import event

    return event.install_recorder("numba:compile")


if __name__ == "__main__":
    main(*sys.argv[1:])
