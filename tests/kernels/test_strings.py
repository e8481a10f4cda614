import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import counted, kmers, naive, neighbours, samples, weighted_degree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import StratifiedKFold, cross_val_score

from mercer import SVC
from mercer.kernels import BagOfWords, Mismatch, Spectrum, WeightedDegree

KERNELS = [BagOfWords(), Spectrum(2), Spectrum(2, True), Mismatch(2, 1), WeightedDegree()]
texts = st.lists(st.text("ab\0é😀\ud800", max_size=7), min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("kernel", "x", "z", "value"),
    [
        (BagOfWords(), "Kernel machine, kernel trick", "the kernel", 1),
        (BagOfWords(binary=False), "Kernel machine, kernel trick", "the kernel", 2),
        (Spectrum(2), "ACGTAC", "ACGAAC", 5),
        (Mismatch(3, 1, "ACGT"), "ACGTAC", "ACGAAC", 28),
        (WeightedDegree(2), "ACGTAC", "ACGAAC", 13 / 3),
        (BagOfWords(), "Straße ΟΔΟΣ", "STRASSE οδος", 2),
        (BagOfWords(), "हिन्दी भाषा", "हिन्दी ह", 1),
        (BagOfWords(), "caf\u00e9", "cafe\u0301", 1),
        (BagOfWords(), "snake_case it's r2d2", "case s r2d2 r", 3),
        (BagOfWords().normalized(), "a b", "a new words here", 8**-0.5),
        (Spectrum(2), "ab", "AB", 0),
        (Spectrum(3, True), "aacN", "Ngtt", 2),
    ],
)
def test_values(kernel, x, z, value):
    assert kernel([x], [z]) == pytest.approx(value, abs=1e-14)


@settings(max_examples=40)
@given(texts, texts, st.integers(1, 3), st.integers(0, 2))
def test_any_characters(X, Z, k, m):
    m = min(m, k)
    for kernel, twin in (
        (Spectrum(k), counted(lambda text: kmers(text, k))),
        (Mismatch(k, m, "ab😀"), counted(lambda text: neighbours(text, k, m, "ab😀"))),
        (WeightedDegree(k), lambda x, z: weighted_degree(x, z, k)),
    ):
        cross = naive(twin, X, Z)
        assert_allclose(kernel(X, Z), cross)
        squared = np.add.outer([twin(x, x) for x in X], [twin(z, z) for z in Z]) - 2 * cross
        assert_allclose(kernel.distance(X, Z) ** 2, squared, atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
def test_empty_strings_are_zero_vectors(kernel):
    assert_array_equal(kernel(["", ""], ["ACGT", ""]), np.zeros((2, 2)))
    assert_allclose(kernel.normalized()(["", "ACGT"]), [[0, 0], [0, 1]])


def test_long_sequences_do_not_overflow():
    X = ["A" * 100_000, "".join(np.random.default_rng(0).choice(list("ACGT"), 100_000))]
    assert Spectrum(3)(X)[0, 0] == 99_998**2
    assert Mismatch(3, 1)(X)[0, 0] == 10 * 99_998**2
    assert_array_equal(Spectrum(40)(X), [[99_961**2, 0], [0, 99_961]])
    assert WeightedDegree(2)(X)[0, 1] == pytest.approx(weighted_degree(*X, d=2))


def test_large_vocabulary_with_unseen_tokens():
    X, Z = (["".join(samples("dna", 9, seed + row)) for row in range(n)] for seed, n in ((0, 60), (55, 10)))
    assert_array_equal(Spectrum(7)(X, Z), naive(counted(lambda text: kmers(text, 7)), X, Z))


def test_new_points_leave_the_vocabulary_alone():
    kernel, texts = BagOfWords(), np.array(["a b", "c"], object)
    A = kernel._points(texts)
    slots = A.known[0][0].slots.copy()
    B = A.like(np.array(["a x y", "y"], object))
    assert_array_equal(B.block(B), [[3, 1], [1, 1]])
    assert len(A.known[0][0]) == 3 and (A.known[0][0].slots == slots).all()


@pytest.mark.parametrize("form", [tuple, np.array, pd.Series, pd.DataFrame])
def test_containers(form):
    X = ["abab", "12", ""]
    assert_array_equal(Spectrum(2)(form(X)), Spectrum(2)(X))


@pytest.mark.parametrize(
    ("X", "cause"),
    [(["a", None], "row 1 holds None"), ([b"a"], "Decode"), ([["a", "b"]], r"\.on"), ("abc", "single string")],
)
def test_what_is_not_text_is_refused(X, cause):
    with pytest.raises(ValueError, match=cause):
        Spectrum()(X)


def test_rna_has_no_reverse_complement():
    with pytest.raises(ValueError, match="replace U by T"):
        Spectrum(2, True)(["ACGU"])


def test_mismatch_alphabet_is_that_of_all_rows_with_weight():
    X = ["AAC", "ACC", "GGT", "GTT", "NNN"]
    kernel = Mismatch(2, 1)
    assert SVC(kernel=kernel).fit(X, [0, 0, 1, 1, 1], [1, 1, 1, 1, 0]).kernel_.alphabet == "ACGT"
    assert kernel.alphabet is None


@pytest.mark.parametrize(("k", "m"), [(12, 6), (500, 400)])
def test_huge_mismatch_is_refused_with_an_estimate(k, m):
    with pytest.raises(ValueError, match=r"too large.*20 letters.*about \S+ GB"):
        Mismatch(k, m)(["ACDEFGHIKLMNPQRSTVWY" * 30])


def accuracy(kernel, X, y, folds):
    return cross_val_score(SVC(kernel=kernel), X, y, cv=StratifiedKFold(folds, shuffle=True, random_state=0)).mean()


def test_sms_spam(data):
    lines = (data / "text" / "SMSSpamCollection").read_text("utf-8").strip().split("\n")
    y, X = zip(*(line.split("\t", 1) for line in lines), strict=True)
    assert accuracy(BagOfWords().normalized(), list(X), list(y), 5) >= 0.98


def test_promoters(data):
    rows = [line.split(",") for line in (data / "text" / "promoters.data").read_text().strip().splitlines()]
    assert accuracy(Spectrum(4).normalized(), [row[2].strip() for row in rows], [row[0] for row in rows], 10) >= 0.9
