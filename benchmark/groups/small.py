"""Small and easy problems, where overhead decides: a warm fit, and the prediction of one row."""

from typing import Any

from benchmark import cells, synthetic
from benchmark.case import MERCER, SKLEARN, Case, Figures, Group, Record
from benchmark.data import Data, Loader
from benchmark.fitting import Task, builder, held_out_score
from benchmark.measuring import Repeats


def _predict_one_row(model: Any, data: Data) -> Any:
    return model.predict(data.X_test[:1])


def _score_all_rows(model: Any, data: Data, one_prediction: Any) -> Figures:
    return held_out_score(model, data, model.predict(data.X_test))


def _case(name: str, title: str, machine: str, load: Loader, **parameters: Any) -> Case:
    task = Task(load, _predict_one_row, _score_all_rows, Repeats(runs=500, seconds=0.7))
    homes = {MERCER: "mercer", SKLEARN: "sklearn.svm"}
    return Case(
        name, title, {who: task.entrant(builder(f"{home}.{machine}", **parameters)) for who, home in homes.items()}
    )


def _row(record: Record) -> list[str]:
    ours, peer = record["entrants"][MERCER], record["entrants"].get(SKLEARN, {})
    row = [record["title"], cells.shape(record), *cells.paired_times(ours, peer)]
    return [*row, f"{cells.score(ours)} / {cells.score(peer)}"]


def _render(records: list[Record]) -> list[str]:
    header = ["Machine", "Rows × features", "Fit", "Ratio", "Predict one row", "Ratio", "Accuracy or R²"]
    return [
        "Default parameters on synthetic data. A pair of figures is Mercer's, then scikit-learn's, so a ratio under 1 "
        "favours Mercer.",
        cells.table(header, map(_row, records)),
    ]


_PROBLEMS = [
    ("binary", "SVC, 2 classes", "SVC", synthetic.clusters, {"per_class": 3}),
    ("3-class", "SVC, 3 classes", "SVC", synthetic.clusters, {"per_class": 3, "classes": 3}),
    ("svr", "SVR", "SVR", synthetic.friedman, {}),
]
_CASES = [
    _case(f"small-{name}-{rows}", title, machine, synthetic.loader(generate, rows, 1000, **options))
    for name, title, machine, generate, options in _PROBLEMS
    for rows in (100, 300, 1000)
]
_APART = {"per_class": 1, "spread": 5.0}
_CASES += [
    _case(
        "easy-bits", "linear SVC, binary columns", "SVC", synthetic.loader(synthetic.two_bits, 2500), kernel="linear"
    ),
    *(
        _case(
            f"easy-{kernel}-{rows}",
            f"{title}, classes far apart",
            "SVC",
            synthetic.loader(synthetic.clusters, rows, **_APART),
            kernel=kernel,
        )
        for kernel, title in (("linear", "linear SVC"), ("rbf", "SVC"))
        for rows in (2500, 10_000)
    ),
]
GROUP = Group("small", "Small and easy problems", _CASES, _render)
