"""mercer-svm-scale"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence

from mercer.cli.libsvm.tool import Flag, Options, Tool, UsageError, number

_FLAGS = {
    "-l": Flag("lower", "LOWER", "what each feature's least value becomes (default -1)", -1.0, number),
    "-u": Flag("upper", "UPPER", "what its greatest becomes (default 1)", 1.0, number),
    "-y": Flag("labels", "LOWER UPPER", "scale the labels too", None, number),
    "-s": Flag("save", "FILE", "save the ranges"),
    "-r": Flag("restore", "FILE", "use saved ranges, with their limits"),
}
_SLAB_VALUES = 1 << 20


def _scale(options: Options, data_file: str) -> None:
    if options["lower"] >= options["upper"] or (options["labels"] and options["labels"][0] >= options["labels"][1]):
        raise UsageError("each lower limit must be below its upper limit")
    if options["save"] and options["restore"]:
        raise UsageError("-s and -r cannot be used together")

    import numpy as np

    from mercer.libsvm.data import format_rows, read_rows
    from mercer.libsvm.ranges import Ranges, read_ranges, write_ranges
    from mercer.libsvm.rows import stack

    rows = list(read_rows(data_file))
    X, y = stack([part.features for part in rows]), np.concatenate([part.leading[:, 0] for part in rows])
    features, labels = Ranges.of_features(X, options["lower"], options["upper"]), None
    if options["restore"]:
        varying = features.indices
        features, labels = read_ranges(options["restore"])
        if unseen := np.setdiff1d(varying, features.indices).tolist():
            named = ", ".join(map(str, unseen[:10])) + (f" and {len(unseen) - 10} more" if len(unseen) > 10 else "")
            warnings.warn(f"{options['restore']} has no range for index {named}: left out", stacklevel=1)
    if options["labels"] and not labels:
        lower, upper = options["labels"]
        labels = Ranges.of_labels(lower, upper, y.min(), y.max())
    if options["save"]:
        write_ranges(options["save"], features, labels)

    heads = (f"{value:.17g}" for value in (labels.scale(y) if labels else y).tolist())
    step, written = max(_SLAB_VALUES // max(len(features.indices), 1), 256), 0
    for first in range(0, len(y), step):
        scaled = features.scale_rows(X[first : first + step])
        written += scaled.nnz
        for text in format_rows(heads, scaled, base=0, spell="{:g}".format):
            sys.stdout.buffer.write(text.replace(b"\n", b" \n"))  # as in LIBSVM, every word ends in a space
    if written > X.nnz:
        advice = "If the features are sparse and not negative, -l 0 keeps them sparse"
        warnings.warn(f"scaling turned {X.nnz} entries into {written}. {advice}", stacklevel=1)


def main(argv: Sequence[str] | None = None) -> int:
    return Tool("mercer-svm-scale", "data_file", _FLAGS, _scale).run(argv)
