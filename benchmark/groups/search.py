"""KernelSearchCV against GridSearchCV, on the same grid of C and gamma and the same five folds."""

from typing import Any

from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmark import comparison, public, synthetic
from benchmark.case import INTELEX_FLOAT32, MERCER, SKLEARN, Case, Figures, Group, Record
from benchmark.data import Data, Loader
from benchmark.fitting import PEER_CACHE_MEGABYTES, Task, create

_GRID = {"C": [2.0**power for power in range(-3, 12, 2)], "gamma": [2.0**power for power in range(-7, 4, 2)]}
_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def _ours() -> Any:
    return create("mercer.KernelSearchCV", create("mercer.SVC"), _GRID, cv=_FOLDS)


def _sklearn() -> Any:
    return GridSearchCV(create("sklearn.svm.SVC", cache_size=PEER_CACHE_MEGABYTES), _GRID, cv=_FOLDS, n_jobs=-1)


def _intelex() -> Any:
    """One fit at a time, since each uses all cores."""
    return GridSearchCV(create("sklearnex.svm.SVC", cache_size=PEER_CACHE_MEGABYTES), _GRID, cv=_FOLDS)


def _best_score(search: Any, data: Data, answer: None) -> Figures:
    return {"metric": "cross-validated accuracy", "score": float(search.best_score_), "best": search.best_params_}


def _case(name: str, title: str, load: Loader) -> Case:
    task = Task(load, query=None, score=_best_score, warm_up_rows=60)
    entrants = {
        MERCER: task.entrant(_ours),
        SKLEARN: task.entrant(_sklearn),
        INTELEX_FLOAT32: task.entrant(_intelex, float32=True),
    }
    return Case(name, title, entrants)


def _render(records: list[Record]) -> list[str]:
    return [
        f"{len(_GRID['C']) * len(_GRID['gamma'])} pairs of C and γ on {_FOLDS.n_splits} folds, with the last fit on "
        "all rows. The peers run in `GridSearchCV`, on all cores.",
        *comparison.times(records, "fit"),
        comparison.quality(records, memory=False),  # the peak would leave out GridSearchCV's worker processes
    ]


_CASES = [
    _case("search-satimage", "search, satimage", public.loader(public.satimage)),
    _case("search-cod-rna", "search, cod-rna", public.loader(public.cod_rna, 4000)),
    _case("search-clusters", "search, synthetic clusters", synthetic.loader(synthetic.clusters, 1500)),
]
GROUP = Group("search", "Grid search", _CASES, _render)
