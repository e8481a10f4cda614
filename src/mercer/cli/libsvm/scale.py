"""mercer-svm-scale"""

from __future__ import annotations

import sys
from collections.abc import Sequence

from mercer.cli.libsvm.tool import Flag, Options, Tool, UsageError, number

_FLAGS = {
    "-l": Flag("lower", "LOWER", "what each feature's least value becomes (default -1)", -1.0, number),
    "-u": Flag("upper", "UPPER", "what its greatest becomes (default 1)", 1.0, number),
    "-y": Flag("labels", "LOWER UPPER", "scale the labels too", None, number),
    "-s": Flag("save", "FILE", "save the ranges"),
    "-r": Flag("restore", "FILE", "use saved ranges, with their limits"),
}


def _scale(options: Options, data_file: str) -> None:
    if options["lower"] >= options["upper"] or (options["labels"] and options["labels"][0] >= options["labels"][1]):
        raise UsageError("each lower limit must be below its upper limit")
    if options["save"] and options["restore"]:
        raise UsageError("-s and -r cannot be used together")

    from mercer.libsvm.scaling import scaled_text

    limits = options["lower"], options["upper"]
    sys.stdout.buffer.writelines(scaled_text(data_file, limits, options["labels"], options["save"], options["restore"]))


def main(argv: Sequence[str] | None = None) -> int:
    return Tool("mercer-svm-scale", "data_file", _FLAGS, _scale).run(argv)
