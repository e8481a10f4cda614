"""Who gets the further arguments of a search's `fit`: by scikit-learn's metadata routing, or else by their names."""

from __future__ import annotations

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from mercer.machines.inputs import validate_weights
from mercer.search.folds import last_step
from mercer.search.scoring import Scoring

Params = dict[str, Any]


class Metadata(NamedTuple):
    fit: Params
    score: dict[str, Params]
    """For each metric."""
    split: Params
    routed: bool
    """Whether the fits and the scorers have anything to route further."""


def router_of(search: Any) -> MetadataRouter:
    router = MetadataRouter(owner=type(search).__name__)
    if hasattr(search, "_metadata_request"):  # its own set_fit_request was called
        router.add_self_request(search)
    router.add(estimator=search.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
    router.add(splitter=search.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    scoring = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
    for name, scorer in Scoring(search.estimator, search.scoring).requesters.items():
        router.add(**{_key(name): scorer}, method_mapping=scoring)
    return router


def distribute(search: Any, scoring: Scoring, n: int, groups: Any, params: Params) -> Metadata:
    if routes := _routes(search, "fit", params, groups):
        score = {name: dict(routes[_key(name)].score) for name in scoring.scorers}
        fit = dict(routes.estimator.fit)
        return Metadata(fit, score, dict(routes.splitter.split), routed=bool(fit or any(score.values())))
    params, weights = dict(params), {}
    if (given := params.pop("sample_weight", None)) is not None:
        weights = {"sample_weight": validate_weights(given, n)}
        params[f"{last_step(search.estimator)[0]}sample_weight"] = weights["sample_weight"]
    return Metadata(params, dict.fromkeys(scoring.scorers, weights), {"groups": groups}, routed=False)


def for_scorer(search: Any, name: str, params: Params) -> Params:
    """That metric's share of the arguments of `score`."""
    routes = _routes(search, "score", params)
    return dict(routes[_key(name)].score) if routes else params


def _routes(search: Any, method: str, params: Params, groups: Any = None) -> Any:
    """None where routing is off, or nothing has asked for any of `params`."""
    given = params if groups is None else params | {"groups": groups}
    if not (given and get_config()["enable_metadata_routing"]):
        return None
    try:
        return process_routing(search, method, **given)
    except (UnsetMetadataPassedError, TypeError):
        if router_of(search).consumes(method, params):
            raise
        return None


def _key(metric: str) -> str:
    return f"scorer of {metric}"
