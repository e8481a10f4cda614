"""How much more threads give: the same fit on one, two, four and so on, in turns."""

from functools import partial
from statistics import median

import joblib

from benchmark import cells, comparison
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import Measurement
from benchmark.groups import everyday, search, svm
from benchmark.measuring import ONCE, median_time

_NAMES = ["letter", "cod-rna", "a9a", "diamonds", "housing", "fashion-2", "fashion-10", "tops", "search-cod-rna"]
_TURNS = 5


def _measure(original: Measurement, settings: Settings) -> Figures:
    data, cores = original.task.load(settings), joblib.cpu_count()
    counts = sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})

    def seconds(threads: int) -> float:
        model = original.build().set_params(n_jobs=threads)
        return median_time(partial(model.fit, data.X, data.y), ONCE, settings.limit)[0]

    seconds(cores)
    turns = [{threads: seconds(threads) for threads in counts} for _ in range(_TURNS)]
    gains = {str(threads): median(turn[1] / turn[threads] for turn in turns) for threads in counts[1:]}
    rows, features = data.X.shape
    return {"rows": rows, "features": features, "fit": median(turn[1] for turn in turns), "gains": gains}


def _render(records: list[Record]) -> list[str]:
    gains = [record["entrants"][MERCER].get("gains", {}) for record in records]
    counts = sorted({threads for each in gains for threads in each}, key=int)
    rows = [
        [record["title"], cells.shape(record), cells.duration(record["entrants"][MERCER])]
        + [cells.factor(own[threads]) if threads in own else cells.BLANK for threads in counts]
        for record, own in zip(records, gains, strict=True)
    ]
    return [
        f"Mercer alone, with `n_jobs` changed in turns. A gain is the median of {_TURNS} turns.",
        cells.table(["Fit", "Rows × features", "One thread", *(f"Gain on {threads}" for threads in counts)], rows),
        *(
            f"Gain on {threads} threads: {comparison.spread([own[threads] for own in gains if threads in own])}."
            for threads in counts
        ),
    ]


_CASES = [
    Case(f"threads-{case.name}", case.title, {MERCER: partial(_measure, ours)})
    for case in (*everyday.GROUP.cases, *svm.GROUP.cases, *search.GROUP.cases)
    if case.name in _NAMES and isinstance(ours := case.entrants[MERCER], Measurement)
]
GROUP = Group("threads", "Threads", _CASES, _render)
