"""Fit and predict with the SVMs. Mercer runs on its defaults, and the peers get a large cache."""

from typing import Any

from benchmark import comparison, public, synthetic
from benchmark.case import INTELEX, INTELEX_FLOAT32, MERCER, SKLEARN, Case, Figures, Group, Record
from benchmark.data import Data, Loader
from benchmark.fitting import PEER_CACHE_MEGABYTES, Task, builder, true_violation


def _share_inside(model: Any, data: Data, predicted: Any) -> Figures:
    return {"metric": "share inside", "score": float((predicted > 0).mean())}


def case(name: str, title: str, load: Loader, machine: str = "SVC", **parameters: Any) -> Case:
    is_one_class = machine == "OneClassSVM"
    task = Task(load, score=_share_inside) if is_one_class else Task(load)
    peer_parameters = parameters | {"cache_size": PEER_CACHE_MEGABYTES}
    entrants = {
        MERCER: task.entrant(builder(f"mercer.{machine}", **parameters), true_violation),
        SKLEARN: task.entrant(builder(f"sklearn.svm.{machine}", **peer_parameters)),
    }
    if not is_one_class:  # which scikit-learn-intelex lacks
        intelex = builder(f"sklearnex.svm.{machine}", **peer_parameters)
        entrants[INTELEX] = task.entrant(intelex)
        # Checking takes seconds, so among the peers only the one that gives up precision is checked.
        entrants[INTELEX_FLOAT32] = task.entrant(intelex, true_violation, float32=True)
    return Case(name, title, entrants)


def render(records: list[Record]) -> list[str]:
    return [
        *comparison.times(records, "fit"),
        *comparison.times(records, "predict"),
        comparison.quality(records, violation=True),
    ]


_CASES = [
    case("dna", "dna, 3 classes", public.loader(public.dna), C=8, gamma=1 / 64),
    case("satimage", "satimage, 6 classes", public.loader(public.satimage), C=16, gamma=1),
    case("letter", "letter, 26 classes", public.loader(public.letter), C=16, gamma=4),
    case("shuttle", "shuttle, 7 classes", public.loader(public.shuttle), C=2048, gamma=8),
    case("cod-rna", "cod-rna", public.loader(public.cod_rna), C=10, gamma=0.125),
    case("a9a", "a9a, sparse", public.loader(public.a9a), C=1, gamma=0.05),
    case("a9a-linear", "a9a, linear kernel", public.loader(public.a9a, 15_000), C=1, kernel="linear"),
    case("sms", "SMS tf-idf, sparse", public.loader(public.sms), C=10, gamma=0.5),
    case("fashion-2", "Fashion-MNIST, 2 classes", public.loader(public.fashion_shirts), C=10, gamma=0.02),
    case("fashion-10", "Fashion-MNIST, 10 classes", public.loader(public.fashion_quarter), C=10, gamma=0.02),
    case(
        "cod-rna-poly",
        "cod-rna, cubic kernel",
        public.loader(public.cod_rna, 20_000),
        kernel="poly",
        gamma=0.125,
        coef0=1,
    ),
    case("diamonds", "diamonds, SVR", public.loader(public.diamonds), "SVR", C=1, gamma=0.04, epsilon=0.1),
    case("one-class", "cod-rna, one class", public.loader(public.cod_rna, 30_000), "OneClassSVM", nu=0.1, gamma=0.125),
    case("clusters", "synthetic clusters", synthetic.loader(synthetic.clusters, 20_000), C=1, gamma=0.1),
]
GROUP = Group("svm", "Support vector machines", _CASES, render)
