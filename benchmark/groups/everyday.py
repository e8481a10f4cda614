"""SVMs as they are most often met: middling sizes, few support vectors, and several classes of wide rows."""

from functools import partial

from benchmark import public
from benchmark.case import Group
from benchmark.data import Loader
from benchmark.groups.svm import case, render


def _table(name: str, target: str | None = None) -> Loader:
    return public.loader(partial(public.table, name, target))


def _fashion(*classes: int) -> Loader:
    return public.loader(partial(public.fashion_classes, *classes))


_QUADRATIC = {"kernel": "poly", "degree": 2, "gamma": 0.1, "coef0": 1}
_CASES = [
    case("digits", "digits, 10 classes", public.loader(public.digits), C=10, gamma=0.1),
    case("shuttle-small", "shuttle, few support vectors", public.loader(public.shuttle, 5000), C=100, gamma=2),
    case("satimage-poly", "satimage, quadratic kernel", public.loader(public.satimage), "SVC", C=10, **_QUADRATIC),
    case("spambase", "spambase", _table("spambase.csv.gz"), C=10, gamma=0.01),
    case("hpc", "hpc, 4 classes", _table("hpc.csv.gz"), C=30, gamma=0.1),
    case("ames", "ames, SVR", _table("ames.csv.gz"), "SVR", C=3, gamma=0.005, epsilon=0.05),
    case("housing", "housing, SVR", _table("housing.csv", "median_house_value"), "SVR", C=10, gamma=0.5, epsilon=0.05),
    case("w8a", "w8a, sparse", public.loader(public.w8a), C=8, gamma=0.05),
    case("tops", "Fashion-MNIST, 4 kinds of top", _fashion(0, 2, 3, 6), C=5, gamma=0.015),
    case("shoes", "Fashion-MNIST, 3 kinds of shoe", _fashion(5, 7, 9), C=5, gamma=0.015),
]
GROUP = Group("everyday", "Everyday SVMs", _CASES, render)
