"""Problems on which decomposition methods crawl. A fit should converge truly, or else warn."""

from typing import Any

from benchmark import cells, comparison
from benchmark.case import MERCER, SKLEARN, Case, Figures, Group, Record
from benchmark.data import Loader
from benchmark.fitting import PEER_CACHE_MEGABYTES, Task, builder, true_violation
from benchmark.synthetic import clusters, duplicated, imbalanced, loader, moons, unscaled


def _case(name: str, title: str, load: Loader, **parameters: Any) -> Case:
    task = Task(load, warm_up_rows=31)  # a few hundred can take LIBSVM long; an odd stride meets both classes
    peer = builder("sklearn.svm.SVC", cache_size=PEER_CACHE_MEGABYTES, **parameters)
    entrants = {
        MERCER: task.entrant(builder("mercer.SVC", **parameters), true_violation),
        SKLEARN: task.entrant(peer, true_violation),
    }
    return Case(name, title, entrants)


def _warned(figures: Figures) -> str:
    return cells.BLANK if "warnings" not in figures else "yes" if figures["warnings"] else "no"


def _row(record: Record) -> list[str]:
    ours, peer = record["entrants"][MERCER], record["entrants"].get(SKLEARN, {})
    times = [cells.duration(ours), cells.duration(peer), str(comparison.lead(record) or cells.BLANK)]
    pairs = [f"{cell(ours)} / {cell(peer)}" for cell in (cells.violation, cells.score, _warned)]
    return [record["title"], cells.shape(record), *times, *pairs]


def _render(records: list[Record]) -> list[str]:
    header = ["Problem", "Rows × features", MERCER, SKLEARN, "Speed-up", "KKT violation", "Accuracy", "Warned"]
    warned = [
        f"- {record['title']}: “{message.partition('. ')[0].rstrip('.')}.”"
        for record in records
        for message in record["entrants"][MERCER].get("warnings", [])
    ]
    return [
        "Fits of an SVC on synthetic data. A pair of figures is Mercer's, then scikit-learn's.",
        cells.table(header, map(_row, records)),
        *(["Mercer's warnings begin:", "\n".join(warned)] if warned else []),
    ]


_CASES = [
    _case("hard-c-1e4", "C = 10⁴", loader(clusters, 3000), C=1e4, gamma=0.02),
    _case("hard-c-1e6", "C = 10⁶", loader(moons, 1000, noise=0.3), C=1e6, gamma=1),
    _case("hard-linear", "linear kernel, unscaled", loader(unscaled, 1500, largest_unit=100), kernel="linear"),
    _case("hard-noisy-linear", "linear kernel, overlapping classes", loader(clusters, 20_000), kernel="linear"),
    _case(
        "hard-poly",
        "cubic kernel, unscaled",
        loader(unscaled, 1000, largest_unit=5),
        kernel="poly",
        gamma=0.1,
        coef0=1,
    ),
    _case("hard-small-gamma", "γ = 10⁻⁴, C = 10⁴", loader(clusters, 10_000), C=1e4, gamma=1e-4),
    _case("hard-large-gamma", "γ = 10", loader(clusters, 10_000), C=10, gamma=10),
    _case("hard-imbalance", "1:1000 imbalance", loader(imbalanced, 150_000, 20_000, ratio=1000), C=100, gamma=0.1),
    _case("hard-duplicates", "500 distinct rows", loader(duplicated, 20_000, distinct=500), C=100, gamma=0.1),
    _case(
        "hard-classes",
        "200 classes",
        loader(clusters, 16_000, 1000, features=20, classes=200, per_class=1),
        C=10,
        gamma=0.03,
    ),
]
GROUP = Group("hard", "Hard problems", _CASES, _render, limit=30)
