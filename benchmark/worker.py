"""The process of one entrant: `python -m benchmark.worker CASE ENTRANT SCALE LIMIT OUTPUT`."""

import json
import sys
from pathlib import Path

from benchmark.case import MissingError, Settings
from benchmark.groups import CASES


def main(case: str, entrant: str, scale: str, limit: str, output: str) -> None:
    try:
        figures = CASES[case].entrants[entrant](Settings(float(scale), float(limit)))
    except MissingError as error:
        figures = {"skipped": str(error)}
    Path(output).write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
