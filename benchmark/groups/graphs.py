"""The graph kernels' matrices on MUTAG, beside GraKeL's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmark import comparison, public
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.measuring import Repeats, median_time

Matrix = Callable[[], np.ndarray]


def _ours(name: str, parameters: dict[str, Any], graphs: list[Any]) -> Matrix:
    return lambda: create(f"mercer.kernels.{name}", **parameters)(graphs)


def _theirs(name: str, parameters: dict[str, Any], graphs: list[Any]) -> Matrix:
    converted = list(create("grakel.graph_from_networkx", graphs, node_labels_tag="label"))
    return lambda: create(f"grakel.{name}", **parameters).fit_transform(converted)


def _measure(prepare: Callable[[list[Any]], Matrix], settings: Settings) -> Figures:
    graphs = public.mutag()[0]
    matrix = prepare(graphs)
    matrix()
    seconds, values = median_time(matrix, Repeats(runs=21), settings.limit)
    nodes = round(np.mean([len(graph) for graph in graphs]))
    return {"rows": len(graphs), "features": nodes, "fit": seconds, "metric": "mean", "score": float(values.mean())}


def _render(records: list[Record]) -> list[str]:
    return [
        "The features are a graph's nodes, on average. Mercer's time includes reading NetworkX's graphs, and GraKeL's "
        "does not.",
        *comparison.times(records, "fit"),
        comparison.quality(records, memory=False),
    ]


def _case(name: str, title: str, kernel: str, **parameters: Any) -> Case:
    makers = {MERCER: _ours, "GraKeL": _theirs}
    return Case(
        name, title, {who: partial(_measure, partial(make, kernel, parameters)) for who, make in makers.items()}
    )


_CASES = [
    _case("subtrees-3", "Weisfeiler-Lehman, 3 iterations", "WeisfeilerLehman", n_iter=3),
    _case("subtrees-5", "Weisfeiler-Lehman, 5 iterations", "WeisfeilerLehman", n_iter=5),
    _case("shortest-paths", "shortest paths", "ShortestPath"),
]
GROUP = Group("graphs", "The graph kernels", _CASES, _render)
