"""Every kernel, with a naive twin that takes one pair of samples, and data to suit it."""

import math
from collections import Counter
from itertools import product
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, special
from sklearn.base import clone

from mercer import kernels as mk
from mercer.backends.cpu.points import prepare
from mercer.samples import as_samples

WIDTHS = [0.7, 1.3, 2.0]


class Cauchy(mk.DistanceKernel):
    def __init__(self, sigma=1.0, power=1.0):
        self.sigma, self.power = sigma, power

    def profile(self, squared_distance):
        return (1 + squared_distance) ** -self.power


class ExpDot(mk.DotKernel):
    def __init__(self, rate=0.3):
        self.rate = rate

    def profile(self, dot):
        return np.exp(self.rate * dot)


class Untraceable(mk.DistanceKernel):
    """It looks at its argument's values, and turns a parameter into a Python number."""

    def __init__(self, sigma=1.0, power=1.0):
        self.sigma, self.power = sigma, power

    def profile(self, squared_distance):
        squared_distance[squared_distance > 1e6] = 1e6
        return (1 + squared_distance) ** -float(self.power)


class Case(NamedTuple):
    kernel: mk.Kernel
    twin: Any
    data: str = "numbers"


def labelled_graph(rng, kind=nx.Graph):
    graph, n = kind(), int(rng.integers(0, 8))
    graph.add_nodes_from((f"n{node}", {"label": "CCNO"[rng.integers(4)]}) for node in range(n))
    for tail, head in rng.integers(max(n, 1), size=(3 * n // 2, 2)):
        graph.add_edge(f"n{tail}", f"n{head}", bond=int(rng.integers(2)))
    return graph


def samples(kind, n, seed=0):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n, 3))
    if kind == "numbers":
        return numbers
    if kind == "histograms":
        return np.maximum(numbers, 0)
    if kind == "series":
        return [rng.normal(size=(rng.integers(1, 7), 2)) for _ in range(n)]
    if kind == "graphs":
        return [labelled_graph(rng) for _ in range(n)]
    if kind == "words":
        words = ["kernel", "Kernel", "trick", "ядро", "核", "x2", "margin", f"only{seed}"]
        return [", ".join(rng.choice(words, rng.integers(0, 7))) for _ in range(n)]
    dna = ["".join(rng.choice(list("ACGT"), rng.integers(0, 14))) for _ in range(n)]
    return dna if kind == "dna" else pd.DataFrame({"age": numbers[:, 0], "name": dna, "income": numbers[:, 1]})


def naive(twin, X, Z):
    X, Z = (np.asarray(side) if hasattr(side, "iloc") else side for side in (X, Z))
    return np.array([[twin(x, z) for z in Z] for x in X], float)


def assert_gradient(kernel, X, Z):
    """The chain rule against central differences of the kernel's own values."""
    X, resolved = as_samples(X), kernel._resolved(as_samples(X))
    formula, parameters = resolved._differentiable()
    A = prepare(formula, X)
    B = A if Z is None else A.like(as_samples(Z))
    W = np.random.default_rng(3).normal(size=(len(A), len(B)))
    found, size = A.gradient(B, W), max(np.abs(A.block(B)).max(), 1)
    for entry, parameter in zip(resolved._learnable(), parameters, strict=True):
        value = np.array(resolved.get_params()[entry.path], float)
        by_logarithm = value * found.get(parameter, 0)
        assert np.shape(found.get(parameter, value)) == value.shape
        for index in list(np.ndindex(value.shape))[:3]:
            sums = []
            for step in (1e-6, -1e-6):
                moved = value.copy()
                moved[index] *= np.exp(step)
                sums.append(np.vdot(W, clone(resolved).set_params(**{entry.path: moved[()]})(X, Z)))
            expected = pytest.approx((sums[0] - sums[1]) / 2e-6, rel=1e-5, abs=max(1e-6, 1e-8 * size))
            assert by_logarithm[index] == expected, (str(kernel), entry.path)


def composition(rng, depth=3):
    """A random kernel on three columns of numbers."""
    if depth == 0 or rng.random() < 0.2:
        return NUMBERS[rng.integers(len(NUMBERS))]
    inner = composition(rng, depth - 1)
    match rng.integers(7):
        case 0 | 1:
            return inner + composition(rng, depth - 1)
        case 2:
            return inner * composition(rng, depth - 1)
        case 3:
            return float(rng.uniform(0.3, 3)) * inner
        case 4:
            return inner.on(rng.permutation(3))
        case 5 if inner.is_psd:
            return inner.normalized()
    return inner**2 if rng.random() < 0.5 else inner.named("part")


def r(x, z, sigma=1.0):
    return np.linalg.norm((x - z) / sigma)


def gaussian(x, z, sigma=1.0):
    return math.exp(-(r(x, z, sigma) ** 2) / 2)


def matern(nu, sigma=1.3):
    def twin(x, z):
        t = math.sqrt(2 * nu) * r(x, z, sigma)
        return 2 ** (1 - nu) / math.gamma(nu) * t**nu * special.kv(nu, t) if t else 1.0

    return Case(mk.Matern(sigma, nu), twin)


def bspline(degree, width, radial=False):
    basis = interpolate.BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, extrapolate=False)

    def twin(x, z):
        return np.nan_to_num(basis(r(x, z, width) if radial else (x - z) / width)).prod()

    return Case(mk.BSpline(degree, width, radial), twin)


def periodic(sigma, period):
    def twin(x, z):
        return math.exp(-2 * np.sum((np.sin(np.pi * (x - z) / period) / sigma) ** 2))

    return Case(mk.Periodic(sigma, period), twin)


def chi2(x, z):
    return sum((a - b) ** 2 / (a + b) for a, b in zip(x, z, strict=True) if a + b)


def kmers(text, k):
    return [text[i : i + k] for i in range(len(text) - k + 1)]


def counted(tokens):
    def twin(x, z):
        ours, theirs = Counter(tokens(x)), Counter(tokens(z))
        return sum(count * theirs[token] for token, count in ours.items())

    return twin


def words(text):
    return text.casefold().replace(",", " ").split()


def strand_blind(text, k):
    return [min(kmer, kmer[::-1].translate(str.maketrans("ACGT", "TGCA"))) for kmer in kmers(text, k)]


def neighbours(text, k, m, alphabet="ACGT"):
    everything = set(product(alphabet, repeat=k))
    return [
        other
        for kmer in map(tuple, kmers(text, k))
        for other in everything | {kmer}
        if sum(map(str.__ne__, kmer, other)) <= m
    ]


def weighted_degree(x, z, d=3):
    matches = [sum(map(str.__eq__, kmers(x, k), kmers(z, k))) for k in range(1, d + 1)]
    return sum(2 * (d - k + 1) / (d * (d + 1)) * count for k, count in enumerate(matches, 1))


def cosine(twin):
    return lambda x, z: twin(x, z) and twin(x, z) / math.sqrt(twin(x, x) * twin(z, z))


def alignments(x, z):
    sums = np.zeros((len(x) + 1, len(z) + 1))
    sums[0, 0] = 1
    for i, j in np.ndindex(len(x), len(z)):
        near = gaussian(x[i], z[j], 1.7)
        sums[i + 1, j + 1] = near / (2 - near) * (sums[i, j] + sums[i + 1, j] + sums[i, j + 1])
    return sums[-1, -1]


def arcs(graph):
    """Each edge in each of its directions, with its attributes."""
    edges = list(graph.edges(data=True))
    return edges + [(head, tail, own) for tail, head, own in edges if tail != head and not graph.is_directed()]


def subtrees(graph, n_iter, edge_label=None):
    names = dict(graph.nodes(data="label"))
    found = list(names.values())
    for _ in range(n_iter):
        around = {node: [] for node in graph}
        for tail, head, own in arcs(graph):
            around[tail].append((own.get(edge_label), names[head]))
        names = {node: f"{names[node]}{sorted(around[node])}" for node in graph}
        found += names.values()
    return found


def paths(graph, edge_label=None):
    if edge_label:
        whole, graph = graph, nx.DiGraph()
        graph.add_nodes_from(whole.nodes(data=True))
        for number, (tail, head, own) in enumerate(arcs(whole)):
            graph.add_node((number,), label=("edge", own[edge_label]))
            nx.add_path(graph, [tail, (number,), head])
    labels = dict(graph.nodes(data="label"))
    lengths = nx.all_pairs_shortest_path_length(graph)
    return [(labels[one], labels[other], size) for one, own in lengths for other, size in own.items() if size]


spectrum = counted(lambda text: kmers(text, 2))

CATALOGUE = {
    "linear": Case(mk.Linear(), np.dot),
    "polynomial": Case(mk.Polynomial(3, 1.5, 0.4), lambda x, z: (0.4 * x @ z + 1.5) ** 3),
    "homogeneous": Case(mk.Polynomial(2), lambda x, z: (x @ z) ** 2),
    "sigmoid": Case(mk.Sigmoid(0.1, 0.2), lambda x, z: math.tanh(0.1 * x @ z + 0.2)),
    "cosine": Case(mk.Cosine(), cosine(np.dot), "histograms"),
    "constant": Case(mk.Constant(2.5), lambda x, z: 2.5),
    "gaussian": Case(mk.Gaussian(1.3), lambda x, z: gaussian(x, z, 1.3)),
    "gaussian-widths": Case(mk.Gaussian(WIDTHS), lambda x, z: gaussian(x, z, WIDTHS)),
    "laplacian": Case(mk.Laplacian(2), lambda x, z: math.exp(-np.abs(x - z).sum() / 2)),
    "laplacian-widths": Case(mk.Laplacian(WIDTHS), lambda x, z: math.exp(-np.abs((x - z) / WIDTHS).sum())),
    "laplacian-2": Case(mk.Laplacian(WIDTHS, norm=2), lambda x, z: math.exp(-r(x, z, WIDTHS))),
    "exponential": Case(mk.Exponential(1.3), lambda x, z: math.exp(-r(x, z) / (2 * 1.3**2))),
    "exponential-widths": Case(mk.Exponential(WIDTHS), lambda x, z: math.exp(-r(x, z, 2 * np.square(WIDTHS)))),
    **{f"matern-{nu}": matern(nu) for nu in (0.3, 0.5, 1, 1.5, 4.2, 7.5)},
    "matern-widths": matern(2.5, WIDTHS),
    "matern-inf": Case(mk.Matern(1.3, math.inf), lambda x, z: gaussian(x, z, 1.3)),
    "rational": Case(mk.RationalQuadratic(), lambda x, z: 1 / (1 + r(x, z) ** 2 / 2)),
    "rational-widths": Case(mk.RationalQuadratic(WIDTHS, 2.5), lambda x, z: (1 + r(x, z, WIDTHS) ** 2 / 5) ** -2.5),
    "periodic": periodic(1.5, 2.3),
    "periodic-widths": periodic(WIDTHS, [3.0, 5.0, 1.7]),
    "bspline-1": bspline(1, 3.0),
    "bspline-3": bspline(3, WIDTHS),
    "bspline-7": bspline(7, 0.8),
    "bspline-radial": bspline(3, WIDTHS, radial=True),
    "chi2": Case(mk.ChiSquared(0.7), lambda x, z: math.exp(-0.7 * chi2(x, z)), "histograms"),
    "additive-chi2": Case(mk.AdditiveChiSquared(), lambda x, z: -chi2(x, z), "histograms"),
    "tanimoto": Case(mk.Tanimoto(), lambda x, z: x @ z / (x @ x + z @ z - x @ z) if (x + z).any() else 1, "histograms"),
    "alignment": Case(mk.GlobalAlignment(1.7), cosine(alignments), "series"),
    "words": Case(mk.BagOfWords(), counted(lambda text: set(words(text))), "words"),
    "word-counts": Case(mk.BagOfWords(binary=False), counted(words), "words"),
    "spectrum": Case(mk.Spectrum(2), spectrum, "dna"),
    "strand-blind": Case(mk.Spectrum(4, True), counted(lambda text: strand_blind(text, 4)), "dna"),
    "mismatch": Case(mk.Mismatch(2, 1), counted(lambda text: neighbours(text, 2, 1)), "dna"),
    "weighted-degree": Case(mk.WeightedDegree(3), weighted_degree, "dna"),
    "subtrees": Case(mk.WeisfeilerLehman(2), counted(lambda graph: subtrees(graph, 2)), "graphs"),
    "paths": Case(mk.ShortestPath(), counted(paths), "graphs"),
    "graph-algebra": Case(
        mk.WeisfeilerLehman(1, edge_label="bond").normalized() * (1 + mk.ShortestPath()),
        lambda x, z: cosine(counted(lambda graph: subtrees(graph, 1, "bond")))(x, z) * (1 + counted(paths)(x, z)),
        "graphs",
    ),
    "sum": Case(2 * mk.Gaussian() + mk.Linear() + 0.5, lambda x, z: 2 * gaussian(x, z) + x @ z + 0.5),
    "product": Case(mk.Gaussian(2).named("near") * (3 * mk.Linear()), lambda x, z: gaussian(x, z, 2) * 3 * (x @ z)),
    "power": Case(2 * (0.5 * (mk.Gaussian() + mk.Linear())) ** 2, lambda x, z: (gaussian(x, z) + x @ z) ** 2 / 2),
    "root": Case(mk.Gaussian() ** 0.25, lambda x, z: gaussian(x, z, 2)),
    "normalized": Case(mk.Polynomial(2, 1.0).normalized(), cosine(lambda x, z: (x @ z + 1) ** 2)),
    "normalized-strings": Case((2 * mk.Spectrum(2)).normalized(), cosine(spectrum), "dna"),
    "positions": Case(
        mk.Gaussian([1, 2]).on([2, 0]) + mk.Linear().on(-2),
        lambda x, z: gaussian(x[[2, 0]], z[[2, 0]], [1, 2]) + x[1] * z[1],
    ),
    "table": Case(
        mk.Gaussian().on(["age", "income"]) * mk.Spectrum(2).on("name"),
        lambda x, z: gaussian(x[::2], z[::2]) * spectrum(x[1], z[1]),
        "table",
    ),
}
SUBCLASSES = {
    "own-distance": Case(Cauchy(WIDTHS, 1.5), lambda x, z: (1 + r(x, z, WIDTHS) ** 2) ** -1.5),
    "own-untraceable": Case(Untraceable(WIDTHS, 1.5), lambda x, z: (1 + r(x, z, WIDTHS) ** 2) ** -1.5),
    "own-dot": Case(ExpDot(), lambda x, z: math.exp(0.3 * x @ z)),
}
FUNCTIONS = {
    "dot-product": Case(mk.DotProduct(lambda dot: (1 + dot) ** 2), lambda x, z: (1 + x @ z) ** 2),
    "radial": Case(mk.Radial(lambda t: np.exp(-t), 2.0), lambda x, z: math.exp(-r(x, z, 2))),
    "stationary": Case(
        mk.Stationary(lambda d: np.exp(-(d**2).sum(axis=-1) / 2), WIDTHS), lambda x, z: gaussian(x, z, WIDTHS)
    ),
    "feature-map": Case(mk.FeatureMap(np.tanh), lambda x, z: np.tanh(x) @ np.tanh(z)),
    "rank-one": Case(mk.FeatureMap(lambda texts: [len(t) for t in texts]), lambda x, z: len(x) * len(z), "dna"),
    "pairwise": Case(mk.Pairwise(lambda x, z: len({*x} & {*z})), counted(set), "dna"),
}
CASES = CATALOGUE | SUBCLASSES | FUNCTIONS
NUMBERS = [case.kernel for case in CASES.values() if case.data == "numbers"]


def assert_within(found, expected, tolerance):
    """Check an absolute tolerance. On a large matrix this is several times quicker than `assert_allclose`."""
    assert found.shape == expected.shape
    assert np.abs(found - expected).max(initial=0) <= tolerance
