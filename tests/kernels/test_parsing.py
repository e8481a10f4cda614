import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import CATALOGUE

from mercer import kernels as mk
from mercer.kernels import Gaussian, Kernel, Linear, Polynomial, Spectrum, parse

numbers = st.floats(1e-100, 1e100) | st.integers(1, 99)
kernels = st.recursive(
    st.sampled_from([case.kernel for case in CATALOGUE.values()])
    | st.builds(Gaussian, numbers | st.lists(numbers, min_size=1, max_size=2))
    | st.builds(mk.Mismatch, alphabet=st.text(st.characters(), max_size=4)),
    lambda inner: st.one_of(
        st.builds(lambda a, b: a + b, inner, inner),
        st.builds(lambda a, b: a * b, inner, inner | st.floats(0, 1e9)),
        st.builds(lambda a, b: a**b, inner, numbers),
        st.builds(lambda a, b: a.on(b), inner, st.text(max_size=4) | st.lists(st.integers(-5, 5), min_size=1)),
        inner.map(lambda a: a.normalized()),
        inner.map(lambda a: a.named("trend")),
    ),
    max_leaves=5,
)


@pytest.mark.parametrize(
    ("text", "kernel"),
    [
        ("10*gaussian(sigma=0.2) + polynomial(degree=2, coef0=1)", 10 * Gaussian(0.2) + Polynomial(2, 1)),
        (" Linear\n", Linear()),
        ("2 * 3 * linear * gaussian([1, .5e1,]) + 1", 6 * Linear() * Gaussian([1, 5]) + 1),
        ("(linear + gaussian)**2 * 2", 2 * (Linear() + Gaussian()) ** 2),
        ('spectrum(4, true).normalized.on("größe")', Spectrum(4, True).normalized().on("größe")),
        ("bag_of_words(binary=False)", mk.BagOfWords(False)),
        ("sigmoid(coef0=-1)", mk.Sigmoid(coef0=-1)),
    ],
)
def test_reads(text, kernel):
    assert parse(text) == kernel


@pytest.mark.parametrize("case", CATALOGUE.values(), ids=CATALOGUE)
def test_text_parses_back_and_repr_is_python(case):
    assert parse(str(case.kernel)) == case.kernel == eval(repr(case.kernel), {**vars(mk), "inf": math.inf})


def test_numpy_values_are_written_plainly():
    kernel = np.float64(2) * Gaussian([np.float64(1), np.int64(2)]).on(np.arange(2)) + Gaussian(np.ones(1))
    assert str(kernel) == "2.0 * gaussian(sigma=[1.0, 2]).on([0, 1]) + gaussian(sigma=[1.0])"


@settings(max_examples=60)
@given(kernels)
def test_any_kernel_parses_back(kernel):
    assert parse(str(kernel)) == kernel
    assert str(parse(repr(kernel))) == str(kernel)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("linear + ▸gausian()", "Did you mean gaussian"),
        ("rbf(▸gamma=1)", "rbf takes sigma"),
        ("gaussian(▸gamma=1)", "takes sigma, not 'gamma'"),
        ("linear + ▸gaussian(sigma=-1)", "positive number"),
        ("gaussian(1, ▸sigma=2)", "twice"),
        ("gaussian(1, ▸2)", "no parameter"),
        ("gaussian(sigma=1▸", "text ends"),
        ("linear ▸- gaussian", "positive semi-definite"),
        ("▸-2 * linear", "positive semi-definite"),
        ("linear▸^2", "written **"),
        ("linear.on(▸age)", "quotes"),
        ("linear.▸__class__", "on, normalized or named"),
        ("▸__import__('os')", "no kernel"),
        ("▸3", "not a kernel"),
        ("▸", "expected a kernel"),
    ],
)
def test_points_at_the_mistake(text, cause):
    with pytest.raises(ValueError, match=re.escape(cause)) as caught:
        parse(text.replace("▸", ""))
    *_, shown, pointer = str(caught.value).split("\n")
    assert shown == "    " + text.replace("▸", "")
    assert pointer == " " * (4 + text.index("▸")) + "^"


@pytest.mark.parametrize(
    "text",
    ["(" * 5000 + "linear", "linear" + ".normalized()" * 5000, "1+" * 5000, " " * 2_000_000, "9" * 5000 + "*linear"],
    ids=["brackets", "methods", "terms", "length", "digits"],
)
def test_limits(text):
    with pytest.raises(ValueError, match=r"at most|limit|finite"):
        parse(text)


@settings(max_examples=300)
@given(
    st.sampled_from([str(case.kernel) for case in CATALOGUE.values()]),
    st.integers(0, 200),
    st.integers(0, 6),
    st.text("()[]*+-.,='\"\\ 09e_\0\n²x", max_size=3) | st.sampled_from(["None", "inf", "[]", "1e999", "'a'", "True"]),
)
@pytest.mark.filterwarnings("error")
def test_damaged_text_gives_a_kernel_or_a_clear_error(text, place, removed, inserted):
    place %= len(text)
    try:
        kernel = parse(text[:place] + inserted + text[place + removed :])
    except ValueError as error:
        assert re.fullmatch(r"Cannot read the kernel at character \d+: .+\n.*\n +\^", str(error))
    else:
        assert isinstance(kernel, Kernel) and parse(str(kernel)) == kernel


def test_scikit_learns_names_are_known():
    assert parse("rbf(2) + poly(degree=2) * chi2 + additive_chi2") == parse(
        "gaussian(2) + polynomial(degree=2) * chisquared + additivechisquared"
    )
